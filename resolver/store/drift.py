"""How a folder on disk differs from the files that it should hold."""

import os
from collections.abc import Container, Mapping
from typing import NamedTuple

from lockfiles.digests import file_digest
from resolver.content import MAX_TREE_BYTES, Blob
from resolver.files import read_bytes, walk

IRREGULAR = Blob("", b"")
"""Stands for a link, a pipe or an unreadable file, which never equals what is expected."""


class Drift(NamedTuple):
    """The paths at which a folder differs from what it should hold, sorted."""

    edited: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()
    unexpected: tuple[str, ...] = ()
    converted: tuple[str, ...] = ()
    """The files that differ only in their line endings. `with_conversions` tells them from the edited ones."""

    @classmethod
    def between(cls, expected: Mapping[str, str], found: Mapping[str, str]) -> Drift:
        """Compare two listings, each of which gives a digest for each path."""
        return cls(
            edited=tuple(sorted(path for path in expected if found.get(path, expected[path]) != expected[path])),
            missing=tuple(sorted(expected.keys() - found.keys())),
            unexpected=tuple(sorted(found.keys() - expected.keys())),
        )

    def with_conversions(self, folder: str, expected: Mapping[str, str]) -> Drift:
        converted = tuple(path for path in self.edited if is_converted(os.path.join(folder, path), {expected[path]}))
        return self._replace(edited=tuple(path for path in self.edited if path not in converted), converted=converted)

    def lines(self, folder: str) -> tuple[str, ...]:
        return tuple(
            f"{how:<11}{folder}/{path}{' has other line endings' if how == 'converted' else ''}"
            for how, paths in self._asdict().items()
            for path in paths
        )


def conversions(data: bytes) -> tuple[bytes, ...]:
    """Return what a file may have held before git changed its line endings, which it does to no binary file."""
    plain = data.replace(b"\r\n", b"\n")
    return () if b"\0" in data else (plain, plain.replace(b"\n", b"\r\n"))


def is_converted(path: str, digests: Container[str]) -> bool:
    """Whether a regular file would have one of the digests with other line endings."""
    return not os.path.islink(path) and any(
        file_digest(data) in digests for data in conversions(_read(path).data) if data
    )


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
