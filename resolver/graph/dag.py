"""A whole project as one DAG, built from its locks."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import networkx as nx

from lockfiles.model import Edge, Resource, Section, is_link_field
from resolver.graph.cycles import find_cycle
from resolver.problems import Position, Problem, SendlockError, error


class Hop(NamedTuple):
    """A resource, and the fields of one file that name it."""

    node: str
    fields: tuple[str, ...]


Chain = tuple[Hop, ...]


class DependencyGraph:
    """An entry (agent, skill or subagent) is the node named by its title, and a resource the node named by its URL.

    A URL that is locked with two digests is two nodes, each with its `#sha256=`. A shared base can have other edges
    under each agent, so not every path in `dag` is real: each edge's `fields` attribute says, by title, which entries
    have it. `needs` and `chains` keep to one entry's edges. Only skills that link to each other form a cycle in
    `dag`, and never under one entry.
    """

    def __init__(self, sections: Iterable[tuple[str, Section]], warnings: Sequence[Problem] = ()) -> None:
        """Each section comes with the name of its file. Raises SendlockError if they do not form a DAG."""
        self.dag: nx.DiGraph[str] = nx.DiGraph()
        self.entries: dict[str, Section] = {}
        self.resources: dict[str, Resource] = {}
        """The resource of each node, without its `needs`, which depend on the entry."""
        self.users: dict[str, list[str]] = {}
        """The entries that reach each resource."""
        self.warnings = tuple(warnings)
        self._files: dict[str, str] = {}
        self._needs: dict[str, dict[str, Sequence[Hop]]] = {}
        for file, section in sections:
            self.entries[section.title], self._files[section.title] = section, file
        pins = {(resource.url, resource.sha256) for entry in self.entries.values() for resource in entry.resources}
        self._digests = Counter(url for url, _ in pins)
        for section in self.entries.values():
            self._add(section)
        self._connect()
        self._refuse_cycles()

    def needs(self, entry: str, node: str) -> Sequence[Hop]:
        """Return the resources that `node` names under `entry`, in the order of the fields."""
        return self._needs[entry].get(node, ())

    def edges(self) -> Iterator[tuple[str, str, dict[str, tuple[str, ...]]]]:
        """Each parent and child, with the fields that join them under each entry."""
        return ((parent, child, facts["fields"]) for parent, child, facts in self.dag.edges(data=True))

    def is_partial(self, parent: str, child: str) -> bool:
        """Whether some entry reaches `parent` and lacks this edge."""
        return parent in self.users and len(self.dag[parent][child]["fields"]) < len(self.users[parent])

    def count_chains(self, entry: str, target: str) -> dict[str, int]:
        """How many chains of `entry` lead from each node to `target`. There may be far too many to list."""
        counts = {target: 1}
        own: nx.DiGraph[str] = nx.DiGraph()
        own.add_edges_from((parent, hop.node) for parent, hops in self._needs[entry].items() for hop in hops)
        for node in reversed(list(nx.topological_sort(own))):
            if total := sum(counts.get(hop.node, 0) for hop in self.needs(entry, node)):
                counts[node] = total
        return counts

    def chains(self, entry: str, target: str) -> Iterator[Chain]:
        """Every chain from `entry` to `target`, lazily and with no dead end explored."""
        useful = self.count_chains(entry, target)
        pending: list[Chain] = [()]
        while pending:
            chain = pending.pop()
            end = chain[-1].node if chain else entry
            if end == target:
                yield chain
            else:
                pending += [(*chain, hop) for hop in reversed(self.needs(entry, end)) if hop.node in useful]

    def _add(self, section: Section) -> None:
        title = section.title
        nodes = {r.url: r.url if self._digests[r.url] == 1 else f"{r.url}#sha256={r.sha256}" for r in section.resources}
        harnesses = {resource.url for resource in section.resources if resource.kind == "harness"}
        edges = {title: section.needs}
        for resource in section.resources:
            node = nodes[resource.url]
            if node not in self.resources:
                self.resources[node] = resource._replace(needs=())
            self.users.setdefault(node, []).append(title)
            if resource.url in harnesses:
                # A harness may hand one of its own layers to the sandbox as a plain file, and that is no loop.
                edges[node] = tuple(e for e in resource.needs if e.field == "base" or e.url not in harnesses)
            elif resource.needs:
                edges[node] = resource.needs
        named = {edge.url for needs in edges.values() for edge in needs}
        if stray := named ^ nodes.keys():
            fault = "names {}, which it does not lock" if min(stray) in named else "locks {}, which nothing names"
            raise self._damaged("unreadable-lock", f"{title} {fault.format(min(stray))}", title)
        if any(edge.is_link for needs in edges.values() for edge in needs):
            edges = _without_links_back(title, edges, nodes)
        self._needs[title] = {
            parent: [Hop(nodes[url], fields) for url, fields in _by_target(needs)] for parent, needs in edges.items()
        }

    def _connect(self) -> None:
        edges: dict[tuple[str, str], dict[str, tuple[str, ...]]] = {}
        for title, needs in self._needs.items():
            for parent, hops in needs.items():
                for hop in hops:
                    edges.setdefault((parent, hop.node), {})[title] = hop.fields
        self.dag.add_nodes_from((title, {"section": section}) for title, section in self.entries.items())
        self.dag.add_nodes_from((node, {"resource": resource}) for node, resource in self.resources.items())
        self.dag.add_edges_from((*ends, {"fields": fields}) for ends, fields in edges.items())

    def _refuse_cycles(self) -> None:
        def is_declared(fields: dict[str, tuple[str, ...]]) -> bool:
            return not all(is_link_field(name) for names in fields.values() for name in names)

        if not (loop := find_cycle((parent, child) for parent, child, fields in self.edges() if is_declared(fields))):
            return
        # The entry with the most of the loop's edges is the one that was edited.
        owners = Counter(title for parent, child in pairwise(loop) for title in self.dag[parent][child]["fields"])
        raise self._damaged("cycle", f"the lock holds a cycle: {' -> '.join(loop)}", owners.most_common(1)[0][0])

    def _damaged(self, code: str, message: str, title: str) -> SendlockError:
        at = Position(self._files[title], 0, ".".join(self.entries[title].key))
        return error(code, message, at, hint="run `sendlock lock`, which derives the edges from the manifests again")


def _without_links_back(
    title: str, edges: dict[str, tuple[Edge, ...]], nodes: dict[str, str]
) -> dict[str, tuple[Edge, ...]]:
    """Drop the edges that would close a cycle of linked skills. A shortest chain to each skill stays."""
    pairs = [(parent, edge, nodes[edge.url]) for parent, needs in edges.items() for edge in needs]
    graph: nx.DiGraph[str] = nx.DiGraph((parent, child) for parent, _, child in pairs)
    graph.add_node(title)
    depths = nx.single_source_shortest_path_length(graph, title)
    graph.remove_edges_from((a, b) for a, _, b in pairs if depths.get(b, 0) <= depths.get(a, 0))
    for parent, edge, child in pairs:
        if not (edge.is_link or nx.has_path(graph, child, parent)):
            graph.add_edge(parent, child)
    return {
        parent: tuple(edge for edge in needs if graph.has_edge(parent, nodes[edge.url]))
        for parent, needs in edges.items()
    }


@lru_cache(maxsize=1 << 12)
def _by_target(needs: tuple[Edge, ...]) -> list[tuple[str, tuple[str, ...]]]:
    fields: dict[str, list[str]] = {}
    for edge in sorted(needs, key=lambda edge: _reading_order(edge.field)):
        fields.setdefault(edge.url, []).append(edge.field)
    return [(url, tuple(names)) for url, names in fields.items()]


@lru_cache(maxsize=1 << 12)
def _reading_order(field: str) -> tuple[bool, str]:
    """Sort key that puts conditional fields last, and `skills[2]` before `skills[10]`."""
    return is_conditional_field(field), re.sub("[0-9]+", lambda number: number[0].zfill(6), field)


def is_conditional_field(field: str) -> bool:
    """Whether a field in the lock is under `forge:` or `overlays:`. The fields of a local base start with `base.`."""
    return re.match(r"(base\.)*(harness\.)?(forge\.|overlays\[)", field) is not None
