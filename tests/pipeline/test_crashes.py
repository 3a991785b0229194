"""Kills, interrupts, a full disk and other processes."""

import errno
import json
import os
import random
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import codes, skill
from tests.support.project import INHERITED_ENV, SOURCE_ROOT
from tests.support.world import ENTRIES, LOCKS, edit, from_scratch, locks_of, skills_only, solo

needs_fork = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork and POSIX signals")


class Relock:
    """A locked project whose manifests have moved on, so that `lock` fetches, caches and replaces both locks."""

    def __init__(self, world, project):
        project.write({"harness/one.yaml": solo(world.library.pin("skills/notes"))})
        project.run("lock")
        project.write({"harness/one.yaml": world.child("notes")})
        self._project = project
        self.old = locks_of(project)
        finished = self.copy()
        finished.run("lock")
        self.new, self._finished = locks_of(finished), finished.snapshot()

    def copy(self):
        copy = self._project.sibling()
        shutil.copytree(self._project.folder, copy.folder, dirs_exist_ok=True)
        return copy

    def assert_next_run_is_right(self, project):
        project.run("lock")
        assert project.snapshot() == self._finished


@pytest.fixture
def relock(world, project):
    return Relock(world, project)


@pytest.fixture(scope="module")
def strike():
    command = [sys.executable, Path(__file__).with_name("assassin.py")]
    environment = INHERITED_ENV | {"PYTHONPATH": str(SOURCE_ROOT), "LANG": "C.UTF-8"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, env=environment, text=True, **pipes) as assassin:

        def strike(victim, **order):
            print(
                json.dumps({"cwd": str(victim.root), "env": victim.environ(), **order}), file=assassin.stdin, flush=True
            )
            return json.loads(assassin.stdout.readline())

        yield strike


def ended_before(result, moment, whole):
    """Whether the run succeeded just short of its moment. The store's last writes vary in number, by a few."""
    return result["status"] == 0 and whole["late"] * 3 // 4 <= result["late"] < moment.get("late", 0)


@needs_fork
def test_kills_each_leave_the_old_lock_or_the_new_and_the_next_run_is_right(relock, strike):
    whole, chance = strike(relock.copy()), random.Random(1)
    moments = [{"late": call} for call in range(1, whole["late"] + 1)]
    moments += [{"early": call} for call in chance.sample(range(1, whole["early"] * 3 // 4), 20)]
    moments += [{"seconds": chance.uniform(0, whole["seconds"])} for _ in range(10)]
    outcomes = set()
    for moment in moments:
        victim = relock.copy()
        result = strike(victim, signal=signal.SIGKILL, **moment)

        assert result["status"] == -signal.SIGKILL or "seconds" in moment or ended_before(result, moment, whole)
        assert all(victim.read(name) in (relock.old[name], relock.new[name]) for name in LOCKS), moment
        outcomes.add(tuple(victim.read(name) == relock.new[name] for name in LOCKS))
        relock.assert_next_run_is_right(victim)
    assert outcomes == {(False, False), (True, False), (True, True)}


@needs_fork
def test_an_interrupt_leaves_both_locks_old_or_both_new_and_no_draft(relock, strike):
    whole = strike(relock.copy())
    early, late = whole["early"], range(1, whole["late"] + 1)
    outcomes = []
    for moment in ({"early": early // 4}, {"early": early // 2}, *({"late": call} for call in late)):
        victim = relock.copy()

        result = strike(victim, signal=signal.SIGINT, **moment)
        assert result["status"] == 130 or ended_before(result, moment, whole), (moment, result)
        assert not list(victim.root.rglob("*.sendlock-[dj]*"))
        outcomes.append([relock.old, relock.new].index(locks_of(victim)))
    assert set(outcomes) == {0, 1}


@pytest.mark.parametrize("room", [0, 300, 1500, 3000, 6000, 9000])
def test_a_disk_that_fills_up_loses_nothing(relock, monkeypatch, room):
    def write(descriptor, data, write=os.write):
        nonlocal room
        if not room:
            raise OSError(errno.ENOSPC, "No space left on device")
        room -= (written := write(descriptor, data[:room]))
        return written

    victim = relock.copy()
    with monkeypatch.context() as patch:
        patch.setattr(os, "write", write)
        result = victim.run("lock", "--json", expect=1)

    assert set(codes(result, "error")) == {"disk"} and "No space left" in result.stdout
    assert locks_of(victim) == relock.old
    assert not list(victim.root.rglob("*.sendlock-[dj]*"))
    relock.assert_next_run_is_right(victim)


def test_a_lock_that_cannot_be_replaced_puts_the_other_back(relock, monkeypatch):
    def replace(source, target, replace=os.replace):
        if target.endswith("lock.yaml"):
            raise OSError(errno.EBUSY, "Device or resource busy", source)
        replace(source, target)

    victim = relock.copy()
    monkeypatch.setattr(os, "replace", replace)

    assert ".fullsend/lock.yaml: cannot write: Device or resource busy" in victim.run("lock", expect=1).stderr
    assert locks_of(victim) == relock.old


@needs_fork
def test_a_replaced_lock_keeps_its_mode(relock):
    victim = relock.copy()
    (victim.dir / "lock.yaml").chmod(0o660)
    victim.run("lock")

    assert (victim.dir / "lock.yaml").stat().st_mode & 0o777 == 0o660


def test_six_named_locks_in_parallel_lose_no_entry(forge, project):
    names = [f"agent{number}" for number in range(6)]
    commit = forge.repo("acme/many").commit({f"skills/{name}/SKILL.md": skill(name) for name in names})
    project.write({f"harness/{name}.yaml": solo(commit.pin(f"skills/{name}")) for name in names})

    for process in [project.spawn("lock", name) for name in names]:
        process.finish()

    assert project.snapshot() == from_scratch(project).snapshot()


def test_eight_projects_on_one_empty_store_agree_although_one_is_killed_mid_fetch(world, project):
    def kill_the_victim(reply):
        victim.kill()
        return reply

    clones = [world.fill(project).clone(share_store=True) for _ in range(8)]
    own = world.forge.repo("acme/own").commit({"skills/own/SKILL.md": skill("own")})
    skills_only(clones[0], f"acme/own/skills/own@{own.id}", f"acme/library/skills/review@{world.library.id}")
    world.forge.inject(kill_the_victim, when=lambda request: request.kind == "fetch" and "/own" in request.url)
    victim, *others = [clone.spawn("lock") for clone in clones]

    victim.finish(expect=-signal.SIGKILL)
    assert [process.finish().stderr for process in others] == [""] * 7
    expected = from_scratch(project).snapshot()
    assert all(clone.snapshot() == expected for clone in clones[1:])

    digest = world.kit.digest("agents/worker.md")
    (project.store / "blobs" / digest).write_text("Wo")
    edit(clones[1], f"{ENTRIES}/{digest}/content", "rk.\n", "")
    assert set(codes(clones[1].run("lock", "--offline", "--json", expect=1), "error")) == {"not-cached"}
    clones[1].run("lock")
    assert clones[1].snapshot() == expected
