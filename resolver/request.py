"""What a run is asked to do, and what it reports."""

from collections.abc import Mapping
from typing import NamedTuple

from lockfiles.changes import Change
from lockfiles.model import Scope
from resolver.problems import Problem


class Request(NamedTuple):
    """The entries that a run resolves, and how. A limit left as None keeps what the lock has recorded."""

    names: tuple[str, ...] = ()
    """The agents and skills to resolve, or empty for all."""
    forge: str | None = None
    max_depth: int | None = None
    max_resources: int | None = None
    merge: bool = False
    """Whether to read both sides of a lock that has conflict markers."""
    incremental: bool = False
    """Whether memos may spare agents whose inputs are unchanged."""
    rewritable: tuple[str, ...] = ()
    """The repositories whose branches an update moves even if they have diverged."""
    staying: tuple[str, ...] = ()
    """The skills that keep their commits even if others on the same branch move."""

    def scope(self, recorded: Scope) -> Scope:
        given = {field: value for field in Scope._fields if (value := getattr(self, field)) is not None}
        return recorded._replace(**given)


class LockReport(NamedTuple):
    """What the locks hold after a command, and what the command changed."""

    sections: int
    """How many agents, skills and subagents the locks hold."""
    resources: int
    changes: tuple[Change, ...] = ()
    written: tuple[str, ...] = ()
    """The files that were written or deleted."""
    cached: int = 0
    """How many entries of `.fullsend-cache` were written."""
    redone: Mapping[str, str] = {}
    """The reason that each agent was resolved again, by name."""
    warnings: tuple[Problem, ...] = ()

    def plus(self, other: LockReport) -> LockReport:
        return LockReport(
            self.sections + other.sections,
            self.resources + other.resources,
            self.changes + other.changes,
            self.written + other.written,
            self.cached + other.cached,
            {**self.redone, **other.redone},
            self.warnings + other.warnings,
        )
