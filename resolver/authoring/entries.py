"""The registered agents as the commands report them, and the rules for naming one."""

import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

from resolver.agents.config import BUILT_IN_AGENTS, TOP_FILE, Config, Registration, load_config
from resolver.agents.value_rules import SLUG
from resolver.manifest.workspace import Workspace
from resolver.problems import Position, Problem, SendlockError, did_you_mean, error

if TYPE_CHECKING:
    from resolver.request import LockReport

TUNABLE = ("runtime", "model", "effort")
MAX_NAME_LENGTH = 128


class AgentEntry(NamedTuple):
    """An agent's settings, merged across both config files. A setting that is not given is empty."""

    name: str
    source: str = ""
    ref: str = ""
    enabled: bool = True
    runtime: str = ""
    model: str = ""
    effort: str = ""
    subagents: Mapping[str, str | None] = {}
    """None for a persona whose inherited model is cleared."""

    @classmethod
    def of(cls, entry: Registration) -> AgentEntry:
        settings = {key: entry.get(key) for key in ("source", "ref", *TUNABLE)}
        subagents = dict(sorted(entry.subagents.items()))
        return cls(entry.name, enabled=entry.enabled is not False, subagents=subagents, **settings)


class AgentChange(NamedTuple):
    agent: AgentEntry
    lock: LockReport | None
    """None if there was no lock to keep in step."""
    prefixes: tuple[str, ...] = ()
    """The prefixes that the allow-list gained or lost."""
    warnings: tuple[Problem, ...] = ()


def require_config(workspace: Workspace) -> Config:
    config = load_config(workspace)
    if not config.exists:
        hint = 'run `fullsend github setup`, or create the file with the line `version: "1"`'
        raise error("no-config", "there is no config", Position(workspace.label(TOP_FILE)), hint=hint)
    return config


def require_valid_name(name: str, at: Position | None = None, *, hint: str = "choose another name") -> None:
    if not re.fullmatch(r"[\w-]*", name, re.ASCII):
        fault = "contains invalid characters (allowed: a-z, A-Z, 0-9, _, -)"
    elif not re.fullmatch(SLUG, name, re.ASCII):
        fault = "must start with a letter or a digit"
    elif len(name) > MAX_NAME_LENGTH:
        fault = f"is longer than {MAX_NAME_LENGTH} characters"
    else:
        return
    raise error("invalid-name", f'agent name "{name}" {fault}', at, hint=hint)


def require_free_name(config: Config, name: str) -> None:
    if taken := config.entry(name):
        hint = f"choose another name, or run `sendlock agent remove {taken.name}` first"
        raise error("agent-exists", f'agent "{name}" already exists in config', taken.at, hint=hint)


def not_registered(config: Config, name: str, *, built_in_too: bool = False) -> SendlockError:
    hint = did_you_mean(
        name,
        [*config.in_force, *(BUILT_IN_AGENTS if built_in_too else ())],
        "`sendlock agent list` shows the registered agents",
    )
    if name.lower() in BUILT_IN_AGENTS:
        hint = f"to switch off a built-in agent, add `- {{name: {name}, enabled: false}}` under agents:"
    return error("unknown-agent", f'agent "{name}" not found in config', hint=hint)
