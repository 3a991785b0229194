"""`init` on a project of the npm tool `skills`: recovering commits, and adopting what is installed."""

import hashlib
import json

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from resolver.authoring.importing import history
from resolver.authoring.importing.folder_hashes import folder_hashes, locale_order
from tests.authoring.foreign import (
    files_in,
    hash_v1,
    hash_v2,
    installed,
    marker,
    notes,
    refusal,
    skills_lock,
    under,
    with_crlf,
)
from tests.support import Symlink, codes
from tests.support.workflows import action, publish_release

UNKNOWN = "0" * 64


@pytest.fixture
def kit(forge):
    return forge.repo("acme/kit")


@pytest.fixture
def commits(kit):
    return [kit.commit(under("skills/notes", notes(edition))) for edition in range(3)]


@pytest.fixture
def plain(project, commits):
    project.write({".": None})
    return project


def imported(project, *args):
    (skill,) = project.run("init", "--json", *args).json["imported"]
    return skill


def download_hash(files):
    return hashlib.sha256("".join(f"{path}\0{text}\0" for path, text in files.items()).encode()).hexdigest()


@pytest.mark.parametrize("hashed", [hash_v1, hash_v2, download_hash, lambda files: hash_v1(with_crlf(files))])
def test_the_commit_is_recovered_and_update_follows_the_branch(plain, commits, hashed):
    plain.write(lock := skills_lock(hashed(notes(1))))
    skill = imported(plain)
    assert (skill["commit"], skill["found_by"], skill["source"]) == (commits[1].id, "hash", "acme/kit/skills/notes")
    assert plain.read("../skills-lock.json") == lock["../skills-lock.json"]
    assert files_in(plain) == notes(1)
    plain.run("lock", "--check")
    assert plain.run("init").stdout.startswith("Nothing to change")
    plain.run("update")
    plain.run("install")
    assert files_in(plain) == notes(2)


def test_a_windows_checkout_spares_what_gitattributes_spares(plain, kit):
    wanted = kit.commit({".gitattributes": "b.md eol=lf\n"})
    kit.commit(under("skills/notes", notes(3)))
    plain.write(skills_lock(hash_v1(with_crlf(notes(2)) | {"docs/b.md": "b2\n"})))
    assert imported(plain)["commit"] == wanted.id


def test_an_entry_with_no_path_is_found_by_its_declared_name(plain, kit):
    files = {"SKILL.md": marker("acme-maps", "old")}
    wanted = kit.commit(under("skills/maps", files))
    kit.commit({"skills/maps/SKILL.md": marker("acme-maps", "new")})
    plain.write(skills_lock(hash_v1(files), "acme-maps", skillPath=None))
    assert imported(plain)["commit"] == wanted.id


def test_a_linked_sibling_comes_from_the_recovered_commit(plain, kit):
    files = {"SKILL.md": marker("notes", "See [maps](../maps/SKILL.md)."), "docs/b.md": "b2\n"}
    kit.commit({**under("skills/notes", files), "skills/maps/SKILL.md": marker("maps")})
    kit.commit({**under("skills/notes", notes(3)), "skills/maps": None})
    plain.write(skills_lock(hash_v2(files)))
    plain.run("init")
    assert files_in(plain, ".claude/skills/maps") == {"SKILL.md": marker("maps")}


def test_copies_and_links_are_adopted_with_no_force(plain):
    plain.write(skills_lock(hash_v1(notes(0))) | installed(with_crlf(notes(0))))
    assert imported(plain)["overrides"] == []
    plain.run("verify")
    plain.run("update")
    plain.run("install")
    assert files_in(plain) == files_in(plain, ".agents/skills/notes") == notes(2)


def test_edits_become_overrides_and_hidden_files_stay_where_they_are(plain):
    edited = {"SKILL.md": marker("notes", "mine"), "more.md": "more\n"}
    plain.write(skills_lock(hash_v1(notes(0))) | installed(edited | {".env": "secret"}))
    (plain.root / ".agents/skills/notes/more.md").chmod(0o600)
    plain.run("init")
    (entry,) = yaml.safe_load(plain.read("../sendlock.yaml"))["skills"]
    assert entry["overrides"] == {path: f"skill-overrides/notes/{path}" for path in edited} | {"docs/b.md": None}
    assert files_in(plain) == files_in(plain, "skill-overrides/notes") == edited
    assert files_in(plain, ".agents/skills/notes") == edited | {".env": "secret"}
    for folder in ("skill-overrides", ".claude/skills"):
        assert (plain.root / folder / "notes/more.md").stat().st_mode & 0o077 == 0


def test_copies_with_different_edits_are_refused(plain):
    copies = {f"../.{tool}/skills/notes/SKILL.md": marker("notes", tool) for tool in ("agents", "claude")}
    plain.write(skills_lock(hash_v1(notes(0))) | copies)
    assert refusal(plain)["message"] == 'the copies of "notes" were edited differently'


def test_a_stale_copy_is_no_edit(plain):
    plain.write(skills_lock(hash_v1(notes(2))) | installed(notes(0)))
    assert "another version than is recorded" in plain.run("init").stderr
    assert files_in(plain) == notes(2)


def test_the_installed_copy_decides_when_no_hash_matches(plain, commits):
    plain.write(skills_lock(UNKNOWN) | installed(notes(1)))
    skill = imported(plain)
    assert (skill["commit"], skill["found_by"]) == (commits[1].id, "copy")


@pytest.mark.parametrize(("choice", "files"), [("keep", notes("mine")), ("latest", notes(2))])
def test_an_unmatched_skill_is_named_and_each_choice_works(plain, choice, files):
    plain.write(skills_lock(UNKNOWN) | installed(notes("mine")))
    problem = refusal(plain)
    assert (problem["code"], problem["field"]) == ("unmatched-skill", "skills.notes")
    assert f"--unmatched {choice}" in problem["hint"]
    plain.run("init", "--unmatched", choice)
    plain.run("verify")
    assert files_in(plain) == files


