"""Reading the user's files while recording each read, so that we know exactly what a result depends on."""

import os
from collections.abc import Mapping

from lockfiles.digests import file_digest
from resolver.confinement import admit
from resolver.content import Blob
from resolver.files import read_bytes, read_digest, shown
from resolver.problems import Position, SendlockError, error

MAX_MANIFEST_BYTES = 4 << 20


class Workspace:
    """Files under one folder, named by relative POSIX paths. `edits` stand in for files that are yet to be written.

    `reads` holds a fingerprint of each file, folder and link that was read, which `changed` can check later.
    """

    is_committed = False
    """Whether the files are those of a commit, and not those on disk."""

    def __init__(self, folder: str, edits: Mapping[str, bytes] | None = None) -> None:
        self.folder = folder
        self.edits = dict(edits or {})
        self.reads: dict[str, str] = {}
        self._prefix = "" if shown(folder) == "." else shown(folder) + "/"
        self._real_folder = os.path.join(os.path.realpath(folder), "")
        self._files: dict[str, Blob | None] = {}
        self._real_parents: dict[str, str] = {}

    def view(self) -> Workspace:
        """Return a workspace that shares these files and records its own `reads`."""
        view = object.__new__(type(self))
        view.__dict__ = self.__dict__ | {"reads": {}}
        return view

    def path(self, name: str) -> str:
        return admit(os.path.join(self.folder, name))

    def label(self, name: str) -> str:
        """Return the file's name as messages show it."""
        return name if os.path.isabs(name) else self._prefix + name

    def read(self, name: str, limit: int = MAX_MANIFEST_BYTES) -> bytes | None:
        """The file's bytes, or None if there is no such file."""
        blob = self.blob(name, limit)
        return blob.data if blob else None

    def blob(self, name: str, limit: int) -> Blob | None:
        if name not in self._files:
            data = self.read_unrecorded(name, limit)
            self._files[name] = None if data is None else Blob.of(data)
        blob = self._files[name]
        self.reads[f"file {name}"] = blob.digest if blob else ""
        return blob

    def read_unrecorded(self, name: str, limit: int) -> bytes | None:
        """Read a file afresh, and neither keep it nor add it to `reads`. This suits a lock, which may be large."""
        if name in self.edits:
            return self.edits[name]
        try:
            return read_bytes(self.path(name), limit)
        except FileNotFoundError, NotADirectoryError, ValueError:
            return None
        except OSError as failure:
            message = f"cannot read the file: {failure.strerror}"
            hint = "name a readable, regular file within the limit"
            raise error("unreadable-file", message, Position(self.label(name)), hint=hint) from None

    def record(self, name: str) -> None:
        """Add a file of any size to `reads`. One that is too large for a manifest is not kept for `read` to find."""
        try:
            self.blob(name, MAX_MANIFEST_BYTES)
        except SendlockError as refusal:
            try:
                self.reads[f"file {name}"] = read_digest(self.path(name))
            except OSError:
                raise refusal from None

    def names(self, folder: str, *, hidden: bool = False) -> list[str]:
        """Return the sorted names in `folder`, or none if it does not exist. `hidden` admits a leading dot."""
        found = {name.rpartition("/")[2] for name in self.edits if name.rpartition("/")[0] == folder}
        if os.path.isdir(self.path(folder)):
            found.update(os.listdir(self.path(folder)))
        names = sorted(name for name in found if hidden or not name.startswith("."))
        self.reads[f"{'tree' if hidden else 'folder'} {folder}"] = file_digest(os.fsencode("/".join(names)))
        return names

    def real(self, name: str) -> str | None:
        """The path with links resolved, or None if that lies outside the folder."""
        parent, leaf = os.path.split(self.path(name))
        if "\0" in name:
            return None
        if parent not in self._real_parents:
            self._real_parents[parent] = os.path.realpath(parent)
        path = os.path.join(self._real_parents[parent], leaf)
        if leaf in ("", ".", "..") or os.path.islink(path):
            path = os.path.realpath(path)
        inside = path[len(self._real_folder) :].replace(os.sep, "/") if path.startswith(self._real_folder) else None
        self.reads[f"link {name}"] = inside or ""
        return inside

    def changed(self, reads: Mapping[str, str]) -> str | None:
        """Return the first path in `reads` whose fingerprint has changed, or None."""
        for question, fingerprint in reads.items():
            kind, _, name = question.partition(" ")
            if question not in self.reads:
                if kind == "file":
                    self.record(name)
                elif kind == "link":
                    self.real(name)
                else:
                    self.names(name, hidden=kind == "tree")
            if self.reads.get(question) != fingerprint:
                return name
        return None
