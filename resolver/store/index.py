"""The store's layout, and its index of hints in diskcache.

Stores get restored from CI artifacts, so no row of the index is trusted.
"""

import json
import os
import re
import sqlite3
from collections.abc import Callable
from contextlib import closing, suppress
from typing import Any

import diskcache

from lockfiles.digests import file_digest, is_commit, is_digest
from resolver.content import MAX_TREE_BYTES
from resolver.files import ensure_folder, hand_over, read_if_possible, remove

PARTS: dict[str, Callable[[str], bool]] = {
    "blobs": is_digest,
    "proofs": is_commit,
    "stamps": is_digest,
    "index": lambda name: name in ("cache.db", "cache.db-wal", "cache.db-shm", "cache.db-journal"),
}


_SIGNATURES = {
    "stamps": rb'\{"text": ".*", "seal": "[0-9a-f]{64}"\}\Z',
    "proofs": rb"(commit|tree|blob|tag) \d+\0",
    "index": rb"(?s)SQLite format 3\0.*Cache_key_raw",
}


BUSY_SECONDS = 2.0

# Losing the index costs nothing, so it never waits for the disk. A mapped file that shrinks would kill the process.
_SETTINGS = {**diskcache.DEFAULT_SETTINGS, "sqlite_synchronous": 0, "sqlite_mmap_size": 0}


class _TextOnly(diskcache.Disk):  # type: ignore[misc]
    """Keeps JSON in each row. By default diskcache unpickles a row, or opens and deletes any file that it names."""

    def get(self, key: Any, raw: bool) -> Any:
        return key

    def store(self, value: Any, read: bool, key: Any = None) -> tuple[int, int, None, str]:
        return 0, diskcache.core.MODE_RAW, None, json.dumps(value)

    def fetch(self, mode: int, filename: str | None, value: Any, read: bool) -> Any:
        return json.loads(value) if mode == diskcache.core.MODE_RAW and isinstance(value, str) else None

    def remove(self, file_path: str) -> None:
        pass


class _Database(diskcache.Cache):  # type: ignore[misc]
    """diskcache turns each row of its settings table into an attribute or a PRAGMA. Only our own are applied."""

    def __init__(self, folder: str) -> None:
        try:
            super().__init__(folder, timeout=BUSY_SECONDS, disk=_TextOnly, **_SETTINGS)
        except BaseException:
            self.close()
            raise

    def reset(self, key: str, value: Any = diskcache.ENOVAL, update: bool = True) -> Any:
        if key in _SETTINGS:
            return super().reset(key, _SETTINGS[key], update)
        return super().reset(key) if key in diskcache.core.METADATA else None


class Index:
    """The index, for one thread. A missing, busy, read-only or corrupt index acts as an empty one."""

    def __init__(self, store_folder: str) -> None:
        self._store_folder = store_folder
        self._cache: Any = None
        # diskcache expands variables in its path, and would then write outside the store.
        self._attempts_left = 2 if os.path.expandvars(store_folder) == store_folder else 0

    def open(self) -> None:
        self._attempt(lambda: None)

    def get(self, key: str) -> dict[str, Any]:
        row = self._attempt(lambda: self._cache.get(key))
        return row if isinstance(row, dict) else {}

    def set(self, key: str, row: dict[str, Any]) -> None:
        self._attempt(lambda: self._cache.set(key, row))

    def close(self) -> None:
        if self._cache is not None:
            self._cache.close()
            self._cache = None

    def _attempt(self, action: Callable[[], Any]) -> Any:
        """Run a query. A damaged index is replaced once, and one that cannot be opened is not tried again."""
        while self._attempts_left:
            try:
                if self._cache is None:
                    self._cache = self._connect()
                return action()
            except Exception as failure:  # A forged database can make diskcache raise anything.
                self.close()
                self._attempts_left = 0 if _is_out_of_reach(failure) else self._attempts_left - 1
                if self._attempts_left:
                    with suppress(OSError):
                        for path in files_of(self._store_folder, "index"):
                            remove(path)
        return None

    def _connect(self) -> _Database:
        folder = os.path.join(self._store_folder, "index")
        ensure_folder(self._store_folder, 0o700)
        ensure_folder(folder)
        # SQLite would follow a link, and write to whichever database it leads to.
        for path in filter(os.path.islink, files_of(self._store_folder, "index")):
            remove(path)
        _probe(os.path.join(folder, diskcache.core.DBNAME))
        database = _Database(folder)
        for path in files_of(self._store_folder, "index"):
            hand_over(path)
        return database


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
    return read_if_possible(path, MAX_TREE_BYTES) or b""


def _probe(path: str) -> None:
    """Check the database first. diskcache would run any schema in it, and wait a minute for a busy one."""
    with closing(sqlite3.connect(path, timeout=BUSY_SECONDS, isolation_level=None)) as database:
        database.execute("BEGIN IMMEDIATE")
        if database.execute("SELECT 1 FROM sqlite_master WHERE sql LIKE '%select%'").fetchall():
            raise sqlite3.DatabaseError("a view or trigger holds a query, which might never end")


def _is_out_of_reach(failure: Exception) -> bool:
    is_busy = getattr(failure, "sqlite_errorname", "").startswith("SQLITE_BUSY")
    return is_busy or isinstance(failure, diskcache.Timeout | OSError)
