"""Git repositories as a source. Readings are queued by commit, so that those of one commit share their requests."""

from collections.abc import Callable, Mapping
from operator import methodcaller
from typing import TYPE_CHECKING

from resolver.manifest.allowlist import AllowList
from resolver.manifest.urls import Location
from resolver.problems import Problem, SendlockError
from resolver.sources.git.commits import CommitReader
from resolver.sources.git.objects import Objects
from resolver.sources.git.snapshot import Incomplete
from resolver.sources.interface import Listing, Source, SourceReading, Then

if TYPE_CHECKING:
    from resolver.sources.origins import Origins


class GitSource(Source[Location]):
    """Derives content from commit ids, with git objects from the store, then the bundles, then the origin."""

    def __init__(self, origins: Origins) -> None:
        self._origins = origins
        self._readers: dict[tuple[str, str], CommitReader] = {}
        self._unserved: dict[CommitReader, None] = {}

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
            then(found)
            return True

        def arrived(trees: Objects | Problem) -> None:
            if isinstance(trees, Problem):
                then(trees)
            elif not has_answered(trees):
                then(Problem("unknown-ref", f"the server did not send commit {commit}", hint="check the ref"))

        bundles = self._origins.bundles
        if not (has_answered({}) or (bundles and any(map(has_answered, bundles.proofs(commit))))):
            self._origins.ask(address, allowed, methodcaller("trees", commit), arrived)

    def read(self, reading: SourceReading[Location], commit: str) -> None:
        reader = self._reader(reading.address, commit)
        reader.waiting.append(reading._replace(then=self._origins.counted(reading.then)))
        self._unserved[reader] = None

    def proofs(self) -> dict[str, Objects]:
        proofs: dict[str, Objects] = {}
        for reader in self._readers.values():
            if reader.snapshot.proof:
                proofs.setdefault(reader.snapshot.commit, {}).update(reader.snapshot.proof)
        return proofs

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
