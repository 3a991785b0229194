"""One manifest's trip through the pipeline, whichever kind it is."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping

from lockfiles import native
from lockfiles.changes import Change, compare
from lockfiles.model import Lock
from resolver.graph.wants import Want
from resolver.manifest.allowlist import AllowList
from resolver.manifest.workspace import Workspace
from resolver.problems import Position, Problem, Problems, distinct
from resolver.request import LockReport, Request
from resolver.sources.fetcher import Supply
from resolver.sources.origins import Origins
from resolver.sources.trust import Pins, Trust
from resolver.store.locks import read_lock_sides

_HOW_STALE = {
    "added": "is not in the lock",
    "removed": "is locked but no longer needs to be",
    "updated": "differs from the lock",
}


class Run(ABC):
    """Construction reads the manifest and the lock, and raises SendlockError if either is unreadable.

    `resolve` then works out `after` and gathers `problems`. Nothing in the project is written until a command asks.
    """

    allowed: AllowList
    supply: Supply

    def __init__(self, workspace: Workspace, origins: Origins | None, trust: Trust, request: Request) -> None:
        self.workspace = workspace
        self.origins = origins
        self.trust = trust
        self.request = request
        self.problems = Problems()
        self.redone: dict[str, str] = {}
        sides = read_lock_sides(workspace, merge=request.merge)
        self.before = self.after = sides[0]
        self.pins = Pins.of(section for side in sides for section in side.sections)
        self._is_conflicted = len(sides) > 1

    @abstractmethod
    def knows(self, name: str) -> bool:
        """Whether the manifest has an agent or skill of that name."""

    @abstractmethod
    def resolve(self) -> None: ...

    @abstractmethod
    def fill(self) -> int:
        """Bring the project's cache up to date, and return how many entries that took."""

    @abstractmethod
    def check_rendered(self) -> Iterator[Problem]:
        """Whatever else the project commits must agree with `after`."""

    def prefetch(self) -> None:
        """Ask for all that is locked at once, so that no request waits to learn of the next."""
        if not self.request.names:
            self.supply.request(Want(*key) for key in sorted(self.pins.resources) if self.allowed.allows(key[0]))

    def requested(self) -> Lock:
        """The part of `after` that this run vouches for."""
        return self.after

    def changes(self) -> tuple[Change, ...]:
        return compare(self.before, self.after)

    def staleness(self) -> Iterator[Problem]:
        """An error for each section that the manifests would lock differently."""
        for change in self.changes():
            message = f"{change.section.title} {_HOW_STALE[change.action]}"
            at = Position(self.workspace.label(native.FILE_NAME), 0, ".".join(change.section.key))
            yield Problem("stale-lock", message, at, _remedy(change, self.trust), details=tuple(change.details()))

    def files(self) -> Mapping[str, bytes | None]:
        """The locks that must change, by name. A project with nothing remote has none."""
        if self.after == self.before and not self._is_conflicted:
            return {}
        return {native.FILE_NAME: native.dumps(self.after).encode() if self.after.sections else None}

    def remember(self) -> None:  # noqa: B027
        """Called once the locks are written."""

    def report(self) -> LockReport:
        return LockReport(
            len(self.after.sections),
            len(self.after.resources()),
            self.changes(),
            redone=self.redone,
            warnings=distinct(self.problems),
        )


def _remedy(change: Change, trust: Trust) -> str:
    """A plain `lock` keeps the recorded limits, and the digests, commits and modes of what is locked."""
    if change.before and change.after and change.before.scope != change.after.scope:
        return "drop --check to record this forge or limit, or drop the flag to check the lock as it is"
    locked = {old.url: (old.sha256, old.commit, old.executable) for old in change.removed}
    derived = {new.url: (new.sha256, new.commit, new.executable) for new in change.added if new.url in locked}
    return (
        "run `sendlock lock`" if trust.digests or derived.items() <= locked.items() else "run `sendlock lock --update`"
    )
