"""The plugins that Claude Code's `settings.json` enables."""

import os
import posixpath

from lockfiles.digests import is_commit
from resolver.authoring.importing.records import ForeignPlugin, ForeignProject, read_document, spell_source
from resolver.installer.places import expand_folder
from resolver.manifest.workspace import Workspace
from resolver.skills.plugin_listings import folder_of_marketplace
from resolver.yamltext.fields import Field

_OFFICIAL = {"claude-plugins-official": "anthropics/claude-plugins-official"}
"""The marketplace that Claude Code knows without being told."""


def read_claude_settings(found: ForeignProject) -> None:
    scope = found.scope
    folder = expand_folder("{claude}" if scope.user else ".claude", scope.base)
    if (settings := read_document(Workspace(folder), "settings.json")) is None:
        return
    if not (enabled_plugins := settings.mapping()["enabledPlugins"].mapping()):
        return
    installed = read_document(Workspace(expand_folder("{claude}/plugins", "")), "installed_plugins.json")
    for key, enabled in enabled_plugins.items():
        name, _, marketplace = key.partition("@")
        if marketplace == "skills-dir" or not (enabled.is_list or enabled.flag()):
            continue
        if source := _marketplace_source(marketplace, settings):
            found.plugins.append(_with_record(ForeignPlugin(name, source, enabled.at), key, installed, found.folder))
        else:
            hint = f"its marketplace is in no known repository; run `sendlock skills add SOURCE --plugin {name}`"
            found.leave_out(f"the plugin {key} is", enabled.at, hint)


def _with_record(plugin: ForeignPlugin, key: str, installed: Field | None, folder: str) -> ForeignPlugin:
    """Add what Claude Code has recorded of its install for this folder, or else of the one for all folders."""
    listed = installed.mapping()["plugins"].mapping()[key] if installed else None
    records = [each.mapping() for each in (listed.items() if listed.is_list else [listed])] if listed else []
    for record in sorted(records, key=lambda record: not record["projectPath"].text()):
        path, commit = record["projectPath"].text(), record["gitCommitSha"].text()
        if not path or os.path.realpath(path) == os.path.realpath(folder):
            return plugin._replace(commit=commit if is_commit(commit) else "", version=record["version"].text())
    return plugin


def _marketplace_source(name: str, settings: Field) -> str:
    """Return the source that the settings give a marketplace, or else the one that the user has added it from."""
    known = settings.mapping()["extraKnownMarketplaces"].mapping()[name]
    if not known and (
        added := read_document(Workspace(expand_folder("{claude}/plugins", "")), "known_marketplaces.json")
    ):
        known = added.mapping()[name]
    fields = known.mapping()["source"].mapping()
    kind, ref = fields["source"].text(), fields["ref"].text()
    path = fields["path"].text().replace("\\", "/")
    folder = folder_of_marketplace(path)
    if folder.endswith(".json"):
        return ""  # sendlock reads a marketplace only from `.claude-plugin`.
    if kind in ("directory", "file"):
        return os.path.join(".", os.path.expanduser(folder))
    if kind in ("github", "git") and (repository := fields["repo" if kind == "github" else "url"].text()):
        folder = posixpath.normpath(f"/{folder}").lstrip("/")
        return spell_source(repository, folder, "") + (f"#{ref}" if ref else "")
    return "" if known else _OFFICIAL.get(name, "")
