"""`classify`: whether an agent is one of fullsend's defaults, by its `base:` lineage and the fields that it changes."""

import os
import re
from collections.abc import Iterator, Sequence
from operator import attrgetter
from typing import Any, Literal, NamedTuple

from resolver.agents.config import BUILT_IN_AGENTS, SETTINGS, Config
from resolver.agents.effective import runnable
from resolver.agents.harness import FILE_FIELDS, Block, Layer
from resolver.agents.inherited import inherited_use
from resolver.agents.run import AgentsRun
from resolver.files import shown
from resolver.manifest.entries import Setting
from resolver.manifest.urls import host_of, is_url, locate, split_pin
from resolver.manifest.workspace import Workspace
from resolver.outputs.file_trees import checkout_of
from resolver.pipeline.context import Context
from resolver.problems import Position, Problem, distinct
from resolver.project import Project, as_names
from resolver.request import Request
from resolver.sources.trust import LOCKED

Effect = Literal["configured", "custom", "undetermined"]

_EXTENSION_POINTS: dict[str, tuple[Effect, str]] = {
    "agent": ("custom", "replaces the system prompt"),
    "pre_script": ("custom", "replaces the pre-script"),
    "post_script": ("custom", "replaces the post-script"),
    "slug": ("custom", "replaces the app identity"),
    "validation_loop": ("custom", "changes the validation loop"),
    "policy": ("configured", "changes the sandbox policy"),
    "env": ("configured", "sets an environment variable"),
    "runner_env": ("configured", "sets an environment variable"),
}


AgentKind = Literal["default", "configured-default", "custom-on-default", "custom-from-scratch"]

_DEFAULT_HARNESS_FOLDERS = {
    "fullsend-ai/agents": "harness",
    "fullsend-ai/fullsend": "internal/scaffold/fullsend-repo/harness",
}


class Modification(NamedTuple):
    field: str
    effect: Effect
    reason: str
    at: Position


class Classified(NamedTuple):
    agent: str
    kind: AgentKind
    default: str = ""
    """The name of the default agent that it starts from."""
    lineage: tuple[str, ...] = ()
    """The agent's own harness file, then each base. Empty for a built-in agent that has no source."""
    modifications: tuple[Modification, ...] = ()

    @property
    def is_custom(self) -> bool:
        return self.kind in ("custom-on-default", "custom-from-scratch")

    def having(self, effect: Effect) -> list[Modification]:
        return sorted((change for change in self.modifications if change.effect == effect), key=attrgetter("at"))


class Classification(NamedTuple):
    agents: tuple[Classified, ...]
    problems: tuple[Problem, ...]
    """An agent that cannot be resolved has its errors here, and is not in `agents`."""

    @property
    def ok(self) -> bool:
        return all(problem.severity != "error" for problem in self.problems)


def classify(project: Project, names: Sequence[str] = (), *, require_default: bool = False) -> Classification:
    """Classify these agents, or all. With `require_default`, each custom one is an error.

    Raises SendlockError for an unknown name, and if the config or the lock cannot be read.
    """
    names = as_names(names)
    with Context(project, only="agents") as context:
        run = context.open_agents(LOCKED, Request(names))
        run.resolve()
    shared = tuple(repository_changes(run.workspace))
    asked = {name.lower() for name in names} or run.roster.built_in
    built_in = [name for name in run.roster.built_in if name in asked and not run.roster.find(name)]
    resolved = [name for name, agent in runnable(run).items() if not agent.problems.failed]
    agents = tuple(_classify(run, name, shared) for name in sorted(built_in + resolved))
    problems = [problem for problem in run.problems if problem.severity == "error"]
    if require_default:
        problems += (problem for agent in agents if agent.is_custom for problem in _custom_agent_errors(run, agent))
    return Classification(agents, distinct(problems))


def harness_changes(ours: Sequence[Layer], default: Sequence[Layer]) -> Iterator[Modification]:
    """Yield what `ours` change in `default`, on any platform or overlay. Both start with their strongest layer."""
    theirs = [block for layer in default for block in layer.blocks()]
    their_values = list(map(_values, theirs))
    settled: set[str] = set()
    for layer in ours:
        for block in layer.blocks():
            for field, setting in _values(block).items():
                inherited = [values[field] for values in their_values if field in values]
                if field not in settled and not _restates(field, setting, inherited):
                    yield _modification(field, setting, inherited)
            yield from _additions(block, theirs)
        settled.update(_values(layer.top))
    if ours and (switch := ours[0].own.get("allow_runtime_fetch")) and switch.value:
        yield _undetermined("allow_runtime_fetch", switch.at)


def config_changes(config: Config, name: str) -> Iterator[Modification]:
    if entry := config.entry(name):
        yield from (_undetermined(key, entry.fields[key].at) for key in SETTINGS if key in entry.fields)
        if not entry.source:
            yield from harness_changes(entry.harnesses, ())
        if entry.subagents:
            yield _undetermined("subagents", entry.at)


