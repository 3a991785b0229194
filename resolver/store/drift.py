"""How a folder on disk differs from the files that it should hold."""

from collections.abc import Mapping
from typing import NamedTuple

from resolver.content import MAX_TREE_BYTES, Blob
from resolver.files import read_bytes, walk

IRREGULAR = Blob("", b"")
"""Stands for a link, a pipe or an unreadable file, which never equals what is expected."""


class Drift(NamedTuple):
    """The paths at which a folder differs from what it should hold, sorted."""

    edited: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()
    unexpected: tuple[str, ...] = ()

    @classmethod
    def between(cls, expected: Mapping[str, str], found: Mapping[str, str]) -> Drift:
        """Compare two listings, each of which gives a digest for each path."""
        return cls(
            edited=tuple(sorted(path for path in expected if found.get(path, expected[path]) != expected[path])),
            missing=tuple(sorted(expected.keys() - found.keys())),
            unexpected=tuple(sorted(found.keys() - expected.keys())),
        )

    def lines(self, folder: str) -> tuple[str, ...]:
        return tuple(f"{how:<11}{folder}/{path}" for how, paths in self._asdict().items() for path in paths)


def read_folder(folder: str) -> dict[str, Blob]:
    """Read every file below `folder`, without following links. An unreadable folder has none."""
    try:
        return {
            name: _read(entry.path) if entry.is_file(follow_symlinks=False) else IRREGULAR
            for name, entry in walk(folder)
        }
    except OSError:
        return {}


def _read(path: str) -> Blob:
    try:
        return Blob.of(read_bytes(path, MAX_TREE_BYTES), path)
    except OSError:
        return IRREGULAR
