"""The commands that read a lock and print it."""

from tests.support import Project
from tests.support.checkout import git

from ..bench import Bench
from ..case import case
from ..command import Command
from ..workloads import fleet, fleet10, stock
from ..yardsticks import python_startup


@case("tree", stock, fleet, fleet10, versus=[python_startup])
def tree(bench: Bench) -> Command:
    return bench.sendlock(bench.locked(), "tree")


@case("why", stock, fleet, fleet10, versus=[python_startup])
def why(bench: Bench) -> Command:
    """The worst question: it looks inside every folder, and every skill is an answer."""
    return bench.sendlock(bench.locked(), "why", "SKILL.md")


@case("graph", stock, fleet, fleet10, versus=[python_startup])
def graph(bench: Bench) -> Command:
    return bench.sendlock(bench.locked(), "graph", "--format", "dot")


@case("sbom", stock, fleet, fleet10, versus=[python_startup])
def sbom(bench: Bench) -> Command:
    return bench.sendlock(bench.locked(), "sbom")


@case("diff, one agent removed", stock, fleet, fleet10, versus=[python_startup])
def diff_of_one(bench: Bench) -> Command:
    project = _committed(bench.locked(), ".fullsend/sendlock.lock", ".fullsend/config.yaml")
    name = bench.workload.agents[0]
    project.write({f"harness/{name}.yaml": None})
    project.run("agent", "remove", name)
    return bench.sendlock(project, "diff")


@case("diff, everything new", stock, fleet, fleet10, versus=[python_startup])
def diff_of_all(bench: Bench) -> Command:
    return bench.sendlock(_committed(bench.locked(), ".fullsend/config.yaml"), "diff")


def _committed(project: Project, *paths: str) -> Project:
    git(project, "init")
    git(project, "add", *paths)
    git(project, "commit", "--message=Start")
    return project
