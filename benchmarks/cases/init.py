"""`init`, which pins, locks and vendors the agents that fullsend only locks."""

from functools import cache

from tests.support import Forge
from tests.support.checkout import git
from tests.support.workflows import reusable

from ..bench import Bench
from ..case import case
from ..command import Command
from ..workloads import stock
from ..yardsticks import fullsend_cold_lock


@cache
def publish_fullsend(forge: Forge) -> None:
    """A `main` that is no release, so that the workflow's agents are those of the clone's own `main`."""
    forge.repo("fullsend-ai/fullsend").commit({"README.md": "fullsend\n"})


@case("init", stock, versus=[fullsend_cold_lock])
def init_from_built_in_agents(bench: Bench) -> Command:
    publish_fullsend(bench.forge)
    project = bench.fresh()
    project.write({"harness": None, "config.yaml": 'version: "1"\n', **reusable("main")})
    git(project, "init")
    return bench.sendlock(project, "init")
