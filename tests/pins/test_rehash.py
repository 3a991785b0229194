"""A bot has moved a pin's commit, and left its hash."""

import pytest

from tests.pins.helpers import FILES, FIX, pins
from tests.support import codes, config


@pytest.fixture
def moved(project, kit):
    """A locked project, whose base then has the newest commit and the hash of the one before."""
    old = kit.commit(FILES)
    project.write({FIX: f"base: {old.pin(FIX)}  # v1.1.0\n", "config.yaml": config({"fix": FIX})})
    project.run("lock")
    new = kit.commit({FIX: FILES[FIX] + "model: opus\n"})
    project.write({FIX: project.read(FIX).replace(old.id, new.id)})
    return new


@pytest.mark.parametrize("command", ["lock", "pin", "outdated", "update"])
def test_no_command_accepts_the_wrong_hash(project, moved, command):
    before = project.snapshot()

    problems = project.run(command, "--json", expect=1).json["problems"]

    assert {problem["code"] for problem in problems} == {"integrity"}
    assert "pin --rehash" in problems[0]["hint"]
    assert project.snapshot() == before


def test_only_the_hash_changes_and_the_lock_follows(project, moved):
    assert pins(project)[FIX]["status"] == "mismatched"
    assert "wrong hash" in project.run("outdated", expect=1).stdout

    project.run("pin", "--rehash")

    assert project.read(FIX) == f"base: {moved.pin(FIX)}  # v1.1.0\n"
    project.run("lock", "--check")
    assert pins(project)[FIX]["status"] == "current"
    assert project.run("pin", "--rehash", "--json").json["written"] == []


def test_a_moved_tag_name_is_rehashed_as_its_commit(project, kit):
    old = kit.commit(FILES)
    kit.tag("v1.1.0", new := kit.commit({FIX: FILES[FIX] + "model: opus\n"}))
    project.write({FIX: f"base: {old.pin(FIX).replace(old.id, 'v1.1.0')}\n"})

    assert "integrity" in codes(project.run("pin", "--json", expect=1))
    project.run("pin", "--rehash")

    assert project.read(FIX).startswith(f"base: {new.pin(FIX)}")


def test_an_entry_of_the_skills_manifest_is_rehashed(project, kit):
    old, new = kit.commit(FILES), kit.commit({"skills/tidy/more.md": "More.\n"})
    project.write({".": None, "../sendlock.yaml": f"skills:\n- {old.pin('skills/tidy').replace(old.id, new.id)}\n"})
    project.run("outdated", expect=1)

    project.run("pin", "--rehash")

    assert project.read("../sendlock.yaml") == f"skills:\n- {new.pin('skills/tidy')}\n"
    project.run("lock", "--check")


@pytest.mark.parametrize("command", ["pin", "outdated", "update"])
def test_a_bot_that_moves_the_commit_in_the_locks_too_is_found_out(project, kit, command):
    old = kit.commit(FILES)
    project.write({FIX: f"base: {old.pin(FIX)}\n", "config.yaml": config({"fix": FIX})})
    project.run("lock")
    new = kit.commit({FIX: FILES[FIX] + "model: opus\n"})
    project.write({name: project.read(name).replace(old.id, new.id) for name in (FIX, "sendlock.lock", "lock.yaml")})

    assert codes(project.run(command, "--json", expect=1)) == ["integrity"]
    project.run("pin", "--rehash")
    project.run("lock", "--check")


def test_offline_the_lock_vouches_for_a_pin_but_not_for_a_rehash(project, moved):
    project.run("pin", "--rehash")
    project.clone().run("pin", "--offline", "--no-images")
    project.clone().run("pin", "--rehash", "--offline", "--no-images", expect=1)
