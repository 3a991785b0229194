"""Every web host that a test needs, on loopback."""

import re
import threading
from collections.abc import Callable, Iterator
from itertools import chain, repeat
from pathlib import Path
from typing import Any, Self
from urllib.parse import unquote

from .certificates import AUTHORITY
from .commit import as_bytes, file_hash
from .faults import Fault
from .link import Link
from .messages import NOT_FOUND, UNAUTHORIZED, Reply, Request
from .repository import Repository
from .server import Server
from .smart_http import upload_pack

GITHUB_RAW_HOST = "raw.githubusercontent.com"
GITHUB_ARCHIVE_HOST = "codeload.github.com"
ARCHIVE_PATH = re.compile(r"/(?P<name>[^/]+/[^/]+)/archive/(?P<ref>[^-].*)\.tar\.gz")
GIT_PATH = re.compile(r"/(?P<name>.+?)(\.git)?/(info/refs|git-upload-pack)")
REF_AND_FILE = r"(?P<ref>(refs/(heads|tags)/)?[^/]+)/(?P<file>.+)"
GITHUB_RAW_PATH = re.compile(rf"/(?P<name>[^/]+/[^/]+)/{REF_AND_FILE}")
RAW_PATH = re.compile(rf"/(?P<name>.+?)(/-)?/raw/{REF_AND_FILE}")


class Forge:
    """An HTTPS proxy that answers for any host itself. Clients reach it through the variables in `env`.

    It also answers without a proxy, as `direct_host`. Tokens in `rejected_tokens` get a 401 everywhere.
    """

    def __init__(self, folder: Path) -> None:
        self.requests: list[Request] = []
        self.rejected_tokens: set[str] = set()
        self._folder = folder
        self._repos: dict[tuple[str, str], Repository] = {}
        self._files: dict[str, bytes] = {}
        self._routes: dict[str, Callable[[Request], Reply]] = {}
        self._injections: list[tuple[Callable[[Request], bool], Iterator[Fault]]] = []
        self._lock = threading.Lock()

        folder.mkdir(parents=True, exist_ok=True)
        authority = str(folder / "authority.pem")
        AUTHORITY.cert_pem.write_to_path(authority)
        self._server = Server(self._answer)
        self.direct_host = f"localhost:{self._server.port}"
        proxy = f"http://127.0.0.1:{self._server.port}"
        self.env = {"HTTPS_PROXY": proxy, "HTTP_PROXY": proxy, "SSL_CERT_FILE": authority, "GIT_SSL_CAINFO": authority}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Go off the air. A test may do so early."""
        self._server.close()

    def repo(self, name: str, host: str = "github.com", *, clone: Path | None = None, **settings: Any) -> Repository:
        """The repository of that name, made on first use with `settings` (see `Repository`).

        Hosts other than github.com spell URLs as GitLab does, unless `layout="github"`.
        With `clone`, an existing repository is served in place.
        """
        key = (host, name.lower())
        if key not in self._repos:
            settings.setdefault("layout", "github" if host == "github.com" else "gitlab")
            path = clone or self._folder / f"{len(self._repos)}.git"
            self._repos[key] = Repository(host, name, path, **settings)
            if not clone:
                self._repos[key].create()
        elif settings or clone:
            raise ValueError(f"{name} exists already; set its attributes instead")
        return self._repos[key]

    def file(self, url: str, content: str | bytes) -> str:
        """Serve `content` at `url`, and return the URL with its pin."""
        self._files[url] = as_bytes(content)
        return f"{url}#sha256={file_hash(content)}"

    def route(self, host: str, handler: Callable[[Request], Reply]) -> None:
        """Let `handler` answer for a whole host."""
        self._routes[host] = handler

    def inject(self, *faults: Fault, when: str | Callable[[Request], bool] = "", forever: bool = False) -> None:
        """Spoil the next matching replies, one for each fault; with `forever`, the last fault stays.

        `when` is a request's `kind`, a part of its URL, or a predicate.
        """
        matches = when if callable(when) else lambda request: _describes(when, request)
        self._injections.append((matches, chain(faults, repeat(faults[-1]) if forever else ())))

    def heal(self) -> None:
        """Drop all remaining faults."""
        self._injections.clear()

    def use_link(self, link: Link | None) -> None:
        """Slow new connections down, or with None stop doing so."""
        self._server.link = link

    @property
    def connections(self) -> int:
        return self._server.connections

    @property
    def bytes_sent(self) -> int:
        """Of reply bodies."""
        return self._server.bytes_sent

    def clear_traffic(self) -> None:
        self.requests.clear()
        self._server.connections = self._server.bytes_sent = 0

    def _answer(self, request: Request) -> Reply:
        with self._lock:
            self.requests.append(request)
            pending = (fault for matches, faults in self._injections if matches(request) for fault in faults)
            fault = next(pending, None)
        reply = self._true_reply(request)
        return fault(reply) if fault else reply

    def _true_reply(self, request: Request) -> Reply:
        if request.token in self.rejected_tokens:
            return UNAUTHORIZED
        if request.host in self._routes:
            return self._routes[request.host](request)
        if request.url in self._files:
            return Reply(200, self._files[request.url])
        path = unquote(request.path.partition("?")[0])
        if request.host == GITHUB_RAW_HOST:
            return self._raw_file("github.com", GITHUB_RAW_PATH.fullmatch(path), request)
        if request.host in ("github.com", GITHUB_ARCHIVE_HOST) and (match := ARCHIVE_PATH.fullmatch(path)):
            return self._archive(match, request)
        if match := GIT_PATH.fullmatch(path):
            if repo := self._visible_repo(request.host, match["name"], request):
                return upload_pack(repo, request)
            # Like real forges, tell no stranger whether a repository is private or missing.
            return NOT_FOUND if request.token else UNAUTHORIZED
        return self._raw_file(request.host, RAW_PATH.fullmatch(path), request)

    def _raw_file(self, host: str, match: re.Match[str] | None, request: Request) -> Reply:
        if not match or not (repo := self._visible_repo(host, match["name"], request)):
            return NOT_FOUND
        blob = repo.recall("cat-file", "blob", "--", f"{match['ref']}:{match['file']}")
        return NOT_FOUND if blob.returncode else Reply(200, blob.stdout, {"Content-Type": "text/plain"})

    def _archive(self, match: re.Match[str], request: Request) -> Reply:
        """Answer as GitHub does, which redirects to another host. Only other tools ask for an archive."""
        if request.host != GITHUB_ARCHIVE_HOST:
            return Reply(302, b"", {"Location": f"https://{GITHUB_ARCHIVE_HOST}{request.path}"})
        if not (repo := self._visible_repo("github.com", match["name"], request)):
            return NOT_FOUND
        archive = repo.recall("archive", "--format=tar.gz", "--prefix=repository/", match["ref"])
        return NOT_FOUND if archive.returncode else Reply(200, archive.stdout, {"Content-Type": "application/x-gzip"})

    def _visible_repo(self, host: str, name: str, request: Request) -> Repository | None:
        repo = self._repos.get((host, name.lower()))
        return repo if repo and repo.token in (None, request.token) else None


def _describes(text: str, request: Request) -> bool:
    return request.kind == text if text in ("advertise", "ls-refs", "fetch", "file") else text in request.url
