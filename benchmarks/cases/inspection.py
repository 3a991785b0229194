"""`build`, `lint`, `explain` and `classify`, in a locked project with a full cache."""

from ..bench import Bench
from ..case import case
from ..command import Command
from ..workloads import fleet, fleet10, stock, wide_skill
from ..yardsticks import fullsend_offline_update, python_startup


def subject(bench: Bench) -> str:
    """Of the stock agents, review has the most files."""
    return "review" if "review" in bench.workload.agents else bench.workload.agents[0]


@case("build", stock, fleet, fleet10, wide_skill, versus=[python_startup])
def build(bench: Bench) -> Command:
    return bench.sendlock(bench.locked(), "build", subject(bench), "--forge", "github", "--out", "out", "--offline")


@case("lint", fleet10, versus=[python_startup])
@case("lint", stock, fleet, versus=[fullsend_offline_update, python_startup])
def lint(bench: Bench) -> Command:
    return bench.sendlock(bench.locked(), "lint", "--offline")


@case("explain", stock, fleet, fleet10, versus=[python_startup])
def explain(bench: Bench) -> Command:
    return bench.sendlock(bench.locked(), "explain", subject(bench), "--forge", "github", "--offline")


@case("classify", stock, fleet, fleet10, versus=[python_startup])
def classify(bench: Bench) -> Command:
    return bench.sendlock(bench.locked(), "classify", "--offline")
