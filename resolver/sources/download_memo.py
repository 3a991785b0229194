"""The downloads of one run, each of which is made once however many readings wait for it."""

from collections.abc import Callable, Hashable
from functools import partial
from typing import TYPE_CHECKING, Any

from resolver.manifest.allowlist import AllowList
from resolver.problems import Problem, SendlockError
from resolver.sources.interface import Then
from resolver.sources.network import shared_network

if TYPE_CHECKING:
    from resolver.sources.http.client import Http
    from resolver.sources.origins import Origins


class DownloadMemo:
    """Keeps each answer by address and allow list, since the list decides which redirects are followed."""

    def __init__(self, origins: Origins) -> None:
        self._origins = origins
        self._answers: dict[Hashable, Any] = {}
        self._waiting: dict[Hashable, list[Then[Any]]] = {}

    def once[T](self, address: Hashable, allowed: AllowList, download: Callable[[Http], T], then: Then[T]) -> None:
        """Run `download` on a worker, unless this run or another project of the fleet has done so."""

        def arrived(answer: T | Problem) -> None:
            self._answers[key] = answer
            for callback in self._waiting.pop(key):
                callback(answer)

        key = address, allowed.prefixes
        if key in self._answers:
            then(self._answers[key])
        elif key in self._waiting:
            self._waiting[key].append(then)
        else:
            self._waiting[key] = [then]
            try:
                get: Callable[[], T] = partial(download, self._origins.network.http)
                fleet = shared_network.get()
                self._origins.submit(partial(fleet.answers.one, key, get) if fleet else get, arrived)
            except SendlockError as failure:
                arrived(failure.problems[0])
