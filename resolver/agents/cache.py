"""`.fullsend-cache/`, in fullsend's format: filled by copy, and itself a source of bytes."""

import json
import os
import posixpath
from collections.abc import Container, Iterable, Mapping
from itertools import chain
from typing import NamedTuple

from lockfiles.digests import file_digest, is_digest, tree_digest
from lockfiles.model import Resource
from resolver.content import Blob, Content, check_paths
from resolver.files import (
    create,
    draft_of,
    folders_of,
    is_real_folder,
    make_folder,
    read_bytes,
    remove,
    replace_file,
    shown,
)
from resolver.graph.wants import Use
from resolver.problems import Position, SendlockError, error
from resolver.store import fullsend_metadata
from resolver.store.drift import IRREGULAR, Drift, conversions, read_folder
from resolver.store.litter import is_litter
from resolver.store.stamp import CACHE_DIR, CACHE_ENTRIES, URL_INDEX

_METADATA = fullsend_metadata.FILE_NAME
NOTES_TO_GIT = {
    ".gitignore": b"# To commit the cache, run `sendlock vendor`.\n*\n",
    ".gitattributes": b"# Digests are of exact bytes, so git must not convert line endings here.\n* -text\n",
}


class _Entry(NamedTuple):
    files: dict[str, Blob]
    """All that its folder holds, less the links that fullsend makes."""
    content: Content | None
    is_intact: bool


class FullsendCache:
    """Each entry is read and hashed at most once."""

    def __init__(self, fullsend_dir: str) -> None:
        self.folder = os.path.join(fullsend_dir, CACHE_DIR)
        self._entries_folder = os.path.normpath(os.path.join(fullsend_dir, CACHE_ENTRIES))
        self._index_path = os.path.join(fullsend_dir, URL_INDEX)
        self.was_filled = False
        """Whether `fill` has written an entry."""
        self._entries: dict[tuple[str, bool], _Entry] = {}
        self._parents = os.path.dirname(self._entries_folder), self._entries_folder
        # A checkout can hold links, and none may lead a read, a write or a deletion out of the cache.
        self._exists = all(map(is_real_folder, self._parents))

    def content(self, digest: str, is_tree: bool) -> Content | None:
        return self._entry(digest, is_tree).content

    def has(self, digest: str) -> bool:
        """Whether there is such an entry at all, in whatever state."""
        return self._exists and os.path.lexists(self._folder_of(digest))

    def is_intact(self, digest: str, is_tree: bool) -> bool:
        return self._entry(digest, is_tree).is_intact

    def drift(self, digest: str, is_tree: bool, listings: Iterable[Mapping[str, str]] = ()) -> Drift:
        """Paths are relative to the entry. A damaged tree is judged by the first listing that has its digest."""
        files, content, _ = self._entry(digest, is_tree)
        metadata = files.get(_METADATA, IRREGULAR)
        listing: Mapping[str, str] = {}
        if is_tree:
            own = _digests(content.files) if content else fullsend_metadata.listing_in(metadata.data)
            listing = next((each for each in chain([own], listings) if tree_digest(each) == digest), {})
            if not listing:
                return Drift(edited=("tree",)) if files else Drift(missing=("tree",))
        expected = {f"tree/{path}": file for path, file in listing.items()} or {"content": digest}
        texts = (metadata.data, *conversions(metadata.data))
        right = (file_digest(text) for text in texts if fullsend_metadata.describes(text, digest, listing))
        expected[_METADATA] = next(right, "other")
        return Drift.between(expected, _digests(files)).with_conversions(self._folder_of(digest), expected)

    def _entry(self, digest: str, is_tree: bool) -> _Entry:
        if (digest, is_tree) not in self._entries:
            self._entries[digest, is_tree] = self._read(digest, is_tree) if self._exists else _Entry({}, None, False)
        return self._entries[digest, is_tree]

    def _read(self, digest: str, is_tree: bool) -> _Entry:
        folder = self._folder_of(digest)
        files = {} if os.path.islink(folder) else read_folder(folder)
        files = {name: blob for name, blob in files.items() if blob is not IRREGULAR or not _is_alias(folder, name)}
        tree = {name.removeprefix("tree/"): blob for name, blob in files.items() if name.startswith("tree/")}
        if litter := {path for path in tree if is_litter(folder, f"tree/{path}")}:
            # A locked folder may itself hold such files.
            litter -= fullsend_metadata.listing_in(files.get(_METADATA, IRREGULAR).data).keys()
            if tree_digest(_digests(tree)) != digest:
                tree = {path: blob for path, blob in tree.items() if path not in litter}
        content = Content.of_tree(tree) if is_tree else Content(files.get("content", IRREGULAR), {})
        if content.digest != digest or not _is_safe(tree):
            return _Entry(files, None, False)
        is_whole = files.keys() == {_METADATA, *_layout(content)}
        is_intact = is_whole and fullsend_metadata.describes(files[_METADATA].data, digest, _digests(content.files))
        return _Entry(files, content, is_intact)

    def _folder_of(self, digest: str) -> str:
        return f"{self._entries_folder}{os.sep}{digest}"

    def files_of(self, digest: str, is_tree: bool) -> list[str]:
        """Where the files of an entry are. Empty if the cache lacks its content."""
        content = self.content(digest, is_tree)
        return [f"{self._folder_of(digest)}/{name}" for name in (_METADATA, *_layout(content))] if content else []

    def made_executable(self, use: Use, digest: str) -> list[str]:
        """The files that fullsend makes executable each time that it loads a script or a plugin."""
        if use.kind == "plugin":
            return self.files_of(digest, is_tree=True)[1:]
        if use.role != "script":
            return []
        name = f"tree/{posixpath.basename(use.url)}" if use.want.is_tree else "content"
        return [f"{self._folder_of(digest)}/{name}"]

    def folders_except(self, kept: Container[str]) -> list[str]:
        """Where the entries with other digests are."""
        names = os.listdir(self._entries_folder) if self._exists else []
        return [self._folder_of(name) for name in names if is_digest(name) and name not in kept]

    def paths(self) -> list[str]:
        """All that `fill` may have written, less the notes to git."""
        return [*self.folders_except(()), self._index_path] if self._exists else []

    def url_index(self) -> dict[str, str]:
        """As for fullsend, a malformed index is an empty one."""
        try:
            index = fullsend_metadata.parse_object(read_bytes(self._index_path))
        except OSError:
            return {}
        return index if all(isinstance(value, str) for value in index.values()) else {}

    def fill(self, contents: Iterable[Content], keys: Mapping[str, str]) -> int:
        """Write the entries that are missing or damaged, and return their number. Other entries and keys stay."""
        lacking = {
            content.digest: content for content in contents if not self.is_intact(content.digest, bool(content.files))
        }
        if lacking and not self._exists:
            self._create_folders()
        for content in lacking.values():
            self._write(content)
            self.was_filled = True
        if keys and not keys.items() <= (index := self.url_index()).items():
            self._write_index({**index, **keys})
        return len(lacking)

    def keep_keys(self, digests: set[str]) -> None:
        """Drop the index's keys for all other entries."""
        index = self.url_index()
        if self._exists and not digests.issuperset(index.values()):
            self._write_index({key: digest for key, digest in index.items() if digest in digests})

    def _create_folders(self) -> None:
        if os.path.islink(self.folder) and (not os.path.isdir(self.folder) or os.listdir(self.folder)):
            message = "it is a link, and leads to neither a cache nor an empty folder"
            raise error("unsafe-path", message, Position(shown(self.folder)), hint="delete the link")
        if not os.path.lexists(self.folder):
            # The folder appears with its .gitignore or not at all, since a missing one is taken for a choice.
            draft = draft_of(self.folder)
            try:
                _make_empty(draft)
                for name, text in NOTES_TO_GIT.items():
                    create(os.path.join(draft, name), text)
                os.rename(draft, self.folder)
            finally:
                remove(draft)
        for folder in self._parents:
            if not is_real_folder(folder):
                _make_empty(folder)
        self._exists = True

    def _write_index(self, index: dict[str, str]) -> None:
        if is_real_folder(self._index_path):
            remove(self._index_path)
        replace_file(self._index_path, render_index(index), sync=False)

    def _write(self, content: Content) -> None:
        """The metadata appears last and whole, so a killed run leaves a miss and never a wrong entry."""
        folder, files = self._folder_of(content.digest), _layout(content)
        # The blobs may lie in the very entry that is replaced.
        loaded = {path: blob.data for path, blob in files.items()}
        _make_empty(folder)
        for parent in folders_of(files):
            make_folder(f"{folder}/{parent}", 0o700)
        for path, data in loaded.items():
            create(f"{folder}/{path}", data, 0o600)
        create(f"{folder}/.draft", fullsend_metadata.render(content.digest, _digests(content.files)), 0o600)
        os.replace(f"{folder}/.draft", f"{folder}/{_METADATA}")
        self._entries[content.digest, bool(content.files)] = _Entry({}, content, True)


