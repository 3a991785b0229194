"""What each agent's last resolution read, so that only those reached by a change are resolved again.

A memo holds fingerprints, never content. At most it says that the section already in the lock is still right, so a
forged one can put nothing into a lock.
"""

from collections.abc import Container, Mapping
from typing import TYPE_CHECKING, Any

from lockfiles.digests import file_digest
from lockfiles.model import Section
from resolver import __version__
from resolver.graph.agent import Agent, Target
from resolver.manifest.workspace import Workspace
from resolver.problems import Problem, SendlockError

if TYPE_CHECKING:
    from resolver.store.index import Index


class Memos:
    """`shared` holds, by name, the values that every agent depends on. A change to one drops all memos."""

    def __init__(self, index: "Index", workspace: Workspace, shared: Mapping[str, object]) -> None:
        self._index = index
        self._workspace = workspace
        self._key = f"agents {(__version__, workspace.folder, workspace.label(''))!a}"
        row = index.get(self._key)
        agents = row["agents"] if isinstance(row.get("agents"), dict) else {}
        self._shared_change = _first_change(row, _fingerprints(shared)) if agents else None
        self._agents: dict[str, Any] = {} if self._shared_change else agents

    def why_redo(self, target: Target, section: Section | None, piece: str | None) -> str | None:
        """None if the agent's section and its piece of `lock.yaml` still follow from its files."""
        if self._shared_change:
            return f"{self._shared_change} changed"
        try:
            memo = self._agents[target.name]
            self.warnings(target.name)  # Raises if they are malformed.
            change = _first_change(memo, _facts(target, section, piece)) or self._workspace.changed(memo["reads"])
        except (TypeError, LookupError, ValueError, AttributeError, ArithmeticError, OSError, SendlockError):
            return "there is no usable record of an earlier run"
        return None if change is None else f"{change} changed"

    def warnings(self, name: str) -> list[Problem]:
        return [Problem.from_row(row) for row in self._agents[name]["warnings"]]

    def record(self, agent: Agent, section: Section | None, piece: str | None) -> None:
        facts = _facts(agent.target, section, piece)
        self._agents[agent.target.name] = {**facts, "reads": agent.workspace.reads, "warnings": agent.problems}

    def save(self, shared: Mapping[str, object], names: Container[str]) -> None:
        agents = {name: memo for name, memo in self._agents.items() if name in names}
        self._index.set(self._key, {**_fingerprints(shared), "agents": agents})


def _facts(target: Target, section: Section | None, piece: str | None) -> dict[str, str]:
    return _fingerprints(
        {
            "its source": target.source.value,
            "its forge or limits": target.scope,
            "its section of the lock": section,
            "its entry in lock.yaml": file_digest((piece or "").encode()),
        }
    )


def _fingerprints(values: Mapping[str, object]) -> dict[str, str]:
    return {what: file_digest(ascii(value).encode()) for what, value in values.items()}


def _first_change(recorded: Mapping[str, object], facts: Mapping[str, str]) -> str | None:
    return next((what for what in facts if recorded.get(what) != facts[what]), None)
