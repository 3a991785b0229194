"""Typed readers over YAML nodes, decoding as fullsend does: by what the field must be."""

import re
from collections.abc import Collection
from typing import Any, NamedTuple

from resolver.problems import Position, SendlockError, error
from resolver.yamltext import nodes

_TRUE, _FALSE = ("true", "True", "TRUE"), ("false", "False", "FALSE")
_YES = ("y", "Y", "yes", "Yes", "YES", "on", "On", "ON")
_NO = ("n", "N", "no", "No", "NO", "off", "Off", "OFF")
_DECIMAL = r"[-+]?(\.[0-9]+|[0-9]{1,30}(\.[0-9]*)?)([eE][-+]?[0-9]{1,2})?"


class UnknownKey(NamedTuple):
    """A key that fullsend silently ignores."""

    key: str
    at: Position
    known: tuple[str, ...]

    @property
    def is_for_anchors(self) -> bool:
        """Whether the key has a prefix that people give to keys that only hold YAML anchors."""
        return self.key.startswith(("x-", "_", "."))


class Field:
    """A YAML node with its position. An absent field and a null one both read as empty."""

    __slots__ = ("at", "node", "unknown")

    def __init__(self, node: nodes.Node | None, at: Position, unknown: list[UnknownKey]) -> None:
        node = node.target if isinstance(node, nodes.Alias) else node
        self.node = None if isinstance(node, nodes.Scalar) and node.is_null else node
        self.at = at
        self.unknown = unknown
        """The whole document's unknown keys, collected as its mappings are read."""

    @classmethod
    def parse(cls, data: bytes, file: str, *, first_line: int = 1, single: bool = False, large: bool = False) -> Field:
        root = nodes.parse(data, file, first_line=first_line, single=single, large=large)
        return cls(root, Position(file, first_line), [])

    def __bool__(self) -> bool:
        return self.node is not None

    @property
    def is_mapping(self) -> bool:
        return isinstance(self.node, nodes.Mapping)

    @property
    def is_list(self) -> bool:
        return isinstance(self.node, nodes.Sequence)

    def wrong_type(self, expected: str) -> SendlockError:
        found = (
            repr(self.node.text) if isinstance(self.node, nodes.Scalar) else "a list" if self.is_list else "a mapping"
        )
        return error(
            "wrong-type", f"expected {expected}, found {found}", self.at, hint=self.hint(f"write {expected} here")
        )

    def hint(self, usual: str) -> str:
        """Return the `usual` hint, unless a non-breaking space after a colon has turned a mapping into text."""
        is_pasted = isinstance(self.node, nodes.Scalar) and ":\xa0" in self.node.text
        return "write a space in place of the non-breaking space after the colon" if is_pasted else usual

    def text(self) -> str:
        if self.node is None:
            return ""
        if not isinstance(self.node, nodes.Scalar):
            raise self.wrong_type("a string")
        return self.node.text

    def flag(self) -> bool:
        if self.node is None:
            return False
        if isinstance(self.node, nodes.Scalar):
            text = self.node.text
            if text in _YES or text in _NO or (self.node.is_plain and (text in _TRUE or text in _FALSE)):
                return text in _YES or text in _TRUE
        raise self.wrong_type("true or false")

    def number(self) -> int | float:
        number = _number(self.node) if isinstance(self.node, nodes.Scalar) else None if self.node else 0
        if number is None:
            raise self.wrong_type("a number")
        return number

    def integer(self) -> int:
        return int(self.number())

    def items(self) -> list[Field]:
        """A list's items. Null ones are dropped, which shifts the indexes of the rest."""
        if self.node is None:
            return []
        if not isinstance(self.node, nodes.Sequence):
            raise self.wrong_type("a list")
        file, name = self.at.file, self.at.field
        items: list[Field] = []
        for child in self.node.children:
            if item := Field(child, Position(file, child.line, f"{name}[{len(items)}]"), self.unknown):
                items.append(item)
        return items

    def texts(self) -> tuple[str, ...]:
        return tuple(item.text() for item in self.items())

    def mapping(self, known: Collection[str] | None = None, *, repeats: bool = False) -> Fields:
        """A mapping's values by key. Keys outside `known` are left out and noted in `unknown`."""
        fields = Fields(self)
        if self.node is None:
            return fields
        if not isinstance(self.node, nodes.Mapping):
            raise self.wrong_type("a mapping")
        merged: list[Field] = []
        for key_node, value_node in self.node.pairs:
            written = key_node.target if isinstance(key_node, nodes.Alias) else key_node
            if not isinstance(written, nodes.Scalar):
                raise Field(written, self.at._replace(line=written.line), self.unknown).wrong_type(
                    "a string as the key"
                )
            key = written.text
            value = fields.child(key, value_node, key_node.line)
            if key == "<<" and written.is_plain:
                merged += value.items() if value.is_list else [value]
            elif key in fields and not repeats:
                message = f'mapping key "{key}" already defined at line {fields[key].at.line}'
                raise error("duplicate-key", message, value.at, hint="keep one of the two")
            else:
                fields[key] = value
        for source in merged:
            for key, value in source.mapping().items():
                fields.setdefault(key, fields.child(key, value.node, value.at.line))
        if known is not None:
            for key in [key for key in fields if key not in known]:
                self.unknown.append(UnknownKey(key, fields.pop(key).at, tuple(known)))
        return fields

    def text_map(self) -> dict[str, str]:
        return {key: value.text() for key, value in self.mapping().items()}

    def plain(self, *, typed: bool = True) -> Any:
        """Return the value as dictionaries, lists and scalars. Unless `typed`, numbers and booleans stay text."""
        if isinstance(self.node, nodes.Mapping):
            return {key: value.plain(typed=typed) for key, value in self.mapping().items()}
        if isinstance(self.node, nodes.Sequence):
            return [Field(child, self.at, self.unknown).plain(typed=typed) for child in self.node.children]
        if not isinstance(self.node, nodes.Scalar):
            return None
        text = self.node.text
        if not typed or not self.node.is_plain:
            return text
        number = _number(self.node)
        return text in _TRUE if text in _TRUE + _FALSE else text if number is None else number


class Fields(dict[str, Field]):
    """A mapping's fields. Asking for an absent key gives an empty field."""

    def __init__(self, parent: Field) -> None:
        self._parent = parent

    def __missing__(self, key: str) -> Field:
        return self.child(key, None, self._parent.at.line)

    def child(self, key: str, node: nodes.Node | None, line: int) -> Field:
        file, name = self._parent.at.file, self._parent.at.field
        return Field(node, Position(file, line, f"{name}.{key}" if name else key), self._parent.unknown)


def _number(node: nodes.Scalar) -> int | float | None:
    text = node.text.replace("_", "")
    if not node.is_plain or node.text.startswith("_"):
        return None
    if re.fullmatch(r"[-+]?0[0-7]{1,22}", text):
        return int(text, 8)
    if re.fullmatch(r"[-+]?(0|[1-9][0-9]{0,18}|0[xX][0-9a-fA-F]{1,16}|0[oO][0-7]{1,22}|0[bB][01]{1,64})", text):
        return int(text, 0)
    return float(text) if re.fullmatch(_DECIMAL, text) else None
