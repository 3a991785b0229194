"""Connections through a program: the user's ssh, or git itself for a mirror on disk."""

import os
import re
import shlex
import subprocess
import tempfile
import threading
from contextlib import AbstractContextManager, suppress
from functools import partial
from typing import IO

from resolver.content import limit_exceeded
from resolver.manifest.clone_urls import SshAddress
from resolver.sources.git import protocol
from resolver.sources.git.connections import Refused
from resolver.sources.git.protocol import MAX_REFS_BYTES, Query
from resolver.sources.git.user_config import UserConfig
from resolver.sources.http.client import MAX_RESPONSE_SECONDS, Http
from resolver.sources.http.responses import Transient, limited
from resolver.sources.programs import find_program, output_of, unattended

MAX_SSH_SESSIONS = 8  # By default, sshd starts to drop connections when ten are logging in.

_OPTIONS = ("BatchMode=yes", "ConnectTimeout=10", "SendEnv=GIT_PROTOCOL", "ForwardAgent=no", "RequestTTY=no")


class ProgramConnection:
    """Runs `git upload-pack` once for each query, so that no process outlives its answer."""

    def __init__(self, label: str, command: list[str], http: Http, turn: AbstractContextManager[object]) -> None:
        self.label = label
        self._command = command
        self._buffers = http.buffers
        self._turn = turn
        self._was_let_in = False

    @classmethod
    def over_ssh(cls, address: SshAddress, http: Http, config: UserConfig) -> ProgramConnection:
        options = [f"-o{option}" for option in _OPTIONS]
        # Forges parse this line themselves, and expect the quotes that git always writes.
        quoted = "'" + address.path.replace("'", r"'\''") + "'"
        command = [*_ssh(config), *options, *_destination(address), f"git-upload-pack {quoted}"]
        turn = config.once("sessions", address.login, lambda: threading.Semaphore(MAX_SSH_SESSIONS))
        return cls(f"over SSH to {address.login}", command, http, turn)

    @classmethod
    def on_disk(cls, folder: str, http: Http, config: UserConfig) -> ProgramConnection:
        command = ["git", "-c", "uploadpack.allowFilter=true", "upload-pack", "--", folder]
        turn = config.once("sessions", "", lambda: threading.Semaphore(MAX_SSH_SESSIONS))
        return cls(f"from {folder}", command, http, turn)

    def open(self) -> None:
        self.ask(Query("handshake", lambda greeting: b"", lambda greeting, body: None, MAX_REFS_BYTES))

    def ask[T](self, query: Query[T]) -> T:
        with self._turn, self._buffers.share(), tempfile.TemporaryFile() as errors, self._start(errors) as process:
            timer = threading.Timer(MAX_RESPONSE_SECONDS, process.kill)
            timer.daemon = True
            timer.start()
            try:
                return self._converse(process, errors, query)
            finally:
                timer.cancel()
                process.kill()

    def _start(self, errors: IO[bytes]) -> subprocess.Popen[bytes]:
        name, *arguments = self._command
        if not (program := find_program(name)):
            raise Refused(f"{name} is not installed")
        environment = unattended({"GIT_PROTOCOL": "version=2"})
        pipe = subprocess.PIPE
        try:
            return subprocess.Popen([program, *arguments], env=environment, stdin=pipe, stdout=pipe, stderr=errors)
        except OSError as failure:
            raise Refused(str(failure)) from None

    def _converse[T](self, process: subprocess.Popen[bytes], errors: IO[bytes], query: Query[T]) -> T:
        assert process.stdin and process.stdout
        if not (opening := _read_to_flush(process.stdout)):
            with suppress(subprocess.TimeoutExpired):
                process.wait(1)
            errors.seek(0)
            reason = " ".join(errors.read(400).decode(errors="replace").split()) or "git does not answer"
            raise Transient(reason) if self._was_let_in else Refused(reason)
        self._was_let_in = True
        greeting = protocol.read_greeting(opening)
        # The server may answer while we still write, and both pipes are small.
        writer = threading.Thread(target=_write, args=(process.stdin, query.request(greeting)), daemon=True)
        writer.start()
        answer = self._buffers.join(limited(iter(partial(process.stdout.read, 1 << 16), b""), query.limit))
        writer.join()
        return query.read(greeting, answer)


def knows_host(address: SshAddress, config: UserConfig) -> bool:
    """Whether the user's ssh would accept the host's key. This is decided without a connection."""
    if not (os.path.isdir(os.path.expanduser("~/.ssh")) or config.ssh_command() or os.environ.get("GIT_SSH")):
        return False
    lines = output_of(*_ssh(config), "-G", *_destination(address)).splitlines()
    settings = dict(line.partition(" ")[::2] for line in lines)
    if settings.get("stricthostkeychecking") in ("false", "accept-new"):
        return True
    host, port = settings.get("hostname"), settings.get("port")
    name = settings.get("hostkeyalias") or (f"{host}" if port == "22" else f"[{host}]:{port}")
    files = f"{settings.get('userknownhostsfile', '')} {settings.get('globalknownhostsfile', '')}".split()
    existing = filter(os.path.isfile, map(os.path.expanduser, files))
    return any(output_of("ssh-keygen", "-F", name, "-f", file) for file in existing)


def _destination(address: SshAddress) -> list[str]:
    return [*(["-p", address.port] if address.port else []), "--", address.login]


def _ssh(config: UserConfig) -> list[str]:
    if not (command := config.ssh_command()):
        return [os.environ.get("GIT_SSH") or "ssh"]
    # As in git, a shell reads the user's command, and our arguments pass it by unread.
    return ["sh", "-c", f'{command} "$@"', "ssh"] if find_program("sh") else shlex.split(command)


def _read_to_flush(stream: IO[bytes]) -> bytes:
    """Return the packets up to the first flush or `ERR`, or nothing if the stream ends first or is not git's."""
    received = bytearray()
    while re.fullmatch(rb"[0-9a-f]{4}", digits := stream.read(4)):
        payload = stream.read(max(int(digits, 16) - 4, 0))
        received += digits + payload
        if digits == b"0000" or payload.startswith(b"ERR "):
            return bytes(received)
        if len(received) > MAX_REFS_BYTES:
            raise limit_exceeded("the response", f"{MAX_REFS_BYTES >> 20} MiB")
    return b""


def _write(stream: IO[bytes], request: bytes) -> None:
    with suppress(OSError, ValueError), stream:
        stream.write(request or b"0000")
