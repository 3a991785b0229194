"""The copies and links that another tool has left in the tools' folders, and how they differ from a skill."""

import os
import re
import stat
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cached_property

from resolver.authoring.importing.folder_hashes import is_never_copied
from resolver.authoring.importing.gh_skill import is_rewritten_by_gh
from resolver.content import MAX_FILE_BYTES, MAX_TREE_FILES, Blob, limit_exceeded
from resolver.files import read_bytes, walk
from resolver.installer.places import InstallPlace, InstallScope, label_of
from resolver.installer.targets import TARGETS, is_reserved_for_tools
from resolver.manifest.frontmatter import MARKERS, is_usable_name
from resolver.problems import Position, error
from resolver.sources.git.objects import GitObject
from resolver.sources.interface import TreeEntry
from resolver.store.litter import is_litter
from resolver.store.receipts import installed_in


class ForeignCopy:
    """The regular files in one folder on disk."""

    def __init__(self, folder: str) -> None:
        self.folder = folder
        self.files: dict[str, Blob] = {}
        self.links: list[str] = []
        self.has_others = False
        """Whether the folder also holds links or packages, which are not read."""
        try:
            for path, entry in walk(folder):
                if not entry.is_file(follow_symlinks=False) or {".git", "node_modules", ".venv"} & {*path.split("/")}:
                    self.has_others = True
                    self.links += [path] if entry.is_symlink() else []
                elif not is_litter(folder, path):
                    self.files[path] = Blob.of(read_bytes(entry.path, MAX_FILE_BYTES))
                if len(self.files) > MAX_TREE_FILES:
                    raise limit_exceeded(label_of(folder), f"{MAX_TREE_FILES:,} files")
        except OSError as failure:
            at, hint = Position(label_of(failure.filename or folder)), "make it readable, or move it away"
            raise error("unreadable-file", f"cannot read the file: {failure.strerror}", at, hint=hint) from None

    @cached_property
    def _git_ids(self) -> dict[str, set[str]]:
        return {
            path: {GitObject(b"blob", data).id for data in (blob.data, _with_lf(blob.data))}
            for path, blob in self.files.items()
        }

    def is_copy_of(self, entries: Mapping[str, TreeEntry]) -> bool:
        """Whether this is an unedited copy of a folder in git. The ids suffice, so no file need be fetched."""
        links = tuple(f"{path}/" for path, entry in entries.items() if stat.S_ISLNK(entry.mode))
        return all(
            entry.id in self._git_ids[path] if path in self.files else _may_be_left_out(path)
            for path, entry in entries.items()
            if stat.S_ISREG(entry.mode)
        ) and all(path in entries or is_private(path) or f"{path}/".startswith(links) for path in self.files)

    def changes_to(self, original: Mapping[str, Blob]) -> dict[str, Blob | None]:
        """Return the files that make this copy of `original`, with None for each that it lacks."""
        unread = original.keys() - self.files.keys()
        linked = {path: self._behind_link(path, original[path]) for path in unread if self.link_over(path)}
        absent = (path for path in unread - linked.keys() if not os.path.isfile(os.path.join(self.folder, path)))
        changes: dict[str, Blob | None] = dict.fromkeys(absent)
        for path, blob in (self.files | linked).items():
            if not (_is_same(path, blob, original[path]) if path in original else is_private(path)):
                changes[path] = blob
        return dict(sorted(changes.items()))

    def link_over(self, path: str) -> str:
        """Return the link that stands at the path or at a folder above it, or an empty string."""
        return next((link for link in self.links if f"{path}/".startswith(f"{link}/")), "")

    def _behind_link(self, path: str, original: Blob) -> Blob:
        """Return the bytes that a link gives the path. One that upstream led out of the folder may dangle here."""
        real = os.path.realpath(os.path.join(self.folder, path))
        if not os.path.isfile(real):
            return original
        inside = os.path.relpath(real, os.path.realpath(self.folder)).replace(os.sep, "/")
        if inside in self.files and not is_private(inside):
            return self.files[inside]
        with suppress(OSError):
            if _is_same(path, Blob.of(read_bytes(real, MAX_FILE_BYTES)), original):
                return original
        at = Position(label_of(os.path.join(self.folder, self.link_over(path))))
        hint = "put a copy of what it leads to in its place, or delete it"
        raise error("edited", f"this link leads to another {path} than the skill's own", at, hint=hint)


def is_private(path: str) -> bool:
    """Whether an added file may hold secrets, as `.env` does. It stays where it is, and becomes no override."""
    return "/." in f"/{path}"


def _is_same(path: str, installed: Blob, original: Blob) -> bool:
    return (
        installed == original
        or _with_lf(installed.data) == _with_lf(original.data)
        or (path in MARKERS and is_rewritten_by_gh(installed.data, original.data))
    )


def _with_lf(data: bytes) -> bytes:
    return data if b"\0" in data else data.replace(b"\r\n", b"\n")


def _may_be_left_out(path: str) -> bool:
    """Whether some release of `skills` does not install the file."""
    return is_never_copied(path) or re.search(r"(^|/)([._]|README\.md$)", path) is not None


def tool_folders(scope: InstallScope) -> list[InstallPlace]:
    """Return each folder of skills that exists, once for each path, with the first target that names it."""
    places: dict[str, InstallPlace] = {}
    for place in (place for target in TARGETS for place in scope.places([target])):
        if place.form == "skill" and os.path.isdir(place.real):
            places.setdefault(place.path, place)
    return list(places.values())


def holds_only_installs(place: InstallPlace, scope: InstallScope) -> bool:
    return scope.user or is_reserved_for_tools(os.path.relpath(place.path, scope.base))


class ToolFolders:
    """The folders in which other tools may have installed skills."""

    def __init__(self, scope: InstallScope) -> None:
        self._scope = scope
        self._places = {place: installed_in(place.real) for place in tool_folders(scope)}

    def entries(self, name: str) -> list[tuple[InstallPlace, str]]:
        """Return the path of each copy of the skill and of each link to one, with its tool's folder."""
        plain = re.sub(r"[^a-z0-9._]+", "-", name.lower()).strip(".-")
        found = []
        for place, ours in self._places.items():
            paths = (os.path.join(place.real, each) for each in (plain, name) if is_usable_name(each))
            path = next((path for path in paths if os.path.lexists(path) and os.path.basename(path) not in ours), "")
            if path and (os.path.islink(path) or (os.path.isdir(path) and holds_only_installs(place, self._scope))):
                found.append((place, path))
        return found


def copies_at(paths: Iterable[str]) -> list[ForeignCopy]:
    return [ForeignCopy(folder) for folder in dict.fromkeys(map(os.path.realpath, paths)) if os.path.isdir(folder)]
