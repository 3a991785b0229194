"""The findings and the report that `lint` returns."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from resolver.problems import Position, Problem


class Finding(Problem):
    """A problem that says so if it lies in a pinned file, which the user cannot edit."""

    __slots__ = ()

    @property
    def is_upstream(self) -> bool:
        return is_upstream(self.at)

    def __str__(self) -> str:
        return f"{'upstream: ' if self.is_upstream else ''}{super().__str__()} [{self.code}]"

    def to_json(self) -> dict[str, Any]:
        return super().to_json() | {"upstream": self.is_upstream}


class LintReport(NamedTuple):
    problems: tuple[Finding, ...]
    """The distinct findings, by file and line, with the user's own before upstream's."""
    agents: int = 0
    skills: int = 0
    subagents: int = 0
    """`skills` and `subagents` count what `sendlock.yaml` brings in, dependencies included."""
    strict: bool = False
    entry_points: Mapping[str, Position] = {}
    """For each upstream file with a finding, the line of the user's that brings it in."""
    plugins: int = 0

    def total(self, severity: str) -> int:
        return sum(problem.severity == severity for problem in self.problems)

    @property
    def ok(self) -> bool:
        return not self.total("error") and not (self.strict and self.total("warning"))


def warning(code: str, message: str, at: Position | None, hint: str) -> Problem:
    return Problem(code, message, at, hint, "warning")


def is_upstream(at: Position | None) -> bool:
    return at is not None and at.file.startswith("https://")
