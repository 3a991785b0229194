"""The one way of writing: kills, saves meanwhile, disks that refuse, links, owners and waits."""

import errno
import os
import re
import shutil
import signal
from itertools import count
from pathlib import Path

import pytest

from resolver.files import exclusive
from tests.support import Symlink, as_reported, codes, skill
from tests.support.workflows import publish_release, reusable
from tests.support.world import solo

from .test_crashes import needs_fork, strike  # noqa: F401

pytestmark = needs_fork

EDITS = {
    "update": ["update"],
    "pin": ["pin"],
    "agent add": ["agent", "add", "harness/spare.yaml"],
    "agent set": ["agent", "set", "one", "--model", "opus"],
    "agent remove": ["agent", "remove", "one"],
    "agent new": ["agent", "new", "fresh", "--role", "triage"],
    "agent update": ["agent", "update", "one"],
    "skills add": ["skills", "add", "acme/kit/skills/tides"],
    "skills remove": ["skills", "remove", "maps"],
    "install": ["install", "--target", "agents"],
    "build": ["build", "one", "--out", "out"],
    "init": ["init", "--no-images"],
    "vendor": ["vendor"],
    "vendor --remove": ["vendor", "--remove"],
    "approve": ["approve", "one", "maps"],
}
CACHE = r"\.fullsend/\.fullsend-cache"
CACHED = rf"{CACHE}(?!/\.git)"
BASE = "agent: agents/worker.md\nrole: triage\n"


@pytest.fixture
def ready(forge, project):
    """Prepares a locked and installed project, behind its origin, in which a command of `EDITS` has work to do."""

    def prepare(command):
        kit = forge.repo("acme/kit")
        files = {f"skills/{name}/SKILL.md": skill(name) for name in ("maps", "tides")}
        first = kit.commit(files | {"harness/base.yaml": BASE, "agents/worker.md": "Work.\n"})
        project.write({"harness/one.yaml": f"base: {first.pin('harness/base.yaml')}\n", "../.git/HEAD": ""})
        project.write({"harness/spare.yaml": solo(first.pin("skills/maps"))})
        project.write({"../sendlock.yaml": "targets: [claude]\nskills:\n  - acme/kit/skills/maps\n"})
        project.run("agent", "add", "harness/one.yaml")
        project.run("lock")
        project.run("install")
        if command == "build":
            project.run(*EDITS[command])
        kit.commit({"skills/maps/SKILL.md": skill("maps", "Two.\n"), "agents/worker.md": "Work more.\n"})
        if command == "build":
            project.run("update")
        if command == "init":
            publish_release(forge, "v0.35.0")
            project.write({"config.yaml": project.read("config.yaml") + "roles: [triage]\n", **reusable("v0.35.0")})
        if command == "vendor --remove":
            project.run("vendor")
        if command == "pin":
            project.write({"harness/one.yaml": "base: https://github.com/acme/kit/blob/main/harness/base.yaml\n"})
        return project

    return prepare


def copy_of(project):
    copy = project.sibling()
    shutil.copytree(project.root, copy.root, symlinks=True, dirs_exist_ok=True)
    copy.store = project.store
    return copy


def state_of(project, ignored=CACHED):
    """The cache may gain entries at any time, so only its notes to git and its link count."""
    folders = {str(path.relative_to(project.root)): None for path in project.root.rglob("*") if path.is_dir()}
    return {path: data for path, data in (folders | project.snapshot()).items() if not re.search(ignored, path)}


def save(path):
    path.write_text(path.read_text() + "# mine\n")


@pytest.fixture
def kill_before(strike):  # noqa: F811
    def kill(project, name, *args):
        assert strike(project, args=args, signal=signal.SIGKILL, onto=name)["status"] == -signal.SIGKILL

    return kill


@pytest.mark.parametrize("command", EDITS)
def test_a_command_killed_at_each_of_its_writes_is_made_whole_by_the_next(ready, strike, command):  # noqa: F811
    project, args = ready(command), EDITS[command]
    (finished := copy_of(project)).run(*args)
    old, new, outcomes = state_of(project), state_of(finished), set()
    assert old != new
    victim = copy_of(project)
    for call in count(1):
        status = strike(victim, args=args, signal=signal.SIGKILL, late=call)["status"]
        if command == "build":
            victim.run("build", "one", "--out", "out")
        else:
            victim.run("lint", "--offline", "--json", expect=as_reported)
        state = state_of(victim)
        assert state in (old, new), call
        outcomes.add(state == new)
        if status != -signal.SIGKILL:
            break
        if state == new:
            victim = copy_of(project)
    assert (status, state) == (0, new)
    assert call > 5 and (False in outcomes or command == "build")


