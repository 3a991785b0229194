"""Hints and memos, in diskcache. Stores get restored from CI artifacts, so no row is trusted."""

import json
import os
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import diskcache

from resolver.files import remove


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


class Index:
    """Use from one thread. A missing, busy, read-only or corrupt index acts as an empty one."""

    def __init__(self, store_folder: str) -> None:
        self._folder = os.path.join(store_folder, "index")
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
                os.makedirs(os.path.dirname(self._folder), 0o700, exist_ok=True)
                # Losing the index costs nothing, so it never waits for the disk.
                self._cache = diskcache.Cache(self._folder, timeout=5, disk=_TextOnly, sqlite_synchronous=0)
            return action()
        except (diskcache.Timeout, OSError):
            return None
        except Exception:  # A forged database can make diskcache raise anything.
            self.close()
            with suppress(OSError):
                remove(self._folder)
            return None
