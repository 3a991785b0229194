"""One repository, spoken to in git's protocol version 2."""

import threading
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from typing import NamedTuple

from lockfiles.digests import is_commit
from resolver.manifest.urls import host_of
from resolver.manifest.versions import abbreviates, is_floating, looks_like_id
from resolver.problems import SendlockError, error
from resolver.sources.git import protocol
from resolver.sources.git.lineage import reachable
from resolver.sources.git.objects import Objects
from resolver.sources.git.protocol import Refs
from resolver.sources.http.client import Http, Reply
from resolver.sources.http.credentials import authorizations

MAX_REFS_BYTES = 32 << 20

_SMALL_TREES_BYTES = 8 << 10  # About 200 files.
_HANDSHAKE = "/info/refs?service=git-upload-pack"
_LISTING = ["peel", "symrefs", *(f"ref-prefix {prefix}" for prefix in ("HEAD", "refs/heads/", "refs/tags/"))]
_COMMAND_HEADERS = {
    "Content-Type": "application/x-git-upload-pack-request",
    "Accept": "application/x-git-upload-pack-result",
}


class _Handshake(NamedTuple):
    url: str
    headers: Mapping[str, str]
    features: list[str]


class Remote:
    """A repository on its server. Threads may share it, and the handshake and the refs are each asked for once."""

    def __init__(self, http: Http, repository: str, may_move_to: Callable[[str], bool]) -> None:
        self.repository = repository
        self._http = http
        self._may_move_to = may_move_to
        self._guards: dict[str, threading.Lock] = {}
        self._known: dict[str, object] = {}
        self._is_small = False
        self._eager = threading.Lock()

    def _once[T](self, key: str, ask: Callable[[], T]) -> T:
        # Each question has its own lock, so that no fetch waits for the list of refs.
        with self._guards.setdefault(key, threading.Lock()):
            if key not in self._known:
                try:
                    self._known[key] = ask()
                except SendlockError as failure:
                    self._known[key] = failure
        if isinstance(answer := self._known[key], SendlockError):
            raise SendlockError(*answer.problems)
        return answer  # type: ignore[return-value]

    def refs(self) -> Refs:
        return self._once("refs", self._list_refs)

    def _list_refs(self) -> Refs:
        return self._command("ls-refs", _LISTING, protocol.read_refs, MAX_REFS_BYTES)

    def _list_refs_early(self) -> Refs:
        """List the refs beside a fetch's handshake, which also opens the second connection in good time.

        After a redirect, a refusal or an answer that is not git's, the handshake says how to ask.
        """

        def read(reply: Reply) -> Refs | None:
            return protocol.read_refs(reply.body) if reply.status == 200 else None

        if "session" not in self._known:
            with suppress(SendlockError):
                headers = _headers(next(authorizations(host_of(self.repository)))) | _COMMAND_HEADERS
                url, body = f"{self.repository}.git/git-upload-pack", protocol.command("ls-refs", _LISTING)
                refs = self._http.request(
                    "POST", url, read, headers=headers, body=body, limit=MAX_REFS_BYTES, retries=0
                )
                if refs and refs.branches:
                    return refs
        return self._list_refs()

    def resolve(self, ref: str) -> str:
        """The commit that a branch, tag or abbreviated id names."""
        if commit := self.find(ref):
            return commit
        hint = "check the spelling; in a URL, a branch such as feature/x is written feature%2Fx"
        raise error("unknown-ref", f'{self.repository} has no branch, tag or commit "{ref}"', hint=hint)

    def find(self, ref: str) -> str | None:
        """Return a ref's commit, or None if it is unknown. A commit's id hides a branch or tag of the same name."""
        refs = self.refs()
        if is_commit(ref):
            return ref
        history = self._all_commits() if looks_like_id(ref) else {}
        matches = [key for key, found in history.items() if key.startswith(ref.lower()) and found.type == b"commit"]
        if len(matches) > 1:
            raise error("unknown-ref", f"{ref} is ambiguous in {self.repository}", hint="write all 40 digits")
        return matches[0] if matches else refs.find(ref)

    def may_move(self, ref: str) -> bool:
        """Whether the ref is a branch or a floating tag. A release tag and a short id name one commit for good."""
        if looks_like_id(ref) and abbreviates(ref, self.resolve(ref)):
            return False
        tag = ref.removeprefix("refs/tags/")
        return ref.startswith("refs/heads/") or tag not in self.refs().tags or is_floating(tag)

    def containing(self, commits: Collection[str]) -> set[str]:
        """Return the commits that a branch or tag contains."""
        self._once("refs", self._list_refs_early)
        tips = set(self._tips())
        doubted = set(commits) - tips
        sent: Objects = {}
        if doubted and tips:
            try:
                # The server leaves out what lies behind the tips. It may send more, so what it sends proves nothing.
                sent = self.history(doubted, without=sorted(tips))
                doubted &= sent.keys()
            except SendlockError as refusal:
                if not _is_unadvertised(refusal):
                    raise
        if doubted:
            # The id of an annotated tag stands for its commit.
            peeled = {key: found.links(b"object") for key, found in sent.items() if found.type == b"tag"}
            own = reachable(self._all_commits(), tips)
            doubted = {key for key in doubted if own.isdisjoint(peeled.get(key, [key]))}
        return set(commits) - doubted

    def trees(self, commit: str) -> Objects:
        """Fetch a commit and its trees, perhaps with files. A server that cannot filter sends them all."""
        # A chain of pins visits one commit after another. In a small repository, taking the small files unasked
        # saves a round trip for each. Requests that travel together have no such wait, and would only grow.
        if self._is_small and self._eager.acquire(blocking=False):
            try:
                with suppress(SendlockError):
                    return self._fetch([commit], shallow="deepen 1", filter="filter blob:limit=16k")
            finally:
                self._eager.release()
        objects = self._bare_trees(commit)
        self._is_small = sum(len(found.data) for found in objects.values()) < _SMALL_TREES_BYTES
        return objects

    def _bare_trees(self, commit: str) -> Objects:
        try:
            return self._fetch([commit], shallow="deepen 1", filter="filter blob:none")
        except SendlockError as refusal:
            # A mistyped id is refused in the same words, and must not cost a whole clone.
            with suppress(SendlockError):
                if _is_unadvertised(refusal) and commit in self._all_commits():
                    return self._everything()
            raise

    def blobs(self, ids: Iterable[str]) -> Objects:
        try:
            return self._fetch(ids)
        except SendlockError as refusal:
            if not _is_unadvertised(refusal):
                raise
        return self._everything()

    def _all_commits(self) -> Objects:
        return self._once("history", lambda: self.history(self._tips()))

    def _everything(self) -> Objects:
        """Fetch all that a clone would get, for a server that gives out nothing but its branches and tags."""
        return self._once("everything", lambda: self._fetch(self._tips()))

    def _tips(self) -> list[str]:
        return [*self.refs().branches.values(), *self.refs().tags.values()]

    def history(self, commits: Iterable[str], without: Iterable[str] = ()) -> Objects:
        """Fetch commits and their ancestors, with no trees or files. The server may omit the history of `without`."""
        return self._fetch(commits, without, filter="filter tree:0")

    def _fetch(self, wanted: Iterable[str], known: Iterable[str] = (), **by_feature: str) -> Objects:
        from resolver.sources.git.packs import MAX_PACK_BYTES

        features = self._once("session", self._connect).features
        options = [option for feature, option in by_feature.items() if feature in features]
        wants = [f"want {key}" for key in sorted(set(wanted))]
        arguments = ["ofs-delta", "no-progress", *options, *wants, *(f"have {key}" for key in known), "done"]
        return self._command("fetch", arguments, protocol.read_pack, MAX_PACK_BYTES) if wants else {}

    def _connect(self) -> _Handshake:
        host, start = host_of(self.repository), f"{self.repository}.git{_HANDSHAKE}"
        status = 0
        for authorization in authorizations(host):
            headers = _headers(authorization)
            reply, lines = self._http.request(
                "GET", start, _read_handshake, headers=headers, limit=MAX_REFS_BYTES, may_follow=self._may_follow
            )
            if (status := reply.status) == 200:
                if host_of(reply.url) != host:
                    headers.pop("Authorization", None)
                return _Handshake(reply.url.removesuffix(_HANDSHAKE), headers, self._features(lines))
            if status not in (401, 403, 404):
                break
        variable = "GH_TOKEN" if host == "github.com" else "GITLAB_TOKEN" if host == "gitlab.com" else None
        how = f"set {variable}" if variable else "set GITLAB_HOST and GITLAB_TOKEN, or GH_HOST and GH_ENTERPRISE_TOKEN,"
        hint = f"check the name; if the repository is private, {how} to a token that can read it"
        raise error("no-repository", f"cannot open the repository {self.repository} (HTTP {status})", hint=hint)

    def _may_follow(self, target: str) -> bool:
        return target.endswith(_HANDSHAKE) and self._may_move_to(target.removesuffix(_HANDSHAKE).removesuffix(".git"))

    def _features(self, lines: list[str]) -> list[str]:
        if "version 2" not in lines:
            message = f"{self.repository} does not speak version 2 of git's protocol"
            raise error("no-repository", message, hint="check the URL; the server needs git 2.18 or later")
        if "object-format=sha256" in lines:
            message = f"{self.repository} names its objects by SHA-256, which is not supported"
            raise error("unsupported-repository", message, hint="use a repository with SHA-1 ids")
        return [word for line in lines if line.startswith("fetch=") for word in line[6:].split()]

    def _command[T](self, name: str, arguments: list[str], read: Callable[[bytes], T], limit: int) -> T:
        session = self._once("session", self._connect)
        body = protocol.command(name, arguments)
        headers = {**session.headers, **_COMMAND_HEADERS}

        def read_reply(reply: Reply) -> T:
            if reply.status != 200:
                message = f"{self.repository} answers HTTP {reply.status} to git's {name}"
                raise error("network", message, hint="check that the commit exists and that you may read it")
            return read(reply.body)

        url = f"{session.url}/git-upload-pack"
        return self._http.request("POST", url, read_reply, headers=headers, body=body, limit=limit)


def _headers(authorization: str | None) -> dict[str, str]:
    headers = {"Git-Protocol": "version=2", "Cache-Control": "no-cache"}
    return headers | ({"Authorization": authorization} if authorization else {})


def _is_unadvertised(refusal: SendlockError) -> bool:
    return refusal.problems[0].code == "unknown-ref"


def _read_handshake(reply: Reply) -> tuple[Reply, list[str]]:
    return reply, protocol.read_capabilities(reply.body) if reply.status == 200 else []
