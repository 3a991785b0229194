"""`config.yaml` laid over `config.base.yaml`: the registered agents and the allow-list."""

import os
import posixpath
from collections.abc import Mapping
from typing import NamedTuple

from resolver.agents.entry_harness import read_entry_harness
from resolver.agents.harness import Layer
from resolver.manifest.entries import Origin, Setting
from resolver.manifest.workspace import Workspace
from resolver.problems import Position, Problems, error
from resolver.yamltext.fields import Field, Fields, UnknownKey

TOP_FILE, BASE_FILE = "config.yaml", "config.base.yaml"
BUILT_IN_AGENTS = ("triage", "code", "review", "fix", "retro", "prioritize")
SETTINGS = ("runtime", "model", "effort", "trigger")
ORG_KEYS = ("dispatch", "repos", "defaults")

_KEYS = (
    *("version", "forge", "runtime", "kill_switch", "roles", "agents", "allowed_remote_resources", "tracker"),
    *("create_issues", "status_notifications", "inference", "models", "mint_url", "keep_history", "authorization"),
    *("artifacts", "trace_context", "poll_schedules", "imports", *ORG_KEYS),
)
_ENTRY_KEYS = ("name", "source", "ref", "enabled", *SETTINGS, "subagents", "harness")


class Registration(NamedTuple):
    """One item of `agents:`."""

    at: Position
    fields: Mapping[str, Setting[str]]
    """The entry's `name`, `source`, `ref` and settings, leaving out empty ones."""
    enabled: bool | None
    """The entry's `enabled`. None if it is not written, which means enabled."""
    subagents: Mapping[str, str | None]
    harnesses: tuple[Layer, ...] = ()
    """The entry's `harness` from each config file, strongest first."""

    def get(self, key: str) -> str:
        return self.fields[key].value if key in self.fields else ""

    @property
    def name(self) -> str:
        return self.get("name") or name_from_source(self.get("source"))

    @property
    def source(self) -> Setting[str] | None:
        return self.fields.get("source")


class ConfigFile(NamedTuple):
    fields: Fields
    """Every known key, for checks and overlays to read what resolving does not need."""
    agents: tuple[Registration, ...]
    allowed: tuple[Setting[str], ...] | None
    unknown: tuple[UnknownKey, ...]


class Config(NamedTuple):
    top: ConfigFile | None
    base: ConfigFile | None
    agents: tuple[Registration, ...]
    """The registered agents, merged across both files."""
    allowed: tuple[Setting[str], ...]
    """The effective allow-list, defaults included."""
    in_force: Mapping[str, Registration]
    """Each agent's last entry, by name in lower case."""

    @property
    def exists(self) -> bool:
        return bool(self.top or self.base)

    def field(self, key: str) -> Field | None:
        """The top file's value for `key`, else the base file's."""
        found = (file.fields[key] for file in (self.top, self.base) if file)
        return next((field for field in found if field and field.plain() != ""), None)

    def entry(self, name: str) -> Registration | None:
        """Return the agent's entry that is in force. Letter case plays no part."""
        return self.in_force.get(name.lower())

    def harnesses_of(self, name: str) -> tuple[Layer, ...]:
        """Return the layers that the config lays over the agent. An entry with no source tunes no local file."""
        entry = self.entry(name)
        return entry.harnesses if entry and entry.source and entry.enabled is not False else ()


def name_from_source(source: str) -> str:
    return posixpath.splitext(source.rsplit("#", 1)[0].rpartition("/")[2])[0]


def default_allowed() -> list[str]:
    repositories = ("fullsend-ai/fullsend", "fullsend-ai/agents")
    prefixes = [f"https://raw.githubusercontent.com/{repository}/" for repository in repositories]
    server = os.environ.get("GITHUB_SERVER_URL", "").rstrip("/")
    if server.startswith("https://") and server.count("/") == 2 and server.lower() != "https://github.com":
        prefixes += [f"{server}/{repository}/raw/" for repository in repositories]
    return prefixes


def load_config(workspace: Workspace) -> Config:
    problems = Problems()
    top = base = None
    with problems:
        top = _read_file(workspace, TOP_FILE)
    with problems:
        is_org_form = top is not None and any(key in top.fields for key in ORG_KEYS)
        base = None if is_org_form else _read_file(workspace, BASE_FILE)
    problems.raise_errors()
    agents = _merge_agents(base.agents if base else (), top.agents if top else ())
    lists = [file.allowed for file in (top, base) if file and file.allowed is not None]
    allowed: dict[str, Setting[str]] = {}
    if not lists or lists[0]:
        at = Position(workspace.label(TOP_FILE), 0, "allowed_remote_resources")
        defaults = tuple(Setting(prefix, at, Origin("")) for prefix in default_allowed())
        for entry in sum((*lists, defaults), ()):
            allowed.setdefault(entry.value, entry)
    return Config(top, base, agents, tuple(allowed.values()), {entry.name.lower(): entry for entry in agents})


def _read_file(workspace: Workspace, name: str) -> ConfigFile | None:
    data = workspace.read(name)
    if data is None:
        return None
    origin, problems = Origin(name), Problems()
    root = Field.parse(data, workspace.label(name))
    fields = root.mapping(_KEYS)
    agents, allowed = [], None
    with problems:
        for item in fields["agents"].items():
            with problems:
                agents.append(_registration(item, origin))
    with problems:
        if listed := fields["allowed_remote_resources"]:
            allowed = tuple(Setting(item.text(), item.at, origin) for item in listed.items())
    problems.raise_errors()
    return ConfigFile(fields, tuple(agents), allowed, tuple(root.unknown))


def _registration(item: Field, origin: Origin) -> Registration:
    if item.is_list:
        raise error(
            "wrong-type", "an agent must be a string or mapping", item.at, hint="write the harness's path or URL"
        )
    if not item.is_mapping:
        return Registration(item.at, {"source": Setting(item.text(), item.at, origin)}, None, {})
    if {"role", "source"} & item.mapping().keys() == {"role"}:
        hint = "give the agent a source, or list the role under roles:"
        raise error("invalid-config", "the entry has the legacy role/name/slug format", item.at, hint=hint)
    members = item.mapping(_ENTRY_KEYS)
    texts = [key for key in members if key in ("name", "source", "ref", *SETTINGS) and members[key].text()]
    entry = Registration(
        item.at,
        fields={key: Setting(members[key].text(), members[key].at, origin) for key in texts},
        enabled=members["enabled"].flag() if members["enabled"] else None,
        subagents={key: value.text() if value else None for key, value in members["subagents"].mapping().items()},
    )
    is_built_in = entry.name.lower() in BUILT_IN_AGENTS
    return entry._replace(harnesses=read_entry_harness(members["harness"], origin, is_built_in=is_built_in))


def _merge_agents(lower: tuple[Registration, ...], upper: tuple[Registration, ...]) -> tuple[Registration, ...]:
    merged = list(lower)
    slots = {entry.name.lower(): slot for slot, entry in enumerate(lower)}
    for entry in upper:
        slot = slots.get(entry.name.lower())
        if slot is None:
            merged.append(entry)
            continue
        under = merged[slot]
        enabled = under.enabled if entry.enabled is None else entry.enabled
        fields, subagents = {**under.fields, **entry.fields}, {**under.subagents, **entry.subagents}
        merged[slot] = Registration(entry.at, fields, enabled, subagents, entry.harnesses + under.harnesses)
    return tuple(merged)
