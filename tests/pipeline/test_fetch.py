"""`fetch` fills the cache from the lock, which it never changes."""

import json
import shutil

import pytest

from tests.support import codes, config, file_hash, skill
from tests.support.world import ALLOWED, ENTRIES, PLAIN_HOST, append, edit, locks_of, skills_only, solo


def lone(project):
    """A fresh clone that has only fullsend's lock."""
    clone = project.clone()
    clone.write({"sendlock.lock": None})
    return clone


def test_a_fresh_clone_gets_the_locked_bytes_although_the_branch_has_moved(world, project):
    world.fill(project, ref="main").run("lock")
    world.kit.repo.commit({"agents/worker.md": "Work harder.\n", "harness/base.yaml": "role: other\n"})
    clone = project.clone()

    assert clone.run("fetch").stdout == "Ready: 2 entries, 10 resources; 10 written to the cache.\n"
    assert clone.snapshot() == project.snapshot()


def test_skills_get_the_locked_bytes_although_the_branch_has_moved(world, project):
    skills_only(project, "acme/library/skills/notes@main").run("lock")
    world.library.repo.commit({"skills/notes/SKILL.md": skill("notes", "New.\n")})
    clone = project.clone()
    clone.run("fetch")

    assert (clone.store / "blobs" / file_hash(skill("notes"))).read_text() == skill("notes")
    assert clone.snapshot() == project.snapshot()


def test_a_warm_store_needs_no_connection(locked, forge):
    clone = locked.clone(share_store=True)
    clone.run("fetch")

    assert forge.connections == 0
    assert clone.snapshot() == locked.snapshot()


def test_offline_it_succeeds_and_then_names_what_is_missing(locked, world):
    locked.run("fetch", "--offline")
    digest = world.library.digest("skills/notes")
    locked.write({f"{ENTRIES}/{digest}": None})
    (locked.store / "blobs" / file_hash(skill("notes"))).unlink()

    result = locked.run("fetch", "--offline", "--json", expect=1)

    assert set(codes(result, "error")) == {"not-cached"} and world.library.tree("skills/notes") in result.stdout
    assert world.forge.connections == 0


def test_several_directories_fetch_what_they_share_once(locked, forge):
    first, second = locked.clone(), locked.clone()
    forge.clear_traffic()

    first.run("fetch", *(f"--fullsend-dir={each.dir}" for each in (first, second, first)))

    # How many requests a fetch takes depends on the order of the replies, so the test is that none is repeated.
    assert len(forge.requests) == len({(request.path, request.body) for request in forge.requests}) > 0
    assert first.snapshot() == second.snapshot() == locked.snapshot()


def test_a_lone_lock_yaml_is_enough(locked):
    clone = lone(locked)
    clone.run("fetch")
    clone.run("verify")

    expected = locked.snapshot()
    del expected[".fullsend/sendlock.lock"]
    assert clone.snapshot() == expected


@pytest.mark.parametrize("command", ["fetch", "lock"])
def test_a_lone_lock_yaml_that_the_origin_contradicts_fails(locked, world, command):
    clone = lone(locked)
    edit(clone, "lock.yaml", world.kit.digest("agents/worker.md"), "a" * 64)
    before = clone.snapshot()

    assert set(codes(clone.run(command, "--json", expect=1), "error")) == {"lock-mismatch"}
    assert clone.snapshot() == before


def test_a_lone_lock_yaml_that_is_stale_or_lacks_an_agent_fails(locked, world):
    clone = lone(locked)
    append(clone, "harness/omega.yaml", "# a comment\n")
    clone.write({"harness/new.yaml": world.child()})

    assert set(codes(clone.run("fetch", "--json", expect=1), "error")) == {"stale-lock", "lock-yaml-incomplete"}


def test_a_lone_lock_yaml_does_not_hide_an_edited_local_base(locked, world):
    locked.write({"sendlock.lock": None, "bases/team.yaml": world.child("notes")})

    for command in ("fetch", "verify"):
        assert f"alpha lacks {world.library.tree('skills/notes')}" in locked.run(command, expect=1).stderr


def test_a_lone_lock_yaml_made_with_max_depth_0(world, project):
    world.fill(project).run("lock", "--max-depth=0")
    clone = lone(project)
    clone.run("fetch")
    clone.run("verify")

    project.write({"sendlock.lock": None})
    assert clone.snapshot() == project.snapshot()


def test_a_lone_lock_yaml_with_a_script_locked_without_its_folder(locked, world):
    """fullsend writes such an entry after a network failure."""
    clone = lone(locked)
    script, indent = world.kit.digest("scripts/prepare.sh"), "\n" + " " * 14
    files = f"{indent}files:{indent}  - path: prepare.sh{indent}    sha256: {script}"
    edit(
        clone,
        "lock.yaml",
        f"{world.kit.digest('scripts')}{indent}type: directory{files}",
        f"{script}{indent}type: script",
    )

    clone.run("fetch")
    clone.run("verify")
    assert clone.read(f"{ENTRIES}/{script}/content") == "#!/bin/sh\n"


def test_a_plain_url_that_now_serves_other_bytes_is_a_loud_failure(forge, project):
    pin = forge.file(f"{PLAIN_HOST}policy.yaml", "version: 1\n")
    text = solo(policy=pin, allowed_remote_resources=ALLOWED)
    project.write({"config.yaml": config(allow=ALLOWED), "harness/one.yaml": text})
    project.run("lock")
    forge.file(f"{PLAIN_HOST}policy.yaml", "version: 2\n")
    clone = project.clone()

    assert set(codes(clone.run("fetch", "--json", expect=1), "error")) == {"lock-mismatch"}
    assert not (clone.dir / ".fullsend-cache").exists()


@pytest.mark.parametrize("change", ["no lock", "agent removed", "base edited"])
def test_a_stale_lock_fails_and_stays(locked, world, change):
    changes = {
        "no lock": dict.fromkeys(locks_of(locked)),
        "agent removed": {"harness/omega.yaml": None},
        "base edited": {"bases/team.yaml": world.child("notes")},
    }
    locked.write(changes[change])
    before = locked.snapshot()

    assert set(codes(locked.run("fetch", "--json", expect=1), "error")) == {"stale-lock"}
    assert locked.snapshot() == before


def test_skills_cannot_be_fetched_into_a_store_that_takes_nothing(world, project):
    skills_only(project, "acme/library/skills/notes@main").run("lock")
    shutil.rmtree(project.store)
    project.store.write_text("not a folder")

    assert set(codes(project.run("fetch", "--json", expect=1), "error")) == {"store-unwritable"}


def test_offline_with_an_empty_store_each_missing_resource_is_named_once(locked):
    problems = json.loads(locked.clone().run("fetch", "--offline", "--json", expect=1).stdout)["problems"]

    *stopped_at, others = problems
    assert others["message"] == "these are missing too"
    named = [problem["message"].split()[0] for problem in stopped_at] + others["details"]
    assert len(named) == len(set(named)) == 10
