"""The record of a transaction under way, from which the next command finishes or undoes it.

A journal is a hidden folder in each folder that the command holds. Its records are sealed to a file in that very
folder, so one that was committed, unpacked or copied from elsewhere is never obeyed.
"""

import errno
import json
import os
import stat
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from lockfiles.digests import file_digest
from resolver.files import (
    JOURNAL,
    create,
    is_executable,
    is_real_folder,
    make_folder,
    read_bytes,
    read_digest,
    remove,
    walk,
)
from resolver.store.stamp import seal, unseal

_IGNORE, _SCOPE, _RENAMES = ".gitignore", "scope", "renames"


class Rename(NamedTuple):
    """One file or whole folder that is replaced. `before` and `after` are fingerprints, empty where nothing is."""

    path: str
    draft: str
    before: str
    after: str

    @property
    def backup(self) -> str:
        return f"{self.draft}.old"

    @property
    def _partial_backup(self) -> str:
        return f"{self.draft}.part"

    def is_done(self) -> bool:
        return not os.path.lexists(self.draft) if self.after else os.path.lexists(self.backup)

    def apply(self) -> None:
        """Move the draft into place. A file that replaces a file is never missing, even for a moment."""
        if os.path.lexists(self.path):
            if _is_file(self.path) and _is_file(self.draft):
                self._keep_copy()
            else:
                self._move_aside()
        if self.after:
            os.replace(self.draft, self.path)

    def undo(self) -> None:
        """Put the backup in place again, unless someone else has since put something at the path."""
        has_backup = os.path.lexists(self.backup)
        if self.after and self.is_done() and (has_backup or not self.before) and fingerprint(self.path) == self.after:
            is_swap = _is_file(self.path) and _is_file(self.backup)
            os.replace(*((self.backup, self.path) if is_swap else (self.path, self.draft)))
        if os.path.lexists(self.backup) and not os.path.lexists(self.path):
            os.replace(self.backup, self.path)

    def rejoin(self) -> None:
        """Put back the files of a folder that was only partly moved aside."""
        if os.path.lexists(self._partial_backup):
            _move_contents(self._partial_backup, self.path)

    def _move_aside(self) -> None:
        try:
            os.replace(self.path, self.backup)
        except OSError as failure:
            if failure.errno != errno.EXDEV or not is_real_folder(self.path):
                raise
            # A folder that comes from a container's image cannot be renamed, but its files can.
            _move_contents(self.path, self._partial_backup)
            os.replace(self._partial_backup, self.backup)

    def _keep_copy(self) -> None:
        remove(self.backup)
        try:
            os.link(self.path, self.backup)
        except OSError:
            # Some disks have no hard links, and none may be made to another user's file.
            create(self.backup, read_bytes(self.path), like=os.stat(self.path))


