"""`init`: from any project to a fully locked one, in steps that are written together or not at all."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from operator import methodcaller
from typing import NamedTuple

from resolver.agents.runner import (
    FULLSEND,
    FULLSEND_HOSTS,
    STOCK_AGENTS,
    Release,
    Runner,
    read_runners,
    running_release,
)
from resolver.authoring.vendor import left_for_the_user, start_vendoring
from resolver.manifest.versions import newest_first
from resolver.manifest.workspace import Workspace
from resolver.pins.following import exceeds
from resolver.pins.images import pin_images
from resolver.pins.inventory import Agents, refuse_empty
from resolver.pins.pin import register_built_in
from resolver.pipeline.context import Context, Runs
from resolver.problems import Position, Problem, Problems, SendlockError, distinct, error
from resolver.project import Project
from resolver.request import LockReport, Request
from resolver.sources.trust import LOCKED


class InitReport(NamedTuple):
    lock: LockReport
    """Its `written` is what to commit."""
    agents: tuple[str, ...] = ()
    """The built-in agents that were pinned."""
    ref: str = ""
    """The tag or branch of fullsend-ai/agents at which they were."""
    runner: Position | None = None
    """The line of the workflow that gave `ref`. None if the caller gave it."""
    allowed: tuple[str, ...] = ()
    """The prefixes added to the allow-list."""
    images: tuple[str, ...] = ()
    """The images that were pinned, each with its digest."""
    is_vendored: bool = False
    dry_run: bool = False


@dataclass
class Setup:
    """What the steps of `init` share. A step adds to it, and writes nothing."""

    context: Context
    to: str | None
    pins_images: bool
    report: InitReport
    edits: dict[str, bytes] = field(default_factory=dict)
    """The new bytes of the user's files, by absolute path. Each step reads those of the steps before it."""
    runs: Runs = field(default_factory=Runs)
    problems: Problems = field(default_factory=Problems)

    @cached_property
    def runners(self) -> list[Runner]:
        return read_runners(Workspace(self.context.project.require_fullsend_dir()))


def init(project: Project, *, to: str | None = None, images: bool = True, dry_run: bool = False) -> InitReport:
    """Pin the built-in agents that can run and the agents' images, lock, and vendor for a reusable workflow.

    The agents are pinned at the release that the project's workflow runs, or else at `to`. Nothing that is pinned
    already moves. Raises SendlockError, with nothing written.
    """
    refuse_empty(to=to)
    with Context(project, enforcement="rules") as context:
        setup = Setup(context, to, images, InitReport(LockReport(0, 0), dry_run=dry_run))
        for step in _STEPS:
            step(setup)
            setup.problems.raise_errors()
        lock = (context.preview if dry_run else context.write)(list(setup.runs), setup.edits)
        for run in setup.runs.agents:
            setup.problems += left_for_the_user(run) if run.is_vendored and not dry_run else ()
    warnings = distinct([*setup.problems, *lock.warnings, *context.warnings])
    return setup.report._replace(lock=lock._replace(warnings=warnings))


def _pin_built_in_agents(setup: Setup) -> None:
    if not (folder := setup.context.project.fullsend_dir):
        return
    agents = Agents(folder)
    if not (names := agents.roster.unpinned):
        return
    release = None if setup.to else _release_to_pin(setup, names)
    ref = setup.to or (release and release.tag) or "main"
    edits, allowed = register_built_in(setup.context.origins, agents, names, ref)
    setup.edits |= edits
    setup.report = setup.report._replace(agents=names, ref=ref, runner=release and release.at, allowed=tuple(allowed))
    for name in (own for name in names if (own := agents.roster.find(name))):
        message = f"the config does not register this file, so fullsend runs the built-in {name}, which is now pinned"
        hint = f"to run the file instead, make it the source of {name} in config.yaml"
        setup.problems.append(Problem("shadowed-harness", message, agents.roster.sources[name].at, hint, "warning"))


def _release_to_pin(setup: Setup, names: tuple[str, ...]) -> Release:
    """The runner's release, once fullsend-ai/agents is known to have it. Raises SendlockError."""
    origins = setup.context.origins
    if not setup.runners:
        message = f"no workflow here runs fullsend, so nothing says at which release to pin {', '.join(names)}"
        hint = "run `fullsend github setup` first, or name the release, as in `sendlock init --to v0.36.0`"
        raise error("no-workflow", message, hint=hint)
    # Both repositories are asked at once, and `running_release` then finds its answer waiting.
    asked = [STOCK_AGENTS] if all(runner.is_release_tag for runner in setup.runners) else [STOCK_AGENTS, FULLSEND]
    refs = origins.ask_all([(place, methodcaller("refs")) for place in asked], FULLSEND_HOSTS)[0]
    release = running_release(setup.runners, origins)
    assert release
    if isinstance(refs, Problem):
        raise SendlockError(refs)
    if release.tag and release.tag not in refs.tags:
        tags = newest_first(refs.tags) or ["main"]
        nearest = next((tag for tag in tags if not exceeds(tag, release.tag)), tags[-1])
        message = f"the workflow runs fullsend {release.tag}, but {STOCK_AGENTS.project} has no such release"
        hint = f"correct the workflow, or pin the nearest release with `sendlock init --to {nearest}`"
        raise error("unknown-release", message, release.at, hint=hint)
    return release


def _pin_images(setup: Setup) -> None:
    if setup.pins_images and setup.context.project.fullsend_dir:
        found = pin_images(setup.context.open_agents(LOCKED, Request(), setup.edits))
        setup.edits |= found.edits
        setup.problems += found.problems
        pinned = {pin.image for pin in found.pins if pin.status == "outdated"}
        setup.report = setup.report._replace(images=tuple(sorted(pinned)))


def _lock(setup: Setup) -> None:
    setup.runs = setup.context.open(LOCKED, Request(), setup.edits)
    setup.context.resolve(*setup.runs)


def _vendor(setup: Setup) -> None:
    for run in setup.runs.agents:
        if run.is_vendored or any(runner.is_reusable for runner in setup.runners):
            start_vendoring(run)
            setup.report = setup.report._replace(is_vendored=True)


_STEPS: tuple[Callable[[Setup], None], ...] = (_pin_built_in_agents, _pin_images, _lock, _vendor)
