"""Git's protocol as bytes: packet lines, our two queries and their replies.

Version 2 is asked for. A server that ignores the request, as an sshd does by default, is spoken to in version 0.
"""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import NamedTuple

from lockfiles.digests import is_commit
from resolver.content import limit_exceeded
from resolver.problems import SendlockError, error
from resolver.sources.git.objects import Objects
from resolver.sources.http.responses import Throttled, Transient

MAX_PACKETS = 500_000
MAX_REFS_BYTES = 32 << 20

_PACK_BAND, _ERROR_BAND = 1, 3
_VERSION_0_WISHES = ("multi_ack_detailed", "side-band-64k", "ofs-delta", "no-progress", "shallow", "filter")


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


class Greeting(NamedTuple):
    """What a server says first."""

    features: Collection[str]
    refs: Refs | None = None
    """The refs, which only version 0 sends unasked."""
    tag_objects: Mapping[str, str] = {}
    """By commit, the id of an annotated tag. Version 0 gives out such a commit only when asked for the tag."""


class Query[T](NamedTuple):
    """A question for a repository, whichever way it is reached."""

    name: str
    request: Callable[[Greeting], bytes]
    """Gives no bytes if the greeting holds the answer."""
    read: Callable[[Greeting, bytes], T]
    limit: int


def command(name: str, arguments: Iterable[str]) -> bytes:
    return b"".join([_packet(f"command={name}"), b"0001", *map(_packet, arguments), b"0000"])


def _packet(line: str) -> bytes:
    data = line.encode()
    return b"%04x%s\n" % (len(data) + 5, data)


LS_REFS = command(
    "ls-refs", ["peel", "symrefs", *(f"ref-prefix {prefix}" for prefix in ("HEAD", "refs/heads/", "refs/tags/"))]
)
LIST_REFS = Query(
    "ls-refs",
    lambda greeting: b"" if greeting.refs else LS_REFS,
    lambda greeting, body: greeting.refs or read_refs(body),
    MAX_REFS_BYTES,
)


def fetch(wanted: Collection[str], known: Iterable[str], by_feature: Mapping[str, str]) -> Query[Objects]:
    """Return the query for some objects. Each line of `by_feature` is sent only to a server with that feature."""
    from resolver.sources.git.packs import MAX_PACK_BYTES

    ending = [*(f"have {key}" for key in known), "done"]

    def request(greeting: Greeting) -> bytes:
        wants = [f"want {greeting.tag_objects.get(key, key)}" for key in wanted]
        options = [option for feature, option in by_feature.items() if feature in greeting.features]
        if not greeting.refs:
            return command("fetch", ["ofs-delta", "no-progress", *options, *wants, *ending])
        first = " ".join([wants[0], *(wish for wish in _VERSION_0_WISHES if wish in greeting.features)])
        return b"".join([*map(_packet, [first, *wants[1:], *options]), b"0000", *map(_packet, ending)])

    return Query("fetch", request, lambda greeting, body: read_pack(body), MAX_PACK_BYTES)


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


def tells_of_throttling(said: str) -> bool:
    return bool(re.search(r"(?i)temporarily limit|rate.?limit|too many requests|(retry|try again) later", said))


def _refusal(said: str) -> SendlockError | Throttled:
    """Return the error for an `ERR` line. Unless it throttles us, asking again would not help."""
    if tells_of_throttling(said):
        return Throttled(f"the server says: {said}")
    if unknown := re.search(r"not our ref (\w+)|want (\w+) not valid", said):
        hint = "check the commit id; if the commit was rewritten away, pin another or pass --cache-from"
        return error("unknown-ref", f"the repository has no commit {unknown[1] or unknown[2]}", hint=hint)
    return error("network", f"the server refuses: {said}", hint="check that `git clone` of this repository works")


def read_greeting(body: bytes) -> Greeting:
    if not re.match(rb"[0-9a-f]{4}(# service|version|ERR |[0-9a-f]{40})|[0-9a-f]{0,4}$", body):
        raise error("no-repository", "the answer is not that of a git repository", hint="check the URL")
    lines = [line for line in map(_text, packets(body)) if not line.startswith(("# service", "version 1"))]
    if not lines:
        raise Transient("the reply is cut short")
    first, _, offered = lines[0].partition("\0")
    capabilities = lines if first == "version 2" else offered.split()
    if "object-format=sha256" in capabilities:
        message = "the repository names its objects by SHA-256, which is not supported"
        raise error("unsupported-repository", message, hint="use a repository with SHA-1 ids")
    if first == "version 2":
        return Greeting([word for line in lines if line.startswith("fetch=") for word in line[6:].split()])
    # Leaving files out is of no use if the server then refuses to send them by id.
    features = set(capabilities) - (set() if "allow-reachable-sha1-in-want" in capabilities else {"filter"})
    head = next((each.removeprefix("symref=HEAD:") for each in capabilities if each.startswith("symref=HEAD:")), "")
    named = {name: key.lower() for key, _, name in (line.partition(" ") for line in (first, *lines[1:]))}
    peeled = {name[:-3]: key for name, key in named.items() if name.endswith("^{}") and name[:-3] in named}
    refs = _refs({name: peeled.get(name, key) for name, key in named.items() if not name.endswith("^{}")}, head)
    return Greeting(features, refs, {commit: named[name] for name, commit in peeled.items() if is_commit(named[name])})


def read_refs(body: bytes) -> Refs:
    named: dict[str, str] = {}
    head = ""
    for packet in packets(body):
        key, name, *rest = [*_text(packet).split(" "), ""]
        attributes = dict(attribute.partition(":")[::2] for attribute in rest)
        named[name] = attributes.get("peeled", key).lower()
        if name == "HEAD":
            head = attributes.get("symref-target", "")
    return _refs(named, head)


def _refs(named: Mapping[str, str], head: str) -> Refs:
    branches, tags = (
        {name.removeprefix(prefix): key for name, key in named.items() if name.startswith(prefix) and is_commit(key)}
        for prefix in ("refs/heads/", "refs/tags/")
    )
    return Refs(branches, tags, head.removeprefix("refs/heads/"))


def read_pack(body: bytes) -> Objects:
    from resolver.sources.git.packs import DamagedPack, unpack

    # Lines before the pack are text, so only its packets start with the band's number.
    try:
        return unpack(b"".join([packet[1:] for packet in packets(body) if packet[0] == _PACK_BAND]))
    except DamagedPack as failure:
        raise Transient(f"the pack is damaged: {failure}") from None
