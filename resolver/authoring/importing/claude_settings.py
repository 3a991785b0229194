"""The plugins that Claude Code's `settings.json` enables."""

from resolver.authoring.importing.records import ForeignProject, read_document
from resolver.installer.places import expand_folder
from resolver.manifest.workspace import Workspace


def read_claude_settings(found: ForeignProject) -> None:
    scope = found.scope
    folder = expand_folder("{claude}" if scope.user else ".claude", scope.base)
    if (settings := read_document(Workspace(folder), "settings.json")) is None:
        return
    for key, enabled in settings.mapping()["enabledPlugins"].mapping().items():
        if enabled.is_list or enabled.flag():
            found.leave_out(f"the plugin {key} is", enabled.at, "Claude Code goes on installing it, unlocked")
