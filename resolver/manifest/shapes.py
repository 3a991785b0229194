"""The shape of a YAML node or a value: its content without its spelling, for checking an edit."""

from collections import abc

from resolver.manifest.fields import Field
from resolver.manifest.nodes import Alias, Collection, Mapping, Node, Sequence
from resolver.manifest.spelling import Value
from resolver.problems import Position

type Shape = "str | tuple[type[Node], list[Shape]]"

_NOWHERE = Position("")


def shape(node: Node | None, changed: abc.Mapping[Node | None, Shape] = {}, *, through_aliases: bool = False) -> Shape:
    """Return the node's shape with the `changed` nodes replaced, and with `through_aliases` their aliases too."""
    if node in changed:
        return changed[node]
    if isinstance(node, Alias):
        return shape(node.target, changed if through_aliases else {}, through_aliases=through_aliases)
    if isinstance(node, Collection):
        return type(node), [shape(child, changed, through_aliases=through_aliases) for child in node.children]
    return repr(Field(node, _NOWHERE, []).plain())


def shape_of(value: Value) -> Shape:
    if isinstance(value, abc.Mapping):
        return Mapping, [shape_of(part) for pair in value.items() for part in pair]
    if isinstance(value, abc.Sequence) and not isinstance(value, str):
        return Sequence, [shape_of(item) for item in value]
    return repr(value)
