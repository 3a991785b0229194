"""Each skill and subagent as it is to be installed, with overrides applied."""

import os
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from lockfiles.digests import file_digest
from resolver.content import Content
from resolver.manifest.frontmatter import is_valid_identity
from resolver.manifest.urls import is_url
from resolver.manifest.workspace import Workspace
from resolver.outputs.file_trees import File, checked, read_file
from resolver.outputs.skill_files import frontmatter_in, marker_of, read_skill
from resolver.problems import Position, Problem, Problems
from resolver.skills.run import SkillsRun
from resolver.skills.sections import Skill
from resolver.skills.sources import ItemKind


class Package(NamedTuple):
    name: str
    kind: ItemKind
    source: str
    at: Position
    files: Mapping[str, File] = {}
    """A subagent has one, under the empty path."""
    digests: Mapping[str, str] = {}
    upstream: Mapping[str, str] | None = None
    """The digests before any override, if it is locked."""
    origin: str = ""
    """The real path of a local one."""
    inputs: tuple[str, ...] = ()
    """The real paths of all the local folders and files that it is made from."""
    warnings: tuple[Problem, ...] = ()
    replaced_marker: File | None = None
    """The locked SKILL.md of a dependency, if a local one takes its place. It alone holds the dependency's name."""

    @property
    def title(self) -> str:
        return f"{self.kind} {self.name}"


class Recipe(NamedTuple):
    skill: Skill
    cover: Skill | None = None
    """A local skill of the same name, whose files win."""


def recipes_of(skills: Collection[Skill]) -> list[Recipe]:
    """Resolving has refused all other skills that share a name."""
    local = {skill.name.lower(): skill for skill in skills if skill.is_local and skill.source.item.kind == "skill"}
    remote = [
        Recipe(skill, local.pop(skill.name.lower(), None) if skill.source.item.kind == "skill" else None)
        for skill in skills
        if not skill.is_local
    ]
    alone = (s for s in skills if s.is_local and (s.name.lower() in local or s.source.item.kind != "skill"))
    return [*remote, *map(Recipe, alone)]


def packages_of(run: SkillsRun) -> list[Package]:
    """Raises SendlockError with the problems of all."""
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
    """Digests of what is remote are taken from `contents`, so this works without its bytes too."""
    skill = recipe.skill
    package = Package(
        skill.name,
        skill.source.item.kind,
        str(skill.source.item),
        skill.at,
        origin=os.path.realpath(workspace.path(skill.url)) if skill.is_local else "",
        inputs=tuple(os.path.realpath(workspace.path(name)) for name in _local_names(recipe)),
    )
    if package.kind == "skill":
        return _with_skill(package, recipe, workspace, contents)
    if skill.is_local:
        return package._replace(files={"": read_file(workspace, skill.url, skill.at)._replace(executable=False)})
    content = contents[skill.url]
    return package._replace(files={"": File(content.data, False, skill.url)}, upstream={"": content.digest})


def _with_skill(package: Package, recipe: Recipe, workspace: Workspace, contents: Mapping[str, Content]) -> Package:
    skill, cover = recipe
    original, (files, _, warnings) = read_skill(workspace, contents, skill.url, skill.at, skill.overrides)
    if cover:
        _, local = read_skill(workspace, contents, cover.url, cover.at, cover.overrides)
        files, warnings = checked({**files, **local.files}, cover.at), warnings + local.warnings
    upstream = None if skill.is_local else {path: blob.digest for path, blob in contents[skill.url].files.items()}

    def digest_of(path: str, file: File) -> str:
        if upstream and file is original.get(path):
            return upstream[path]
        return contents[file.label].digest if file.label in contents else file_digest(file.data)

    marker = marker_of(files) if skill.overrides or cover else None
    declared = frontmatter_in(marker).name if marker else ""
    return package._replace(
        name=declared if is_valid_identity(declared) else skill.name,
        files=files,
        digests={path: digest_of(path, file) for path, file in files.items()},
        upstream=upstream,
        warnings=warnings,
        replaced_marker=marker_of(original) if cover and not skill.entry else None,
    )


def _local_names(recipe: Recipe) -> Iterator[str]:
    for layer in filter(None, recipe):
        yield from [layer.url] if layer.is_local else []
        yield from (value.value for value in layer.overrides.values() if value.value and not is_url(value.value))
