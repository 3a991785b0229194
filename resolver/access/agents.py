"""The facts of an agent, composed from all its layers for one platform and one set of overlays."""

import os
import posixpath
import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from itertools import combinations
from typing import NamedTuple

from resolver.access.documents import Reader, as_text, options_of, read_document, settings, unknown_settings
from resolver.access.facts import Fact, Topic, held_by, stated_in
from resolver.access.folders import plugin_facts, skill_facts
from resolver.access.markdown import prompt_facts
from resolver.access.output_schema import result_facts
from resolver.access.sandbox import policy_facts, profile_facts, provider_facts
from resolver.access.scripts import is_script, outside_scripts, reach_of, script_fact, used_by
from resolver.access.variables import HOST, SANDBOX, env_file_facts, variable
from resolver.agents.compose import merge
from resolver.agents.config import Config
from resolver.agents.effective import settings_of
from resolver.agents.harness import SCRIPTS, Block, HostFile, Overlay, own_file
from resolver.agents.resolve import Agent
from resolver.agents.rules import is_provider_file
from resolver.agents.variants import forges_of
from resolver.files import is_within
from resolver.manifest.allowlist import normalise
from resolver.manifest.urls import last_segment
from resolver.manifest.workspace import Workspace
from resolver.outputs.agent_files import Named, named_in, read_named
from resolver.outputs.file_trees import File, fetched_folder, read_file, read_folder
from resolver.outputs.skill_files import stage_skills
from resolver.problems import Position, Problems, SendlockError
from resolver.store.checkout import Checkout

_READ_ELSEWHERE = ("agent", "policy", *SCRIPTS, "validation_loop", "validation_loop.schema")
_NO_ACCESS = (
    *("doc", "description", "model", "effort", "timeout_minutes", "sandbox_timeout_seconds", "schema_version"),
    *("validation_loop.max_iterations", "validation_loop.feedback_mode"),
)
_DOCUMENTS: dict[str, Reader] = {
    "policy": policy_facts,
    "profile": profile_facts,
    "provider": provider_facts,
    "schema": result_facts,
}
_ONE_PLATFORM = r"""runtime\.forge\s*==\s*["'](\w+)["']"""
_MOST_OVERLAYS_PAIRED = 16


class Situation(NamedTuple):
    """A platform, and the conditions of the overlays that are taken to match on it."""

    forge: str = ""
    conditions: frozenset[str] = frozenset()

    def matches(self, overlay: Overlay) -> bool:
        platform = _platform_of(overlay)
        return platform == self.forge if platform else overlay.when.value in self.conditions


def _platform_of(overlay: Overlay) -> str:
    """Return the platform, if it is all that the overlay asks for. Such an overlay is compared as a `forge:` block."""
    found = re.fullmatch(_ONE_PLATFORM, overlay.when.value)
    return found[1] if found else ""


def situations_of(*agents: Agent) -> list[Situation]:
    """Return the situations in which to compare versions of one agent. The last version's lock limits the platforms.

    No condition is evaluated. Each overlay is taken alone, and with each other one, since the later of two wins.
    """
    overlays = [overlay for agent in agents for layer in agent.layers for overlay in layer.overlays]
    forges = {forge for agent in agents for forge in forges_of(agent.layers)}
    forges.update(filter(None, map(_platform_of, overlays)))
    conditions = sorted({overlay.when.value for overlay in overlays if not _platform_of(overlay)})
    together = combinations(conditions, 2) if len(conditions) <= _MOST_OVERLAYS_PAIRED else [conditions]
    sets = [frozenset(each) for each in ([], *([condition] for condition in conditions), *together)]
    locked = agents[-1].target.scope.forge
    return [Situation(forge, each) for forge in (sorted(forges) if locked == "all" else [locked]) for each in sets]


