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
_ANY_VERSION = "application/vnd.sendlock.bundle."
ARTIFACT_TYPE = f"{_ANY_VERSION}v1+json"

_HOLDS = "sendlock.holds"
_CONFIG = Blob.of(b"{}")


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
    manifest = {
        "schemaVersion": 2,
        "mediaType": MANIFEST_TYPE,
        "artifactType": ARTIFACT_TYPE,
        # Tools and registries older than version 1.1 of the specification know an artifact by its config alone.
        "config": descriptor(ARTIFACT_TYPE, _CONFIG),
        "layers": [descriptor(LAYER_TYPE, layer, {_HOLDS: " ".join(sorted(layers[layer]))}) for layer in layers],
    }
    return Artifact(Blob.of(to_json(manifest)), [_CONFIG, *layers])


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
        kind = document.get("config", {}).get("mediaType", "")
        if kind == ARTIFACT_TYPE:
            return [_listed(layer) for layer in document["layers"]]
        if kind.startswith(_ANY_VERSION):
            raise error("bundle-newer", "it was written by a newer sendlock", hint="upgrade sendlock")
    raise not_a_bundle()


def _listed(layer: Mapping[str, Any]) -> ListedLayer:
    if layer["size"] > MAX_LAYER_BYTES:
        raise too_large("a layer", MAX_LAYER_BYTES)
    return ListedLayer(digest_in(layer), int(layer["size"]), frozenset(layer["annotations"][_HOLDS].split()))


def readable[T, U](read: Callable[[T], U], bundles: Iterable[T]) -> list[U]:
    """Read the bundles, skipping any that is damaged or newer. Raises SendlockError only if none can be read."""
    found, problems = [], Problems()
    for bundle in bundles:
        with problems:
            found.append(read(bundle))
    if not found:
        problems.raise_errors()
    return found
