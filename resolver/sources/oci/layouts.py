"""The OCI image layout: a folder, or the same files in a tar archive."""

import json
import os
import posixpath
import tarfile
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import Any

from lockfiles.digests import file_digest
from resolver.content import Blob
from resolver.files import ensure_folder, read_bytes, replace_file
from resolver.problems import SendlockError, error
from resolver.sources.oci.layers import MAX_LAYER_BYTES, damaged, entries, reading_tar, tar_pieces, too_large
from resolver.sources.oci.manifests import (
    MANIFEST_TYPE,
    MAX_MANIFEST_BYTES,
    Artifact,
    descriptor,
    digest_in,
    not_a_bundle,
    readable,
    reading_json,
    to_json,
)
from resolver.transaction import Notify, holding_folders

_MARKER = "oci-layout"
_VERSION = to_json({"imageLayoutVersion": "1.0.0"})
_INDEX = "index.json"
_TAG = "org.opencontainers.image.ref.name"


def layout_at(path: str, notify: Notify) -> Layout:
    """Return the layout at `path`. An existing path's type counts, not its name, so a renamed file still serves."""
    is_folder = os.path.isdir(path) if os.path.exists(path) else not path.lower().endswith(".tar")
    return FolderLayout(path, notify) if is_folder else TarLayout(path, notify)


class Layout(ABC):
    def __init__(self, path: str, notify: Notify) -> None:
        self.path = path
        self._notify = notify

    @abstractmethod
    def _read(self, name: str, limit: int) -> bytes:
        """Return one file of the layout. Raises OSError or SendlockError."""

    @abstractmethod
    def push(self, artifact: Artifact, tags: Sequence[str]) -> tuple[str, Sequence[Blob]]:
        """Write the artifact under the first tag only: container tools want a name if the index has several entries."""

    def manifests(self, tags: Sequence[str]) -> list[bytes]:
        """Return the manifest under the first tag, or else all manifests, since reading from disk is cheap."""
        if not os.path.exists(self.path):
            hint = "check the path; a registry is written oci://HOST/REPOSITORY"
            raise error("bundle-missing", "there is no such file or folder", hint=hint)
        with reading_json(_INDEX):
            listed = [each for each in self._index()["manifests"] if each["mediaType"] == MANIFEST_TYPE]
            digests = dict.fromkeys(map(digest_in, [each for each in listed if _tag_of(each) in tags[:1]] or listed))
        if not digests:
            raise not_a_bundle()
        return readable(self._manifest, digests)

    def blob(self, digest: str) -> bytes:
        return self._member(_blob_name(digest), MAX_LAYER_BYTES)

    def _manifest(self, digest: str) -> bytes:
        if file_digest(data := self._member(_blob_name(digest), MAX_MANIFEST_BYTES)) != digest:
            raise damaged("its manifest does not have the digest that the index gives")
        return data

    def _index(self) -> Any:
        return json.loads(self._member(_INDEX, MAX_MANIFEST_BYTES))

    def _member(self, name: str, limit: int) -> bytes:
        try:
            return self._read(name, limit)
        except FileNotFoundError:
            raise (not_a_bundle() if name == _INDEX else damaged(f"it lacks {name}")) from None
        except OSError as failure:
            raise damaged(f"cannot read its {name}: {failure.strerror}") from None

    def _not_ours(self, what: str) -> SendlockError:
        message = f"{self.path} is {what}, and not a bundle that sendlock wrote"
        return error("bundle-destination", message, hint="name a new FILE.tar, or a new or empty folder")


