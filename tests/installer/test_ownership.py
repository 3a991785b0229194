"""Only what sendlock wrote, still unmodified, is replaced or deleted."""

import errno
import os
from contextlib import suppress
from itertools import count
from unittest import mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.installer.helpers import REVIEW, as_tree, manifest, names, problems, put, refused, tree, under
from tests.support import Executable, Symlink, as_reported, codes, file_hash, skill

DEPLOY = "acme/kit/skills/deploy@main"


@pytest.fixture
def installed(project):
    put(project, under("mine", REVIEW))
    manifest(project, "./mine", targets=["claude"])
    project.run("install")
    return project.root / ".claude/skills/review"


def test_a_hand_written_skill_survives_install_and_removal(project, kit):
    put(project, {".claude/skills/deploy/SKILL.md": "Mine.\n"})
    manifest(project, DEPLOY)
    (problem,) = refused(project, "install")
    assert problem["message"] == "skill deploy would replace .claude/skills/deploy, which sendlock did not write"
    project.run("skills", "remove", "deploy", "--force")
    assert tree(project.root / ".claude/skills") == as_tree({"deploy/SKILL.md": "Mine.\n"})


def test_an_identical_copy_is_no_clash_but_stays_the_users(project, kit):
    put(project, {".claude/skills/deploy/SKILL.md": skill("deploy")})
    manifest(project, DEPLOY)
    project.run("install")
    project.run("skills", "remove", "deploy")
    assert (names(project.root / ".claude/skills"), names(project.root / ".agents/skills")) == (["deploy"], [])


@pytest.mark.parametrize("obstacle", [{"deploy/notes.md": "x"}, {"deploy": "x"}, {"deploy": Symlink("../../kept")}])
def test_force_replaces_a_stranger_without_following_links(project, kit, obstacle):
    put(project, {"kept/SKILL.md": "Kept.\n", **under(".claude/skills", obstacle)})
    manifest(project, DEPLOY)
    assert set(codes(project.run("install", "--json", expect=1))) == {"clash"}
    project.run("install", "--force")
    assert tree(project.root / ".claude/skills") == as_tree({"deploy/SKILL.md": skill("deploy")})
    assert project.read("../kept/SKILL.md") == "Kept.\n"


def test_an_edit_stops_an_install_and_survives_a_removal(project, installed):
    (installed / "SKILL.md").write_text("Edited.\n")
    (problem,) = refused(project, "install")
    assert problem["details"] == ["edited     .claude/skills/review/SKILL.md"]
    assert set(codes(project.run("skills", "remove", "review", "--json", expect=0))) == {"edited"}
    assert tree(installed) == as_tree(REVIEW | {"SKILL.md": "Edited.\n"})
    assert set(codes(project.run("verify", "--json", expect=1))) == {"not-locked"}
    project.run("install", "--force")
    assert list(installed.parent.iterdir()) == []


def test_an_added_file_survives_an_update_and_a_removal(project, installed):
    (installed / "notes.md").write_text("Mine.\n")
    put(project, {"mine/.settings": "loud\n"})
    assert set(codes(project.run("install", "--json", expect=0))) == {"extra-files"}
    assert tree(installed) == as_tree(REVIEW | {".settings": "loud\n", "notes.md": "Mine.\n"})
    put(project, {"mine/NOTES.md/inner": "Theirs.\n"})
    assert set(codes(project.run("install", "--json", expect=1))) == {"edited"}
    project.run("skills", "remove", "review")
    assert tree(installed) == as_tree({"notes.md": "Mine.\n"})


def test_a_missing_file_and_a_lost_mode_are_restored(project, installed):
    (installed / "logo.png").unlink()
    (installed / "scripts/go.sh").chmod(0o644)
    project.run("install")
    assert tree(installed) == as_tree(REVIEW)


def test_nothing_is_written_through_a_link_inside_a_skill(project, installed):
    put(project, {"~/bin/go.sh": "Mine.\n", ".claude/skills/review/scripts": None})
    (installed / "scripts").symlink_to(project.home / "bin")
    assert set(codes(project.run("install", "--json", expect=1))) == {"edited"}
    project.run("install", "--force")
    assert (tree(installed), tree(project.home)) == (as_tree(REVIEW), as_tree({"bin/go.sh": "Mine.\n"}))


