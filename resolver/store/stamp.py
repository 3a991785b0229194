"""The stamp: one small file that lets a command see that nothing changed, using the standard library alone.

A stamp can only say that there is nothing to do. No byte of it ever reaches a lock. `seal` ties a stamp, or any other
record in the store, to one file of the checkout, so that an edited record or one from another checkout is ignored.
"""

import json
import os
import stat
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from lockfiles.digests import file_digest
from lockfiles.native import FILE_NAME
from resolver import __version__
from resolver.files import JOURNAL, create, ensure_folder, read_bytes, remove, walk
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
    details: Any = None
    """What else its command reports, as JSON."""


class SealedFile:
    """A record in the store's `stamps` folder. One that cannot be written is skipped, and a damaged one is missing."""

    def __init__(self, store_folder: str, key: str) -> None:
        self._path = os.path.join(store_folder, "stamps", file_digest(os.fsencode(key)))

    def load(self, witness: str) -> Any:
        with suppress(OSError, ValueError, RecursionError):
            return unseal(json.loads(read_bytes(self._path)), witness)
        return None

    def save(self, record: object, witness: str) -> None:
        with suppress(OSError):
            ensure_folder(os.path.dirname(os.path.dirname(self._path)), 0o700)
            ensure_folder(os.path.dirname(self._path))
            remove(self._path)
            create(self._path, json.dumps(seal(record, witness)).encode(), 0o600)


class Stamp:
    """The stamp of the manifest in `folder`, whose locked bytes lie under their digests in `cache`."""

    def __init__(self, store_folder: str, folder: str, cache: str, request: object, command: str = "lock") -> None:
        self.intact: dict[str, str] = {}
        """After `load`, the signature of each cached digest whose files are as the last run left them."""
        self._workspace = Workspace(folder)
        self._cache = cache
        self._file = SealedFile(store_folder, f"{command} {folder}")
        surroundings = self._workspace.label(""), os.path.realpath(cache), os.environ.get("GITHUB_SERVER_URL")
        self._key = ascii((__version__, request, surroundings))

    def load(self) -> Stamped | None:
        """The earlier result, if all that it read and wrote is as it was, and no killed command has left work."""
        if os.path.lexists(self._workspace.path(JOURNAL)):
            return None
        if not (record := self._file.load(self._witness())):
            return None
        with suppress(OSError, ValueError, SendlockError):
            key, reads, signatures, watched, sections, resources, problems, details = record
            if key == self._key and all(status_of(path) == old for path, old in watched.items()):
                self.intact = {digest: old for digest, old in signatures.items() if old == self._signature(digest)}
                if self.intact == signatures and not self._workspace.changed(reads):
                    return Stamped(sections, resources, [Problem.from_row(row) for row in problems], details)
        return None

    def save(self, reads: dict[str, str], digests: Iterable[str], watched: Mapping[str, str], result: Stamped) -> None:
        """`watched` gives `status_of` for each further path that must stay as it is."""
        signatures = {digest: self.intact.get(digest) or self._signature(digest) for digest in sorted(digests)}
        if all(signatures.values()):
            self._file.save([self._key, reads, signatures, watched, *result], self._witness())

    def _witness(self) -> str:
        lock = self._workspace.path(FILE_NAME)
        return lock if os.path.exists(lock) else self._workspace.folder

    def _signature(self, digest: str) -> str:
        """Hash the sizes and times of a digest's files, if it has any. A program cannot set a change time back."""
        path = f"{self._cache}/{digest}"
        try:
            found = [("", os.lstat(path))]
            if stat.S_ISDIR(found[0][1].st_mode):
                found = [(name, entry.stat(follow_symlinks=False)) for name, entry in walk(path)]
        except OSError:
            return ""
        rows = sorted(f"{name} {s.st_size} {s.st_mtime_ns} {s.st_ctime_ns}" for name, s in found)
        return file_digest(os.fsencode("\n".join(rows)))


def status_of(path: str) -> str:
    """Return a text that changes with a file's bytes or mode, or a folder's names. Links are followed."""
    try:
        status = os.stat(path)
    except OSError:
        return ""
    return f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def seal(record: object, witness: str) -> dict[str, str]:
    """Tie a record to the inode and change time of the file `witness`. The result is empty if there is no such file."""
    text = json.dumps(record)
    mark = _mark(text, witness)
    return {"text": text, "seal": mark} if mark else {}


def unseal(sealed: object, witness: str) -> Any:
    """The record, or None if it or `witness` has changed since `seal`."""
    if not isinstance(sealed, dict) or not isinstance(text := sealed.get("text"), str):
        return None
    mark = _mark(text, witness)
    return json.loads(text) if mark and mark == sealed.get("seal") else None


def _mark(text: str, witness: str) -> str | None:
    try:
        status = os.lstat(witness)
    except OSError:
        return None
    return file_digest(ascii((text, status.st_ino, status.st_ctime_ns)).encode())
