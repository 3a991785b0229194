"""Debian's docker-registry on loopback, and fronts that make it behave like the hosted ones."""

import http.client
import json
import os
import re
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from urllib.parse import parse_qs

from tests.support import Forge, Reply, Request

USER, PASSWORD = "robot", "s3cret:with a colon"
START_SECONDS = 30


class Registry:
    def __init__(self, host: str, storage: Path) -> None:
        self.host = host
        self.storage = storage

    def relay(self, request: Request) -> Reply:
        """For `Forge.route`, which puts the registry behind https, under any name, and counts its requests."""
        with closing(http.client.HTTPConnection(self.host)) as connection:
            connection.request(request.method, request.path, request.body, dict(request.headers))
            response = connection.getresponse()
            return Reply(response.status, response.read(), dict(response.getheaders()))

    def stored_blobs(self) -> set[str]:
        return {path.parent.name for path in self.storage.glob("docker/registry/v2/blobs/sha256/*/*/data")}


@contextmanager
def running_registry(folder: Path, *, password: bool = False) -> Iterator[Registry]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    config = {
        "version": "0.1",
        "log": {"level": "error", "accesslog": {"disabled": True}},
        "storage": {"filesystem": {"rootdirectory": str(folder / "storage")}},
        "http": {"addr": f"127.0.0.1:{port}", "relativeurls": not password},
    }
    if password:
        subprocess.run(["htpasswd", "-Bbc", folder / "users", USER, PASSWORD], check=True, capture_output=True)
        config["auth"] = {"htpasswd": {"realm": "test", "path": str(folder / "users")}}
    (folder / "config.yml").write_text(json.dumps(config))
    command = ["docker-registry", "serve", folder / "config.yml"]
    environment = {"PATH": os.environ["PATH"]}
    with (
        (folder / "log").open("wb") as log,
        subprocess.Popen(command, stdout=log, stderr=log, env=environment) as server,
    ):
        try:
            _wait_for(port, server, folder / "log")
            yield Registry(f"127.0.0.1:{port}", folder / "storage")
        finally:
            server.kill()


def _wait_for(port: int, server: subprocess.Popen, log: Path) -> None:
    deadline = time.monotonic() + START_SECONDS
    while server.poll() is None and time.monotonic() < deadline:
        with suppress(OSError):
            return socket.create_connection(("127.0.0.1", port)).close()
        time.sleep(0.02)
    raise RuntimeError(f"docker-registry did not start:\n{log.read_text()}")


class Hosted:
    """A registry as the public ones are: bearer tokens from a second host, and blobs on a third."""

    HOST, TOKENS, STORAGE = "registry.example.com", "auth.example.com", "blobs.example.net"
    REFRESH_TOKEN = "refresh-me"

    def __init__(self, forge: Forge, registry: Registry) -> None:
        self.is_public = False
        self.tokens: dict[str, set[str]] = {}
        """The scopes of each token that is still valid."""
        self._issued = 0
        self._registry = registry
        forge.route(self.HOST, self._api)
        forge.route(self.TOKENS, self._issue)
        forge.route(self.STORAGE, registry.relay)

    def _api(self, request: Request) -> Reply:
        name = re.match("/v2/(.+?)/(blobs|manifests)/", request.path)[1]
        scope = f"repository:{name}:{'pull' if request.method in ('GET', 'HEAD') else 'push'}"
        if scope not in self.tokens.get(request.token, ()):
            challenge = f'Bearer realm="https://{self.TOKENS}/token?v=2",service="a, b",scope="{scope}"'
            return Reply(401, b'{"errors":[{"code":"UNAUTHORIZED"}]}', {"WWW-Authenticate": challenge})
        if request.method == "GET" and "/blobs/" in request.path:
            return Reply(307, b"", {"Location": f"https://{self.STORAGE}{request.path}?signature=signed"})
        return self._registry.relay(request)

    def _issue(self, request: Request) -> Reply:
        fields = parse_qs(request.path.partition("?")[2]) | parse_qs(request.body.decode())
        secret = request.token or fields.get("refresh_token", [None])[0]
        if fields["service"] != ["a, b"] or secret not in (PASSWORD, self.REFRESH_TOKEN, None):
            return Reply(401)
        may = {"pull", "push"} if secret else {"pull"} if self.is_public else set()
        asked = [scope.rpartition(":") for scope in " ".join(fields["scope"]).split()]
        self._issued += 1
        token = f"token-{self._issued}"
        self.tokens[token] = {f"{name}:{act}" for name, _, acts in asked for act in may & set(acts.split(","))}
        return Reply(200, json.dumps({"access_token" if request.method == "POST" else "token": token}).encode())
