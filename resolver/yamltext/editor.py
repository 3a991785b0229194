"""Editing the user's YAML in place, keeping every byte outside the changed entry.

Each edit is parsed again and compared with the values that it should give. If they differ, it is refused and the text
stays as it was.
"""

from collections import abc
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from resolver.problems import Position, SendlockError, error
from resolver.yamltext import nodes, splices
from resolver.yamltext.fields import Field
from resolver.yamltext.layout import TextLayout, newline_of, width
from resolver.yamltext.nodes import Alias, Collection, Mapping, Node, Scalar, Sequence
from resolver.yamltext.replacing import Replacement, Strings, target_of
from resolver.yamltext.spelling import Value
from resolver.yamltext.splices import Splice

type Shape = "str | tuple[type[Node], list[Shape]]"
"""A document's values without their spelling, by which an edit is checked."""

_NOWHERE = Position("")


type Path = abc.Sequence[str | int]
"""Keys and list indexes. An index counts null items too, unlike `Field.items`."""


_BOM = "\ufeff"


class Paths(NamedTuple):
    """Follows a path of keys and indexes through one document."""

    root: Node | None
    file: str

    def existing(self, path: Path) -> Node:
        parent, child, rest = self.follow(path)
        if parent is None or child is None or rest:
            raise self.refusal("it is not there", path, parent)
        return parent.children[child]

    def follow(self, path: Path) -> tuple[Collection | None, int | None, Path]:
        """The last collection on the way, its child that the path enters (None if absent), and the keys left over."""
        parent: Collection | None = None
        node, child = self.root, None
        for depth, key in enumerate(path):
            if not self.field(node):
                return parent, child, path[depth:]
            if isinstance(key, int) and isinstance(node, Sequence):
                parent, child = node, key if 0 <= key < len(node.children) else None
            elif isinstance(key, str) and isinstance(node, Mapping):
                names = [name.text if isinstance(name, Scalar) else None for name in node.children[::2]]
                parent, child = node, names.index(key) * 2 + 1 if key in names else None
            else:
                raise self.cannot_enter(node, "a list" if isinstance(key, int) else "a mapping", path)
            if child is None:
                self.require_unmerged(parent, path[depth:-1], path)
                return parent, None, path[depth:]
            node = parent.children[child]
        return parent, child, ()

    def field(self, node: Node | None) -> Field:
        return Field(node, Position(self.file, node.line if node else 0), [])

    def key(self, key: str | int, path: Path) -> str:
        if isinstance(key, int):
            raise self.refusal(f"the list has no item {key}", path, None)
        return key

    def require_unmerged(self, parent: Collection | None, rest: Path, path: Path) -> None:
        if rest and isinstance(parent, Mapping) and rest[0] in self.field(parent).mapping(repeats=True):
            raise self.refusal(f'"{rest[0]}" is shared through `<<` or an alias', path, parent)

    def cannot_enter(self, node: Node | None, expected: str, path: Path) -> SendlockError:
        reason = f"it is shared through the alias *{node.anchor}" if isinstance(node, Alias) else f"expected {expected}"
        return self.refusal(reason, path, node)

    def refusal(self, reason: str, path: Path, node: Node | None) -> SendlockError:
        field = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in path).removeprefix(".")
        hint = "make the change by hand, or write the entry out in plain block style and run the command again"
        at = Position(self.file, node.line if node else 0, field)
        return error("cannot-edit", f"cannot edit this in place: {reason}", at, hint=hint)


class _Edit(NamedTuple):
    ways: list[list[Splice]]
    """The ways to make the edit, from the least intrusive to the surest."""
    changed: dict[Node | None, Shape]
    """The new shape of each changed node. The key None stands for the root of an empty document."""
    path: Path
    node: Node | None


