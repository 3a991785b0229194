"""Blobs named by SHA-256, and the git objects that prove them, named by commit."""

import os
from collections.abc import Iterable
from contextlib import suppress
from typing import TYPE_CHECKING

from lockfiles.digests import file_digest, is_digest, parse_listing
from resolver.content import MAX_PLUGIN_FILES, MAX_TREE_BYTES, Blob, Content, check_paths
from resolver.files import create, ensure_folder, read_if_possible, remove
from resolver.problems import Problem, SendlockError

if TYPE_CHECKING:
    from resolver.store.index import Index


class Store:
    """A store on the disk. Every read is hashed, so a damaged file is only a miss. A failed write is skipped."""

    def __init__(self, folder: str) -> None:
        self.folder = folder
        self.failure: Problem | None = None
        """A warning about the first write that failed."""
        self._blobs = os.path.join(folder, "blobs", "")
        self._proofs = os.path.join(folder, "proofs", "")
        self._present: set[str] = set()
        self._index: Index | None = None

    @property
    def index(self) -> Index:
        """The index, which is opened on first use because importing diskcache is slow."""
        if self._index is None:
            from resolver.store.index import Index

            self._index = Index(self.folder)
        return self._index

    def close(self) -> None:
        if self._index:
            self._index.close()

    def blob(self, digest: str) -> Blob | None:
        data = read_if_possible(self._blobs + digest, 2 * MAX_TREE_BYTES) if is_digest(digest) else None
        if data is None or file_digest(data) != digest:
            return None
        self._present.add(digest)
        return Blob(digest, data, self._blobs + digest)

    def content(self, digest: str, is_tree: bool) -> Content | None:
        top = self.blob(digest)
        if top is None:
            return None
        if not is_tree:
            return Content(top, {})
        listed = parse_listing(top.data)
        if listed is None or len(listed) > MAX_PLUGIN_FILES:
            return None
        try:
            check_paths(listed)
        except SendlockError:
            return None
        files = {path: blob for path in sorted(listed) if (blob := self.blob(listed[path]))}
        return Content(top, files) if len(files) == len(listed) else None

    def add(self, blobs: Iterable[Blob]) -> None:
        for blob in blobs:
            if blob.digest not in self._present:
                self._present.add(blob.digest)
                if not self._create(self._blobs + blob.digest, blob.data) and not self.blob(blob.digest):
                    self._overwrite(self._blobs + blob.digest, blob.data)

    def proof(self, commit: str) -> bytes:
        return read_if_possible(self._proofs + commit) or b""

    def save_proof(self, commit: str, data: bytes) -> None:
        self._overwrite(self._proofs + commit, data)

    def _overwrite(self, path: str, data: bytes) -> None:
        with suppress(OSError):
            remove(path)
        self._create(path, data)

    def _create(self, path: str, data: bytes) -> bool:
        """Create a file, and return False if it is already there."""
        if self.failure:
            return True
        try:
            try:
                create(path, data, 0o600)
            except FileNotFoundError:
                ensure_folder(self.folder, 0o700)
                ensure_folder(os.path.dirname(path))
                create(path, data, 0o600)
        except OSError as failure:
            if isinstance(failure, FileExistsError) and failure.filename == path:
                return False
            with suppress(OSError):
                os.unlink(path)
            message = f"cannot write to the store {self.folder}: {failure.strerror}; downloads will not be kept"
            self.failure = Problem("store-unwritable", message, hint="pass another --cache-dir", severity="warning")
        return True
