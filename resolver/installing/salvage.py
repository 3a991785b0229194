"""Installed copies as a source of bytes, so that a clone with committed skills needs no network."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress

from lockfiles.digests import tree_digest
from lockfiles.model import Resource
from resolver.content import MAX_FILE_BYTES, Blob, Content, check_paths
from resolver.files import read_bytes
from resolver.installing.ownership import own_receipt
from resolver.installing.places import InstallScope
from resolver.installing.targets import TARGETS
from resolver.problems import SendlockError
from resolver.store.blobs import Store
from resolver.store.receipts import Receipt


def salvage(resources: Iterable[Resource], store: Store, scope: InstallScope) -> None:
    """Give the store what it lacks. Only bytes that have a locked digest are taken."""
    lacking = {resource.sha256 for resource in resources if not store.blob(resource.sha256)}
    for place in scope.places(TARGETS) if lacking else ():
        receipt = own_receipt(place.real, scope)
        for unit in receipt.units:
            with suppress(OSError, SendlockError):
                for content in _candidates(place.real, unit, receipt, lacking):
                    if content.digest in lacking:
                        lacking.remove(content.digest)
                        store.add(content.blobs())


def _candidates(folder: str, unit: str, receipt: Receipt, lacking: set[str]) -> Iterator[Content]:
    yield from map(Content.of_file, receipt.originals(unit))
    listed = {path.partition("/")[2]: digest for path, digest in receipt.of(unit, "file")}
    if listed.get("") in lacking:
        yield Content.of_file(read_bytes(os.path.join(folder, unit), MAX_FILE_BYTES))
    elif tree_digest(listed) in lacking:
        check_paths(listed)
        paths = {path: os.path.join(folder, unit, path) for path in listed}
        yield Content.of_tree({path: Blob.of(read_bytes(paths[path], MAX_FILE_BYTES)) for path in listed})
