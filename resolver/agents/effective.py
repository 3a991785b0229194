"""One agent as it will run, and its composed harness as a document.

The agent runs on one platform, under the overlays that match, with the config's settings on top.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from lockfiles.model import FORGES
from resolver.agents.compose import applied_blocks, compose, merge
from resolver.agents.conditions import overlay_matcher
from resolver.agents.config import Config
from resolver.agents.harness import Block, Layer, Overlay, Plugin
from resolver.agents.pinned import direct_uses
from resolver.agents.resolve import Agent, Variant
from resolver.agents.roster import built_in_note
from resolver.agents.run import AgentsRun
from resolver.agents.variants import forges_of
from resolver.manifest.entries import Setting
from resolver.problems import Problem, SendlockError, error

_FIRST = ("agent", "role", "slug", "description", "doc", "image", "model", "effort", "trigger", "policy", "skills")


_HARNESS_SETTINGS = ("model", "effort", "trigger")


class Running(NamedTuple):
    agent: Agent
    variant: Variant
    blocks: tuple[Block, ...]
    """The blocks that were merged into the variant's harness, weakest first."""

    def notes(self) -> Iterator[Problem]:
        if not self.variant.forge and (named := platforms_named(self.agent.layers)):
            message = f"no platform was chosen, so what the agent sets for {', '.join(named)} is left out"
            yield Problem("no-platform", message, None, "pass --forge, or set forge: in config.yaml", "note")


def document_of(harness: Block, own: Layer) -> dict[str, Any]:
    """Return the harness as a mapping. `skills` holds only sources, and `own` gives the fields never inherited."""
    members: dict[str, Any] = {
        **harness.values,
        **{name: dict(sorted(keys.items())) for name, keys in harness.maps.items()},
        **own.own,
        "allowed_remote_resources": list(own.allowed),
        "skills": [entry.source for entry in harness.skills],
        "plugins": list(map(_plugin, harness.plugins)),
        "providers": list(harness.providers),
        "openshell.profiles": list(harness.profiles),
        "host_files": [_record(file._asdict(), file.dest) for file in harness.host_files],
        "api_servers": [_record(server._asdict(), server.script) for server in harness.api_servers],
        "validation_loop": None,
    }
    document: dict[str, Any] = {}
    for name in sorted(members, key=lambda name: (_FIRST.index(name) if name in _FIRST else len(_FIRST), name)):
        if members[name]:
            parent, _, key = name.rpartition(".")
            (document.setdefault(parent, {}) if parent else document)[key] = members[name]
    return document


def mapped(document: Any, value_of: Callable[[Setting[Any]], Any]) -> Any:
    """Return a copy of the document with each setting replaced by `value_of(setting)`."""
    if isinstance(document, Setting):
        return value_of(document)
    if isinstance(document, Mapping):
        return {key: mapped(member, value_of) for key, member in document.items()}
    return [mapped(item, value_of) for item in document]


def flattened(document: Any, name: str = "") -> dict[str, Setting[Any]]:
    """Return each setting by its field, such as `env.runner.TOKEN` or `host_files[0].src`."""
    if isinstance(document, Setting):
        return {name: document}
    if isinstance(document, Mapping):
        members = {f"{name}.{key}" if name else key: member for key, member in document.items()}
    else:
        members = {f"{name}[{index}]": item for index, item in enumerate(document)}
    return {field: setting for key, member in members.items() for field, setting in flattened(member, key).items()}


def runnable(run: AgentsRun) -> dict[str, Agent]:
    """Return the named agents, or else all resolved agents except disabled ones and unregistered bases."""
    if run.request.names:
        return run.agents
    bases = {link.layer.origin for agent in run.agents.values() for link in agent.chain[1:]}
    registered = {name for name, entry in run.config.in_force.items() if entry.source}
    return {
        name: agent
        for name, agent in run.agents.items()
        if name.lower() not in run.roster.disabled
        and (name.lower() in registered or bases.isdisjoint(link.layer.origin for link in agent.chain[:1]))
    }


def running(run: AgentsRun, name: str, forge: str | None = None, event: Mapping[str, Any] | None = None) -> Running:
    """Compose a resolved agent as it will run. `forge` defaults to the locked platform, then to the config's."""
    own_name = run.roster.find(name)
    if own_name is None:
        raise SendlockError(built_in_note(name.lower())._replace(severity="error"))
    agent = run.agents[own_name]
    locked = agent.target.scope.forge
    forge = checked_forge(forge) or (configured_forge(run.config) if locked == "all" else locked)
    matches = overlay_matcher(forge, event or {}, run.config)
    variant, settings = variant_of(agent, forge, matches), settings_of(run.config, own_name)
    variant = variant._replace(harness=merge(variant.harness, settings, agent.identify))
    return Running(agent, variant, (*applied_blocks(agent.layers, forge, matches), settings))


def variant_of(agent: Agent, forge: str, matches: Callable[[Overlay], bool]) -> Variant:
    """Compose the agent for `forge`, with a clear error if the lock does not cover that platform."""
    locked = agent.target.scope.forge
    if locked not in ("all", forge):
        message = f"agent {agent.target.name} is locked for {locked} only"
        raise error("forge-not-locked", message, hint=f"run `sendlock lock {agent.target.name} --forge all`")
    if forge not in (covered := forges_of(agent.layers, locked)):
        for use in direct_uses(compose(agent.layers, forge, matches, agent.identify)):
            if use.url not in agent.contents:
                message = f"{use.url} is replaced on every platform that the agent configures, so it is not locked"
                raise error("forge-not-locked", message, use.at, hint=f"pass --forge {covered[-1]}")
    return agent.variant(forge, matches)


def settings_of(config: Config, name: str) -> Block:
    """The harness fields that the agent's entry in the config overrules."""
    entry = config.entry(name)
    return Block({key: entry.fields[key] for key in _HARNESS_SETTINGS if entry and key in entry.fields}, {})


def platforms_named(layers: Sequence[Layer]) -> list[str]:
    """Return the platforms of the agent's own `forge:` blocks, or else all that any block or condition names."""
    if own := next((layer.forge for layer in layers if not layer.is_in_config), None):
        return sorted(own)
    named = {name for layer in layers for name in layer.forge}
    return sorted(named.union(*(platforms_in(overlay) for layer in layers for overlay in layer.overlays)))


def platforms_in(overlay: Overlay) -> list[str]:
    condition = overlay.when.value
    return [name for name in FORGES if name in condition] if "forge" in condition else []


def configured_forge(config: Config) -> str:
    field = config.field("forge")
    if field and field.text() not in FORGES:
        raise error("invalid-value", f'invalid forge "{field.text()}"', field.at, hint=f"use {', '.join(FORGES)}")
    return field.text() if field else ""


def checked_forge(forge: str | None) -> str | None:
    if forge and forge not in FORGES:
        raise error("usage", f'invalid --forge flag "{forge}"', hint=f"use one of {', '.join(FORGES)}")
    return forge or None


def _plugin(plugin: Plugin) -> object:
    pi = None if plugin.pi_args is None else {"args": list(plugin.pi_args)}
    return _record({"path": plugin.path, "env": plugin.env, "pi": pi}, plugin.path) if plugin.env or pi else plugin.path


def _record(members: Mapping[str, Any], beside: Setting[str]) -> dict[str, Setting[Any]]:
    """Return the members that are not empty as settings. A plain value takes the position of `beside`."""
    settings = {
        key: member if isinstance(member, Setting) else beside._replace(value=member) for key, member in members.items()
    }
    return {key: setting for key, setting in settings.items() if setting.value}
