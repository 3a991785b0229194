"""The credentials that the environment, gh and .netrc hold. Each belongs to one host and goes nowhere else."""

import base64
import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Self

from resolver.manifest.urls import host_of
from resolver.problems import error
from resolver.sources.programs import output_of

_GITHUB_TOKENS = ("GH_TOKEN", "GITHUB_TOKEN")
_ENTERPRISE_TOKENS = ("GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN")


@dataclass(frozen=True, slots=True)
class Credential:
    source: str = field(compare=False)
    """Where it came from, as messages name it."""
    authorization: str = field(default="", repr=False)
    """The value of the Authorization header."""
    secret: str = field(default="", repr=False, compare=False)

    def __post_init__(self) -> None:
        if not (self.secret.isprintable() and self.authorization.isascii()):
            raise error("invalid-token", f"{self.source} holds a control character", hint="set it to the token alone")

    @classmethod
    def basic(cls, source: str, user: str, password: str) -> Self:
        return cls(source, "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode(), password or user)

    def hidden_in(self, text: str) -> str:
        """Return a server's words without this credential, which some servers repeat."""
        for secret in filter(None, (self.authorization.partition(" ")[2], self.secret)):
            text = text.replace(secret, "***")
        return text


ANONYMOUS = Credential("no credential")


def named_host(*variables: str) -> str:
    """The host in the first of these environment variables that is set, as a bare name or a URL."""
    value = next(filter(None, map(os.environ.get, variables)), "")
    return host_of(value if "://" in value else f"https://{value}")


def forge_tokens(host: str) -> Iterator[Credential]:
    """Yield the tokens that the user has set for a host."""
    # In a workflow on GitHub Enterprise, the usual variables hold that server's token.
    if host == (named_host("GITHUB_SERVER_URL") or "github.com"):
        yield from _from_variables("x-access-token", *_GITHUB_TOKENS)
    if host == named_host("GH_HOST") != "github.com":
        yield from _from_variables("x-access-token", *_ENTERPRISE_TOKENS)
    if host == (named_host("GITLAB_HOST", "CI_SERVER_URL") or "gitlab.com"):
        yield from _from_variables("oauth2", "GITLAB_TOKEN")


def job_tokens(host: str) -> Iterator[Credential]:
    """Yield the tokens that GitLab gives a job, which belong to the server that runs it."""
    if host == named_host("CI_SERVER_URL"):
        yield from _from_variables("gitlab-ci-token", "CI_JOB_TOKEN")
    if host == (named_host("CI_SERVER_URL", "GITLAB_HOST") or "gitlab.com") and (user := os.getenv("CI_DEPLOY_USER")):
        yield from _from_variables(user, "CI_DEPLOY_PASSWORD")


def _from_variables(user: str, *names: str) -> Iterator[Credential]:
    return (Credential.basic(name, user, token) for name in names if (token := os.environ.get(name, "").strip()))


def gh_token(host: str) -> Credential | None:
    if host not in ("github.com", named_host("GH_HOST")):
        return None
    # gh would echo these back, although they may belong to another server.
    without_tokens = dict.fromkeys((*_GITHUB_TOKENS, *_ENTERPRISE_TOKENS))
    token = output_of("gh", "auth", "token", "--hostname", host, env=without_tokens).strip()
    return Credential.basic("the token from `gh auth token`", "x-access-token", token) if token else None


def netrc_login(host: str) -> Credential | None:
    """Return the host's own entry. A `default` entry is ignored, since it would go to any host."""
    import netrc

    name = host if host.endswith("]") else host.rsplit(":", 1)[0]
    for path in filter(None, (os.environ.get("NETRC"), "~/.netrc", "~/_netrc")):
        try:
            machines = netrc.netrc(os.path.expanduser(path)).hosts
        except OSError, ValueError, netrc.NetrcParseError:
            continue
        for machine, (user, _, password) in machines.items():
            if machine.lower() == name != "default":
                return Credential.basic(".netrc", user, password)
    return None
