"""`init`: from any project to a fully locked one, in steps that are written together or not at all."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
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
from resolver.authoring.importing.finding import find_foreign
from resolver.authoring.importing.migration import UNMATCHED, ImportedSkill, Migration
from resolver.authoring.importing.plugins import PluginImport
from resolver.authoring.importing.records import ForeignProject
from resolver.authoring.vendor import left_for_the_user, start_vendoring
from resolver.files import ensure_folder
from resolver.installer.install import Installation, Options, holding_scope, plan_install, transaction_for
from resolver.installer.report import Step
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
    imported: tuple[ImportedSkill, ...] = ()
    """What was brought over from other tools."""
    installed: tuple[Step, ...] = ()
    """What the import did in the tools' folders."""


@dataclass
class Setup:
    """What the steps of `init` share. A step adds to it, and writes nothing."""

    context: Context
    to: str | None
    pins_images: bool
    report: InitReport
    foreign: ForeignProject | None = None
    unmatched: str | None = None
    migration: Migration | None = None
    """Set if there is something new to import."""
    installation: Installation | None = None
    edits: dict[str, bytes] = field(default_factory=dict)
    """The new bytes of the user's files, by absolute path. Each step reads those of the steps before it."""
    runs: Runs = field(default_factory=Runs)
    problems: Problems = field(default_factory=Problems)

    @cached_property
    def runners(self) -> list[Runner]:
        return read_runners(Workspace(self.context.project.require_fullsend_dir()))


def init(
    project: Project,
    *,
    to: str | None = None,
    images: bool = True,
    imports: bool = True,
    unmatched: str | None = None,
    dry_run: bool = False,
) -> InitReport:
    """Pin the built-in agents and the images, import other tools' skills, lock, and vendor for a reusable workflow.

    The agents are pinned at the release that the project's workflow runs, or else at `to`. Nothing that is pinned
    already moves. `unmatched` is "keep", "latest" or "skip", for an imported skill whose version cannot be found.
    Raises SendlockError, with nothing written.
    """
    refuse_empty(to=to)
    if unmatched not in (None, *UNMATCHED):
        raise error("usage", f'"{unmatched}" is no choice for unmatched skills', hint=f"use {', '.join(UNMATCHED)}")
    foreign = find_foreign(project) if imports else None
    with _holding(project, foreign, dry_run=dry_run) as context:
        setup = Setup(context, to, images, InitReport(LockReport(0, 0), dry_run=dry_run), foreign, unmatched)
        for step in _STEPS:
            step(setup)
            setup.problems.raise_errors()
        lock = context.preview(list(setup.runs), setup.edits) if dry_run else _write(setup)
        for run in setup.runs.agents:
            setup.problems += left_for_the_user(run) if run.is_vendored and not dry_run else ()
    warnings = distinct([*setup.problems, *lock.warnings, *context.warnings])
    return setup.report._replace(lock=lock._replace(warnings=warnings))


@contextmanager
def _holding(project: Project, foreign: ForeignProject | None, *, dry_run: bool) -> Iterator[Context]:
    """Hold the manifests' folders, and that of the manifest which an import may be about to start."""
    if foreign is None:
        outer = Context(project)
    else:
        if not dry_run:
            ensure_folder(foreign.scope.base)
        outer = holding_scope(project, foreign.scope, *filter(None, (project.fullsend_dir, project.skills_dir)))
    with outer, Context(project, hold=(), enforcement="rules") as context:
        yield context


def _write(setup: Setup) -> LockReport:
    transaction = None
    if setup.migration and setup.installation:
        transaction = transaction_for(setup.installation, Options(), setup.runs.skills[-1])
        setup.migration.adoption.add_to(transaction, [plan.place.real for plan in setup.installation.plans])
    return setup.context.write(list(setup.runs), setup.edits, transaction)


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
    refs = origins.refs(asked, FULLSEND_HOSTS)[0]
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


def _import_skills(setup: Setup) -> None:
    if setup.foreign is None:
        return
    migration, project = Migration(setup.foreign, setup.context.origins, setup.unmatched), setup.context.project
    edits = migration.edits()
    if setup.foreign.plugins and not migration.problems.failed:
        edits = PluginImport(setup.foreign, migration, setup.context, edits).edits()
    setup.problems += migration.problems
    if edits:
        setup.migration, setup.edits = migration, setup.edits | edits
        setup.report = setup.report._replace(imported=tuple(migration.imported))
    elif not (project.fullsend_dir or project.skills_dir or setup.problems.failed):
        hint = "start a sendlock.yaml with `sendlock skills add SOURCE`"
        setup.problems.append(Problem("no-project", "there is nothing here that can be imported", hint=hint))


def _lock(setup: Setup) -> None:
    context, migration = setup.context, setup.migration
    if not migration:
        setup.runs = context.open(LOCKED, Request(), setup.edits)
    else:
        project, folder = context.project, migration.scope.base
        if project.fullsend_dir:
            setup.runs.agents.append(context.open_agents(LOCKED, Request(), setup.edits))
        for each in dict.fromkeys([project.skills_dir or folder, folder]):
            setup.runs.skills.append(context.open_skills(LOCKED, Request(), setup.edits, folder=each))
        setup.runs.skills[-1].start_at(migration.commits)
    context.resolve(*setup.runs)


def _install_imported(setup: Setup) -> None:
    if migration := setup.migration:
        options = Options(adopted=migration.adoption.adopted)
        setup.installation = plan_install(setup.runs.skills[-1], migration.scope, options)
        if setup.installation.writes_content:
            setup.context.enforce_all(setup.runs.skills[-1])
        setup.problems += setup.installation.warnings
        steps = (step for plan in setup.installation.plans for step in plan.steps)
        setup.report = setup.report._replace(installed=tuple(steps))


def _vendor(setup: Setup) -> None:
    for run in setup.runs.agents:
        if run.is_vendored or any(runner.is_reusable for runner in setup.runners):
            start_vendoring(run)
            setup.report = setup.report._replace(is_vendored=True)


_STEPS: tuple[Callable[[Setup], None], ...] = (
    _pin_built_in_agents,
    _pin_images,
    _import_skills,
    _lock,
    _install_imported,
    _vendor,
)
