"""Building the lock's sections from the versions chosen for a `sendlock.yaml`."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from lockfiles.model import MARKETPLACE_FIELD, Edge, PluginSkill, Scope, Section, is_link_field
from resolver.content import Content
from resolver.graph.builder import Trail
from resolver.graph.cycles import find_cycle
from resolver.graph.wants import Steps, Use
from resolver.manifest.allowlist import AllowList
from resolver.manifest.entries import Setting
from resolver.manifest.frontmatter import Frontmatter
from resolver.manifest.urls import is_url
from resolver.problems import Position, Problems, error
from resolver.skills.manifest import SkillSetEntry
from resolver.skills.sources import GROUPS, Item, SkillSource, is_local


class PluginLayout(NamedTuple):
    """The digests of what a remote plugin installs, as `Resource` has them."""

    skills: tuple[PluginSkill, ...] = ()
    installed: str = ""


class Skill(NamedTuple):
    """A skill, subagent or plugin at its chosen version."""

    name: str
    source: SkillSource
    url: str
    """A remote skill's URL, or a local skill's path from the manifest's folder."""
    frontmatter: Frontmatter
    at: Position
    """The first line that asks for the skill."""
    needs: Sequence[tuple[SkillSource, Position]]
    entry: SkillSetEntry | None
    """The manifest's entry, or None for a skill that is only a dependency."""
    marketplace: str = ""
    """The URL or local path of the `marketplace.json` that a plugin needs."""
    layout: PluginLayout = PluginLayout()

    @property
    def is_local(self) -> bool:
        return self.source.is_local

    @property
    def alias(self) -> str:
        """The name that the manifest gives in place of the skill's own, if it gives one."""
        return self.entry.alias if self.entry else ""

    @property
    def overrides(self) -> Mapping[str, Setting[str]]:
        return self.entry.overrides if self.entry else {}


def refuse_cycles(skills: Mapping[Item, Skill]) -> None:
    """Refuse a cycle of declared dependencies. Skills may link to each other."""
    edges = ((item, need.item, at) for item, skill in skills.items() for need, at in skill.needs)
    if cycle := find_cycle((item, needed) for item, needed, at in edges if not is_link_field(at.field)):
        at = next(at for need, at in skills[cycle[-2]].needs if need.item == cycle[-1])
        message = f"circular dependency detected: {' -> '.join(map(str, cycle))}"
        raise error("cycle", message, at, hint="remove one of these dependencies")


def section_of(
    root: Skill, skills: Mapping[Item, Skill], allowed: AllowList, contents: dict[str, Content], problems: Problems
) -> Steps[Section]:
    """Return the lock's section for `root`, adding the fetched resources to `contents` and errors to `problems`."""
    assert root.entry
    kind = root.source.item.kind
    trail = Trail(f"{kind} {root.name}", allowed)
    # A local skill is no resource, so its edges go on the section. Its overrides are filed under the manifest.
    prefixes = {root.at.file: ""}
    trail.link(trail.title, root.at.file)
    uses = [
        Use.pinned(value.value, "file", value.at._replace(field=f"overrides[{key}]"), root.at.file, "")
        for key, value in root.overrides.items()
        if is_url(value.value)
    ]
    for parent, needed, at, skill in edges_from(root, skills):
        if skill.is_local:
            prefixes[skill.url] = "" if skill is root else f"{skill.url}: "
            trail.link(parent or trail.title, skill.url)
        else:
            written = f"{skill.url}#sha256={needed.pin}" if needed.pin else skill.url
            uses.append(Use.pinned(written, kind, at, parent or trail.title, ""))
        if is_url(skill.marketplace):
            uses.append(Use.pinned(skill.marketplace, "file", at._replace(field=MARKETPLACE_FIELD), skill.url, ""))
    yield from trail.fetch(uses)
    for use in uses:
        with problems:
            trail.take(use)
    contents.update(trail.contents)
    section = trail.section(GROUPS[kind], root.name, root.entry.written, Scope(), prefixes)
    if kind != "plugin":
        return section
    plugins = {plugin.url: plugin for *_, plugin in edges_from(root, skills)}
    resources = (
        each._replace(name=plugin.frontmatter.name, **plugin.layout._asdict())
        if (plugin := plugins.get(each.url))
        else each
        for each in section.resources
    )
    return section._replace(resources=tuple(resources))


def join_namesakes(sections: Iterable[Section]) -> Iterable[Section]:
    """Merge the section of a local skill into that of the remote skill of the same name, which it overrides."""
    joined: dict[tuple[str, str], Section] = {}
    for section in sorted(sections, key=lambda section: is_local(section.source)):
        if (remote := joined.setdefault(section.key, section)) is not section:
            needs = (*remote.needs, *(Edge(f"{section.source}: {edge.field}", edge.url) for edge in section.needs))
            resources = {*remote.resources, *section.resources}
            joined[section.key] = remote._replace(needs=tuple(sorted(needs)), resources=tuple(sorted(resources)))
    return joined.values()


def edges_from(root: Skill, skills: Mapping[Item, Skill]) -> Iterator[tuple[str, SkillSource, Position, Skill]]:
    """Yield each edge from the manifest to `root` and beyond, parents first."""
    assert root.entry
    yield "", root.entry.source, root.at, root
    reached, seen = [root], {root.source.item}
    for parent in reached:
        for needed, at in parent.needs:
            yield parent.url, needed, at, skills[needed.item]
            if needed.item not in seen:
                seen.add(needed.item)
                reached.append(skills[needed.item])