def render_index(index: Mapping[str, str]) -> bytes:
    return json.dumps(index, indent=2, sort_keys=True).encode()


def index_keys(use: Use) -> list[str]:
    """The keys under which fullsend looks up an unpinned file. It cannot do without the first."""
    if use.want.pin:
        return []
    if use.kind == "scripts":
        return ["scriptdir:https://" + posixpath.normpath(use.want.url.removeprefix("https://")), use.url]
    if use.kind == "plugin" and use.url.endswith("/"):
        # Older releases of fullsend know a plugin by its plugin.json.
        return [f"plugin:{use.url}", use.url, f"plugin:{use.url}plugin.json", f"{use.url}plugin.json"]
    return [use.url] if use.kind == "file" else [f"{use.kind}:{use.url}", use.url]


def keys_for(resources: Iterable[Resource], index: Mapping[str, str]) -> dict[str, str]:
    """The part of `index` that leads to these resources. A folder's keys are its own URL, or those of files in it."""
    urls: dict[str, set[str]] = {}
    for resource in resources:
        urls.setdefault(resource.sha256, set()).add(posixpath.normpath(resource.url.removeprefix("https://")))
    paths = {key: posixpath.normpath(key.partition("https://")[2]) for key in index}
    return {
        key: digest
        for key, digest in index.items()
        if not urls.get(digest, set()).isdisjoint((paths[key], posixpath.dirname(paths[key])))
    }


def _layout(content: Content) -> dict[str, Blob]:
    return {f"tree/{path}": blob for path, blob in content.files.items()} or {"content": content.blob}


def _digests(files: Mapping[str, Blob]) -> dict[str, str]:
    return {path: blob.digest for path, blob in files.items()}


def _is_alias(folder: str, name: str) -> bool:
    """Whether this is one of the links by which fullsend gives an entry a name."""
    path = f"{folder}/{name}"
    is_free_name = "/" not in name and name not in ("content", "tree", _METADATA)
    return is_free_name and os.path.islink(path) and os.readlink(path) in ("content", "tree")


def _make_empty(folder: str) -> None:
    try:
        make_folder(folder, 0o700)
    except FileExistsError:
        remove(folder)
        make_folder(folder, 0o700)


def _is_safe(paths: Iterable[str]) -> bool:
    try:
        check_paths(paths)
    except SendlockError:
        return False
    return True
