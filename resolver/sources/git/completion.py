"""Making a file or folder whole, with the Git LFS files and the submodules that its commit only names."""

import posixpath
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import batched
from typing import TYPE_CHECKING

from resolver.content import Blob, Content, Gap, check_paths, check_size
from resolver.manifest.urls import Location
from resolver.problems import Problem, SendlockError, error
from resolver.sources.git import lfs
from resolver.sources.git.commits import CommitReader
from resolver.sources.git.lfs import Endpoint, Pointer
from resolver.sources.git.selection import LFS_SETTINGS_FILE, MODULES_FILE, PathEnd
from resolver.sources.git.submodules import clone_urls, locate_submodule, read_settings
from resolver.sources.interface import Answer, SourceReading, Then

if TYPE_CHECKING:
    from resolver.sources.http.client import Http
    from resolver.sources.origins import Origins

MAX_SUBMODULE_DEPTH = 3


class LfsFiles:
    """The Git LFS files of one run, each downloaded once."""

    def __init__(self, origins: Origins) -> None:
        self._origins = origins
        self._files: dict[Pointer, Blob] = {}
        self._waiting: dict[tuple[str, Pointer], list[Then[Blob]]] = {}

    def get(
        self, reading: SourceReading[Location], commit: str, server: str, wanted: Sequence[tuple[Pointer, Then[Blob]]]
    ) -> None:
        """Give each file from the disk, a bundle or else the server. An empty `server` is the repository's own."""
        repository, guess, lacking = reading.address.repository, reading.guess(), []
        nearby = {blob.digest: blob for blob in guess.blobs()} if guess else {}
        for pointer, then in wanted:
            blob = self._files.get(pointer) or nearby.get(pointer.digest) or self._kept(commit, pointer.digest)
            if blob and blob.size == pointer.size:
                then(blob)
            else:
                lacking += [] if (repository, pointer) in self._waiting else [pointer]
                self._waiting.setdefault((repository, pointer), []).append(then)
        for batch in batched(lacking, lfs.MAX_BATCH, strict=False):
            self._ask(reading, server, batch)

    def _kept(self, commit: str, digest: str) -> Blob | None:
        bundles = self._origins.bundles
        return self._origins.store.blob(digest) or (bundles.file_of(commit, digest) if bundles else None)

    def _ask(self, reading: SourceReading[Location], server: str, pointers: Sequence[Pointer]) -> None:
        origins, repository = self._origins, reading.address.repository

        def located(http: Http, places: Mapping[str, Endpoint | Problem] | Problem) -> None:
            for pointer in pointers:
                place = places if isinstance(places, Problem) else places[pointer.digest]
                arrived = partial(self._arrived, repository, pointer)
                if isinstance(place, Problem):
                    arrived(place)
                else:
                    origins.submit(partial(lfs.download, http, place, pointer), arrived)

        def locate(http: Http) -> dict[str, Endpoint | Problem]:
            return lfs.locate_files(http, Endpoint(server) if server else remote.lfs_server(), pointers)

        try:
            http, remote = origins.network.http, origins.network.remote(reading.address, reading.allowed)
        except SendlockError as failure:
            for pointer in pointers:
                self._arrived(repository, pointer, failure.problems[0])
        else:
            origins.submit(partial(locate, http), partial(located, http))

    def _arrived(self, repository: str, pointer: Pointer, file: Blob | Problem) -> None:
        if isinstance(file, Blob):
            self._files[pointer] = file
        for then in self._waiting.pop((repository, pointer)):
            then(file)


