"""The skills that a skill links to by path, which are installed beside it so that those links work."""

import posixpath
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial

from lockfiles.model import Resource, link_field
from resolver.content import Content
from resolver.manifest.frontmatter import MARKERS
from resolver.manifest.references import is_instructions, references_in
from resolver.problems import Position, Problem, SendlockError
from resolver.skills.manifest import SkillSetEntry
from resolver.skills.sources import DEFAULT_BRANCH, Item, SkillSource
from resolver.sources.fetcher import Fetcher
from resolver.sources.interface import Listing

type Siblings = dict[SkillSource, Position]
"""Folders beside a skill's own, at its ref, each with the first line that leads into it."""


def linked_siblings(
    skills: Mapping[SkillSource, Content],
    fetcher: Fetcher,
    entries: Mapping[Item, SkillSetEntry],
    resources: Mapping[str, Resource],
) -> dict[SkillSource, list[tuple[SkillSource, Position]] | Problem]:
    """Return what each remote skill needs because of its links.

    Links are looked into when a skill enters the lock or is updated. Until then the lock says which lead to skills.
    """
    found: dict[SkillSource, Siblings | Problem] = {}
    unsettled: dict[SkillSource, Siblings] = {}
    for source, content in skills.items():
        if fetcher.kept(source.address.url, is_tree=True) and (locked := resources.get(source.address.url)):
            fields = {edge.field for edge in locked.needs if edge.is_link}
            folders = _linked_folders(source, content) if fields else {}
            found[source] = {sibling: at for sibling, at in folders.items() if at.field in fields}
        elif folders := _linked_folders(source, content):
            unsettled[source] = folders
            if source.address.url in fetcher.held and source.address.url not in resources:
                # A skill that enters the lock behind its branch links to the siblings of its own commit.
                for sibling in folders:
                    fetcher.held.setdefault(sibling.address.url, content.commit)
    looks = [(s.address.at(skills[s].commit), partial(_skills_among, folders)) for s, folders in unsettled.items()]
    found |= zip(unsettled, fetcher.list_trees(looks) if looks else (), strict=True)
    return {
        source: siblings if isinstance(siblings, Problem) else list(_as_needs(siblings, entries))
        for source, siblings in found.items()
    }


def _linked_folders(source: SkillSource, content: Content) -> Siblings:
    parent, own = posixpath.split(source.item.path)
    folders: Siblings = {}
    for file in sorted(filter(is_instructions, content.files), key=lambda file: file not in MARKERS) if own else ():
        data = content.files[file].data
        for reference in references_in(file, data) if b"../" in data else ():
            name, target = reference.sibling, reference.target(source.item.path)
            if name and name != own and target == posixpath.join(parent, reference.on_shelf):
                at = Position(f"{source.address.url}/{file}", reference.line, link_field(name))
                folders.setdefault(source.at_path(posixpath.join(parent, name)), at)
    return folders


def _skills_among(folders: Siblings, listing: Listing) -> Siblings:
    skills = {}
    for sibling, at in folders.items():
        with suppress(SendlockError):
            if not listing.entries(sibling.item.path).keys().isdisjoint(MARKERS):
                skills[sibling] = at
    return skills


def _as_needs(siblings: Siblings, entries: Mapping[Item, SkillSetEntry]) -> Iterator[tuple[SkillSource, Position]]:
    """A link says less than the manifest, which may exclude a sibling or give it another version."""
    for sibling, at in siblings.items():
        item, version = sibling.item, sibling.version
        if item in entries:
            version = ""
        elif patterns := [entry for entry in entries.values() if entry.source.item.covers(item)]:
            if all(entry.excludes(item.folder_name) for entry in patterns):
                continue
            version = patterns[0].source.version
        yield sibling.at_version("" if version == DEFAULT_BRANCH else version), at
