"""A record, or memo, of each agent's inputs, so that only agents whose inputs changed are resolved again.

A memo holds fingerprints, never content: at most it says that the section already in the lock is still right.
"""

from collections.abc import Container, Mapping
from functools import lru_cache
from typing import Any

from lockfiles.digests import file_digest
from lockfiles.model import Resource, Section
from resolver import __version__
from resolver.agents.cache import FullsendCache
from resolver.agents.resolve import Agent, AgentTarget
from resolver.manifest.workspace import Workspace
from resolver.problems import Problem, SendlockError
from resolver.sources.trust import Pins
from resolver.store.stamp import CACHE_DIR, SealedFile


class Memos:
    """The memos of a project's agents. All are dropped if `allow_list` changes or `url_index` loses a key."""

    def __init__(self, store: str, workspace: Workspace, allow_list: object, url_index: Mapping[str, str]) -> None:
        self._workspace = workspace
        self._file = SealedFile(store, f"memos {(__version__, workspace.folder, workspace.label(''))!a}")
        self._shared = _fingerprints({"the allow-list": allow_list})
        # Memos are tied to the project's cache folder, which is made once. They are of no use without it.
        self._witness = workspace.path(f"{CACHE_DIR}/resources")
        row = self._file.load(self._witness) or {}
        agents, keys = row.get("agents", {}), row.get("keys", {})
        lost_key = "url-index.json" if _first_change(url_index, keys) is not None else None
        self._shared_change = (_first_change(row, self._shared) or lost_key) if agents else None
        self._agents: dict[str, Any] = {} if self._shared_change else agents

    def why_redo(self, target: AgentTarget, section: Section | None, piece: str | None) -> str | None:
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

    def record(self, agent: Agent, section: Section | None, piece: str | None) -> None:
        facts = _facts(agent.target, section, piece)
        self._agents[agent.target.name] = {**facts, "reads": agent.workspace.reads, "warnings": agent.problems}

    def save(self, url_index: Mapping[str, str], names: Container[str]) -> None:
        agents = {name: memo for name, memo in self._agents.items() if name in names}
        self._file.save({**self._shared, "keys": url_index, "agents": agents}, self._witness)


def why_unusable(section: Section, pins: Pins, cache: FullsendCache, intact: Container[str]) -> str | None:
    """Return why an unchanged agent must be resolved anyway: its lock is inconsistent, or its cache is damaged.

    The entries with the digests in `intact` are known to be unchanged, and are not read.
    """
    for resource in section.resources:
        if (resource.url, resource.is_tree) not in pins.resources:
            return f"the lock contradicts itself on {resource.url}"
        if resource.sha256 not in intact and not cache.is_intact(resource.sha256, resource.is_tree):
            return f"{resource.url} is missing from the cache, or damaged"
    return None


def _facts(target: AgentTarget, section: Section | None, piece: str | None) -> dict[str, str]:
    return _fingerprints(
        {
            "its source": target.source.value,
            "its harness in the config": target.in_config,
            "its forge or limits": target.scope,
            "its section of the lock": section and (section._replace(resources=()), *map(_digest, section.resources)),
            "its entry in lock.yaml": file_digest((piece or "").encode()),
        }
    )


@lru_cache(maxsize=1 << 14)
def _digest(resource: Resource) -> str:
    """Return a resource's fingerprint. Many sections share one resource."""
    return file_digest(ascii(resource).encode())


def _fingerprints(values: Mapping[str, object]) -> dict[str, str]:
    return {what: file_digest(ascii(value).encode()) for what, value in values.items()}


def _first_change(recorded: Mapping[str, object], facts: Mapping[str, str]) -> str | None:
    return next((what for what in facts if recorded.get(what) != facts[what]), None)