def test_an_unchanged_lock_notices_a_journal(ready, kill_before):
    project = ready("install")
    project.run("lock")
    before = state_of(project)
    kill_before(project, "config.yaml", *EDITS["agent set"])
    project.run("lock")
    assert state_of(project) == before


def test_a_command_on_one_manifest_recovers_a_write_to_both_even_after_a_move(ready, kill_before):
    project = ready("update")
    before = state_of(project)
    kill_before(project, "one.yaml", "update")
    project.root = project.root.rename(project.folder / "moved")
    project.run("lock", "--fullsend-dir", ".fullsend")
    assert state_of(project) == before


@pytest.mark.parametrize("saved", ["one.yaml", "spare.yaml"], ids=["replaced", "not-yet-replaced"])
def test_a_save_after_a_kill_survives_recovery(ready, kill_before, saved):
    project = ready("update")
    pins = {name: project.read(f"harness/{name}") for name in ("one.yaml", "spare.yaml")}
    kill_before(project, "spare.yaml", "update")
    save(project.dir / "harness" / saved)
    project.run("lock")
    assert project.read(f"harness/{saved}").endswith("# mine\n")
    moved = {not project.read(f"harness/{name}").startswith(text) for name, text in pins.items()}
    assert moved == {saved == "one.yaml"}


def test_a_journal_from_another_checkout_is_not_obeyed(ready, kill_before):
    project = ready("update")
    kill_before(project, "one.yaml", "update")
    clone = copy_of(project)
    lock = clone.read("sendlock.lock")
    assert "another copy of the project" in clone.run("verify", expect=1).stderr
    assert clone.read("sendlock.lock") == lock != (project.run("lock") and project.read("sendlock.lock"))


def test_a_link_to_another_projects_journal_is_not_followed(ready, kill_before):
    project = ready("update")
    clone = copy_of(project)
    kill_before(project, "one.yaml", "update")
    before = state_of(project), state_of(clone)
    (clone.root / ".sendlock-journal").symlink_to(project.root / ".sendlock-journal")
    clone.run("lock")
    assert (state_of(project), state_of(clone)) == before


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("update", "harness/one.yaml"),
        ("skills add", "../sendlock.lock"),
        ("pin", "harness/one.yaml"),
        ("agent update", "harness/one.yaml"),
        ("agent add", "config.yaml"),
        ("agent remove", "config.yaml"),
        ("skills add", "../sendlock.yaml"),
        ("skills remove", "../sendlock.yaml"),
    ],
)
def test_a_file_saved_while_the_command_waits_survives(ready, forge, command, name):
    project = ready(command)
    if command == "skills remove":
        project.run(*EDITS["skills add"])
        shutil.rmtree(project.root / ".claude")
    # A clone has no cache, so its notes to git appear with the first entry.
    project = project.clone()
    expected = []

    def save_once(reply):
        if not expected:
            save(project.dir / name)
            expected.append(state_of(project, CACHE))
        return reply

    forge.inject(save_once)
    assert set(codes(project.run(*EDITS[command], "--json", expect=1), "error")) == {"changed-meanwhile"}
    assert [state_of(project, CACHE)] == expected
    project.run(*EDITS[command])
    assert "# mine" in project.read(name) or name.endswith(".lock")


@pytest.mark.parametrize(
    ("command", "name"), [("agent set", "config.yaml"), ("agent new", "config.yaml"), ("agent new", "agents/fresh.md")]
)
def test_a_file_saved_while_drafts_are_written_survives(ready, monkeypatch, command, name):
    project = ready(command)
    monkeypatch.setattr(os, "fsync", lambda _: project.write({name: "# mine\n"}))
    assert set(codes(project.run(*EDITS[command], "--json", expect=1), "error")) == {"changed-meanwhile"}
    assert project.read(name) == "# mine\n"


def refuse(monkeypatch, names, number, when):
    for name in names:

        def refusing(*args, real=getattr(os, name), **kwargs):  # noqa: B008
            if when(*args):
                raise OSError(number, os.strerror(number), args[0])
            return real(*args, **kwargs)

        monkeypatch.setattr(os, name, refusing)


