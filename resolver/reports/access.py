"""The access of one entry as it is now, and how the access of a manifest's entries has changed since a revision."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any, NamedTuple

from resolver.access.agents import Situation
from resolver.access.changes import AccessChange, compare_facts, shown_once
from resolver.access.entries import (
    ConfiguredAgent,
    compare_entries,
    entries_of,
    facts_in,
    manifest_facts,
    named_packages,
    package_access,
    unknown,
)
from resolver.agents.bases import BaseWalk
from resolver.agents.conditions import overlay_matcher
from resolver.agents.config import TOP_FILE
from resolver.agents.effective import running
from resolver.agents.run import AgentsRun
from resolver.graph.builder import Trail
from resolver.pipeline.context import Context
from resolver.problems import Problem, SendlockError, distinct
from resolver.project import SKILLS_MANIFEST, Project
from resolver.reports.history import Past
from resolver.request import Request
from resolver.run import Run
from resolver.skills.run import SkillsRun
from resolver.sources.trust import LOCKED

TitledChange = tuple[str, AccessChange]


class AccessReport(NamedTuple):
    access: tuple[AccessChange, ...]
    """Each fact as the `after` of a change from nothing."""
    warnings: tuple[Problem, ...]


def explain_access(
    project: Project, name: str, *, forge: str | None = None, event: Mapping[str, Any] | None = None
) -> AccessReport:
    """Tell what an agent, skill or subagent may do. It needs no lock. Raises SendlockError.

    Without `forge` and `event`, an agent is shown on every platform and under every overlay.
    """
    found: list[TitledChange] = []
    with Context(project, enforcement=None) as context:
        runs = context.open(LOCKED, Request((name,)))
        context.resolve(*runs)
        for run in runs.agents:
            found += _of_agent(run, name, forge, event)
        for skills in runs.skills:
            found += package_access(named_packages(skills, [name]))
    return AccessReport(shown_once(found), distinct([*(p for run in runs for p in run.problems), *context.warnings]))


def _of_agent(run: AgentsRun, name: str, forge: str | None, event: Mapping[str, Any] | None) -> list[TitledChange]:
    own_name = run.roster.find(name)
    if own_name and not forge and event is None:
        changes = compare_entries(None, ConfiguredAgent(run.agents[own_name], run.config))
    else:
        chosen = running(run, name, forge, event)
        matches = overlay_matcher(chosen.variant.forge, event or {}, run.config)
        conditions = (
            overlay.when.value for layer in chosen.agent.layers for overlay in layer.overlays if matches(overlay)
        )
        situation = Situation(chosen.variant.forge, frozenset(conditions))
        changes = compare_facts((), facts_in(ConfiguredAgent(chosen.agent, run.config), situation))
    return [(f"agent {own_name}", change) for change in changes]


def manifest_title(run: Run) -> str:
    return TOP_FILE if isinstance(run, AgentsRun) else SKILLS_MANIFEST


def access_changes(then: Run, now: Run, checkout: Past, only: Collection[str]) -> Iterator[TitledChange]:
    """Yield the changes of access in one manifest, for the entries in `only` or else for all. It resolves both runs."""
    try:
        yield from (
            (manifest_title(now), change) for change in compare_facts(manifest_facts(then), manifest_facts(now))
        )
        names = _touched(then, now, checkout)
        if only:
            names = set(only) if names is None else names.intersection(only)
        if names != set():
            old, new = entries_of(then, names), entries_of(now, names)
            for title in sorted(old.keys() | new.keys()):
                yield from ((title, change) for change in compare_entries(old.get(title), new.get(title)))
    except SendlockError as failure:
        yield manifest_title(now), unknown(failure.problems[0])


def _touched(then: Run, now: Run, checkout: Past) -> set[str] | None:
    """Return the names of the entries that a changed file or lock can have reached, or None if any may be."""
    changed = checkout.changed_since.difference(now.OUTPUTS)
    old, new = ({section.key: section for section in run.before.sections} for run in (then, now))
    relocked = {name for group, name in old.keys() | new.keys() if old.get((group, name)) != new.get((group, name))}
    if isinstance(now, SkillsRun):
        entries = now.manifest.entries
        reads_disk = any(entry.source.is_local or entry.overrides for entry in entries)
        return None if relocked or SKILLS_MANIFEST in changed or (reads_disk and changed) else set()
    if not checkout.has_links():
        changed = {path for path in changed if not path.startswith("../")}
    users: dict[str, set[str]] = {}
    for run in (then, now) if changed else ():
        assert isinstance(run, AgentsRun)
        for name, source in run.roster.sources.items():
            try:
                links = BaseWalk(source, run.workspace, Trail(name, run.allowed)).follow_local()
            except SendlockError:
                return None
            for link in links:
                users.setdefault(link.identity, set()).add(name)
    return relocked.union(*(users[path] for path in changed)) if changed <= users.keys() else None
