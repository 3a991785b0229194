"""The URLs that `git clone` takes. However one reaches a repository, the repository is known by its https URL."""

import re
from typing import NamedTuple

_LOGIN = r"(?:(?P<user>\w[\w.-]*)@)?(?P<host>\w[\w.-]*)"
_SSH_FORMS = (
    rf"(?:git\+)?ssh://{_LOGIN}(?::(?P<port>\d+))?(?:/(?=~))?(?P<path>[/~].*)",
    rf"{_LOGIN}:(?P<path>(?!//).+)",
)
_AZURE_SSH_HOST = "ssh.dev.azure.com"
_WEB_HOSTS = {
    "ssh.github.com": "github.com",
    "altssh.gitlab.com": "gitlab.com",
    "altssh.bitbucket.org": "bitbucket.org",
}


class SshAddress(NamedTuple):
    """A repository on an SSH server. No part can start with a dash, which a program would take for an option."""

    user: str
    host: str
    port: str
    path: str

    @classmethod
    def parse(cls, url: str) -> SshAddress | None:
        """Read `ssh://[USER@]HOST[:PORT]/PATH` or `[USER@]HOST:PATH`."""
        match = next(filter(None, (re.fullmatch(form, url, re.ASCII) for form in _SSH_FORMS)), None)
        if not match or match["path"].lstrip("/").startswith("-"):
            return None
        return cls(match["user"] or "", match["host"], match.groupdict().get("port") or "", match["path"])

    @classmethod
    def usual_for(cls, url: str) -> SshAddress | None:
        """Return where forges serve the repository that has this https URL."""
        host, _, path = url.removeprefix("https://").partition("/")
        if host == "dev.azure.com":
            host, path = _AZURE_SSH_HOST, f"v3/{path.replace('/_git/', '/')}"
        return cls.parse(f"git@{host.partition(':')[0]}:{path}")

    @property
    def login(self) -> str:
        return f"{self.user}@{self.host}" if self.user else self.host

    @property
    def web_url(self) -> str:
        host = self.host.lower()
        if host == _AZURE_SSH_HOST:
            project, _, name = self.path.lstrip("/").removeprefix("v3/").rpartition("/")
            return f"https://dev.azure.com/{project}/_git/{name}"
        return f"https://{_WEB_HOSTS.get(host, host)}/{self.path.lstrip('/')}"


def usual_clone_url(repository: str) -> str:
    """Azure DevOps is the one forge that takes no `.git` after a name."""
    return repository if "/_git/" in repository else f"{repository}.git"
