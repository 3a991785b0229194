"""Deriving resources from one commit of one repository, with as few requests as will do."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from resolver.content import Content
from resolver.manifest.urls import Location
from resolver.problems import Problem, SendlockError
from resolver.sources.git.objects import GitObject, Objects, by_id, dump_proof, load_proof
from resolver.sources.git.selection import LinksUnread, Selection
from resolver.sources.git.snapshot import Incomplete, Snapshot
from resolver.sources.interface import Answer, SourceReading
from resolver.store.blobs import Store

if TYPE_CHECKING:
    from resolver.sources.git.remote import Remote


type _Key = tuple[str, bool, bool, int]


class CommitReader:
    """Serves readings from the store where it can, and otherwise says what to ask the origin next."""

    def __init__(self, commit: str, store: Store) -> None:
        self.waiting: list[SourceReading[Location]] = []
        self.busy = False
        self._store = store
        self._stored_proof = load_proof(store.proof(commit))
        self.snapshot = Snapshot(commit, dict(self._stored_proof))
        self._hints: dict[str, str] | None = None
        self._selections: dict[_Key, Selection] = {}
        self._unread_links: dict[_Key, set[str]] = {}
        self._contents: dict[_Key, Content] = {}
        self._one_at_a_time = False
        self._failure: Problem | None = None

    def serve(self) -> None:
        """Answer every waiting reading that the objects at hand suffice for."""
        readings, self.waiting = self.waiting, []
        for reading in readings:
            try:
                answer: Answer | None = self._derive(reading)
            except Incomplete:
                self._unread_links.pop(_key(reading), None)
                answer = self._failure
            except SendlockError as failure:
                answer = failure.problems[0]
            if answer is None:
                self.waiting.append(reading)
            else:
                reading.then(answer)

    def _derive(self, reading: SourceReading[Location]) -> Content | None:
        key = _key(reading)
        if key not in self._contents:
            if key not in self._selections:
                try:
                    self._selections[key] = self.snapshot.select(*key)
                except LinksUnread as links:
                    self._unread_links[key] = links.ids
                    return None
            if self._missing(reading) and not self._recall(reading):
                return None
            self._contents[key] = self.snapshot.content(self._selections[key])
        return self._contents[key]

    def selection(self, reading: SourceReading[Location]) -> Selection:
        """Return the selection of a reading that has been served."""
        return self._selections[_key(reading)]

    def _missing(self, reading: SourceReading[Location]) -> set[str]:
        selection = self._selections.get(_key(reading))
        needed = selection.blob_ids() if selection else self._unread_links[_key(reading)]
        return {key for key in needed if key not in self.snapshot.objects}

    def _recall(self, reading: SourceReading[Location]) -> bool:
        """Look for the missing blobs on disk, and return whether all were found."""
        if guess := reading.guess():
            self.snapshot.objects.update(by_id(GitObject(b"blob", blob) for blob in guess.blobs()))
        if self._stored_proof and (missing := self._missing(reading)):
            hints = self._known_digests()
            found = (self._store.blob(hints[key]) for key in missing if key in hints)
            self.snapshot.objects.update(by_id(GitObject(b"blob", blob) for blob in found if blob))
        return not self._missing(reading)

    def _known_digests(self) -> dict[str, str]:
        if self._hints is None:
            self._hints = self._store.index.get(f"blobs {self.snapshot.commit}")
        return self._hints

    def next_request(self, remote: Remote) -> tuple[Callable[[], Objects], Callable[[Objects | Problem], None]]:
        """Return the next call for a worker and its callback. All trees come first, then all wanted blobs at once."""
        self.busy = True
        if any(key not in self._selections and key not in self._unread_links for key in map(_key, self.waiting)):
            return lambda: remote.trees(self.snapshot.commit), self._trees_arrived
        batch = self.waiting[:1] if self._one_at_a_time else self.waiting[:]
        wanted = {key for reading in batch for key in self._missing(reading)}
        return lambda: remote.blobs(wanted), lambda result: self._blobs_arrived(batch, wanted, result)

    def _trees_arrived(self, result: Objects | Problem) -> None:
        self.busy = False
        # Once the origin has answered, whatever is still incomplete will stay so.
        self._failure = result if isinstance(result, Problem) else withheld(self.snapshot.commit)
        if not isinstance(result, Problem):
            self.snapshot.objects.update(result)

    def _blobs_arrived(self, batch: list[SourceReading[Location]], wanted: set[str], result: Objects | Problem) -> None:
        self.busy = False
        if not isinstance(result, Problem):
            self.snapshot.objects.update(result)
            if wanted <= result.keys():
                return
            result = withheld(self.snapshot.commit)
        if result.code == "limit-exceeded" and len(batch) > 1:
            self._one_at_a_time = True
        else:
            self.fail(result, len(batch))

    def fail(self, problem: Problem, count: int) -> None:
        """Give up on the first `count` waiting readings."""
        failed, self.waiting = self.waiting[:count], self.waiting[count:]
        for reading in failed:
            reading.then(problem)

    def save(self) -> None:
        """Keep what would let a later run derive the same content with no request."""
        snapshot = self.snapshot
        if snapshot.proof.keys() - self._stored_proof.keys():
            self._store.save_proof(snapshot.commit, dump_proof(self._stored_proof | snapshot.proof))
        if snapshot.digests and not snapshot.digests.items() <= self._known_digests().items():
            self._store.index.set(f"blobs {snapshot.commit}", self._known_digests() | snapshot.digests)


def _key(reading: SourceReading[Location]) -> _Key:
    return reading.address.path, reading.is_tree, reading.whole, reading.max_files


def withheld(commit: str) -> Problem:
    message = f"the server did not send all of commit {commit}"
    return Problem("unknown-ref", message, hint="check that the commit is still there, or pass --cache-from")
