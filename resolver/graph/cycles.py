"""Finding a cycle among bases, among skills' dependencies, or in a lock."""

from collections.abc import Iterable


def find_cycle[Node](edges: Iterable[tuple[Node, Node]]) -> list[Node]:
    """Return the first cycle met from the first edge's parent, as `[a, b, a]`, or an empty list."""
    # Every lock of skills looks for a cycle, and networkx takes longer to import than such a lock takes to run.
    from graphlib import CycleError, TopologicalSorter

    sorter: TopologicalSorter[Node] = TopologicalSorter()
    for parent, child in edges:
        sorter.add(parent)
        sorter.add(child, parent)
    try:
        sorter.prepare()
    except CycleError as found:
        return list(found.args[1])
    return []