class Editor:
    """The editor of one file's text. Empty `data` is a new file; `file` names it in errors."""

    def __init__(self, data: bytes, file: str) -> None:
        self.file = file
        try:
            text = data.decode()
        except UnicodeDecodeError as failure:
            at = Position(file, data.count(b"\n", 0, failure.start) + 1)
            raise error("invalid-yaml", "the file is not UTF-8", at, hint="save the file as UTF-8") from None
        self._mark = _BOM if text.startswith(_BOM) else ""
        text = text.removeprefix(_BOM)
        # A missing final line break is added while editing, so that no edit needs a special case for it.
        self._lent = newline_of(text) if text and text[-1] not in "\r\n" else ""
        self._layout = self._parse(text + self._lent)
        self._pending: list[_Edit] | None = None

    @property
    def data(self) -> bytes:
        text = self._layout.text
        return (self._mark + (text.removesuffix("\n").removesuffix("\r") if self._lent else text)).encode()

    @property
    def root(self) -> Field:
        """The document as it now stands."""
        return Field(self._layout.root, Position(self.file, 1), [])

    @property
    def _paths(self) -> Paths:
        return Paths(self._layout.root, self.file)

    @contextmanager
    def together(self) -> Iterator[None]:
        """Hold edits back, then make all or none, parsing once. Each must be to a different entry."""
        edits: list[_Edit] = []
        self._pending = edits
        try:
            yield
        finally:
            self._pending = None
        self._commit(edits)

    def set(self, path: Path, value: Value) -> None:
        """Give `path` a value, creating the mappings that lead to it."""
        parent, child, rest = self._paths.follow(path)
        for key in reversed(rest if child is not None or parent is None else rest[1:]):
            value = {self._paths.key(key, path): value}
        if parent is None:
            self._edit([splices.begin(self._layout, value)], {self._layout.root: shape_of(value)}, path, None)
        elif child is None:
            self._add(parent, self._paths.key(rest[0], path), [value], path)
        elif shape(node := parent.children[child]) != shape_of(value):
            self._edit(splices.replace(self._layout, parent, child, value), {node: shape_of(value)}, path, node)

    def append(self, path: Path, *items: Value) -> None:
        """Add to the list at `path`, creating the list if it is absent or null."""
        parent, child, rest = self._paths.follow(path)
        node = parent.children[child] if parent and child is not None and not rest else None
        if isinstance(node, Sequence):
            self._add(node, None, list(items), path)
        elif self._paths.field(node):
            raise self._paths.cannot_enter(node, "a list", path)
        else:
            self._paths.require_unmerged(parent if child is None else None, rest, path)
            self.set(path, items)

    def remove(self, path: Path) -> None:
        """Drop a key or an item. A block collection that loses its last entry becomes null; `[]` and `{}` stay."""
        parent, child, rest = self._paths.follow(path)
        if parent is None or child is None or rest:
            self._paths.require_unmerged(parent if child is None else None, rest, path)
            raise self._paths.refusal("it is not there", path, parent)
        index, size = child // width(parent), width(parent)
        kept = [shape(node) for node in parent.children[: index * size] + parent.children[child + 1 :]]
        left = (type(parent), kept) if kept or parent.flow else shape_of(None)
        self._edit(splices.drop(self._layout, parent, index), {parent: left}, path, parent.children[child])

    def wrap(self, path: Path, key: str) -> None:
        """Turn the list item at `path` into a mapping that has it as the value of `key`."""
        parent, child, rest = self._paths.follow(path)
        if not isinstance(parent, Sequence) or child is None or rest:
            raise self._paths.refusal("it is not an item of a list", path, parent)
        node = parent.children[child]
        self._edit([splices.wrap(parent, node, key)], {node: (Mapping, [repr(key), shape(node)])}, path, node)

    def replace_text(self, line: int, old: str, new: str, comment: Callable[[str], str] | None = None) -> None:
        self.replace_texts([Replacement(line, old, new, comment)])

    def replace_texts(self, changes: Iterable[Replacement]) -> None:
        """Make all of these changes or none, parsing once. An alias is followed, so all users of its anchor change."""
        strings = Strings(self._layout)
        edits = []
        changed: dict[Node, Shape] = {}
        for change in changes:
            at, hint = Position(self.file, change.line), "change it by hand"
            if (written := strings.claim(change)) is None:
                raise error("cannot-edit", f'cannot find "{change.old}"', at, hint=hint)
            if changed.setdefault(node := target_of(written), shape_of(change.new)) != shape_of(change.new):
                raise error("cannot-edit", "an alias shares this value, and needs another", at, hint=hint)
            edits.append(_Edit(list(strings.ways(written, change)), {node: changed[node]}, (), node))
        self._commit(edits, through_aliases=True)

    def clear(self, path: Path, spelling: str) -> None:
        """Make the value at `path` null, written as `~`, as `null` or as nothing."""
        node = self._paths.existing(path)
        splice = splices.overwrite(self._layout, self._layout.body(node), self._layout.end(node), spelling)
        self._edit([[splice]], {node: shape_of(None)}, path, node)

    def remark(self, path: Path, change: Callable[[str], str]) -> None:
        """Rewrite what follows the value at `path` on its last line. Only comments may change."""
        node = self._paths.existing(path)
        start = self._layout.end(node)
        end = self._layout.line_end(start)
        splice = Splice(start, end, change(self._layout.text[start:end]))
        self._edit([[splice]], {}, path, node)

    def _add(self, parent: Collection, key: str | None, values: list[Value], path: Path) -> None:
        children = [*map(shape, parent.children), *([] if key is None else [repr(key)]), *map(shape_of, values)]
        self._edit([splices.add(self._layout, parent, key, values)], {parent: (type(parent), children)}, path, parent)

    def _edit(
        self, ways: Iterable[list[Splice]], changed: dict[Node | None, Shape], path: Path, node: Node | None
    ) -> None:
        edit = _Edit(list(ways), changed, path, node)
        if self._pending is None:
            self._commit([edit])
        else:
            self._pending.append(edit)

    def _commit(self, edits: list[_Edit], *, through_aliases: bool = False) -> None:
        if not edits:
            return
        changed = {node: new for edit in edits for node, new in edit.changed.items()}
        expected = shape(self._layout.root, changed, through_aliases=through_aliases)
        for rank in (0, -1):
            with suppress(SendlockError, UnicodeEncodeError):
                chosen = [splice for edit in edits for splice in edit.ways[rank]]
                layout = self._parse(splices.apply(self._layout.text, chosen))
                if shape(layout.root) == expected:
                    self._layout = layout
                    return
        path, node = (edits[0].path, edits[0].node) if len(edits) == 1 else ((), None)
        raise self._paths.refusal("other values would change too, as when an alias shares this one", path, node)

    def _parse(self, text: str) -> TextLayout:
        return TextLayout(text, nodes.parse((_BOM + text).encode(), self.file))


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
