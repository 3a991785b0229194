"""The access of one entry as it is now, and how the access of a manifest's entries has changed since a revision."""

from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any, NamedTuple

from resolver.access.agents import Situation
from resolver.access.changes import AccessChange, compare_facts, shown_once
from resolver.access.entries import (
    ConfiguredAgent,
    Entry,
    agent_entries,
    compare_entries,
    config_facts,
    facts_in,
    named_packages,
    package_access,
    skill_entries,
    skills_manifest_facts,
    unknown,
)
from resolver.access.facts import Fact
from resolver.agents.bases import BaseWalk
from resolver.agents.conditions import overlay_matcher
from resolver.agents.effective import running
from resolver.agents.run import AgentsRun
from resolver.graph.builder import Trail
from resolver.pipeline.context import Context
from resolver.problems import Problem, SendlockError, distinct
from resolver.project import Project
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


class AccessReader[R: Run](NamedTuple):
    """How the access of one kind of manifest is read."""

    manifest_facts: Callable[[R], set[Fact]]
    entries: Callable[[R, Collection[str] | None], dict[str, Entry]]
    touched: Callable[[R, R, Past], set[str] | None]
    """Gives the names of the entries that a changed file or lock can have reached, or None if any may be."""

    def changes(self, then: R, now: R, checkout: Past, only: Collection[str]) -> Iterator[TitledChange]:
        """Yield the changes of access, for the entries in `only` or else for all. It resolves both runs."""
        try:
            for change in compare_facts(self.manifest_facts(then), self.manifest_facts(now)):
                yield now.MANIFEST, change
            names = self.touched(then, now, checkout)
            if only:
                names = set(only) if names is None else names.intersection(only)
            if names != set():
                old, new = self.entries(then, names), self.entries(now, names)
                for title in sorted(old.keys() | new.keys()):
                    yield from ((title, change) for change in compare_entries(old.get(title), new.get(title)))
        except SendlockError as failure:
            yield now.MANIFEST, unknown(failure.problems[0])


def _relocked(then: Run, now: Run) -> set[str]:
    old, new = ({section.key: section for section in run.before.sections} for run in (then, now))
    return {name for group, name in old.keys() | new.keys() if old.get((group, name)) != new.get((group, name))}


def _touched_skills(then: SkillsRun, now: SkillsRun, checkout: Past) -> set[str] | None:
    changed = checkout.changed_since.difference(now.OUTPUTS)
    reads_disk = any(entry.source.is_local or entry.overrides for entry in now.manifest.entries)
    return None if _relocked(then, now) or now.MANIFEST in changed or (reads_disk and changed) else set()


def _touched_agents(then: AgentsRun, now: AgentsRun, checkout: Past) -> set[str] | None:
    changed = checkout.changed_since.difference(now.OUTPUTS)
    if not checkout.has_links():
        changed = {path for path in changed if not path.startswith("../")}
    users: dict[str, set[str]] = {}
    for run in (then, now) if changed else ():
        for name, source in run.roster.sources.items():
            try:
                links = BaseWalk(source, run.workspace, Trail(name, run.allowed)).follow_local()
            except SendlockError:
                return None
            for link in links:
                users.setdefault(link.identity, set()).add(name)
    return _relocked(then, now).union(*(users[path] for path in changed)) if changed <= users.keys() else None


AGENTS_READER = AccessReader(config_facts, agent_entries, _touched_agents)
SKILLS_READER = AccessReader(skills_manifest_facts, skill_entries, _touched_skills)