def test_linked_folders_and_a_source_inside_them_survive(project, kit):
    put(project, {".agents/skills/house/SKILL.md": skill("house"), ".claude/skills": Symlink("../.agents/skills")})
    manifest(project, "./.agents/skills/house", DEPLOY)
    project.run("install")
    kit.commit({"skills/deploy/SKILL.md": skill("deploy", "Newer.\n")})
    project.run("lock", "--update")
    assert project.run("install", "--force").stdout == "updated   .agents/skills: deploy\nInstalled: 2 skills.\n"
    assert problems(project, "verify", expect=0) == []
    project.run("skills", "remove", "house", "deploy", "--force")
    assert os.readlink(project.root / ".claude/skills") == "../.agents/skills"
    assert tree(project.root / ".agents/skills") == as_tree({"house/SKILL.md": skill("house")})


def test_an_installed_skill_that_becomes_the_source_is_let_go(project, installed):
    manifest(project, "./.claude/skills/review", targets=["claude"])
    project.run("install", "--remove")
    project.run("install")
    project.run("skills", "remove", "review", "--force")
    assert tree(installed) == as_tree(REVIEW)


@pytest.mark.parametrize(
    ("files", "sources", "code"),
    [
        ({".claude/skills": Symlink("../../home")}, [DEPLOY], "symlink"),
        ({".claude": Symlink(".git")}, [DEPLOY], "symlink"),
        ({".claude/skills": "a file"}, [DEPLOY], "not-a-folder"),
        ({"SKILL.md": skill("whole")}, ["./"], "overlap"),
        ({".claude/skills/deploy/SKILL.md": skill("other")}, ["./.claude/skills/deploy", DEPLOY], "overlap"),
    ],
)
def test_not_even_force_writes_to_the_wrong_place(project, kit, files, sources, code):
    put(project, files)
    manifest(project, *sources)
    assert {problem["code"] for problem in refused(project, "install", "--force")} == {code}


def test_two_projects_never_remove_each_others_skills(project, kit):
    other, folder = project.sibling(), project.home / ".claude/skills"
    other.home = project.home
    manifest(project, DEPLOY, "acme/kit/skills/review")
    manifest(other, DEPLOY)
    project.run("install", "--user")
    other.run("install", "--user")
    assert names(folder) == ["deploy", "review"]
    project.run("install", "--user", "--remove", "--force")
    assert names(folder) == ["deploy"]
    manifest(project, {DEPLOY: {"notes.md": "sendlock.yaml"}})
    assert f"installed for {other.root}/sendlock.yaml" in refused(project, "install", "--user")[0]["message"]
    other.run("skills", "remove", "deploy")
    other.run("install", "--user")
    assert list(folder.iterdir()) == []


def test_projects_that_install_at_once_lose_nothing(project):
    projects = [project.sibling() for _ in range(3)]
    for index, each in enumerate(projects):
        each.home = project.home
        put(each, {"own/SKILL.md": skill(f"s{index}"), **under("shared", REVIEW)})
        manifest(each, "./own", "./shared")
    for process in [each.spawn("install", "--user") for each in projects]:
        process.finish()
    assert names(project.home / ".claude/skills") == ["review", "s0", "s1", "s2"]