def agent_facts(agent: Agent, config: Config, situation: Situation) -> set[Fact]:
    own, problems = agent.layers[0], Problems()
    platforms = own_file(agent.layers).forge
    facts = {fact for link in agent.chain for fact in unknown_settings(link.data, link.identity, link.layer.unknown)}
    facts.update(Fact(Topic.ALLOW_LIST, normalise(entry.value) or entry.value) for entry in own.allowed)
    if (entry := config.entry(agent.target.name)) and entry.get("runtime"):
        facts.update(settings("runtime", entry.get("runtime")))
    with problems:
        # An agent that gains a platform is compared with what it had for none.
        variant = agent.variant(
            "" if platforms and situation.forge not in platforms else situation.forge, situation.matches
        )
        harness = merge(variant.harness, settings_of(config, agent.target.name), agent.identify)
        for field, setting in {**harness.values, **own.own}.items():
            facts.update(stated_in(setting.origin.name, _value_facts(field, setting.value)))
        facts.update(_listed_facts(agent, harness), _file_facts(agent, harness))
        for skill in stage_skills(agent, variant, problems):
            facts.update(held_by(f"skill {skill.name}", skill_facts(skill.files, on_host=False)))
    facts.update(Fact(Topic.UNREAD, each.message, effect="either") for each in problems if each.severity == "error")
    return facts


def _value_facts(field: str, value: object) -> Iterator[Fact]:
    match field:
        case "image":
            yield Fact(Topic.IMAGE, value=as_text(value), effect="either")
        case "trigger":
            yield Fact(Topic.TRIGGER, value=as_text(value).strip(), effect="either")
        case "readonly_repo":
            yield from [Fact(Topic.LIMIT, field, effect="restricts")] if value else ()
        case "allow_runtime_fetch":
            yield from [Fact(Topic.SETTING, field, "true")] if value else ()
        case "max_runtime_fetches" if isinstance(value, int):
            yield Fact(Topic.SETTING, field, str(value), "either", rank=value)
        case "agent_input":
            yield Fact(Topic.HOST_FILE, field, as_text(value))
        case "validation_loop.preflight_check":
            yield Fact(Topic.COMMAND, as_text(value), effect="either", via="preflight_check")
        case _ if field not in _READ_ELSEWHERE + _NO_ACCESS:
            yield from settings(field, value)


def _listed_facts(agent: Agent, harness: Block) -> Iterator[Fact]:
    maps = harness.maps
    on_host = {**maps.get("runner_env", {}), **maps.get("env.runner", {})}
    for side, variables in ((HOST, on_host), (SANDBOX, maps.get("env.sandbox", {}))):
        for name, setting in variables.items():
            yield from stated_in(setting.origin.name, [variable(name, setting.value, side)])
    for stage, level in maps.get("privilege_levels", {}).items():
        yield from settings(f"privilege_levels.{stage}", level.value)
    for server in harness.api_servers:
        yield Fact(Topic.SETTING, f"api_servers.{server.name}", f"{server.script.value} on port {server.port}")
        yield from (variable(name, value, f"server {server.name}") for name, value in server.env.items())
    for plugin in harness.plugins:
        name = f"plugin {last_segment(plugin.path.value)}"
        yield from (variable(key, value, name) for key, value in plugin.env.items())
        yield from settings(f"{name} pi.args", list(plugin.pi_args)) if plugin.pi_args else ()
    if bare := [provider.value for provider in harness.providers if not is_provider_file(provider.value)]:
        yield from (Fact(Topic.PROVIDER, name) for name in bare)
        yield from _local_providers(agent.workspace)
    for file in harness.host_files:
        yield from _host_file_facts(agent, file)


def _local_providers(workspace: Workspace) -> Iterator[Fact]:
    """Yield the facts of the project's own providers and profiles, which a provider's bare name brings in."""
    for role in ("provider", "profile"):
        for name in (f"{role}s/{name}" for name in workspace.names(f"{role}s") if name.endswith((".yaml", ".yml"))):
            yield from _document_facts(role, name, read_file(workspace, name, Position(workspace.label(name))))


@lru_cache(maxsize=1 << 10)
def _document_facts(role: str, name: str, file: File) -> tuple[Fact, ...]:
    return read_document(name, file, _DOCUMENTS[role])


