"""`cache info`, `key`, `prune` and `clean`."""

import json
import os
import shutil
import time

import pytest

from tests.support import Symlink, codes, file_hash, skill
from tests.support.world import ENTRIES, URL_INDEX, append, skills_only, solo


def usage(folder):
    sizes = [path.stat().st_size for path in folder.rglob("*") if path.is_file()]
    return {"path": str(folder), "files": len(sizes), "bytes": sum(sizes)}


def key(project, *flags):
    return project.run("cache", "key", *flags).stdout


def age(path, days):
    os.utime(path, (time.time() - days * 86400,) * 2)


def test_info_counts_both_caches(locked):
    info = locked.run("cache", "info", "--json").json

    assert (info["store"], info["project"]) == (usage(locked.store), usage(locked.dir / ".fullsend-cache"))


@pytest.mark.parametrize("action", ["info", "prune", "clean"])
def test_the_store_is_looked_after_outside_a_project_and_before_it_exists(project, action):
    result = project.run("cache", action, "--json", cwd=project.home).json

    assert result["store"]["files"] == 0 and "project" not in result


def test_the_key_changes_only_with_the_locked_content(locked, world):
    first = key(locked)
    append(locked, "harness/alpha.yaml", "timeout_minutes: 5\n")
    locked.write({"harness/omega.yaml": None, "harness/renamed.yaml": locked.read("harness/omega.yaml")})
    locked.run("lock")
    clone = locked.clone()
    clone.write({"sendlock.lock": clone.read("sendlock.lock").replace("\n", "\r\n")})
    assert key(locked) == key(clone) == first
    assert not clone.store.exists()

    newer = world.library.repo.commit({"skills/notes/SKILL.md": skill("notes", "New.\n")})
    locked.write({"harness/renamed.yaml": solo(newer.pin("skills/notes"))})
    assert key(locked) == first
    locked.run("lock")
    assert key(locked) != first

    both = [f"--fullsend-dir={each.dir}" for each in (locked, clone)]
    assert key(locked, *both) == key(locked, *reversed(both)) not in (first, key(locked))


def test_the_key_follows_a_lone_lock_yaml_and_a_lock_of_skills(locked, world):
    keys = set()
    for name in ("notes", "style"):
        locked.write({"harness/omega.yaml": solo(world.library.pin(f"skills/{name}"))})
        locked.run("lock")
        locked.write({"sendlock.lock": None})
        (skills := skills_only(locked.sibling(), f"acme/library/skills/{name}@main")).run("lock")
        keys |= {key(locked), key(skills)}

    assert len(keys) == 4


def test_prune_drops_the_entries_and_keys_that_no_lock_names(locked, world):
    locked.write({"harness/alpha.yaml": None, ".fullsend-cache/fetch-audit.jsonl": "{}\n", f"{ENTRIES}/mine": "kept"})
    locked.run("lock")
    store = usage(locked.store)

    locked.run("cache", "prune")

    assert {path.name for path in (locked.dir / ENTRIES).iterdir()} == {world.library.digest("skills/notes"), "mine"}
    assert json.loads(locked.read(URL_INDEX)) == {}
    assert locked.read(".fullsend-cache/fetch-audit.jsonl") and usage(locked.store) == store
    locked.run("verify")


@pytest.mark.parametrize("lost", ["sendlock.lock", "lock.yaml"])
def test_prune_keeps_what_either_lock_alone_needs(locked, lost):
    locked.write({lost: None})
    before = locked.snapshot()
    locked.run("cache", "prune")

    assert locked.snapshot() == before


def test_prune_by_age_and_by_size_drops_the_least_recently_used(locked):
    oldest, older, *_ = sorted((locked.store / "blobs").iterdir())
    age(oldest, 40)
    age(older, 10)

    assert locked.run("cache", "prune", "--max-age", "30d", "--json").json["store"]["files"] == 1
    assert not oldest.exists()
    limit = usage(locked.store)["bytes"] - 1
    assert locked.run("cache", "prune", "--max-size", str(limit), "--json").json["store"]["files"] == 1
    assert not older.exists()
    locked.clone(share_store=True).run("fetch")


@pytest.mark.parametrize("flag", ["--max-age=-1", "--max-age=soon", "--max-age=30m", "--max-size=1X", "--max-size="])
def test_a_bad_quantity_is_bad_usage(project, flag):
    assert set(codes(project.run("cache", "prune", flag, "--json", expect=2), "error")) == {"usage"}


@pytest.mark.parametrize("command", [("clean",), ("prune", "--max-size", "0")])
def test_emptying_the_store_spares_files_that_are_not_ours(locked, command):
    theirs = {locked.store / name for name in ("notes.txt", "blobs/notes.txt", "index/notes.txt")}
    for path in theirs:
        path.touch()
    before = locked.snapshot()

    locked.run("cache", *command)

    assert {path for path in locked.store.rglob("*") if path.is_file()} == theirs
    assert locked.snapshot() == before


@pytest.mark.parametrize("command", [["clean"], ["prune", "--max-size", "0"]])
@pytest.mark.parametrize(
    "names",
    [
        [f"blobs/{'a' * 64}", "index/cache.db", f"proofs/{'b' * 40}/thesis.tex"],
        [f"blobs/{file_hash(b'mine')}", "snapshots/main"],
        ["notes.txt"],
    ],
)
def test_a_folder_that_is_no_store_is_refused(project, command, names):
    project.write({f"../mine/{name}": "mine" for name in names})
    before = project.snapshot()

    result = project.run("cache", *command, "--cache-dir", project.root / "mine", "--json", expect=1)

    assert [problem["code"] for problem in result.json["problems"]] == ["not-a-store"]
    assert project.snapshot() == before


@pytest.mark.parametrize("part", ["blobs", "proofs", "stamps", "index"])
def test_any_one_part_shows_a_store(locked, part):
    for other in locked.store.iterdir():
        if other.name != part:
            shutil.rmtree(other)

    assert locked.run("cache", "clean", "--json").json["store"]["files"] > 0


def test_clean_empties_the_project_cache_when_asked_and_fetch_refills_it(locked):
    before = locked.snapshot()
    locked.run("cache", "clean", "--project")
    assert not list((locked.dir / ENTRIES).iterdir()) and not (locked.dir / URL_INDEX).exists()

    locked.run("fetch")
    assert locked.snapshot() == before


@pytest.mark.parametrize("link", [".fullsend-cache", ".fullsend-cache/resources", ENTRIES])
def test_a_link_in_a_checkout_leads_no_write_or_deletion_out_of_the_cache(locked, link):
    theirs = {name: locked.home / name for name in ("resources", "url-index.json", "a" * 64)}
    for path in theirs.values():
        path.write_text('{"key": "value"}')
    locked.write({link: None})
    locked.write({link: Symlink(str(locked.home))})

    locked.run("cache", "prune")
    locked.run("cache", "clean", "--project")
    refused = link == ".fullsend-cache"
    assert set(codes(locked.run("fetch", "--json", expect=int(refused)), "error")) == (
        {"unsafe-path"} if refused else set()
    )

    assert {path.name: path.read_text() for path in locked.home.iterdir()} == dict.fromkeys(theirs, '{"key": "value"}')


def test_the_cache_may_be_a_link_to_a_folder_of_its_own(locked):
    locked.write({".fullsend-cache": None})
    locked.write({".fullsend-cache": Symlink(str(locked.home))})
    locked.run("fetch")

    locked.run("verify")
    assert (locked.home / "url-index.json").exists()
