"""The locked graph, and why something is in it. Neither uses the network."""

from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

from lockfiles import native
from lockfiles.model import Section
from resolver.arguments import as_names
from resolver.graph.dag import Chain, DependencyGraph
from resolver.manifest.workspace import Workspace
from resolver.pipeline.stored import no_lock_note, read_lock
from resolver.problems import Problem, Problems, did_you_mean, error
from resolver.project import Project

MOST_CHAINS = 20


class Reason(NamedTuple):
    """How one entry reaches a resource."""

    entry: str
    chains: tuple[Chain, ...]
    total: int
    """How many chains there are, which may be more than were asked for."""


class Match(NamedTuple):
    node: str
    files: tuple[str, ...]
    """The matching files inside a folder. Empty if the resource itself matched."""
    reasons: tuple[Reason, ...]


class Why(NamedTuple):
    graph: DependencyGraph
    matches: tuple[Match, ...]
    warnings: tuple[Problem, ...]

    @property
    def affected(self) -> list[str]:
        """The titles of the entries that a change to any match would reach."""
        return sorted({reason.entry for match in self.matches for reason in match.reasons})


def dependency_graph(project: Project, names: Sequence[str] = ()) -> DependencyGraph:
    """The graph of all the project's locks, or of the named agents, skills and subagents alone."""
    sections: list[tuple[str, Section]] = []
    problems = Problems()
    for workspace in map(Workspace, project.folders()):
        file = workspace.label(native.FILE_NAME)
        with problems:
            locked = read_lock(workspace).sections
            sections += [(file, section) for section in locked]
            if not locked:
                problems.append(no_lock_note(workspace, "nothing is locked"))
    problems.raise_errors()
    return DependencyGraph(_named(sections, as_names(names)) if names else sections, problems)


def why(project: Project, subject: str, *, limit: int = MOST_CHAINS) -> Why:
    """Find the chains that lead to a skill's name, URL, repository or file: at most `limit` per match and entry."""
    from resolver.reports.lookup import Lookup

    graph = dependency_graph(project)
    lookup = Lookup(project, graph)
    matches = tuple(
        Match(node, files, tuple(_reason(graph, entry, node, limit) for entry in graph.users[node]))
        for node, files in lookup.find(subject).items()
    )
    return Why(graph, matches, lookup.warnings())


def _reason(graph: DependencyGraph, entry: str, node: str, limit: int) -> Reason:
    chains = tuple(islice(graph.chains(entry, node), limit))
    return Reason(entry, chains, len(chains) if len(chains) < limit else graph.count_chains(entry, node)[entry])


def _named(sections: list[tuple[str, Section]], names: Sequence[str]) -> list[tuple[str, Section]]:
    known = {section.name.lower(): section.name for _, section in sections}
    for name in names:
        if name.lower() not in known:
            hint = did_you_mean(name, known.values(), "run `sendlock lock`; only what is remote gets locked")
            raise error("not-locked", f'no agent, skill or subagent "{name}" is in the lock', hint=hint)
    wanted = {name.lower() for name in names}
    return [(file, section) for file, section in sections if section.name.lower() in wanted]
