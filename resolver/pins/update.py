"""`outdated`, `update` and `agent update`. Commits, hashes, comments and locks move together or not at all."""

from collections.abc import Sequence

from lockfiles.digests import is_commit
from resolver.pins.agent_pin import move_own_pin
from resolver.pins.images import pin_images
from resolver.pins.inventory import Agents, Inventory, refuse_empty
from resolver.pins.rewriting import rewritten
from resolver.pins.status import OutdatedReport, PinStatus, UpdateReport
from resolver.pins.survey import Survey
from resolver.pipeline.context import Context
from resolver.problems import Problems, distinct, error
from resolver.project import Project
from resolver.run import Run
from resolver.sources.trust import LOCKED


def _survey(
    context: Context, names: Sequence[str], repository: str | None, to: str | None = None, *, images: bool
) -> tuple[list[Survey], Problems]:
    """Survey the chosen pins of each manifest. Return the surveys, and the problems of them all."""
    refuse_empty(repo=repository, to=to)
    inventory = Inventory(context.project, names)
    if repository:
        inventory.keep_repository(repository, to)
    elif to:
        inventory.keep_one_repository()
    surveys: list[Survey] = []
    if agents := inventory.agents:
        surveys.append(survey := Survey(agents.workspace, context.origins, agents.allowed, to))
        survey.check_urls(inventory.urls, has_runner=True)
        if images:
            with survey.problems:
                # A ref or a repository says nothing about the tags of images.
                run = context.open_agents(LOCKED, edits=survey.edits())
                found = pin_images(run, inventory.names, "follow" if repository or to else "update")
                survey.image_edits = found.edits
                survey.pins += found.pins
                survey.problems += found.problems
    if inventory.skills and (inventory.entries or inventory.overrides):
        from resolver.pins.skills import SkillsSurvey

        surveys.append(
            skills := SkillsSurvey(context, inventory.skills, inventory.skills_lock, to, inventory.dependency)
        )
        skills.check_entries(inventory.entries, inventory.overrides)
    return surveys, Problems([*inventory.notes(), *(problem for each in surveys for problem in each.problems)])


def _pins_of(surveys: Sequence[Survey]) -> tuple[PinStatus, ...]:
    pins = (pin for survey in surveys for pin in survey.pins)
    return tuple(sorted(pins, key=lambda pin: (pin.repository, pin.path, pin.at)))


def outdated(
    project: Project, names: Sequence[str] = (), *, repository: str | None = None, images: bool = True
) -> OutdatedReport:
    """Report which pins could move, and write nothing in the project.

    A pin that cannot be checked is `unchecked`, with an error among the problems.
    Raises SendlockError if a manifest cannot be read.
    """
    with Context(project, hold=(), enforcement="new") as context:
        surveys, problems = _survey(context, names, repository, images=images)
    return OutdatedReport(_pins_of(surveys), distinct([*problems, *context.warnings]))


def update(
    project: Project,
    names: Sequence[str] = (),
    *,
    repository: str | None = None,
    to: str | None = None,
    images: bool = True,
    dry_run: bool = False,
) -> UpdateReport:
    """Move the pins of these agents and skills, or all. Without `to`, a pin moves only to a descendant.

    Raises SendlockError, with nothing written, if any of them cannot be checked or the result cannot be locked.
    """
    with Context(project, enforcement="new") as context:
        surveys, problems = _survey(context, names, repository, to, images=images)
        problems += (problem for survey in surveys for problem in survey.check_new_content())
        problems.raise_errors()
        edits: dict[str, bytes] = {}
        runs: list[Run] = []
        for survey in surveys:
            edits |= (changed := survey.edits())
            runs += [survey.run] if survey.run else _relock_agents(context, changed)
        lock = context.preview(runs, edits) if dry_run else context.write(runs, edits)
    warnings = distinct([*problems, *lock.warnings, *context.warnings])
    return UpdateReport(_pins_of(surveys), lock._replace(warnings=warnings), dry_run)


def agent_update(project: Project, name: str, commit: str | None = None, *, images: bool = True) -> UpdateReport:
    """Move one pin, the agent's URL or its own `base:`, to `commit` or else along its branch.

    Without `commit` it moves only to a descendant, and not past the runner's release. The hash is computed anew even
    if the commit stays. Raises SendlockError.
    """
    if commit is not None and not is_commit(commit):
        hint = f"write 40 lower-case hex digits, or run `sendlock update {name} --to REF`"
        raise error("invalid-commit", f'invalid commit SHA "{commit}"', hint=hint)
    with Context(project, only="agents", enforcement="new") as context:
        agents = Agents(project.require_fullsend_dir())
        pin, rewrite, notes = move_own_pin(context.origins, agents, name, commit)
        edits = rewritten(agents.workspace, [rewrite])
        pins = [pin]
        if images:
            followed = pin_images(context.open_agents(LOCKED, edits=edits), [name], "follow")
            followed.problems.raise_errors()
            edits |= followed.edits
            pins += followed.pins
        lock = context.write(_relock_agents(context, edits), edits)
    return UpdateReport(tuple(pins), lock._replace(warnings=distinct([*notes, *lock.warnings, *context.warnings])))


def _relock_agents(context: Context, edits: dict[str, bytes]) -> list[Run]:
    return context.resolve_edits(edits, only="agents") if edits else []
