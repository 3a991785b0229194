"""The two digests in a lock. Both are fullsend's, so a pin means the same to either tool."""

import hashlib
import re
from collections.abc import Mapping


def file_digest(data: bytes) -> str:
    """SHA-256 of the exact bytes, as `sha256sum` prints it."""
    return hashlib.sha256(data).hexdigest()


def listing(files: Mapping[str, str]) -> bytes:
    """One `PATH:FILE_DIGEST` line for each file of a tree, with whole lines sorted by their bytes.

    Paths are relative and use `/`. Modes, folders and the tree's own name play no part.
    """
    lines = sorted(f"{path}:{digest}".encode(errors="surrogateescape") for path, digest in files.items())
    return b"\n".join(lines) + b"\n"


def tree_digest(files: Mapping[str, str]) -> str:
    """The file digest of the tree's listing."""
    return file_digest(listing(files))


def parse_listing(data: bytes) -> dict[str, str] | None:
    """The digests by path, or None if `data` is not exactly what `listing` writes."""
    files = dict(re.findall(r"([^\n]+):([0-9a-f]{64})\n", data.decode(errors="replace")))
    return files if files and listing(files) == data else None


def is_digest(text: object) -> bool:
    return isinstance(text, str) and len(text) == 64 and not text.strip("0123456789abcdef")


def is_commit(text: object) -> bool:
    return isinstance(text, str) and len(text) == 40 and not text.strip("0123456789abcdef")
