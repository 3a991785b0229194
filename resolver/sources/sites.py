"""Skills that a web server publishes, as a source: a site's index, an archive, or one SKILL.md.

Each is served as a tree of files, in which an index has a folder for each skill. There is no history, and no proof.
"""

import re
import stat
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import TYPE_CHECKING

from lockfiles.digests import file_digest
from resolver.content import MAX_FILE_BYTES, MAX_TREE_BYTES, Blob, Content, check_size
from resolver.manifest.allowlist import AllowList
from resolver.manifest.urls import Publication, host_of
from resolver.problems import Problem, Problems, SendlockError, did_you_mean, error
from resolver.sources.archives import Unpacked, is_archive, unpack
from resolver.sources.download_memo import DownloadMemo
from resolver.sources.git.objects import Objects
from resolver.sources.interface import Listing, Source, SourceReading, Then, TreeEntry
from resolver.sources.site_index import INDEX_PATHS, ListedDownload, ListedFiles, SiteIndex, parse_index
from resolver.sources.workers import in_parallel

if TYPE_CHECKING:
    from resolver.sources.http.client import Http, Reply
    from resolver.sources.origins import Origins

_MARKER = "SKILL.md"
_FILES_AT_ONCE = 8
_ABSENT = (400, 401, 403, 404, 410)
"""The statuses with which servers and buckets say that they have no such file."""
_GITHUB_DOWNLOADS = ("codeload.github.com", "objects.githubusercontent.com", "release-assets.githubusercontent.com")


class SiteSource(Source[Publication]):
    """Downloads each index and each skill once in a run, and never sends a token."""

    def __init__(self, origins: Origins) -> None:
        self._origins = origins
        self._downloads = DownloadMemo(origins)

    def versions(self, address: Publication, allowed: AllowList, then: Then[Mapping[str, str]]) -> None:
        then({})

    def list_tree[T](
        self,
        address: Publication,
        commit: str,
        allowed: AllowList,
        look: Callable[[Listing], T | Problem],
        then: Then[T],
    ) -> None:
        def opened(top: SiteIndex | Unpacked | Problem) -> None:
            if isinstance(top, SiteIndex):
                self._warn_of_skipped(address, top)
                broken = top.broken()
                then(look(_Paths(f"{name}/{_MARKER}" for name in top.skills if name not in broken)))
            else:
                then(top if isinstance(top, Problem) else look(_Paths(top.files)))

        self._open(address, allowed, opened)

    def read(self, reading: SourceReading[Publication], commit: str) -> None:
        def give(path: str, unpacked: Unpacked | Problem) -> None:
            then(unpacked if isinstance(unpacked, Problem) else _content(unpacked, path, is_tree=reading.is_tree))

        def opened(top: SiteIndex | Unpacked | Problem) -> None:
            name, _, inside = address.path.partition("/")
            if not isinstance(top, SiteIndex):
                give(address.path, top)
            elif not (listed := top.skills.get(name)):
                hint = did_you_mean(name, top.skills, f"`sendlock skills add {address.origin} --list` lists them")
                then(Problem("not-found", f'the index of {address.origin} has no skill "{name}"', hint=hint))
            elif isinstance(listed, Problem):
                then(listed)
            else:
                self._once(
                    address.with_path(name), reading.allowed, lambda web: web.skill(listed), partial(give, inside)
                )

        address, then = reading.address, self._origins.counted(reading.then)
        self._open(address, reading.allowed, opened)

    def proofs(self) -> dict[str, Objects]:
        return {}

    def _open(self, address: Publication, allowed: AllowList, then: Then[SiteIndex | Unpacked]) -> None:
        self._once(address.with_path(""), allowed, _Website.top, then)

    def _once[T](self, address: Publication, allowed: AllowList, call: Callable[[_Website], T], then: Then[T]) -> None:
        self._downloads.once(address, allowed, lambda http: call(_Website(http, address, allowed)), then)

    def _warn_of_skipped(self, address: Publication, index: SiteIndex) -> None:
        message = f"the index of {address.origin} has entries that are passed over"
        details = (*index.skipped, *(problem.message for problem in index.broken().values()))
        warning = Problem("invalid-index", message, None, "tell the site's owner", "warning", details=details)
        if details and warning not in self._origins.warnings:
            self._origins.warnings.append(warning)


class _Paths:
    """The folders that some paths of files imply."""

    def __init__(self, paths: Iterable[str]) -> None:
        self._folders: dict[str, dict[str, TreeEntry]] = {"": {}}
        for path in paths:
            mode = stat.S_IFREG
            while path:
                path, _, name = path.rpartition("/")
                self._folders.setdefault(path, {})[name] = TreeEntry(mode, "")
                mode = stat.S_IFDIR

    def entries(self, path: str) -> Mapping[str, TreeEntry]:
        if path not in self._folders:
            raise SendlockError(_missing(path))
        return self._folders[path]

    def add_to_proof(self, paths: Iterable[str]) -> None:
        """Keep nothing, since no commit could vouch for the files."""


