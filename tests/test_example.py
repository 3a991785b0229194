"""The example locks from what is committed, and what is committed follows from its upstream content."""

import shutil

import pytest

from tests.support import Executable
from tests.support.checkout import git
from tests.support.project import SOURCE_ROOT

EXAMPLES = SOURCE_ROOT / "examples"
EXAMPLE = EXAMPLES / "release-notes"
GENERATED = ("sendlock.lock", "lock.yaml", ".fullsend-cache")


def files_in(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_locks_and_cache_are_what_the_upstream_content_gives(forge, project):
    upstream = sorted(files_in(EXAMPLE / "upstream").items())
    forge.repo("example/kit").commit(
        {path: Executable(data) if path.endswith(".sh") else data for path, data in upstream}
    )
    shutil.copytree(EXAMPLE / ".fullsend", project.dir, ignore=shutil.ignore_patterns(*GENERATED), dirs_exist_ok=True)

    assert project.run("lock").stderr == ""

    project.write({".fullsend-cache/.gitignore": None})
    assert files_in(project.dir) == files_in(EXAMPLE / ".fullsend")


@pytest.mark.parametrize("autocrlf", ["false", "true"])
def test_a_fresh_clone_locks_without_network_and_stays_clean(forge, project, autocrlf):
    shutil.copytree(EXAMPLES, project.root / "examples")
    git(project, "init")
    git(project, "add", "examples")
    git(project, "commit", "--message=Add the example")
    user = project.sibling()
    shutil.rmtree(user.dir)
    git(user, "clone", f"--config=core.autocrlf={autocrlf}", project.root, ".")

    for command in ("lock", "verify"):
        assert user.run(command, "--fullsend-dir", "examples/release-notes/.fullsend").stderr == ""

    assert forge.connections == 0
    assert git(user, "status", "--porcelain", "--ignored") == ""
