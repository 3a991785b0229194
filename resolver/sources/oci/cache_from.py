"""The `--cache-from` bundles of a run, in order. What is wanted is queued, so that one pull serves it all."""

from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from lockfiles.model import Resource
from resolver.content import Blob, Content
from resolver.problems import Problem, Problems
from resolver.sources.git.commits import CommitReader
from resolver.sources.git.objects import Objects
from resolver.sources.network import Network
from resolver.sources.oci.puller import PulledBlobs, Puller
from resolver.sources.oci.references import tags_for


class _Wanted(NamedTuple):
    digest: str
    is_tree: bool
    found: Callable[[Content], None]
    otherwise: Callable[[], None]


class CacheFrom:
    """The bundles of a run. Each is opened only if those before it fall short. A bad name raises SendlockError."""

    def __init__(self, names: Sequence[str], network: Network, warnings: Problems) -> None:
        self._pulled = PulledBlobs()
        self._pullers = [Puller(name, network, self._pulled, warnings) for name in dict.fromkeys(names)]
        self._warnings = warnings
        self._locks: list[Collection[Resource]] = []
        self._wanted: list[_Wanted] = []

    def expect(self, locked: Collection[Resource]) -> None:
        """Take note of one lock of the run. The locks give the tags to look for."""
        self._locks.append(locked)

    def want(self, digest: str, is_tree: bool, found: Callable[[Content], None], otherwise: Callable[[], None]) -> None:
        self._wanted.append(_Wanted(digest, is_tree, found, otherwise))

    def serve(self, readers: Sequence[CommitReader]) -> bool:
        """Answer the queued wants, or else give the readers git objects. Return whether anything was done."""
        if not self._wanted:
            return self._prove([reader for reader in readers if reader.waiting])
        lacking, self._wanted = self._take_pulled(self._wanted), []
        for puller in self._opened() if lacking else ():
            while puller.pull_content(wanted.digest for wanted in lacking):
                lacking = self._take_pulled(lacking)
            if not lacking:
                break
        if lacking and not any(puller.has_failed for puller in self._pullers) and _INCOMPLETE not in self._warnings:
            self._warnings.append(_INCOMPLETE)
        for wanted in lacking:
            wanted.otherwise()
        return True

    def has_bundle(self) -> bool:
        return any(not puller.has_failed for puller in self._opened())

    def holding(self, commits: Collection[str]) -> set[str]:
        """Return the commits whose proof is in a bundle."""
        lacking = set(commits)
        for puller in self._opened():
            puller.pull_commits(sorted(lacking), "proof")
            if not (lacking := {commit for commit in lacking if commit not in puller.objects(commit)}):
                break
        return set(commits) - lacking

    def proofs(self, commit: str) -> Iterator[Objects]:
        """Yield the objects that each bundle has of a commit."""
        for puller in self._opened():
            puller.pull_commits([commit], "proof")
            yield puller.objects(commit)

    def file_of(self, commit: str, digest: str) -> Blob | None:
        """Return a file that the commit names by its digest, as a Git LFS pointer does."""
        for puller in self._opened():
            puller.pull_commits([commit], "files")
            if blob := self._pulled.blob(digest):
                return blob
        return None

    def _take_pulled(self, wants: Sequence[_Wanted]) -> list[_Wanted]:
        """Answer the wants whose content has been pulled, and return the others."""
        lacking = []
        for wanted in wants:
            if content := self._pulled.content(wanted.digest, wanted.is_tree):
                wanted.found(content)
            else:
                lacking.append(wanted)
        return lacking

    def _prove(self, readers: list[CommitReader]) -> bool:
        """Give the readers the bundles' objects, and return whether any was new. Git's ids check them."""
        known = _count_objects(readers)
        for puller in self._opened() if readers else ():
            puller.pull_commits((reader.snapshot.commit for reader in readers), "proof", "files")
            for reader in readers:
                reader.snapshot.objects.update(puller.objects(reader.snapshot.commit))
            if _count_objects(readers) > known:
                return True
        return False

    def _opened(self) -> Iterator[Puller]:
        for puller in self._pullers:
            puller.open(self._tags)
            yield puller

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
