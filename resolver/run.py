"""`Run`: what the pipeline asks of a manifest, whether it is a `.fullsend` directory or a `sendlock.yaml`."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Container, Iterator, Mapping
from typing import ClassVar

from lockfiles import native
from lockfiles.changes import Change, compare
from lockfiles.model import Lock, Section
from resolver.graph.wants import Want
from resolver.manifest.allowlist import AllowList
from resolver.manifest.entries import OverriddenFile
from resolver.manifest.workspace import Workspace
from resolver.problems import Position, Problem, Problems, distinct
from resolver.request import LockReport, Request
from resolver.sources.fetcher import Fetcher
from resolver.sources.origins import Origins
from resolver.sources.trust import Pins, Trust
from resolver.store.locks import NativeLock
from resolver.transaction import Transaction

_HOW_STALE = {
    "added": "is not in the lock",
    "removed": "is locked but no longer needs to be",
    "updated": "differs from the lock",
}


class Run(ABC):
    """One manifest being resolved. Construction reads it and its lock, and raises SendlockError if it cannot.

    `resolve` then works out `after` and gathers `problems`. Nothing in the project is written until a command asks.
    """

    MANIFEST: ClassVar[str]
    """The manifest's main file, by which reports name it."""
    OUTPUTS: ClassVar[tuple[str, ...]] = (native.FILE_NAME,)
    """The files that `lock` writes, by path from the manifest's folder."""
    intact: Container[str] = ()
    """The digests whose cached files a stamp has found unchanged since the last `lock`."""
    allowed: AllowList
    fetcher: Fetcher

    def __init__(self, workspace: Workspace, origins: Origins | None, trust: Trust, request: Request) -> None:
        self.workspace = workspace
        self.origins = origins
        self.trust = trust
        self.request = request
        self.problems = Problems()
        self.redone: dict[str, str] = {}
        stored = NativeLock(workspace, merge=request.merge)
        self._sides = stored.sides
        self.before = self.after = stored.sides[0]
        self.pins = Pins.of(section for side in stored.sides for section in side.sections)
        self._stored_texts = stored.texts if request.incremental else {}
        self._kept_texts: dict[Section, str] = {}
        """The stored texts that are known to be just what sendlock would write."""

    @abstractmethod
    def knows(self, name: str) -> bool:
        """Whether the manifest has an agent or skill of that name."""

    @abstractmethod
    def listed_names(self) -> set[str]:
        """Return the names that the manifest gives to its entries, without resolving them."""

    @abstractmethod
    def manifest_texts(self) -> list[bytes]:
        """Return the bytes of the manifest's files, with the layers of whatever has been resolved."""

    def followed_refs(self) -> list[tuple[str, str]]:
        """Return each pinned URL that has a `ref:` beside it, with that ref."""
        return []

    @abstractmethod
    def resolve(self) -> None:
        """Work out the new lock, `after`, and add what is wrong to `problems`."""

    @abstractmethod
    def cached_digests(self) -> set[str]:
        """Return the digests that this manifest's cache holds once it is locked."""

    @abstractmethod
    def references(self) -> list[tuple[str, Position]]:
        """Return the URL of each remote resource, with the position of a field that names it."""

    @abstractmethod
    def overridden_files(self, sections: Collection[Section], problems: Problems) -> set[OverriddenFile]:
        """Return the upstream files that these sections' entries override now. Warnings are added to `problems`."""

    def fill(self) -> int:
        """Bring the cache inside the project up to date, if there is one, and return how many entries that took."""
        return 0

    def stage(self, transaction: Transaction) -> list[str]:
        """Add whatever else is committed with the locks to `transaction`, and return the paths that will change."""
        return []

    def advice(self) -> Iterator[Problem]:
        """Yield the notes that `lock` adds about what it cannot cover."""
        return iter(())

    def check_rendered(self) -> Iterator[Problem]:
        """Yield a problem for each other committed file, such as `lock.yaml`, that disagrees with `after`."""
        return iter(())

    def images(self) -> set[str]:
        """Return the container images that the resolved entries name, on any platform."""
        return set()

    def floating_images(self) -> Iterator[tuple[str, Problem]]:
        """Yield each image of a resolved entry that has no digest, with its warning."""
        return iter(())

    def local_sources(self) -> list[tuple[str, Position]]:
        """Return each local path that the manifest may take from outside its folder, with the line that names it."""
        return []

    def components(self) -> list[tuple[Section, str]]:
        """Return the section of each resolved entry, with its container image or an empty string."""
        return [(section, "") for section in self.after.sections]

    def prefetch(self) -> None:
        """Request every locked resource at once, so that no request waits for the answer to another."""
        if not self.request.names:
            self.fetcher.request(Want(*key) for key in sorted(self.pins.resources) if self.allowed.allows(key[0]))

    def requested(self) -> Lock:
        """Return the sections of `after` that the request names, or all."""
        return self.after

    def changes(self) -> tuple[Change, ...]:
        return compare(self.before, self.after)

    def staleness(self) -> Iterator[Problem]:
        """Yield an error for each section that the manifests would lock differently."""
        for change in self.changes():
            message = f"{change.section.title} {_HOW_STALE[change.action]}"
            at = Position(self.workspace.label(native.FILE_NAME), 0, ".".join(change.section.key))
            yield Problem("stale-lock", message, at, _remedy(change, self.trust), details=tuple(change.details()))

    def files(self) -> Mapping[str, Iterator[bytes] | None]:
        """Return the new bytes of each lock that must change, in pieces, by name. With nothing remote there is none."""
        if self.after == self.before and len(self._sides) == 1:
            return {}
        return {native.FILE_NAME: native.encode(self.after, self._kept_texts) if self.after.sections else None}

    def remember(self) -> None:  # noqa: B027
        """Record what lets the next run skip unchanged entries. It is called once the locks are written."""

    def report(self) -> LockReport:
        return LockReport(
            len(self.after.sections),
            len(self.after.resources()),
            self.changes(),
            redone=self.redone,
            warnings=distinct(self.problems),
        )


def _remedy(change: Change, trust: Trust) -> str:
    """Return the hint for a stale section. A plain `lock` keeps recorded limits, digests, commits and modes."""
    if change.before and change.after and change.before.scope != change.after.scope:
        return "drop --check to record this forge or limit, or drop the flag to check the lock as it is"
    locked = {old.url: (old.sha256, old.commit, old.executable) for old in change.removed}
    derived = {new.url: (new.sha256, new.commit, new.executable) for new in change.added if new.url in locked}
    return (
        "run `sendlock lock`" if trust.digests or derived.items() <= locked.items() else "run `sendlock lock --update`"
    )
