"""The wording of the access summary. A `Style` quotes names, which are untrusted text."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import batched
from typing import Any, NamedTuple

from resolver.access.changes import DIRECTIONS, AccessChange, Direction
from resolver.access.facts import Fact, Topic
from resolver.access.variables import HOST, SANDBOX
from resolver.cli.console import count

Style = Callable[[str], str]
_Holder = tuple[str, ...]

_MOST_ENTRIES_NAMED = 6
_MOST_ITEMS_IN_A_LINE = 30
_SIDES = {HOST: "on the host", SANDBOX: "in the sandbox"}
_TOPICS = list(Topic)
_SHARE_A_VALUE = (Topic.NETWORK, Topic.SANDBOX_PATH)
_NAMED_IN_SCRIPTS = (Topic.SCRIPT_HOST, Topic.SCRIPT_WRITE, Topic.OUTSIDE_SCRIPT)
_ALTERED_BY_CONTENT = (Topic.HOST_SCRIPT, Topic.SANDBOX_SCRIPT)


class Bullet(NamedTuple):
    text: str
    is_nested: bool = False
    is_minor: bool = False
    """Whether it is among the first to be left out where space is short."""


class _Clause(NamedTuple):
    """What the changes that share a line have in common."""

    direction: Direction
    topic: Topic
    verb: str
    platforms: tuple[str, ...]
    conditions: tuple[str, ...]
    shared_value: str


def summary(changes: Sequence[AccessChange], style: Style, *, is_change: bool = True) -> list[Bullet]:
    """Return a bullet for each set of entries, with its changes below. Unless `is_change`, they are plain facts."""
    groups: dict[tuple[str, ...], list[AccessChange]] = {}
    for change in changes:
        groups.setdefault(change.entries, []).append(change)
    bullets = []
    for entries in sorted(groups, key=lambda key: (not any(c.may_widen for c in groups[key]), -len(key), key)):
        lines = [*_lines(groups[entries], style, is_change=is_change)]
        bullets += [Bullet(some_entries(entries, style), is_minor=all(line.is_minor for line in lines)), *lines]
    return bullets


def as_text(heading: str, bullets: Iterable[Bullet]) -> list[str]:
    return [f"{heading}:", *(f"{'  ' * (1 + each.is_nested)}{each.text}" for each in bullets)]


def present_access(changes: Sequence[AccessChange]) -> list[str]:
    if not changes:
        return ["Access: no tools, hooks, servers, commands or scripts."]
    return as_text("Access", summary(changes, str, is_change=False))


def some_entries(entries: Sequence[str], style: Style) -> str:
    return ", ".join(map(style, entries)) if len(entries) <= _MOST_ENTRIES_NAMED else count(len(entries), "entry")


def _lines(changes: Iterable[AccessChange], style: Style, *, is_change: bool) -> Iterator[Bullet]:
    clauses: dict[_Clause, dict[tuple[_Holder, str], list[str]]] = {}
    for change in changes:
        fact = change.fact
        if fact.topic == Topic.PRESENCE:
            yield Bullet("less: removed", is_nested=True, is_minor=True)
            continue
        value = _value(change, style)
        shared = value if fact.topic in _SHARE_A_VALUE else ""
        direction, verb = (change.direction, _verb(change)) if is_change else ("more", "")
        clause = _Clause(direction, fact.topic, verb, change.platforms, change.conditions, shared)
        via = "" if fact.topic == Topic.HOST_SCRIPT else fact.via
        item = _subject(fact, style) if shared else _item(change, value, style)
        clauses.setdefault(clause, {}).setdefault((fact.holder, via), []).append(item)
    for clause in sorted(clauses, key=lambda each: (DIRECTIONS.index(each.direction), _TOPICS.index(each.topic), each)):
        for holders, vias, items in _merged(clauses[clause]):
            lead = f"{clause.direction}: " if is_change else ""
            lead += f"{clause.topic}{_place(clause, holders, vias, style)}: {clause.verb}"
            for batch in batched(items, _MOST_ITEMS_IN_A_LINE, strict=False):
                text = lead + ", ".join(batch) + (f" ({clause.shared_value})" if clause.shared_value else "")
                yield Bullet(text, is_nested=True, is_minor=clause.direction == "less")


def _merged(
    found: dict[tuple[_Holder, str], list[str]],
) -> Iterator[tuple[list[_Holder], tuple[str, ...], tuple[str, ...]]]:
    """Join the programs, and then the holders, that have the same items."""
    vias: dict[tuple[_Holder, tuple[str, ...]], list[str]] = {}
    for (holder, via), items in sorted(found.items()):
        vias.setdefault((holder, tuple(dict.fromkeys(items))), []).append(via)
    holders: dict[tuple[tuple[str, ...], tuple[str, ...]], list[_Holder]] = {}
    for (holder, same_items), same_vias in vias.items():
        holders.setdefault((tuple(same_vias), same_items), []).append(holder)
    return ((names, *key) for key, names in holders.items())


def _place(clause: _Clause, holders: Sequence[_Holder], vias: Sequence[str], style: Style) -> str:
    def listed(word: str, names: Sequence[str], unnamed: str, joint: str = ", ") -> str:
        return f" {word} {joint.join(style(name) if name else unnamed for name in names)}" if any(names) else ""

    platforms = listed("on", clause.platforms, "other platforms") or (" on other platforms" if clause.platforms else "")
    # The personas of one skill are named after it only once.
    first, *others = holders
    shortened = [first, *(each[1:] if each[1:] and each[:1] == first[:1] else each for each in others)]
    place = listed("in" if clause.topic in _NAMED_IN_SCRIPTS else "for", vias, "itself")
    if clause.topic in (Topic.VARIABLE, Topic.SECRET) and _SIDES.keys() >= set(vias):
        place = " " + " and ".join(_SIDES[via] for via in vias)
    place += listed("of", [*map(_label, shortened)], "itself")
    return place + platforms + listed("when", clause.conditions, "", " and ")


def _label(holder: _Holder) -> str:
    return " > ".join(holder)


def _verb(change: AccessChange) -> str:
    if change.before and change.after:
        return "edited " if change.fact.topic in _ALTERED_BY_CONTENT else ""
    if change.fact.topic == Topic.UNREAD:
        return "" if change.after else "before, "
    if change.before:
        return "removed "
    return "narrowed to " if change.direction == "less" and change.fact.effect == "grants" else "added "


def _subject(fact: Fact, style: Style) -> str:
    return "every tool" if (fact.topic, fact.subject) == (Topic.ALLOWED_TOOL, "*") else style(fact.subject)


def _item(change: AccessChange, value: str, style: Style) -> str:
    fact = change.fact
    if fact.topic == Topic.HOST_SCRIPT and fact.via:
        value = fact.via
    elif change.before and change.after and not value and fact.topic not in _ALTERED_BY_CONTENT:
        value = "edited"
    if not fact.subject:
        return value
    is_assigned = fact.value and fact.topic in (Topic.VARIABLE, Topic.SECRET, Topic.SETTING)
    return _subject(fact, style) + (f" = {value}" if is_assigned and value else f" ({value})" if value else "")


def _value(change: AccessChange, style: Style) -> str:
    old, new = (_shown_value(fact) if fact else None for fact in (change.before, change.after))
    if old is None or new is None or old == new:
        text, fact = new or old or "", change.fact
        if old == new and fact.value:
            return f"{style(text)} (edited)"
        # A variable that is passed on under its own name needs no value.
        return "" if text in ("", f"${{{fact.subject}}}") else style(text)
    return " -> ".join(style(text) if text else "nothing" for text in (old, new))


def _shown_value(fact: Fact) -> str:
    value = (
        re.sub(r"(@sha256:[0-9a-f]{16})[0-9a-f]{48}$", r"\1", fact.value) if fact.topic == Topic.IMAGE else fact.value
    )
    return ", ".join(filter(None, (value, fact.options)))


def access_json(changes: Iterable[AccessChange]) -> list[dict[str, Any]]:
    def side(fact: Fact | None) -> dict[str, str] | None:
        return {"value": fact.value, "options": fact.options, "file": fact.file} if fact else None

    return [
        {
            "direction": change.direction,
            "topic": change.fact.topic.name.lower(),
            "subject": change.fact.subject,
            "via": change.fact.via,
            "holder": _label(change.fact.holder),
            "before": side(change.before),
            "after": side(change.after),
            **{name: getattr(change, name) for name in ("platforms", "conditions", "entries")},
        }
        for change in changes
    ]
