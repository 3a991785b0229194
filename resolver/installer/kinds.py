"""What differs between the kinds of thing that can be installed.

A kind with folders of its own is a class here and a row in `KINDS`, with its forms and folders in `targets.py`.
Plugins share the folders of skills, and are in `plugins.py`.
"""

import os
from collections.abc import Container, Iterator, Mapping, Sequence
from typing import Protocol

from lockfiles.digests import file_digest
from resolver.content import Content
from resolver.files import HAS_MODES
from resolver.installer.copies import Copy, Mark
from resolver.installer.loading import MARKER, Root, Sighting, objection, skills_in, subagents_in
from resolver.installer.packages import Package, Recipe, recipes_of
from resolver.installer.places import InstallPlace
from resolver.installer.plugins import plugin_advice, plugin_copies, read_plugin
from resolver.installer.targets import Form, Target, Twins
from resolver.manifest.frontmatter import MARKERS, is_valid_identity, with_name
from resolver.manifest.urls import is_url
from resolver.manifest.workspace import Workspace
from resolver.outputs.file_trees import File, checked, read_file
from resolver.outputs.skill_files import frontmatter_in, marker_of, read_skill
from resolver.problems import Problem, Problems
from resolver.skills.marketplace import PLUGIN_FILE
from resolver.skills.plugin_definition import programs_of
from resolver.skills.run import SkillsRun
from resolver.skills.sources import ItemKind
from resolver.store.receipts import ABSENT, Row, original_row


class InstalledKind(Protocol):
    is_folder: bool
    """Whether a copy is a folder with its package's name. Otherwise it is one file, which may be converted."""

    def read(self, package: Package, recipe: Recipe, workspace: Workspace, contents: Mapping[str, Content]) -> Package:
        """Return the package with its files."""

    def copy(self, package: Package, form: Form) -> Copy:
        """Return the package as a folder of that form holds it."""

    def advise(self, package: Package, chosen: Sequence[Target], readers: Sequence[Target]) -> Iterator[Problem]:
        """Warn of what will not work. `readers` are the `chosen` tools, and others that read the same folders."""

    def found_in(self, root: Root, target: Target, passing_over: Container[str]) -> Iterator[Sighting]:
        """Yield the things of this kind that the tool finds in one folder."""

    def twins(self, target: Target) -> Twins:
        """Return which of several namesakes the tool loads."""


class SkillKind:
    is_folder = True
    found_in = staticmethod(skills_in)

    def read(self, package: Package, recipe: Recipe, workspace: Workspace, contents: Mapping[str, Content]) -> Package:
        skill, cover = recipe.skill, recipe.cover
        original, patched = read_skill(workspace, contents, skill.url, skill.at, skill.overrides)
        files, warnings = patched.files, patched.warnings
        if cover:
            _, local = read_skill(workspace, contents, cover.url, cover.at, cover.overrides)
            files, warnings = checked({**files, **local.files}, cover.at), warnings + local.warnings
        if PLUGIN_FILE in files and not skill.is_local and (parts := programs_of({}, files)):
            # With its manifest, Claude Code would load the skill's folder as a plugin.
            files = {path: file for path, file in files.items() if path != PLUGIN_FILE}
            message = f"{package.title} is also a plugin, whose {' and '.join(parts)} are left out"
            hint = "for those, list it under `plugins:` in place of `skills:`, as `skills add --plugin` does"
            warnings += (Problem("plugin-parts", message, skill.at, hint, "note"),)
        if skill.alias:
            files = {path: _renamed(file, skill.alias) if path in MARKERS else file for path, file in files.items()}
        upstream = None if skill.is_local else {path: blob.digest for path, blob in contents[skill.url].files.items()}

        def digest_of(path: str, file: File) -> str:
            if upstream and file is original.get(path):
                return upstream[path]
            return contents[file.label].digest if file.label in contents else file.digest

        marker = marker_of(files) if skill.overrides or cover else None
        declared = frontmatter_in(marker).name if marker else ""
        return package._replace(
            name=declared if is_valid_identity(declared) else skill.name,
            files=files,
            digests={path: digest_of(path, file) for path, file in files.items()},
            upstream=upstream,
            warnings=warnings,
            replaced_marker=marker_of(original) if (cover and not skill.entry) or (skill.alias and upstream) else None,
        )

    def copy(self, package: Package, form: Form) -> Copy:
        name, own = package.name, package.digests
        upstream = own if package.upstream is None else package.upstream
        changed = (path for path in {*own, *upstream} if own.get(path) != upstream.get(path))
        return Copy(
            name,
            package,
            {f"{name}/{path}": file for path, file in package.files.items()},
            {f"{name}/{path}": Mark(own[path], HAS_MODES and file.executable) for path, file in package.files.items()},
            (
                Row(name, "source", package.source),
                *(Row(f"{name}/{path}", "upstream", upstream.get(path, ABSENT)) for path in changed),
                *([original_row(name, package.replaced_marker.data)] if package.replaced_marker else []),
            ),
        )

    def advise(self, package: Package, chosen: Sequence[Target], readers: Sequence[Target]) -> Iterator[Problem]:
        yield from _rejections(package, readers)
        yield from _nested(package, readers)

    def twins(self, target: Target) -> Twins:
        return target.twins


