"""One small file that lets `lock` see that nothing changed, using the standard library alone.

A stamp can only say that there is nothing to do. No byte of it ever reaches a lock.
"""

import json
import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

from lockfiles.digests import file_digest
from resolver import __version__
from resolver.files import create, read_bytes, remove, walk
from resolver.manifest.workspace import Workspace
from resolver.problems import Problem, SendlockError

CACHE_DIR = ".fullsend-cache"
CACHE_ENTRIES = f"{CACHE_DIR}/resources/sha256"
URL_INDEX = f"{CACHE_DIR}/url-index.json"


class Stamped(NamedTuple):
    """What the run that left the stamp reported."""

    sections: int
    resources: int
    problems: Sequence[Problem]


class Stamp:
    def __init__(self, store_folder: str, fullsend_dir: str, request: object) -> None:
        self._workspace = Workspace(fullsend_dir)
        self._path = os.path.join(store_folder, "stamps", file_digest(os.fsencode(fullsend_dir)))
        self._key = ascii((__version__, request, self._workspace.label(""), os.environ.get("GITHUB_SERVER_URL")))

    def load(self) -> Stamped | None:
        """The earlier result, if all that it read and wrote is as it was."""
        try:
            key, reads, digests, signature, sections, resources, problems = json.loads(read_bytes(self._path))
            if key != self._key or self._workspace.changed(reads) or signature != self._signature(digests):
                return None
            return Stamped(int(sections), int(resources), [Problem.from_row(row) for row in problems])
        except (OSError, ValueError, TypeError, LookupError, AttributeError, RecursionError, SendlockError):
            return None

    def save(self, reads: dict[str, str], digests: Iterable[str], result: Stamped) -> None:
        listed = sorted(digests)
        with suppress(OSError):
            text = json.dumps([self._key, reads, listed, self._signature(listed), *result])
            os.makedirs(os.path.dirname(os.path.dirname(self._path)), 0o700, exist_ok=True)
            os.makedirs(os.path.dirname(self._path), exist_ok=True)
            remove(self._path)
            create(self._path, text.encode(), 0o600)

    def _signature(self, digests: Iterable[str]) -> str:
        """Sizes and times of the cached files. A program cannot set a change time back."""
        entries = self._workspace.path(CACHE_ENTRIES)
        rows = []
        for digest in digests:
            for name, entry in walk(f"{entries}/{digest}"):
                status = entry.stat(follow_symlinks=False)
                rows.append(f"{digest}/{name} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}")
        return file_digest(os.fsencode("\n".join(sorted(rows))))
