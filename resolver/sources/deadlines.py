"""A limit on the time of a whole exchange. httpx's timeouts bound only the wait for the next byte."""

import ssl
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from resolver.content import limit_exceeded


class _Clock(threading.local):
    seconds = deadline = float("inf")


_clock = _Clock()


@contextmanager
def time_limit(seconds: float) -> Iterator[None]:
    """For what this thread does meanwhile."""
    _clock.seconds, _clock.deadline = seconds, time.monotonic() + seconds
    try:
        yield
    finally:
        del _clock.seconds, _clock.deadline


@contextmanager
def clock_stopped() -> Iterator[None]:
    """For a wait that is not the server's fault."""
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
