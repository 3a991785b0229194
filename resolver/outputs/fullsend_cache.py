"""`.fullsend-cache/`, in fullsend's format: filled by copy, and itself a source of bytes."""

import json
import os
import posixpath
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from lockfiles.digests import tree_digest
from resolver.content import Blob, Content, check_paths
from resolver.files import create, read_bytes, remove, replace_all
from resolver.graph.wants import Use
from resolver.outputs.drift import IRREGULAR, Drift, read_folder
from resolver.problems import SendlockError
from resolver.store.stamp import CACHE_DIR, CACHE_ENTRIES, URL_INDEX

_METADATA = "metadata.json"
_TIMESTAMP = r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)"
_WHEN_CREATED = {
    ".gitignore": b"# Delete this file to commit the cache.\n*\n",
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
        self._entries_folder = os.path.join(fullsend_dir, CACHE_ENTRIES, "")
        self._index_path = os.path.join(fullsend_dir, URL_INDEX)
        self._entries: dict[tuple[str, bool], _Entry] = {}
        self._exists = os.path.isdir(self._entries_folder)

    def content(self, digest: str, is_tree: bool) -> Content | None:
        return self._entry(digest, is_tree).content

    def is_intact(self, digest: str, is_tree: bool) -> bool:
        return self._entry(digest, is_tree).is_intact

    def drift(self, digest: str, is_tree: bool, listings: Iterable[Mapping[str, str]] = ()) -> Drift:
        """Paths are relative to the entry. A damaged tree is judged by the first listing that has its digest."""
        files, content, _ = self._entry(digest, is_tree)
        found = {path: blob.digest for path, blob in files.items()}
        expected = {"content": digest}
        if is_tree:
            own = [{path: blob.digest for path, blob in content.files.items()}] if content else [_listed(files)]
            listing = next(
                (listing for source in (own, listings) for listing in source if tree_digest(listing) == digest), None
            )
            if listing is None:
                return Drift(edited=("tree",)) if files else Drift(missing=("tree",))
            expected = {f"tree/{path}": file for path, file in listing.items()}
        listed = {path.removeprefix("tree/"): file for path, file in expected.items()} if is_tree else {}
        is_right = _METADATA in files and _describes(files[_METADATA].data, digest, listed)
        return Drift.between(expected | {_METADATA: found[_METADATA] if is_right else "?"}, found)

    def _entry(self, digest: str, is_tree: bool) -> _Entry:
        if (digest, is_tree) not in self._entries:
            self._entries[digest, is_tree] = self._read(digest, is_tree) if self._exists else _Entry({}, None, False)
        return self._entries[digest, is_tree]

    def _read(self, digest: str, is_tree: bool) -> _Entry:
        folder = self._entries_folder + digest
        files = {} if os.path.islink(folder) else read_folder(folder)
        for name in [name for name, blob in files.items() if blob is IRREGULAR and "/" not in name]:
            with suppress(OSError):
                if name not in ("content", "tree", _METADATA) and os.readlink(f"{folder}/{name}") in (
                    "content",
                    "tree",
                ):
                    del files[name]
        tree = {name[5:]: blob for name, blob in files.items() if name.startswith("tree/")}
        content = Content.of_tree(tree) if is_tree else Content(*files.get("content", IRREGULAR), {})
        if content.digest != digest or not _is_safe(tree):
            return _Entry(files, None, False)
        listed = {path: blob.digest for path, blob in content.files.items()}
        is_whole = len(files) == 1 + (len(tree) if is_tree else 1) and _METADATA in files
        return _Entry(files, content, is_whole and _describes(files[_METADATA].data, digest, listed))

    def url_index(self) -> dict[str, str]:
        """As for fullsend, a malformed index is an empty one."""
        try:
            index = json.loads(read_bytes(self._index_path))
        except (OSError, ValueError, RecursionError):
            return {}
        return index if isinstance(index, dict) and all(isinstance(value, str) for value in index.values()) else {}

    def fill(self, contents: Iterable[Content], keys: Mapping[str, str]) -> int:
        """Write the entries that are missing or damaged, and return their number. Other entries and keys stay."""
        lacking = {
            content.digest: content for content in contents if not self.is_intact(content.digest, bool(content.files))
        }
        if lacking and not os.path.lexists(self.folder):
            os.mkdir(self.folder, 0o700)
            for name, text in _WHEN_CREATED.items():
                create(os.path.join(self.folder, name), text)
        if lacking:
            os.makedirs(self._entries_folder, 0o700, exist_ok=True)
        for content in lacking.values():
            self._write(content)
        if keys and not keys.items() <= (index := self.url_index()).items():
            self._write_index({**index, **keys})
        return len(lacking)

    def keep_keys(self, digests: set[str]) -> None:
        """Drop the index's keys for all other entries."""
        index = self.url_index()
        if not digests.issuperset(index.values()):
            self._write_index({key: digest for key, digest in index.items() if digest in digests})

    def _write_index(self, index: dict[str, str]) -> None:
        replace_all({self._index_path: json.dumps(index, indent=2, sort_keys=True).encode()}, sync=False)

    def _write(self, content: Content) -> None:
        """The metadata appears last and whole, so a killed run leaves a miss and never a wrong entry."""
        folder = self._entries_folder + content.digest
        files = {f"tree/{path}": blob.data for path, blob in content.files.items()} or {"content": content.data}
        if self._exists:
            remove(folder)
        os.mkdir(folder, 0o700)
        for parent in sorted({path[:end] for path in files for end in _slashes(path)}):
            os.mkdir(f"{folder}/{parent}", 0o700)
        for path, data in files.items():
            create(f"{folder}/{path}", data, 0o600)
        listed = {path: blob.digest for path, blob in content.files.items()}
        create(f"{folder}/.draft", _metadata(content.digest, listed), 0o600)
        os.replace(f"{folder}/.draft", f"{folder}/{_METADATA}")
        self._entries[content.digest, bool(content.files)] = _Entry({}, content, True)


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


def _slashes(path: str) -> list[int]:
    return [match.start() for match in re.finditer("/", path)]


def _is_safe(paths: Iterable[str]) -> bool:
    try:
        check_paths(paths)
    except SendlockError:
        return False
    return True


def _metadata(digest: str, listed: Mapping[str, str]) -> bytes:
    """With no URL or time it follows from the content alone, so any edit to it can be told."""
    text = f'{{\n  "sha256": "{digest}"'
    if listed:
        rows = (
            f'    {{\n      "path": {json.dumps(path)},\n      "sha256": "{listed[path]}"\n    }}'
            for path in sorted(listed)
        )
        text += ',\n  "type": "directory",\n  "files": [\n' + ",\n".join(rows) + '\n  ],\n  "full_listing": true'
    return f"{text}\n}}".encode()


def _describes(metadata: bytes, digest: str, listed: Mapping[str, str]) -> bool:
    """Whether this is our metadata for the entry, or fullsend's."""
    if metadata == _metadata(digest, listed):
        return True
    fields = _parse(metadata)
    return (
        fields.get("sha256") == digest
        and re.fullmatch(_TIMESTAMP, str(fields.get("fetch_time"))) is not None
        and fields.get("type") == ("directory" if listed else None)
        and _listed({_METADATA: Blob("", metadata)}) == listed
    )


def _parse(metadata: bytes) -> dict[str, Any]:
    try:
        fields = json.loads(metadata)
    except (ValueError, RecursionError):
        return {}
    return fields if isinstance(fields, dict) else {}


def _listed(files: Mapping[str, Blob]) -> dict[str, str]:
    rows = _parse(files.get(_METADATA, IRREGULAR).data).get("files")
    return (
        {str(row.get("path")): str(row.get("sha256")) for row in rows if isinstance(row, dict)}
        if isinstance(rows, list)
        else {}
    )
