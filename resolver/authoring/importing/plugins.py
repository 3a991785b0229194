"""Importing the plugins that Claude Code has enabled. One that cannot be locked is left to Claude Code."""

import os
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from resolver.authoring.importing.migration import ImportedSkill, Migration
from resolver.authoring.importing.records import ForeignPlugin, ForeignProject
from resolver.authoring.skills_choice import Wishes
from resolver.authoring.skills_edits import SkillSetEditor
from resolver.installer.install import Options, plan_install
from resolver.manifest.workspace import Workspace
from resolver.pipeline.context import Context
from resolver.problems import Problem, SendlockError, error
from resolver.project import SKILLS_MANIFEST
from resolver.request import Request
from resolver.skills.manifest import load_skillset
from resolver.skills.marketplace import PLUGIN_FILE, json_object
from resolver.skills.sources import DEFAULT_BRANCH, SkillSource, is_local, parse_source
from resolver.sources.trust import LOCKED

_PASSING = ("network", "offline", "not-cached", "invalid-token", "untrusted-certificate", "disk")
"""The failures that say nothing about a plugin, and so stop the import."""


class _Draft(NamedTuple):
    """The manifest with some plugins added, and the source of each at the commit that it is to be locked at."""

    data: bytes
    added: Mapping[ForeignPlugin, SkillSource] = {}
    commits: Mapping[SkillSource, str] = {}


class PluginImport:
    """Adds plugins to the `edits` of a migration, and records them and their problems in it."""

    def __init__(
        self, foreign: ForeignProject, migration: Migration, context: Context, edits: Mapping[str, bytes]
    ) -> None:
        self._foreign = foreign
        self._migration = migration
        self._context = context
        self._edits = dict(edits)
        self._workspace = Workspace(foreign.scope.base)
        self._path = self._workspace.path(SKILLS_MANIFEST)

    def edits(self) -> dict[str, bytes]:
        """Return the migration's edits with the plugins in them. Raises SendlockError."""
        entries = load_skillset(self._workspace).entries
        listed = {entry.source.item.folder_name for entry in entries if entry.source.item.kind == "plugin"}
        plugins = [plugin for plugin in self._foreign.plugins if plugin.name not in listed]
        draft = _Draft(self._edits.get(self._path) or self._workspace.read(SKILLS_MANIFEST) or b"")
        outcome = self._attempt(draft, plugins)
        if isinstance(outcome, Problem):
            # What fails without any plugin is no plugin's fault.
            self._check(draft)
            outcome = self._one_by_one(draft, plugins)
        for plugin, source in outcome.added.items():
            self._report(plugin, source)
        self._migration.commits |= outcome.commits
        return self._edits | {self._path: outcome.data} if outcome.added else self._edits

    def _one_by_one(self, draft: _Draft, plugins: Sequence[ForeignPlugin]) -> _Draft:
        """Add each plugin that can be added. One may need another that comes later, so the rest are tried again."""
        failures: dict[ForeignPlugin, Problem] = {}
        for plugin in plugins:
            outcome = self._attempt(draft, [plugin])
            if isinstance(outcome, Problem) and plugin.commit:
                outcome = self._attempt(draft, [plugin._replace(commit="")])
            if isinstance(outcome, Problem):
                failures[plugin] = outcome
            else:
                draft = outcome
        if 0 < len(failures) < len(plugins):
            return self._one_by_one(draft, list(failures))
        for plugin, cause in failures.items():
            message = f'the plugin "{plugin.name}" is not imported, and stays with Claude Code: {cause.message}'
            self._migration.problems.append(Problem("not-imported", message, plugin.at, cause.hint, "warning"))
        return draft

    def _attempt(self, draft: _Draft, plugins: Sequence[ForeignPlugin]) -> _Draft | Problem:
        """Return the draft with these plugins too, or why that could not be locked and installed."""
        try:
            for plugin in plugins:
                draft = self._with(draft, plugin)
            self._check(draft)
        except SendlockError as failure:
            if any(problem.code in _PASSING for problem in failure.problems):
                raise
            return next(problem for problem in failure.problems if problem.severity == "error")
        return draft

    def _with(self, draft: _Draft, plugin: ForeignPlugin) -> _Draft:
        scope, given = self._foreign.scope, plugin.marketplace
        editor = SkillSetEditor(scope.base, self._context.origins, absolute_paths=scope.is_personal, data=draft.data)
        given = os.path.join(self._foreign.folder, given) if is_local(given) else given
        edit, *_ = editor.add([given], Wishes(plugins=[plugin.name]))
        if edit.action != "added":
            return draft
        editor.ensure_target("claude")
        source, commits = parse_source(edit.source, None, "plugin"), dict(draft.commits)
        if not source.location:
            plugin = plugin._replace(commit="")
        elif plugin.commit and source.is_fixed:
            source = source.at_version(plugin.commit)
            editor.respell(source)
        elif plugin.commit:
            commits[source.at_version(source.version or DEFAULT_BRANCH)] = plugin.commit
        return _Draft(editor.data, {**draft.added, plugin: source}, commits)

    def _check(self, draft: _Draft) -> None:
        """Resolve the draft and plan its install. Raises SendlockError."""
        migration, scope = self._migration, self._foreign.scope
        run = self._context.open_skills(LOCKED, Request(), self._edits | {self._path: draft.data}, folder=scope.base)
        run.start_at({**migration.commits, **draft.commits})
        self._context.resolve(run)
        plan_install(run, scope, Options(adopted=migration.adoption.adopted))
        for plugin, source in draft.added.items():
            file = run.contents[run.skills[source.item].url].files.get(PLUGIN_FILE) if plugin.commit else None
            declared = json_object(file.data).get("version") if file else None
            if declared and plugin.version not in ("", declared):
                message = f"{source.item} has the version {declared} at {plugin.commit}, and not {plugin.version}"
                raise error("unknown-ref", message, hint="have Claude Code install the plugin again")

    def _report(self, plugin: ForeignPlugin, source: SkillSource) -> None:
        migration, name, at = self._migration, plugin.name, plugin.at
        imported = ImportedSkill(name, source.spelling, at.file, "local" if source.is_local else "latest")
        if plugin.commit:
            imported = imported._replace(found_by="commit", commit=plugin.commit)
        elif not source.is_local:
            had = next(each.commit for each in self._foreign.plugins if each.at == at)
            reason = f"Claude Code has recorded the commit {had}, which does not give your version" if had else ""
            message = f'the plugin "{name}" is locked as its marketplace has it now, which may not be what you had'
            hint = "for another version, write it after the `@` in sendlock.yaml"
            details = (reason or "Claude Code has recorded no commit for it",)
            migration.problems.append(Problem("unmatched-skill", message, at, hint, "warning", details=details))
        migration.imported.append(imported)
        message = f'Claude Code still installs its own copy of the plugin "{name}", which is not locked'
        migration.problems.append(Problem("shadowed", message, at, "remove it from `enabledPlugins`", "warning"))
