"""`agent add`, `list`, `set` and `remove`. Each raises SendlockError, and then has written nothing.

Listing reads only the config, so the pipeline loads in the functions that write.
"""

from collections.abc import Mapping
from typing import NamedTuple

from resolver.authoring.entries import AgentChange, AgentEntry, require_config
from resolver.manifest.config_rules import check_registrations
from resolver.manifest.workspace import Workspace
from resolver.problems import Problem, error
from resolver.project import Project


class AgentList(NamedTuple):
    agents: tuple[AgentEntry, ...]
    warnings: tuple[Problem, ...]


def agent_list(project: Project) -> AgentList:
    """The config's entries, disabled ones too. No harness is opened."""
    config = require_config(Workspace(project.require_fullsend_dir()))
    warnings = (problem._replace(severity="warning") for problem in check_registrations(config))
    return AgentList(tuple(map(AgentEntry.of, config.agents)), tuple(warnings))


def agent_add(project: Project, source: str, *, name: str | None = None) -> AgentChange:
    """Register a harness: by its path from the `.fullsend` directory, or by a URL, which is pinned and allowed."""
    from resolver.authoring.registering import add

    return add(project, source, name)


def agent_remove(project: Project, name: str) -> AgentChange:
    """Drop the agent's entry, and its allow-list prefix if nothing else needs that. Its files stay."""
    from resolver.authoring.registering import remove

    return remove(project, name)


def agent_set(
    project: Project,
    name: str,
    *,
    runtime: str | None = None,
    model: str | None = None,
    effort: str | None = None,
    subagents: Mapping[str, str | None] = {},
) -> AgentChange:
    """Change the settings given. An empty string clears one, and None leaves it; for a persona, both clear it."""
    from resolver.authoring.tuning import tune

    given = {"runtime": runtime, "model": model, "effort": effort}
    settings = {key: value for key, value in given.items() if value is not None}
    if not settings and not subagents:
        raise error("usage", "nothing to set", hint="pass --runtime, --model, --effort or --subagent")
    return tune(project, name, settings, subagents)
