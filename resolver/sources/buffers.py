"""A bound on the memory of all the bodies that are being received or read at one time."""

import io
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from resolver.sources.deadlines import clock_stopped

SHARED_BYTES = 64 << 20


class Buffers:
    """Bodies share SHARED_BYTES. When that is used up, one of them goes on alone and the others wait for room."""

    def __init__(self) -> None:
        self._shares: dict[int, int] = {}
        """By thread."""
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
