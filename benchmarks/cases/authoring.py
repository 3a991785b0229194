"""The `agent` commands. Those that write do so in a locked project, which they keep locked."""

from ..bench import Bench, Unavailable
from ..case import case
from ..command import Command
from ..workloads import fleet, fleet10, stock
from ..yardsticks import python_startup


def fullsend_list(bench: Bench) -> Command:
    if not bench.options.fullsend:
        raise Unavailable
    project = bench.fresh()
    command = (bench.options.fullsend, "agent", "list", "--fullsend-dir", project.dir)
    return Command("fullsend agent list", project, command)


@case("agent list", stock, fleet, fleet10, versus=[fullsend_list, python_startup])
def agent_list(bench: Bench) -> Command:
    return bench.sendlock(bench.fresh(), "agent", "list")


@case("agent new", stock, fleet, fleet10, versus=[python_startup])
def agent_new(bench: Bench) -> Command:
    return bench.sendlock(bench.locked(), "agent", "new", "lint-docs")


@case("agent add", stock, fleet, fleet10, versus=[python_startup])
def agent_add(bench: Bench) -> Command:
    commit = bench.workload.commit
    harness = min(path for path in commit.files if path.startswith("harness/"))
    return bench.sendlock(bench.locked(), "agent", "add", commit.raw(harness), "--name", "added")


@case("agent set", stock, fleet, fleet10, versus=[python_startup])
def agent_set(bench: Bench) -> Command:
    return bench.sendlock(bench.locked(), "agent", "set", bench.workload.agents[0], "--model", "sonnet")


@case("agent remove", stock, fleet, fleet10, versus=[python_startup])
def agent_remove(bench: Bench) -> Command:
    return bench.sendlock(bench.locked(), "agent", "remove", bench.workload.agents[0])
