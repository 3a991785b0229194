"""The bill of materials of a project."""

from typing import Any, NamedTuple

from lockfiles import native
from lockfiles.model import Section
from resolver.graph.dag import DependencyGraph
from resolver.problems import Problem, SendlockError, distinct
from resolver.project import Project
from resolver.reports.cyclonedx import document
from resolver.reports.graph import dependency_graph


class Bill(NamedTuple):
    document: dict[str, Any]
    """The CycloneDX document, ready for `json.dumps`."""
    warnings: tuple[Problem, ...]


def sbom(project: Project, *, name: str = "project", lock_only: bool = False) -> Bill:
    """Return the bill of materials. Raises SendlockError, also for a stale lock.

    The lock holds no container images, so the agents are resolved from it, which fetches what is not cached.
    `lock_only` skips that, and lists no images.
    """
    if lock_only:
        graph = dependency_graph(project)
        return Bill(document(name, graph, {}), graph.warnings)

    from resolver.pipeline.agents import AgentsRun
    from resolver.pipeline.stages import holding, open_runs, require_current, resolve_all
    from resolver.sources.origins import Origins
    from resolver.sources.trust import FROZEN

    with holding(project), Origins(project) as origins:
        runs = open_runs(project, origins, FROZEN)
        try:
            resolve_all(runs)
        except SendlockError as failure:
            raise SendlockError(*map(_hinting_at_lock_only, failure.problems)) from None
        require_current(runs)
    sections: list[tuple[str, Section]] = []
    images: dict[str, str] = {}
    for run in runs:
        file = run.workspace.label(native.FILE_NAME)
        if not isinstance(run, AgentsRun):
            sections += [(file, section) for section in run.after.sections]
            continue
        # An agent with nothing remote is in no lock, but it has an image.
        for agent in run.agents.values():
            sections.append((file, section := agent.section()))
            if image := agent.variants[0].harness.values.get("image"):
                images[section.title] = image.value
    warnings = distinct([*(problem for run in runs for problem in run.problems), *origins.warnings])
    return Bill(document(name, DependencyGraph(sections), images), warnings)


def _hinting_at_lock_only(problem: Problem) -> Problem:
    if problem.code != "not-cached":
        return problem
    return problem._replace(hint=f"{problem.hint}; --lock-only needs no bytes, but lists no images")
