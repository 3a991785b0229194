"""Git repositories as a source. Readings are queued by commit, so that those of one commit share their requests."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cached_property, partial
from operator import methodcaller
from typing import TYPE_CHECKING

from resolver.content import MAX_PLUGIN_FILES, Content, Gap
from resolver.manifest.allowlist import AllowList
from resolver.manifest.urls import Location
from resolver.problems import Problem, SendlockError
from resolver.sources.git.commits import CommitReader, withheld
from resolver.sources.git.lfs import pointer_in
from resolver.sources.git.objects import Objects
from resolver.sources.git.selection import LinksUnread
from resolver.sources.git.snapshot import Incomplete
from resolver.sources.interface import Answer, Listing, Source, SourceReading, Then

if TYPE_CHECKING:
    from resolver.sources.git.completion import LfsFiles
    from resolver.sources.origins import Origins


class GitSource(Source[Location]):
    """Derives content from commit ids, with git objects from the store, then the bundles, then the origin."""

    def __init__(self, origins: Origins) -> None:
        self._origins = origins
        self._readers: dict[tuple[str, str], CommitReader] = {}
        self._unserved: dict[CommitReader, None] = {}
        self._with_submodules: dict[str, bool] = {}

    def versions(self, address: Location, allowed: AllowList, then: Then[Mapping[str, str]]) -> None:
        self._origins.ask(address, allowed, lambda remote: remote.refs().tags, then)

    def list_tree[T](
        self, address: Location, commit: str, allowed: AllowList, look: Callable[[Listing], T | Problem], then: Then[T]
    ) -> None:
        snapshot = self._reader(address, commit).snapshot

        def has_answered(objects: Objects) -> bool:
            snapshot.objects.update(objects)
            try:
                found = look(snapshot)
            except Incomplete:
                return False
            except LinksUnread as links:
                self._origins.ask(address, allowed, methodcaller("blobs", links.ids), partial(links_arrived, links.ids))
                return True
            then(found)
            return True

        def arrived(trees: Objects | Problem) -> None:
            if isinstance(trees, Problem):
                then(trees)
            elif not has_answered(trees):
                then(withheld(commit))

        def links_arrived(ids: set[str], blobs: Objects | Problem) -> None:
            if isinstance(blobs, Problem) or ids <= blobs.keys():
                arrived(blobs)
            else:
                then(withheld(commit))

        bundles = self._origins.bundles
        if not (has_answered({}) or (bundles and any(map(has_answered, bundles.proofs(commit))))):
            self._origins.ask(address, allowed, methodcaller("trees", commit), arrived)

    def read(self, reading: SourceReading[Location], commit: str) -> None:
        def derived(answer: Answer) -> None:
            if reading.whole and isinstance(answer, Content) and answer.gaps:
                from resolver.sources.git.completion import Completion

                Completion(counted, reader, answer).start(self._lfs_files, self.read)
            else:
                counted.then(answer)

        reader = self._reader(reading.address, commit)
        counted = reading._replace(then=self._origins.counted(reading.then))
        reader.waiting.append(reading._replace(then=derived))
        self._unserved[reader] = None

    @cached_property
    def _lfs_files(self) -> LfsFiles:
        from resolver.sources.git.completion import LfsFiles

        return LfsFiles(self._origins)

    def gaps(self, address: Location, content: Content) -> tuple[Gap, ...]:
        pointers = [path for path, blob in content.files.items() if pointer_in(blob)]
        if content.files and (pointers or self._may_have_submodules(content.commit)):
            snapshot = self._reader(address, content.commit).snapshot
            with suppress(Incomplete, SendlockError):
                return snapshot.gaps(snapshot.select(address.path, True, max_files=MAX_PLUGIN_FILES), content.files)
        return tuple(Gap(path, "lfs") for path in pointers)

    def _may_have_submodules(self, commit: str) -> bool:
        """Look for a submodule's mode in the stored proof, which is far quicker than to parse its trees."""
        if commit not in self._with_submodules:
            self._with_submodules[commit] = b"160000 " in self._origins.store.proof(commit)
        return self._with_submodules[commit]

    def proofs(self) -> dict[str, Objects]:
        proofs: dict[str, Objects] = {}
        for reader in self._readers.values():
            if reader.snapshot.proof:
                proofs.setdefault(reader.snapshot.commit, {}).update(reader.snapshot.proof)
        return proofs

    def stock(self, address: Location, commit: str, objects: Objects) -> None:
        self._reader(address, commit).snapshot.objects.update(objects)

    def idle_readers(self) -> list[CommitReader]:
        """Return the readers that may have readings to serve, and have no request under way."""
        return [reader for reader in self._unserved if not reader.busy]

    def send(self, reader: CommitReader) -> None:
        """Ask the origin for what the reader's waiting readings lack."""
        del self._unserved[reader]
        if not reader.waiting:
            return
        first = reader.waiting[0]
        try:
            call, arrived = reader.next_request(self._origins.network.remote(first.address, first.allowed))
        except SendlockError as failure:
            reader.fail(failure.problems[0], len(reader.waiting))
        else:
            self._unserved[reader] = None
            self._origins.submit(call, arrived)

    def save(self) -> None:
        for reader in self._readers.values():
            reader.save()

    def _reader(self, location: Location, commit: str) -> CommitReader:
        key = location.repository, commit
        if key not in self._readers:
            self._readers[key] = CommitReader(commit, self._origins.store)
        return self._readers[key]
