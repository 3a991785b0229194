"""`skills add` and `skills remove`: edit the manifest, lock and install, together or not at all."""

import os
from collections.abc import Callable, Sequence
from typing import NamedTuple

from resolver.access.changes import AccessChange, shown_once
from resolver.access.entries import package_access
from resolver.authoring.skills_choice import Wishes
from resolver.authoring.skills_edits import Edit, SkillSetEditor
from resolver.checks.additions import check_additions
from resolver.files import ensure_folder
from resolver.installer.install import Options, holding_scope, install_manifest
from resolver.installer.places import InstallScope, checked_targets, label_of
from resolver.installer.report import InstallReport
from resolver.outputs.file_trees import checkout_of
from resolver.problems import error
from resolver.project import SKILLS_MANIFEST, Project, as_names, no_personal_manifest, user_folder


class SkillsReport(NamedTuple):
    manifest: str
    edits: tuple[Edit, ...]
    install: InstallReport
    access: tuple[AccessChange, ...] = ()
    """What the added skills and subagents, and their dependencies, may do."""


def skills_add(
    project: Project,
    sources: Sequence[str],
    *,
    targets: Sequence[str] = (),
    subagent: bool = False,
    skills: Sequence[str] = (),
    plugin: Sequence[str] = (),
    exclude: Sequence[str] = (),
    alias: str = "",
    full_depth: bool = False,
    user: bool = False,
    force: bool = False,
    dry_run: bool = False,
) -> SkillsReport:
    """List these sources in the manifest, which is created if need be. A local path starts at the working directory.

    A source that is listed already gets its new version, and a local skill replaces the entry of the same name.
    A Markdown file is a subagent, as is every source with `subagent`. A repository or folder stands for all that
    it publishes, less `exclude`, and with `full_depth` for its other skills too. `skills` chooses by name instead, and
    `alias` renames the one that is added. `targets` are added to the manifest's. `force` holds for these sources
    alone. `plugin` names one or more plugins of a marketplace or folder, which are added whole. Raises SendlockError.
    """
    chosen = [] if "*" in _several(skills) else _several(skills)
    wishes = Wishes(chosen, _several(exclude), alias, subagent, full_depth, _several(plugin or ()))
    wishes.check(_several(sources))
    user = user or project.is_personal
    folder = user_folder() if user else project.skills_dir or checkout_of(project.fullsend_dir or os.getcwd())
    names = checked_targets(targets, folder)

    def change(editor: SkillSetEditor) -> list[Edit]:
        editor.add_targets(names)
        return editor.add(_several(sources), wishes)

    if not dry_run:
        ensure_folder(folder)
    options = Options(force=force, dry_run=dry_run, check=check_additions)
    report = _edit(project, InstallScope.of_manifest(folder, user=user), options, change)
    is_new = any(edit.action != "kept" for edit in report.edits)
    return report._replace(access=shown_once(package_access(report.install.brought if is_new else ())))


def skills_remove(
    project: Project, names: Sequence[str], *, user: bool = False, force: bool = False, dry_run: bool = False
) -> SkillsReport:
    """Drop these entries, given by name or by source, with all that only they needed.

    One member of a pattern is added to its `exclude:`. Raises SendlockError.
    """
    user = user or project.is_personal
    folder = user_folder() if user else project.skills_dir
    if not folder or not os.path.isfile(os.path.join(folder, SKILLS_MANIFEST)):
        if user:
            raise no_personal_manifest()
        hint = "for your own skills, pass --user"
        raise error("no-project", "there is no sendlock.yaml here or above", hint=hint)
    scope, options = (
        InstallScope.of_manifest(folder, user=user),
        Options(force=force, dry_run=dry_run, enforcement="new"),
    )
    return _edit(
        project, scope, options, lambda editor: [edit for name in _several(names) for edit in editor.remove(name)]
    )


def _several(texts: Sequence[str]) -> list[str]:
    return list(dict.fromkeys(as_names(texts)))


def _edit(
    project: Project, scope: InstallScope, options: Options, change: Callable[[SkillSetEditor], list[Edit]]
) -> SkillsReport:
    path = os.path.join(scope.base, SKILLS_MANIFEST)
    with holding_scope(project, scope) as context:
        editor = SkillSetEditor(scope.base, context.origins, absolute_paths=scope.is_personal)
        edits = change(editor)
        files = {path: editor.data} if editor.has_changed else {}
        report = install_manifest(project, scope, options._replace(forced=editor.named), files)
    return SkillsReport(label_of(path), tuple(edits), report._replace(warnings=(*editor.remarks, *report.warnings)))
