"""What it costs to do nothing."""

from ..bench import Bench
from ..case import case
from ..command import Command
from ..workloads import stock
from ..yardsticks import python_startup


@case("--help", stock, versus=[python_startup])
def show_help(bench: Bench) -> Command:
    return bench.sendlock(bench.fresh(), "--help")


@case("--version", stock, versus=[python_startup])
def show_version(bench: Bench) -> Command:
    return bench.sendlock(bench.fresh(), "--version")


@case("completion", stock, versus=[python_startup])
def completion(bench: Bench) -> Command:
    return bench.sendlock(bench.fresh(), "completion", "bash")