class _Website:
    """The requests for one publication. They run on a worker, and raise SendlockError."""

    def __init__(self, http: Http, address: Publication, allowed: AllowList) -> None:
        self._http = http
        self._address = address
        self._allowed = allowed

    def top(self) -> SiteIndex | Unpacked:
        """Return what the origin publishes. A URL that names no file is tried as a site first."""
        origin, checksum = self._address.origin, self._address.checksum
        if self._address.is_download:
            return _skill_or_archive(self._download(origin, checksum, "its URL"))
        if index := self._index(origin):
            return index
        if origin.count("/") > 2:
            data = self._get(origin, MAX_TREE_BYTES, absent=_ABSENT).body
            if is_archive(data) or _has_frontmatter(data):
                return _skill_or_archive(data)
        message = f"{origin} publishes no index of skills, at {' or '.join(INDEX_PATHS)}"
        raise error("not-found", message, hint="name the site's top, an archive, a SKILL.md or a git repository")

    def _index(self, origin: str) -> SiteIndex | None:
        """Return the first index that lists a skill which can be had. If none does, the first one says why."""
        faults, useless = Problems(), None
        for url in [origin] if origin.endswith("/index.json") else [f"{origin}/{path}" for path in INDEX_PATHS]:
            reply = self._get(url, MAX_FILE_BYTES, absent=_ABSENT)
            with faults:
                index = parse_index(reply.body, reply.url) if reply.status == 200 else None
                if index and not all(isinstance(each, Problem) for each in index.skills.values()):
                    return index
                useless = useless or index
        if faults and not useless:
            raise SendlockError(faults[0])
        return useless

    def skill(self, listed: ListedDownload | ListedFiles) -> Unpacked:
        if isinstance(listed, ListedDownload):
            data = self._download(listed.url, listed.digest, "the index")
            return unpack(data) if listed.is_archive else Unpacked({_MARKER: Blob.of(data)})
        sizes: list[int] = []

        def file(url: str) -> Blob:
            check_size("the skill", sizes, is_tree=True)
            blob = Blob.of(self._get(url, MAX_FILE_BYTES).body)
            sizes.append(blob.size)
            return blob

        blobs = in_parallel([partial(file, url) for url in listed.urls.values()], _FILES_AT_ONCE)
        check_size("the skill", sizes, is_tree=True)
        return Unpacked(dict(zip(listed.urls, blobs, strict=True)))

    def _download(self, url: str, digest: str, voucher: str) -> bytes:
        """Return the bytes at a URL. With a digest to vouch for them, they may come from any public host."""
        data = self._get(url, MAX_TREE_BYTES, anywhere=bool(digest)).body
        if digest and (found := file_digest(data)) != digest:
            message = f"{voucher} gives {_shown(url)} the digest {digest}, but the download has {found}"
            raise error("integrity", message, hint="nothing was unpacked; ask its publisher which is right")
        return data

    def _get(self, url: str, limit: int, *, absent: Iterable[int] = (), anywhere: bool = False) -> Reply:
        def read(reply: Reply) -> Reply:
            if reply.status not in (200, *absent):
                raise error("not-found", f"{_shown(url)} answers HTTP {reply.status}", hint="check the URL")
            return reply

        return self._http.request("GET", url, read, limit=limit, may_follow=lambda to: anywhere or self._is_own(to))

    def _is_own(self, url: str) -> bool:
        """Whether a redirect stays with the publisher, or leads where the manifest allows."""
        host = self._address.host.removeprefix("www.")
        own = _GITHUB_DOWNLOADS if host == "github.com" else (host, f"www.{host}")
        return host_of(url) in own or self._allowed.allows(url)


def _shown(url: str) -> str:
    """Return a URL without its query, which may be a credential."""
    return url.partition("?")[0]


def _has_frontmatter(data: bytes) -> bool:
    return re.match(rb"(\xef\xbb\xbf)?\s*---", data) is not None


def _skill_or_archive(data: bytes) -> Unpacked:
    if is_archive(data):
        return unpack(data)
    if not _has_frontmatter(data):
        message = "it is neither a zip, tar or tar.gz archive, nor a SKILL.md with frontmatter"
        raise error("invalid-archive", message, hint="name the download itself, and not a page that shows it")
    return Unpacked({_MARKER: Blob.of(data)})


def _content(unpacked: Unpacked, path: str, *, is_tree: bool) -> Content | Problem:
    if not is_tree:
        return Content(unpacked.files[path], {}) if path in unpacked.files else _missing(path)
    files, executable = unpacked.below(path)
    return Content.of_tree(files)._replace(executable=tuple(sorted(executable))) if files else _missing(path)


def _missing(path: str) -> Problem:
    message = f"the download holds no {path}" if path else "the download holds no files"
    return Problem("not-found", message, hint="check the path after #skill=")
