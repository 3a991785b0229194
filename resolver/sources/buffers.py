"""A bound on the memory of all the bodies that are being received at one time."""

import io
import threading
from collections.abc import Iterable

from resolver.sources.deadlines import clock_stopped

SHARED_BYTES = 64 << 20


class Buffers:
    """Bodies share SHARED_BYTES. When that is used up, one of them goes on alone and the others wait for room."""

    def __init__(self) -> None:
        self._shares: dict[io.BytesIO, int] = {}
        self._alone: io.BytesIO | None = None
        self._changed = threading.Condition()

    def join(self, chunks: Iterable[bytes]) -> bytes:
        with io.BytesIO() as body:
            try:
                for chunk in chunks:
                    self._make_room(body, body.tell() + len(chunk))
                    body.write(chunk)
                return body.getvalue()
            finally:
                self._release(body)

    def _make_room(self, body: io.BytesIO, size: int) -> None:
        with self._changed:
            while self._alone is not body:
                if sum(self._shares.values()) - self._shares.get(body, 0) + size <= SHARED_BYTES:
                    self._shares[body] = size
                    return
                if self._alone is None:
                    self._release(body)
                    self._alone = body
                else:
                    with clock_stopped():
                        self._changed.wait()

    def _release(self, body: io.BytesIO) -> None:
        with self._changed:
            self._shares.pop(body, None)
            if self._alone is body:
                self._alone = None
            self._changed.notify_all()
