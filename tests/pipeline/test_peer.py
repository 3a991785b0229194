"""By turns with the real fullsend. Set SENDLOCK_TEST_FULLSEND to a build that honours HTTPS_PROXY."""

import os
import shutil
import subprocess

import pytest

from tests.support import config, harness
from tests.support.world import ALLOWED, append, file_times, locks_of

FULLSEND = os.environ.get("SENDLOCK_TEST_FULLSEND")

pytestmark = pytest.mark.skipif(not FULLSEND, reason="SENDLOCK_TEST_FULLSEND is not set")


def fullsend(project, *args):
    """With only git on its path, it cannot start a sandbox."""
    if not (tools := project.folder / "bin").exists():
        tools.mkdir()
        (tools / "git").symlink_to(shutil.which("git"))
    command, env = [FULLSEND, *args, "--fullsend-dir", project.dir], project.environ({"PATH": str(tools)})
    done = subprocess.run(command, cwd=project.root, env=env, capture_output=True, text=True, timeout=60)
    return done.returncode, done.stdout + done.stderr


def peer_lock(project):
    status, output = fullsend(project, "lock", "--all")
    assert status == 0, output


def peer_run(project):
    """It stops, for want of a sandbox, once the harness has been loaded."""
    for agent in ("alpha", "omega", "plain", "remote"):
        for forge in ("github", "gitlab") if agent != "omega" else ("github",):
            flags = ("--offline", "--forge", forge, "--target-repo", project.root, "--output-dir", project.home)
            _, output = fullsend(project, "run", agent, *flags)
            assert "Harness loaded" in output and "Falling back" not in output and "has changed" not in output, output


@pytest.fixture
def team(world, project):
    sources = {name: f"harness/{name}.yaml" for name in ("alpha", "omega", "plain")}
    world.fill(project).write(
        {
            "config.yaml": config({**sources, "remote": world.kit.pin("harness/base.yaml")}, ALLOWED),
            "harness/alpha.yaml": world.child("review"),
            "harness/plain.yaml": harness(base="../bases/team.yaml"),
        }
    )
    return project


def take_turns(project):
    def state():
        return {path: time for path, time in file_times(project.dir).items() if path.name in locks_of(project)}

    before = state()
    for turn in (peer_lock, peer_run) * 2:
        turn(project)
        for command in (("verify",), ("lock", "--check"), ("fetch",), ("lock",)):
            assert project.run(*command).stderr == ""
        assert state() == before


def test_after_our_lock_neither_tool_rewrites_one(team):
    team.run("lock")
    take_turns(team)


def test_after_a_teammate_locks_an_edit_with_fullsend(team):
    team.run("lock")
    append(team, "harness/alpha.yaml", "timeout_minutes: 5\n")
    peer_lock(team)
    assert "generated_at" in team.read("lock.yaml")

    team.run("verify")
    team.run("lock", "--check")
    team.run("lock")
    take_turns(team)


def test_a_project_that_only_fullsend_has_locked(team):
    peer_lock(team)
    team.run("verify")
    clone = team.clone()
    clone.run("fetch")
    clone.run("verify")
    peer_run(clone)
    clone.run("verify")
    assert locks_of(clone) == locks_of(team)

    team.run("lock")
    take_turns(team)
