"""Projects as other tools leave them. The hashes here are computed without the product's code."""

import hashlib
import json

from tests.support import Symlink


def marker(name, text=""):
    return f"---\nname: {name}\ndescription: Helps.\n---\n{text}\n"


def under(folder, files):
    return {f"{folder}/{path}": content for path, content in files.items()}


def notes(edition):
    """A skill's files, in JavaScript's order, which is not that of their bytes."""
    return {"docs/b.md": f"b{edition}\n", "SKILL.md": marker("notes", edition)}


def hash_v1(files):
    return hashlib.sha256("".join(path + text for path, text in files.items()).encode()).hexdigest()


def hash_v2(files):
    text = "".join(f"{path}\0{len(text)}\0{text}" for path, text in sorted(files.items()))
    return hashlib.sha256(text.encode()).hexdigest()


def with_crlf(files):
    return {path: text.replace("\n", "\r\n") for path, text in files.items()}


def skills_lock(digest, name="notes", version=1, **fields):
    entry = {"source": "acme/kit", "sourceType": "github", "skillPath": "skills/notes/SKILL.md", "computedHash": digest}
    entry = {key: value for key, value in (entry | fields).items() if value is not None}
    return {"../skills-lock.json": json.dumps({"version": version, "skills": {name: entry}})}


def installed(files, name="notes"):
    link = Symlink(f"../../.agents/skills/{name}")
    return {**under(f"../.agents/skills/{name}", files), f"../.claude/skills/{name}": link}


def files_in(project, folder=".claude/skills/notes"):
    top = project.root / folder
    return {path.relative_to(top).as_posix(): path.read_bytes().decode() for path in top.rglob("*") if path.is_file()}


def refusal(project, *args):
    before = project.snapshot()
    problems = project.run("init", "--json", *args, expect=1).json["problems"]
    assert project.snapshot() == before
    return problems[-1]
