"""The content of one commit, derived from its id. Objects may come from anywhere: the ids chain them together."""

import posixpath
import stat
from collections.abc import Iterator
from typing import NamedTuple

from resolver.content import MAX_FILE_BYTES, MAX_TREE_BYTES, MAX_TREE_FILES, Blob, Content, check_paths, limit_exceeded
from resolver.problems import SendlockError, error
from resolver.sources.git.attributes import Attributes, may_convert
from resolver.sources.git.objects import GitObject, Objects
from resolver.sources.interface import TreeEntry

MAX_TREE_DEPTH = 64

# Folders and submodules count as no files, yet a few shared trees can spell out billions of them.
_MAX_ENTRIES = 20 * MAX_TREE_FILES


class Incomplete(Exception):
    """A commit or tree that is needed is not among the objects."""


class Selection(NamedTuple):
    """The blobs behind one file or folder."""

    path: str
    is_tree: bool
    files: dict[str, TreeEntry]
    attributes: list[tuple[str, str]]
    """The folder and blob id of each `.gitattributes` that applies, outermost first."""

    def blob_ids(self) -> set[str]:
        return {entry.id for entry in self.files.values()} | {key for _, key in self.attributes}


class Snapshot:
    """One commit's folders and files, read from the git objects at hand."""

    def __init__(self, commit: str, objects: Objects) -> None:
        self.commit = commit
        self.objects = objects
        self.proof: Objects = {}
        """The objects that were read, apart from blobs that the content itself gives back."""
        self.digests: dict[str, str] = {}
        """The SHA-256 of each blob used, by git id."""
        self._trees: dict[str, dict[str, TreeEntry]] = {}

    def entries(self, path: str) -> dict[str, TreeEntry]:
        """Return what a folder holds. Raises Incomplete."""
        return self._tree(self._find(path, want_tree=True, attributes=[]).id)

    def select(self, path: str, is_tree: bool) -> Selection:
        """Find the blobs of a file or folder. Raises Incomplete, or SendlockError if nothing usable is at `path`."""
        attributes: list[tuple[str, str]] = []
        found = self._find(path, is_tree, attributes)
        if not is_tree:
            return Selection(path, False, {posixpath.basename(path): found}, [])
        files = dict(self._walk(found.id, path, attributes))
        if not files:
            raise error("not-found", f"the folder {path} holds no files", hint="name a folder with files in it")
        check_paths(files)
        return Selection(path, True, files, attributes)

    def content(self, selection: Selection) -> Content:
        """Return the selection's content as a checkout would give it. All its blobs must be among the objects."""
        room = limit = MAX_TREE_BYTES if selection.is_tree else MAX_FILE_BYTES
        rules = [(folder, self._use(key).data) for folder, key in selection.attributes]
        attributes = Attributes(rules) if any(may_convert(text) for _, text in rules) else None
        files = {}
        for name, entry in selection.files.items():
            key = entry.id
            if self.objects[key].type != b"blob":
                raise _malformed(f"the file {name}")
            blob = stored = self.objects[key].blob
            if attributes:
                original = stored.data
                data = attributes.check_out(posixpath.join(selection.path, name), key, original)
                blob = stored if data == original else Blob.of(data)
            if (room := room - blob.size) < 0:
                raise limit_exceeded(selection.path, f"{limit >> 20} MiB")
            files[name] = blob
            if blob is stored:
                self.digests[key] = files[name].digest
            else:
                self._use(key)
        content = Content.of_tree(files) if selection.is_tree else Content(next(iter(files.values())), {})
        executable = sorted(name for name, entry in selection.files.items() if entry.mode & stat.S_IXUSR)
        return content._replace(commit=self.commit, executable=tuple(executable))

    def _find(self, path: str, want_tree: bool, attributes: list[tuple[str, str]]) -> TreeEntry:
        found, walked = TreeEntry(stat.S_IFDIR, self._root()), ""
        for name in filter(None, path.split("/")):
            entries = self._tree(found.id) if stat.S_ISDIR(found.mode) else {}
            _note_attributes(entries, walked, attributes)
            if name not in entries:
                message = f"{path} not found in the repository at {self.commit[:12]}"
                raise error("not-found", message, hint="check the path and its case, or pin a commit that has it")
            found, walked = entries[name], posixpath.join(walked, name)
            if stat.S_ISLNK(found.mode):
                raise _symlink(walked)
        if not (stat.S_ISDIR if want_tree else stat.S_ISREG)(found.mode):
            needed = "folder" if want_tree else "file"
            raise error("not-found", f"{path or 'the top'} is not a {needed}", hint=f"this field names a {needed}")
        return found

    def _walk(self, top: str, path: str, attributes: list[tuple[str, str]]) -> Iterator[tuple[str, TreeEntry]]:
        folders, files, visited = [("", top)], 0, 0
        for prefix, key in folders:
            entries = self._tree(key)
            _note_attributes(entries, posixpath.join(path, prefix).rstrip("/"), attributes)
            for name, entry in entries.items():
                if stat.S_ISLNK(entry.mode):
                    raise _symlink(posixpath.join(path, prefix + name))
                if stat.S_ISDIR(entry.mode):
                    folders.append((f"{prefix}{name}/", entry.id))
                elif stat.S_ISREG(entry.mode):
                    files += 1
                    yield prefix + name, entry
            visited += len(entries)
            if files > MAX_TREE_FILES or visited > _MAX_ENTRIES:
                raise limit_exceeded(path, f"{MAX_TREE_FILES:,} files")
            if prefix.count("/") > MAX_TREE_DEPTH:
                raise limit_exceeded(path, f"{MAX_TREE_DEPTH} nested folders")

    def _root(self) -> str:
        found = self._use(self.commit)
        while found.type == b"tag" and (target := found.links(b"object")):
            found = self._use(target[0])
        if found.type != b"commit" or not (trees := found.links(b"tree")):
            raise error("unknown-ref", f"{self.commit} is not a commit", hint="pin a commit id")
        return trees[0]

    def _tree(self, key: str) -> dict[str, TreeEntry]:
        from dulwich.errors import ObjectFormatException
        from dulwich.objects import parse_tree

        if key not in self._trees:
            tree = self._use(key)
            try:
                rows = list(parse_tree(tree.data, 20))
            except ObjectFormatException, ValueError:
                raise _malformed(f"the tree {key}") from None
            entries = {name.decode(errors="surrogateescape"): TreeEntry(mode, id.decode()) for name, mode, id in rows}
            # With a name listed twice, a reviewer could be shown one file while we take the other.
            if tree.type != b"tree" or len(entries) < len(rows) or b"/" in b"".join([row[0] for row in rows]):
                raise _malformed(f"the tree {key}")
            self._trees[key] = entries
        return self._trees[key]

    def _use(self, key: str) -> GitObject:
        if key not in self.objects:
            raise Incomplete(key)
        self.proof[key] = self.objects[key]
        return self.objects[key]


def _note_attributes(entries: dict[str, TreeEntry], folder: str, attributes: list[tuple[str, str]]) -> None:
    if (entry := entries.get(".gitattributes")) and stat.S_ISREG(entry.mode):
        attributes.append((folder, entry.id))


def _malformed(what: str) -> SendlockError:
    return error("unsafe-path", f"{what} is malformed in the repository", hint="pin another commit")


def _symlink(path: str) -> SendlockError:
    hint = "replace the link upstream with the file itself, or name the link's target"
    return error("symlink", f"{path} is a symlink, and symlinks are not supported", hint=hint)
