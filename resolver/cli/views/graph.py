"""What `tree`, `why` and `graph` share: the wording of a step, and the JSON of nodes and edges."""

from argparse import ArgumentTypeError
from collections.abc import Sequence
from typing import Any

from lockfiles.model import Resource
from resolver.cli.console import fields_of
from resolver.graph.dag import DependencyGraph
from resolver.reports.addresses import address_of


def whole_number(text: str) -> int:
    if not text.isdecimal() or len(text) > 9:
        raise ArgumentTypeError("write a whole number, 0 or more")
    return int(text)


def step_text(graph: DependencyGraph, parent: str, node: str, fields: Sequence[str], *, as_url: bool) -> str:
    """Word one edge as `fields: resource`. The repository and commit are left out where they are the parent's."""
    address, above = address_of(graph.resources[node]), graph.resources.get(parent)
    is_beside = above is not None and address_of(above).home == address.home
    return f"{', '.join(fields)}: {node if as_url else address.path if is_beside else address}"


def resource_json(resource: Resource) -> dict[str, Any]:
    address = address_of(resource)
    facts = fields_of(resource, without="needs")
    return facts | {"repository": address.repository, "path": address.path}


def node_json(graph: DependencyGraph, node: str) -> dict[str, Any]:
    if section := graph.entries.get(node):
        return {"id": node, "type": section.noun, "name": section.name, "source": section.source}
    return {"id": node, "type": "resource", **resource_json(graph.resources[node])}


def graph_json(graph: DependencyGraph) -> dict[str, Any]:
    return {
        "nodes": [node_json(graph, node) for node in graph.dag],
        "edges": [{"from": parent, "to": child, "fields": by} for parent, child, by in graph.edges()],
    }
