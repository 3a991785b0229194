"""The OCI manifest of a bundle. Its annotations say what each layer holds, so that a pull can skip the others."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from lockfiles.digests import is_digest
from resolver.content import Blob
from resolver.problems import Problems, SendlockError, error
from resolver.sources.oci.layers import MAX_LAYER_BYTES, damaged, too_large

MAX_MANIFEST_BYTES = 4 << 20
MAX_BUNDLE_BYTES = 2 << 30

MANIFEST_TYPE = "application/vnd.oci.image.manifest.v1+json"
LAYER_TYPE = "application/vnd.oci.image.layer.v1.tar"
CONFIG_TYPE = "application/vnd.oci.image.config.v1+json"
VERSION = 2
_VERSION_1_CONFIG_TYPE = "application/vnd.sendlock.bundle.v1+json"

_HOLDS = "sendlock.holds"
_VERSION_KEY = "sendlock.bundle"


class Artifact(NamedTuple):
    manifest: Blob
    blobs: Sequence[Blob]
    """The config and the layers that the manifest refers to."""


class ListedLayer(NamedTuple):
    """A layer, as a manifest describes it."""

    digest: str
    size: int
    claims: frozenset[str]


def claim(what: str, key: str) -> str:
    """Return the unproved note that a layer holds the `content` with a digest, or a commit's `files` or `proof`."""
    return f"{what}:{key[:12]}"


def descriptor(media_type: str, blob: Blob, annotations: Mapping[str, str] | None = None) -> dict[str, Any]:
    fields = {"mediaType": media_type, "digest": f"sha256:{blob.digest}", "size": blob.size}
    return fields | ({"annotations": annotations} if annotations else {})


def to_json(document: object) -> bytes:
    return json.dumps(document, separators=(",", ":")).encode()


def describe(layers: Mapping[Blob, Iterable[str]]) -> Artifact:
    """Return the artifact that holds these layers, each with its claims."""
    # GitLab and older Quay refuse types that they do not know, and Quay checks an image's config for these fields.
    rootfs = {"type": "layers", "diff_ids": [f"sha256:{layer.digest}" for layer in layers]}
    config = Blob.of(to_json({"architecture": "unknown", "os": "unknown", "config": {}, "rootfs": rootfs}))
    # A tool that compresses an image's layers as it copies them drops their annotations, but keeps the manifest's.
    holds = {f"{_HOLDS}.{number}": " ".join(sorted(claims)) for number, claims in enumerate(layers.values())}
    manifest = {
        "schemaVersion": 2,
        "mediaType": MANIFEST_TYPE,
        "config": descriptor(CONFIG_TYPE, config),
        "layers": [descriptor(LAYER_TYPE, layer) for layer in layers],
        "annotations": {_VERSION_KEY: str(VERSION), **holds},
    }
    return Artifact(Blob.of(to_json(manifest)), [config, *layers])


@contextmanager
def reading_json(what: str) -> Iterator[None]:
    """Turns the consequences of an unexpected shape into an error."""
    try:
        yield
    except ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError:
        raise damaged(f"{what} is malformed") from None


def digest_in(described: Mapping[str, Any]) -> str:
    """Return a descriptor's digest. It becomes part of a path or URL, so nothing else may pass for one."""
    algorithm, _, digest = described["digest"].partition(":")
    if algorithm != "sha256" or not is_digest(digest):
        raise ValueError(digest)
    return str(digest)


def not_a_bundle() -> SendlockError:
    return error(
        "bundle-missing", "it is not a sendlock bundle", hint="check the name, or write one with `sendlock bundle`"
    )


def layers_of(manifest: bytes) -> list[ListedLayer]:
    with reading_json("its manifest"):
        document = json.loads(manifest)
        if document.get("config", {}).get("mediaType") == _VERSION_1_CONFIG_TYPE:
            return [_listed(layer, layer["annotations"][_HOLDS]) for layer in document["layers"]]
        notes = document.get("annotations", {})
        if (version := int(notes.get(_VERSION_KEY, 0))) == VERSION:
            return [_listed(layer, notes[f"{_HOLDS}.{number}"]) for number, layer in enumerate(document["layers"])]
        if version > VERSION:
            raise error("bundle-newer", "it was written by a newer sendlock", hint="upgrade sendlock")
    raise not_a_bundle()


def _listed(layer: Mapping[str, Any], holds: str) -> ListedLayer:
    if layer["size"] > MAX_LAYER_BYTES:
        raise too_large("a layer", MAX_LAYER_BYTES)
    return ListedLayer(digest_in(layer), int(layer["size"]), frozenset(holds.split()))


def readable[T, U](read: Callable[[T], U], bundles: Iterable[T]) -> list[U]:
    """Read the bundles, skipping any that is damaged or newer. Raises SendlockError only if none can be read."""
    found, problems = [], Problems()
    for bundle in bundles:
        with problems:
            found.append(read(bundle))
    if not found:
        problems.raise_errors()
    return found
