"""Reading a response under limits on its size and time, which httpx does not set."""

import email.utils
import ssl
import threading
import time
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import httpx

from resolver.content import limit_exceeded
from resolver.problems import SendlockError, error

_GZIP = 16 + zlib.MAX_WBITS
_DEFLATE = zlib.MAX_WBITS
_WINDOWS = {"gzip": _GZIP, "x-gzip": _GZIP, "deflate": _DEFLATE}

_this_thread = threading.local()


class Transient(Exception):
    """A failure that may pass. A reader raises it for a body that was cut short."""

    def __init__(self, reason: str, wait: float = 0) -> None:
        super().__init__(reason)
        self.wait = wait


@contextmanager
def time_limit(seconds: float) -> Iterator[None]:
    """Bound one exchange on this thread. httpx's timeouts bound only the wait for the next byte."""
    _this_thread.limit = time.monotonic() + seconds, seconds
    try:
        yield
    finally:
        del _this_thread.limit


def _check_time() -> None:
    if (limit := getattr(_this_thread, "limit", None)) and time.monotonic() > limit[0]:
        raise limit_exceeded("the response", f"{limit[1]} seconds")


class TimedSocket(ssl.SSLSocket):
    """Applies `time_limit` where httpx does not yield: to headers that trickle in, and to endless 1xx replies."""

    def recv(self, buflen: int = 1024, flags: int = 0) -> bytes:
        _check_time()
        return super().recv(buflen, flags)


def read_body(response: httpx.Response, limit: int) -> bytes:
    """Decompresses by hand, because httpx would expand a whole chunk before we could count it."""
    promised = response.headers.get("content-length", "")
    if promised.isdecimal() and float(promised) > limit:
        raise _too_large(limit)
    body = _join(response.iter_raw(), limit)
    for encoding in reversed(response.headers.get("content-encoding", "").lower().replace(",", " ").split()):
        if encoding in _WINDOWS:
            body = _join(_inflate(body, _WINDOWS[encoding]), limit)
        elif encoding in ("br", "zstd", "compress"):
            message = f"the server compresses its answer with {encoding}, which was not asked for"
            raise error("network", message, hint="have the server or proxy respect Accept-Encoding")
    return body


def _join(chunks: Iterable[bytes], limit: int) -> bytes:
    kept, size = [], 0
    for chunk in chunks:
        kept.append(chunk)
        if (size := size + len(chunk)) > limit:
            raise _too_large(limit)
        _check_time()
    return b"".join(kept)


def _inflate(body: bytes, window: int, step: int = 1 << 12) -> Iterator[bytes]:
    """Small steps bound what each can expand to. A gzip body may hold several members, one after another."""
    inflater = zlib.decompressobj(window)
    for start in range(0, len(body), step):
        data = body[start : start + step]
        while data:
            if inflater.eof:
                inflater = zlib.decompressobj(window)
            yield inflater.decompress(data)
            data = inflater.unused_data
    if body and not inflater.eof:
        raise Transient("the response was cut short")


def _too_large(limit: int) -> SendlockError:
    return limit_exceeded("the response", f"{limit >> 20} MiB")


def retry_after(headers: httpx.Headers) -> float:
    value: str = headers.get("retry-after", "").strip()
    if value.isdecimal():
        return float(value)
    date = email.utils.parsedate_tz(value)
    try:
        return max(0, email.utils.mktime_tz(date) - time.time()) if date else 0
    except (ValueError, OverflowError):
        return 0
