"""Hints and memos, in diskcache. Stores get restored from CI artifacts, so no row is trusted."""

import json
import os
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import diskcache

from resolver.files import remove
from resolver.store.layout import files_of

# Losing the index costs nothing, so it never waits for the disk.
_SETTINGS = {**diskcache.DEFAULT_SETTINGS, "sqlite_synchronous": 0}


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

    def reset(self, key: str, value: Any = diskcache.ENOVAL, update: bool = True) -> Any:
        if key in _SETTINGS:
            return super().reset(key, _SETTINGS[key], update)
        return super().reset(key) if key in diskcache.core.METADATA else None


class Index:
    """Use from one thread. A missing, busy, read-only or corrupt index acts as an empty one."""

    def __init__(self, store_folder: str) -> None:
        self._store_folder = store_folder
        self._cache: Any = None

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
        try:
            if self._cache is None:
                self._cache = self._connect()
            return action()
        except (diskcache.Timeout, OSError):
            return None
        except Exception:  # A forged database can make diskcache raise anything.
            self.close()
            with suppress(OSError):
                for path in files_of(self._store_folder, "index"):
                    remove(path)
            return None

    def _connect(self) -> _Database:
        os.makedirs(self._store_folder, 0o700, exist_ok=True)
        folder = os.path.join(self._store_folder, "index")
        # SQLite would follow a link, and write to whichever database it leads to.
        for path in filter(os.path.islink, files_of(self._store_folder, "index")):
            remove(path)
        return _Database(folder, timeout=5, disk=_TextOnly, **_SETTINGS)
