"""A repository in a registry, by the OCI distribution specification."""

from collections.abc import Sequence
from functools import cached_property, partial
from urllib.parse import urljoin

from lockfiles.digests import file_digest
from resolver.content import Blob
from resolver.problems import Problems, error
from resolver.sources.http.client import Reply
from resolver.sources.http.responses import Transient
from resolver.sources.network import Network
from resolver.sources.oci.layers import MAX_LAYER_BYTES, damaged, transfers_at_once
from resolver.sources.oci.manifests import MANIFEST_TYPE, MAX_MANIFEST_BYTES, Artifact
from resolver.sources.oci.references import Reference
from resolver.sources.oci.session import Session, with_query
from resolver.sources.workers import in_parallel

_UPLOAD_ATTEMPTS = 3


class Registry:
    def __init__(self, reference: Reference, network: Network, warnings: Problems) -> None:
        self._reference = reference
        self._network = network
        self._warnings = warnings

    @cached_property
    def _session(self) -> Session:
        return self._open(push=False)

    def _open(self, *, push: bool) -> Session:
        # The user named this host, so it may be a private one.
        self._network.http.trust(self._reference.api_host.removesuffix(":443"))
        return Session(self._network.http, self._reference, self._warnings, push=push)

    def manifests(self, tags: Sequence[str]) -> list[bytes]:
        """Return the manifests under `tags`, or only the one that the address's own tag or digest names."""
        tag, digest = self._reference.tag, self._reference.digest
        names = [f"sha256:{digest}"] if digest else [tag] if tag else tags
        if not names:
            return []
        if (whole := self._manifest(names[0])) is not None:
            if digest and file_digest(whole) != digest:
                raise damaged("its manifest does not have the digest in the address")
            return [whole]
        if found := list(filter(None, in_parallel([partial(self._manifest, name) for name in names[1:]]))):
            return found
        raise error("bundle-missing", f"the registry has no {names[0]}", hint="push it with `sendlock bundle`")

    def _manifest(self, name: str) -> bytes | None:
        accept = {"Accept": MANIFEST_TYPE}
        reply = self._session.request("GET", f"manifests/{name}", headers=accept, limit=MAX_MANIFEST_BYTES)
        if reply.status not in (200, 404):
            raise self._session.refusal(reply, "send the manifest")
        return reply.body if reply.status == 200 else None

    def blob(self, digest: str) -> bytes:
        reply = self._session.request("GET", f"blobs/sha256:{digest}", limit=MAX_LAYER_BYTES)
        if reply.status == 404:
            raise damaged(f"the registry lacks the layer {digest[:12]}")
        if reply.status != 200:
            raise self._session.refusal(reply, "send a layer")
        return reply.body

    def push(self, artifact: Artifact, tags: Sequence[str]) -> tuple[str, Sequence[Blob]]:
        """Push the artifact under the tag in the address, or else under all of `tags`."""
        session = self._open(push=True)
        tags = [self._reference.tag] if self._reference.tag else tags
        # The first request goes alone, so that the others find the scheme and the login settled.
        first, *others = (partial(_upload, session, blob) for blob in artifact.blobs)
        sent = [first(), *in_parallel(others, transfers_at_once(blob.size for blob in artifact.blobs))]
        first_tag, *other_tags = (partial(_tag, session, artifact.manifest, tag) for tag in tags)
        first_tag()
        in_parallel(other_tags)
        return tags[0], [blob for blob, was_sent in zip(artifact.blobs, sent, strict=True) if was_sent]


def _upload(session: Session, blob: Blob) -> bool:
    """Upload a blob. Return False if the registry has it already."""
    digest = f"sha256:{blob.digest}"
    if session.request("HEAD", f"blobs/{digest}").status == 200:
        return False
    for _ in range(_UPLOAD_ATTEMPTS):
        reply = session.request("POST", "blobs/uploads/")
        if reply.status != 202 or "location" not in reply.headers:
            break
        url = with_query(_location(reply), [("digest", digest)])
        reply = session.request("PUT", url, headers={"Content-Type": "application/octet-stream"}, body=blob.data)
        if reply.status == 201:
            return True
        # A PUT that broke off leaves its upload unusable, so sending it again takes a new one.
        if reply.status not in (400, 404, 416):
            break
    raise session.refusal(reply, "take a blob")


def _location(reply: Reply) -> str:
    try:
        return urljoin(reply.url, reply.headers["location"])
    except ValueError:
        raise error("registry", "the registry names an upload address that is no URL", hint="check its proxy") from None


def _tag(session: Session, manifest: Blob, tag: str) -> None:
    """Tag the manifest, unless the tag is right already: a registry may forbid writing one twice."""

    def read(reply: Reply) -> Reply:
        # While another push writes the same blob, a registry may for a moment not find it.
        if reply.status == 400 and any(code in reply.body for code in (b"BLOB_UNKNOWN", b"DIGEST_INVALID")):
            raise Transient("the registry does not find the blobs that it took")
        return reply

    reply = session.request("HEAD", f"manifests/{tag}", headers={"Accept": MANIFEST_TYPE})
    if reply.status != 200 or reply.headers.get("docker-content-digest") != f"sha256:{manifest.digest}":
        headers = {"Content-Type": MANIFEST_TYPE}
        reply = session.request("PUT", f"manifests/{tag}", headers=headers, body=manifest.data, read=read)
        if reply.status != 201:
            raise session.refusal(reply, f"take the manifest as {tag}")
