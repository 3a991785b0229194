"""A project with one of everything that a bundle must carry, and ways to look inside the result."""

import hashlib
import json
import os
import random
import shutil
from pathlib import Path

import pytest

from tests.support import Commit, Executable, Forge, Project, config, harness, skill

LARGE = random.Random(1).randbytes(300_000)
KIT = {
    ".gitattributes": "*.bat eol=crlf\n",
    "agents/writer.md": "Write.\n",
    "policies/base.yaml": "version: 1\n",
    "scripts/pre.sh": Executable("true\n"),
    "harness/writer.yaml": harness(
        agent="agents/writer.md",
        role="triage",
        policy="policies/base.yaml",
        pre_script="scripts/pre.sh",
        skills=["skills/style"],
        allowed_remote_resources=None,
    ),
    "skills/style/SKILL.md": skill("style"),
    "skills/style/naïve run.bat": "echo one\necho two\n",
    "skills/atlas/SKILL.md": skill("atlas"),
    "skills/atlas/map.bin": LARGE,
}
TOOLS = {
    "skills/review/SKILL.md": skill("review"),
    "skills/review/go.sh": Executable("true\n"),
    "more/deploy/SKILL.md": skill("deploy"),
    "more/drafts/notes.md": "Not a skill.\n",
}
SKILLS_MANIFEST = "skills:\n  - acme/tools/skills/review@^1.0\n  - acme/tools/more/*@main\n"


def require(*programs: str) -> None:
    if missing := [program for program in programs if not shutil.which(program)]:
        reason = f"needs {' and '.join(missing)}, which .ci/run installs"
        (pytest.fail if os.environ.get("SENDLOCK_TEST_REQUIRE_TOOLS") == "1" else pytest.skip)(reason)


def publish(forge: Forge) -> Commit:
    tools = forge.repo("acme/tools")
    tools.tag("v1.2.0", tools.commit(TOOLS))
    return forge.repo("acme/kit").commit(KIT)


def with_agent(project: Project, kit: Commit, *skills: str) -> Project:
    """Locks an agent on the kit's base, with more of the kit's skills."""
    pins = [kit.pin(f"skills/{name}") for name in skills]
    text = harness(base=kit.pin("harness/writer.yaml"), skills=pins or None)
    project.write({"config.yaml": config({"notes": "harness/notes.yaml"}), "harness/notes.yaml": text})
    project.run("lock")
    return project


def with_both(project: Project, kit: Commit) -> Project:
    project.write({"../sendlock.yaml": SKILLS_MANIFEST})
    return with_agent(project, kit, "atlas")


def stored(project: Project) -> dict[str, bytes]:
    return {path.name: path.read_bytes() for path in project.store.glob("blobs/*")}


class Layout:
    """A folder with one bundle, read and rewritten without sendlock's help."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.index = json.loads((folder / "index.json").read_bytes())
        self.manifest = json.loads(self.path(self.index["manifests"][0]).read_bytes())

    def path(self, descriptor: dict) -> Path:
        return self.folder / "blobs" / descriptor["digest"].replace(":", "/")

    def layer_with(self, text: bytes) -> dict:
        return next(layer for layer in self.manifest["layers"] if text in self.path(layer).read_bytes())

    def replace(self, layer: dict, data: bytes) -> None:
        """All the OCI digests are made to agree, so that only sendlock's own checks can object."""
        self._put(layer, data)
        self.save()

    def save(self) -> None:
        self._put(self.index["manifests"][0], json.dumps(self.manifest).encode())
        (self.folder / "index.json").write_text(json.dumps(self.index))

    def _put(self, descriptor: dict, data: bytes) -> None:
        descriptor.update(digest=f"sha256:{hashlib.sha256(data).hexdigest()}", size=len(data))
        self.path(descriptor).write_bytes(data)
