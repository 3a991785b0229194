"""`agent list` and `agent set`. Each raises SendlockError, and then has written nothing."""

from collections.abc import Mapping
from typing import NamedTuple

from resolver.agents.config import BUILT_IN_AGENTS
from resolver.agents.config_edits import AGENTS, as_mapping, entry_at, entry_indexes, extend, items, put, restore
from resolver.agents.config_rules import check_registrations
from resolver.authoring.draft import drafting
from resolver.authoring.entries import AgentChange, AgentEntry, not_registered, require_config
from resolver.manifest.workspace import Workspace
from resolver.problems import Problem, error
from resolver.project import Project
from resolver.yamltext.editor import Editor


class AgentList(NamedTuple):
    agents: tuple[AgentEntry, ...]
    warnings: tuple[Problem, ...]


def agent_list(project: Project) -> AgentList:
    """The config's entries, disabled ones too. No harness is opened."""
    config = require_config(Workspace(project.require_fullsend_dir()))
    warnings = (problem._replace(severity="warning") for problem in check_registrations(config))
    return AgentList(tuple(map(AgentEntry.of, config.agents)), tuple(warnings))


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

    given = {"runtime": runtime, "model": model, "effort": effort}
    settings = {key: value for key, value in given.items() if value is not None}
    if not settings and not subagents:
        raise error("usage", "nothing to set", hint="pass --runtime, --model, --effort or --subagent")
    with drafting(project) as draft:
        known = draft.config.entry(name)
        if not known and name.lower() not in BUILT_IN_AGENTS:
            raise not_registered(draft.config, name, built_in_too=True)
        name = known.name if known else name.lower()
        _write_settings(draft.editor, name, settings, subagents)
        entry = draft.drafted_config().entry(name)
        for key, value in settings.items():
            if not value and entry and (inherited := entry.fields.get(key)):
                message = f'{key} is still "{inherited.value}", which is set here'
                hint = f"clear it there, or pass another value to --{key}"
                draft.warnings.append(Problem("inherited-setting", message, inherited.at, hint, "warning"))
        # Every overlay is locked, whatever the settings that its condition reads.
        draft.commit(affects_lock=False)
    return AgentChange(AgentEntry.of(entry) if entry else AgentEntry(name), None, warnings=tuple(draft.warnings))


def _write_settings(
    editor: Editor, name: str, settings: Mapping[str, str], subagents: Mapping[str, str | None]
) -> None:
    index = entry_indexes(editor).get(name.lower())
    if index is None:
        extend(editor, AGENTS, {"name": name})
        index = max(items(editor, AGENTS))
    for key, value in settings.items():
        put(editor, index, key, value)
    for persona, model in subagents.items():
        as_mapping(editor, index)
        editor.set([AGENTS, index, "subagents", persona], model or None)
    entry = entry_at(editor, index)
    if entry.is_mapping and list(entry.mapping()) == ["name"]:
        # fullsend refuses an entry that is only a name.
        editor.remove([AGENTS, index])
        restore(editor, AGENTS)
