"""An install with nothing to do: how little it loads, and all that it still notices."""

import os
import shutil

import pytest

from tests.installer.helpers import REVIEW, as_tree, manifest, put, refused, tree, under
from tests.support import Symlink, codes, skill
from tests.test_start_up import imports_of

COPY = ".claude/skills/review"
WORK = {"yaml", "tomllib", "httpx", "resolver.installer.install", "resolver.pipeline.context"}


@pytest.fixture
def installed(project, kit):
    manifest(project, "acme/kit/skills/review@main", subagents=["acme/kit/agents/diff-reviewer.md"], targets=["claude"])
    project.run("install")
    return project


def test_it_loads_no_parser_and_asks_nothing(installed, forge):
    forge.clear_traffic()
    loaded = imports_of(installed, "install")
    assert "resolver.store.stamp" in loaded
    assert not loaded & WORK
    assert forge.requests == []


def test_an_install_from_the_lock_loads_neither_the_network_nor_the_index(installed, forge):
    shutil.rmtree(installed.root / ".claude")
    forge.clear_traffic()
    loaded = imports_of(installed, "install")
    assert tree(installed.root / COPY) == as_tree(REVIEW)
    assert not loaded & {"httpx", "diskcache", "dulwich", "networkx", "pathlib", "subprocess"}
    assert forge.requests == []


def test_a_first_install_makes_four_requests_of_a_repository(project, kit, forge):
    manifest(project, "acme/kit/skills/review", "acme/kit/skills/deploy")
    project.run("install")
    assert sorted(request.kind for request in forge.requests) == ["advertise", "fetch", "fetch", "ls-refs"]


def test_lock_and_install_keep_their_own_stamps(installed):
    installed.run("lock")
    assert not (imports_of(installed, "install") | imports_of(installed, "lock")) & WORK


@pytest.mark.parametrize("flag", ["--json", "--verbose"])
def test_it_reports_what_a_whole_run_does(installed, flag):
    put(installed, {"~/.claude/skills/review/SKILL.md": skill("review", "Another.")})
    whole = installed.run("install", flag)
    assert not imports_of(installed, "install") & WORK
    assert installed.run("install", flag) == whole
    assert "will load" in whole.stdout + whole.stderr


def test_it_notices_an_edit_that_keeps_the_size_and_the_time(installed):
    path = installed.root / COPY / ".settings"
    before = path.stat()
    path.write_text("noisy\n")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert [problem["code"] for problem in refused(installed, "install")] == ["edited"]


@pytest.mark.parametrize(
    "damage",
    [
        lambda copy: (copy / "scripts/go.sh").unlink(),
        lambda copy: (copy / "scripts/go.sh").chmod(0o644),
        lambda copy: shutil.rmtree(copy.parent.parent),
    ],
)
def test_it_repairs_a_copy(installed, damage):
    damage(installed.root / COPY)
    installed.run("install")
    assert tree(installed.root / COPY) == as_tree(REVIEW)


@pytest.mark.parametrize(
    ("files", "code"),
    [
        ({f"{COPY}/scripts/more.sh": "true\n"}, "extra-files"),
        ({"~/.claude/skills/review/SKILL.md": skill("review", "Another.")}, "shadowed"),
    ],
)
def test_it_warns_of_new_files(installed, files, code):
    put(installed, files)
    assert codes(installed.run("install", "--json")) == [code]


def test_it_notices_a_folder_that_has_become_a_link(installed):
    (installed.root / ".claude").rename(installed.home / "moved")
    put(installed, {".claude": Symlink(str(installed.home / "moved"))})
    assert set(codes(installed.run("install", "--json", expect=1))) == {"symlink"}


def test_it_enforces_a_new_policy(installed):
    put(installed, {"sendlock-policy.yaml": "require: [reviews]\n"})
    assert codes(installed.run("install", "--json", expect=1), "error") == ["unreviewed"]


def test_it_follows_the_manifest_the_arguments_and_the_environment(installed):
    assert "not-strict" in codes(installed.run("install", "--strict", "--json", expect=1))
    put(installed, {"~/other/skills/review/SKILL.md": skill("review", "Another.")})
    elsewhere = {"CLAUDE_CONFIG_DIR": str(installed.home / "other")}
    assert codes(installed.run("install", "--json", env=elsewhere)) == ["shadowed"]
    installed.run("install")
    manifest(installed, "acme/kit/skills/deploy", targets=["claude"])
    assert installed.run("install", "--json").json["skills"] == ["deploy"]


def test_it_fills_a_folder_that_another_install_has_added(installed):
    installed.run("install", "--target", "cursor")
    put(installed, {".cursor/skills/review/logo.png": None})
    installed.run("install")
    assert tree(installed.root / ".cursor/skills/review") == as_tree(REVIEW)


def test_a_local_source_is_always_read(project):
    put(project, under("mine", REVIEW))
    manifest(project, "./mine", targets=["claude"])
    for _ in range(2):
        project.run("install")
    (project.root / "mine/.settings").chmod(0o600)
    project.run("install")
    assert (project.root / COPY / ".settings").stat().st_mode & 0o077 == 0
