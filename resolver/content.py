"""The bytes of a resource, and the rules that make a file tree safe to write anywhere."""

import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from functools import partial
from typing import ClassVar, Literal, NamedTuple

from lockfiles.digests import file_digest, listing
from resolver.files import read_bytes
from resolver.problems import SendlockError, error

MAX_FILE_BYTES = 10 << 20
MAX_TREE_BYTES = 50 << 20
MAX_TREE_FILES = 1000
MAX_PLUGIN_FILES = 10_000
"""For a plugin in `sendlock.yaml`, which is often a whole repository. Any other folder has fullsend's limit."""
MAX_PATH_LENGTH = 1024
MAX_TREE_DEPTH = 64
MAX_HELD_BYTES = 32 << 20
"""The most bytes that all blobs together keep in memory."""

# Leaving a blob on disk would take as much memory as holding this many bytes.
_ALWAYS_HELD_BYTES = 512

# Windows drops dots and spaces at the end of a name, reaches `.git` as `git~1`, and takes `nul.txt` for a device.
_UNSAFE = (
    r'[\x00-\x1f\x7f\\<>:"|?*\ud800-\udfff]|[. ](?:/|$)|(?:^|/)(?:\.git|git~1|)(?:/|$)'
    r"|(?:^|/)(?:con|prn|aux|nul|conin\$|conout\$|(?:com|lpt)[1-9¹²³]) *(?:[./]|$)"
)
# HFS+ passes over these when it compares names.
_INVISIBLE = dict.fromkeys([*range(0x200C, 0x2010), *range(0x202A, 0x202F), *range(0x206A, 0x2070), 0xFEFF])


class Blob:
    """Bytes with their digest. Past MAX_HELD_BYTES they stay on disk, and are read and hashed again at each use.

    `path` names a file that holds them. Without one, they go to a temporary file.
    """

    __slots__ = ("_source", "digest", "size")
    _held_bytes: ClassVar[int] = 0

    def __init__(self, digest: str, data: bytes, path: str = "") -> None:
        self.digest = digest
        self.size = size = len(data)
        self._source: bytes | Callable[[], bytes] = data
        Blob._held_bytes += size
        if size > _ALWAYS_HELD_BYTES and Blob._held_bytes > MAX_HELD_BYTES:
            self._source = partial(read_bytes, path, size) if path else _set_aside(data)
            Blob._held_bytes -= size

    def __del__(self) -> None:
        if isinstance(self._source, bytes):
            type(self)._held_bytes -= self.size

    @classmethod
    def of(cls, data: bytes, path: str = "") -> Blob:
        return cls(file_digest(data), data, path)

    @property
    def data(self) -> bytes:
        """Return the bytes. Raises SendlockError if those on disk no longer have the digest."""
        if isinstance(self._source, bytes):
            return self._source
        with suppress(OSError):
            if file_digest(data := self._source()) == self.digest:
                return data
        message = f"the cached file with the digest {self.digest} was changed or deleted while it was in use"
        raise error("not-cached", message, hint="run the command again")

    def __bytes__(self) -> bytes:
        return self.data

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Blob) and self.digest == other.digest

    def __hash__(self) -> int:
        return hash(self.digest)


def _set_aside(data: bytes) -> Callable[[], bytes]:
    from resolver.overflow import shared_overflow

    try:
        overflow = shared_overflow()
        return partial(overflow.read, overflow.append(data), len(data))
    except OSError as failure:
        hint = "set TMPDIR to a folder with room for all that is fetched"
        raise error("disk", f"cannot write a temporary file: {failure.strerror}", hint=hint) from None


class Gap(NamedTuple):
    """A path at which content lacks what its commit only names. No `.gitmodules` lists a stray submodule."""

    path: str
    kind: Literal["lfs", "submodule", "stray submodule"]


class Content(NamedTuple):
    """The bytes of a file or a folder, with the digests that were computed from them."""

    blob: Blob
    """A file's bytes, or a folder's listing."""
    files: Mapping[str, Blob]
    """A folder's files, sorted by path. Empty for a single file."""
    commit: str = ""
    executable: tuple[str, ...] = ()
    whole: bool = False
    """Whether it holds what symlinks, Git LFS pointers or submodules stand for, so that fullsend's digest differs."""
    submodules: tuple[str, ...] = ()
    """The URL of each submodule that it takes files from, at its commit."""
    gaps: tuple[Gap, ...] = ()

    @property
    def digest(self) -> str:
        return self.blob.digest

    @property
    def data(self) -> bytes:
        return self.blob.data

    @classmethod
    def of_file(cls, data: bytes) -> Content:
        return cls(Blob.of(data), {})

    @classmethod
    def of_tree(cls, files: Mapping[str, Blob]) -> Content:
        text = listing({path: blob.digest for path, blob in files.items()})
        return cls(Blob.of(text), dict(sorted(files.items())))

    def blobs(self) -> list[Blob]:
        """Return the blobs that a store needs to rebuild this content."""
        return [*self.files.values(), self.blob]


def limit_exceeded(what: str, limit: str) -> SendlockError:
    """`what` is a path or a subject. An empty path is the top of a repository."""
    message = f"{what or 'the repository'} exceeds the limit of {limit}"
    return error("limit-exceeded", message, hint="use a smaller resource, or split it")


def check_size(what: str, sizes: Collection[int], *, is_tree: bool, max_files: int = MAX_TREE_FILES) -> None:
    """Refuse a file or folder whose files have these sizes, if they are too many or too large."""
    limit = MAX_TREE_BYTES if is_tree else MAX_FILE_BYTES
    if len(sizes) > max_files:
        raise limit_exceeded(what, f"{max_files:,} files")
    if sum(sizes) > limit:
        raise limit_exceeded(what, f"{limit >> 20} MiB")


def _folded(path: str) -> str:
    """Return a form of the name that is equal for any two names that a disk may confuse."""
    return path.lower() if path.isascii() else unicodedata.normalize("NFD", path.translate(_INVISIBLE)).casefold()


def check_paths(paths: Iterable[str]) -> None:
    """Refuse a path that could leave its folder or that Windows cannot hold, and two that a disk may take for one."""
    seen: dict[str, str] = {}
    for path in paths:
        if len(path) > MAX_PATH_LENGTH or path.count("/") > MAX_TREE_DEPTH:
            limit = f"{MAX_PATH_LENGTH:,} characters or {MAX_TREE_DEPTH} nested folders"
            raise limit_exceeded(f"the path that starts with {path[:60]!r}", limit)
        if re.search(_UNSAFE, _folded(path)):
            hint = (
                "rename it: a name is UTF-8, is not `.git` or a device such as `nul`, does not end in a dot or space, "
                'and has no control character and none of `\\<>:"|?*`'
            )
            raise error("unsafe-path", f"the folder holds the unsafe path {path!r}", hint=hint)
        # A trailing slash tells a folder from a file of the same name.
        name = path
        while name:
            key = _folded(name.rstrip("/"))
            if key in seen and (seen[key] != name or name == path):
                message = f"{seen[key]!r} and {name!r} would collide on a case-insensitive disk"
                raise error("name-collision", message, hint="rename one of them")
            if key in seen:
                break
            seen[key] = name
            name = name[: name.rstrip("/").rfind("/") + 1]