class SubagentKind:
    is_folder = False
    found_in = staticmethod(subagents_in)

    def read(self, package: Package, recipe: Recipe, workspace: Workspace, contents: Mapping[str, Content]) -> Package:
        url = recipe.skill.url
        if recipe.skill.is_local:
            return package._replace(files={"": read_file(workspace, url, package.at)._replace(executable=False)})
        return package._replace(files={"": File(contents[url].data, False, url)}, upstream={"": contents[url].digest})

    def copy(self, package: Package, form: Form) -> Copy:
        from resolver.installer.subagents import convert

        original = package.files[""].data
        name, data = convert(package.name, original, form)
        notes = [Row(name, "source", package.source)]
        if package.upstream is not None and data != original:
            notes.append(original_row(name, original))
        file = package.files[""]._replace(body=data)
        return Copy(name, package, {name: file}, {name: Mark(file_digest(data))}, tuple(notes))

    def advise(self, package: Package, chosen: Sequence[Target], readers: Sequence[Target]) -> Iterator[Problem]:
        from resolver.installer.subagents import carried_limits

        tools: dict[str, list[str]] = {}
        for target in chosen:
            form = target.form_for("subagent")
            if form and (names := _all_of(sorted(carried_limits(package.files[""].data, form).narrowed))):
                tools.setdefault(names, []).append(target.title)
        for names, titles in tools.items():
            change = f"may not use {names} at all, since its rules for that cannot be carried over"
            hint = "if that will not do, list a local copy that is written for that tool, or drop the target"
            yield Problem(
                "limits-changed", f"in {_all_of(titles)}, {package.title} {change}", package.at, hint, "warning"
            )

    def twins(self, target: Target) -> Twins:
        return "first"


KINDS: dict[ItemKind, InstalledKind] = {"skill": SkillKind(), "subagent": SubagentKind()}


def packages_of(run: SkillsRun) -> list[Package]:
    """Make the packages of a resolved run. Raises SendlockError with the problems of them all."""
    problems = Problems()
    packages: dict[str, Package] = {}
    for recipe in recipes_of(run.skills.values()):
        with problems:
            package = pack(recipe, run.workspace, run.contents)
            if (first := packages.setdefault(package.title.lower(), package)) is not package:
                message = f'with overrides applied, both {first.source} and {package.source} are named "{first.name}"'
                problems.append(Problem("duplicate-skill", message, package.at, "give one of them another name"))
    problems.raise_errors()
    return list(packages.values())


def pack(recipe: Recipe, workspace: Workspace, contents: Mapping[str, Content]) -> Package:
    """Make one package. The digests of remote files come from `contents`, so their bytes need not be at hand."""
    skill = recipe.skill
    package = Package(
        skill.name,
        skill.source.item.kind,
        str(skill.source.item),
        skill.at,
        origin=os.path.realpath(workspace.path(skill.url)) if skill.is_local else "",
        inputs=tuple(os.path.realpath(workspace.path(name)) for name in _local_names(recipe)),
    )
    read = read_plugin if package.kind == "plugin" else KINDS[package.kind].read
    return read(package, recipe, workspace, contents)


def advice_on(package: Package, chosen: Sequence[Target], readers: Sequence[Target]) -> Iterator[Problem]:
    if package.kind == "plugin":
        return plugin_advice(package, chosen)
    return KINDS[package.kind].advise(package, chosen, readers)


def copies_for(packages: Sequence[Package], place: InstallPlace) -> list[Copy]:
    """Return the copies that belong in one folder. Raises SendlockError if a plugin has a skill's name."""
    copies = [KINDS[place.kind].copy(package, place.form) for package in packages if package.kind == place.kind]
    plugins = [package for package in packages if package.kind == "plugin" and place.kind == "skill"]
    problems = Problems()
    copies += plugin_copies(plugins, place, {copy.name: copy.package.title for copy in copies}, problems)
    problems.raise_errors()
    return copies


def left_out_of(place: InstallPlace, packages: Sequence[Package]) -> Problems:
    """Return a warning for each plugin's skill that a folder does not get."""
    plugins = [package for package in packages if package.kind == "plugin" and place.kind == "skill"]
    problems = Problems()
    plugin_copies(plugins, place, {each.name: each.title for each in packages if each.kind == "skill"}, problems)
    return problems


def _local_names(recipe: Recipe) -> Iterator[str]:
    for layer in filter(None, (recipe.skill, recipe.cover)):
        yield from [layer.url] if layer.is_local else []
        yield from (value.value for value in layer.overrides.values() if value.value and not is_url(value.value))


def _renamed(marker: File, name: str) -> File:
    return marker._replace(body=with_name(marker.data, name, marker.label))


def _rejections(package: Package, readers: Sequence[Target]) -> Iterator[Problem]:
    if MARKER not in package.files:
        message = f"{package.title} has no file named {MARKER}, so tools may not find it"
        yield Problem("rejected", message, package.at, f"add {MARKER} as an override", "warning")
        return
    front = frontmatter_in(package.files[MARKER])
    objectors: dict[str, list[str]] = {}
    for target in readers:
        if reason := objection(target, package.files[MARKER].data, front):
            objectors.setdefault(reason, []).append(target.title)
    for reason, titles in objectors.items():
        message = f"{_all_of(titles)} will reject {package.title}: {reason}"
        hint = front.flaws[0].hint if front.flaws else f"correct its {MARKER}, or replace that file with an override"
        yield Problem("rejected", message, package.at, hint, "warning")


def _nested(package: Package, targets: Sequence[Target]) -> Iterator[Problem]:
    nested = [path for path in package.files if path.endswith(f"/{MARKER}")]
    if nested and (titles := [target.title for target in targets if target.finds_nested]):
        message = f"{_all_of(titles)} will load {', '.join(nested)} in {package.title} as a skill of its own"
        yield Problem("nested-skill", message, package.at, "if unwanted, remove it with a null override", "warning")


def _all_of(titles: Sequence[str]) -> str:
    return " and ".join(filter(None, (", ".join(titles[:-1]), *titles[-1:])))
