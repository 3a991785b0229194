"""Reading a response under limits on its time and size, which httpx does not set, and deciding when to retry."""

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


class _Clock(threading.local):
    seconds = deadline = float("inf")


_clock = _Clock()


@contextmanager
def time_limit(seconds: float) -> Iterator[None]:
    """Limit the time that this thread may spend on a response inside the block."""
    _clock.seconds, _clock.deadline = seconds, time.monotonic() + seconds
    try:
        yield
    finally:
        del _clock.seconds, _clock.deadline


@contextmanager
def clock_stopped() -> Iterator[None]:
    """Leave the block's time out of the limit, for a wait that is not the server's fault."""
    left = _clock.deadline - time.monotonic()
    yield
    _clock.deadline = time.monotonic() + left


def check_time() -> None:
    if time.monotonic() > _clock.deadline:
        raise limit_exceeded("the response", f"{_clock.seconds} seconds")


class TimedSocket(ssl.SSLSocket):
    """Applies `time_limit` where httpx does not yield: to headers that trickle in, and to endless 1xx replies."""

    def recv(self, buflen: int = 1024, flags: int = 0) -> bytes:
        check_time()
        return super().recv(buflen, flags)


_GZIP = 16 + zlib.MAX_WBITS
_DEFLATE = zlib.MAX_WBITS
_WINDOWS = {"gzip": _GZIP, "x-gzip": _GZIP, "deflate": _DEFLATE}
_MAX_ENCODINGS = 4


class Transient(Exception):
    """A failure that may pass. A reader raises it for a body that was cut short."""

    def __init__(self, reason: str, wait: float = 0) -> None:
        super().__init__(reason)
        self.wait = wait


class Throttled(Transient):
    """The server limits this client for now. Another credential may be let in at once."""


def decoded(response: httpx.Response, limit: int) -> Iterator[bytes]:
    """Yield the body, decompressed by hand because httpx would expand a whole chunk before we could count it."""
    promised = response.headers.get("content-length", "")
    if promised.isdecimal() and float(promised) > limit:
        raise _too_large(limit)
    encodings = response.headers.get("content-encoding", "").lower().replace(",", " ").split()
    if len(encodings) > _MAX_ENCODINGS:
        raise limit_exceeded("the response", f"{_MAX_ENCODINGS} encodings")
    chunks = limited(response.iter_raw(), limit)
    for encoding in reversed(encodings):
        if encoding in _WINDOWS:
            chunks = limited(_inflate(chunks, _WINDOWS[encoding]), limit)
        elif encoding in ("br", "zstd", "compress"):
            message = f"the server compresses its answer with {encoding}, which was not asked for"
            raise error("network", message, hint="have the server or proxy respect Accept-Encoding")
    return chunks


def limited(chunks: Iterable[bytes], limit: int) -> Iterator[bytes]:
    size = 0
    for chunk in chunks:
        if (size := size + len(chunk)) > limit:
            raise _too_large(limit)
        check_time()
        yield chunk


def _inflate(chunks: Iterable[bytes], window: int, step: int = 1 << 10) -> Iterator[bytes]:
    """Decompress in small steps, which bounds what each can expand to. A gzip body may hold several members."""
    inflater = None
    for data in (chunk[start : start + step] for chunk in chunks for start in range(0, len(chunk), step)):
        while data:
            if inflater is None or inflater.eof:
                inflater = zlib.decompressobj(window)
            yield inflater.decompress(data)
            data = inflater.unused_data
    if inflater and not inflater.eof:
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
    except ValueError, OverflowError:
        return 0
