"""A remote project's files in a temporary folder. Only the manifests, and then what they name, are fetched."""

import os
import posixpath
import stat
from collections.abc import Iterable, Iterator
from itertools import batched
from typing import TYPE_CHECKING

from lockfiles import native
from resolver.content import MAX_TREE_DEPTH, check_paths, limit_exceeded
from resolver.files import DRAFT, JOURNAL, create, is_within
from resolver.fleet.folders import is_searched
from resolver.policy.reviews import REVIEWS_FILE
from resolver.problems import error
from resolver.project import FULLSEND_DIR, POLICY_FILE, SKILLS_MANIFEST
from resolver.sources.git.objects import Objects
from resolver.sources.git.snapshot import Incomplete, Snapshot
from resolver.sources.interface import TreeEntry
from resolver.store.stamp import CACHE_DIR

if TYPE_CHECKING:
    from resolver.sources.git.remote import Remote

MAX_COPIED_FILES = 20_000
MAX_COPIED_BYTES = 256 << 20
MAX_VISITED_ENTRIES = 1_000_000

_FILES_PER_REQUEST = 1000
_AT_A_PROJECTS_ROOT = (FULLSEND_DIR, SKILLS_MANIFEST, native.FILE_NAME, POLICY_FILE, REVIEWS_FILE, CACHE_DIR)
_NOWHERE = ".outside-the-repository"


class RemoteCopy:
    """Part of one commit of a repository, below `root`, which is a real path. Methods raise SendlockError."""

    def __init__(self, remote: Remote, ref: str, root: str) -> None:
        self.root = root
        self._remote = remote
        commit = remote.resolve(ref)
        self._snapshot = Snapshot(commit, remote.trees(commit))
        self._copied: set[str] = set()
        self._files = self._bytes = self._visited = 0
        # Searches for a policy or a workflow end at the folder that holds `.git`.
        os.makedirs(os.path.join(root, ".git"))
        self._copy(self._config_in("") if os.path.basename(root) == FULLSEND_DIR else self._manifests())

    def provide(self, path: str) -> None:
        """Put on disk what the repository has at an absolute path, and refuse a path outside the repository."""
        while "\0" not in path:
            if not is_within(real := os.path.realpath(path), self.root):
                message = "a remote project names a path outside its repository, which is not read"
                raise error("outside-directory", message, hint="name only files of the repository, by relative paths")
            inside = os.path.relpath(real, self.root).replace(os.sep, "/")
            # A link that has just been made may lead elsewhere.
            if not self._copy(["" if inside == "." else inside]):
                return

    def _manifests(self) -> Iterator[str]:
        folders = [""]
        for folder in folders:
            for name, entry in self._entries(folder).items():
                if name == FULLSEND_DIR and stat.S_ISDIR(entry.mode):
                    yield from self._config_in(posixpath.join(folder, name))
                elif name in _AT_A_PROJECTS_ROOT:
                    yield posixpath.join(folder, name)
                elif stat.S_ISDIR(entry.mode) and is_searched(name):
                    folders.append(posixpath.join(folder, name))

    def _config_in(self, fullsend_dir: str) -> list[str]:
        """Return all that a `.fullsend` directory holds but `bin`, where fullsend may keep its large executable."""
        return [posixpath.join(fullsend_dir, name) for name in self._entries(fullsend_dir) if name != "bin"]

    def _copy(self, paths: Iterable[str]) -> bool:
        """Copy files and whole folders, with all that their links lead to. Return whether anything was new."""
        files = {name: entry for path in paths for name, entry in self._new_files(path)}
        self._files += len(files)
        if self._files > MAX_COPIED_FILES:
            raise limit_exceeded("what the project names", f"{MAX_COPIED_FILES:,} files")
        check_paths(files)
        targets: list[str] = []
        for batch in batched(files, _FILES_PER_REQUEST, strict=False):
            objects = self._blobs({files[name].id for name in batch})
            for name in batch:
                targets += self._write(name, files[name].mode, objects[files[name].id].data)
        if targets:
            self._copy(targets)
        return bool(files)

    def _new_files(self, path: str) -> Iterator[tuple[str, TreeEntry]]:
        """Yield the files at or below a path that are not yet copied, or else a link that the path passes through."""
        walked, found = "", TreeEntry(stat.S_IFDIR, "")
        for name in filter(None, path.split("/")):
            if walked in self._copied or not (entry := self._entries(walked).get(name)):
                return
            walked, found = posixpath.join(walked, name), entry
            if not stat.S_ISDIR(found.mode):
                break
        pending = [(walked, found)]
        for walked, found in pending:
            if walked in self._copied or posixpath.basename(walked).startswith((JOURNAL, DRAFT)):
                continue
            self._copied.add(walked)
            if stat.S_ISDIR(found.mode):
                pending += ((posixpath.join(walked, name), entry) for name, entry in self._entries(walked).items())
            elif stat.S_ISREG(found.mode) or stat.S_ISLNK(found.mode):
                yield walked, found

    def _entries(self, folder: str) -> dict[str, TreeEntry]:
        try:
            entries = self._snapshot.entries(folder)
        except Incomplete:
            raise self._withheld() from None
        self._visited += len(entries)
        if self._visited > MAX_VISITED_ENTRIES or folder.count("/") > MAX_TREE_DEPTH:
            raise limit_exceeded(
                "the repository", f"{MAX_VISITED_ENTRIES:,} entries or {MAX_TREE_DEPTH} nested folders"
            )
        return entries

    def _blobs(self, ids: set[str]) -> Objects:
        # A server that cannot filter has sent the files with the trees.
        objects = {key: self._snapshot.objects[key] for key in ids if key in self._snapshot.objects}
        if missing := ids - objects.keys():
            objects |= self._remote.blobs(missing)
        if not ids <= objects.keys():
            raise self._withheld()
        return objects

    def _write(self, name: str, mode: int, data: bytes) -> list[str]:
        """Write a file or a link, and return the path in the repository that a link leads to."""
        self._bytes += len(data)
        if self._bytes > MAX_COPIED_BYTES:
            raise limit_exceeded("what the project names", f"{MAX_COPIED_BYTES >> 20} MiB")
        path = os.path.join(self.root, name)
        os.makedirs(folder := os.path.dirname(path), exist_ok=True)
        if not stat.S_ISLNK(mode):
            create(path, data, 0o755 if mode & stat.S_IXUSR else 0o644)
            return []
        written = data.decode(errors="replace")
        target = posixpath.normpath(posixpath.join(posixpath.dirname(name), written))
        # A link that is rewritten in its shortest form cannot leave the root, even by way of other links.
        if target.partition("/")[0] in ("", "..") or not set(written).isdisjoint("\0\\:"):
            target = _NOWHERE
        os.symlink(os.path.relpath(os.path.join(self.root, target), folder), path)
        return ["" if target == "." else target]

    def _withheld(self) -> Exception:
        message = f"the server did not send all of commit {self._snapshot.commit}"
        return error("unknown-ref", message, hint="run the command again")
