"""Plain downloads as a source: single files with no versions, no folders and no proof but their digest."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

from resolver.content import MAX_FILE_BYTES, Content
from resolver.manifest.allowlist import AllowList
from resolver.manifest.urls import Download
from resolver.problems import Problem, error
from resolver.sources.download_memo import DownloadMemo
from resolver.sources.git.objects import Objects
from resolver.sources.interface import Listing, Source, SourceReading, Then

if TYPE_CHECKING:
    from resolver.sources.http.client import Http, Reply
    from resolver.sources.origins import Origins


class DownloadSource(Source[Download]):
    """Downloads each URL once in a run, and never sends a token."""

    def __init__(self, origins: Origins) -> None:
        self._origins = origins
        self._downloads = DownloadMemo(origins)
        self._first_allowed: dict[Download, AllowList] = {}

    def versions(self, address: Download, allowed: AllowList, then: Then[Mapping[str, str]]) -> None:
        then({})

    def list_tree[T](
        self, address: Download, commit: str, allowed: AllowList, look: Callable[[Listing], T | Problem], then: Then[T]
    ) -> None:
        then(Problem("not-found", f"{address.url} is not a folder", hint="name a folder in a git repository"))

    def read(self, reading: SourceReading[Download], commit: str) -> None:
        address = reading.address
        # Only the first reading of a URL counts in the progress, and later ones share its answer.
        then = reading.then if address in self._first_allowed else self._origins.counted(reading.then)
        allowed = self._first_allowed.setdefault(address, reading.allowed)
        self._downloads.once(address, allowed, lambda http: _get(http, address.url, allowed), then)

    def proofs(self) -> dict[str, Objects]:
        return {}


def _get(http: Http, url: str, allowed: AllowList) -> Content:
    def read(reply: Reply) -> Content:
        if reply.status != 200:
            raise error("not-found", f"the server answers HTTP {reply.status}", hint="check the URL")
        return Content.of_file(reply.body)

    return http.request("GET", url, read, limit=MAX_FILE_BYTES, may_follow=allowed.allows)
