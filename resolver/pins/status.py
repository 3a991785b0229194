"""What is known about a pin, and what the commands that look at pins report."""

from typing import Literal, NamedTuple

from resolver.problems import Position, Problem
from resolver.reports.addresses import SHORT_ID
from resolver.request import LockReport

Status = Literal["current", "outdated", "held", "diverged", "broken", "mismatched", "unversioned", "unchecked"]
"""`held` is as new as its range allows. `diverged` has a target that does not descend from it, and
`broken` one that lacks a file in use. `mismatched` has a hash that is not its commit's."""


class Revision(NamedTuple):
    commit: str = ""
    name: str = ""
    """The tag or branch that stands for the commit, if any."""
    is_branch: bool = False
    is_release: bool = False
    """Whether `name` is a version tag that is no pre-release and does not float."""

    def __str__(self) -> str:
        short = self.commit[:SHORT_ID]
        return f"{self.name}={short}" if self.is_branch and short else self.name or short


NOWHERE = Revision()


class FileChange(NamedTuple):
    path: str
    """The path from the repository's root."""
    action: Literal["added", "removed", "modified"]


class PinStatus(NamedTuple):
    at: Position
    used_by: tuple[str, ...]
    """The agents and skills that the pin is part of."""
    repository: str
    path: str
    status: Status
    current: Revision = NOWHERE
    target: Revision = NOWHERE
    """Where it would move, or has moved. Empty if that could not be found out."""
    newest: str = ""
    """The newest release or the recorded branch's head, if a range, a fork or a release keeps the pin from it."""
    changes: tuple[FileChange, ...] | None = ()
    """How the files in use differ at the target. None if the current commit's files cannot be fetched."""
    image: str = ""
    """For a container image, its name at the target. The revisions then hold digests and tags, and `path` is empty."""


class OutdatedReport(NamedTuple):
    pins: tuple[PinStatus, ...]
    problems: tuple[Problem, ...] = ()
    """An error for whatever could not be checked, and warnings."""


class UpdateReport(NamedTuple):
    pins: tuple[PinStatus, ...]
    """The pins as they stood before the update. Those that were `outdated` have moved."""
    lock: LockReport
    dry_run: bool = False

    @property
    def moved(self) -> tuple[PinStatus, ...]:
        return tuple(pin for pin in self.pins if pin.status == "outdated")


def could_not_check(subject: str, problem: Problem, at: Position) -> Problem:
    return problem._replace(message=f"could not check {subject}: {problem.message}", at=problem.at or at)
