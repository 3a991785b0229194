"""The `--cache-from` sources of a run, in order. What is wanted is queued, so that one pull serves it all."""

from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from lockfiles.model import Resource
from resolver.content import Content
from resolver.problems import Problem, Problems
from resolver.sources.git.commits import CommitReader
from resolver.sources.git.objects import Objects
from resolver.sources.network import Network
from resolver.sources.oci.puller import Pulled, Source
from resolver.sources.oci.references import tags_for


class _Wanted(NamedTuple):
    digest: str
    is_tree: bool
    found: Callable[[Content], None]
    otherwise: Callable[[], None]


class Chain:
    """A source is opened only if those before it fall short. Raises SendlockError for a name that is no source."""

    def __init__(self, names: Sequence[str], network: Network, warnings: Problems) -> None:
        self._pulled = Pulled()
        self._sources = [Source(name, network, self._pulled, warnings) for name in dict.fromkeys(names)]
        self._warnings = warnings
        self._locks: list[Collection[Resource]] = []
        self._wanted: list[_Wanted] = []

    def expect(self, locked: Collection[Resource]) -> None:
        """Take note of one lock of the run. The locks give the tags to look for."""
        self._locks.append(locked)

    def want(self, digest: str, is_tree: bool, found: Callable[[Content], None], otherwise: Callable[[], None]) -> None:
        self._wanted.append(_Wanted(digest, is_tree, found, otherwise))

    def serve(self, readers: Sequence[CommitReader]) -> bool:
        """Settle all wanted content, and help these readers. False if there was nothing that could be done."""
        if not self._wanted:
            return self._prove([reader for reader in readers if reader.waiting])
        lacking, self._wanted = self._take_pulled(self._wanted), []
        for source in self._opened() if lacking else ():
            while source.pull_content(wanted.digest for wanted in lacking):
                lacking = self._take_pulled(lacking)
            if not lacking:
                break
        if lacking and not any(source.has_failed for source in self._sources) and _INCOMPLETE not in self._warnings:
            self._warnings.append(_INCOMPLETE)
        for wanted in lacking:
            wanted.otherwise()
        return True

    def has_bundle(self) -> bool:
        return any(not source.has_failed for source in self._opened())

    def holding(self, commits: Collection[str]) -> set[str]:
        """Those of `commits` that a bundle has the proof of."""
        lacking = set(commits)
        for source in self._opened():
            source.pull_commits(sorted(lacking), "proof")
            if not (lacking := {commit for commit in lacking if commit not in source.objects(commit)}):
                break
        return set(commits) - lacking

    def proofs(self, commit: str) -> Iterator[Objects]:
        """What each source has of a commit."""
        for source in self._opened():
            source.pull_commits([commit], "proof")
            yield source.objects(commit)

    def _take_pulled(self, wants: Sequence[_Wanted]) -> list[_Wanted]:
        """Returns those that are still lacking."""
        lacking = []
        for wanted in wants:
            if content := self._pulled.content(wanted.digest, wanted.is_tree):
                wanted.found(content)
            else:
                lacking.append(wanted)
        return lacking

    def _prove(self, readers: list[CommitReader]) -> bool:
        """Git's ids check these objects, as they do the origin's."""
        known = _count_objects(readers)
        for source in self._opened() if readers else ():
            source.pull_commits((reader.snapshot.commit for reader in readers), "proof", "files")
            for reader in readers:
                reader.snapshot.objects.update(source.objects(reader.snapshot.commit))
            if _count_objects(readers) > known:
                return True
        return False

    def _opened(self) -> Iterator[Source]:
        for source in self._sources:
            source.open(self._tags)
            yield source

    @cached_property
    def _tags(self) -> list[str]:
        return tags_for(self._locks)


def _count_objects(readers: Sequence[CommitReader]) -> int:
    return sum(len(reader.snapshot.objects) for reader in readers)


_INCOMPLETE = Problem(
    "bundle-incomplete",
    "the bundles do not hold all that is locked",
    hint="`sendlock bundle` writes one that does",
    severity="warning",
)
