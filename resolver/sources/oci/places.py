"""The three kinds of place that can hold a bundle, behind one interface."""

import os
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Protocol

from resolver.problems import Problems, error
from resolver.sources.oci.references import Reference, parse_reference

if TYPE_CHECKING:
    from resolver.content import Blob
    from resolver.sources.network import Network
    from resolver.sources.oci.manifests import Artifact
    from resolver.transaction import Notify

# Each of these would otherwise become a folder with a misleading name.
_NO_PLACE = r"(?is)-?|.*://.*|oci(-archive)?:.*|.*\.(tar\.(gz|xz|bz2|zst)|tgz|zip)"
_LIKE_A_REGISTRY = r"(localhost|[\w-]+(\.[\w-]+)+)(:\d+)?/.+(?<!\.tar)"


class BundlePlace(Protocol):
    """A registry, folder or tar file that holds bundles. Methods raise SendlockError."""

    def manifests(self, tags: Sequence[str]) -> list[bytes]:
        """Return the manifest under the first tag, which stands for all locks of a run, or else those of the others."""

    def blob(self, digest: str) -> bytes:
        """Return a blob's bytes, unchecked. Several threads may call this at once."""

    def push(self, artifact: Artifact, tags: Sequence[str]) -> tuple[str, Sequence[Blob]]:
        """Write the artifact. Return the tag to pull by, and the blobs that the place lacked."""


def parse_address(name: str) -> Reference | str:
    """Return the registry repository or the path that `name` gives. Raises SendlockError for a name that is neither."""
    if name.startswith("oci://"):
        return parse_reference(name)
    if re.fullmatch(_NO_PLACE, name):
        # What precedes an `@` in a URL may be a password.
        message = f'"{name.rpartition("@")[2]}" is not a place for a bundle'
        raise error("usage", message, hint="write FILE.tar, a folder, or oci://HOST/REPOSITORY[:TAG]")
    return name


def parse_destination(name: str) -> Reference | str:
    """Parse where to push. A name that could be a registry is refused: a new folder would look like a success."""
    address = parse_address(name)
    if isinstance(address, Reference):
        if address.digest:
            raise error("usage", "a bundle is pushed under a tag, not a digest", hint="drop the @sha256:...")
    elif re.fullmatch(_LIKE_A_REGISTRY, name) and not os.path.isdir(name.partition("/")[0]):
        raise error("usage", f'"{name}" could be a registry or a folder', hint=f"write oci://{name} or ./{name}")
    return address


def place_at(address: Reference | str, network: Network, warnings: Problems, notify: Notify = None) -> BundlePlace:
    if isinstance(address, Reference):
        from resolver.sources.oci.registry import Registry

        return Registry(address, network, warnings)
    from resolver.sources.oci.layouts import layout_at

    return layout_at(address, notify)
