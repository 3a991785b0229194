"""A slow network between client and forge."""

import selectors
import socket
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

CHUNK_BYTES = 1 << 16
MAX_CHUNKS_IN_FLIGHT = 1024


class Link:
    """Connecting costs a round trip, data takes half of one each way, and all downloads share the bandwidth."""

    def __init__(self, rtt_ms: float = 0, mbit: float = 0) -> None:
        self.round_trip = rtt_ms / 1000
        self._seconds_per_byte = 8 / (mbit * 1e6) if mbit else 0
        self._busy_until = 0.0
        self._lock = threading.Lock()

    @contextmanager
    def delayed(self, client: socket.socket) -> Iterator[socket.socket]:
        """The server's end of a connection to `client` over this link."""
        near, far = socket.socketpair()
        upload = threading.Thread(target=_relay, args=(client, near, self._upload_arrival), daemon=True)
        download = threading.Thread(target=_relay, args=(near, client, self._download_arrival), daemon=True)
        with near:
            upload.start()
            download.start()
            try:
                with far:
                    yield far
            finally:
                download.join()
                hang_up(client)
                upload.join()

    def _upload_arrival(self, size: int) -> float:
        return time.monotonic() + self.round_trip / 2

    def _download_arrival(self, size: int) -> float:
        with self._lock:
            self._busy_until = max(self._busy_until, time.monotonic()) + size * self._seconds_per_byte
            return self._busy_until + self.round_trip / 2


def hang_up(connection: socket.socket) -> None:
    """Unlike closing, this wakes any thread that is blocked on the socket."""
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)


def _relay(source: socket.socket, sink: socket.socket, arrival: Callable[[int], float]) -> None:
    """Pass each chunk on at its time of arrival. The end of the stream travels as an empty chunk."""
    in_flight: deque[tuple[float, bytes]] = deque()
    ended = False
    with suppress(OSError), selectors.DefaultSelector() as selector:
        selector.register(source, selectors.EVENT_READ)
        while in_flight or not ended:
            wait = in_flight[0][0] - time.monotonic() if in_flight else None
            if wait is not None and (wait <= 0 or ended or len(in_flight) >= MAX_CHUNKS_IN_FLIGHT):
                time.sleep(max(wait, 0))
                sink.sendall(in_flight.popleft()[1])
            elif selector.select(wait):
                chunk = source.recv(CHUNK_BYTES)
                in_flight.append((arrival(len(chunk)), chunk))
                ended = not chunk
    hang_up(sink)
