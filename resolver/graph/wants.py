"""How the graph asks for remote content: it yields wants, and is sent an answer for each."""

from collections.abc import Generator, Sequence
from typing import NamedTuple, TypeVar

from lockfiles.model import TREE_KINDS, Kind
from resolver.content import Content
from resolver.manifest.urls import split_pin
from resolver.problems import Position, Problem

T = TypeVar("T")


class Want(NamedTuple):
    url: str
    is_tree: bool
    pin: str = ""
    """The digest that the user expects. A file that a remote harness names by relative path has none."""


Steps = Generator[Sequence[Want], Sequence[Content | Problem], T]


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
    """These three are what fullsend's lock calls the reference. Its URL for a folder may name a file inside."""

    @classmethod
    def pinned(cls, written: str, kind: Kind, at: Position, parent: str, label: str) -> Use:
        url, pin = split_pin(written)
        is_tree = kind in TREE_KINDS
        return cls(Want(url, is_tree, pin), kind, at, parent, label, url, "directory" if is_tree else "file")
