"""Finding the blobs behind one file or folder of a commit, and on request behind the symlinks in it."""

import posixpath
import stat
from collections import deque
from collections.abc import Mapping
from typing import NamedTuple, Protocol

from resolver.content import MAX_TREE_DEPTH, MAX_TREE_FILES, check_paths, limit_exceeded
from resolver.problems import SendlockError, error
from resolver.sources.interface import TreeEntry

MAX_LINKS_IN_A_ROW = 40
MAX_SUBMODULES = 20
MODULES_FILE, LFS_SETTINGS_FILE = ".gitmodules", ".lfsconfig"

# Folders and submodules count as no files, yet a few shared trees can spell out billions of them.
_MAX_ENTRIES_PER_FILE = 20
_MAX_LINK_BYTES = 4096


class LinksUnread(Exception):
    """The blobs that say where some symlinks lead are not among the objects."""

    def __init__(self, ids: set[str]) -> None:
        self.ids = ids


class Trees(Protocol):
    """The git objects of one commit."""

    commit: str

    def root(self) -> str:
        """Return the id of the top folder's tree."""

    def tree(self, key: str) -> Mapping[str, TreeEntry]:
        """Return what a tree holds, by name."""

    def link_text(self, key: str) -> bytes:
        """Return a symlink's blob. Raises LinksUnread."""


class PathEnd(NamedTuple):
    """Where a path leads, after any links."""

    path: str
    entry: TreeEntry
    inner: str = ""
    """The rest of the path, if `entry` is a submodule."""


class Selection(NamedTuple):
    """The blobs behind one file or folder."""

    path: str
    is_tree: bool
    files: dict[str, PathEnd]
    submodules: dict[str, PathEnd]
    """By path in the folder. The path is empty if the selection as a whole lies in the submodule."""
    attributes: list[tuple[str, str]]
    """The folder and blob id of each `.gitattributes` that applies, outermost first."""
    settings: dict[str, str]
    """The blob ids of `.gitmodules` and `.lfsconfig`, where they are needed."""
    has_links: bool

    def blob_ids(self) -> set[str]:
        files = (file.entry.id for file in self.files.values())
        return {*files, *(key for _, key in self.attributes), *self.settings.values()}


