"""Which files in the store's folder are ours. The user chooses that folder, so it may hold others."""

import os
from collections.abc import Callable

from lockfiles.digests import is_commit, is_digest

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
