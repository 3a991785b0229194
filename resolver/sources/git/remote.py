"""One repository, spoken to in git's protocol version 2."""

import re
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import NamedTuple, TypeVar

from lockfiles.digests import is_commit
from resolver.problems import SendlockError, error
from resolver.sources.credentials import authorizations
from resolver.sources.git.objects import Objects
from resolver.sources.http import Http, Reply, Transient
from resolver.sources.urls import host_of

T = TypeVar("T")

MAX_REFS_BYTES = 32 << 20

_HANDSHAKE = "/info/refs?service=git-upload-pack"


class Refs(NamedTuple):
    """Commit ids by short name. An annotated tag gives the commit that it points to."""

    branches: Mapping[str, str]
    tags: Mapping[str, str]
    default_branch: str

    def find(self, ref: str) -> str | None:
        """As in git, a tag hides a branch of the same name."""
        if ref.startswith("refs/heads/"):
            return self.branches.get(ref.removeprefix("refs/heads/"))
        if ref.startswith("refs/tags/"):
            return self.tags.get(ref.removeprefix("refs/tags/"))
        return self.tags.get(ref) or self.branches.get(self.default_branch if ref == "HEAD" else ref)


class _Session(NamedTuple):
    url: str
    headers: Mapping[str, str]
    features: list[bytes]


class Remote:
    """Safe to share between threads. The handshake and the list of refs are each asked for once."""

    def __init__(self, http: Http, repository: str, may_move_to: Callable[[str], bool]) -> None:
        self.repository = repository
        self._http = http
        self._may_move_to = may_move_to
        self._guard = threading.RLock()
        self._known: dict[str, object] = {}

    def _once(self, key: str, ask: Callable[[], T]) -> T:
        with self._guard:
            if key not in self._known:
                try:
                    self._known[key] = ask()
                except SendlockError as failure:
                    self._known[key] = failure
        if isinstance(answer := self._known[key], SendlockError):
            raise SendlockError(*answer.problems)
        return answer  # type: ignore[return-value]

    def refs(self) -> Refs:
        arguments = ["peel", "symrefs", *(f"ref-prefix {prefix}" for prefix in ("HEAD", "refs/heads/", "refs/tags/"))]
        return self._once("refs", lambda: self._command("ls-refs", arguments, _read_refs, MAX_REFS_BYTES))

    def resolve(self, ref: str) -> str:
        """The commit that a branch, tag or abbreviated id names."""
        refs = self.refs()
        if commit := ref if is_commit(ref) else refs.find(ref):
            return commit
        if re.fullmatch("[0-9a-fA-F]{7,39}", ref):
            history = self._once("history", lambda: self.history([*refs.branches.values(), *refs.tags.values()]))
            matches = [key for key, found in history.items() if key.startswith(ref.lower()) and found.type == b"commit"]
            if len(matches) == 1:
                return matches[0]
            if matches:
                raise error("unknown-ref", f"{ref} is ambiguous in {self.repository}", hint="write all 40 digits")
        hint = "check the spelling; for a branch with a `/` in its name, write its commit id"
        raise error("unknown-ref", f'{self.repository} has no branch, tag or commit "{ref}"', hint=hint)

    def trees(self, commit: str) -> Objects:
        """A commit and its trees. A server that cannot filter sends the files too."""
        return self._fetch([commit], shallow="deepen 1", filter="filter blob:none")

    def blobs(self, ids: Iterable[str]) -> Objects:
        return self._fetch(ids)

    def history(self, commits: Iterable[str]) -> Objects:
        """These commits and all their ancestors, without trees or files."""
        return self._fetch(commits, filter="filter tree:0")

    def _fetch(self, wanted: Iterable[str], **by_feature: str) -> Objects:
        from resolver.sources.git.packs import MAX_PACK_BYTES

        features = self._once("session", self._connect).features
        options = [option for feature, option in by_feature.items() if feature.encode() in features]
        wants = [f"want {key}" for key in sorted(set(wanted))]
        arguments = ["ofs-delta", "no-progress", *options, *wants, "done"]
        return self._command("fetch", arguments, _read_pack, MAX_PACK_BYTES) if wants else {}

    def _connect(self) -> _Session:
        host, start = host_of(self.repository), f"{self.repository}.git{_HANDSHAKE}"
        status = 0
        for authorization in authorizations(host):
            headers = {"Git-Protocol": "version=2"} | ({"Authorization": authorization} if authorization else {})
            reply, lines = self._http.request(
                "GET", start, _read_handshake, headers=headers, limit=MAX_REFS_BYTES, may_follow=self._may_follow
            )
            if (status := reply.status) == 200:
                if host_of(reply.url) != host:
                    headers.pop("Authorization", None)
                return _Session(reply.url.removesuffix(_HANDSHAKE), headers, self._features(lines))
            if status not in (401, 403, 404):
                break
        variable = "GH_TOKEN" if host == "github.com" else "GITLAB_TOKEN" if host == "gitlab.com" else None
        how = f"set {variable}" if variable else "set GITLAB_HOST and GITLAB_TOKEN, or GH_HOST and GH_ENTERPRISE_TOKEN,"
        hint = f"check the name; if the repository is private, {how} to a token that can read it"
        raise error("no-repository", f"cannot open the repository {self.repository} (HTTP {status})", hint=hint)

    def _may_follow(self, target: str) -> bool:
        return target.endswith(_HANDSHAKE) and self._may_move_to(target.removesuffix(_HANDSHAKE).removesuffix(".git"))

    def _features(self, lines: list[bytes]) -> list[bytes]:
        if b"version 2" not in lines:
            message = f"{self.repository} does not speak version 2 of git's protocol"
            raise error("no-repository", message, hint="check the URL; the server needs git 2.18 or later")
        if b"object-format=sha256" in lines:
            message = f"{self.repository} names its objects by SHA-256, which is not supported"
            raise error("unsupported-repository", message, hint="use a repository with SHA-1 ids")
        return [word for line in lines if line.startswith(b"fetch=") for word in line[6:].split()]

    def _command(self, name: str, arguments: list[str], read: Callable[[bytes], T], limit: int) -> T:
        session = self._once("session", self._connect)
        body = b"".join([_packet(f"command={name}"), b"0001", *map(_packet, arguments), b"0000"])
        headers = {
            **session.headers,
            "Content-Type": "application/x-git-upload-pack-request",
            "Accept": "application/x-git-upload-pack-result",
        }

        def read_reply(reply: Reply) -> T:
            if reply.status != 200:
                message = f"{self.repository} answers HTTP {reply.status} to git's {name}"
                raise error("network", message, hint="check that the commit exists and that you may read it")
            return read(reply.body)

        url = f"{session.url}/git-upload-pack"
        return self._http.request("POST", url, read_reply, headers=headers, body=body, limit=limit)