def _file_facts(agent: Agent, harness: Block) -> Iterator[Fact]:
    for named in named_in(harness):
        if named.role in ("host_file", "input"):
            continue
        try:
            yield from _named_facts(agent, named)
        except SendlockError as failure:
            # An absent file may be one that fullsend's workflow supplies. Unlike an unreadable one, it hides nothing.
            problem = failure.problems[0]
            is_absent = problem.code == "not-found"
            yield Fact(
                Topic.UNREAD,
                named.setting.value,
                "absent" if is_absent else problem.message,
                "either",
                digest="absent" if is_absent else "",
            )


def _named_facts(agent: Agent, named: Named) -> Iterator[Fact]:
    path, found = named.setting.value, read_named(agent, named)
    if isinstance(found, Mapping):
        yield from held_by(f"plugin {last_segment(path)}", plugin_facts(found, on_host=False))
    elif found is None:
        yield Fact(Topic.UNREAD, path, effect="either")
    elif named.role == "agent":
        yield from prompt_facts(found, is_agent=True)
    elif named.role == "schema":
        # The schema bounds what the agent can ask the host's scripts to do.
        yield script_fact(Topic.LIMIT, "output schema", found, effect="restricts")
        yield from (fact for fact in _document_facts("schema", "schema.json", found) if fact.topic == Topic.RESULT)
    elif named.role in _DOCUMENTS:
        yield from _document_facts(named.role, last_segment(path), found)
    else:
        yield from _script_facts(agent, named, found)


def _script_facts(agent: Agent, named: Named, script: File) -> Iterator[Fact]:
    """Yield a script that the host runs, and the files of its folder that it uses."""
    folder, name = posixpath.split(posixpath.normpath(named.setting.value))
    field = named.setting.at.field
    stage = next((stage for stage in SCRIPTS if field.endswith(stage)), "api_servers")
    yield script_fact(Topic.HOST_SCRIPT, posixpath.join(folder, name), script, stage, "either")
    files: dict[str, File]
    if named.url:
        files = fetched_folder(named.url, agent.contents[named.url])
    elif folder:
        files = read_folder(agent.workspace, folder, named.setting.at, "scripts")
    else:
        beside = (each for each in agent.workspace.names("") if os.path.isfile(agent.workspace.path(each)))
        files = {each: read_file(agent.workspace, each, named.setting.at) for each in beside}
    files[name] = script
    for path in used_by([name], files):
        if path != name:
            yield script_fact(Topic.HOST_SCRIPT, posixpath.join(folder, path), files[path], "helper")
        if path == name or is_script(path, files[path]):
            yield from reach_of(posixpath.join(folder, path), files[path])
            yield from outside_scripts(posixpath.join(folder, path), files[path], files)


def _host_file_facts(agent: Agent, file: HostFile) -> Iterator[Fact]:
    source, dest = file.src.value, file.dest.value
    options = options_of({"expand": True}) if file.expand else ""
    named, found = Named(file.src, "host_file", optional=True), None
    if "${" not in source and (named.url or _is_shared(agent.workspace, source)):
        found = read_named(agent, named)
    if found is None:
        yield Fact(Topic.HOST_FILE, dest, source, options=options)
    elif isinstance(found, Mapping):
        yield from (script_fact(Topic.HOST_FILE, posixpath.join(dest, path), each) for path, each in found.items())
    elif dest.endswith(".env"):
        yield Fact(Topic.HOST_FILE, dest, options=options)
        yield from stated_in(found.label, env_file_facts(dest, found.data))
    else:
        digest = script_fact(Topic.HOST_FILE, dest, found).digest
        yield Fact(Topic.HOST_FILE, dest, effect="either", options=options, digest=digest, file=found.label)


def _is_shared(workspace: Workspace, name: str) -> bool:
    """Whether a local file may be quoted. One that git ignores, or that lies outside the checkout, may hold secrets."""
    if workspace.is_committed or os.path.isabs(name):
        return not os.path.isabs(name)
    path, checkout = os.path.realpath(workspace.path(name)), Checkout.around(os.path.realpath(workspace.folder))
    if not checkout:
        return workspace.real(name) is not None
    return is_within(path, checkout.root) and not checkout.ignored([path])
