"""The one way in which commands change the user's files: all of them or none, even if the process is killed."""

import errno
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from typing import NamedTuple, SupportsBytes

from resolver.confinement import admit
from resolver.files import (
    DRAFT,
    changed_since_read,
    create,
    exclusive,
    hand_over,
    is_real_folder,
    is_within,
    make_folder,
    noting_reads,
    parents_of,
    shown,
)
from resolver.journal import Journal, Rename, fingerprint, make_ignored_folder, pending_in
from resolver.problems import Position, Problem, Problems, error

Notify = Callable[[Problem], None] | None
FileData = SupportsBytes | Iterator[bytes]
"""What a file is to hold: all of it, or one piece after another."""

_PRIVILEGE_NOT_HELD = 1314
_held: ContextVar[list[str]] = ContextVar("held")


@contextmanager
def holding_folders(folders: Iterable[str], notify: Notify = None) -> Iterator[None]:
    """Keep other sendlock processes out, after finishing or undoing what a killed one left. Do not nest."""
    tell = notify or (lambda _: None)
    wanted = needed = sorted(set(map(os.path.realpath, folders)))
    while True:
        with ExitStack() as stack:
            for folder in needed:
                stack.enter_context(exclusive(folder, lambda folder: tell(_waiting(folder))))
            journals = pending_in(needed)
            # The killed command may have held more. Folders are always taken in one order, so start again.
            named = {os.path.realpath(folder) for each in journals for folder in each.held() if os.path.isdir(folder)}
            if not named.issubset(needed):
                needed = sorted(named.union(needed))
                continue
            for journal in journals:
                if journal.is_foreign():
                    tell(_foreign(journal))
                journal.recover()
            with _held.set(wanted), noting_reads():
                yield
            return


def held_folders() -> list[str]:
    """Return the real paths that the enclosing `holding_folders` was given."""
    return _held.get()


def _waiting(folder: str) -> Problem:
    return Problem("waiting", f"waiting for another sendlock command to finish in {shown(folder)}", severity="note")


def _foreign(journal: Journal) -> Problem:
    message = "this record of an interrupted command was made in another copy of the project, so it is discarded"
    hint = "run `sendlock verify` to see whether that command left half an edit"
    return Problem("foreign-journal", message, Position(shown(journal.path)), hint, "warning")


class _NewFile(NamedTuple):
    data: FileData
    """The content. It becomes bytes only when its draft is written, so large files are not in memory together."""
    mode: int | None


