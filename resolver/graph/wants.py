"""How the graph asks for remote content: it yields wants, and is sent an answer for each."""

from collections.abc import Generator, Sequence
from typing import Literal, NamedTuple

from lockfiles.model import TREE_KINDS, Kind
from resolver.content import Content
from resolver.manifest.urls import split_pin
from resolver.problems import Position, Problem

Role = Literal[
    "agent", "policy", "script", "skill", "override", "plugin", "profile", "provider",
    "dependency", "skill-policy", "other",
]  # fmt: skip
"""What a resource is used as. A SKILL.md names a `dependency` or a `skill-policy`, and a harness names the rest."""

_KINDS: dict[Role, Kind] = {"skill": "skill", "dependency": "skill", "plugin": "plugin", "script": "scripts"}


def kind_of(role: Role) -> Kind:
    return _KINDS.get(role, "file")


class Want(NamedTuple):
    """A request for one remote file or folder."""

    url: str
    is_tree: bool
    pin: str = ""
    """The digest that the user expects. A file that a remote harness names by relative path has none."""

    @property
    def key(self) -> tuple[str, bool]:
        """The resource that is wanted, whatever the pin. One URL can name both a file and a folder."""
        return self.url, self.is_tree


type Steps[T] = Generator[Sequence[Want], Sequence[Content | Problem], T]


class Use(NamedTuple):
    """One field's reference to a resource."""

    want: Want
    kind: Kind
    at: Position
    parent: str
    """The file that holds the field: a relative path, or a resource's URL."""
    label: str
    url: str
    type: str
    """`label`, `url` and `type` are written to `lock.yaml`, where the URL of a folder may name a file inside it."""
    role: Role = "other"
    is_conditional: bool = False
    """Whether a remote harness names the resource by relative path in a `forge:` block or an overlay."""

    @classmethod
    def pinned(cls, written: str, kind: Kind, at: Position, parent: str, label: str, role: Role = "other") -> Use:
        url, pin = split_pin(written)
        is_tree = kind in TREE_KINDS
        return cls(Want(url, is_tree, pin), kind, at, parent, label, url, "directory" if is_tree else "file", role)