class FolderLayout(Layout):
    """A layout in a folder. It can hold any number of bundles, which share their layers."""

    def _read(self, name: str, limit: int) -> bytes:
        return read_bytes(os.path.join(self.path, name), limit)

    def push(self, artifact: Artifact, tags: Sequence[str]) -> tuple[str, Sequence[Blob]]:
        with _writing_in(self.path, self._notify):
            index = self._index_with(artifact.manifest, tags[0])
            lacking = [blob for blob in (*artifact.blobs, artifact.manifest) if not self._has(blob)]
            # The index comes last, so a reader never learns of a blob that is not there yet.
            for blob in lacking:
                replace_file(os.path.join(self.path, _blob_name(blob.digest)), blob.data)
            replace_file(os.path.join(self.path, _MARKER), _VERSION)
            replace_file(os.path.join(self.path, _INDEX), index)
        return tags[0], [blob for blob in lacking if blob is not artifact.manifest]

    def _index_with(self, manifest: Blob, tag: str) -> bytes:
        # Hidden names and `blobs` are what a killed run leaves.
        names = {name for name in os.listdir(self.path) if not name.startswith(".")}
        if names and _MARKER not in names and not os.path.isdir(os.path.join(self.path, "blobs", "sha256")):
            raise self._not_ours("a folder with other files")
        if _INDEX not in names:
            return _with_entry(manifest, tag)
        try:
            with reading_json(_INDEX):
                return _with_entry(manifest, tag, self._index())
        except SendlockError as failure:
            hint = f"delete {os.path.join(self.path, _INDEX)}, then write each of the folder's bundles again"
            raise SendlockError(failure.problems[0]._replace(hint=hint)) from None

    def _has(self, blob: Blob) -> bool:
        with suppress(OSError):
            return self._read(_blob_name(blob.digest), blob.size) == blob.data
        return False


class TarLayout(Layout):
    def _read(self, name: str, limit: int) -> bytes:
        if name not in self._entries:
            raise FileNotFoundError(name)
        if (entry := self._entries[name]).size > limit:
            raise too_large(name, limit)
        with open(self.path, "rb") as file:
            file.seek(entry.offset_data)
            return file.read(entry.size)

    @cached_property
    def _entries(self) -> dict[str, tarfile.TarInfo]:
        if not os.path.isfile(self.path):
            raise damaged("it is not a regular file")
        with reading_tar("the file"), tarfile.open(self.path, "r:") as archive:
            return {posixpath.normpath(entry.name): entry for entry in entries(archive) if entry.isreg()}

    def push(self, artifact: Artifact, tags: Sequence[str]) -> tuple[str, Sequence[Blob]]:
        files = {_MARKER: Blob.of(_VERSION), _INDEX: Blob.of(_with_entry(artifact.manifest, tags[0]))}
        files |= {_blob_name(blob.digest): blob for blob in (artifact.manifest, *artifact.blobs)}
        path = os.path.realpath(self.path)
        with _writing_in(os.path.dirname(path), self._notify):
            if os.path.exists(path) and not _starts_as(path, next(tar_pieces(files))):
                raise self._not_ours("another file")
            replace_file(path, tar_pieces(files))
        return tags[0], artifact.blobs


@contextmanager
def _writing_in(folder: str, notify: Notify) -> Iterator[None]:
    try:
        ensure_folder(folder)
        with holding_folders([folder], notify):
            yield
    except OSError as failure:
        hint = "check the path, its permissions and the free space"
        raise error("disk", f"cannot write in {folder}: {failure.strerror}", hint=hint) from None


def _starts_as(path: str, header: bytes) -> bool:
    """Return whether the file starts with `header`, or is empty as `mktemp` leaves it."""
    if not os.path.isfile(path):
        return False
    with open(path, "rb") as file:
        return header.startswith(file.read(len(header)))


def _with_entry(manifest: Blob, tag: str, index: Any = None) -> bytes:
    """Return the index with the manifest under `tag`, and all other entries kept."""
    index = index or {"schemaVersion": 2, "mediaType": "application/vnd.oci.image.index.v1+json", "manifests": []}
    listed = [each for each in index["manifests"] or () if _tag_of(each) != tag]
    listed.append(descriptor(MANIFEST_TYPE, manifest, {_TAG: tag}))
    return to_json({**index, "manifests": sorted(listed, key=_tag_of)})


def _tag_of(described: Any) -> str:
    return str(described.get("annotations", {}).get(_TAG, ""))


def _blob_name(digest: str) -> str:
    return f"blobs/sha256/{digest}"
