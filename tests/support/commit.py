"""A commit on the forge: its files, URLs and digests. Nothing here uses the product's code."""

import hashlib
import io
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING
from urllib.parse import quote

if TYPE_CHECKING:
    from .repository import Repository


@dataclass(frozen=True)
class Executable:
    content: str | bytes


@dataclass(frozen=True)
class Symlink:
    target: str


@dataclass(frozen=True)
class Submodule:
    commit_id: str = "1" * 40


Content = str | bytes | Executable | Symlink | Submodule | None
"""What to put at a path. None deletes the file or folder."""


def as_bytes(content: str | bytes) -> bytes:
    return content.encode() if isinstance(content, str) else content


def file_hash(content: str | bytes) -> str:
    return hashlib.sha256(as_bytes(content)).hexdigest()


def tree_hash(files: Mapping[str, str | bytes]) -> str:
    """fullsend's digest of a folder: the hash of its sorted `PATH:FILEHASH` lines."""
    entries = [f"{path}:{file_hash(content)}" for path, content in files.items()]
    return file_hash("".join(f"{entry}\n" for entry in sorted(entries, key=str.encode)))


@dataclass(frozen=True)
class Commit:
    """In URLs, `ref` spells a branch, tag or short id in place of the commit id."""

    repo: Repository
    id: str

    @cached_property
    def files(self) -> dict[str, bytes]:
        """The committed bytes of every file; attributes such as `eol=crlf` are not applied."""
        blob_ids = {}
        for entry in self.repo.read("ls-tree", "-r", "-z", self.id).split(b"\0")[:-1]:
            _, kind, object_id, path = entry.replace(b"\t", b" ", 1).split(b" ", 3)
            if kind == b"blob":
                blob_ids[path.decode()] = object_id
        batch = io.BytesIO(self.repo.read("cat-file", "--batch=%(objectsize)", stdin=b"\n".join(blob_ids.values())))
        return {path: batch.read(int(batch.readline()) + 1)[:-1] for path in blob_ids}

    def raw(self, path: str, ref: str | None = None) -> str:
        if self.repo.host == "github.com":
            return f"https://raw.githubusercontent.com/{self.repo.name}/{ref or self.id}/{quote(path)}"
        return self._page("raw", path, ref)

    def tree(self, path: str, ref: str | None = None) -> str:
        return self._page("tree", path, ref)

    def digest(self, path: str) -> str:
        if path in self.files:
            return file_hash(self.files[path])
        prefix = f"{path.rstrip('/')}/" if path else ""
        inside = {name.removeprefix(prefix): data for name, data in self.files.items() if name.startswith(prefix)}
        if not inside:
            raise FileNotFoundError(f"{path} is not in {self.repo.name} at {self.id}")
        return tree_hash(inside)

    def pin(self, path: str, ref: str | None = None) -> str:
        """The raw URL of a file or the tree URL of a folder, with its `#sha256=`."""
        url = self.raw(path, ref) if path in self.files else self.tree(path, ref)
        return f"{url}#sha256={self.digest(path)}"

    def _page(self, view: str, path: str, ref: str | None) -> str:
        separator = "/-" if self.repo.layout == "gitlab" else ""
        return f"{self.repo.url}{separator}/{view}/{ref or self.id}/{quote(path)}"