def test_a_repository_that_is_gone_can_be_skipped_beside_agents(project, commits, forge):
    publish_release(forge, "v0.36.0")
    lock = json.loads(skills_lock(hash_v1(notes(0)))["../skills-lock.json"])
    lock["skills"]["lost"] = {"source": "acme/gone", "computedHash": UNKNOWN}
    project.write({"../skills-lock.json": json.dumps(lock), **action("v0.36.0")})
    assert "latest" not in refusal(project)["hint"]
    result = project.run("init", "--unmatched", "skip")
    assert '"lost" is not imported' in result.stderr and "built-in agents" in result.stdout
    assert files_in(project) == notes(0)


def test_being_offline_leaves_no_skill_unmatched(plain):
    plain.write(skills_lock(hash_v1(notes(0))))
    assert refusal(plain, "--offline", "--unmatched", "skip")["code"] == "offline"


def test_a_release_tag_that_has_moved_gives_way_to_the_commit(plain, kit, commits):
    kit.tag("v1.0.0")
    plain.write(skills_lock(hash_v1(notes(0)), ref="v1.0.0"))
    assert imported(plain)["source"] == f"acme/kit/skills/notes@{commits[0].id}"
    plain.run("lock", "--check")


def test_a_copy_under_another_name_makes_way(plain, kit):
    files = {"SKILL.md": marker("Map Maker")}
    kit.commit(under("skills/maps", files))
    plain.write(skills_lock(hash_v1(files), "Map Maker", skillPath="skills/maps/SKILL.md"))
    plain.write(installed(files, "map-maker"))
    assert "renamed-copy" in codes(plain.run("init", "--json"))
    assert [path.parent.name for path in plain.root.glob(".*/skills/*/SKILL.md")] == ["maps", "maps"]


def test_a_folder_that_is_a_link_to_another_stays_one(plain):
    plain.write(skills_lock(hash_v1(notes(0))) | under("../.agents/skills/notes", notes(0)))
    plain.write({"../.claude/skills": Symlink("../.agents/skills")})
    plain.run("init")
    plain.run("verify")
    assert (plain.root / ".claude/skills").is_symlink()


def test_a_dry_run_writes_nothing(plain):
    plain.write(skills_lock(hash_v1(notes(0))) | installed(notes("mine")))
    before = plain.snapshot()
    assert "Would import from skills-lock.json:" in plain.run("init", "--dry-run").stdout
    assert plain.snapshot() == before


def test_a_long_history_takes_few_requests_and_no_other_files(plain, kit, forge):
    for number in range(150):
        kit.commit({"other.bin": hashlib.shake_128(bytes([number])).digest(20_000)})
    plain.write(skills_lock(hash_v1(notes(0))))
    forge.clear_traffic()
    plain.run("init")
    assert len(forge.requests) <= 8
    assert forge.bytes_sent < 200_000


def test_the_search_is_bounded(plain, monkeypatch):
    monkeypatch.setattr(history, "MAX_COMMITS", 2)
    plain.write(skills_lock(hash_v1(notes(0))))
    assert "the history exceeds the limit of 2 commits" in refusal(plain)["details"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"version": 3, "skills": {}}', "the format has version 3"),
        ('{"version": 1, "skills": {', "cannot be read"),
        ("<<<<<<< ours\n{}", "cannot be read"),
        ("", "gives no version"),
        ("[]", "expected a mapping"),
        ('{"version": 1}', "lists no skills"),
        ('{"version": 1, "skills": {"a": {}}}', "the value is missing"),
        ('{"version": 1, "skills": {"a": {"source": "a/b", "computedHash": "xyz"}}}', "hex digits"),
        (
            '{"version": 1, "skills": {"a": {"source": "a/b", "skillPath": "../SKILL.md"}}}',
            "leads out of its repository",
        ),
    ],
)
def test_a_bad_lock_is_refused_with_its_cause(project, text, cause):
    project.write({".": None, "../skills-lock.json": text})
    problem = refusal(project)
    assert (problem["code"], problem["file"]) == ("foreign-file", "skills-lock.json")
    assert cause in problem["message"]


def test_a_lock_saved_on_windows_reads_the_same(plain, commits):
    (text,) = skills_lock(hash_v1(notes(0))).values()
    plain.write({"../skills-lock.json": "\ufeff" + json.dumps(json.loads(text), indent="\t").replace("\n", "\r\n")})
    assert imported(plain)["commit"] == commits[0].id


def test_the_published_example_of_version_2():
    hashes = folder_hashes({"SKILL.md": b"a\r\n", "docs/b.md": b"b\n", "metadata.json": b"{}"})
    assert "b22c4d22aa319d2924312fa18fcbfedc88fa89c74dbd8f298c683e1caf7b7f24" in hashes


NODE_ORDER = ["_a", "-a", ".a", "10", "9", "a_b", "a-b", "a.b", "a/b", "ab", "aB", "Ab", "e", "é", "f", "SKILL.md"]


@given(st.permutations(NODE_ORDER))
def test_paths_sort_as_in_javascript(paths):
    assert sorted(paths, key=locale_order) == NODE_ORDER


def test_an_import_adopts_what_is_unreviewed_but_installs_none_of_it(plain):
    plain.write({**skills_lock(hash_v2(notes(1))), "../sendlock-policy.yaml": "require: [reviews]"})
    assert codes(plain.run("init", "--json", expect=1), "error") == ["unreviewed"]

    plain.write(installed(notes(1)))
    assert "unreviewed" in codes(plain.run("init", "--json"), "warning")
