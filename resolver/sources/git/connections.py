"""A connection to a repository by one route, and the kind that speaks HTTP."""

import re
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple, Protocol

from resolver.manifest.urls import host_of
from resolver.problems import SendlockError, error
from resolver.sources.git import protocol
from resolver.sources.git.lfs import Endpoint
from resolver.sources.git.protocol import MAX_REFS_BYTES, Greeting, Query, Refs
from resolver.sources.http.client import Http, Reply
from resolver.sources.http.credentials import ANONYMOUS, Credential
from resolver.sources.http.responses import Throttled

_HANDSHAKE = "/info/refs?service=git-upload-pack"
_COMMAND_HEADERS = {
    "Content-Type": "application/x-git-upload-pack-request",
    "Accept": "application/x-git-upload-pack-result",
}
_REFUSALS = (401, 403, 404)


class Refused(Exception):
    """The server does not let this connection read the repository. Another may be let in."""

    def __init__(self, reason: str, *, may_pass: bool = False) -> None:
        super().__init__(reason)
        self.may_pass = may_pass


class Connection(Protocol):
    label: str
    """How the repository is reached, as in "with GH_TOKEN"."""

    def open(self) -> object:
        """Make one attempt to be let in. Raises Refused, Transient or SendlockError."""

    def ask[T](self, query: Query[T]) -> T:
        """Make one attempt at a query. Raises as `open` does."""


class _Handshake(NamedTuple):
    url: str
    credential: Credential
    greeting: Greeting


class HttpConnection:
    """Git's smart HTTP with one credential. Threads may share it, and share its handshake."""

    def __init__(self, http: Http, url: str, credential: Credential, may_move_to: Callable[[str], bool]) -> None:
        self.url = url
        self.credential = credential
        self.label = f"with {credential.source}"
        self._http = http
        self._may_move_to = may_move_to
        self._handshake: _Handshake | str | None = None
        """The handshake, or the reason for a refusal that is final."""
        self._guard = threading.Lock()

    def ask[T](self, query: Query[T]) -> T:
        handshake = self.open()

        def read(reply: Reply) -> T:
            if reply.status in _REFUSALS:
                # The handshake was let in, so a 401 now is how GitHub throttles.
                raise Refused(self._reason(reply), may_pass=reply.status == 401)
            if reply.status != 200:
                message = f"{self.url} answers git's {query.name} with {self._reason(reply)}"
                raise error("network", message, hint="check that the commit exists and that you may read it")
            return query.read(handshake.greeting, reply.body)

        if not (body := query.request(handshake.greeting)):
            return query.read(handshake.greeting, b"")
        url, headers = f"{handshake.url}/git-upload-pack", _headers(handshake.credential) | _COMMAND_HEADERS
        return self._http.attempt("POST", url, read, headers=headers, body=body, limit=query.limit)

    def refs_before_handshake(self) -> Refs | None:
        """List the refs beside a fetch's handshake, which also opens the second connection in good time.

        After a redirect, a refusal or an answer that is not git's, this returns None: the handshake says how to ask.
        """

        def read(reply: Reply) -> Refs | None:
            return protocol.read_refs(reply.body) if reply.status == 200 else None

        if self._handshake is None:
            with suppress(SendlockError):
                url, headers = f"{self.url}/git-upload-pack", _headers(self.credential) | _COMMAND_HEADERS
                return self._http.request(
                    "POST", url, read, headers=headers, body=protocol.LS_REFS, limit=MAX_REFS_BYTES, retries=0
                )
        return None

    def lfs_server(self) -> Endpoint:
        """Return the repository's Git LFS server, at the address and with the credential of any handshake."""
        known = self._handshake if isinstance(self._handshake, _Handshake) else self
        access = {"Authorization": known.credential.authorization} if known.credential.authorization else {}
        return Endpoint(f"{known.url.removesuffix('.git')}.git/info/lfs", access)

    def open(self) -> _Handshake:
        with self._guard:
            if self._handshake is None:
                url, headers = self.url + _HANDSHAKE, _headers(self.credential)
                self._handshake = self._http.attempt(
                    "GET", url, self._read_handshake, headers=headers, limit=MAX_REFS_BYTES, may_follow=self._may_follow
                )
        if isinstance(self._handshake, str):
            raise Refused(self._handshake)
        return self._handshake

    def _read_handshake(self, reply: Reply) -> _Handshake | str:
        host = host_of(self.url)
        if reply.status == 200:
            credential = self.credential if host_of(reply.url) == host else ANONYMOUS
            return _Handshake(reply.url.removesuffix(_HANDSHAKE), credential, protocol.read_greeting(reply.body))
        reason = self._reason(reply)
        if protocol.tells_of_throttling(reason):
            raise Throttled(reason)
        # GitHub tells a stranger that a private repository is not found. Any other 401 may be throttling.
        if (host, reply.status, self.credential) == ("github.com", 401, ANONYMOUS) and "not found" not in reason:
            raise Refused(reason, may_pass=True)
        return reason

    def _may_follow(self, target: str) -> bool:
        return target.endswith(_HANDSHAKE) and self._may_move_to(target.removesuffix(_HANDSHAKE).removesuffix(".git"))

    def _reason(self, reply: Reply) -> str:
        """Return the status with the server's own words, unless those are a web page."""
        words = " ".join(self.credential.hidden_in(reply.body[:8192].decode(errors="replace")).split())[:400]
        is_page = "html" in reply.headers.get("content-type", "") or re.match(r"<[!a-zA-Z]", words)
        return f"HTTP {reply.status}" + (f": {words}" if words and not is_page else "")


def _headers(credential: Credential) -> dict[str, str]:
    headers = {"Git-Protocol": "version=2", "Cache-Control": "no-cache"}
    return headers | ({"Authorization": credential.authorization} if credential.authorization else {})
