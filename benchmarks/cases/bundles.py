"""Bundles in a real registry behind the forge's link, and prewarming many projects at once."""

import atexit
import shutil
import tempfile
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from tests.sources.oci.registry import Registry, running_registry
from tests.support import Project, Request

from ..bench import Bench
from ..case import case
from ..command import Command, CommandFailed, Sample
from ..workloads import fleet, fleet10, register, stock
from ..yardsticks import fullsend_cold_lock

HOST = "registry.example.com"
PLACE = f"oci://{HOST}/acme/cache"
PROJECTS = 50


@dataclass(frozen=True, kw_only=True)
class Watched(Command):
    """A command that fails if `objection` finds fault with the requests that it made."""

    objection: Callable[[Sequence[Request]], object]

    def run(self) -> Sample:
        sample = super().run()
        if fault := self.objection(self.project.forge.requests):
            raise CommandFailed(f"{self.label} made requests that it should not: {fault}")
        return sample


def watched(command: Command, objection: Callable[[Sequence[Request]], object]) -> Watched:
    return Watched(command.label, command.project, command.argv, objection=objection)


@cache
def registry() -> Registry:
    stack = ExitStack()
    atexit.register(stack.close)
    return stack.enter_context(running_registry(Path(stack.enter_context(tempfile.TemporaryDirectory()))))


def pushed(bench: Bench) -> Project:
    bench.forge.route(HOST, registry().relay)
    project = bench.locked()
    bench.sendlock(project, "bundle", PLACE).run()
    return project


def from_the_origins(bench: Bench) -> Command:
    command = bench.sendlock(bench.clone(bench.locked()), "fetch")
    return Command("sendlock fetch, from the origins", command.project, command.argv)


def from_a_registry(bench: Bench) -> Command:
    command = bench.sendlock(bench.clone(pushed(bench)), "fetch", "--cache-from", PLACE)
    return watched(command, lambda requests: [request.url for request in requests if request.host != HOST])


def second_push(bench: Bench) -> Command:
    command = bench.sendlock(pushed(bench), "bundle", PLACE)
    return watched(command, lambda requests: [request.url for request in requests if request.method != "HEAD"])


if shutil.which("docker-registry"):
    case("fetch from a registry", stock, fleet, versus=[fullsend_cold_lock, from_the_origins])(from_a_registry)
    case("fetch from a registry", fleet10, versus=[from_the_origins])(from_a_registry)
    case("second push", stock, fleet, fleet10)(second_push)


@case("fetch from a file", stock, fleet, fleet10, versus=[from_the_origins])
def from_a_file(bench: Bench) -> Command:
    project = bench.locked()
    bench.sendlock(project, "bundle", "bundle.tar").run()
    return bench.sendlock(bench.clone(project), "fetch", "--offline", "--cache-from", "bundle.tar")


@cache
def many_projects(bench: Bench) -> Project:
    """One checkout with the workload's agents shared out among its projects, each of which is locked."""
    whole = bench.fresh()
    checkout = whole.sibling()
    for number in range(PROJECTS):
        checkout.dir = checkout.root / f"project-{number}" / ".fullsend"
        names = bench.workload.agents[number::PROJECTS]
        register(checkout, {name: whole.read(f"harness/{name}.yaml") for name in names})
        checkout.run("lock", "--fullsend-dir", checkout.dir)
    return checkout


def repeated_fetches(requests: Sequence[Request]) -> list[tuple[str, bool]]:
    """The fetch of a commit is one request for its trees and one for its files. Each repository has one commit."""
    steps = Counter((request.url, b"deepen" in request.body) for request in requests)
    return [step for step, count in steps.items() if count > 1]


@case(f"prewarm {PROJECTS} projects", fleet)
def prewarm_many(bench: Bench) -> Command:
    folders = (f"--fullsend-dir=project-{number}/.fullsend" for number in range(PROJECTS))
    return watched(bench.sendlock(bench.clone(many_projects(bench)), "fetch", *folders), repeated_fetches)
