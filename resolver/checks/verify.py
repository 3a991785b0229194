"""Proving that what is on disk is what was locked, with no network, store or memo."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple, cast

from resolver.checks.cached import check_cache
from resolver.installing.trials import check_trials
from resolver.pipeline.agents import AgentsRun
from resolver.pipeline.rendering import LACKING_BYTES, no_entry
from resolver.pipeline.run import Run
from resolver.pipeline.stages import holding, open_runs, refuse_strays
from resolver.pipeline.targets import built_in_note
from resolver.problems import Problem, Problems, distinct
from resolver.project import Project
from resolver.sources.trust import FROZEN

if TYPE_CHECKING:
    from resolver.pipeline.skills import SkillsRun


class Verification(NamedTuple):
    resources: int
    """How many locked resources were checked."""
    problems: tuple[Problem, ...]
    built_in_agents: tuple[str, ...] = ()
    images: tuple[str, ...] = ()
    """These two are what the lock does not cover."""

    @property
    def ok(self) -> bool:
        return not Problems(self.problems).failed


def verify(project: Project, *, strict: bool = False) -> Verification:
    """Check manifests against the lock, and every cached or installed byte against the lock. Nothing is repaired.

    With `strict`, what the lock does not cover is an error: an agent, cached bytecode, or a namesake of a locked skill.
    Raises SendlockError only if a manifest or lock cannot be read.
    """
    refuse_strays(project)
    problems, resources = Problems(), 0
    built_in: tuple[str, ...] = ()
    images: set[str] = set()
    with holding(project):
        for run in open_runs(project, None, FROZEN):
            run.resolve()
            resources += len(run.pins.resources)
            if isinstance(run, AgentsRun):
                problems += [*check_cache(run, strict=strict), *_check_coverage(run, strict=strict)]
                problems += check_trials(run, project, strict=strict)
                built_in = run.roster.built_in
                images = run.images()
            problems += _check_manifests(run)
            if not isinstance(run, AgentsRun):
                from resolver.installing.audit import check_installed

                problems += check_installed(cast("SkillsRun", run), strict=strict)
    return Verification(resources, distinct(problems), built_in, tuple(sorted(images)))


def _check_manifests(run: Run) -> Iterator[Problem]:
    """Missing bytes are reported by file, and built-in agents as not covered."""
    yield from (problem for problem in run.problems if problem.code not in (*LACKING_BYTES, "built-in-agent"))
    if isinstance(run, AgentsRun) or not run.problems.failed:
        yield from run.staleness()
        yield from run.check_rendered()


def _check_coverage(run: AgentsRun, *, strict: bool) -> Iterator[Problem]:
    """Agents that load something which no lock lists."""
    if strict:
        yield from (built_in_note(name)._replace(severity="error") for name in run.roster.built_in)
    for name, agent in run.agents.items():
        unlisted = {str(problem.at) for problem in agent.problems if problem.code == "unproved"}
        if unlisted and name not in run.stored.pieces:
            yield no_entry(name, run.stored)
        elif unlisted:
            message = f"lock.yaml does not list all that agent {name} needs, so these could not be checked"
            problem = Problem("not-covered", message, run.stored.at(name), "run `sendlock lock`")
            yield problem._replace(severity="error" if strict else "warning", details=tuple(sorted(unlisted)))