@pytest.mark.parametrize("calls", [("mkdir", "replace"), ("replace",)])
def test_a_read_only_tool_folder_leaves_the_manifest_and_the_lock(ready, monkeypatch, calls):
    project = ready("skills add")
    before = state_of(project)
    refuse(monkeypatch, calls, errno.EACCES, lambda *paths: ".claude/skills/" in str(paths))
    assert ".claude/skills" in project.run(*EDITS["skills add"], expect=1).stderr
    assert state_of(project) == before


def test_a_full_tool_folder_on_its_own_mount_gets_no_torn_file(ready, monkeypatch):
    project = ready("install")
    project.run("update")
    before, mount = state_of(project), ".claude/skills/"
    refuse(monkeypatch, ("rename", "replace", "link"), errno.EXDEV, lambda a, b: (mount in a) != (mount in b))
    with monkeypatch.context() as patch:
        refuse(patch, ["open"], errno.ENOSPC, lambda path, flags, *_: mount in str(path) and flags & os.O_CREAT)
        assert "No space left" in project.run("install", expect=1).stderr
    assert state_of(project) == before
    project.run("install")
    project.run("verify")


def test_a_folder_from_a_containers_image_is_removed_whole_or_not_at_all(ready, monkeypatch):
    project = ready("skills remove")
    before = state_of(project)
    refuse(monkeypatch, ["replace"], errno.EXDEV, lambda source, _: source.endswith("skills/maps"))
    for call, when in (("rmdir", "skills/maps"), ("replace", "sendlock.yaml")):
        with monkeypatch.context() as patch:
            refuse(patch, [call], errno.EBUSY, lambda *paths, when=when: str(paths[-1]).endswith(when))
            project.run(*EDITS["skills remove"], expect=1)
        assert state_of(project) == before
    project.run(*EDITS["skills remove"])
    assert not os.listdir(project.root / ".claude/skills")


def link(path, target):
    path.rename(target)
    path.symlink_to(os.path.relpath(target, path.parent))


@pytest.mark.parametrize("name", ["sendlock.lock", "lock.yaml", "harness/one.yaml"])
def test_a_link_is_written_through_and_the_mode_kept(ready, name):
    project = ready("update")
    link(project.dir / name, shared := project.dir / "shared.lock")
    shared.chmod(0o640)
    before = shared.read_bytes()
    project.run("update")
    assert (project.dir / name).is_symlink() and shared.read_bytes() != before
    assert shared.stat().st_mode & 0o777 == 0o640


@pytest.mark.parametrize("target", ["../../outside.lock", "../.git/index.lock", "../conftest.py"])
def test_a_link_that_the_user_cannot_have_meant_is_refused(ready, target):
    project = ready("update")
    project.write({"lock.yaml": None})
    project.write({"lock.yaml": Symlink(target)})
    assert "unsafe-path" in codes(project.run("lock", "--json", expect=1), "error")
    assert not (project.dir / target).exists()


def test_the_users_own_manifest_may_be_a_link_to_dotfiles(ready):
    project = ready("skills add")
    project.run("skills", "add", "--user", "acme/kit/skills/maps", cwd=project.home)
    link(project.home / ".config/sendlock/sendlock.yaml", kept := project.folder / "dotfile.yaml")
    project.run("skills", "add", "--user", "acme/kit/skills/tides", cwd=project.home)
    assert "tides" in kept.read_text()


@pytest.mark.skipif(os.name == "nt" or os.geteuid() != 0, reason="needs root")
def test_a_run_as_root_leaves_everything_to_its_owner(ready):
    project = ready("update").clone()
    for path in (project.folder, *project.folder.rglob("*")):
        os.lchown(path, 1234, 5678)
    for command in ("update", "skills add", "agent new", "install", "build"):
        project.run(*EDITS[command])
    project.run("lock")
    project.run("install", "--user")
    strays = [path for path in project.folder.rglob("*") if (path.lstat().st_uid, path.lstat().st_gid) != (1234, 5678)]
    assert strays == []


@pytest.mark.parametrize(("command", "folder"), [("agent set", ".fullsend"), ("build", "out")])
def test_a_command_that_waits_says_so(ready, command, folder):
    project = ready(command)
    with exclusive(str(Path(project.root, folder))):
        process = project.spawn(*EDITS[command])
        said = process.stderr.readline()
    process.finish()
    assert said == f"note: waiting for another sendlock command to finish in {folder}\n"
