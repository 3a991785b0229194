"""Which resource of a new lock took the place of which in the old. A URL holds its commit, so it cannot tell."""

from collections.abc import Callable, Hashable, Iterator

from lockfiles.changes import Change
from lockfiles.model import Resource, Section
from resolver.reports.addresses import address_of

Pair = tuple[Resource | None, Resource | None]
Fields = dict[str, frozenset[str]]


def naming_fields(section: Section | None) -> Fields:
    """By URL, the fields that name it in any of the section's files."""
    fields: dict[str, set[str]] = {}
    for needs in [section.needs, *(resource.needs for resource in section.resources)] if section else ():
        for field, url in needs:
            fields.setdefault(url, set()).add(field)
    return {url: frozenset(names) for url, names in fields.items()}


def _single_valued(resource: Resource, fields: Fields) -> Hashable:
    """A place in a list says nothing about what stands there."""
    return frozenset(field for field in fields.get(resource.url, ()) if not field.endswith(("]", "].src")))


_CLUES: tuple[Callable[[Resource, Fields], Hashable], ...] = (
    lambda resource, _: resource.url,
    lambda resource, fields: (address_of(resource).identity, fields.get(resource.url)),
    lambda resource, _: address_of(resource).identity,
    lambda resource, _: resource.sha256,
    lambda resource, _: address_of(resource).path,
    _single_valued,
    lambda resource, _: (resource.kind, address_of(resource).path.rstrip("/").rpartition("/")[2]),
)
"""Strongest first. The later ones follow a file that was renamed, or a repository that was forked."""


def pairs_of(change: Change) -> Iterator[Pair]:
    """The section's differing resources, without their edges. None is the other half of one that came or went."""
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
        yield from ((before, after) for after, before in found.items() if before != after)
        taken = set(found.values())
        old, new = [r for r in old if r not in taken], [r for r in new if r not in found]
    yield from ((resource, None) for resource in old)
    yield from ((None, resource) for resource in new)
