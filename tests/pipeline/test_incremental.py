"""`lock` redoes what a change reaches, and nothing else."""

import json
import shutil

import pytest

from lockfiles import native
from resolver.agents import cache
from resolver.store import drift
from tests.support import Symlink, codes, config, harness, skill
from tests.support.world import (
    ALLOWED,
    ENTRIES,
    URL_INDEX,
    append,
    edit,
    file_times,
    from_scratch,
    locks_of,
    skills_only,
    solo,
)

HEAVY = {"yaml", "httpx", "networkx", "diskcache", "sqlite3", "dulwich", "rich", "tomllib", "resolvelib", "ssl"}


def redone(project, *args):
    return project.run("lock", "--json", *args).json["redone"]


@pytest.mark.parametrize("kinds", ["agents", "skills", "both"])
def test_with_nothing_changed_no_request_no_write_and_no_heavy_import(world, project, kinds):
    if kinds != "agents":
        skills_only(project, "acme/library/skills/review@main")
    if kinds != "skills":
        world.fill(project)
    first = project.run("lock", "--json").json
    world.forge.clear_traffic()
    before = file_times(project.folder)

    result = project.spawn("lock", "--json", env={"PYTHONPROFILEIMPORTTIME": "1"}).finish()

    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "resolver.store.stamp" in imported and not imported & HEAVY
    assert (result.json["sections"], result.json["resources"]) == (first["sections"], first["resources"])
    assert world.forge.connections == 0
    assert file_times(project.folder) == before


def test_only_the_edited_agent_is_redone_and_verbose_says_why(locked, forge):
    append(locked, "harness/omega.yaml", "timeout_minutes: 5\n")

    assert locked.run("lock", "-v").stderr == "resolved omega: harness/omega.yaml changed\n"
    assert forge.connections == 0
    assert locks_of(locked) == locks_of(from_scratch(locked))


def test_an_edit_reads_only_the_cache_entries_of_its_own_agent(locked, monkeypatch):
    append(locked, "harness/omega.yaml", "timeout_minutes: 5\n")
    read = []
    monkeypatch.setattr(cache, "read_folder", lambda folder: read.append(folder[-64:]) or drift.read_folder(folder))

    assert list(redone(locked)) == ["omega"]
    alpha, omega = native.loads(locked.read("sendlock.lock")).sections
    assert set(read) == {each.sha256 for each in omega.resources} != {each.sha256 for each in alpha.resources}


def test_an_edit_dumps_only_the_section_of_its_own_agent(locked, world, monkeypatch):
    locked.write({"harness/omega.yaml": solo(world.library.pin("skills/style"))})
    dumped, dump = set(), native.dump_section
    monkeypatch.setattr(native, "dump_section", lambda section: dumped.add(section.name) or dump(section))

    assert [change["name"] for change in locked.run("lock", "--json").json["changes"]] == ["omega"]
    assert dumped == {"omega"}
    assert locks_of(locked) == locks_of(from_scratch(locked))


@pytest.mark.parametrize("place", ["[agents.alpha]\n", "version = 1\n"])
def test_text_typed_into_the_lock_is_not_carried_over(locked, world, place):
    edit(locked, "sendlock.lock", place, f"{place}# typed\n")
    locked.run("lock")
    locked.write({"harness/omega.yaml": solo(world.library.pin("skills/style"))})
    locked.run("lock")

    assert locks_of(locked) == locks_of(from_scratch(locked))


def test_an_edit_does_not_hide_damage_to_the_entry_of_another_agent(locked):
    alpha, omega = native.loads(locked.read("sendlock.lock")).sections
    digest = next(each.sha256 for each in alpha.resources if each not in omega.resources and not each.is_tree)
    locked.write({f"{ENTRIES}/{digest}/content": "Leak.\n"})
    append(locked, "harness/omega.yaml", "timeout_minutes: 5\n")

    assert list(redone(locked)) == ["alpha", "omega"]
    locked.run("verify")


def test_an_edited_local_base_is_noticed(locked, world):
    locked.write({"bases/team.yaml": world.child("notes")})

    assert redone(locked) == {"alpha": "bases/team.yaml changed"}
    assert locks_of(locked) == locks_of(from_scratch(locked))


def test_a_local_skill_that_takes_the_name_of_an_inherited_one_is_noticed(locked):
    locked.write({"skills/mine/SKILL.md": skill("mine")})
    edit(locked, "harness/alpha.yaml", "skills:\n", "skills:\n- skills/mine\n")
    locked.run("lock")
    locked.write({"skills/mine/SKILL.md": skill("audit")})

    assert redone(locked) == {"alpha": "skills/mine/SKILL.md changed"}
    assert locks_of(locked) == locks_of(from_scratch(locked))


def test_a_new_pin_asks_only_its_own_repository(locked, forge):
    extra = forge.repo("acme/extra").commit({"skills/extra/SKILL.md": skill("extra")})
    edit(locked, "harness/alpha.yaml", "skills:\n", f"skills:\n- {extra.pin('skills/extra')}\n")

    assert list(redone(locked)) == ["alpha"]
    assert forge.requests and all("/acme/extra" in request.url for request in forge.requests)


