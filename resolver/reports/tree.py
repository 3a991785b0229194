"""One entry's part of the graph, unfolded into rows."""

from collections.abc import Iterator
from typing import NamedTuple

from resolver.graph.dag import DependencyGraph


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


def _children(graph: DependencyGraph, entry: str, parent: str, depth: int) -> list[TreeRow]:
    """Return the rows directly below `parent`, in reverse order, ready to push on a stack."""
    steps = reversed(graph.needs(entry, parent))
    return [TreeRow(depth, parent, step.node, step.fields, index == 0, False) for index, step in enumerate(steps)]
