"""The graph in DOT and in Mermaid. Nodes get ids of our own, so remote text only ever stands inside a label."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from resolver.cli.console import printable
from resolver.cli.redaction import without_credentials
from resolver.graph.dag import DependencyGraph, is_conditional_field
from resolver.reports.addresses import address_of

_FILLS = {
    "entry": "#ffe8a3",
    "harness": "#cfe2ff",
    "skill": "#d1f0d5",
    "subagent": "#e5d9f7",
    "plugin": "#e5d9f7",
    "scripts": "#ffd6d1",
    "file": "#ffffff",
}
_MOST_FIELDS = 3


class _Box(NamedTuple):
    id: str
    label: str
    kind: str


class _Arrow(NamedTuple):
    tail: str
    head: str
    label: str
    is_conditional: bool


def dot(graph: DependencyGraph) -> Iterator[str]:
    frames, arrows = _picture(graph)
    yield "digraph sendlock {"
    yield '  graph [rankdir=LR, nodesep=0.08, ranksep=0.9, labeljust=l, fontname="Helvetica", fontsize=12]'
    yield '  node [shape=box, style="rounded,filled", height=0.3, color="#57606a", fontname="Helvetica", fontsize=11]'
    yield '  edge [headport=w, arrowsize=0.6, color="#8c959f", fontname="Helvetica", fontsize=9]'
    for number, (home, boxes) in enumerate(frames.items()):
        nodes = [f'{box.id} [label="{_dot_text(box.label)}", fillcolor="{_FILLS[box.kind]}"]' for box in boxes]
        if home:
            yield f"  subgraph cluster_{number} {{"
            yield f'    graph [label="{_dot_text(home)}", style="rounded,filled", color="#d0d7de", fillcolor="#f6f8fa"]'
            # Within a frame, Graphviz stacks from the bottom up.
            yield from (*(f"    {node}" for node in reversed(nodes)), "  }")
        else:
            yield from (f"  {node}" for node in nodes)
    for arrow in arrows:
        looks = [f'label="{_dot_text(arrow.label)}"'] * bool(arrow.label) + ["style=dashed"] * arrow.is_conditional
        yield f"  {arrow.tail} -> {arrow.head}" + (f" [{', '.join(looks)}]" if looks else "")
    yield "}"


def mermaid(graph: DependencyGraph) -> Iterator[str]:
    frames, arrows = _picture(graph)
    yield "flowchart LR"
    for number, (home, boxes) in enumerate(frames.items()):
        nodes = [f'{box.id}("{_mermaid_text(box.label)}"):::{box.kind}' for box in boxes]
        if home:
            yield from (f'  subgraph r{number}["{_mermaid_text(home)}"]', *(f"    {node}" for node in nodes), "  end")
        else:
            yield from (f"  {node}" for node in nodes)
    for arrow in arrows:
        caption = f'|"{_mermaid_text(arrow.label)}"|' if arrow.label else ""
        yield f"  {arrow.tail} {'-.->' if arrow.is_conditional else '-->'}{caption} {arrow.head}"
    kinds = {box.kind for boxes in frames.values() for box in boxes}
    yield from (f"  classDef {kind} fill:{_FILLS[kind]},stroke:#57606a,color:#1f2328" for kind in sorted(kinds))


def _picture(graph: DependencyGraph) -> tuple[dict[str, list[_Box]], list[_Arrow]]:
    """The boxes by the repository and commit that frame them, and the arrows. Entries have no frame.

    Where all arrows to a box stand for the same fields, those go in the box, which is far easier to read.
    """
    ids = {node: f"n{number}" for number, node in enumerate(graph.dag)}
    labels: dict[str, dict[str, str]] = {}
    conditional = {}
    for parent, child, by_entry in graph.edges():
        fields = list(dict.fromkeys(field for fields in by_entry.values() for field in fields))
        shown = fields if len(fields) <= _MOST_FIELDS else [*fields[:2], f"and {len(fields) - 2} more"]
        labels.setdefault(child, {})[parent] = ", ".join(shown)
        conditional[parent, child] = graph.is_partial(parent, child) or all(map(is_conditional_field, fields))
    frames = {"": [_Box(ids[entry], entry, "entry") for entry in graph.entries]}
    for node, by_parent in labels.items():
        address, (label, *others) = address_of(graph.resources[node]), set(by_parent.values())
        text = address.path if others else f"{label}: {address.path}"
        frames.setdefault(address.home, []).append(_Box(ids[node], text, graph.resources[node].kind))
        if not others:
            by_parent.clear()
    arrows = [_Arrow(ids[a], ids[b], labels[b].get(a, ""), dashed) for (a, b), dashed in conditional.items()]
    return frames, arrows


def _dot_text(text: str) -> str:
    """Escape a label for Graphviz, which decodes entities and then its own backslash sequences."""
    return re.sub(
        r'["&]|#(?=\[)|[^ -~]',
        lambda match: f"&#{ord(match[0])};",
        printable(without_credentials(text)).replace("\\", "\\\\"),
    )


def _mermaid_text(text: str) -> str:
    """Escape a label for Mermaid, which reads it both as HTML and as Markdown."""
    return re.sub(
        r"[^A-Za-z0-9 ./@=,:\[\]_-]|:(?! )|\b_|_\b",
        lambda match: f"#{ord(match[0])};",
        printable(without_credentials(text)),
    )