class Completion:
    """Fills the gaps in what one commit gave for a reading, and then answers the reading."""

    def __init__(self, reading: SourceReading[Location], reader: CommitReader, content: Content) -> None:
        self._reading = reading
        self._snapshot = reader.snapshot
        self._selection = reader.selection(reading)
        self._content = content
        self._files = dict(content.files or dict.fromkeys(self._selection.files, content.blob))
        in_lfs = (gap.path for gap in content.gaps if gap.kind == "lfs")
        self._pointers = {path: pointer for path in in_lfs if (pointer := lfs.pointer_in(self._files[path]))}
        self._places: dict[str, Location] = {}
        self._parts: dict[str, Blob | Content | Problem] = {}
        """What has arrived for each gap, by its path."""
        self._gaps: list[Gap] = []
        """The gaps that nothing can fill."""

    def start(self, lfs_files: LfsFiles, read: Callable[[SourceReading[Location], str], None]) -> None:
        reading = self._reading
        try:
            sizes = [self._pointers.get(path, blob).size for path, blob in self._files.items()]
            check_size(self._selection.path, sizes, is_tree=reading.is_tree, max_files=reading.max_files)
            self._locate_submodules()
            server = self._lfs_server()
        except SendlockError as failure:
            reading.then(failure.problems[0])
            return
        if not (self._pointers or self._places):
            self._finish()
        wanted = [(pointer, partial(self._arrived, path)) for path, pointer in self._pointers.items()]
        lfs_files.get(reading, self._snapshot.commit, server, wanted)
        for path, place in self._places.items():
            self._read_submodule(read, path, place, is_tree=reading.is_tree)

    def _read_submodule(
        self, read: Callable[[SourceReading[Location], str], None], path: str, place: Location, *, is_tree: bool
    ) -> None:
        def arrived(answer: Answer) -> None:
            # A link into a submodule may lead to a file as well as to a folder.
            if is_tree and path and place.path and isinstance(answer, Problem) and answer.code == "not-found":
                self._read_submodule(read, path, place, is_tree=False)
            else:
                self._arrived(path, answer)

        depth = self._reading.depth + 1
        read(self._reading._replace(address=place, is_tree=is_tree, then=arrived, depth=depth), place.ref)

    def _setting(self, name: str) -> bytes:
        key = self._selection.settings.get(name)
        return self._snapshot.use(key).data if key else b""

    def _locate_submodules(self) -> None:
        submodules = self._selection.submodules
        urls = clone_urls(self._setting(MODULES_FILE)) if submodules else {}
        for path, submodule in submodules.items():
            if submodule.path in urls:
                self._places[path] = self._admitted(submodule, urls[submodule.path])
            elif path and self._files:
                self._gaps.append(Gap(path, "stray submodule"))
            else:
                message = f"{submodule.path} is a submodule, and {MODULES_FILE} does not say where it is from"
                raise error("not-found", message, hint="name the submodule's own repository")

    def _admitted(self, submodule: PathEnd, url: str) -> Location:
        if self._reading.depth >= MAX_SUBMODULE_DEPTH:
            message = f"{submodule.path} exceeds the limit of {MAX_SUBMODULE_DEPTH} nested submodules"
            raise error("limit-exceeded", message, hint="name the submodule's own repository")
        place = locate_submodule(self._reading.address, submodule, url)
        self._require(place.url, f"the submodule {submodule.path}")
        return place

    def _lfs_server(self) -> str:
        """Return the server that `.lfsconfig` names in place of the repository's own, if it names one."""
        settings = self._setting(LFS_SETTINGS_FILE)
        if not (settings and self._pointers):
            return ""
        url = dict(read_settings(LFS_SETTINGS_FILE, settings).items((b"lfs",))).get(b"url", b"")
        server = url.decode(errors="replace").rstrip("/")
        if not server or server.lower().removesuffix(".git/info/lfs") == self._reading.address.repository:
            return ""
        self._require(f"{server}/objects/batch", f"the server in {LFS_SETTINGS_FILE}")
        return server

    def _require(self, url: str, subject: str) -> None:
        try:
            self._reading.allowed.require(url, None)
        except SendlockError as refusal:
            raise SendlockError(_about(subject, refusal.problems[0])) from None

    def _arrived(self, path: str, part: Blob | Content | Problem) -> None:
        self._parts[path] = part
        if len(self._parts) == len(self._pointers) + len(self._places):
            self._finish()

    def _finish(self) -> None:
        try:
            answer: Answer = self._joined()
        except SendlockError as failure:
            answer = failure.problems[0]
        self._reading.then(answer)

    def _joined(self) -> Content:
        files, executable, gaps = self._files, set(self._content.executable), self._gaps
        submodules = {place._replace(path="").url for place in self._places.values()}
        for path, part in sorted(self._parts.items()):
            if isinstance(part, Problem):
                is_file = path in self._pointers
                subject = f"the file {path}" if is_file else f"the submodule {self._selection.submodules[path].path}"
                raise SendlockError(_about(subject, part))
            if isinstance(part, Blob):
                files[path] = part
                continue
            if part.files:
                files |= {posixpath.join(path, name): blob for name, blob in part.files.items()}
                executable.update(posixpath.join(path, name) for name in part.executable)
                gaps += (gap._replace(path=posixpath.join(path, gap.path)) for gap in part.gaps)
            else:
                name = path or posixpath.basename(self._selection.path)
                files[name] = part.blob
                executable.update([name] if part.executable else [])
            submodules.update(part.submodules)
        sizes = [blob.size for blob in files.values()]
        check_size(self._selection.path, sizes, is_tree=self._reading.is_tree, max_files=self._reading.max_files)
        if self._reading.is_tree:
            check_paths(files)
        content = Content.of_tree(files) if self._reading.is_tree else Content(next(iter(files.values())), {})
        return content._replace(
            commit=self._content.commit,
            executable=tuple(sorted(executable)),
            whole=self._content.whole or bool(self._parts),
            submodules=tuple(sorted(submodules)),
            gaps=tuple(gaps),
        )


def _about(subject: str, problem: Problem) -> Problem:
    return problem._replace(message=f"{subject}: {problem.message}")
