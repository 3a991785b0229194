"""Files that appear in a verified folder from being looked at or run: a file manager's notes, and Python's bytecode."""

import os
import re
import struct
from collections.abc import Collection, Iterator

from resolver.content import MAX_FILE_BYTES
from resolver.files import read_if_possible
from resolver.problems import Position, Problem
from resolver.store.checkout import Checkout

FILE_MANAGER_NOTES = frozenset({".DS_Store", ".directory", "Thumbs.db", "ehthumbs.db", "desktop.ini", "Desktop.ini"})

_APPLE_DOUBLE = b"\x00\x05\x16\x07"
_BYTECODE = r"(?:^|/)__pycache__/[^/]+\.pyc\Z"
_BYTECODE_HEADER = struct.Struct("<2x2sI8x")


def is_bytecode(path: str) -> bool:
    return re.search(_BYTECODE, path) is not None


def is_litter(folder: str, path: str) -> bool:
    """Whether `path` in `folder` is litter. On some disks macOS keeps the attributes of a file in `._NAME`."""
    name = path.rpartition("/")[2]
    if name in FILE_MANAGER_NOTES:
        return not os.path.islink(os.path.join(folder, path))
    return is_bytecode(path) or (name.startswith("._") and _read(os.path.join(folder, path)).startswith(_APPLE_DOUBLE))


def check_bytecode(folder: str, paths: Collection[str], label: str, command: str, *, strict: bool) -> Iterator[Problem]:
    """Report bytecode, since Python may run it in place of a verified module and no digest covers it.

    `paths` are files in `folder` that the lock does not list. `label` names the folder, and `command` clears them.
    """
    if not (cached := sorted(filter(is_bytecode, paths))):
        return
    folder = os.path.realpath(folder)
    checkout = Checkout.around(folder)
    tracked = checkout.tracked_in(folder) if checkout else set()
    planted, ordinary = [], []
    for path in cached:
        file = os.path.normpath(os.path.join(folder, path))
        if reason := "git tracks it" if file in tracked else _oddity(file):
            planted.append(f"{'unexpected':<11}{label}/{path}: {reason}")
        else:
            ordinary.append(f"{'unexpected':<11}{label}/{path}")
    at, hint = Position(label), f"run `{command}` to delete it"
    if planted:
        message = "it holds bytecode that running the locked files did not leave here"
        yield Problem("planted-bytecode", message, at, hint, details=tuple(planted))
    if ordinary:
        message = "it holds cached bytecode, which cannot be checked against the lock"
        yield Problem("bytecode", message, at, hint, "error" if strict else "warning", details=tuple(ordinary))


def _oddity(file: str) -> str:
    """Why importing a module cannot have written this file, if that is so."""
    cache, name = os.path.split(file)
    if os.path.islink(file):
        return "it is a link"
    if not os.path.isfile(os.path.join(os.path.dirname(cache), f"{name.partition('.')[0]}.py")):
        return "it has no source file"
    header = _read(file)[: _BYTECODE_HEADER.size]
    ending, flags = _BYTECODE_HEADER.unpack(header.ljust(_BYTECODE_HEADER.size, b"\xff"))
    if ending != b"\r\n":
        return "it is not Python bytecode"
    return "it is hash-based, which no import makes" if flags else ""


def _read(path: str) -> bytes:
    return read_if_possible(path, MAX_FILE_BYTES) or b""
