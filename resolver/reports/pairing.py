"""Pairs each resource of a new lock with the one that it replaced. URLs hold commits, so they rarely match."""

from collections.abc import Callable, Hashable, Iterator
from typing import NamedTuple

from lockfiles.changes import Change
from lockfiles.model import Resource, Section
from resolver.reports.addresses import address_of

FieldsByUrl = dict[str, frozenset[str]]


class ResourcePair(NamedTuple):
    """A resource in the old lock and in the new. One side is None if it was added or removed."""

    before: Resource | None
    after: Resource | None


def naming_fields(section: Section | None) -> FieldsByUrl:
    """Map each URL to the fields that name it in any of the section's files."""
    fields: dict[str, set[str]] = {}
    for needs in [section.needs, *(resource.needs for resource in section.resources)] if section else ():
        for edge in needs:
            fields.setdefault(edge.url, set()).add(edge.field)
    return {url: frozenset(names) for url, names in fields.items()}


def _single_valued(resource: Resource, fields: FieldsByUrl) -> Hashable:
    """Return the fields that name the resource, less list items, whose index says nothing about what they hold."""
    return frozenset(field for field in fields.get(resource.url, ()) if not field.endswith(("]", "].src")))


_CLUES: tuple[Callable[[Resource, FieldsByUrl], Hashable], ...] = (
    lambda resource, _: resource.url,
    lambda resource, fields: (address_of(resource).identity, fields.get(resource.url)),
    lambda resource, _: address_of(resource).identity,
    lambda resource, _: resource.sha256,
    lambda resource, _: address_of(resource).path,
    _single_valued,
    lambda resource, _: (resource.kind, address_of(resource).path.rstrip("/").rpartition("/")[2]),
)
"""The keys that pair two resources, surest first. The later ones follow a renamed file or a forked repository."""


def pairs_of(change: Change) -> Iterator[ResourcePair]:
    """Yield the section's differing resources as pairs, without their edges."""
    old, new = ([r._replace(needs=()) for r in side] for side in (change.removed, change.added))
    old_fields, new_fields = (naming_fields(side if old and new else None) for side in (change.before, change.after))
    for clue in _CLUES:
        waiting: dict[Hashable, list[Resource]] = {}
        for resource in reversed(old if new else []):
            waiting.setdefault((resource.is_tree, clue(resource, old_fields)), []).append(resource)
        found = {}
        for resource in new if old else []:
            if (key := clue(resource, new_fields)) and (earlier := waiting.get((resource.is_tree, key))):
                found[resource] = earlier.pop()
        yield from (ResourcePair(before, after) for after, before in found.items() if before != after)
        taken = set(found.values())
        old, new = [r for r in old if r not in taken], [r for r in new if r not in found]
    yield from (ResourcePair(resource, None) for resource in old)
    yield from (ResourcePair(None, resource) for resource in new)
