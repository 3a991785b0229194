"""Plain downloads as a source: single files with no versions, no folders and no proof but their digest."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import TYPE_CHECKING

from resolver.content import MAX_FILE_BYTES, Content
from resolver.manifest.allowlist import AllowList
from resolver.manifest.urls import Download
from resolver.problems import Problem, SendlockError, error
from resolver.sources.git.objects import Objects
from resolver.sources.interface import Answer, Listing, Source, SourceReading, Then
from resolver.sources.network import shared_network

if TYPE_CHECKING:
    from resolver.sources.http.client import Http, Reply
    from resolver.sources.origins import Origins


class DownloadSource(Source[Download]):
    """Downloads each URL once in a run, and never sends a token."""

    def __init__(self, origins: Origins) -> None:
        self._origins = origins
        self._downloads: dict[Download, list[Then[Content]] | Answer] = {}

    def versions(self, address: Download, allowed: AllowList, then: Then[Mapping[str, str]]) -> None:
        then({})

    def list_tree[T](
        self, address: Download, commit: str, allowed: AllowList, look: Callable[[Listing], T | Problem], then: Then[T]
    ) -> None:
        then(Problem("not-found", f"{address.url} is not a folder", hint="name a folder in a git repository"))

    def read(self, reading: SourceReading[Download], commit: str) -> None:
        def arrived(answer: Answer) -> None:
            self._downloads[address] = answer
            for callback in callbacks:
                callback(answer)

        address = reading.address
        known = self._downloads.get(address)
        if isinstance(known, list):
            known.append(reading.then)
        elif known:
            reading.then(known)
        else:
            self._downloads[address] = callbacks = [self._origins.counted(reading.then)]
            try:
                get = partial(_get, self._origins.network.http, address.url, reading.allowed)
                if fleet := shared_network.get():
                    get = partial(fleet.answers.one, (address, reading.allowed.prefixes), get)
                self._origins.submit(get, arrived)
            except SendlockError as failure:
                arrived(failure.problems[0])

    def proofs(self) -> dict[str, Objects]:
        return {}


def _get(http: Http, url: str, allowed: AllowList) -> Content:
    def read(reply: Reply) -> Content:
        if reply.status != 200:
            raise error("not-found", f"the server answers HTTP {reply.status}", hint="check the URL")
        return Content.of_file(reply.body)

    return http.request("GET", url, read, limit=MAX_FILE_BYTES, may_follow=allowed.allows)