class Transaction:
    """Gathers changes, by absolute path, for `commit`. Use it inside `holding_folders`.

    A link at a path is replaced, so a caller that means to write through one passes where it leads.
    With `exact_modes`, the umask has no say.
    """

    def __init__(self, *, exact_modes: bool = False) -> None:
        self._exact_modes = exact_modes
        self._writes: dict[str, _NewFile] = {}
        self._links: dict[str, str] = {}
        self._deletions: dict[str, None] = {}
        self._modes: dict[str, int] = {}
        self._guarded: list[str] = []
        self._scanned: list[str] = []

    def write(self, path: str, data: FileData, mode: int | None = None) -> None:
        """Write a file. Without a `mode` it is the user's own: it keeps its mode and owner, and is flushed."""
        self._writes[os.path.normpath(path)] = _NewFile(data, mode)
        self.guard(path)

    def link(self, path: str, target: str) -> None:
        """Make a symbolic link to a folder, in a folder that exists."""
        self._links[os.path.normpath(path)] = target

    def set_mode(self, path: str, mode: int) -> None:
        """Give exactly this mode to a file that the transaction writes."""
        self._modes[path] = mode

    def delete(self, path: str) -> None:
        """Delete a file, a link or a whole folder. Files may be written in its place, or below it."""
        self._deletions[os.path.normpath(path)] = None
        self.guard(path)

    def guard(self, path: str) -> None:
        """Write nothing if this file has changed since the command first read it."""
        self._guarded.append(path)

    def keep_drafts_out_of(self, folder: str) -> None:
        """Put this folder's drafts beside it where the disk allows, since some tools load all that is in it."""
        self._scanned.append(folder)

    def commit(self) -> None:
        """Make all the changes. Raises OSError or SendlockError, and then has changed nothing."""
        for path in (*self._writes, *self._links, *self._deletions):
            admit(os.path.dirname(path))
        units = self._units()
        if not units:
            return
        name = f"{DRAFT}-{os.urandom(6).hex()}"
        homes = {unit: self._home_of(unit) for unit in units}
        places = {*homes.values(), *(os.path.dirname(home) for home in homes.values() if home in self._scanned)}
        journals: list[Journal] = []
        try:
            _begin(journals, self._scanned, [os.path.join(place, name) for place in places])
            # Outer folders come first, since an inner one moves its workbench out only if that place is free.
            workbenches = {home: self._workbench(home, name) for home in sorted(set(homes.values()))}
            renames = [
                self._draft(unit, paths, os.path.join(workbenches[homes[unit]], str(number)))
                for number, (unit, paths) in enumerate(units.items())
            ]
            journals[0].record(renames)
            _refuse_changed(filter(changed_since_read, dict.fromkeys(self._guarded)))
            for each in renames:
                _refuse_changed([] if fingerprint(each.path) in (each.before, "") else [each.path])
                with _blaming(each.path):
                    each.apply()
            for journal in journals:
                journal.end()
        except BaseException:
            # If the disk refuses even this, the journals stay for the next command.
            with suppress(OSError):
                for journal in journals:
                    journal.undo()
            raise

    def _units(self) -> dict[str, list[str]]:
        """Return each path to rename, with the files at or below it. A new folder thus appears in one step."""
        tops: dict[str, str | None] = {}

        def top_of(folder: str) -> str | None:
            if folder not in tops:
                parent = os.path.dirname(folder)
                top = top_of(parent) if parent != folder else None
                is_new = not top and (folder in self._deletions or not os.path.isdir(folder))
                if is_new and folder not in self._deletions and os.path.lexists(folder):
                    raise NotADirectoryError(errno.ENOTDIR, os.strerror(errno.ENOTDIR), folder)
                tops[folder] = folder if is_new else top
            return tops[folder]

        written: dict[str, list[str]] = {}
        for path in self._writes:
            written.setdefault(top_of(os.path.dirname(path)) or path, []).append(path)
        written |= {path: [] for path in self._links}
        deleted = [
            path
            for path in self._deletions
            if path not in written and os.path.lexists(path) and written.keys().isdisjoint(parents_of(path))
        ]
        return {path: [] for path in deleted if self._deletions.keys().isdisjoint(parents_of(path))} | written

    def _home_of(self, unit: str) -> str:
        """Return the folder whose workbench holds the unit's draft."""
        parent = os.path.dirname(unit)
        return next((folder for folder in self._scanned if is_within(parent, folder)), parent)

    def _workbench(self, home: str, name: str) -> str:
        """Make a folder for drafts in `home`, then move it out, which shows that `home` is writable and no mount."""
        inside, beside = os.path.join(home, name), os.path.join(os.path.dirname(home), name)
        with _blaming(home):
            make_ignored_folder(inside, 0o700)
        if home in self._scanned and not os.path.lexists(beside):
            with suppress(OSError):
                os.rename(inside, beside)
                return beside
        return inside

    def _draft(self, unit: str, paths: list[str], draft: str) -> Rename:
        made = {os.path.dirname(draft)}
        if unit in self._links:
            with _blaming(unit):
                _make_link(draft, self._links[unit], unit)
                hand_over(draft)
        for path in paths:
            data, mode = self._writes[path]
            target = draft + path.removeprefix(unit)
            with _blaming(path):
                self._make_parents(target, made)
                like = os.stat(path) if mode is None and os.path.isfile(path) else None
                pieces = data if isinstance(data, Iterator) else bytes(data)
                create(target, pieces, 0o666 if mode is None else mode, like=like, sync=mode is None)
                if exact := self._modes.get(path, mode if self._exact_modes else None):
                    os.chmod(target, exact)
        return Rename(unit, draft, fingerprint(unit), fingerprint(draft))

    def _make_parents(self, path: str, made: set[str]) -> None:
        if (parent := os.path.dirname(path)) not in made:
            self._make_parents(parent, made)
            make_folder(parent)
            if self._exact_modes:
                os.chmod(parent, 0o755)
            made.add(parent)


def _begin(journals: list[Journal], spare: list[str], workbenches: list[str]) -> None:
    """Start a journal in each held folder that is writable, or else in a `spare` one. The first holds the renames."""
    held, failures = held_folders(), []
    for folder in (*held, *filter(is_real_folder, spare)):
        if journals and folder not in held:
            return
        journals.append(journal := Journal(folder))
        try:
            with _blaming(folder):
                journal.begin(held, workbenches if len(journals) == 1 else ())
        except OSError as failure:
            if failure.errno not in (errno.EACCES, errno.EPERM, errno.EROFS):
                raise
            failures.append(failure)
            journals.pop()
    if not journals:
        raise failures[0]


def _make_link(draft: str, target: str, path: str) -> None:
    try:
        # Windows does not follow a link whose target has forward slashes.
        os.symlink(os.path.normpath(target), draft, target_is_directory=True)
    except OSError as failure:
        if getattr(failure, "winerror", None) != _PRIVILEGE_NOT_HELD:
            raise
        hint = "turn on Developer Mode in Windows' settings, or run the command in WSL"
        raise error(
            "disk", "Windows does not let you make this symbolic link", Position(shown(path)), hint=hint
        ) from None


def _refuse_changed(paths: Iterable[str]) -> None:
    message = "the file changed while the command ran, so nothing was written"
    hint = "run the command again"
    Problems(Problem("changed-meanwhile", message, Position(shown(path)), hint) for path in paths).raise_errors()


@contextmanager
def _blaming(path: str) -> Iterator[None]:
    """Name the user's file in an error, and not its draft."""
    try:
        yield
    except OSError as failure:
        raise OSError(failure.errno, failure.strerror, path) from None
