"""`classify`: whether an agent is one of fullsend's defaults, by its `base:` lineage and the fields that it changes."""

import os
import re
from collections.abc import Iterator, Sequence
from operator import attrgetter
from typing import Literal, NamedTuple

from resolver.arguments import as_names
from resolver.checks.modifications import Effect, Modification, config_changes, harness_changes, repository_changes
from resolver.manifest.config import BUILT_IN_AGENTS
from resolver.manifest.harness import Layer
from resolver.manifest.urls import host_of, locate
from resolver.pipeline.agents import AgentsRun
from resolver.pipeline.request import Request
from resolver.pipeline.running import agents_run, runnable
from resolver.problems import Problem, distinct
from resolver.project import Project
from resolver.sources.trust import LOCKED

AgentKind = Literal["default", "configured-default", "custom-on-default", "custom-from-scratch"]

_DEFAULT_HARNESS_FOLDERS = {
    "fullsend-ai/agents": "harness",
    "fullsend-ai/fullsend": "internal/scaffold/fullsend-repo/harness",
}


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
    with agents_run(project, LOCKED, Request(names)) as run:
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


def _classify(run: AgentsRun, name: str, shared: Sequence[Modification]) -> Classified:
    layers = run.agents[name].layers if name in run.agents else []
    lineage = tuple(layer.file for layer in layers)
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
