"""The bytes of a resource, and the rules that make a file tree safe to write anywhere."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from lockfiles.digests import file_digest, listing
from resolver.problems import SendlockError, error

MAX_FILE_BYTES = 10 << 20
MAX_TREE_BYTES = 50 << 20
MAX_TREE_FILES = 1000

# Windows drops dots and spaces at the end of a name, and also reaches `.git` as `git~1` or `.git:stream`.
_UNSAFE = r"[\x00-\x1f\x7f\\\ud800-\udfff]|(?:^|/)(?:(?:\.git|git~1)[. ]*(?:[/:]|$)|\.{0,2} *(?:/|$)|[a-z]:)"
# HFS+ passes over these when it compares names.
_INVISIBLE = dict.fromkeys([*range(0x200C, 0x2010), *range(0x202A, 0x202F), *range(0x206A, 0x2070), 0xFEFF])


class Blob(NamedTuple):
    digest: str
    data: bytes

    @classmethod
    def of(cls, data: bytes) -> Blob:
        return cls(file_digest(data), data)


class Content(NamedTuple):
    """A file or a folder. Its digests were computed from these very bytes."""

    digest: str
    data: bytes
    """A file's bytes, or a folder's listing."""
    files: Mapping[str, Blob]
    """A folder's files, sorted by path. Empty for a single file."""
    commit: str = ""
    executable: tuple[str, ...] = ()

    @classmethod
    def of_file(cls, data: bytes) -> Content:
        return cls(file_digest(data), data, {})

    @classmethod
    def of_tree(cls, files: Mapping[str, Blob]) -> Content:
        text = listing({path: blob.digest for path, blob in files.items()})
        return cls(file_digest(text), text, dict(sorted(files.items())))

    def blobs(self) -> list[Blob]:
        """All that a store needs to give this content back."""
        return [*self.files.values(), Blob(self.digest, self.data)]


def limit_exceeded(what: str, limit: str) -> SendlockError:
    return error("limit-exceeded", f"{what} exceeds the limit of {limit}", hint="use a smaller resource, or split it")


def _folded(path: str) -> str:
    """Equal for names that a disk may take for one."""
    return path.lower() if path.isascii() else unicodedata.normalize("NFD", path.translate(_INVISIBLE)).casefold()


def check_paths(paths: Iterable[str]) -> None:
    """Refuse a path that could leave its folder, and two that would be one on a case-insensitive disk."""
    seen: dict[str, str] = {}
    for path in paths:
        if re.search(_UNSAFE, _folded(path)):
            hint = "rename it: a name is UTF-8, is not `..`, `.git` or a drive, and has no `\\` or control character"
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
