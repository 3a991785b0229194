"""Everything outside the project: the store first, then any bundles, then the origins, all repositories at once."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property, partial
from importlib import import_module
from typing import TYPE_CHECKING, Any

from resolver.content import Content
from resolver.manifest.allowlist import AllowList
from resolver.manifest.urls import Address, Download, Location
from resolver.problems import Problem, Problems, SendlockError
from resolver.project import Project
from resolver.sources.git.objects import Objects
from resolver.sources.git.source import GitSource
from resolver.sources.interface import Answer, Source, Then
from resolver.sources.network import Network, open_network
from resolver.sources.provenance import Provenance
from resolver.store.blobs import Store

if TYPE_CHECKING:
    from resolver.sources.git.protocol import Refs
    from resolver.sources.git.remote import Remote
    from resolver.sources.oci.cache_from import CacheFrom
    from resolver.sources.workers import Workers


class Origins:
    """The sources that all manifests of a run share. Requests are queued, and `step` makes few round trips of them.

    `pipeline.context.Context` opens and closes it. Use it from one thread. Answers arrive through callbacks.
    """

    def __init__(self, project: Project) -> None:
        self.store = Store(project.cache_dir)
        self.network = open_network(offline=project.offline)
        self.warnings = Problems()
        """The list that bundles and registries add their warnings to, until `take_problems` empties it."""
        self._lacking: dict[str, str] = {}
        self.bundles = _open_bundles(project, self.network, self.warnings) if project.cache_from else None
        self.provenance = Provenance(self)
        self._progress = project.progress
        self._git = GitSource(self)
        self._sources: dict[type, Source[Any]] = {Location: self._git}
        self._asked = self._answered = 0
        self._connected = False

    @cached_property
    def _workers(self) -> Workers:
        from resolver.sources.workers import Workers

        return Workers()

    def flush(self) -> None:
        """Write all that was fetched to the store."""
        if "_workers" in self.__dict__:
            self._workers.finish_chores()
        self._git.save()

    def close(self) -> None:
        self.network.close()
        self.store.close()

    def note_lacking(self, url: str, code: str) -> None:
        """Record a resource that could not be had offline, with the code of its problem."""
        self._lacking[url] = code

    def take_problems(self, errors: Sequence[Problem]) -> tuple[tuple[Problem, ...], list[Problem]]:
        """Return a command's warnings, and what it lacked beyond its `errors`. The next command starts with none."""
        taken = (*self.warnings, *filter(None, [self.store.failure])), self._also_lacking(errors)
        self.warnings.clear()
        self._lacking.clear()
        return taken

    def _also_lacking(self, errors: Sequence[Problem]) -> list[Problem]:
        """Report the missing URLs that the error does not name, since resolution stops at a missing harness."""
        reported = [problem for problem in errors if problem.code in self._lacking.values()]
        others = sorted(self._lacking.keys() - {problem.url for problem in reported})
        if not (reported and others):
            return []
        return [Problem(reported[0].code, "these are missing too", hint=reported[0].hint, details=tuple(others))]

    def source[A: Address](self, address: A) -> Source[A]:
        """Return the source that serves this kind of address. A local path has none: the workspace reads it."""
        if type(address) not in self._sources:
            self._sources[type(address)] = self._open_source(address)
        return self._sources[type(address)]

    def _open_source(self, address: Address) -> Source[Any]:
        """Open a source other than git. Most projects use none, so these load on first use."""
        from resolver.sources.downloads import DownloadSource
        from resolver.sources.sites import SiteSource

        return DownloadSource(self) if isinstance(address, Download) else SiteSource(self)

    def proofs(self) -> dict[str, Objects]:
        """Return, by commit, the objects that prove what this run has read."""
        return {commit: objects for source in self._sources.values() for commit, objects in source.proofs().items()}

    def gather[T](self, starts: Sequence[Callable[[Then[T]], None]]) -> list[T | Problem]:
        """Start several requests at once, each with its own callback, and wait for all their answers."""
        answers: dict[int, T | Problem] = {}
        for index, start in enumerate(starts):
            start(partial(answers.__setitem__, index))
        while len(answers) < len(starts):
            self.step()
        return [answers[index] for index in range(len(starts))]

    def versions(self, addresses: Iterable[Address], allowed: AllowList) -> list[Mapping[str, str] | Problem]:
        """Return the versions of each address."""
        return self.gather([partial(self.source(address).versions, address, allowed) for address in addresses])

    def ask[T](self, location: Location, allowed: AllowList, call: Callable[[Remote], T], then: Then[T]) -> None:
        """Put a question to the location's repository, on a worker."""
        try:
            self.submit(partial(call, self.network.remote(location, allowed)), then)
        except SendlockError as failure:
            then(failure.problems[0])

    def ask_all[T](
        self, questions: Sequence[tuple[Location, Callable[[Remote], T]]], allowed: AllowList
    ) -> list[T | Problem]:
        """Put several questions to git repositories at once, and wait for the answers."""
        return self.gather([partial(self.ask, location, allowed, call) for location, call in questions])

    def refs(self, locations: Iterable[Location], allowed: AllowList) -> list[Refs | Problem]:
        """Return the branches and tags of each location's repository."""
        return self.ask_all([(location, lambda remote: remote.refs()) for location in locations], allowed)

    def stock(self, location: Location, commit: str, objects: Objects) -> None:
        """Take git objects that `ask` has brought, so that reading the commit does not fetch them again."""
        self._git.stock(location, commit, objects)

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

    def step(self) -> bool:
        """Make some progress: answer from disk, or else send what is queued and wait. False if nothing is pending."""
        asked, answered = self._asked, self._answered
        readers = self._git.idle_readers()
        for reader in readers:
            reader.serve()
        if (self._asked, self._answered) != (asked, answered) or (self.bundles and self.bundles.serve(readers)):
            # Those answers may lead to more requests, which can then share a round trip with these.
            return True
        for reader in readers:
            self._git.send(reader)
        self.provenance.send_expected()
        return self._answered > answered or self._workers.wait()

    def submit[T](self, call: Callable[[], T], then: Then[T]) -> None:
        """Run a network call on a worker."""
        if not self._connected:
            self._connected = True
            # These are needed once the first reply is in, so they load while we wait for it.
            self._workers.chores += [partial(import_module, name) for name in ("resolver.sources.git.packs", "tomli_w")]
            self._workers.chores.append(lambda: self.store.index.open())
            self._report()
        self._workers.submit(call, then)

    def counted(self, then: Then[Content]) -> Then[Content]:
        """Wrap a reading's callback, so that the reading counts in the progress and its content is stored."""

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


def _open_bundles(project: Project, network: Network, warnings: Problems) -> CacheFrom:
    from resolver.sources.oci.cache_from import CacheFrom

    return CacheFrom(project.cache_from, network, warnings)
