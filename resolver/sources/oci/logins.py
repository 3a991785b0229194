"""The login for a registry, from where `docker login` and `podman login` keep it."""

import base64
import json
import os
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from resolver.files import read_bytes
from resolver.problems import SendlockError, error
from resolver.sources.oci.references import DOCKER_HUB, Reference, canonical_host

HELPER_SECONDS = 60

_TOKEN_USER = "<token>"


class Login(NamedTuple):
    user: str
    secret: str
    source: str
    """The file, variable or helper that gave the login."""

    def __repr__(self) -> str:
        return f"Login(source={self.source!r})"

    @property
    def is_refresh_token(self) -> bool:
        return self.user == _TOKEN_USER

    @property
    def basic(self) -> str:
        return "Basic " + base64.b64encode(f"{self.user}:{self.secret}".encode()).decode()


def find_login(reference: Reference) -> Login | None:
    """Return the login from the first auth file that has one. Raises SendlockError for a broken file or helper."""
    for source, text in _auth_files():
        try:
            if login := _login_in(json.loads(text.strip() or b"{}"), reference, source):
                return login
        except ValueError, TypeError, AttributeError, RecursionError:
            raise _unusable(f"{source} is not a valid auth file", "correct it, or delete it and log in again") from None
    return None


def _auth_files() -> Iterator[tuple[str, bytes]]:
    setting, home = os.environ.get, os.path.expanduser("~")
    runtime = setting("XDG_RUNTIME_DIR") or (f"/run/containers/{os.getuid()}" if hasattr(os, "getuid") else home)
    podman = "containers/auth.json" if setting("XDG_RUNTIME_DIR") else "auth.json"
    if inline := setting("DOCKER_AUTH_CONFIG"):
        yield "DOCKER_AUTH_CONFIG", os.fsencode(inline)
    for path in (
        setting("REGISTRY_AUTH_FILE") or os.path.join(runtime, podman),
        os.path.join(setting("XDG_CONFIG_HOME") or os.path.join(home, ".config"), "containers", "auth.json"),
        os.path.join(setting("DOCKER_CONFIG") or os.path.join(home, ".docker"), "config.json"),
    ):
        if os.path.exists(path):
            try:
                yield path, read_bytes(path, 16 << 20)
            except OSError as failure:
                raise _unusable(f"cannot read {path}: {failure.strerror}", "check its permissions") from None


def _login_in(config: Any, reference: Reference, source: str) -> Login | None:
    if helper := _most_specific(config.get("credHelpers"), reference):
        return _ask_helper(helper, reference.host)
    if config.get("credsStore") and (login := _ask_helper(config["credsStore"], reference.host)):
        return login
    entry = _most_specific(config.get("auths"), reference) or {}
    if entry.get("identitytoken"):
        return Login(_TOKEN_USER, entry["identitytoken"], source)
    if entry.get("auth"):
        user, secret = base64.b64decode(entry["auth"]).decode().split(":", 1)
        return Login(user, secret, source)
    return Login(entry["username"], entry.get("password", ""), source) if entry.get("username") else None


def _most_specific(table: Any, reference: Reference) -> Any:
    """Return the table's closest entry. A key is a host, a host and a namespace, or a URL whose host counts."""
    by_scope = {}
    for key, value in sorted((table or {}).items(), key=lambda item: "://" not in item[0]):
        host, slash, namespace = key.rpartition("://")[2].rstrip("/").partition("/")
        by_scope[canonical_host(host) + ("" if "://" in key else slash + namespace)] = value
    scope = f"{reference.host}/{reference.repository}"
    while scope and scope not in by_scope:
        scope = scope.rpartition("/")[0]
    return by_scope.get(scope)


def _ask_helper(name: str, host: str) -> Login | None:
    import subprocess

    program = f"docker-credential-{name}"
    hint = "repair the helper, or remove it from the auth file"
    if not re.fullmatch(r"[\w.-]+", name):
        raise _unusable(f'"{name}" is not the name of a credential helper', hint)
    server = "https://index.docker.io/v1/" if host == DOCKER_HUB else host
    try:
        done = subprocess.run([program, "get"], input=server.encode(), capture_output=True, timeout=HELPER_SECONDS)
        if done.returncode and b"credentials not found" in done.stdout + done.stderr:
            return None
        done.check_returncode()
        answer = json.loads(done.stdout)
        return Login(answer["Username"], answer["Secret"], program) if answer["Secret"] else None
    except OSError as failure:
        raise _unusable(f"cannot run {program}: {failure.strerror}", hint) from None
    except subprocess.SubprocessError, ValueError, TypeError, LookupError:
        # Its output may hold the secret.
        raise _unusable(f"`{program} get` gave no login for {server}", hint) from None


def _unusable(message: str, hint: str) -> SendlockError:
    return error("registry-login", message, hint=hint)
