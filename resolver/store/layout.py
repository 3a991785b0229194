"""Which files in the store's folder are ours. The user chooses that folder, so it may hold others."""

import os
import re
from collections.abc import Callable
from contextlib import suppress

from lockfiles.digests import file_digest, is_commit, is_digest
from resolver.content import MAX_TREE_BYTES
from resolver.files import read_bytes

PARTS: dict[str, Callable[[str], bool]] = {
    "blobs": is_digest,
    "proofs": is_commit,
    "stamps": is_digest,
    "index": lambda name: name in ("cache.db", "cache.db-wal", "cache.db-shm", "cache.db-journal"),
}


def files_of(store_folder: str, *parts: str) -> list[str]:
    """The paths in these parts of the store, or in all."""
    folders = {part: os.path.join(store_folder, part) for part in parts or PARTS}
    return [
        os.path.join(folder, name)
        for part, folder in folders.items()
        if os.path.isdir(folder)
        for name in os.listdir(folder)
        if PARTS[part](name)
    ]


_SIGNATURES = {
    "stamps": rb'\{"text": ".*", "seal": "[0-9a-f]{64}"\}\Z',
    "proofs": rb"(commit|tree|blob|tag) \d+\0",
    "index": rb"(?s)SQLite format 3\0.*Cache_key_raw",
}


def is_store(folder: str) -> bool:
    """Whether a folder is a store, or may become one. Names alone do not tell, so the files' bytes decide."""
    names = {name for name in os.listdir(folder) if not name.startswith(".")} if os.path.lexists(folder) else set()
    if not files_of(folder):
        return not names or not names.isdisjoint(PARTS)
    if any(re.match(start, _bytes_of(path)) for part, start in _SIGNATURES.items() for path in files_of(folder, part)):
        return True
    # Other programs name blobs by their digest too, so blobs count only in a folder that holds nothing else.
    blobs = files_of(folder, "blobs") if names <= PARTS.keys() else []
    return any(file_digest(_bytes_of(path)) == os.path.basename(path) for path in blobs)


def _bytes_of(path: str) -> bytes:
    with suppress(OSError):
        return read_bytes(path, MAX_TREE_BYTES)
    return b""
