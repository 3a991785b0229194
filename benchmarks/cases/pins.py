"""`outdated` and `update`. With nothing new, each repository costs two requests: the handshake, and its refs."""

from tests.support import Project

from ..bench import Bench
from ..case import case
from ..command import Command
from ..options import Options
from ..workloads import Workload, fleet, fleet10, many_repos, stock
from ..yardsticks import shallow_git_fetch


def fleet_behind(project: Project, options: Options) -> Workload:
    """`fleet`, after a commit to the repository of its bases. Every harness has one pin to move."""
    workload = fleet(project, options)
    workload.commit.repo.commit({"agents/role-0.md": "A new prompt.\n"})
    return workload


@case("outdated, nothing new", stock, fleet, fleet10, many_repos, versus=[shallow_git_fetch])
def nothing_new(bench: Bench) -> Command:
    return bench.sendlock(bench.locked(), "outdated")


@case("update", fleet_behind, versus=[shallow_git_fetch])
def update(bench: Bench) -> Command:
    return bench.sendlock(bench.locked(), "update")