class Selector:
    """Makes one selection. Unless it is to be `whole`, a symlink is refused and no path leads into a submodule."""

    def __init__(self, trees: Trees, *, whole: bool, max_files: int = MAX_TREE_FILES) -> None:
        self._max_files = max_files
        self._trees = trees
        self._whole = whole
        self._top = PathEnd("", TreeEntry(stat.S_IFDIR, trees.root()))
        self._files: dict[str, PathEnd] = {}
        self._submodules: dict[str, PathEnd] = {}
        self._attributes: dict[str, str] = {}
        self._has_links = False

    def select(self, path: str, is_tree: bool) -> Selection:
        """Raises LinksUnread, or SendlockError if nothing usable is at `path`."""
        found = self._find(path, is_tree)
        if found.entry.is_submodule:
            self._submodules[""] = found
        elif is_tree:
            self._walk(found, path)
            if not (self._files or (self._whole and self._submodules)):
                raise error("not-found", f"the folder {path} holds no files", hint="name a folder with files in it")
            check_paths(self._files)
        else:
            self._files[posixpath.basename(path)] = found
        attributes = sorted(self._attributes.items()) if is_tree or self._whole else []
        return Selection(path, is_tree, self._files, self._submodules, attributes, self._settings(), self._has_links)

    def folder(self, path: str) -> PathEnd:
        """Return the folder of this commit that a path leads to."""
        if (found := self._find(path, is_tree=True)).entry.is_submodule:
            raise _in_submodule(found.path)
        return found

    def _find(self, path: str, is_tree: bool) -> PathEnd:
        found = self._resolve(path)
        is_usable = (stat.S_ISDIR if is_tree else stat.S_ISREG)(found.entry.mode)
        if not (is_usable or (self._whole and found.entry.is_submodule)):
            needed = "folder" if is_tree else "file"
            if found.entry.is_submodule:
                raise _in_submodule(path)
            raise error("not-found", f"{path or 'the top'} is not a {needed}", hint=f"this field names a {needed}")
        return found

    def _settings(self) -> dict[str, str]:
        top = self._trees.tree(self._top.entry.id)
        names = [LFS_SETTINGS_FILE, *([MODULES_FILE] if self._submodules else [])] if self._whole else []
        return {name: top[name].id for name in names if name in top and stat.S_ISREG(top[name].mode)}

    def _resolve(self, path: str) -> PathEnd:
        """Follow a path as a file system would, in which `..` is the parent of the folder that was really reached."""
        trail, names, links = [self._top], deque(path.split("/")), list[str]()
        while names:
            here, name = trail[-1], names.popleft()
            if name in ("", "."):
                continue
            if name == ".." and links and not stat.S_ISREG(here.entry.mode):
                if here is self._top:
                    raise _bad_link(links[-1], "leads out of the repository")
                trail.pop()
                continue
            if here.entry.is_submodule:
                if not self._whole:
                    raise _in_submodule(here.path)
                inner = posixpath.normpath("/".join([name, *names]))
                if inner.partition("/")[0] == "..":
                    raise _bad_link(links[-1] if links else path, "leads through a submodule and out again")
                return here._replace(inner="" if inner == "." else inner)
            entries = self._entries(here) if stat.S_ISDIR(here.entry.mode) else {}
            if name not in entries:
                # A link at the end of the path has no names after it, so what is missing is its target.
                if links and links[0] == path.strip("/"):
                    raise _bad_link(links[0], "leads to nothing in the commit")
                message = f"{path} not found in the repository at {self._trees.commit[:12]}"
                raise error("not-found", message, hint="check the path and its case, or pin a commit that has it")
            found = PathEnd(posixpath.join(here.path, name), entries[name])
            if not stat.S_ISLNK(found.entry.mode):
                trail.append(found)
                continue
            links.append(found.path)
            if len(links) > MAX_LINKS_IN_A_ROW:
                raise _bad_link(links[0], "loops")
            names.extendleft(reversed(self._destination(found).split("/")))
        return trail[-1]

    def _destination(self, link: PathEnd) -> str:
        if not self._whole:
            hint = "replace the link upstream with the file itself, or name the link's target"
            raise error("symlink", f"{link.path} is a symlink, and symlinks are not supported", hint=hint)
        self._has_links = True
        text = self._trees.link_text(link.entry.id)
        if not 0 < len(text) <= _MAX_LINK_BYTES:
            raise _bad_link(link.path, "leads to nothing in the commit")
        if text.startswith(b"/"):
            raise _bad_link(link.path, "leads out of the repository")
        return text.decode(errors="surrogateescape")

    def _walk(self, top: PathEnd, path: str) -> None:
        # Each folder comes with the links that led to it. To meet one of those again is to go round.
        folders, visited, unread = [("", top, frozenset[str]())], 0, set[str]()
        for prefix, folder, links in folders:
            entries = self._entries(folder)
            for name, entry in entries.items():
                found, via = PathEnd(f"{folder.path}/{name}" if folder.path else name, entry), links
                if stat.S_ISLNK(entry.mode):
                    link, via = found.path, links | {found.path}
                    try:
                        found = self._resolve(link)
                    except LinksUnread as missing:
                        unread |= missing.ids
                        continue
                    if link in links or link.startswith(posixpath.join(found.path, "")):
                        raise _bad_link(link, "loops")
                if stat.S_ISDIR(found.entry.mode):
                    folders.append((f"{prefix}{name}/", found, via))
                elif stat.S_ISREG(found.entry.mode):
                    self._files[prefix + name] = found
                elif found.entry.is_submodule:
                    self._submodules[prefix + name] = found
            visited += len(entries)
            if len(self._files) > self._max_files or visited > _MAX_ENTRIES_PER_FILE * self._max_files:
                raise limit_exceeded(path, f"{self._max_files:,} files")
            if prefix.count("/") > MAX_TREE_DEPTH:
                raise limit_exceeded(path, f"{MAX_TREE_DEPTH} nested folders")
            if self._whole and len(self._submodules) > MAX_SUBMODULES:
                raise limit_exceeded(path, f"{MAX_SUBMODULES} submodules")
        if unread:
            raise LinksUnread(unread)

    def _entries(self, folder: PathEnd) -> Mapping[str, TreeEntry]:
        entries = self._trees.tree(folder.entry.id)
        if (entry := entries.get(".gitattributes")) and stat.S_ISREG(entry.mode):
            self._attributes[folder.path] = entry.id
        return entries


def _bad_link(path: str, fault: str) -> SendlockError:
    hint = "ask upstream to replace the link with the file itself, or pin a commit without it"
    return error("symlink", f"{path} is a symlink that {fault}", hint=hint)


def _in_submodule(path: str) -> SendlockError:
    hint = "name the submodule's own repository"
    return error("not-found", f"{path} is a submodule, so its files are not in this repository", hint=hint)
