"""What each agent's last resolution read, so that only those reached by a change are resolved again.

A memo holds fingerprints, never content. At most it says that the section already in the lock is still right, so a
forged one can put nothing into a lock.
"""

from collections.abc import Mapping
from typing import Any

from lockfiles.digests import file_digest
from lockfiles.model import Section
from resolver import __version__
from resolver.graph.agent import Agent, Target
from resolver.manifest.workspace import Workspace
from resolver.problems import Problem
from resolver.store.index import Index


def fingerprint(value: object) -> str:
    return file_digest(ascii(value).encode())


class Memos:
    def __init__(self, index: Index, workspace: Workspace) -> None:
        self._index = index
        self._workspace = workspace
        self._key = f"agents {(__version__, workspace.folder, workspace.label(''))!a}"
        row = index.get(self._key)
        self._shared = row.get("shared") if isinstance(row.get("shared"), dict) else {}
        self._agents: dict[str, Any] = row["agents"] if isinstance(row.get("agents"), dict) else {}

    def forget_unless(self, shared: Mapping[str, str]) -> str | None:
        """Drop all memos if something that every agent depends on changed, and name it."""
        changed = next(
            (what for what in shared if self._agents and (self._shared or {}).get(what) != shared[what]), None
        )
        if changed:
            self._agents = {}
        return changed

    def why_redo(self, target: Target, section: Section | None, piece: str | None) -> str | None:
        """None if the agent's section and its piece of `lock.yaml` still follow from its files."""
        memo = self._agents.get(target.name)
        try:
            facts = _facts(target, section, piece)
            if changed := next((what for what in facts if memo["facts"][what] != facts[what]), None):  # type: ignore[index]
                return f"{changed} changed"
            self.warnings(target.name)
            changed = self._workspace.changed(memo["reads"])  # type: ignore[index]
            return changed and f"{changed} changed"
        except (TypeError, LookupError, ValueError, AttributeError):
            return "there is no record of an earlier run"

    def warnings(self, name: str) -> list[Problem]:
        return [Problem.from_row(row) for row in self._agents[name]["warnings"]]

    def record(self, agent: Agent, section: Section | None, piece: str | None) -> None:
        facts = _facts(agent.target, section, piece)
        self._agents[agent.target.name] = {"facts": facts, "reads": agent.workspace.reads, "warnings": agent.problems}

    def save(self, shared: Mapping[str, str], names: Mapping[str, object]) -> None:
        agents = {name: memo for name, memo in self._agents.items() if name in names}
        self._index.set(self._key, {"shared": shared, "agents": agents})


def _facts(target: Target, section: Section | None, piece: str | None) -> dict[str, str]:
    return {
        "its source": target.source.value,
        "its forge or limits": str(tuple(target.scope)) if section else "",
        "its section of the lock": fingerprint(section),
        "its entry in lock.yaml": file_digest((piece or "").encode()),
    }
