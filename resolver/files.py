"""Reading and writing local files safely. `resolver.transaction` changes several together."""

import hashlib
import os
import re
import stat
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar

JOURNAL = ".sendlock-journal"
DRAFT = ".sendlock-draft"

HAS_MODES = sys.platform != "win32"
"""Whether files have an executable bit. Windows makes one up from a name's ending."""

_BINARY = getattr(os, "O_BINARY", 0)
_NO_WAITING = getattr(os, "O_NONBLOCK", 0)
_first_reads: ContextVar[dict[str, str] | None] = ContextVar("first_reads", default=None)


def read_bytes(path: str, limit: int = 1 << 30) -> bytes:
    """Read a regular file. Raises OSError for anything else, such as a pipe, and for a file over `limit`."""
    descriptor, size = _open_regular(path)
    try:
        if size > limit:
            raise OSError(0, f"it exceeds the limit of {limit >> 20} MiB", path)
        data = os.read(descriptor, size)
        while len(data) < size and (more := os.read(descriptor, size)):
            data += more
        return data
    finally:
        os.close(descriptor)


def read_if_possible(path: str, limit: int = 1 << 30) -> bytes | None:
    """Read a regular file, or return None if it is absent, unreadable or over `limit`."""
    with suppress(OSError):
        return read_bytes(path, limit)
    return None


def read_digest(path: str) -> str:
    """Return a regular file's SHA-256, without holding the file in memory. Raises OSError for anything else."""
    descriptor, _ = _open_regular(path)
    try:
        digest = hashlib.sha256()
        while piece := os.read(descriptor, 1 << 16):
            digest.update(piece)
        return digest.hexdigest()
    finally:
        os.close(descriptor)


def _open_regular(path: str) -> tuple[int, int]:
    """Return a descriptor for reading, and the file's size."""
    try:
        descriptor = os.open(path, os.O_RDONLY | _BINARY | _NO_WAITING)
    except FileNotFoundError:
        _note_read(path, None)
        raise
    _note_read(path, status := os.fstat(descriptor))
    if not stat.S_ISREG(status.st_mode):
        os.close(descriptor)
        raise OSError(0, "it is not a regular file", path)
    return descriptor, status.st_size


@contextmanager
def noting_reads() -> Iterator[None]:
    """Remember the version of each file that `read_bytes` first finds, for `changed_since_read`."""
    with _first_reads.set({}):
        yield


def changed_since_read(path: str) -> bool:
    """Whether the file was saved, made or deleted since it was first read. A file never read has not changed."""
    first = (_first_reads.get() or {}).get(path)
    return first is not None and first != _version(os.stat(path) if os.path.exists(path) else None)


def _note_read(path: str, status: os.stat_result | None) -> None:
    if (reads := _first_reads.get()) is not None:
        reads.setdefault(path, _version(status))


def _version(status: os.stat_result | None) -> str:
    return f"{status.st_ino} {status.st_size} {status.st_mtime_ns}" if status else ""


def create(
    path: str,
    data: bytes | Iterable[bytes],
    mode: int = 0o666,
    *,
    like: os.stat_result | None = None,
    sync: bool = False,
) -> None:
    """Write a new file. Raises FileExistsError rather than follow a link or truncate anything.

    It has the mode and owner of `like` before it has any text, so private text is never open to others.
    """
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL | _BINARY, 0o600 if like else mode)
    try:
        if like:
            _set_owner(path, like)
            os.fchmod(descriptor, stat.S_IMODE(like.st_mode))
        else:
            hand_over(path)
        for piece in [data] if isinstance(data, bytes) else data:
            while piece:
                piece = piece[os.write(descriptor, piece) :]
        if sync:
            os.fsync(descriptor)
    except OSError as failure:
        raise OSError(failure.errno, failure.strerror, path) from None
    finally:
        os.close(descriptor)


def make_folder(path: str, mode: int = 0o777) -> None:
    """Make one new folder. Raises FileExistsError."""
    os.mkdir(path, mode)
    hand_over(path)


def ensure_folder(path: str, mode: int = 0o777) -> None:
    """Make a folder and its parents, unless they are there. `mode` is for the last alone."""
    if os.path.isdir(path):
        return
    if (parent := os.path.dirname(path)) not in ("", path) and not os.path.lexists(parent):
        ensure_folder(parent)
    try:
        make_folder(path, mode)
    except FileExistsError:
        if not os.path.isdir(path):
            raise


