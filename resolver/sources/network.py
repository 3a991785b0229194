"""The connections of one run, opened on first use so that a run served from disk never imports httpx."""

from collections.abc import Collection
from contextvars import ContextVar
from functools import cached_property
from typing import TYPE_CHECKING

from resolver.manifest.allowlist import AllowList
from resolver.manifest.urls import Location, host_of
from resolver.problems import error

if TYPE_CHECKING:
    from resolver.sources.git.remote import Remote
    from resolver.sources.git.user_config import UserConfig
    from resolver.sources.http.client import Http
    from resolver.sources.sharing import SharedNetwork

shared_network: ContextVar[SharedNetwork | None] = ContextVar("shared_network", default=None)


class Network:
    """The HTTP client of one run, and one `Remote` for each repository."""

    def __init__(self, *, offline: bool, helper_hosts: Collection[str] | None = None) -> None:
        """`helper_hosts` limits git's credential helpers, as `UserConfig` describes."""
        self.offline = offline
        self.helper_hosts = helper_hosts
        self._remotes: dict[str, Remote] = {}

    @cached_property
    def http(self) -> Http:
        if self.offline:
            raise error("offline", "the network is needed", hint="run it again without --offline")
        from resolver.sources.http.client import Http

        return Http()

    @cached_property
    def _config(self) -> UserConfig:
        from resolver.sources.git.user_config import UserConfig

        return UserConfig(self.helper_hosts)

    def remote(self, location: Location, allowed: AllowList) -> Remote:
        """Return the location's repository, which may redirect only to where `allowed` would let the location be."""

        def may_move_to(repository: str) -> bool:
            moved = location._replace(host=host_of(repository), project="/".join(repository.split("/")[3:]))
            return allowed.allows(moved.url)

        if location.repository not in self._remotes:
            http = self.http
            from resolver.sources.git.remote import Remote
            from resolver.sources.git.routes import Routes

            written = allowed.clone_urls.get(location.repository, "")
            routes = Routes(http, self._config, location.repository, written, may_move_to)
            self._remotes[location.repository] = Remote(location.repository, routes)
        return self._remotes[location.repository]

    def close(self) -> None:
        if "http" in self.__dict__:
            self.http.close()


def open_network(*, offline: bool) -> Network:
    """Return a run's network, which is its share of the fleet's if it is a member of one."""
    if fleet := shared_network.get():
        from resolver.sources.sharing import MemberNetwork

        return MemberNetwork(fleet, offline=offline)
    return Network(offline=offline)
