"""Finding a string in a YAML document by its value, and working out the splices that replace it."""

from bisect import bisect_left
from collections.abc import Callable, Iterator
from typing import NamedTuple

from resolver.yamltext import splices
from resolver.yamltext.layout import TextLayout, descend
from resolver.yamltext.nodes import Alias, Collection, Node, Scalar
from resolver.yamltext.splices import Splice


class Replacement(NamedTuple):
    """A new text for the first value or key that equals `old` and starts on or after `line`."""

    line: int
    old: str
    new: str
    comment: Callable[[str], str] | None = None
    """Given what follows the `#` of the line's trailing comment, or "" for none, returns what is to stand there."""


class Strings:
    """A document's strings as they are written: as scalars, or as aliases of those."""

    def __init__(self, layout: TextLayout) -> None:
        self._layout = layout
        self._written: dict[str, list[Node]] = {}
        self._places: dict[Node, tuple[Collection, int]] = {}
        self._noted: set[int] = set()
        for node in descend(layout.root):
            if isinstance(node, Collection):
                self._places |= {child: (node, index) for index, child in enumerate(node.children)}
            elif isinstance(scalar := target_of(node), Scalar) and node in self._places:
                self._written.setdefault(scalar.text, []).append(node)

    def claim(self, change: Replacement) -> Node | None:
        """Return the node that `change` is for. Each is returned once, since a line may hold the same string twice."""
        candidates = self._written.get(change.old, [])
        index = bisect_left(candidates, change.line, key=lambda node: node.line)
        return candidates.pop(index) if index < len(candidates) else None

    def ways(self, written: Node, change: Replacement) -> Iterator[list[Splice]]:
        """Yield ways to replace the string, as `splices.replace` does, with the comments of its anchor and alias."""
        node = target_of(written)
        notes = [note for each in (node, written) if change.comment and (note := self._note(each, change.comment))]
        for way in splices.replace(self._layout, *self._places[node], change.new):
            yield way + [note for note in notes if all(s.end <= note.start or note.end <= s.start for s in way)]

    def _note(self, node: Node, comment: Callable[[str], str]) -> Splice | None:
        """Return the splice that rewrites the line's comment. Where strings share a line, the first change wins."""
        span = self._layout.comment(node)
        end = span[1] if span else self._layout.room_for_comment(node)
        old = self._layout.text[slice(*span)] if span else ""
        if end is None or end in self._noted or (new := comment(old)) == old:
            return None
        self._noted.add(end)
        return Splice(*span, new) if span else Splice(end, end, f"  #{new}")


def target_of(node: Node) -> Node:
    return node.target if isinstance(node, Alias) else node
