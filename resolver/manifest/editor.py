"""Editing the user's YAML in place, keeping every byte outside the changed entry.

Each edit is parsed again and compared with the values that it should give. If they differ, it is refused and the text
stays as it was.
"""

from collections import abc
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import TypeAlias

from resolver.manifest import nodes, splices
from resolver.manifest.fields import Field
from resolver.manifest.layout import Layout, descend, newline_of, width
from resolver.manifest.nodes import Alias, Collection, Mapping, Node, Scalar, Sequence
from resolver.manifest.spelling import Value
from resolver.manifest.splices import Splice
from resolver.problems import Position, SendlockError, error

Path: TypeAlias = abc.Sequence[str | int]
"""Keys and list indexes. An index counts null items too, unlike `Field.items`."""

_Shape: TypeAlias = "str | tuple[type[Node], list[_Shape]]"
_BOM = "\ufeff"
_NULL = repr(None)


class Editor:
    """One file's text. Empty `data` is a new file; `file` names it in errors."""

    def __init__(self, data: bytes, file: str) -> None:
        self.file = file
        try:
            text = data.decode()
        except UnicodeDecodeError as failure:
            at = Position(file, data.count(b"\n", 0, failure.start) + 1)
            raise error("invalid-yaml", "the file is not UTF-8", at, hint="save the file as UTF-8") from None
        self._mark = _BOM if text.startswith(_BOM) else ""
        text = text.removeprefix(_BOM)
        # Lending the last line a break spares every edit a special case.
        self._lent = newline_of(text) if text and text[-1] not in "\r\n" else ""
        self._layout = self._parse(text + self._lent)

    @property
    def data(self) -> bytes:
        text = self._layout.text
        return (self._mark + (text.removesuffix("\n").removesuffix("\r") if self._lent else text)).encode()

    @property
    def root(self) -> Field:
        """The document as it now stands."""
        return Field(self._layout.root, Position(self.file, 1), [])

    def set(self, path: Path, value: Value) -> None:
        """Give `path` a value, creating the mappings that lead to it."""
        parent, child, rest = self._follow(path)
        for key in reversed(rest if child is not None or parent is None else rest[1:]):
            value = {self._key(key, path): value}
        if parent is None:
            self._commit([splices.begin(self._layout, value)], _shape_of(value), path, None)
        elif child is None:
            self._add(parent, self._key(rest[0], path), value, path)
        else:
            node = parent.children[child]
            expected = _shape(self._layout.root, {node: _shape_of(value)})
            if expected != _shape(self._layout.root, {}):
                self._commit(splices.replace(self._layout, parent, child, value), expected, path, node)

    def append(self, path: Path, item: Value) -> None:
        """Add an item to the list at `path`, creating the list if it is absent or null."""
        parent, child, rest = self._follow(path)
        node = parent.children[child] if parent and child is not None and not rest else None
        if isinstance(node, Sequence):
            self._add(node, None, item, path)
        elif self._field(node):
            raise self._cannot_enter(node, "a list", path)
        else:
            self._require_unmerged(parent if child is None else None, rest, path)
            self.set(path, [item])

    def remove(self, path: Path) -> None:
        """Drop a key or an item. A block collection that loses its last entry becomes null; `[]` and `{}` stay."""
        parent, child, rest = self._follow(path)
        if parent is None or child is None or rest:
            self._require_unmerged(parent if child is None else None, rest, path)
            raise self._refusal("it is not there", path, parent)
        index, size = child // width(parent), width(parent)
        kept = [_shape(node, {}) for node in parent.children[: index * size] + parent.children[child + 1 :]]
        expected = _shape(self._layout.root, {parent: (type(parent), kept) if kept or parent.flow else _NULL})
        self._commit([splices.drop(self._layout, parent, index)], expected, path, parent.children[child])

    def wrap(self, path: Path, key: str) -> None:
        """Turn the list item at `path` into a mapping that has it as the value of `key`."""
        parent, child, rest = self._follow(path)
        if not isinstance(parent, Sequence) or child is None or rest:
            raise self._refusal("it is not an item of a list", path, parent)
        node = parent.children[child]
        expected = _shape(self._layout.root, {node: (Mapping, [repr(key), _shape(node, {})])})
        self._commit([splices.wrap(parent, node, key)], expected, path, node)

    def replace_text(self, line: int, old: str, new: str, comment: Callable[[str], str] | None = None) -> None:
        """Replace the first value or key that reads `old` and starts on or after `line`.

        An alias is followed, so all users of its anchor change. `comment` is given what follows the `#` of the line's
        trailing comment, if it has one, and returns what is to stand there.
        """
        layout = self._layout
        for written in descend(layout.root):
            node = written.target if isinstance(written, Alias) else written
            if written.line >= line and isinstance(node, Scalar) and node.text == old:
                break
        else:
            raise error("cannot-edit", f'cannot find "{old}"', Position(self.file, line), hint="change it by hand")
        parents = (other for other in descend(layout.root) if isinstance(other, Collection))
        parent = next((other for other in parents if node in other.children), None)
        ways = splices.replace(layout, parent, parent.children.index(node), new) if parent else ()
        spans = {span for span in map(layout.comment, (node, written)) if span}
        notes = [Splice(start, end, comment(layout.text[start:end])) for start, end in spans] if comment else []
        expected = _shape(layout.root, {node: repr(new)}, through_aliases=True)
        self._commit((way + [note for note in notes if _is_clear(note, way)] for way in ways), expected, (), node)

    def remark(self, path: Path, change: Callable[[str], str]) -> None:
        """Rewrite what follows the value at `path` on its last line, which is blank or a comment."""
        parent, child, rest = self._follow(path)
        if parent is None or child is None or rest:
            raise self._refusal("it is not there", path, parent)
        start = self._layout.end(parent.children[child])
        end = self._layout.line_end(start)
        splice = Splice(start, end, change(self._layout.text[start:end]))
        self._commit([[splice]], _shape(self._layout.root, {}), path, parent.children[child])

    def _follow(self, path: Path) -> tuple[Collection | None, int | None, Path]:
        """The last collection on the way, its child that the path enters (None if absent), and the keys left over."""
        parent: Collection | None = None
        node, child = self._layout.root, None
        for depth, key in enumerate(path):
            if not self._field(node):
                return parent, child, path[depth:]
            if isinstance(key, int) and isinstance(node, Sequence):
                parent, child = node, key if 0 <= key < len(node.children) else None
            elif isinstance(key, str) and isinstance(node, Mapping):
                names = [name.text if isinstance(name, Scalar) else None for name in node.children[::2]]
                parent, child = node, names.index(key) * 2 + 1 if key in names else None
            else:
                raise self._cannot_enter(node, "a list" if isinstance(key, int) else "a mapping", path)
            if child is None:
                self._require_unmerged(parent, path[depth:-1], path)
                return parent, None, path[depth:]
            node = parent.children[child]
        return parent, child, ()

    def _add(self, parent: Collection, key: str | None, value: Value, path: Path) -> None:
        children = [*(_shape(node, {}) for node in parent.children), *([] if key is None else [repr(key)])]
        expected = _shape(self._layout.root, {parent: (type(parent), [*children, _shape_of(value)])})
        self._commit([splices.add(self._layout, parent, key, value)], expected, path, parent)

    def _commit(self, ways: Iterable[list[Splice]], expected: _Shape, path: Path, node: Node | None) -> None:
        for way in ways:
            with suppress(SendlockError, UnicodeEncodeError):
                layout = self._parse(splices.apply(self._layout.text, way))
                if _shape(layout.root, {}) == expected:
                    self._layout = layout
                    return
        raise self._refusal("other values would change too, as when an alias shares this one", path, node)

    def _parse(self, text: str) -> Layout:
        return Layout(text, nodes.parse((_BOM + text).encode(), self.file))

    def _field(self, node: Node | None) -> Field:
        return Field(node, Position(self.file, node.line if node else 0), [])

    def _key(self, key: str | int, path: Path) -> str:
        if isinstance(key, int):
            raise self._refusal(f"the list has no item {key}", path, None)
        return key

    def _require_unmerged(self, parent: Collection | None, rest: Path, path: Path) -> None:
        if rest and isinstance(parent, Mapping) and rest[0] in self._field(parent).mapping(repeats=True):
            raise self._refusal(f'"{rest[0]}" is shared through `<<` or an alias', path, parent)

    def _cannot_enter(self, node: Node | None, expected: str, path: Path) -> SendlockError:
        reason = f"it is shared through the alias *{node.anchor}" if isinstance(node, Alias) else f"expected {expected}"
        return self._refusal(reason, path, node)

    def _refusal(self, reason: str, path: Path, node: Node | None) -> SendlockError:
        field = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in path).removeprefix(".")
        hint = "make the change by hand, or write the entry out in plain block style and run the command again"
        at = Position(self.file, node.line if node else 0, field)
        return error("cannot-edit", f"cannot edit this in place: {reason}", at, hint=hint)


def _is_clear(note: Splice, way: list[Splice]) -> bool:
    return all(splice.end <= note.start or note.end <= splice.start for splice in way)


def _shape(node: Node | None, changed: abc.Mapping[Node, _Shape], *, through_aliases: bool = False) -> _Shape:
    """What a node means, in a form to compare, with the `changed` nodes replaced."""
    if node and node in changed:
        return changed[node]
    if isinstance(node, Alias):
        return _shape(node.target, changed if through_aliases else {}, through_aliases=through_aliases)
    if isinstance(node, Collection):
        return type(node), [_shape(child, changed, through_aliases=through_aliases) for child in node.children]
    return repr(Field(node, Position(""), []).plain())


def _shape_of(value: Value) -> _Shape:
    if isinstance(value, abc.Mapping):
        return Mapping, [_shape_of(part) for pair in value.items() for part in pair]
    if isinstance(value, abc.Sequence) and not isinstance(value, str):
        return Sequence, [_shape_of(item) for item in value]
    return repr(value)
