"""Hints and memos, in diskcache. Stores get restored from CI artifacts, so no row is trusted."""

import json
import os
import sqlite3
from collections.abc import Callable
from contextlib import closing, suppress
from typing import Any

import diskcache

from resolver.files import ensure_folder, hand_over, remove
from resolver.store.layout import files_of

BUSY_SECONDS = 2.0

# Losing the index costs nothing, so it never waits for the disk. A mapped file that shrinks would kill the process.
_SETTINGS = {**diskcache.DEFAULT_SETTINGS, "sqlite_synchronous": 0, "sqlite_mmap_size": 0}


class _TextOnly(diskcache.Disk):  # type: ignore[misc]
    """Keeps JSON in the row itself. diskcache would unpickle a row, or open and delete any file that it names."""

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
    """Use from one thread. A missing, busy, read-only or corrupt index acts as an empty one."""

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
        """A damaged index is replaced, once. One that cannot be had is left alone for the rest of the run."""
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


def _probe(path: str) -> None:
    """Opening, diskcache ignores its timeout and spins for a minute on each statement. It also runs any schema."""
    with closing(sqlite3.connect(path, timeout=BUSY_SECONDS, isolation_level=None)) as database:
        database.execute("BEGIN IMMEDIATE")
        if database.execute("SELECT 1 FROM sqlite_master WHERE sql LIKE '%select%'").fetchall():
            raise sqlite3.DatabaseError("a view or trigger holds a query, which might never end")


def _is_out_of_reach(failure: Exception) -> bool:
    is_busy = getattr(failure, "sqlite_errorname", "").startswith("SQLITE_BUSY")
    return is_busy or isinstance(failure, diskcache.Timeout | OSError)
