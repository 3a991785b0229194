"""Which agents a `.fullsend` directory has. Every command finds them here."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from resolver.agents.config import BUILT_IN_AGENTS, Config
from resolver.agents.config_rules import check_agents
from resolver.manifest.entries import Origin, Setting
from resolver.manifest.workspace import Workspace
from resolver.problems import Position, Problem, SendlockError, did_you_mean, error

_ROLES = {
    "code": {"coder"},
    "fix": {"coder", "fix"},
    "retro": {"retro", "fullsend"},
    "prioritize": {"prioritize", "fullsend"},
}
"""The roles that let a built-in agent run, where that is not just the role of its own name."""


class Roster(NamedTuple):
    sources: dict[str, Setting[str]]
    """The harness of each agent that can be locked, by name, sorted."""
    built_in: tuple[str, ...]
    """Enabled agents that fullsend looks up at run time, so that no lock covers them."""
    unpinned: tuple[str, ...]
    """The `built_in` agents that can run, since `roles:` admits them."""
    disabled: dict[str, Position]
    warnings: dict[str, Problem]

    @classmethod
    def of(cls, workspace: Workspace, config: Config) -> Roster:
        """Find the agents in `harness/` and in the config. A source in the config wins over a file of that name."""
        entries = config.in_force
        found: dict[str, Setting[str]] = {}
        warnings = {}
        for file in workspace.names("harness"):
            stem, _, ending = file.rpartition(".")
            entry, at = entries.get(stem.lower()), Position(workspace.label(f"harness/{file}"))
            if ending not in ("yaml", "yml") or (entry and entry.source and entry.enabled is not False):
                continue
            if stem in found:
                message = f"both {stem}.yaml and {stem}.yml exist; {stem}.yaml is used"
                warnings[stem] = Problem("shadowed-harness", message, at, "delete one of them", "warning")
            found.setdefault(stem, Setting(f"harness/{file}", at, Origin("")))
        found |= {entry.name: entry.source for entry in entries.values() if entry.source and entry.enabled is not False}
        disabled = {name: entry.at for name, entry in entries.items() if entry.enabled is False}
        unsourced = (name for name in BUILT_IN_AGENTS if name not in entries or not entries[name].source)
        built_in = tuple(name for name in unsourced if name not in disabled)
        roles = _roles_of(config)
        unpinned = tuple(name for name in built_in if not roles or roles & _ROLES.get(name, {name}))
        return cls(dict(sorted(found.items())), built_in, unpinned, disabled, warnings)

    def find(self, name: str) -> str | None:
        """Return `name` in the agent's own letter case, or None if there is no such agent."""
        return (
            name if name in self.sources else next((own for own in self.sources if own.lower() == name.lower()), None)
        )

    def select(self, names: Sequence[str]) -> list[str]:
        """Return the named agents, or all if none is named. A built-in agent with no source is skipped."""
        for name in names:
            if self.find(name) or name.lower() in self.built_in:
                continue
            if at := self.disabled.get(name.lower()):
                raise error(
                    "agent-disabled",
                    f'agent "{name}" is explicitly disabled in config',
                    at,
                    hint="remove `enabled: false`",
                )
            hint = did_you_mean(name, self.sources, f"add harness/{name}.yaml, or run `sendlock agent add`")
            raise error("unknown-agent", f'agent "{name}" not found in local harness directory or config', hint=hint)
        return sorted({own for name in names if (own := self.find(name))}) if names else list(self.sources)

    def notes(self, config: Config, names: Sequence[str]) -> Iterator[Problem]:
        """Yield the warnings and notes about the named agents, or about all, that need no resolving."""
        entries = config.in_force
        asked = [name.lower() for name in names] or entries
        yield from () if names else check_agents(config)
        yield from (self.warnings[name] for name in self.select(names) if name in self.warnings)
        for name in self.built_in:
            if name in asked and not self.find(name):
                yield built_in_note(name, entries[name].at if name in entries else None)


def _roles_of(config: Config) -> set[str]:
    """Return the config's roles. The workflow runs every agent if it finds none, or cannot read them."""
    with suppress(SendlockError):
        defaults = config.field("defaults")
        roles = defaults.mapping()["roles"] if defaults else config.field("roles")
        return set(roles.texts() if roles else ())
    return set()


def built_in_note(name: str, at: Position | None = None) -> Problem:
    message = f"the built-in agent {name} has no source, so it cannot be locked"
    hint = f"register it with `sendlock init` or `sendlock pin {name} --to REF`, or give it `enabled: false`"
    return Problem("built-in-agent", message, at, hint, "note")
