import yaml

from tests.support import Executable, skill

PNG = b"\x89PNG\r\n\x1a\n\x00\xff\xfe"
REVIEW = {
    "SKILL.md": skill("review"),
    ".settings": "quiet\n",
    "metadata.json": "{}\n",
    "logo.png": PNG,
    "scripts/go.sh": Executable("#!/bin/sh\n"),
}
REVIEWER = "---\nname: diff-reviewer\ndescription: Argues against a change.\n---\nFind the blockers.\n"


def under(folder, files):
    return {f"{folder}/{path}": content for path, content in files.items()}


def put(project, files):
    """Paths start at the project's root, or with `~/` in its home."""
    project.write({str(project.home / p[2:] if p.startswith("~/") else project.root / p): c for p, c in files.items()})


def manifest(project, *skills, **fields):
    put(project, {"sendlock.yaml": yaml.safe_dump({**fields, "skills": list(skills)}, sort_keys=False)})


def tree(folder):
    """Each file's bytes and whether it is executable. Receipts are left out."""
    files = (path for path in folder.rglob("*") if path.is_file() and not path.name.startswith(".sendlock-"))
    return {p.relative_to(folder).as_posix(): (p.read_bytes(), bool(p.stat().st_mode & 0o100)) for p in files}


def as_tree(files):
    def plain(content):
        return content.encode() if isinstance(content, str) else content

    return {p: (plain(c.content), True) if isinstance(c, Executable) else (plain(c), False) for p, c in files.items()}


def names(folder):
    return sorted(path.name for path in folder.glob("*") if not path.name.startswith(".sendlock-"))


def problems(project, *args, expect=1, **options):
    return project.run(*args, "--json", expect=expect, **options).json["problems"]


def refused(project, *args, **options):
    """The errors of a command that must fail and change nothing."""
    before = project.snapshot(), tree(project.home)
    found = problems(project, *args, **options)
    assert (project.snapshot(), tree(project.home)) == before
    return [problem for problem in found if problem["severity"] == "error"]
