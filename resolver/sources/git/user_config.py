"""What the user's git configuration says about reaching a repository. A checkout's own settings are never read."""

import os
import threading
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from typing import NamedTuple, cast

from resolver.files import read_bytes
from resolver.manifest.urls import host_of
from resolver.sources.http.credentials import Credential, gh_token, netrc_login
from resolver.sources.programs import output_of

_MAX_CONFIG_BYTES = 1 << 20


class _ConfigEntry(NamedTuple):
    section: str
    scope: str
    name: str
    value: str


class UserConfig:
    """The user's settings and stored logins, each looked up once, when first needed. Threads may share it."""

    def __init__(self, helper_hosts: Collection[str] | None = None) -> None:
        """With `helper_hosts`, credential helpers are asked only about those and the hosts that git's settings name.

        A helper or `GIT_ASKPASS` may give one password for any host, so a stranger's files must not choose the host.
        """
        self._helper_hosts = helper_hosts
        self._known: dict[tuple[str, str], object] = {}
        self._guard = threading.RLock()

    def once[T](self, kind: str, key: str, look_up: Callable[[], T]) -> T:
        with self._guard:
            if (kind, key) not in self._known:
                self._known[kind, key] = look_up()
            return cast(T, self._known[kind, key])

    def _entries(self, section: str, name: str) -> list[_ConfigEntry]:
        entries = self.once("config", "", lambda: list(_read_config()))
        return [entry for entry in entries if (entry.section, entry.name) == (section, name)]

    def _value(self, section: str, name: str) -> str:
        return next((entry.value for entry in reversed(self._entries(section, name))), "")

    def rewritten(self, url: str) -> str | None:
        """Return the URL that the longest matching `insteadOf` gives. Case is ignored, as forges ignore it."""
        rules = [rule for rule in self._entries("url", "insteadof") if _starts_with(url, rule.value)]
        rule = max(rules, key=lambda rule: len(rule.value), default=None)
        return rule.scope + url[len(rule.value) :] if rule else None

    def names_host(self, host: str) -> bool:
        """Whether an `insteadOf` leads to this very host."""
        return any(host_of(rule.scope).rpartition("@")[2] == host for rule in self._entries("url", "insteadof"))

    def ssh_command(self) -> str:
        """Return the shell command that stands for ssh, if the user has set one."""
        return os.environ.get("GIT_SSH_COMMAND") or self._value("core", "sshcommand")

    def logins(self, url: str) -> Iterator[Credential | None]:
        """Yield what each of the user's stores holds for a repository, one store at a time."""
        host = host_of(url)
        yield self.once("gh", host, lambda: gh_token(host))
        yield self.once("netrc", host, lambda: netrc_login(host))
        for entry in reversed(self._entries("http", "extraheader")):
            header, _, value = map(str.strip, entry.value.partition(":"))
            # A header with no URL would go to any host.
            if header.lower() == "authorization" and _starts_with(f"{url}/", entry.scope.rstrip("/") + "/"):
                yield Credential("git's http.extraHeader", value, value.rpartition(" ")[2])
        scoped = (*self._entries("credential", "helper"), *self._entries("credential", "username"))
        is_named = self.names_host(host) or any(host_of(entry.scope) == host for entry in scoped)
        if not (self._helper_hosts is None or host in self._helper_hosts or is_named):
            return
        if self._entries("credential", "helper") or os.environ.get("GIT_ASKPASS") or self._value("core", "askpass"):
            by_path = any(entry.scope.rstrip("/").count("/") > 2 for entry in scoped)
            key = url if by_path or self._entries("credential", "usehttppath") else host
            yield self.once("helper", key, lambda: _from_helper(url))


def may_rewrite() -> bool:
    """Whether git's usual files or its variables mention `insteadOf`. This takes no process, and follows no include."""
    xdg = os.path.join(os.environ.get("XDG_CONFIG_HOME") or "~/.config", "git/config")
    variables = [value for name, value in os.environ.items() if name.startswith("GIT_CONFIG_")]
    texts = [os.fsencode(value) for value in variables]
    for path in ("~/.gitconfig", xdg, "/etc/gitconfig", *variables):
        with suppress(OSError):
            texts.append(read_bytes(os.path.expanduser(path), _MAX_CONFIG_BYTES))
    return any(b"insteadof" in text.lower() for text in texts)


def _starts_with(url: str, prefix: str) -> bool:
    """A prefix never ends inside a host's name, or `https://a.example` would match `https://a.example.test`."""
    return url.lower().startswith(prefix.lower()) and host_of(prefix) in ("", host_of(url))


def _read_config() -> Iterator[_ConfigEntry]:
    for record in output_of("git", "config", "--list", "--null").split("\0"):
        key, _, value = record.partition("\n")
        section, _, rest = key.partition(".")
        scope, _, name = rest.rpartition(".")
        yield _ConfigEntry(section, scope, name, value)


def _from_helper(url: str) -> Credential | None:
    """Ask git's credential helpers. They are never told to store or erase anything."""
    if not url.isprintable():
        return None  # A second line could name another host.
    answer = output_of("git", "credential", "fill", stdin=f"capability[]=authtype\nurl={url}\n\n")
    fields = dict(line.partition("=")[::2] for line in answer.splitlines())
    source = "git's credential helper"
    if "authtype" in fields and "credential" in fields:
        return Credential(source, f"{fields['authtype']} {fields['credential']}", fields["credential"])
    return Credential.basic(source, fields.get("username", ""), fields["password"]) if "password" in fields else None
