"""Asking a registry which image a tag names."""

import json
from contextlib import suppress

from lockfiles.digests import file_digest
from resolver.manifest.image_names import ImageName
from resolver.problems import Problems, error
from resolver.sources.http.client import Http
from resolver.sources.oci.manifests import MANIFEST_TYPE, MAX_MANIFEST_BYTES
from resolver.sources.oci.references import DOCKER_HUB, Reference, canonical_host
from resolver.sources.oci.session import Session

# A registry that is offered no index type answers with the manifest of one platform.
_ACCEPTED = (
    "application/vnd.oci.image.index.v1+json",
    "application/vnd.docker.distribution.manifest.list.v2+json",
    MANIFEST_TYPE,
    "application/vnd.docker.distribution.manifest.v2+json",
)


def digest_of_tag(http: Http, image: ImageName, warnings: Problems) -> str:
    """Return the hash of the tag's index, or of its manifest if it has one platform. Raises SendlockError.

    A harness chose the host, so it gets none of the trust that a host on the command line gets.
    """
    reference = _reference(image)
    session = Session(http, reference, warnings, push=False)
    headers = {"Accept": ", ".join(_ACCEPTED)}
    reply = session.request("GET", f"manifests/{reference.tag}", headers=headers, limit=MAX_MANIFEST_BYTES)
    if reply.status == 404:
        message = f"{reference.host} has no {reference.repository}:{reference.tag}"
        raise error("not-found", message, hint="check the image's name and tag")
    if reply.status != 200:
        raise session.refusal(reply, "send the manifest")
    with suppress(ValueError, TypeError, LookupError, RecursionError):
        if json.loads(reply.body)["schemaVersion"] == 2:
            return file_digest(reply.body)
    message = f"{reference.host} answers with something that is no image manifest"
    raise error("registry", message, hint="check the image's name, and any proxy")


def _reference(image: ImageName) -> Reference:
    """Fill in the host and the `library/` that Docker assumes."""
    host, _, repository = image.name.partition("/")
    if not repository or not ("." in host or ":" in host or host == "localhost"):
        host, repository = DOCKER_HUB, image.name
    if canonical_host(host) == DOCKER_HUB and "/" not in repository:
        repository = f"library/{repository}"
    return Reference(canonical_host(host), repository, image.tag, "")
