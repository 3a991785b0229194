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
from resolver.manifest.layout import Layout, newline_of, width
from resolver.manifest.nodes import Alias, Collection, Mapping, Node, Scalar, Sequence
from resolver.manifest.replacing import Replacement, Strings, target_of
from resolver.manifest.shapes import Shape, shape, shape_of
from resolver.manifest.spelling import Value
from resolver.manifest.splices import Splice
from resolver.problems import Position, SendlockError, error

Path: TypeAlias = abc.Sequence[str | int]
"""Keys and list indexes. An index counts null items too, unlike `Field.items`."""

_BOM = "\ufeff"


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
            self._commit([splices.begin(self._layout, value)], shape_of(value), path, None)
        elif child is None:
            self._add(parent, self._key(rest[0], path), value, path)
        else:
            node = parent.children[child]
            expected = shape(self._layout.root, {node: shape_of(value)})
            if expected != shape(self._layout.root):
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
        kept = [shape(node) for node in parent.children[: index * size] + parent.children[child + 1 :]]
        expected = shape(self._layout.root, {parent: (type(parent), kept) if kept or parent.flow else shape_of(None)})
        self._commit(splices.drop(self._layout, parent, index), expected, path, parent.children[child])

    def wrap(self, path: Path, key: str) -> None:
        """Turn the list item at `path` into a mapping that has it as the value of `key`."""
        parent, child, rest = self._follow(path)
        if not isinstance(parent, Sequence) or child is None or rest:
            raise self._refusal("it is not an item of a list", path, parent)
        node = parent.children[child]
        expected = shape(self._layout.root, {node: (Mapping, [repr(key), shape(node)])})
        self._commit([splices.wrap(parent, node, key)], expected, path, node)

    def replace_text(self, line: int, old: str, new: str, comment: Callable[[str], str] | None = None) -> None:
        self.replace_texts([Replacement(line, old, new, comment)])

    def replace_texts(self, changes: Iterable[Replacement]) -> None:
        """Make all of these changes or none, parsing once. An alias is followed, so all users of its anchor change."""
        strings = Strings(self._layout)
        ways: list[list[list[Splice]]] = []
        changed: dict[Node, Shape] = {}
        for change in changes:
            at, hint = Position(self.file, change.line), "change it by hand"
            if (written := strings.claim(change)) is None:
                raise error("cannot-edit", f'cannot find "{change.old}"', at, hint=hint)
            if changed.setdefault(target_of(written), shape_of(change.new)) != shape_of(change.new):
                raise error("cannot-edit", "an alias shares this value, and needs another", at, hint=hint)
            ways.append(list(strings.ways(written, change)))
        least_then_surest = ([splice for way in ways for splice in way[rank]] for rank in (0, -1))
        expected = shape(self._layout.root, changed, through_aliases=True)
        self._commit(least_then_surest, expected, (), next(iter(changed), None))

    def clear(self, path: Path, spelling: str) -> None:
        """Make the value at `path` null, written as `~`, as `null` or as nothing."""
        node = self._existing(path)
        splice = splices.overwrite(self._layout, self._layout.body(node), self._layout.end(node), spelling)
        self._commit([[splice]], shape(self._layout.root, {node: shape_of(None)}), path, node)

    def remark(self, path: Path, change: Callable[[str], str]) -> None:
        """Rewrite what follows the value at `path` on its last line. Only comments may change."""
        node = self._existing(path)
        start = self._layout.end(node)
        end = self._layout.line_end(start)
        splice = Splice(start, end, change(self._layout.text[start:end]))
        self._commit([[splice]], shape(self._layout.root), path, node)

    def _existing(self, path: Path) -> Node:
        parent, child, rest = self._follow(path)
        if parent is None or child is None or rest:
            raise self._refusal("it is not there", path, parent)
        return parent.children[child]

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
        children = [*(shape(node) for node in parent.children), *([] if key is None else [repr(key)])]
        expected = shape(self._layout.root, {parent: (type(parent), [*children, shape_of(value)])})
        self._commit([splices.add(self._layout, parent, key, value)], expected, path, parent)

    def _commit(self, ways: Iterable[list[Splice]], expected: Shape, path: Path, node: Node | None) -> None:
        for way in ways:
            with suppress(SendlockError, UnicodeEncodeError):
                layout = self._parse(splices.apply(self._layout.text, way))
                if shape(layout.root) == expected:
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
