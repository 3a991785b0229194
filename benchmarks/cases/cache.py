"""`cache`, with a full store and a full project cache."""

from ..bench import Bench
from ..case import case
from ..command import Command
from ..workloads import fleet, fleet10, stock
from ..yardsticks import python_startup


@case("cache key", stock, fleet, fleet10, versus=[python_startup])
def key(bench: Bench) -> Command:
    return bench.sendlock(bench.locked(), "cache", "key")


@case("cache info", stock, fleet, fleet10, versus=[python_startup])
def info(bench: Bench) -> Command:
    return bench.sendlock(bench.locked(), "cache", "info")


@case("cache prune", stock, fleet, fleet10, versus=[python_startup])
def prune(bench: Bench) -> Command:
    return bench.sendlock(bench.locked(), "cache", "prune", "--max-size=1M")


@case("cache clean", stock, fleet, fleet10, versus=[python_startup])
def clean(bench: Bench) -> Command:
    return bench.sendlock(bench.locked(), "cache", "clean", "--project")
