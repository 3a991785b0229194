"""The two locks as they stand on disk. An unreadable one is an error, never an empty one."""

import os
import re
from codecs import BOM_UTF8
from collections.abc import Iterator
from contextlib import contextmanager

from lockfiles import fullsend, native
from lockfiles.conflicts import refuse_conflicts, sides
from lockfiles.errors import ConflictedLock, NewerLock, UnreadableLock
from lockfiles.model import Lock, Section
from lockfiles.repair import salvage
from resolver.content import Blob
from resolver.manifest.workspace import Workspace
from resolver.problems import Position, Problem, SendlockError, error
from resolver.project import Project
from resolver.store.fullsend_metadata import TIMESTAMP
from resolver.yamltext.fields import Field

MAX_LOCK_BYTES = 256 << 20

_TIMESTAMP_LINE = rf"\n(?:generated_at| {{8}}resolved_at| {{14}}fetched_at): {TIMESTAMP}(?=\n)"


class NativeLock:
    """`sendlock.lock`. A missing lock is empty."""

    def __init__(self, workspace: Workspace, *, merge: bool = False) -> None:
        self.texts: dict[Section, str] = {}
        """Each section with its text in the file, which is empty if the file's layout is not ours."""
        with reading(workspace.label(native.FILE_NAME)):
            text = _read_text(workspace, native.FILE_NAME)
            self.sides = [Lock()] if text is None else self._parse(text, merge)
            """The lock, or with `merge` both sides of a conflicted one."""

    def _parse(self, text: str, merge: bool) -> list[Lock]:
        try:
            self.texts = native.read_sections(text)
        except ConflictedLock:
            if not merge:
                raise
            return [salvage(side) for side in sides(text)]
        except UnreadableLock:
            # A merge can break a lock without any conflict.
            if not merge or not (remains := salvage(text)).sections:
                raise
            return [remains, remains]
        return [Lock.of(self.texts)]


class FullsendLock:
    """`lock.yaml`, as one piece of text for each agent. A piece is parsed only when asked for.

    The pieces are blobs, so a large file counts against the same limit on memory as all other content.
    """

    def __init__(self, workspace: Workspace, *, merge: bool = False) -> None:
        self.file = workspace.label(fullsend.FILE_NAME)
        self.is_conflicted = False
        self._entries: dict[str, fullsend.Entry] = {}
        with reading(self.file):
            data = _read(workspace, fullsend.FILE_NAME)
            self.exists = data is not None
            try:
                self.pieces = {} if data is None else self._split(data)
            except UnreadableLock as failure:
                if not merge or isinstance(failure, NewerLock):
                    raise
                self.is_conflicted, self.pieces = True, {}

    def _split(self, data: bytes) -> dict[str, Blob]:
        # Less its timestamps, what fullsend writes has our layout, and so needs no parsing either.
        is_dated = b"\ngenerated_at: " in data[:200]
        pieces = fullsend.split(re.sub(_TIMESTAMP_LINE.encode(), b"", data) if is_dated else data)
        if pieces is None:
            refuse_conflicts(data.decode())
            self._entries = self._parse(data)
            return {name: Blob.of(fullsend.render(name, entry).encode()) for name, entry in self._entries.items()}
        return {name: Blob.of(bytes(piece)) for name, piece in pieces.items()}

    def entry(self, name: str) -> fullsend.Entry:
        if name not in self._entries:
            with reading(self.file):
                self._entries.update(self._parse(b"".join(fullsend.encode({name: self.pieces[name]}))))
        return self._entries[name]

    def at(self, name: str) -> Position:
        return Position(self.file, 0, f"harnesses.{name}")

    def _parse(self, data: bytes) -> dict[str, fullsend.Entry]:
        try:
            return fullsend.entries(Field.parse(data, self.file, large=True).plain(typed=False))
        except SendlockError as failure:
            raise UnreadableLock(failure.problems[0].message) from None


@contextmanager
def reading(file: str) -> Iterator[None]:
    """Turn a lock format's complaints into ours."""
    try:
        yield
    except ConflictedLock as conflict:
        hint = f"run `{_merge_command(file)}`, which keeps every pin that the two sides do not disagree on"
        raise error(
            "merge-conflict", f"cannot read the lock: {conflict}", Position(file, conflict.line), hint=hint
        ) from None
    except NewerLock as newer:
        raise error("newer-lock", f"cannot read the lock: {newer}", Position(file), hint="upgrade sendlock") from None
    except (UnreadableLock, UnicodeError) as failure:
        hint = f"restore it from version control, or delete it; after a merge, run `{_merge_command(file)}`"
        raise error("unreadable-lock", f"cannot read the lock: {failure}", Position(file), hint=hint) from None


def no_lock_note(workspace: Workspace, message: str) -> Problem:
    hint = "if anything here is remote, run `sendlock lock`"
    return Problem("no-lock", message, Position(workspace.label(native.FILE_NAME)), hint, "note")


def has_lock(workspace: Workspace) -> bool:
    return _read(workspace, native.FILE_NAME) is not None


def read_lock(workspace: Workspace) -> Lock:
    """Read `sendlock.lock`. A missing lock is empty."""
    return NativeLock(workspace).sides[0]


def _merge_command(file: str) -> str:
    import shlex

    folder, nearest = os.path.dirname(file) or ".", Project.find()
    if os.path.abspath(folder) in (nearest.fullsend_dir, nearest.skills_dir):
        return "sendlock lock --merge"
    return f"sendlock lock --merge --fullsend-dir {shlex.quote(folder)}"


def _read_text(workspace: Workspace, name: str) -> str | None:
    data = _read(workspace, name)
    return None if data is None else data.decode()


def _read(workspace: Workspace, name: str) -> bytes | None:
    """Return a lock's bytes as sendlock would write them: with no byte-order mark, and with LF."""
    data = workspace.read_unrecorded(name, MAX_LOCK_BYTES)
    return data and (data.replace(b"\r\n", b"\n") if b"\r" in data else data).removeprefix(BOM_UTF8)
