"""What `install` reports. An unchanged install loads this module, so it must stay cheap to import."""

from typing import TYPE_CHECKING, Literal, NamedTuple

from resolver.problems import Problem
from resolver.request import LockReport

if TYPE_CHECKING:
    from resolver.installer.packages import Package

Action = Literal["installed", "updated", "removed", "unchanged"]


class Step(NamedTuple):
    action: Action
    path: str
    """The path as messages show it."""
    targets: tuple[str, ...]


class InstallReport(NamedTuple):
    skills: tuple[str, ...]
    subagents: tuple[str, ...]
    steps: tuple[Step, ...]
    """One step for each skill or subagent in each folder."""
    lock: LockReport
    warnings: tuple[Problem, ...]
    brought: tuple[Package, ...] = ()
    """The packages that `skills add` was asked for, with their dependencies."""
    plugins: tuple[str, ...] = ()
