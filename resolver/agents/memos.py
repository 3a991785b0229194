"""A record, or memo, of each agent's inputs, so that only agents whose inputs changed are resolved again.

A memo holds fingerprints, never content: at most it says that the section already in the lock is still right.
"""

from collections.abc import Container, Mapping
from typing import Any

from lockfiles.digests import file_digest
from lockfiles.model import Resource
from resolver import __version__
from resolver.agents.cache import FullsendCache
from resolver.agents.resolve import Agent, AgentTarget
from resolver.content import Blob
from resolver.manifest.workspace import Workspace
from resolver.problems import Problem, SendlockError
from resolver.sources.trust import Pins
from resolver.store.stamp import CACHE_DIR, SealedFile


class Memos:
    """The memos of a project's agents. All are dropped if `allow_list` changes or `url_index` loses a key."""

    def __init__(self, store: str, workspace: Workspace, allow_list: object, url_index: Mapping[str, str]) -> None:
        self._workspace = workspace
        self._file = SealedFile(store, f"memos {(__version__, workspace.folder, workspace.label(''))!a}")
        self._shared = {"the allow-list": _fingerprint(allow_list)}
        # Memos are tied to the project's cache folder, which is made once. They are of no use without it.
        self._witness = workspace.path(f"{CACHE_DIR}/resources")
        row = self._file.load(self._witness) or {}
        agents, keys = row.get("agents", {}), row.get("keys", {})
        lost_key = "url-index.json" if _first_change(url_index, keys) is not None else None
        self._shared_change = (_first_change(row, self._shared) or lost_key) if agents else None
        self._agents: dict[str, Any] = {} if self._shared_change else agents

    def why_redo(self, target: AgentTarget, section: str, piece: Blob | None) -> str | None:
        """Return why the agent must be resolved again, or None if its entries in both locks are still right."""
        if self._shared_change:
            return f"{self._shared_change} changed"
        if (memo := self._agents.get(target.name)) is None:
            return "there is no usable record of an earlier run"
        try:
            change = _first_change(memo, _facts(target, section, piece)) or self._workspace.changed(memo["reads"])
        except SendlockError:
            return "one of its files cannot be read"
        return None if change is None else f"{change} changed"

    def warnings(self, name: str) -> list[Problem]:
        return [Problem.from_row(row) for row in self._agents[name]["warnings"]]

    def record(self, agent: Agent, section: str, piece: Blob | None) -> None:
        facts = _facts(agent.target, section, piece)
        self._agents[agent.target.name] = {**facts, "reads": agent.workspace.reads, "warnings": agent.problems}

    def save(self, url_index: Mapping[str, str], names: Container[str]) -> None:
        agents = {name: memo for name, memo in self._agents.items() if name in names}
        self._file.save({**self._shared, "keys": url_index, "agents": agents}, self._witness)


def why_unusable(resource: Resource, pins: Pins, cache: FullsendCache, intact: Container[str]) -> str | None:
    """Return why even an unchanged agent with this resource must be resolved: the lock or the cache is at fault.

    The entries with the digests in `intact` are known to be unchanged, and are not read.
    """
    if (resource.url, resource.is_tree) not in pins.resources:
        return f"the lock contradicts itself on {resource.url}"
    if resource.sha256 not in intact and not cache.is_intact(resource.sha256, resource.is_tree):
        return f"{resource.url} is missing from the cache, or damaged"
    return None


def _facts(target: AgentTarget, section: str, piece: Blob | None) -> dict[str, str]:
    """Return the fingerprints of an agent's target, and of its texts in `sendlock.lock` and `lock.yaml`."""
    return {
        "its source": _fingerprint(target.source.value),
        "its harness in the config": _fingerprint(target.in_config),
        "its forge or limits": ascii(tuple(target.scope)),
        "its section of the lock": file_digest(section.encode()),
        "its entry in lock.yaml": piece.digest if piece else "",
    }


def _fingerprint(value: object) -> str:
    return file_digest(ascii(value).encode())


def _first_change(recorded: Mapping[str, object], facts: Mapping[str, str]) -> str | None:
    return next((what for what in facts if recorded.get(what) != facts[what]), None)
