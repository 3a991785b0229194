"""`fetch` into a fresh clone. fullsend can only fill a cache by locking from nothing."""

from ..bench import Bench
from ..case import case
from ..command import Command
from ..workloads import fleet, fleet10, stock
from ..yardsticks import fullsend_cold_lock, python_startup, shallow_git_fetch


@case("fetch, empty store", fleet, fleet10, versus=[shallow_git_fetch])
@case("fetch, empty store", stock, versus=[fullsend_cold_lock, shallow_git_fetch])
def empty_store(bench: Bench) -> Command:
    return bench.sendlock(bench.clone(bench.locked()), "fetch")


@case("fetch, warm store", fleet, fleet10, versus=[python_startup])
@case("fetch, warm store", stock, versus=[fullsend_cold_lock, python_startup])
def warm_store(bench: Bench) -> Command:
    return bench.sendlock(bench.clone(bench.locked(), share_store=True), "fetch")
