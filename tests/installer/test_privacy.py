"""No copy is more readable, or more committable, than its source."""

import subprocess

import pytest

from tests.installer.helpers import REVIEWER, manifest, put, refused
from tests.support import codes, config, file_hash, harness, skill

SECRET = "KEY=invented"


def git(project, *arguments):
    done = subprocess.run(["git", *arguments], cwd=project.root, env=project.environ(), check=True, capture_output=True)
    return done.stdout.decode()


def committable(project):
    return set(git(project, "ls-files", "-z", "--cached", "--others", "--exclude-standard").split("\0")[:-1])


def secrets(project):
    paths = (path for path in project.root.rglob("*") if path.is_file() and SECRET.encode() in path.read_bytes())
    return {path.relative_to(project.root).as_posix(): path.stat().st_mode & 0o077 for path in paths}


@pytest.fixture
def checkout(project):
    put(
        project,
        {".git": None, "notes/SKILL.md": skill("notes"), "notes/a [b].env": SECRET, ".gitignore": "/notes/a*\n"},
    )
    git(project, "init", "-q")
    manifest(project, "./notes", targets=["claude"])
    return project


def test_a_skills_file_an_override_and_a_subagent_stay_private(checkout, kit):
    put(checkout, {"own/key": SECRET, "own/aide.md": REVIEWER + SECRET, ".gitignore": "/notes/a*\n/own\n"})
    (checkout.root / "notes/a [b].env").chmod(0o600)
    (checkout.root / "own").chmod(0o700)
    skills = "./notes", {"acme/kit/skills/review": {".settings": "own/key"}}
    manifest(checkout, *skills, subagents=["./own/aide.md"], targets=["opencode"])
    assert "kept-private" in sorted(set(codes(checkout.run("install", "--json", expect=0))))
    copies = {path: bits for path, bits in secrets(checkout).items() if path.startswith(".opencode")}
    assert list(copies.values()) == [0, 0, 0]
    assert committable(checkout).isdisjoint(copies)
    assert ".opencode/skills/notes/SKILL.md" in committable(checkout)
    assert (
        set(codes(checkout.run("install", "--json", expect=0)))
        == set(codes(checkout.run("verify", "--json", expect=0)))
        == set()
    )


def test_no_committable_file_has_the_name_or_the_hash_of_a_private_one(checkout):
    checkout.run("install")
    texts = b"".join((checkout.root / path).read_bytes() for path in committable(checkout))
    assert b"[b].env" not in texts and file_hash(SECRET.encode()).encode() not in texts
    before = checkout.snapshot()
    checkout.run("install")
    assert checkout.snapshot() == before

    put(checkout, {"notes/a [b].env": "KEY=rotated"})
    checkout.run("install")
    assert (checkout.root / ".claude/skills/notes/a [b].env").read_text() == "KEY=rotated"
    checkout.run("install", "--remove")
    assert not list(checkout.root.glob(".claude/skills/*"))


def test_a_copy_follows_its_source_both_ways(checkout):
    checkout.run("install")
    (checkout.root / "notes/a [b].env").chmod(0o600)
    assert "is more readable than its source" in refused(checkout, "verify")[0]["details"][0]
    put(checkout, {".gitignore": ""})
    checkout.run("install")
    assert set(secrets(checkout).values()) == {0}
    assert committable(checkout) >= secrets(checkout).keys()
    assert "sendlock" not in (checkout.root / ".git/info/exclude").read_text()


def test_a_copy_that_git_would_commit_regardless_is_refused(checkout):
    put(checkout, {".gitignore": "!*.env\n/notes/a*\n"})
    assert [problem["code"] for problem in refused(checkout, "install")] == ["exposed"]
    put(checkout, {".gitignore": ""})
    checkout.run("install")
    git(checkout, "add", ".claude")
    put(checkout, {".gitignore": "/notes/a*\n"})
    assert "git rm --cached" in refused(checkout, "install")[0]["hint"]


def test_a_remote_gitignore_cannot_readmit_a_private_override(checkout, kit):
    kit.commit({"skills/deploy/.gitignore": "!.env\n"})
    manifest(checkout, {"acme/kit/skills/deploy": {".env": "notes/a [b].env"}}, targets=["claude"])
    assert [problem["code"] for problem in refused(checkout, "install")] == ["exposed"]


def test_a_build_keeps_private_files_private_and_its_digest(checkout):
    dev = harness(agent="a.md", role="dev", skills=["own"], host_files=[{"src": "key", "dest": "/tmp/key"}])
    checkout.write({"config.yaml": config(), "harness/dev.yaml": dev, "a.md": "A.\n", "own/SKILL.md": skill("own")})
    checkout.write({"key": SECRET, "own/.env": SECRET, ".gitignore": "/key\n/own/.env\n"})
    command = "build", "dev", "--out", "out", "--json"
    digest = checkout.run(*command).json["digest"]
    for name in ("key", "own/.env", "harness/dev.yaml"):
        (checkout.dir / name).chmod(0o600)
    put(checkout, {"out/skills/own/__pycache__/x.cpython-314.pyc": "x", "out/Thumbs.db": "x"})
    assert checkout.run(*command).json["digest"] == digest
    assert not list(checkout.root.glob("out/**/*.pyc"))
    assert {p: bits for p, bits in secrets(checkout).items() if "out/" in p} == {"out/key": 0, "out/skills/own/.env": 0}
    assert (checkout.root / "out/harness.yaml").stat().st_mode & 0o777 == 0o600
    assert committable(checkout).isdisjoint(secrets(checkout))
    assert "out/a.md" in committable(checkout)
    assert "out/.sendlock-build" not in committable(checkout)
