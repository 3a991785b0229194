"""How two sets of facts differ, and whether each difference lets something do more."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

from resolver.access.agents import Situation
from resolver.access.facts import Fact, Topic

Direction = Literal["more", "changed", "less"]
"""`changed` means that the files cannot tell which way, as with another image or an edited script."""

DIRECTIONS: tuple[Direction, ...] = ("more", "changed", "less")


class AccessChange(NamedTuple):
    """A fact that was added, removed or altered. The present access is told as facts that were all added."""

    direction: Direction
    before: Fact | None
    after: Fact | None
    platforms: tuple[str, ...] = ()
    """Empty if it holds on every platform. `""` stands for the platforms that the agent does not name."""
    conditions: tuple[str, ...] = ()
    """The `when` of each overlay that must match."""
    entries: tuple[str, ...] = ()
    """The titles of the agents, skills, subagents and manifests for which it changed in this way."""

    @property
    def fact(self) -> Fact:
        fact = self.after or self.before
        assert fact is not None
        return fact

    @property
    def may_widen(self) -> bool:
        return self.direction != "less"


def compare_facts(old: Collection[Fact], new: Collection[Fact]) -> Iterator[AccessChange]:
    old = [fact for fact in old if fact.is_comparable or fact not in new]
    if old and not all(any(fact.topic == Topic.RESULT for fact in side) for side in (old, new)):
        # With no schema a result may hold anything, so a first schema grants no field and a lost one removes none.
        old, new = ([fact for fact in side if fact.topic != Topic.RESULT] for side in (old, new))
    slots: dict[tuple[Topic, tuple[str, ...], str, str], tuple[list[Fact], list[Fact]]] = {}
    for side, facts in enumerate((set(old) - set(new), set(new) - set(old))):
        for fact in sorted(fact for fact in facts if fact.topic != Topic.PRESENCE):
            slots.setdefault((fact.topic, fact.holder, fact.via, fact.subject), ([], []))[side].append(fact)
    holders = {(), *(fact.holder for fact in new)}
    old_cover, new_cover = _covers_in(old), _covers_in(new)
    kept = set(new)
    narrowed = {wider for _, added in slots.values() for fact in added for wider in old_cover(fact)}
    # A program that loses write access to a host may keep read access by another rule.
    ranked = sorted((fact for fact in kept if fact.rank), key=lambda fact: fact.rank)
    remainder = {wider: fact for fact in ranked for wider in old_cover(fact)}
    for removed, added in slots.values():
        if len(removed) == len(added) == 1:
            yield AccessChange(_altered(removed[0], added[0]), removed[0], added[0])
            continue
        for fact in removed:
            if fact.holder not in holders and fact.topic != Topic.HOOK:
                yield from [AccessChange("less", fact, None)] if fact.effect != "restricts" else ()
            elif not new_cover(fact) and (fact.effect != "grants" or fact not in narrowed):
                yield AccessChange(_REMOVED[fact.effect], fact, remainder.get(fact))
        for fact in added:
            if not (wider := old_cover(fact)):
                yield AccessChange(_added(fact), None, fact)
            elif kept.isdisjoint(wider):
                # It is what remains of a wider fact. If that was a restriction, its removal is reported too.
                yield AccessChange("less", None, fact)


_REMOVED: dict[str, Direction] = {"grants": "less", "restricts": "more", "either": "changed"}


def _added(fact: Fact) -> Direction:
    if fact.effect == "restricts":
        return "less"
    return "changed" if fact.effect == "either" and fact.topic in (Topic.SETTING, Topic.UNREAD) else "more"


def _altered(before: Fact, after: Fact) -> Direction:
    return "less" if before.covers(after) else "more" if after.covers(before) else "changed"


def _covers_in(facts: Iterable[Fact]) -> Callable[[Fact], list[Fact]]:
    """Return a function that finds those of `facts` that cover a given one."""
    alike: dict[Fact, list[Fact]] = {}
    for fact in facts:
        alike.setdefault(replace(fact, subject="", value="", rank=0), []).append(fact)
    return lambda fact: [
        each for each in alike.get(replace(fact, subject="", value="", rank=0), ()) if each.covers(fact)
    ]


def compare_situations(
    situations: Sequence[Situation], old: Callable[[Situation], set[Fact]], new: Callable[[Situation], set[Fact]]
) -> Iterator[AccessChange]:
    """Yield each change once, under the fewest conditions that bring it about. Smaller situations come first."""
    forges = {situation.forge for situation in situations}
    seen: dict[tuple[AccessChange, str], list[frozenset[str]]] = {}
    platforms: dict[AccessChange, list[str]] = {}
    for situation in situations:
        for change in compare_facts(old(situation), new(situation)):
            earlier = seen.setdefault((change, situation.forge), [])
            if not any(conditions <= situation.conditions for conditions in earlier):
                earlier.append(situation.conditions)
                conditional = change._replace(conditions=tuple(sorted(situation.conditions)))
                platforms.setdefault(conditional, []).append(situation.forge)
    for change, found in platforms.items():
        yield change if forges == set(found) else change._replace(platforms=tuple(found))


def shown_once(changes: Iterable[tuple[str, AccessChange]]) -> tuple[AccessChange, ...]:
    """Merge the equal changes of several entries, given with their titles."""
    entries: dict[AccessChange, list[str]] = {}
    for title, change in changes:
        entries.setdefault(change, []).append(title)
    merged = (change._replace(entries=tuple(titles)) for change, titles in entries.items())
    return tuple(sorted(merged, key=lambda change: (DIRECTIONS.index(change.direction), change.entries, change.fact)))
