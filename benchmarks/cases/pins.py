"""Seeing and moving pins. With nothing new, each repository costs two requests: the handshake, and its refs."""

import re
from functools import cache

from tests.support import Commit

from ..bench import Bench
from ..case import case
from ..command import Command
from ..workloads import STOCK_COMMIT, fleet, fleet10, many_repos, stock
from ..yardsticks import shallow_git_fetch


@cache
def another_commit(bench: Bench) -> Commit:
    """In the repository of the bases. The user's clone is never written to."""
    commit = bench.workload.commit
    if commit.id == STOCK_COMMIT:
        return commit.repo.at("v0.36.0")
    return commit.repo.commit({"agents/role-0.md": "A new prompt.\n"}, branch="next")


@case("outdated, nothing new", stock, fleet, fleet10, many_repos, versus=[shallow_git_fetch])
def nothing_new(bench: Bench) -> Command:
    return bench.sendlock(bench.locked(), "outdated")


@case("update every base", stock, fleet, fleet10, versus=[shallow_git_fetch])
def update(bench: Bench) -> Command:
    target = another_commit(bench)
    return bench.sendlock(bench.locked(), "update", "--repo", target.repo.name, "--to", target.id)


@case("agent update", stock, fleet, fleet10, versus=[shallow_git_fetch])
def agent_update(bench: Bench) -> Command:
    return bench.sendlock(bench.locked(), "agent", "update", bench.workload.agents[0], another_commit(bench).id)


@case("pin every base", stock, fleet, fleet10, versus=[shallow_git_fetch])
def pin(bench: Bench) -> Command:
    project = bench.locked()
    paths = [f"harness/{name}.yaml" for name in bench.workload.agents]
    project.write({path: re.sub(r"(?m)^(base: .*)#sha256=\w+", r"\1", project.read(path)) for path in paths})
    return bench.sendlock(project, "pin")


@case("hash", stock, fleet, fleet10, versus=[shallow_git_fetch])
def hash_of_a_folder(bench: Bench) -> Command:
    return bench.sendlock(bench.fresh(), "hash", bench.workload.commit.tree("scripts"))