def repository_changes(workspace: Workspace) -> Iterator[Modification]:
    """Yield the repository's instructions and skills, which every agent gets with no change to its harness."""
    root = checkout_of(workspace.folder)
    for home, name, reason in (
        (root, "AGENTS.md", "adds project instructions"),
        (workspace.folder, "AGENTS.md", "adds project instructions"),
        (root, ".agents/skills", "adds repository skills"),
        (workspace.folder, "customized/skills", "overrides built-in skills"),
    ):
        path = os.path.join(home, name)
        if os.path.isfile(path) or (os.path.isdir(path) and any(entry[0] != "." for entry in os.listdir(path))):
            yield Modification(name, "configured", reason, Position(shown(path)))


def _values(block: Block) -> dict[str, Setting[Any]]:
    variables = {f"{name}.{key}": setting for name, keys in block.maps.items() for key, setting in keys.items()}
    return {field: setting for field, setting in block.values.items() if field != "validation_loop"} | variables


def _restates(field: str, setting: Setting[Any], inherited: Sequence[Setting[Any]]) -> bool:
    return bool(inherited) and all(_meaning(field, other) == _meaning(field, setting) for other in inherited)


def _meaning(field: str, setting: Setting[Any]) -> object:
    """Return the value to compare across layers. A path is resolved, as it names another file in each layer."""
    if field in FILE_FIELDS and is_url(setting.value):
        return split_pin(setting.value)[0]
    return inherited_use(setting, "file").url if field in FILE_FIELDS else setting.value


def _modification(field: str, setting: Setting[Any], inherited: Sequence[Setting[Any]]) -> Modification:
    if known := _EXTENSION_POINTS.get(field.partition(".")[0]):
        effect, reason = known
    elif field != "image":
        return _undetermined(field, setting.at)
    elif _repository(setting.value) in (_repository(other.value) for other in inherited):
        effect, reason = "configured", "takes another version of the default image"
    else:
        effect, reason = "undetermined", "keeps the agent a default only if it is built on the default image"
    return Modification(field, effect, reason, setting.at)


def _undetermined(field: str, at: Position) -> Modification:
    return Modification(field, "undetermined", "is not among the documented extension points, nor ruled out", at)


def _repository(image: str) -> str:
    return re.sub(r"(:[^/@]*)?(@.*)?$", "", image, count=1)


def _additions(block: Block, theirs: Sequence[Block]) -> Iterator[Modification]:
    for entry in block.skills:
        reason = "overrides files of a skill" if entry.overrides else "adds or replaces a skill"
        yield Modification("skills", "configured", reason, entry.source.at)
    yield from (Modification("plugins", "configured", "adds a plugin", plugin.path.at) for plugin in block.plugins)
    taken = {file.dest.value for other in theirs for file in other.host_files}
    for file in block.host_files:
        if file.dest.value in taken:
            yield Modification("host_files", "undetermined", "replaces one of the default's host files", file.dest.at)
        else:
            yield Modification("host_files", "configured", "adds a host file", file.src.at)
    servers = [server.script for server in block.api_servers]
    for field, items in (
        ("providers", block.providers),
        ("openshell.profiles", block.profiles),
        ("api_servers", servers),
    ):
        yield from (_undetermined(field, item.at) for item in items)


def _classify(run: AgentsRun, name: str, shared: Sequence[Modification]) -> Classified:
    layers = run.agents[name].layers if name in run.agents else []
    lineage = tuple(layer.file for layer in layers if not layer.is_in_config)
    depth = next((depth for depth, layer in enumerate(layers) if _default_named(layer)), None)
    if layers and depth is None:
        return Classified(name, "custom-from-scratch", lineage=lineage)
    changes = (*harness_changes(layers[:depth], layers[depth:]), *config_changes(run.config, name), *shared)
    is_custom = any(change.effect == "custom" for change in changes)
    kind: AgentKind = "custom-on-default" if is_custom else "configured-default" if changes else "default"
    return Classified(name, kind, name if depth is None else _default_named(layers[depth]), lineage, changes)


def _default_named(layer: Layer) -> str:
    """Return the name of the default agent whose harness this layer is, or "". A local copy does not count."""
    location = locate(layer.origin.name) if layer.origin.root else None
    if not location or location.host not in ("github.com", host_of(os.environ.get("GITHUB_SERVER_URL", ""))):
        return ""
    folder = _DEFAULT_HARNESS_FOLDERS.get(location.project.lower())
    match = folder and re.fullmatch(rf"{folder}/({'|'.join(BUILT_IN_AGENTS)})\.yaml", location.path)
    return match[1] if match else ""


def _custom_agent_errors(run: AgentsRun, agent: Classified) -> Iterator[Problem]:
    if not agent.default:
        message = f"agent {agent.agent} is custom: no base: leads to a default agent"
        hint = "inherit from a harness in fullsend-ai/agents"
        yield Problem("custom-agent", message, run.roster.sources[agent.agent].at, hint)
    for change in agent.having("custom"):
        hint = f"remove it, so that the agent inherits it from {agent.default}"
        yield Problem("custom-agent", f"agent {agent.agent} is custom: it {change.reason}", change.at, hint)
