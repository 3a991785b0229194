"""`install`, and the commands that read what it installed."""

from functools import cache

from ..bench import Bench
from ..case import case
from ..command import Command
from ..installers import FIRST_INSTALLS, REINSTALLS, UNCHANGED_INSTALLS, from_the_lock, skills_add_all
from ..skillsets import pack, skills21, skills200, skills2000
from ..yardsticks import python_startup, shallow_git_fetch

SIZES = (skills21, skills200, skills2000)


@cache
def installer(bench: Bench):
    return lambda project: bench.sendlock(project, "install")


@case("first install", skills200, skills2000, versus=[shallow_git_fetch])
@case("first install", skills21, versus=FIRST_INSTALLS)
def first_install(bench: Bench) -> Command:
    return installer(bench)(bench.fresh())


@case("install from the lock", skills200, skills2000, versus=[python_startup])
@case("install from the lock", skills21, versus=[*REINSTALLS, python_startup])
def reinstall(bench: Bench) -> Command:
    return from_the_lock(installer(bench), installer(bench), bench)


@case("install, nothing changed", skills200, skills2000, versus=[python_startup])
@case("install, nothing changed", skills21, versus=[*UNCHANGED_INSTALLS, python_startup])
def unchanged(bench: Bench) -> Command:
    return installer(bench)(bench.locked(installer(bench)))


def once_installed(name: str, *args: str) -> None:
    case(name, *SIZES, versus=[python_startup])(lambda bench: bench.sendlock(bench.locked(installer(bench)), *args))


once_installed("verify installed skills", "verify")
once_installed("skills list", "skills", "list")
once_installed("skills search", "skills", "search", "skill")
once_installed("skills catalog", "skills", "catalog")


@case("skills show", *SIZES, versus=[python_startup])
def show(bench: Bench) -> Command:
    return bench.sendlock(bench.locked(installer(bench)), "skills", "show", bench.workload.agents[0])


@case("skills remove", *SIZES, versus=[python_startup])
def remove(bench: Bench) -> Command:
    return bench.sendlock(bench.locked(installer(bench)), "skills", "remove", bench.workload.agents[0])


@case("skills add", *SIZES, versus=[shallow_git_fetch])
def add(bench: Bench) -> Command:
    removal = remove(bench)
    removal.run()
    source = f"{bench.workload.commit.repo.name}/skills/{bench.workload.agents[0]}"
    return bench.sendlock(removal.project, "skills", "add", source)


@case("add a repository", pack, versus=[skills_add_all])
def add_repository(bench: Bench) -> Command:
    return bench.sendlock(bench.fresh(), "skills", "add", bench.workload.commit.repo.name)
