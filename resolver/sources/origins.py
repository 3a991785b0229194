"""Everything outside the project: the store first, then any bundles, then the origins, all repositories at once."""

from collections.abc import Callable, Sequence
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING

from resolver.content import Content
from resolver.manifest.allowlist import AllowList
from resolver.manifest.urls import Location
from resolver.problems import Problem, Problems, SendlockError, distinct
from resolver.project import Project
from resolver.sources.git.commits import Answer, CommitReader, Reading
from resolver.sources.git.snapshot import Incomplete, Snapshot
from resolver.sources.network import Network, download
from resolver.sources.provenance import Provenance
from resolver.sources.workers import Workers
from resolver.store.blobs import Store

if TYPE_CHECKING:
    from resolver.sources.git.remote import Remote
    from resolver.sources.oci.cache_from import Chain


class Origins:
    """Shared by all the manifests of a run. Requests are queued, and `step` gathers them into few round trips.

    Use it as a context manager, from one thread. Answers arrive through callbacks on that thread.
    """

    def __init__(self, project: Project) -> None:
        self.store = Store(project.cache_dir)
        self.network = Network(offline=project.offline)
        self.warnings = Problems()
        self.readers: dict[tuple[str, str], CommitReader] = {}
        self.lacking: dict[str, str] = {}
        """By URL, the code of each failure that is due to being offline."""
        self.bundles = _open_bundles(project, self.network, self.warnings) if project.cache_from else None
        self.provenance = Provenance(self)
        self._progress = project.progress
        self._workers = Workers()
        self._downloads: dict[str, list[Callable[[Answer], None]] | Answer] = {}
        self._stale: dict[CommitReader, None] = {}
        self._asked = self._answered = 0
        self._connected = False

    def __enter__(self) -> Origins:
        return self

    def __exit__(self, kind: object, raised: BaseException | None, traceback: object) -> None:
        try:
            if not isinstance(raised, KeyboardInterrupt):
                self._workers.finish_chores()
                for reader in self.readers.values():
                    reader.save()
        finally:
            self.network.close()
            self.store.close()
        self.warnings += filter(None, [self.store.failure])
        if isinstance(raised, SendlockError):
            # A bundle that could not be used may well be the cause.
            raised.problems = distinct([*self.warnings, *raised.problems, *self._also_lacking(raised)])

    def _also_lacking(self, raised: SendlockError) -> list[Problem]:
        """Resolution stops at a missing harness, but the lock also knows what lies beyond it."""
        reported = [problem for problem in raised.problems if problem.code in self.lacking.values()]
        others = sorted(self.lacking.keys() - {word.rstrip(":") for each in reported for word in each.message.split()})
        if not (reported and others):
            return []
        return [Problem(reported[0].code, "these are missing too", hint=reported[0].hint, details=tuple(others))]

    def ask[T](
        self, location: Location, allowed: AllowList, call: Callable[[Remote], T], then: Callable[[T | Problem], None]
    ) -> None:
        """Put a question to the location's repository, on a worker."""
        try:
            self._submit(partial(call, self.network.remote(location, allowed)), then)
        except SendlockError as failure:
            then(failure.problems[0])

    def ask_all[T](
        self, questions: Sequence[tuple[Location, Callable[[Remote], T]]], allowed: AllowList
    ) -> list[T | Problem]:
        """Put several questions at once, and wait for the answers."""
        answers: dict[int, T | Problem] = {}
        for index, (location, call) in enumerate(questions):
            self.ask(location, allowed, call, partial(answers.__setitem__, index))
        while len(answers) < len(questions):
            self.step()
        return [answers[index] for index in range(len(questions))]

    def reader(self, location: Location, commit: str) -> CommitReader:
        key = location.repository, commit
        if key not in self.readers:
            self.readers[key] = CommitReader(commit, self.store)
        return self.readers[key]

    def inspect[T](self, location: Location, commit: str, look: Callable[[Snapshot], T]) -> T:
        """Look at a commit's trees without asking its origin. Raises Incomplete if the store and bundles lack them."""
        snapshot = self.reader(location, commit).snapshot
        proofs = iter(self.bundles.proofs(commit) if self.bundles else ())
        while True:
            try:
                return look(snapshot)
            except Incomplete:
                if (objects := next(proofs, None)) is None:
                    raise
                snapshot.objects.update(objects)

    def recall(
        self, digest: str, is_tree: bool, then: Callable[[Content], None], otherwise: Callable[[], None]
    ) -> None:
        """Look for locked content in the bundles."""

        def found(content: Content) -> None:
            self._workers.chores.append(partial(self.store.add, content.blobs()))
            then(content)

        if self.bundles:
            self.bundles.want(digest, is_tree, found, otherwise)
        else:
            otherwise()

    def read(self, commit: str, reading: Reading) -> None:
        reader = self.reader(reading.location, commit)
        reader.waiting.append(reading._replace(then=self._counted(reading.then)))
        self._stale[reader] = None

    def download(self, url: str, allowed: AllowList, then: Callable[[Answer], None]) -> None:
        def arrived(answer: Answer) -> None:
            self._downloads[url] = answer
            for callback in callbacks:
                callback(answer)

        known = self._downloads.get(url)
        if isinstance(known, list):
            known.append(then)
        elif known:
            then(known)
        else:
            self._downloads[url] = callbacks = [self._counted(then)]
            try:
                self._submit(partial(download, self.network.http, url, allowed), arrived)
            except SendlockError as failure:
                arrived(failure.problems[0])

    def step(self) -> bool:
        """Make some progress: answer from disk, or else send what is queued and wait. False if nothing is pending."""
        answered = self._answered
        readers = [reader for reader in self._stale if not reader.busy]
        for reader in readers:
            reader.serve()
        if self._answered > answered or (self.bundles and self.bundles.serve(readers)):
            # Those answers may lead to more requests, which can then share a round trip with these.
            return True
        for reader in readers:
            del self._stale[reader]
            if reader.waiting:
                self._send(reader)
        self.provenance.send_expected()
        return self._answered > answered or self._workers.wait()

    def _send(self, reader: CommitReader) -> None:
        first = reader.waiting[0]
        try:
            call, arrived = reader.next_request(self.network.remote(first.location, first.allowed))
        except SendlockError as failure:
            reader.fail(failure.problems[0], len(reader.waiting))
        else:
            self._stale[reader] = None
            self._submit(call, arrived)

    def _submit[T](self, call: Callable[[], T], then: Callable[[T | Problem], None]) -> None:
        if not self._connected:
            self._connected = True
            # These are needed once the first reply is in, so they load while we wait for it.
            self._workers.chores += [partial(import_module, name) for name in ("resolver.sources.git.packs", "tomli_w")]
            self._workers.chores.append(lambda: self.store.index.open())
            self._report()
        self._workers.submit(call, then)

    def _counted(self, then: Callable[[Answer], None]) -> Callable[[Answer], None]:
        def answered(answer: Answer) -> None:
            self._answered += 1
            if isinstance(answer, Content):
                self._workers.chores.append(partial(self.store.add, answer.blobs()))
            self._report()
            then(answer)

        self._asked += 1
        return answered

    def _report(self) -> None:
        if self._progress and self._connected:
            self._progress(self._answered, self._asked)


def _open_bundles(project: Project, network: Network, warnings: Problems) -> Chain:
    from resolver.sources.oci.cache_from import Chain

    return Chain(project.cache_from, network, warnings)
