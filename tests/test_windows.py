"""The Windows branches, run on a stand-in for its `os`, and checkouts as git makes them there."""

import errno
import importlib
import os
import pkgutil
import sys
import threading
from types import SimpleNamespace

import pytest

import resolver
from resolver.files import exclusive
from resolver.journal import fingerprint
from tests.installer.helpers import REVIEW, REVIEWER, as_tree, manifest, problems, put, tree, under
from tests.support import config, harness

POSIX_ONLY = {
    "O_CLOEXEC", "O_DIRECTORY", "O_NOFOLLOW", "O_NONBLOCK", "chown", "fchown", "fork", "getegid", "geteuid", "getgid",
    "getuid", "killpg", "lchown", "mkfifo", "pread", "pwrite", "setsid", "uname",
}  # fmt: skip


class Status:
    """Windows calls a file executable by its ending."""

    def __init__(self, path, status):
        self._status = status
        self.st_mode = status.st_mode | (0o111 if str(path).endswith((".bat", ".cmd", ".exe")) else 0)

    def __getattr__(self, name):
        return getattr(self._status, name)


def refuse_link(*_, **__):
    failure = OSError(errno.EINVAL, "A required privilege is not held by the client")
    failure.winerror = 1314
    raise failure


@pytest.fixture
def windows(monkeypatch, tmp_path):
    """Give sendlock's own modules an `os` with no POSIX calls, no executable bits and no right to make links."""
    windows_os = SimpleNamespace(**{name: value for name, value in vars(os).items() if name not in POSIX_ONLY})
    vars(windows_os).update(
        name="nt",
        symlink=refuse_link,
        open=lambda path, flags, mode=0o666: os.open(path, flags, mode & ~0o111),
        chmod=lambda path, mode: None,
        lstat=lambda path: Status(path, os.lstat(path)),
    )

    class WindowsSys:
        platform = "win32"

        def __getattr__(self, name):
            return getattr(sys, name)

    names = [each.name for each in pkgutil.walk_packages(resolver.__path__, "resolver.") if "__" not in each.name]
    for module in [importlib.import_module(name) for name in names]:
        for name, value in {"os": windows_os, "sys": WindowsSys(), "HAS_MODES": False}.items():
            if name in vars(module):
                monkeypatch.setattr(module, name, value)
    monkeypatch.setenv("LOCALAPPDATA", str(tmp_path / "local"))
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))


@pytest.fixture
def kit(forge):
    files = {"writer.md": "Write.\nBriefly.\n", "agents/diff-reviewer.md": REVIEWER}
    return forge.repo("acme/kit").commit(under("skills/review", REVIEW) | files)


@pytest.fixture
def agent(project, kit):
    text = harness(agent=kit.pin("writer.md"), role="triage", skills=[kit.pin("skills/review")])
    project.write({"config.yaml": config({"notes": "harness/notes.yaml"}), "harness/notes.yaml": text})
    project.run("lock")
    return project


@pytest.fixture
def installed(project, kit):
    put(project, {".fullsend": None})
    subagents = ["acme/kit/agents/diff-reviewer.md"]
    manifest(project, "acme/kit/skills/review", subagents=subagents, targets=["claude"])
    project.run("install")
    return project


def convert(*folders):
    for path in (path for folder in folders for path in folder.rglob("*")):
        if path.is_file() and b"\0" not in (data := path.read_bytes()):
            path.write_bytes(data.replace(b"\n", b"\r\n"))


def test_a_build_is_made_and_made_again(windows, agent):
    first = agent.run("build", "notes", "--out", "out", "--json").json
    assert agent.run("build", "notes", "--out", "out", "--json").json["digest"] == first["digest"]
    assert sorted(tree(agent.root / "out")) == sorted(first["files"])
    agent.run("verify")


def test_a_script_that_cannot_be_executable_is_no_edit(windows, installed):
    assert tree(installed.root / ".claude/skills/review")["scripts/go.sh"] == (b"#!/bin/sh\n", False)
    assert problems(installed, "verify", "--strict", expect=0) == []
    installed.run("skills", "remove", "review")
    assert not (installed.root / ".claude/skills/review").exists()


def test_a_second_command_waits_and_the_folder_stays_empty(windows, tmp_path):
    (folder := tmp_path / "held").mkdir()
    is_waiting, events = threading.Event(), []

    def second():
        with exclusive(str(folder), lambda _: is_waiting.set()):
            events.append("second")

    with exclusive(str(folder)):
        (thread := threading.Thread(target=second)).start()
        assert is_waiting.wait(60)
        events += ["first", *folder.iterdir()]
    thread.join()
    assert events == ["first", "second"]


def test_a_draft_keeps_its_fingerprint_under_the_name_of_a_batch_file(windows, tmp_path):
    (draft := tmp_path / "0").write_text("echo\n")
    before = fingerprint(str(draft))
    assert fingerprint(str(draft.rename(tmp_path / "run.bat"))) == before


def test_vendor_says_how_to_get_the_right_to_make_its_link(windows, agent):
    put(agent, {".git/HEAD": "ref: refs/heads/main\n"})
    before = agent.read("sendlock.lock")
    (problem,) = (each for each in problems(agent, "vendor") if each["severity"] == "error")
    assert "Developer Mode" in problem["hint"]
    assert agent.read("sendlock.lock") == before


def test_a_crlf_checkout_is_named_and_install_mends_it(installed):
    before = tree(installed.root / ".claude")
    convert(installed.root / ".claude")
    found = problems(installed, "verify")
    lines = [line for problem in found for line in problem["details"]]
    assert len(found) == 2
    assert "converted  .claude/skills/review/SKILL.md has other line endings" in lines
    assert all(line.startswith("converted") for line in lines)
    installed.run("install")
    assert tree(installed.root / ".claude") == before
    installed.run("verify")


def test_an_edit_in_a_crlf_checkout_is_still_an_edit(installed):
    put(installed, {".claude/skills/review/.settings": "loud\n"})
    convert(installed.root / ".claude")
    (problem,) = problems(installed, "install")
    assert problem["details"] == ["edited     .claude/skills/review/.settings"]


def test_a_lost_executable_bit_is_mended_without_force(installed):
    (installed.root / ".claude/skills/review/scripts/go.sh").chmod(0o644)
    (problem,) = problems(installed, "verify")
    assert problem["hint"] == "nothing was edited: run `sendlock install` to restore it"
    installed.run("install")
    assert tree(installed.root / ".claude/skills/review") == as_tree(REVIEW)


def test_line_endings_are_named_in_the_cache_and_lose_nothing_in_a_build(agent):
    agent.run("build", "notes", "--out", "out")
    built = tree(agent.root / "out")
    convert(agent.root / "out", agent.dir / ".fullsend-cache")
    lines = [line for problem in problems(agent, "verify") for line in problem["details"]]
    assert lines
    assert [line for line in lines if not line.endswith("has other line endings")] == []
    agent.run("build", "notes", "--out", "out")
    assert tree(agent.root / "out") == built
