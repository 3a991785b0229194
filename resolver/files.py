"""Reading and writing local files so that a failed or killed command loses nothing."""

import os
import stat
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress

_BINARY = getattr(os, "O_BINARY", 0)
_NO_WAITING = getattr(os, "O_NONBLOCK", 0)


def read_bytes(path: str, limit: int = 1 << 30) -> bytes:
    """Read a regular file. Raises OSError for anything else, such as a pipe, and for a file over `limit`."""
    descriptor = os.open(path, os.O_RDONLY | _BINARY | _NO_WAITING)
    try:
        status = os.fstat(descriptor)
        if not stat.S_ISREG(status.st_mode):
            raise OSError(0, "it is not a regular file", path)
        if status.st_size > limit:
            raise OSError(0, f"it exceeds the limit of {limit >> 20} MiB", path)
        data = os.read(descriptor, status.st_size)
        while len(data) < status.st_size and (more := os.read(descriptor, status.st_size)):
            data += more
        return data
    finally:
        os.close(descriptor)


def create(path: str, data: bytes, mode: int = 0o666, *, sync: bool = False) -> None:
    """Write a new file. Raises FileExistsError rather than follow a link or truncate anything."""
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL | _BINARY, mode)
    try:
        while data:
            data = data[os.write(descriptor, data) :]
        if sync:
            os.fsync(descriptor)
    except OSError as failure:
        raise OSError(failure.errno, failure.strerror, path) from None
    finally:
        os.close(descriptor)


def walk(folder: str, prefix: str = "") -> Iterator[tuple[str, os.DirEntry[str]]]:
    """Everything below `folder` that is not itself a folder, by relative path. Links are not followed."""
    with os.scandir(folder) as scan:
        entries = list(scan)
    for entry in entries:
        if entry.is_dir(follow_symlinks=False):
            yield from walk(entry.path, f"{prefix}{entry.name}/")
        else:
            yield prefix + entry.name, entry


def remove(path: str) -> None:
    """Delete a file, a link or a whole folder, if it is there."""
    try:
        is_folder = stat.S_ISDIR(os.lstat(path).st_mode)
    except (FileNotFoundError, NotADirectoryError):
        return
    if is_folder:
        import shutil

        shutil.rmtree(path)
    else:
        with suppress(FileNotFoundError):
            os.unlink(path)


def draft_of(path: str) -> str:
    """Where `replace_all` prepares a file. The name is fixed, so what a killed run leaves is cleared by the next."""
    folder, name = os.path.split(path)
    return os.path.join(folder, f".{name}.sendlock-draft")


def replace_all(files: Mapping[str, bytes | None], *, sync: bool = True) -> None:
    """Write files, or delete those given None. None is touched until all are ready. Hold `exclusive` meanwhile."""
    drafts = {path: draft_of(path) for path, data in files.items() if data is not None}
    try:
        for path, draft in drafts.items():
            remove(draft)
            os.makedirs(os.path.dirname(path), exist_ok=True)
            create(draft, files[path] or b"", sync=sync)
            with suppress(FileNotFoundError):
                os.chmod(draft, stat.S_IMODE(os.stat(path).st_mode))
        try:
            _put_in_place(files, drafts)
        except KeyboardInterrupt:
            # Some may be in place already, and the files belong together.
            _put_in_place(files, drafts)
            raise
    except BaseException:
        for draft in drafts.values():
            with suppress(OSError):
                os.unlink(draft)
        raise


def _put_in_place(paths: Iterable[str], drafts: Mapping[str, str]) -> None:
    for path in paths:
        if path not in drafts:
            remove(path)
        elif os.path.lexists(drafts[path]):
            os.replace(drafts[path], path)


@contextmanager
def exclusive(folder: str) -> Iterator[None]:
    """Wait until no other sendlock works in `folder`. The system releases the hold if we are killed."""
    if sys.platform == "win32":
        import filelock

        with filelock.FileLock(os.path.join(folder, ".sendlock-busy")):
            yield
    else:
        import fcntl

        # Locking the folder itself leaves no file behind, and works in a read-only checkout.
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            yield
        finally:
            os.close(descriptor)


def shown(path: str) -> str:
    """A path as the user would type it: relative if it lies under the working directory."""
    here = os.path.join(os.getcwd(), "")
    return (os.path.join(path, "").removeprefix(here).rstrip(os.sep) or ".").replace(os.sep, "/")
