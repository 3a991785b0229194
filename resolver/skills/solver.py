"""Choosing one version of each skill. The solver does no I/O: it asks a catalog."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple, Protocol

from lockfiles.digests import is_commit
from resolver.problems import Position, error
from resolver.skills.sources import DEFAULT_BRANCH, Item, SkillSource

MAX_ITEMS = 5000


class Need(NamedTuple):
    """A line of the manifest, or of a SKILL.md, that asks for a skill or subagent."""

    source: SkillSource
    at: Position
    chain: tuple[str, ...] = ()
    """The skills through which the manifest leads to that line."""


class Choice(NamedTuple):
    """An item at one ref. The source's version is that ref, and is empty for a local item."""

    source: SkillSource

    @classmethod
    def of(cls, source: SkillSource, ref: str) -> Choice:
        return cls(SkillSource(source.item, source.address.at(ref)))

    @property
    def url(self) -> str:
        return self.source.url


class Catalog(Protocol):
    def locked(self, item: Item) -> str | None:
        """Return the item's ref in the lock, which is kept if it still fits."""

    def tags(self, need: Need) -> Sequence[str]:
        """Return the tags that are versions of the need's item, best first, or else some of other packages."""

    def commit(self, choice: Choice) -> str:
        """Return the choice's commit id, or an empty string if it cannot be fetched."""

    def needs(self, choice: Choice, via: Need) -> Sequence[Need] | None:
        """Return the choice's dependencies, or None if the item does not exist at that ref."""

    def prepare(self, *, tags: Sequence[Need] = (), choices: Sequence[Choice] = ()) -> None:
        """Fetch together the tags and choices that the solver is about to ask for."""


def fits(need: Need, choice: Choice, catalog: Catalog) -> bool:
    wanted, ref = need.source.version, choice.source.version
    if wanted in ("", ref):
        return True
    if span := need.source.range:
        return span.admits(ref)
    return is_commit(wanted) and catalog.commit(choice) == wanted


def candidates(needs: Sequence[Need], catalog: Catalog) -> Iterator[Choice]:
    """Yield one item's choices that fit all `needs`, best first. The locked ref comes first and costs no request."""
    source = needs[0].source
    exact = {need.source.version for need in needs if need.source.version and not need.source.range}
    ranged = next((need for need in needs if need.source.range), None)

    def refs() -> Iterable[str]:
        if (locked := catalog.locked(source.item)) and (locked in exact or not exact or ranged):
            yield locked
        # A name comes before a commit id, since only a name can satisfy both.
        yield from sorted(exact, key=lambda ref: (is_commit(ref), ref))
        if ranged and all(map(is_commit, exact)):
            yield from catalog.tags(ranged)
        elif not exact:
            yield DEFAULT_BRANCH

    offered = set()
    for choice in (Choice.of(source, ref) for ref in refs()):
        if choice not in offered and all(fits(need, choice, catalog) for need in sorted(needs, key=_asks_origin)):
            offered.add(choice)
            yield choice


def _asks_origin(need: Need) -> bool:
    return is_commit(need.source.version)


def solve(roots: Sequence[Need], catalog: Catalog) -> Mapping[Item, Choice]:
    """Choose a version of each item. Raises SendlockError, which for a conflict shows the chain behind each side."""
    chosen, is_solution = _first_choices(roots, catalog)
    if is_solution:
        return chosen
    from resolver.skills.backtracking import backtrack

    return backtrack(roots, catalog, size=len(chosen))


def _first_choices(roots: Sequence[Need], catalog: Catalog) -> tuple[dict[Item, Choice], bool]:
    """Fetch each item's best choice, a level at a time, and tell whether those solve all needs, as they usually do."""
    chosen: dict[Item, Choice] = {}
    level, is_solution = list(roots), True
    while level:
        by_item: dict[Item, list[Need]] = {}
        for need in level:
            if need.source.item in chosen:
                is_solution &= fits(need, chosen[need.source.item], catalog)
            else:
                by_item.setdefault(need.source.item, []).append(need)
        if sum(not item.is_pattern for item in (*chosen, *by_item)) > MAX_ITEMS:
            message = f"the skills and their dependencies exceed the limit of {MAX_ITEMS:,}"
            raise error("limit-exceeded", message, hint="list fewer skills, or name them in place of `*`")
        ranged = (
            need
            for needs in by_item.values()
            for need in needs
            if (span := need.source.range) and not span.admits(catalog.locked(need.source.item) or "")
        )
        catalog.prepare(tags=list(ranged))
        fresh = {item: choice for item, needs in by_item.items() if (choice := next(candidates(needs, catalog), None))}
        catalog.prepare(choices=list(fresh.values()))
        found = [catalog.needs(choice, by_item[item][0]) for item, choice in fresh.items()]
        is_solution &= len(fresh) == len(by_item) and None not in found
        chosen |= fresh
        level = [need for needs in found for need in needs or ()]
    return chosen, is_solution
