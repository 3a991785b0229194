"""Finding the YAML node that an edit is for by its keys and indexes, or refusing the edit with a reason."""

from collections import abc
from typing import NamedTuple

from resolver.manifest.fields import Field
from resolver.manifest.nodes import Alias, Collection, Mapping, Node, Scalar, Sequence
from resolver.problems import Position, SendlockError, error

type Path = abc.Sequence[str | int]
"""Keys and list indexes. An index counts null items too, unlike `Field.items`."""


class Paths(NamedTuple):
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
