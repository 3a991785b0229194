"""The three kinds of place that can hold a bundle, behind one interface."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Protocol

from resolver.problems import Problems, error
from resolver.sources.bundles.references import Reference, parse_reference

if TYPE_CHECKING:
    from resolver.content import Blob
    from resolver.sources.bundles.manifests import Artifact
    from resolver.sources.network import Network


class Place(Protocol):
    """Methods raise SendlockError."""

    def manifests(self, tags: Sequence[str]) -> list[bytes]:
        """For the first tag, which stands for all locks of a run, or else for the others, one for each lock."""

    def blob(self, digest: str) -> bytes:
        """Unchecked. Safe to call from several threads."""

    def push(self, artifact: "Artifact", tags: Sequence[str]) -> "tuple[str, Sequence[Blob]]":
        """Returns the tag to pull by, and the blobs that the place lacked."""


def parse_address(name: str) -> Reference | str:
    """A repository in a registry, or a path. Raises SendlockError for a name that is neither."""
    if name.startswith("oci://"):
        return parse_reference(name)
    if not name or "://" in name or name.startswith(("oci:", "oci-archive:")) or name.endswith((".tar.gz", ".tgz")):
        # What precedes an `@` in a URL may be a password.
        message = f'"{name.rpartition("@")[2]}" is not a place for a bundle'
        raise error("usage", message, hint="write FILE.tar, a folder, or oci://HOST/REPOSITORY[:TAG]")
    return name


def place_at(address: Reference | str, network: "Network", warnings: Problems) -> Place:
    if isinstance(address, Reference):
        from resolver.sources.bundles.registry import Registry

        return Registry(address, network, warnings)
    from resolver.sources.bundles.layouts import layout_at

    return layout_at(address)
