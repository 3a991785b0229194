"""The content of one commit, derived from its id. Objects may come from anywhere: the ids chain them together."""

import stat
from collections.abc import Iterable, Mapping
from contextlib import suppress

from resolver.content import MAX_FILE_BYTES, MAX_TREE_BYTES, MAX_TREE_FILES, Blob, Content, Gap, limit_exceeded
from resolver.problems import SendlockError, error
from resolver.sources.git.attributes import Attributes, may_convert
from resolver.sources.git.lfs import pointer_in
from resolver.sources.git.objects import GitObject, Objects
from resolver.sources.git.selection import MODULES_FILE, LinksUnread, Selection, Selector
from resolver.sources.interface import TreeEntry


class Incomplete(Exception):
    """A commit or tree that is needed is not among the objects."""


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
        """Return what a folder holds. Raises Incomplete or LinksUnread."""
        return self.tree(Selector(self, whole=True).folder(path).entry.id)

    def add_to_proof(self, paths: Iterable[str]) -> None:
        for path in paths:
            # A file behind a submodule belongs to another commit.
            with suppress(SendlockError, Incomplete, LinksUnread):
                for file in self.select(path, is_tree=False, whole=True).files.values():
                    self.use(file.entry.id)

    def select(self, path: str, is_tree: bool, whole: bool = False, max_files: int = MAX_TREE_FILES) -> Selection:
        """Find the blobs of a file or folder. Raises Incomplete, LinksUnread or SendlockError."""
        return Selector(self, whole=whole, max_files=max_files).select(path, is_tree)

    def content(self, selection: Selection) -> Content:
        """Return the selection's content as a checkout would give it. All its blobs must be among the objects."""
        room = limit = MAX_TREE_BYTES if selection.is_tree else MAX_FILE_BYTES
        rules = self._rules(selection)
        converts = selection.is_tree and any(may_convert(text) for _, text in rules)
        attributes = Attributes(rules) if converts else None
        for key in selection.settings.values():
            self.use(key)
        files = {}
        for name, file in selection.files.items():
            key = file.entry.id
            if self.objects[key].type != b"blob":
                raise _malformed(f"the file {name}")
            blob = stored = self.objects[key].blob
            if attributes:
                original = stored.data
                data = attributes.check_out(file.path, key, original)
                blob = stored if data == original else Blob.of(data)
            if (room := room - blob.size) < 0:
                raise limit_exceeded(selection.path, f"{limit >> 20} MiB")
            files[name] = blob
            if blob is stored and not pointer_in(blob):
                self.digests[key] = blob.digest
            else:
                self.use(key)
        content = Content.of_tree(files) if selection.is_tree or not files else Content(next(iter(files.values())), {})
        executable = sorted(name for name, file in selection.files.items() if file.entry.mode & stat.S_IXUSR)
        gaps = self.gaps(selection, files)
        return content._replace(commit=self.commit, executable=tuple(executable), whole=selection.has_links, gaps=gaps)

    def gaps(self, selection: Selection, files: Mapping[str, Blob]) -> tuple[Gap, ...]:
        """Return the selection's submodules, and those of its `files` that are Git LFS pointers. Raises Incomplete."""
        is_listed = MODULES_FILE in self.tree(self.root())
        gaps = [Gap(path, "submodule" if is_listed else "stray submodule") for path in selection.submodules]
        if pointers := [name for name in selection.files if name in files and pointer_in(files[name])]:
            attributes = Attributes(self._rules(selection))
            gaps += (Gap(name, "lfs") for name in pointers if attributes.is_in_lfs(selection.files[name].path))
        return tuple(sorted(gaps))

    def _rules(self, selection: Selection) -> list[tuple[str, bytes]]:
        return [(folder, self.use(key).data) for folder, key in selection.attributes]

    def link_text(self, key: str) -> bytes:
        if key not in self.objects:
            raise LinksUnread({key})
        return self.use(key).data

    def root(self) -> str:
        found = self.use(self.commit)
        while found.type == b"tag" and (target := found.links(b"object")):
            found = self.use(target[0])
        if found.type != b"commit" or not (trees := found.links(b"tree")):
            raise error("unknown-ref", f"{self.commit} is not a commit", hint="pin a commit id")
        return trees[0]

    def tree(self, key: str) -> dict[str, TreeEntry]:
        if key not in self._trees:
            from dulwich.errors import ObjectFormatException
            from dulwich.objects import parse_tree

            tree = self.use(key)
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

    def use(self, key: str) -> GitObject:
        """Return an object, which thereby becomes part of the proof. Raises Incomplete."""
        if key not in self.objects:
            raise Incomplete(key)
        self.proof[key] = self.objects[key]
        return self.objects[key]


def _malformed(what: str) -> SendlockError:
    return error("unsafe-path", f"{what} is malformed in the repository", hint="pin another commit")
