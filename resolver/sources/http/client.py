"""The one HTTP client, with its choice of proxy and its memory budget for bodies.

It carries every guard: scheme, address, redirects, credentials, retries and sizes.
"""

import io
import ipaddress
import ssl
import threading
import time
import urllib.request
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from typing import NamedTuple

import httpx

from resolver import __version__
from resolver.content import limit_exceeded
from resolver.problems import SendlockError, error
from resolver.sources.http.addresses import hosts_named_by_user, is_loopback, public_addresses
from resolver.sources.http.certificates import refused_certificate, trusting_context
from resolver.sources.http.responses import Throttled, Transient, clock_stopped, decoded, retry_after, time_limit

SHARED_BYTES = 64 << 20


class Buffers:
    """The memory that response bodies share. Past SHARED_BYTES, one body goes on alone and the others wait."""

    def __init__(self) -> None:
        self._shares: dict[int, int] = {}
        """The bytes that each thread holds."""
        self._alone: int | None = None
        self._changed = threading.Condition()

    @contextmanager
    def share(self) -> Iterator[None]:
        """The room that this thread takes with `join` is its own until the block ends."""
        try:
            yield
        finally:
            self._release(threading.get_ident())

    def join(self, chunks: Iterable[bytes]) -> bytes:
        with io.BytesIO() as received:
            for chunk in chunks:
                self._make_room(threading.get_ident(), received.tell() + len(chunk))
                received.write(chunk)
            return received.getvalue()

    def _make_room(self, thread: int, size: int) -> None:
        with self._changed:
            while self._alone != thread:
                if sum(self._shares.values()) - self._shares.get(thread, 0) + size <= SHARED_BYTES:
                    self._shares[thread] = size
                    return
                if self._alone is None:
                    self._release(thread)
                    self._alone = thread
                else:
                    with clock_stopped():
                        self._changed.wait()

    def _release(self, thread: int) -> None:
        with self._changed:
            self._shares.pop(thread, None)
            if self._alone == thread:
                self._alone = None
            self._changed.notify_all()


class Proxies:
    """The proxy settings of the environment and the system."""

    def __init__(self) -> None:
        settings = urllib.request.getproxies()
        proxy = settings.get("https") or settings.get("all")
        self._proxy = f"http://{proxy}" if proxy and "://" not in proxy else proxy
        self._exempt = settings.get("no", "").lower().replace(",", " ").split()

    def for_host(self, host: str, port: int) -> str | None:
        if not self._proxy or any(_covers(entry, host, port) for entry in self._exempt):
            return None
        # Windows and macOS keep their exceptions outside the environment.
        return None if not self._exempt and urllib.request.proxy_bypass(host) else self._proxy


def _covers(entry: str, host: str, port: int) -> bool:
    """Return whether an entry of NO_PROXY covers the host: `*`, a domain, address, network or URL, with any port."""
    with suppress(ValueError):
        return ipaddress.ip_address(host) in ipaddress.ip_network(entry.strip("[]"), strict=False)
    name = entry.removeprefix("https://").removeprefix("all://").rstrip("/").removesuffix(f":{port}").strip("[]")
    return name == "*" or f".{host}".endswith("." + name.lstrip("*."))


BACKOFF_SECONDS = (0.1, 0.3, 1.0, 2.0)
THROTTLED_BACKOFF_FACTOR = 5
MAX_RETRY_AFTER_SECONDS = 60
MAX_REQUESTS_TO_HOST = 16
MAX_REDIRECTS = 5
MAX_RESPONSE_SECONDS = 300

_TIMEOUTS = httpx.Timeout(30, connect=10).as_dict()
# MAX_REQUESTS_TO_HOST bounds how many there are. httpx would close all but 20 between two waves of requests.
_CONNECTIONS = httpx.Limits(max_connections=None, max_keepalive_connections=None)
_TRANSIENT = (408, 500, 502, 503, 504)
_REDIRECTS = (301, 302, 303, 307, 308)
_SIGNS_OF_PLAIN_HTTP = ("WRONG_VERSION_NUMBER", "record layer failure")


class Reply(NamedTuple):
    status: int
    headers: httpx.Headers
    body: bytes
    url: str
    """Where the last redirect led."""


