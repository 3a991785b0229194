"""A small project that uses every kind of resource, and ways to look at what a command left."""

import json
from pathlib import Path

from tests.support import Executable, allow_list, config, harness, skill

LOCKS = ("sendlock.lock", "lock.yaml")
ENTRIES = ".fullsend-cache/resources/sha256"
URL_INDEX = ".fullsend-cache/url-index.json"
PLAIN_HOST = "https://files.example.test/"
ALLOWED = [*allow_list(), PLAIN_HOST]


class World:
    """`kit` has a base and all that it names. `library` has skills, of which `review` depends on `style`."""

    def __init__(self, forge):
        self.forge = forge
        style = forge.repo("acme/library").commit({"skills/style/SKILL.md": skill("style")})
        self.library = style.repo.commit(
            {
                "skills/review/SKILL.md": skill("review", dependencies=[style.pin("skills/style")]),
                "skills/review/.settings": "strict\n",
                "skills/review/metadata.json": "{}\n",
                "skills/notes/SKILL.md": skill("notes"),
            }
        )
        self.kit = forge.repo("acme/kit").commit(
            {
                "harness/base.yaml": harness(
                    agent="agents/worker.md",
                    role="triage",
                    policy="policies/tight.yaml",
                    pre_script="scripts/prepare.sh",
                    skills=["skills/audit"],
                    forge={"github": {"skills": ["skills/hub"]}, "gitlab": {"skills": ["skills/lab"]}},
                    allowed_remote_resources=None,
                ),
                "agents/worker.md": "Work.\n",
                "policies/tight.yaml": "version: 1\n",
                "scripts/prepare.sh": Executable("#!/bin/sh\n"),
                "skills/audit/SKILL.md": skill("audit"),
                "skills/audit/refs/é list.md": "one\n",
                "skills/hub/SKILL.md": skill("hub"),
                "skills/lab/SKILL.md": skill("lab"),
            }
        )

    def child(self, *skills, ref=None, **fields):
        """A harness on the kit's base, with these skills of the library."""
        pins = [self.library.pin(f"skills/{name}") for name in skills]
        return harness(base=self.kit.pin("harness/base.yaml", ref), skills=pins or None, **fields)

    def fill(self, project, ref=None):
        """alpha inherits through a local base, and omega has only pins of its own."""
        project.write(
            {
                "config.yaml": config(allow=ALLOWED),
                "bases/team.yaml": self.child(ref=ref),
                "harness/alpha.yaml": harness(base="../bases/team.yaml", skills=[self.library.pin("skills/review")]),
                "harness/omega.yaml": solo(self.library.pin("skills/notes")),
                "agents/solo.md": "Work alone.\n",
            }
        )
        return project


def solo(*skills, **fields):
    return harness(agent="agents/solo.md", role="triage", skills=list(skills), **fields)


def skills_only(project, *sources):
    """Turn `project` into one that has a sendlock.yaml and no .fullsend."""
    project.write({"../sendlock.yaml": json.dumps({"skills": sources}), ".": None})
    return project


def locks_of(project):
    return {name: project.read(name) for name in LOCKS if (project.dir / name).exists()}


def edit(project, path, old, new):
    text = project.read(path)
    assert old in text
    project.write({path: text.replace(old, new)})


def append(project, path, text):
    project.write({path: project.read(path) + text})


def from_scratch(project, *flags):
    """A copy of the manifests, locked with no earlier lock, cache or store."""
    clone = project.clone()
    clone.write(dict.fromkeys(locks_of(clone)))
    clone.run("lock", *flags)
    return clone


def file_times(folder: Path):
    """Differs once anything below `folder` has been written, created or deleted."""
    return {path: (path.lstat().st_mtime_ns, path.lstat().st_ino) for path in folder.rglob("*")}
