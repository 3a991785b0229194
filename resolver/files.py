"""Reading and writing local files so that a failed or killed command loses nothing."""

import os
import re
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


def walk(folder: str) -> Iterator[tuple[str, os.DirEntry[str]]]:
    """Everything below `folder` that is not itself a folder, by relative path. Links are not followed."""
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
    """Where `replace_all` prepares a file. The name is fixed, so what a killed run leaves is cleared by the next."""
    folder, name = os.path.split(path)
    return os.path.join(folder, f".{name}.sendlock-draft")


def replace_all(files: Mapping[str, bytes | None], *, sync: bool = True) -> None:
    """Write files, or delete those given None: all of them or none. Hold `exclusive` meanwhile."""
    try:
        for path, data in files.items():
            if data is not None:
                _prepare(path, data, sync)
        # The last to be replaced never has to be put back.
        earlier = {path: read_bytes(path) for path in list(files)[:-1] if os.path.isfile(path)}
        try:
            _put_in_place(files, earlier)
        except KeyboardInterrupt:
            # Some may be in place already, and the files belong together.
            _put_in_place(files, earlier)
            raise
    except BaseException:
        for path in files:
            with suppress(OSError):
                os.unlink(draft_of(path))
        raise


def _prepare(path: str, data: bytes, sync: bool) -> None:
    """The draft has the file's mode from the start, so private text is never open to others."""
    draft = draft_of(path)
    remove(draft)
    os.makedirs(os.path.dirname(path), exist_ok=True)
    if os.path.isfile(path):
        mode = stat.S_IMODE(os.stat(path).st_mode)
        create(draft, data, mode, sync=sync)
        os.chmod(draft, mode)
    else:
        create(draft, data, sync=sync)


def _put_in_place(files: Mapping[str, bytes | None], earlier: Mapping[str, bytes]) -> None:
    """A rename can fail too: on a file that is mounted into a container, or that is open on Windows."""
    for done, (path, data) in enumerate(files.items()):
        try:
            if data is None:
                remove(path)
            elif os.path.lexists(draft_of(path)):
                os.replace(draft_of(path), path)
        except OSError as failure:
            for replaced in list(files)[:done]:
                with suppress(OSError):
                    replace_all({replaced: earlier.get(replaced)})
            raise OSError(failure.errno, failure.strerror, path) from None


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


def is_within(path: str, folder: str) -> bool:
    return os.path.join(path, "").startswith(os.path.join(folder, ""))


def folders_of(paths: Iterable[str]) -> list[str]:
    """Every folder that these relative paths pass through, parents first."""
    return sorted({path[: slash.start()] for path in paths for slash in re.finditer("/", path)})
