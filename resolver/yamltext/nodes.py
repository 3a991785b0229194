"""YAML as nodes that keep their spelling and place.

fullsend decodes by the type of the target field, so `on`, `010` and `1.10` must stay as written until a field asks
for them. Nodes are built from parser events, which also lets us bound nesting and aliases as they arrive.
"""

import re
from typing import Any

from resolver.problems import Position, SendlockError, error

MAX_NESTING = 64
MAX_NODES = 200_000
MAX_ALIASED_NODES = 100_000

# An alias to a long text costs as much as one to many short ones.
_CHARACTERS_PER_NODE = 256
_TOO_DEEP = f"nesting exceeds the limit of {MAX_NESTING} levels"


class Node:
    """A YAML node. `start` and `end` count characters, after any byte-order mark."""

    __slots__ = ("anchor", "end", "line", "start")

    def __init__(self, event: Any, first_line: int) -> None:
        self.line: int = event.start_mark.line + first_line
        self.start: int = event.start_mark.index
        self.end: int = event.end_mark.index
        self.anchor: str | None = event.anchor


class Scalar(Node):
    __slots__ = ("style", "tag", "text")
    text: str
    style: str
    """Empty for a plain scalar, else the quote or block character."""
    tag: str | None

    @property
    def is_plain(self) -> bool:
        """Whether the text's own form decides its type."""
        return not self.style and self.tag != "tag:yaml.org,2002:str"

    @property
    def is_null(self) -> bool:
        return self.text in ("", "~", "null", "Null", "NULL") and self.is_plain


class Collection(Node):
    __slots__ = ("children", "flow")
    children: list[Node]
    flow: bool


class Sequence(Collection):
    __slots__ = ()


class Mapping(Collection):
    __slots__ = ()

    @property
    def pairs(self) -> list[tuple[Node, Node]]:
        return list(zip(self.children[::2], self.children[1::2], strict=True))


class Alias(Node):
    __slots__ = ("target",)
    target: Node


def parse(data: bytes, file: str, *, first_line: int = 1, single: bool = False, large: bool = False) -> Node | None:
    """The first document, or None if there is none.

    With `single`, a second document is an error. A `large` file, such as a lock, may hold any number of values.
    """
    import yaml

    if b"<<<<<<< " in data and (marker := re.search(rb"(?m)^<{7} ", data)):
        at = Position(file, data.count(b"\n", 0, marker.start()) + first_line)
        hint = "keep the lines that you want, and delete git's markers"
        raise error("merge-conflict", "the file holds an unresolved merge", at, hint=hint)
    parser = yaml.CBaseLoader(data)
    try:
        root = _compose(parser, file, first_line, large)
        if single and root is not None:
            parser.get_event()
            if isinstance(event := parser.get_event(), yaml.DocumentStartEvent):
                at = Position(file, event.start_mark.line + first_line if event.start_mark else 0)
                raise error("invalid-yaml", "the file holds more than one YAML document", at, hint="keep only one")
        return root
    except yaml.MarkedYAMLError as failure:
        mark = failure.problem_mark or failure.context_mark
        began = (
            f" ({failure.context} from line {failure.context_mark.line + first_line})" if failure.context_mark else ""
        )
        at = Position(file, mark.line + first_line if mark else 0)
        if "nesting depth" in str(failure.problem):
            # libyaml looks ahead, and may meet its own limit before we have seen ours.
            raise _too_much(_TOO_DEEP, file, at.line) from None
        raise error(
            "invalid-yaml", f"invalid YAML: {failure.problem}{began}", at, hint=_hint(data, first_line)
        ) from None
    except (yaml.YAMLError, UnicodeError) as failure:
        at = Position(file, data.count(b"\n", 0, getattr(failure, "position", 0)) + first_line)
        message = f"invalid YAML: {getattr(failure, 'reason', failure)}"
        raise error("invalid-yaml", message, at, hint="save the file as UTF-8, without control characters") from None
    finally:
        parser.dispose()


def _hint(data: bytes, first_line: int) -> str:
    """Return a hint for a syntax error, naming any invisible cause such as a tab."""
    for pattern, cause in ((rb"(?m)^ *+\t", "tab"), (rb"(?m)(?:^ *+-?|:)\xc2\xa0", "non-breaking space")):
        if found := re.search(pattern, data):
            line = data.count(b"\n", 0, found.start()) + first_line
            return f"write spaces in place of the {cause} on line {line}"
    return "check the indentation and brackets, and quote any value that holds `: ` or starts with a symbol"


def _compose(parser: Any, file: str, first_line: int, large: bool) -> Node | None:
    import yaml

    anchors: dict[str, tuple[Node, int, int]] = {}
    # Each open collection, with the node count at its start and the height reached inside it so far.
    stack: list[tuple[Collection, int]] = []
    heights: list[int] = []
    count = aliased = 0
    node: Node
    while True:
        event = parser.get_event()
        kind, size, height = type(event), 1, 0
        if kind is yaml.ScalarEvent:
            node = scalar = Scalar(event, first_line)
            scalar.text, scalar.style, scalar.tag = event.value, event.style or "", event.tag
            size += len(scalar.text) // _CHARACTERS_PER_NODE
            count += size
        elif kind is yaml.MappingStartEvent or kind is yaml.SequenceStartEvent:
            opened = (Mapping if kind is yaml.MappingStartEvent else Sequence)(event, first_line)
            opened.children, opened.flow = [], bool(event.flow_style)
            stack.append((opened, count))
            heights.append(0)
            count += 1
            if len(stack) > MAX_NESTING:
                raise _too_much(_TOO_DEEP, file, opened.line)
            continue
        elif kind is yaml.MappingEndEvent or kind is yaml.SequenceEndEvent:
            closed, began = stack.pop()
            closed.end = event.end_mark.index if closed.flow else closed.children[-1].end
            node, size, height = closed, count - began, heights.pop() + 1
        elif kind is yaml.AliasEvent:
            node = alias = Alias(event, first_line)
            if event.anchor not in anchors:
                message = f"invalid YAML: the alias *{event.anchor} has no finished anchor before it"
                raise error("invalid-yaml", message, Position(file, node.line), hint="define the anchor first")
            alias.target, size, height = anchors[event.anchor]
            count, aliased = count + size, aliased + size
            if aliased > MAX_ALIASED_NODES:
                raise _too_much(f"aliases expand past the limit of {MAX_ALIASED_NODES:,} values", file, node.line)
            if len(stack) + height > MAX_NESTING:
                raise _too_much(_TOO_DEEP, file, node.line)
        elif kind is yaml.StreamEndEvent:
            return None
        else:
            continue
        if node.anchor and kind is not yaml.AliasEvent:
            anchors[node.anchor] = node, size, height
        if count > MAX_NODES and not large:
            raise _too_much(f"exceeds the limit of {MAX_NODES:,} values", file, node.line)
        if not stack:
            return node
        stack[-1][0].children.append(node)
        if height > heights[-1]:
            heights[-1] = height


def _too_much(message: str, file: str, line: int) -> SendlockError:
    return error("limit-exceeded", f"YAML {message}", Position(file, line), hint="make the file simpler")
