"""Git's protocol version 2 as bytes: packet lines, and the three replies that we read."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from lockfiles.digests import is_commit
from resolver.content import limit_exceeded
from resolver.problems import SendlockError, error
from resolver.sources.git.objects import Objects
from resolver.sources.http.responses import Transient

MAX_PACKETS = 500_000

_PACK_BAND, _ERROR_BAND = 1, 3


class Refs(NamedTuple):
    """Commit ids by short name. An annotated tag gives the commit that it points to."""

    branches: Mapping[str, str]
    tags: Mapping[str, str]
    default_branch: str

    def find(self, ref: str) -> str | None:
        """Return the commit that a ref names. As in git, a tag hides a branch of the same name."""
        if ref.startswith("refs/heads/"):
            return self.branches.get(ref.removeprefix("refs/heads/"))
        if ref.startswith("refs/tags/"):
            return self.tags.get(ref.removeprefix("refs/tags/"))
        if ref == "HEAD":
            return self.branches.get(self.default_branch)
        return self.tags.get(ref) or self.branches.get(ref)


def command(name: str, arguments: Iterable[str]) -> bytes:
    return b"".join([_packet(f"command={name}"), b"0001", *map(_packet, arguments), b"0000"])


def _packet(line: str) -> bytes:
    data = line.encode()
    return b"%04x%s\n" % (len(data) + 5, data)


def packets(body: bytes) -> Iterator[memoryview]:
    """The payloads of a complete reply, which ends in a flush packet. Raises Transient or SendlockError."""
    view, offset, size = memoryview(body), 0, -1
    for _ in range(MAX_PACKETS):
        if offset == len(body) and size == 0:
            return
        digits = body[offset : offset + 4]
        if len(digits) < 4 or digits.strip(b"0123456789abcdefABCDEF") or offset + (size := int(digits, 16)) > len(body):
            raise Transient("the reply is cut short, or is not git's")
        if payload := view[offset + 4 : offset + size]:
            if payload[0] == _ERROR_BAND:
                raise Transient(f"the server says: {_text(payload[1:300])}")
            if bytes(payload[:4]) == b"ERR ":
                raise _refusal(_text(payload[4:300]))
            yield payload
        offset += max(size, 4)
    raise limit_exceeded("the reply", f"{MAX_PACKETS:,} packets")


def _text(payload: memoryview) -> str:
    return bytes(payload).decode(errors="replace").rstrip("\n")


def _refusal(said: str) -> SendlockError:
    """Return the error for an `ERR` line. It is the server's decision, so asking again would not help."""
    if unknown := re.search(r"not our ref (\w+)|want (\w+) not valid", said):
        hint = "check the commit id; if the commit was rewritten away, pin another or pass --cache-from"
        return error("unknown-ref", f"the repository has no commit {unknown[1] or unknown[2]}", hint=hint)
    return error("network", f"the server refuses: {said}", hint="check that `git clone` of this repository works")


def read_capabilities(body: bytes) -> list[str]:
    """The lines of the handshake. There are none if something other than git has answered."""
    if not re.match(rb"[0-9a-f]{4}(# service|version|ERR )|[0-9a-f]{0,4}$", body):
        return []
    lines = [_text(packet) for packet in packets(body)]
    if len(lines) < 2:
        raise Transient("the reply is cut short")
    return lines


def read_refs(body: bytes) -> Refs:
    named: dict[str, str] = {}
    default_branch = ""
    for packet in packets(body):
        key, name, *rest = [*_text(packet).split(" "), ""]
        attributes = dict(attribute.partition(":")[::2] for attribute in rest)
        if is_commit(key := attributes.get("peeled", key).lower()):
            named[name] = key
        if name == "HEAD":
            default_branch = attributes.get("symref-target", "").removeprefix("refs/heads/")
    branches, tags = (
        {name.removeprefix(prefix): key for name, key in named.items() if name.startswith(prefix)}
        for prefix in ("refs/heads/", "refs/tags/")
    )
    return Refs(branches, tags, default_branch)


def read_pack(body: bytes) -> Objects:
    from resolver.sources.git.packs import DamagedPack, unpack

    # Lines before the pack are text, so only its packets start with the band's number.
    try:
        return unpack(b"".join([packet[1:] for packet in packets(body) if packet[0] == _PACK_BAND]))
    except DamagedPack as failure:
        raise Transient(f"the pack is damaged: {failure}") from None
