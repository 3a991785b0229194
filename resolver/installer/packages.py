"""A package is a skill, subagent or plugin as it is to be installed, with overrides applied."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from resolver.outputs.file_trees import File
from resolver.problems import Position, Problem
from resolver.skills.sections import Skill
from resolver.skills.sources import ItemKind


class PluginParts(NamedTuple):
    skills: tuple[str, ...] = ()
    """The folder of each skill, inside the plugin."""
    evidence: tuple[bytes, ...] = ()
    """The locked listing and manifests, from which `verify` works out what the plugin installs."""


class Package(NamedTuple):
    name: str
    kind: ItemKind
    source: str
    at: Position
    files: Mapping[str, File] = {}
    """The files by path. A subagent has one file, under the empty path."""
    digests: Mapping[str, str] = {}
    upstream: Mapping[str, str] | None = None
    """The digests before any override, if the package is locked."""
    origin: str = ""
    """The real path of a local package."""
    inputs: tuple[str, ...] = ()
    """The real paths of all the local folders and files that it is made from."""
    warnings: tuple[Problem, ...] = ()
    replaced_marker: File | None = None
    """The locked SKILL.md, if another takes its place and `verify` needs its text: for a name, or to rename it."""
    plugin: PluginParts = PluginParts()

    @property
    def title(self) -> str:
        return f"{self.kind} {self.name}"


class Recipe(NamedTuple):
    """What a package is made from."""

    skill: Skill
    cover: Skill | None = None
    """A local skill of the same name, whose files win."""


def recipes_of(skills: Collection[Skill]) -> list[Recipe]:
    """Pair each remote skill with the local skill of its name. Resolving has refused all other namesakes."""
    covers = {each.name.lower(): each for each in skills if each.is_local and each.source.item.kind == "skill"}
    remote = [
        Recipe(each, covers.pop(each.name.lower(), None) if each.source.item.kind == "skill" else None)
        for each in skills
        if not each.is_local
    ]
    used = {recipe.cover.source.item for recipe in remote if recipe.cover}
    return [*remote, *(Recipe(each) for each in skills if each.is_local and each.source.item not in used)]
