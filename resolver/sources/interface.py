"""What every kind of source does: name the versions, list a tree, give the bytes and give the proof.

The steps that add a kind are in docs/architecture.md.
"""

from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple, Protocol

from resolver.content import MAX_TREE_FILES, Content, Gap
from resolver.manifest.allowlist import AllowList
from resolver.problems import Problem
from resolver.sources.git.objects import Objects

Answer = Content | Problem

type Then[T] = Callable[[T | Problem], None]
"""The callback that takes a result or its failure. It is called once, on the thread that owns the run."""


class TreeEntry(NamedTuple):
    mode: int
    id: str

    @property
    def is_submodule(self) -> bool:
        return self.mode == 0o160000


class Listing(Protocol):
    """The folders of one version of a source."""

    def entries(self, path: str) -> Mapping[str, TreeEntry]:
        """Return what a folder holds, by name. Raises SendlockError if there is no such folder."""

    def add_to_proof(self, paths: Iterable[str]) -> None:
        """Keep files that were read with the proof, since no locked content will give them back."""


class SourceReading[A](NamedTuple):
    """A request for the file or folder at an address."""

    address: A
    is_tree: bool
    allowed: AllowList
    guess: Callable[[], Content | None]
    """Gives bytes from disk that may be the right ones. A source uses them only if it can prove them."""
    then: Then[Content]
    whole: bool = False
    """Whether symlinks, Git LFS pointers and submodules give way to what they stand for."""
    depth: int = 0
    """How many submodules led to the address."""
    max_files: int = MAX_TREE_FILES


class Source[A](Protocol):
    """Serves all addresses of the type `A` in one run. No method waits for an origin: `Origins.step` does.

    `commit` is the one that the address's ref has in this project. It is empty for a source with no history.
    """

    def versions(self, address: A, allowed: AllowList, then: Then[Mapping[str, str]]) -> None:
        """Name the versions that the address can be asked for at, each with the id of what it stands for."""

    def list_tree[T](
        self, address: A, commit: str, allowed: AllowList, look: Callable[[Listing], T | Problem], then: Then[T]
    ) -> None:
        """Give what `look` finds in the source's folders. It may be called again once more of them have arrived."""

    def read(self, reading: SourceReading[A], commit: str) -> None:
        """Give the bytes at the reading's address."""

    def gaps(self, address: A, content: Content) -> tuple[Gap, ...]:
        """Return what content from a cache lacks, as far as the store shows with no request."""
        return ()

    def proofs(self) -> Mapping[str, Objects]:
        """Return, by commit, the objects that tie the bytes read in this run to their addresses."""