def test_a_clone_owns_committed_folders_whatever_git_did_to_the_receipt(project, installed):
    clone = project.clone()
    (receipt,) = (clone.root / ".claude/skills").glob(".sendlock-*")
    other_side = b"review/SKILL.md\tfile\t" + b"0" * 64
    text = b"<<<<<<< ours\n%s=======\n%s\n>>>>>>> theirs\n" % (receipt.read_bytes(), other_side)
    receipt.write_bytes(b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n"))
    for each in (project, clone):
        put(each, {"mine/SKILL.md": skill("review", "Newer.\n")})
        each.run("install")
    assert clone.snapshot() == project.snapshot()


def test_a_receipt_cannot_reach_outside_its_folder(project, installed):
    put(project, {".claude/settings.json": "{}"})
    (receipt,) = installed.parent.glob(".sendlock-*")
    paths = ("../settings.json", "review/../../settings.json", project.root / ".claude/settings.json")
    receipt.write_text(receipt.read_text() + "".join(f"{path}\tfile\t{file_hash(b'{}')}\n" for path in paths))
    project.run("skills", "remove", "review", "--force")
    assert tree(project.root / ".claude") == as_tree({"settings.json": "{}"})


def test_an_install_cut_off_at_any_rename_is_finished_by_the_next(project, installed):
    third = REVIEW | {"SKILL.md": skill("review", "Third.\n"), ".settings": "third\n"}
    for allowed in count():
        clone, calls, replace = project.clone(), count(), os.replace

        def failing(*paths, calls=calls, allowed=allowed, replace=replace):
            if next(calls) >= allowed:
                raise OSError(errno.ENOSPC, "No space left on device")
            replace(*paths)

        put(clone, under("mine", {"SKILL.md": skill("review", "Second.\n"), ".settings": "second\n", "new": "x"}))
        with mock.patch("os.replace", failing):
            status = clone.run("install", "--json", expect=as_reported).status
        put(clone, under("mine", {"new": None, "SKILL.md": third["SKILL.md"], ".settings": "third\n"}))
        clone.run("install")
        assert tree(clone.root / ".claude") == as_tree(under("skills/review", third))
        if status == 0:
            break
    assert allowed > 3


_PATHS = st.sampled_from(["a", "a/b", "a/c/d", "e", "f/g"])
_VERSIONS = st.dictionaries(_PATHS, st.sampled_from(["one", "two", Executable("one")]), max_size=4)


@given(st.lists(st.tuples(_VERSIONS, st.none() | _PATHS), min_size=2, max_size=4))
def test_whatever_happens_the_users_bytes_survive_and_force_restores(project, history):
    project = project.sibling()
    folder = project.root / ".claude/skills/s"
    manifest(project, "./s", targets=["claude"])
    for version, touched in history:
        files = {p: c for p, c in version.items() if p == "a" or not ("a" in version and p.startswith("a/"))}
        files["SKILL.md"] = skill("s")
        put(project, {"s/x": "", "s": None, **under("s", files)})
        own = {path: file for path, file in tree(folder).items() if file[0] == b"user"}
        if project.run("install", "--json", expect=as_reported).status == 0:
            assert tree(folder) == as_tree(files) | own
        assert own.items() <= tree(folder).items()
        with suppress(OSError):
            put(project, {f".claude/skills/s/{touched}": "user"} if touched else {})
    project.run("install", "--force")
    assert tree(folder) == as_tree(files)
    project.run("verify")


def test_a_folder_of_sources_that_is_also_a_target_does_not_adopt_what_is_installed(project, kit):
    put(project, {".agents/skills/house/SKILL.md": skill("house")})
    manifest(project, "./.agents/skills/*", DEPLOY)
    project.run("install")
    assert project.run("install").stdout == "Up to date: 2 skills.\n"
    project.run("skills", "remove", "deploy")
    assert names(project.root / ".agents/skills") == names(project.root / ".claude/skills") == ["house"]


def test_a_tools_folder_may_be_on_another_disk(project, installed):
    put(project, {"mine/.settings": "loud\n", "more/SKILL.md": skill("more")})
    manifest(project, "./mine", "./more", targets=["claude"])

    def crossing(source, target, replace=os.replace):
        if (".claude/skills/" in source) != (".claude/skills/" in target):
            raise OSError(errno.EXDEV, "Invalid cross-device link")
        replace(source, target)

    with mock.patch.multiple(os, replace=crossing, rename=crossing):
        project.run("install")
    expected = under("review", REVIEW | {".settings": "loud\n"}) | {"more/SKILL.md": skill("more")}
    assert tree(project.root / ".claude") == as_tree(under("skills", expected))
