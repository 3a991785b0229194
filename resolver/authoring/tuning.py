"""An agent's settings in the config's top layer."""

from collections.abc import Mapping

from resolver.authoring.draft import drafting
from resolver.authoring.entries import AgentChange, AgentEntry, not_registered
from resolver.manifest.config import BUILT_IN_AGENTS
from resolver.manifest.config_edits import as_mapping, entry_indexes, put
from resolver.manifest.config_lists import AGENTS, entry_at, extend, items, restore
from resolver.manifest.editor import Editor
from resolver.problems import Problem
from resolver.project import Project


def tune(project: Project, name: str, settings: Mapping[str, str], subagents: Mapping[str, str | None]) -> AgentChange:
    with drafting(project) as draft:
        known = draft.config.current().get(name.lower())
        if not known and name.lower() not in BUILT_IN_AGENTS:
            raise not_registered(draft.config, name, built_in_too=True)
        name = known.name if known else name.lower()
        _write_settings(draft.editor, name, settings, subagents)
        entry = draft.drafted_config().current().get(name.lower())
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
