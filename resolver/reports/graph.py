"""`tree`, `graph` and `why`: the locked graph, its rows, and the chains to a resource. None uses the network."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

from lockfiles import native
from lockfiles.digests import is_commit
from lockfiles.model import Section
from resolver.graph.dag import Chain, DependencyGraph
from resolver.manifest.workspace import Workspace
from resolver.problems import Problem, Problems, SendlockError, did_you_mean, error
from resolver.project import Project, as_names
from resolver.store.locks import no_lock_note, read_lock

if TYPE_CHECKING:
    from resolver.reports.local import LocalUse

MOST_CHAINS = 20


class TreeRow(NamedTuple):
    depth: int
    """The level below the entry, which is 1 for what the entry itself names."""
    parent: str
    node: str
    fields: tuple[str, ...]
    is_last: bool
    """Whether no later row has this parent."""
    is_repeat: bool
    """Whether what the node needs is left out, because an earlier row shows it."""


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
    local: tuple[LocalUse, ...] = ()
    """The matching images and local skills, which are not in the graph."""

    @property
    def affected(self) -> list[str]:
        """The titles of the entries that a change to any match would reach."""
        locked = {reason.entry for match in self.matches for reason in match.reasons}
        return sorted(locked.union(use.entry for use in self.local))


def rows(graph: DependencyGraph, entry: str, max_depth: int | None = None) -> Iterator[TreeRow]:
    """Yield the entry's rows, depth first. A shared node is unfolded once, or rows could grow exponentially."""
    unfolded_at: dict[str, int] = {}
    pending = _children(graph, entry, entry, 1) if max_depth != 0 else []
    while pending:
        row = pending.pop()
        # Under a limit, a node that is met again nearer the root has more to show.
        if row.node in unfolded_at and (max_depth is None or unfolded_at[row.node] <= row.depth):
            row = row._replace(is_repeat=True)
        elif row.depth != max_depth and (children := _children(graph, entry, row.node, row.depth + 1)):
            unfolded_at[row.node] = row.depth
            pending += children
        yield row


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
    """Find what uses a skill, URL, repository, file, commit id, digest or image. Raises SendlockError if nothing does.

    Each match gets at most `limit` chains for each entry.
    """
    from resolver.reports.local import local_uses
    from resolver.reports.lookup import Lookup

    graph = dependency_graph(project)
    lookup = Lookup(project, graph)
    matches = tuple(
        Match(node, files, tuple(_reason(graph, entry, node, limit) for entry in graph.users[node]))
        for node, files in lookup.find(subject).items()
    )
    is_in_lock_only = "://" in subject or is_commit(subject.lower())
    local, unread = ([], []) if is_in_lock_only else local_uses(project, subject, with_images=not matches)
    warnings = lookup.warnings()
    # An empty cache keeps every agent from being searched, and is reported once.
    said = {warning.code for warning in warnings}
    warnings += tuple({problem.code: problem for problem in unread if problem.code not in said}.values())
    if not (matches or local):
        raise SendlockError(*warnings, lookup.miss(subject))
    return Why(graph, matches, warnings, tuple(sorted(local)))


def _children(graph: DependencyGraph, entry: str, parent: str, depth: int) -> list[TreeRow]:
    """Return the rows directly below `parent`, in reverse order, ready to push on a stack."""
    steps = reversed(graph.needs(entry, parent))
    return [TreeRow(depth, parent, step.node, step.fields, index == 0, False) for index, step in enumerate(steps)]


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