def _packet(line: str) -> bytes:
    return b"%04x%s\n" % (len(line) + 5, line.encode())


def _packets(body: bytes) -> Iterator[memoryview]:
    """The payloads of a complete reply, which ends in a flush packet."""
    view, offset, size = memoryview(body), 0, -1
    while offset < len(body):
        digits = body[offset : offset + 4]
        if len(digits) < 4 or digits.strip(b"0123456789abcdefABCDEF") or offset + (size := int(digits, 16)) > len(body):
            raise Transient("the reply is cut short, or is not git's")
        payload = view[offset + 4 : offset + size]
        if bytes(payload[:4]).startswith((b"ERR ", b"\3")):
            said = bytes(payload[:300]).decode(errors="replace").removeprefix("ERR ").strip("\3\n ")
            if "not our ref" not in said:
                raise Transient(f"the server says: {said}")
            hint = "check the commit id; if the commit was rewritten away, pin another or pass --cache-from"
            raise error("unknown-ref", f"the repository has no commit {said.split()[-1]}", hint=hint)
        if payload:
            yield payload
        offset += max(size, 4)
    if size != 0:
        raise Transient("the reply is cut short")


def _read_handshake(reply: Reply) -> tuple[Reply, list[bytes]]:
    if reply.status != 200 or not re.match(rb"[0-9a-f]{4}(# service|version)|[0-9a-f]{0,4}$", reply.body):
        return reply, []
    lines = [bytes(packet).rstrip(b"\n") for packet in _packets(reply.body)]
    if len(lines) < 2:
        raise Transient("the reply is cut short")
    return reply, lines


def _read_refs(body: bytes) -> Refs:
    named: dict[str, str] = {}
    default_branch = ""
    for packet in _packets(body):
        key, name, *rest = [*bytes(packet).decode(errors="replace").rstrip("\n").split(" "), ""]
        attributes = dict(attribute.partition(":")[::2] for attribute in rest)
        if is_commit(key := attributes.get("peeled", key)):
            named[name] = key
        if name == "HEAD":
            default_branch = attributes.get("symref-target", "").removeprefix("refs/heads/")
    branches, tags = (
        {name.removeprefix(prefix): key for name, key in named.items() if name.startswith(prefix)}
        for prefix in ("refs/heads/", "refs/tags/")
    )
    return Refs(branches, tags, default_branch)


def _read_pack(body: bytes) -> Objects:
    from resolver.sources.git.packs import DamagedPack, unpack

    # Lines before the pack are text, so only its packets start with the band number 1.
    try:
        return unpack(b"".join([packet[1:] for packet in _packets(body) if packet[0] == 1]))
    except DamagedPack as failure:
        raise Transient(f"the pack is damaged: {failure}") from None
