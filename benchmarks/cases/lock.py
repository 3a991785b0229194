"""`lock`, from nothing and again, and `lock --check`."""

from dataclasses import replace

from tests.support import Project

from ..bench import Bench
from ..case import case
from ..command import Command
from ..workloads import SHAPES, fleet, fleet10, stock
from ..yardsticks import fullsend_cold_lock, fullsend_offline_update, python_startup, shallow_git_fetch


def edit_one_harness(bench: Bench, project: Project) -> Project:
    path = f"harness/{bench.workload.agents[0]}.yaml"
    project.write({path: project.read(path) + "timeout_minutes: 17\n"})
    return project


def fullsend_nothing_changed(bench: Bench) -> Command:
    return bench.fullsend_lock(bench.locked(bench.fullsend_lock))


def fullsend_one_harness_edited(bench: Bench) -> Command:
    return bench.fullsend_lock(edit_one_harness(bench, bench.locked(bench.fullsend_lock)))


@case("cold lock", fleet10, versus=[shallow_git_fetch])
@case("cold lock", stock, fleet, *SHAPES, versus=[fullsend_cold_lock, shallow_git_fetch])
def cold_lock(bench: Bench) -> Command:
    return bench.lock(bench.fresh())


@case("nothing changed", fleet10, versus=[python_startup])
@case("nothing changed", stock, fleet, versus=[fullsend_nothing_changed, python_startup])
def nothing_changed(bench: Bench) -> Command:
    return bench.lock(bench.locked())


def unchanged_lock(bench: Bench) -> Command:
    return replace(nothing_changed(bench), label="sendlock, nothing changed")


@case("one harness edited", fleet10, versus=[unchanged_lock, python_startup])
@case("one harness edited", stock, fleet, versus=[fullsend_one_harness_edited, python_startup])
def one_harness_edited(bench: Bench) -> Command:
    return bench.lock(edit_one_harness(bench, bench.locked()))


@case("lock --check, empty store", fleet, fleet10, versus=[shallow_git_fetch])
@case("lock --check, empty store", stock, versus=[fullsend_cold_lock, shallow_git_fetch])
def check_from_the_origins(bench: Bench) -> Command:
    return bench.lock(bench.clone(bench.locked()), "--check")


@case("lock --check, warm store", fleet10, versus=[python_startup])
@case("lock --check, warm store", stock, fleet, versus=[fullsend_offline_update, python_startup])
def check_from_the_store(bench: Bench) -> Command:
    return bench.lock(bench.locked(), "--check")
