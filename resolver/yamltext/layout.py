"""The positions of lines, dashes, commas and comments in a YAML text, which the nodes do not record."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from functools import cached_property

from resolver.yamltext.nodes import Collection, Mapping, Node, Scalar, Sequence
from resolver.yamltext.spelling import Indents

_BREAK = re.compile(r"\r\n?|\n")
_GAP = re.compile(r"(?:\s|#[^\r\n]*)*")
_PROPERTIES = re.compile(r"(?:[&!][^\s\[\]{},]*(?:\s|#[^\r\n]*)*)*")
_COMMENT_LINE = re.compile(r"( *)#[^\r\n]*(?:\r\n?|\n)")
_COMMENT = re.compile(r"(?<=[ \t])#")


def descend(node: Node | None) -> Iterator[Node]:
    """The node and all that is written inside it, in the order of the text."""
    if node:
        yield node
    for child in node.children if isinstance(node, Collection) else ():
        yield from descend(child)


def is_block_scalar(node: Node) -> bool:
    return isinstance(node, Scalar) and node.style in ("|", ">")


def width(parent: Collection) -> int:
    """How many children make one entry."""
    return 2 if isinstance(parent, Mapping) else 1


def newline_of(text: str) -> str:
    found = _BREAK.search(text)
    return found[0] if found else "\n"


class TextLayout:
    """Finds offsets in `text`, which is empty or ends in a line break."""

    def __init__(self, text: str, root: Node | None) -> None:
        self.text, self.root, self.newline = text, root, newline_of(text)

    def line_start(self, offset: int) -> int:
        return max(self.text.rfind("\n", 0, offset), self.text.rfind("\r", 0, offset)) + 1

    def line_end(self, offset: int) -> int:
        found = _BREAK.search(self.text, offset)
        return found.start() if found else len(self.text)

    def next_line(self, offset: int) -> int:
        found = _BREAK.search(self.text, offset)
        return found.end() if found else len(self.text)

    def column(self, offset: int) -> int:
        return offset - self.line_start(offset)

    def token(self, offset: int) -> int:
        """The first offset from here on that is neither blank nor in a comment."""
        return self._skip(_GAP, offset)

    def body(self, node: Node) -> int:
        """Return where the node starts, after its anchor and tag."""
        return min(self._skip(_PROPERTIES, node.start), node.end)

    def _skip(self, pattern: re.Pattern[str], offset: int) -> int:
        found = pattern.match(self.text, offset)
        return found.end() if found else offset

    def end(self, node: Node) -> int:
        """Return where the node ends, before the line breaks that a block scalar takes with it."""
        while isinstance(node, Collection) and not node.flow:
            node = node.children[-1]
        if not is_block_scalar(node):
            return node.end
        if re.match(r"[|>]\d?\+", self.text[self.body(node) : node.end]):
            return len(self.text[: self.line_start(node.end)].removesuffix("\n").removesuffix("\r"))
        return self.line_end(len(self.text[: node.end].rstrip()))

    def entry(self, parent: Collection, index: int) -> tuple[int, int]:
        """Return an entry's span, from its key, dash or first character to the end of its value."""
        first = index * width(parent)
        start = parent.children[first].start
        if isinstance(parent, Sequence) and not parent.flow:
            start = self.token(parent.children[index - 1].end) if index else self.body(parent)
        return start, self.end(parent.children[first + width(parent) - 1])

    def comma(self, offset: int) -> int | None:
        """The comma that follows `offset`, if one does."""
        return token if self.text.startswith(",", token := self.token(offset)) else None

    def starts_line(self, offset: int) -> bool:
        return not self.text[self.line_start(offset) : offset].strip()

    def ends_line(self, offset: int) -> bool:
        return self.token(offset) > self.line_end(offset)

    def after_comments(self, offset: int, column: int) -> int:
        """Return the offset after comment lines indented beyond `column`, which belong to the entry above."""
        while (found := _COMMENT_LINE.match(self.text, offset)) and len(found[1]) > column:
            offset = found.end()
        return offset

    def comment(self, node: Node) -> tuple[int, int] | None:
        """Return the span after the `#` of the comment that trails the node's line."""
        start, end = self._rest_of_line(node)
        found = (mark for mark in _COMMENT.finditer(self.text, start, end) if not self._is_in_scalar(mark.start()))
        return next(((mark.end(), end) for mark in found), None)

    def room_for_comment(self, node: Node) -> int | None:
        """The end of the node's line, unless a scalar runs on past it."""
        end = self._rest_of_line(node)[1]
        return None if self._is_in_scalar(end) else end

    def _rest_of_line(self, node: Node) -> tuple[int, int]:
        start = self.body(node) if is_block_scalar(node) else node.end
        return start, self.line_end(start)

    def _is_in_scalar(self, offset: int) -> bool:
        return bisect_right(self._scalar_edges, offset) % 2 == 1

    @cached_property
    def _scalar_edges(self) -> list[int]:
        """The start and end of each scalar, so an offset inside a scalar has an odd number of these before it."""
        scalars = (node for node in descend(self.root) if isinstance(node, Scalar) and not is_block_scalar(node))
        return [edge for node in scalars for edge in (node.start, node.end)]

    @cached_property
    def indents(self) -> Indents:
        """The file's indentation, taken from its first nested mapping and first nested list."""
        steps: dict[type[Node], int] = {}
        for node in descend(self.root):
            for key, value in node.pairs if isinstance(node, Mapping) else ():
                if isinstance(value, Collection) and not value.flow and type(value) not in steps:
                    steps[type(value)] = self.column(self.entry(value, 0)[0]) - self.column(key.start)
        mapping = steps.get(Mapping) or steps.get(Sequence) or 2
        return Indents(mapping, steps.get(Sequence, mapping))