def hand_over(path: str) -> None:
    """Give what root has made to its folder's owner, since one `sudo` would otherwise lock that user out."""
    if sys.platform != "win32" and os.geteuid() == 0:
        parent = os.stat(os.path.dirname(path) or ".")
        if parent.st_uid != 0:
            _set_owner(path, parent)


def _set_owner(path: str, like: os.stat_result) -> None:
    """Change a file's owner where that is possible: only root may, and some disks have no owners."""
    if sys.platform != "win32":
        with suppress(OSError):
            os.lchown(path, like.st_uid if os.geteuid() == 0 else -1, like.st_gid)


def is_executable(status: os.stat_result) -> bool:
    return HAS_MODES and bool(status.st_mode & stat.S_IXUSR)


def is_real_folder(path: str) -> bool:
    return os.path.isdir(path) and not os.path.islink(path)


def walk(folder: str) -> Iterator[tuple[str, os.DirEntry[str]]]:
    """Yield everything below `folder` that is not a folder, by relative path. Links are not followed."""
    pending = [(folder, "")]
    while pending:
        path, prefix = pending.pop()
        for entry in list(os.scandir(path)):
            if entry.is_dir(follow_symlinks=False):
                pending.append((entry.path, f"{prefix}{entry.name}/"))
            else:
                yield prefix + entry.name, entry


def remove(path: str) -> None:
    """Delete a file, a link or a whole folder, if it is there."""
    try:
        is_folder = stat.S_ISDIR(os.lstat(path).st_mode)
    except FileNotFoundError, NotADirectoryError:
        return
    if is_folder:
        import shutil

        shutil.rmtree(path)
    else:
        with suppress(FileNotFoundError):
            os.unlink(path)


def draft_of(path: str) -> str:
    """Return the path of `replace_file`'s draft. It is fixed, so the next run clears what a killed one left."""
    folder, name = os.path.split(path)
    return os.path.join(folder, f".{name}{DRAFT}")


def replace_file(path: str, data: bytes | Iterable[bytes], *, sync: bool = True) -> None:
    """Replace one file of a cache or a bundle in one step. `data` may come in pieces."""
    remove(draft := draft_of(path))
    ensure_folder(os.path.dirname(path))
    try:
        create(draft, data, like=os.stat(path) if os.path.isfile(path) else None, sync=sync)
        os.replace(draft, path)
    finally:
        remove(draft)


@contextmanager
def exclusive(folder: str, on_wait: Callable[[str], None] = lambda _: None) -> Iterator[None]:
    """Wait until no other sendlock works in `folder`. The system releases the hold if we are killed."""
    if sys.platform == "win32":
        import hashlib
        import tempfile

        import filelock

        # Windows cannot lock a folder. A file inside it would pass for the user's, and could not be deleted meanwhile.
        ensure_folder(locks := os.path.join(os.environ.get("LOCALAPPDATA") or tempfile.gettempdir(), "sendlock-locks"))
        name = hashlib.sha256(os.fsencode(os.path.normcase(os.path.realpath(folder)))).hexdigest()
        lock = filelock.FileLock(os.path.join(locks, name))
        try:
            hold = lock.acquire(blocking=False)
        except filelock.Timeout:
            on_wait(folder)
            hold = lock.acquire()
        with hold:
            yield
    else:
        import fcntl

        # Locking the folder itself leaves no file behind, and works in a read-only checkout.
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                on_wait(folder)
                fcntl.flock(descriptor, fcntl.LOCK_EX)
            yield
        finally:
            os.close(descriptor)


def shown(path: str) -> str:
    """Return a path as the user would type it: relative if it lies under the working directory."""
    here = os.path.join(os.getcwd(), "")
    return (os.path.join(path, "").removeprefix(here).rstrip(os.sep) or ".").replace(os.sep, "/")


def is_within(path: str, folder: str) -> bool:
    return os.path.join(path, "").startswith(os.path.join(folder, ""))


def parents_of(path: str) -> Iterator[str]:
    """Yield the folders above a path, nearest first."""
    while (parent := os.path.dirname(path)) != path:
        yield (path := parent)


def folders_of(paths: Iterable[str]) -> list[str]:
    """Return every folder that these relative paths pass through, parents first."""
    return sorted({path[: slash.start()] for path in paths for slash in re.finditer("/", path)})
