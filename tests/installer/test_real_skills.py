"""Public collections of skills, against what git itself says is in them. Opt-in.

See docs/reference/targets.md.
"""

import os
from pathlib import Path

import pytest

from tests.installer.helpers import manifest, refused, tree

CLONES = os.environ.get("SENDLOCK_TEST_CLONES")


@pytest.mark.skipif(not CLONES, reason="set SENDLOCK_TEST_CLONES")
@pytest.mark.parametrize("name", ["anthropics/skills", "obra/superpowers"])
def test_every_skill_installs_byte_for_byte_and_verify_catches_changes(project, forge, name):
    repo = forge.repo(name, clone=Path(CLONES, name))
    commit = repo.at("HEAD")
    rows = repo.read("ls-tree", "-r", "-z", commit.id, "skills").decode().split("\0")[:-1]
    modes = {row.split("\t")[1]: row.split()[0] for row in rows}
    expected = {path.removeprefix("skills/"): (commit.files[path], modes[path] == "100755") for path in modes}
    manifest(project, f"{name}/skills/*@{commit.id}")
    project.run("install")
    folder = project.root / ".claude/skills"
    assert tree(folder) == tree(project.root / ".agents/skills") == expected
    project.run("verify")

    edited, script = min(expected), min(path for path in expected if expected[path][1])
    added = f"{max(expected).partition('/')[0]}/added.md"
    (folder / edited).write_bytes(expected[edited][0] + b" ")
    (folder / added).write_bytes(b"")
    (folder / script).chmod(0o644)
    assert sorted(line for problem in refused(project, "verify") for line in problem["details"]) == [
        f"edited     .claude/skills/{edited}",
        f"mode       .claude/skills/{script} should be executable",
        f"unexpected .claude/skills/{added}",
    ]