def test_a_changed_allow_list_reaches_every_agent(locked):
    locked.write({"config.yaml": config(allow=[*ALLOWED, "https://github.com/other/"])})

    assert redone(locked) == dict.fromkeys(("alpha", "omega"), "the allow-list changed")


def test_a_key_added_to_the_url_index_reaches_no_agent_but_a_lost_one_is_restored(locked):
    index = json.loads(locked.read(URL_INDEX))
    locked.write({URL_INDEX: json.dumps({**index, "https://github.com/other/file": "0" * 64})})
    assert redone(locked) == {}

    locked.write({URL_INDEX: json.dumps(dict(list(index.items())[1:]))})
    assert redone(locked)["alpha"] == "url-index.json changed"
    assert json.loads(locked.read(URL_INDEX)) == index


@pytest.mark.parametrize("damage", ["deleted", "same size", "moved behind a link", "whole cache"])
def test_a_current_lock_refills_the_cache(locked, world, damage):
    before = locked.snapshot()
    entry = f"{ENTRIES}/{world.library.digest('skills/notes')}"
    if damage == "same size":
        edit(locked, f"{entry}/tree/SKILL.md", "job", "jab")
    elif damage == "moved behind a link":
        (locked.dir / entry).rename(locked.home / "moved")
        locked.write({entry: Symlink(str(locked.home / "moved"))})
    else:
        locked.write({entry if damage == "deleted" else ".fullsend-cache": None})

    assert "omega" in redone(locked)
    assert locked.snapshot() == before
    assert world.forge.connections == 0


def test_a_current_lock_of_skills_refills_the_store_and_notices_an_edit(world, project):
    skills_only(project, "acme/library/skills/review@main").run("lock")
    shutil.rmtree(project.store / "blobs")
    project.run("lock")
    project.run("fetch", "--offline")

    project.write({"../sendlock.yaml": "skills: [acme/library/skills/notes@main]\n"})
    changes = project.run("lock", "--json").json["changes"]
    assert [(change["action"], change["name"]) for change in changes] == [("added", "notes"), ("removed", "review")]


def test_warnings_are_repeated_for_agents_that_are_not_redone(locked):
    append(locked, "harness/omega.yaml", "model: 'not a model!'\n")
    warnings = locked.run("lock", "--json").json["problems"]
    assert warnings

    assert locked.run("lock", "--json").json["problems"] == warnings
    append(locked, "harness/alpha.yaml", "# a comment\n")
    assert locked.run("lock", "--json").json["problems"] == warnings


def test_locking_one_agent_does_not_hide_a_change_to_another(locked, world):
    locked.write({"harness/omega.yaml": solo(world.library.pin("skills/style"))})
    locked.run("lock", "alpha")

    assert list(redone(locked)) == ["omega"]


def test_the_last_remote_agent_takes_both_locks_with_it(locked):
    locked.write({"harness/alpha.yaml": None, "harness/omega.yaml": solo()})
    locked.run("lock")

    assert locks_of(locked) == {}


def test_updating_one_agent_moves_its_branch_for_all_but_no_other_branch(world, project):
    notes = world.library.pin("skills/notes", "main")
    project.write(
        {
            "harness/one.yaml": world.child(ref="main"),
            "harness/two.yaml": harness(base=world.kit.pin("harness/base.yaml", "main"), skills=[notes]),
        }
    )
    project.run("lock")
    kit, library = (commit.repo.commit({"README.md": "New.\n"}) for commit in (world.kit, world.library))

    assert redone(project, "one", "--update")["two"] == "a branch or tag that it uses has moved"
    text = project.read("sendlock.lock")
    assert kit.id in text and world.kit.id not in text
    assert world.library.id in text and library.id not in text


@pytest.mark.parametrize("name", ["sendlock.lock", "lock.yaml"])
def test_a_lock_of_an_unknown_version_is_not_taken_for_an_empty_one(locked, name):
    edit(locked, name, *(("version = 1", "version = 99") if name == "sendlock.lock" else ("version: 1", "version: 99")))
    before = locked.snapshot()

    result = locked.run("lock", "alpha", "--json", expect=1)

    assert set(codes(result, "error")) == {"newer-lock"} and "99" in result.json["problems"][0]["message"]
    assert locked.snapshot() == before


def test_two_manifests_may_not_share_one_lock(locked):
    locked.write({"sendlock.yaml": "skills: [acme/library/skills/notes@main]\n"})
    before = locked.snapshot()

    assert set(codes(locked.run("lock", "--json", cwd=locked.dir, expect=1), "error")) == {"two-manifests"}
    assert locked.snapshot() == before


@pytest.mark.parametrize("name", ["null", "1.0", "no", "a b", "été"])
def test_an_agent_whose_name_yaml_might_misread_is_locked_and_judged(locked, world, name):
    locked.write({f"harness/{name}.yaml": solo(world.library.pin("skills/notes"))})
    locked.run("lock")
    locked.run("verify")
    append(locked, f"harness/{name}.yaml", "# a comment\n")

    assert set(codes(locked.run("verify", "--json", expect=1), "error")) == {"stale-lock"}
    assert list(redone(locked)) == [name]
