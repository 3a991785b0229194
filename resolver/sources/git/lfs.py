"""Git LFS: the pointers that a commit holds in place of large files, and the server that has the files."""

import json
import re
from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING, NamedTuple

from resolver.content import Blob
from resolver.jsontext import parse_json
from resolver.problems import Problem, error

if TYPE_CHECKING:
    from resolver.sources.http.client import Http, Reply

MAX_BATCH = 100
"""The most files that GitHub lets one request ask for."""

_MAX_POINTER_BYTES = 1024
_MAX_REPLY_BYTES = 4 << 20
_MEDIA_TYPE = "application/vnd.git-lfs+json"
_POINTER = rb"version https://git-lfs\.github\.com/spec/v1\s+oid sha256:([0-9a-f]{64})\s+size (\d{1,18})\s*"
_HEADER = r"[A-Za-z0-9_.-]+\n[ -~]*"
_OWN_HEADERS = ("host", "content-length", "transfer-encoding", "accept-encoding")
_HINT = "check that upstream has pushed the file and is within its Git LFS quota, or pass --cache-from"


class Pointer(NamedTuple):
    digest: str
    """The SHA-256 of the file. As the pointer is in the commit, this proves the file."""
    size: int


class Endpoint(NamedTuple):
    """A repository's URL for git or for LFS, with the headers that give access to it."""

    url: str
    headers: Mapping[str, str] = {}


def pointer_in(blob: Blob) -> Pointer | None:
    match = re.fullmatch(_POINTER, blob.data) if blob.size <= _MAX_POINTER_BYTES else None
    return Pointer(match[1].decode(), int(match[2])) if match else None


def locate_files(http: Http, server: Endpoint, pointers: Collection[Pointer]) -> dict[str, Endpoint | Problem]:
    """Ask the server where each file can be downloaded. The answer is by digest."""

    def read(reply: Reply) -> dict[str, Endpoint | Problem]:
        if reply.status != 200:
            raise error("lfs-unavailable", f"the Git LFS server answers HTTP {reply.status}", hint=_HINT)
        try:
            return {found["oid"]: _download_of(found) for found in parse_json(reply.body)["objects"]}
        except ValueError, LookupError, TypeError, AttributeError:
            raise error("lfs-unavailable", "the Git LFS server's answer is malformed", hint=_HINT) from None

    objects = [{"oid": pointer.digest, "size": pointer.size} for pointer in pointers]
    body = json.dumps({"operation": "download", "transfers": ["basic"], "objects": objects}).encode()
    headers = {**server.headers, "Accept": _MEDIA_TYPE, "Content-Type": _MEDIA_TYPE}
    found = http.request(
        "POST", f"{server.url}/objects/batch", read, headers=headers, body=body, limit=_MAX_REPLY_BYTES
    )
    absent = Problem("lfs-unavailable", "the Git LFS server does not have it", hint=_HINT)
    return {pointer.digest: found.get(pointer.digest, absent) for pointer in pointers}


def _download_of(found: Mapping[str, Mapping[str, Mapping[str, Mapping[str, str]]]]) -> Endpoint | Problem:
    if refusal := found.get("error"):
        message = f"the Git LFS server answers {str(refusal.get('message'))[:200]!r}"
        return Problem("lfs-unavailable", message, hint=_HINT)
    action = found["actions"]["download"]
    headers = {name.title(): str(value) for name, value in (action.get("header") or {}).items()}
    if not all(re.fullmatch(_HEADER, f"{name}\n{value}") for name, value in headers.items()):
        return Problem("lfs-unavailable", "the Git LFS server asks for a header that cannot be sent", hint=_HINT)
    return Endpoint(str(action["href"]), {name: headers[name] for name in headers if name.lower() not in _OWN_HEADERS})


def download(http: Http, place: Endpoint, pointer: Pointer) -> Blob:
    """Download a file from wherever its server keeps it. No token of the user's goes there."""

    def read(reply: Reply) -> Blob:
        if reply.status != 200:
            raise error("lfs-unavailable", f"the Git LFS server answers HTTP {reply.status}", hint=_HINT)
        blob = Blob.of(reply.body)
        if Pointer(blob.digest, blob.size) != pointer:
            message = f"the Git LFS server sent other bytes than the commit names: {blob.digest}, not {pointer.digest}"
            raise error("integrity", message, hint="tell upstream, or pin another commit")
        return blob

    limit = pointer.size + _MAX_REPLY_BYTES  # An error page may be longer than the file.
    return http.request("GET", place.url, read, headers=place.headers, limit=limit, may_follow=lambda target: True)