class Journal:
    def __init__(self, folder: str) -> None:
        self.folder = folder
        self.path = os.path.join(folder, JOURNAL)

    def begin(self, held: Iterable[str], workbenches: Iterable[str]) -> None:
        """Note the folders that recovery must hold, and those where drafts are about to appear."""
        make_ignored_folder(self.path)
        self._write(_SCOPE, {"held": [*map(self._relative, held)], "workbenches": [*map(self._relative, workbenches)]})

    def record(self, renames: Iterable[Rename]) -> None:
        rows = [each._replace(path=self._relative(each.path), draft=self._relative(each.draft)) for each in renames]
        self._write(_RENAMES, rows)

    def held(self) -> list[str]:
        return self._listed("held")

    def is_foreign(self) -> bool:
        """Whether the journal records renames that were begun in another copy of this folder."""
        return os.path.lexists(os.path.join(self.path, _RENAMES)) and self._read(_SCOPE) is None

    def recover(self) -> None:
        """Undo the renames. Finish them instead if all were done, or if the user has since built on one."""
        renames = self._renames()
        for each in renames:
            each.rejoin()
        done = [each for each in renames if each.is_done()]
        found = {each: fingerprint(each.path) for each in done}
        is_built_on = any(now not in (each.before, each.after) for each, now in found.items())
        if is_built_on or list(found.values()) == [each.after for each in renames]:
            for each in renames:
                if not each.is_done() and fingerprint(each.path) in (each.before, ""):
                    each.apply()
            self.end()
        else:
            self.undo()

    def undo(self) -> None:
        for each in reversed(self._renames()):
            each.rejoin()
            each.undo()
        self.end()

    def end(self) -> None:
        """Delete the record of renames, which makes the files final, and then the drafts and backups."""
        if workbenches := self._listed("workbenches"):
            remove(os.path.join(self.path, _RENAMES))
        for path in (*workbenches, self.path):
            with suppress(OSError):
                remove(path)

    def _renames(self) -> list[Rename]:
        """Return the recorded renames whose folder of drafts still exists. The others have nothing to undo."""
        rows = (Rename(*row) for row in self._read(_RENAMES) or ())
        renames = (each._replace(path=self._absolute(each.path), draft=self._absolute(each.draft)) for each in rows)
        return [each for each in renames if is_real_folder(os.path.dirname(each.draft))]

    def _listed(self, key: str) -> list[str]:
        scope = self._read(_SCOPE)
        return [self._absolute(path) for path in scope[key]] if scope else []

    def _write(self, name: str, record: object) -> None:
        text = json.dumps(seal(record, os.path.join(self.path, _IGNORE)))
        create(os.path.join(self.path, name), text.encode(), sync=name == _RENAMES)

    def _read(self, name: str) -> Any:
        """Read the record if it is whole and was written here, since a link could lead to another project's."""
        if is_real_folder(self.path):
            with suppress(FileNotFoundError, ValueError, RecursionError):
                if _is_file(path := os.path.join(self.path, name)):
                    return unseal(json.loads(read_bytes(path)), os.path.join(self.path, _IGNORE))
        return None

    def _relative(self, path: str) -> str:
        """Return a relative path, since the project may be moved. Between two drives on Windows there is none."""
        is_reachable = os.path.splitdrive(path)[0] == os.path.splitdrive(self.folder)[0]
        return os.path.relpath(path, self.folder) if is_reachable else path

    def _absolute(self, path: str) -> str:
        return os.path.normpath(os.path.join(self.folder, path))


def pending_in(folders: Sequence[str]) -> list[Journal]:
    return [journal for journal in map(Journal, folders) if os.path.lexists(journal.path)]


def make_ignored_folder(path: str, mode: int = 0o777) -> None:
    """Make a folder that `git add` passes over."""
    make_folder(path, mode)
    create(os.path.join(path, _IGNORE), b"*\n")


def fingerprint(path: str) -> str:
    """Return a text that changes with the content at `path` but survives a rename. It is empty if nothing is there."""
    try:
        status = os.lstat(path)
    except FileNotFoundError, NotADirectoryError:
        return ""
    if stat.S_ISREG(status.st_mode):
        with suppress(OSError):
            return f"{stat.S_IXUSR * is_executable(status)} {read_digest(path)}"
    found = [("", status)]
    if stat.S_ISDIR(status.st_mode):
        found = [(name, entry.stat(follow_symlinks=False)) for name, entry in walk(path)]
    return file_digest(ascii(sorted((name, each.st_size, each.st_mtime_ns) for name, each in found)).encode())


def _move_contents(source: str, target: str) -> None:
    """Move a folder's files into `target`, keeping any file that is already there."""
    if not os.path.lexists(target):
        make_folder(target, stat.S_IMODE(os.stat(source).st_mode))
    for name in os.listdir(source):
        old, new = os.path.join(source, name), os.path.join(target, name)
        if is_real_folder(old):
            _move_contents(old, new)
        elif os.path.lexists(new):
            remove(old)
        else:
            os.replace(old, new)
    os.rmdir(source)


def _is_file(path: str) -> bool:
    return os.path.isfile(path) and not os.path.islink(path)
