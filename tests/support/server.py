"""The forge's sockets: one loopback port that takes both CONNECT requests and direct TLS."""

import gzip
import socket
import struct
import threading
import time
from collections.abc import Callable
from contextlib import nullcontext, suppress
from http.server import BaseHTTPRequestHandler

from .certificates import server_context
from .link import Link, hang_up
from .messages import Reply, Request

TLS_HANDSHAKE = b"\x16"
PADDING = b"0" * (1 << 16)


class Server:
    """Ends every tunnel itself, so nothing is ever forwarded."""

    def __init__(self, answer: Callable[[Request], Reply]) -> None:
        self.answer = answer
        self.link: Link | None = None
        self.connections = 0
        self.bytes_sent = 0
        self._listener = socket.create_server(("127.0.0.1", 0), backlog=256)
        self.port: int = self._listener.getsockname()[1]
        self._closing = False
        self._lock = threading.Lock()
        self._clients: dict[socket.socket, threading.Thread] = {}
        self._acceptor = threading.Thread(target=self._accept, daemon=True)
        self._acceptor.start()

    def close(self) -> None:
        if self._closing:
            return
        self._closing = True
        with suppress(OSError):  # wakes the acceptor
            socket.create_connection(("127.0.0.1", self.port)).close()
        self._acceptor.join()
        for client, thread in self._clients.copy().items():
            hang_up(client)
            thread.join()

    def count_sent(self, size: int) -> None:
        with self._lock:
            self.bytes_sent += size

    def _accept(self) -> None:
        with self._listener:
            while True:
                client, _ = self._listener.accept()
                if self._closing:
                    client.close()
                    return
                self.connections += 1
                self._clients[client] = thread = threading.Thread(target=self._serve, args=(client,), daemon=True)
                thread.start()

    def _serve(self, client: socket.socket) -> None:
        # Clients may vanish at any moment: tests kill them.
        with suppress(OSError), client:
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            link = self.link
            if link:
                time.sleep(link.round_trip)
            direct = client.recv(1, socket.MSG_PEEK) == TLS_HANDSHAKE
            context = server_context("localhost", "127.0.0.1") if direct else server_context(_open_tunnel(client))
            # Wrapping takes a socket over, and `close` needs the original to hang up on.
            with (
                link.delayed(client) if link else nullcontext(client) as connection,
                context.wrap_socket(connection.dup(), server_side=True) as secured,
            ):
                _Exchange(secured, ("127.0.0.1", 0), self)
        del self._clients[client]


def _open_tunnel(client: socket.socket) -> str:
    """Accept a CONNECT request and return the host that it names."""
    with client.makefile("rb") as lines:
        method, _, rest = lines.readline().decode("latin-1").partition(" ")
        while lines.readline().strip():
            pass
    if method != "CONNECT":
        client.sendall(b"HTTP/1.1 405 Only CONNECT\r\nContent-Length: 0\r\n\r\n")
        raise ConnectionAbortedError(method)
    client.sendall(b"HTTP/1.1 200 Connected\r\n\r\n")
    return rest.split()[0].rpartition(":")[0].strip("[]").lower()


class _Exchange(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    server: Server

    def respond(self) -> None:
        headers = {name.lower(): value for name, value in self.headers.items()}
        host = headers.get("host", "").lower().removesuffix(":443")
        self._send(self.server.answer(Request(self.command, host, self.path, headers, self._read_body())))

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = respond

    def log_message(self, *_: object) -> None:
        pass

    def _read_body(self) -> bytes:
        if self.headers["Transfer-Encoding"] == "chunked":
            body = b"".join(iter(self._read_chunk, b""))
        else:
            body = self._read_exactly(int(self.headers["Content-Length"] or 0))
        return gzip.decompress(body) if self.headers["Content-Encoding"] == "gzip" else body

    def _read_chunk(self) -> bytes:
        size = int(self.rfile.readline().strip() or b"0", 16)
        return self._read_exactly(size + len(b"\r\n"))[:size]

    def _read_exactly(self, size: int) -> bytes:
        data = self.rfile.read(size)
        if len(data) < size:
            raise ConnectionAbortedError("the request was cut off")
        return data

    def _send(self, reply: Reply) -> None:
        if reply.delivery != "whole":
            self.close_connection = True
        if reply.delivery == "reset":
            self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            return
        endless = reply.delivery == "endless"
        framing = {"Connection": "close"} if endless else {"Content-Length": str(len(reply.body))}
        self.send_response(reply.status)
        for name, value in {**framing, **reply.headers}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "HEAD":
            return
        self._write(reply.body[: len(reply.body) // 2] if reply.delivery == "cut off" else reply.body)
        while endless:
            self._write(PADDING)

    def _write(self, data: bytes) -> None:
        self.server.count_sent(len(data))
        self.wfile.write(data)
