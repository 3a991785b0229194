"""What an installed skill or subagent holds now."""

import os
import stat
from collections.abc import Container, Mapping
from contextlib import suppress
from typing import NamedTuple

from lockfiles.digests import file_digest
from resolver.content import MAX_TREE_BYTES
from resolver.files import read_bytes, walk
from resolver.store.litter import is_litter

HAS_MODES = os.name != "nt"


class Mark(NamedTuple):
    """A file's identity. A link, a pipe or an unreadable file has no digest, and so equals nothing."""

    digest: str
    executable: bool = False


def survey(folder: str, unit: str) -> dict[str, Mark]:
    """Everything at or below `unit`, by its path from `folder`. Links are not followed. Raises OSError."""
    top = os.path.join(folder, unit)
    try:
        status = os.lstat(top)
    except FileNotFoundError, NotADirectoryError:
        return {}
    if not stat.S_ISDIR(status.st_mode):
        return {unit: _mark(top, status)}
    return {f"{unit}/{path}": _mark(entry.path, entry.stat(follow_symlinks=False)) for path, entry in walk(top)}


def without_litter(folder: str, found: Mapping[str, Mark], expected: Container[str] = ()) -> dict[str, Mark]:
    """Using a skill, or looking at it, leaves files that are nobody's work. `found` is a survey in `folder`."""
    return {path: mark for path, mark in found.items() if path in expected or not is_litter(folder, path)}


def digests(marks: Mapping[str, Mark]) -> dict[str, str]:
    return {path: mark.digest for path, mark in marks.items()}


def _mark(path: str, status: os.stat_result) -> Mark:
    with suppress(OSError):
        if stat.S_ISREG(status.st_mode):
            return Mark(file_digest(read_bytes(path, MAX_TREE_BYTES)), HAS_MODES and bool(status.st_mode & 0o100))
    return Mark("")
