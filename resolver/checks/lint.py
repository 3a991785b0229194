"""`lint`: finds the faults in a project's agents and skills that can be known before they run."""

import os
from collections.abc import Callable, Collection, Iterable, Sequence

from resolver.agents.effective import checked_forge, configured_forge, runnable
from resolver.agents.run import AgentsRun
from resolver.agents.value_rules import INVALID_VALUE
from resolver.checks.agents import AgentsLinter
from resolver.checks.findings import Finding, LintReport, is_upstream
from resolver.checks.paths import check_paths, is_path
from resolver.checks.skills_manifest import check_skillset
from resolver.pipeline.context import Context, Runs
from resolver.problems import Position, Problem, Problems, distinct
from resolver.project import Project, as_names
from resolver.request import Request
from resolver.run import Run
from resolver.sources.gaps import INCOMPLETE
from resolver.sources.trust import LOCKED

UPSTREAM = "upstream"

_CI_PLATFORMS = {"GITHUB_ACTIONS": "github", "GITLAB_CI": "gitlab"}


def lint(
    project: Project,
    names: Sequence[str] = (),
    *,
    forge: str | None = None,
    strict: bool = False,
    ignore: Collection[str] = (),
) -> LintReport:
    """Check these agents and skills, or all. It needs no lock, and writes nothing in the project.

    A name with a slash is the path of a skill, of a folder above skills or of a subagent, and needs no manifest.
    With `strict`, a warning fails too. `ignore` holds codes, or `upstream` for every warning in a pinned file.
    Findings are returned: SendlockError is raised only for bad arguments, and if there is no project.
    """
    names, ignore = as_names(names), as_names(ignore)
    paths = [name for name in names if is_path(name, project)]
    request = Request(tuple(name for name in names if name not in paths), checked_forge(forge))
    runs, problems = Runs(), Problems()
    if request.names or not paths:
        with Context(project) as context:
            runs, problems = context.open_readable(LOCKED, request)
            for agents_run in runs.agents:
                problems += agent_findings(agents_run)
            for skills_run in runs.skills:
                problems += _findings(skills_run, check_skillset)
        problems += context.warnings
    authored = check_paths(paths, problems)
    kept = [problem for problem in distinct(problems) if not _is_ignored(problem, ignore)]
    referrers = {url.rstrip("/"): at for run in runs for url, at in reversed(run.references())}
    entry_points = {p.at.file: _entry_point(p.at, referrers) for p in kept if p.at and is_upstream(p.at)}
    findings = (_finding(problem, entry_points) for problem in sorted(kept, key=_order))
    agents = sum(len(runnable(run)) for run in runs.agents)
    kinds = [item.kind for run in runs.skills for item in run.skills] + [item.kind for item in authored]
    skills, subagents, plugins = (kinds.count(kind) for kind in ("skill", "subagent", "plugin"))
    return LintReport(tuple(findings), agents, skills, subagents, strict, entry_points, plugins)


def agent_findings(run: AgentsRun) -> Problems:
    """Resolve and check the agents of an opened run, for the platform that is asked for, configured or detected."""
    problems = Problems()
    if not run.request.forge:
        with problems:
            detected = (name for variable, name in _CI_PLATFORMS.items() if os.environ.get(variable) == "true")
            run.request = run.request._replace(forge=configured_forge(run.config) or next(detected, None))
    return Problems(problems + _findings(run, lambda run: AgentsLinter(run).check()))


def _findings[R: Run](run: R, check: Callable[[R], Iterable[Problem]]) -> Problems:
    """Resolve an opened run, and check it. Bad values and incomplete skills only warn in `lock`, but fail here."""
    problems = Problems()
    with problems:
        run.resolve()
    problems += run.problems
    with problems:
        problems.extend(check(run))
    return Problems(p._replace(severity="error") if p.code in (INVALID_VALUE, INCOMPLETE) else p for p in problems)


def _is_ignored(problem: Problem, ignore: Collection[str]) -> bool:
    return problem.code in ignore or (UPSTREAM in ignore and problem.severity != "error" and is_upstream(problem.at))


def _order(problem: Problem) -> tuple[bool, Position]:
    return is_upstream(problem.at), problem.at or Position("")


def _entry_point(at: Position, referrers: dict[str, Position]) -> Position:
    """Return the user's line that brings in an upstream file: go up to its resource, then to what names that."""
    seen = set()
    url = at.file
    while is_upstream(at) and url and url not in seen:
        seen.add(url)
        at, url = (referrers[url], referrers[url].file) if url in referrers else (at, url.rpartition("/")[0])
    return at


def _finding(problem: Problem, entry_points: dict[str, Position]) -> Finding:
    if not problem.at or not is_upstream(problem.at):
        return Finding(*problem)
    entry = entry_points[problem.at.file]
    details = problem.details if is_upstream(entry) else (*problem.details, f"brought in by {entry}")
    return Finding(*problem._replace(details=details, hint=f"{problem.hint} (upstream's to fix; then move the pin)"))
