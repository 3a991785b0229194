"""The commands that prepare a locked project for fullsend's workflow."""

from tests.support.checkout import git

from ..bench import Bench
from ..case import case
from ..command import Command
from ..workloads import fleet, fleet10, stock

SIZES = (stock, fleet, fleet10)


@case("vendor", *SIZES)
def vendor(bench: Bench) -> Command:
    project = bench.locked()
    git(project, "init")
    return bench.sendlock(project, "vendor")


@case("images", *SIZES)
def images(bench: Bench) -> Command:
    return bench.sendlock(bench.locked(), "images")


@case("pin --rehash", *SIZES)
def rehash(bench: Bench) -> Command:
    return bench.sendlock(bench.locked(), "pin", "--rehash", "--no-images")
