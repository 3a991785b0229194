"""Forge tokens. Each belongs to one host and goes nowhere else."""

import base64
import os
from collections.abc import Iterator

from resolver.manifest.urls import host_of
from resolver.problems import error


def named_host(*variables: str) -> str:
    """The host in the first of these environment variables that is set, as a bare name or a URL."""
    value = next(filter(None, map(os.environ.get, variables)), "")
    return host_of(value if "://" in value else f"https://{value}")


def _from_environment(host: str) -> Iterator[tuple[str, str]]:
    # In a workflow on GitHub Enterprise, the usual variables hold that server's token.
    if host == (named_host("GITHUB_SERVER_URL") or "github.com"):
        yield from (("x-access-token", name) for name in ("GH_TOKEN", "GITHUB_TOKEN"))
    if host == named_host("GH_HOST") != "github.com":
        yield from (("x-access-token", name) for name in ("GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"))
    if host == (named_host("GITLAB_HOST", "CI_SERVER_URL") or "gitlab.com"):
        yield "oauth2", "GITLAB_TOKEN"


def authorizations(host: str) -> Iterator[str | None]:
    """Values for the Authorization header, in the order to try them. None means anonymous."""
    for user, variable in _from_environment(host):
        if token := os.environ.get(variable, "").strip():
            yield _basic(user, token, variable)
            yield None
            return
    yield None
    # Starting `gh` takes longer than a request, so it is asked only after a refusal.
    if host in ("github.com", named_host("GH_HOST")) and (token := _from_gh(host)):
        yield _basic("x-access-token", token, "the token from `gh auth token`")


def _from_gh(host: str) -> str:
    import subprocess

    # gh would echo these back, although they may belong to another server.
    environment = {name: value for name, value in os.environ.items() if name not in ("GH_TOKEN", "GITHUB_TOKEN")}
    try:
        command = ["gh", "auth", "token", "--hostname", host]
        done = subprocess.run(command, env=environment, input="", capture_output=True, text=True, timeout=10)
    except OSError, subprocess.TimeoutExpired:
        return ""
    return "" if done.returncode else done.stdout.strip()


def _basic(user: str, token: str, source: str) -> str:
    if not token.isprintable():
        raise error("invalid-token", f"{source} holds a control character", hint="set it to the token alone")
    return "Basic " + base64.b64encode(f"{user}:{token}".encode()).decode()