def retrying[T](url: str, attempt: Callable[[], T], retries: int | None = None) -> T:
    """Repeat an attempt while its failure may pass, waiting longer each time."""
    for backoff in (*BACKOFF_SECONDS[:retries], None):
        try:
            return attempt()
        except Transient as failure:
            is_throttled = isinstance(failure, Throttled)
            if backoff is None or failure.wait > MAX_RETRY_AFTER_SECONDS:
                asked = f", and asks to wait {failure.wait:.0f} s" if failure.wait else ""
                remedy = "wait or sign in" if is_throttled else "check the network and any proxy"
                hint = f"{remedy}, then run the command again"
                raise error("network", f"{httpx.URL(url).host}: {failure}{asked}", hint=hint) from None
            factor = THROTTLED_BACKOFF_FACTOR if is_throttled and not failure.wait else 1
            time.sleep(max(backoff * factor, failure.wait))
    raise AssertionError("the last attempt returns or raises")


class Http:
    """The HTTP client. Threads may share it, and connections are kept alive for each host."""

    def __init__(self) -> None:
        self._named_hosts = hosts_named_by_user()
        self._proxies = Proxies()
        self.buffers = Buffers()
        self._transports: dict[tuple[str, str | None], httpx.HTTPTransport] = {}
        self._addresses: dict[tuple[str, int], list[str]] = {}
        self._guard = threading.Lock()
        self._turns: dict[str, threading.Semaphore] = {}
        self._tls = trusting_context()
        self._under_way = 0
        self._is_closed = False

    def trust(self, host: str) -> None:
        """Let a host that the user named have a private address and, on loopback, speak plain http."""
        self._named_hosts.add(host.lower())

    def close(self) -> None:
        """Refuse further requests. Connections close now, or when the last request that is under way ends."""
        with self._guard:
            self._is_closed = True
            for transport in () if self._under_way else self._transports.values():
                transport.close()

    @contextmanager
    def _while_open(self) -> Iterator[None]:
        """Count a request. A failed run can leave one behind, which must not be retried or leak its connection."""
        closed = error("network", "the command has ended", hint="run it again")
        with self._guard:
            if self._is_closed:
                raise closed
            self._under_way += 1
        try:
            yield
        except Transient:
            if self._is_closed:
                raise closed from None
            raise
        finally:
            with self._guard:
                self._under_way -= 1
            if self._is_closed:
                self.close()

    def request[T](
        self,
        method: str,
        url: str,
        read: Callable[[Reply], T],
        *,
        limit: int,
        headers: Mapping[str, str] = {},
        body: bytes = b"",
        may_follow: Callable[[str], bool] = lambda target: False,
        retries: int | None = None,
    ) -> T:
        """Send, retrying what may pass, and return what `read` makes of the reply. `limit` bounds the body."""
        attempt = partial(
            self.attempt, method, url, read, limit=limit, headers=headers, body=body, may_follow=may_follow
        )
        return retrying(url, attempt, retries)

    def attempt[T](
        self,
        method: str,
        url: str,
        read: Callable[[Reply], T],
        *,
        limit: int,
        headers: Mapping[str, str] = {},
        body: bytes = b"",
        may_follow: Callable[[str], bool] = lambda target: False,
    ) -> T:
        """Send once, as `request` does. Raises Transient for a failure that may pass."""
        try:
            with self._while_open():
                return self._follow(method, url, read, dict(headers), body, limit, may_follow)
        except (httpx.InvalidURL, UnicodeError) as failure:
            message = f"cannot request {url.partition('?')[0]}: {failure}"
            raise error("invalid-url", message, hint="correct the URL") from None

    def _follow[T](
        self,
        method: str,
        url: str,
        read: Callable[[Reply], T],
        headers: dict[str, str],
        body: bytes,
        limit: int,
        may_follow: Callable[[str], bool],
    ) -> T:
        here = httpx.URL(url)
        for _ in range(MAX_REDIRECTS + 1):
            turn = self._turns.setdefault(here.host, threading.Semaphore(MAX_REQUESTS_TO_HOST))
            with self.buffers.share():
                with turn, time_limit(MAX_RESPONSE_SECONDS):
                    reply = self._send(method, here, headers, body, limit)
                is_throttled = reply.status == 429 or (reply.status == 403 and "retry-after" in reply.headers)
                if is_throttled or reply.status in _TRANSIENT:
                    failure = Throttled if is_throttled else Transient
                    raise failure(f"the server answers HTTP {reply.status}", retry_after(reply.headers))
                if reply.status not in _REDIRECTS or "location" not in reply.headers:
                    return read(reply)
            target = here.join(reply.headers["location"])
            if target.userinfo or not may_follow(str(target)):
                # A signed query is a credential too.
                shown = target.copy_with(query=None, username=None, password=None)
                hint = "use the new address in place of the old, and allow it"
                raise error("not-allowed", f"the server redirects to {shown}, which is not allowed", hint=hint)
            if (target.scheme, target.netloc) != (here.scheme, here.netloc):
                headers.pop("Authorization", None)
            if reply.status == 303 and method != "HEAD":
                method, body = "GET", b""
            here = target
        raise limit_exceeded("the server's answer", f"{MAX_REDIRECTS} redirects")

    def _send(self, method: str, url: httpx.URL, headers: Mapping[str, str], body: bytes, limit: int) -> Reply:
        netloc = url.netloc.decode()
        named = url.host in self._named_hosts or netloc in self._named_hosts
        is_local = named and is_loopback(url.host)
        if url.scheme != "https" and not (url.scheme == "http" and is_local):
            raise error("not-https", f"refusing {url.scheme}://{netloc}: the scheme must be https", hint="use https")
        if url.host[:1] in ("", "."):
            raise httpx.InvalidURL("it has no host")
        proxy = None if is_local else self._proxies.for_host(url.host, url.port or 443)
        headers = {"Host": netloc, "User-Agent": f"git/2 sendlock/{__version__}", "Accept-Encoding": "gzip", **headers}
        extensions = {"timeout": _TIMEOUTS} | ({} if proxy else {"sni_hostname": url.raw_host.decode()})
        try:
            targets = [url] if proxy or named else [url.copy_with(host=ip) for ip in self._resolve(url)]
            for target in targets:
                request = httpx.Request(method, target, headers=headers, content=body or None, extensions=extensions)
                try:
                    response = self._transport(netloc, proxy).handle_request(request)
                    break
                except httpx.ConnectError, httpx.ConnectTimeout:
                    if target is targets[-1]:
                        raise
            try:
                # The headers of a reply to HEAD describe a body that is not there.
                content = response.read() if method == "HEAD" else self.buffers.join(decoded(response, limit))
                return Reply(response.status_code, response.headers, content, str(url))
            finally:
                response.close()
        except (httpx.TransportError, OSError, zlib.error) as failure:
            raise _explain(failure, netloc) from None

    def _resolve(self, url: httpx.URL) -> list[str]:
        key = url.raw_host.decode(), url.port or 443
        if key not in self._addresses:
            self._addresses[key] = public_addresses(*key)
        return self._addresses[key]

    def _transport(self, netloc: str, proxy: str | None) -> httpx.HTTPTransport:
        # One pool for each host: pools are keyed by address, and two hosts may share one.
        with self._guard:
            if (netloc, proxy) not in self._transports:
                try:
                    self._transports[netloc, proxy] = self._connect(proxy)
                except ValueError, ImportError, httpx.InvalidURL:
                    hint = "set HTTPS_PROXY to an http:// or https:// URL"
                    raise error("network", "the proxy setting is not one that we can use", hint=hint) from None
            return self._transports[netloc, proxy]

    def _connect(self, proxy: str | None) -> httpx.HTTPTransport:
        # Left alone, httpx checks an https:// proxy against other certificates than the servers behind it.
        through = httpx.Proxy(proxy, ssl_context=self._tls) if proxy and proxy.lower().startswith("https:") else proxy
        return httpx.HTTPTransport(verify=self._tls, proxy=through, limits=_CONNECTIONS)


def _explain(failure: BaseException, host: str) -> Transient | SendlockError:
    cause: BaseException | None = failure
    while cause is not None:
        if isinstance(cause, ssl.SSLCertVerificationError):
            return refused_certificate(host, cause)
        if isinstance(cause, ssl.SSLError) and any(sign in str(cause) for sign in _SIGNS_OF_PLAIN_HTTP):
            return error("not-https", f"{host}, or the proxy to it, does not speak https", hint="check the port")
        cause = cause.__cause__ or cause.__context__
    if not isinstance(failure, httpx.ProxyError):
        return Transient(str(failure) or type(failure).__name__)
    if str(failure).startswith(("403", "407")):
        hint = "check the user and password in HTTPS_PROXY and what the proxy allows, or list the host in NO_PROXY"
        return error("network", f"{host}: the proxy answers {failure}", hint=hint)
    return Transient(f"the proxy answers {failure}")
