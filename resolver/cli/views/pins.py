"""How `outdated`, `update` and `agent update` show pins."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from resolver.cli.console import Console, count, fields_of
from resolver.cli.views.summary import totals
from resolver.cli.views.table import table
from resolver.problems import Position, first_few, some_of

if TYPE_CHECKING:
    from resolver.pins.status import PinStatus, Status, UpdateReport
    from resolver.request import LockReport

_MOST_USERS_SHOWN = 3
_MOST_FILES_SHOWN = 30
_WORDS: dict[Status, str] = {
    "current": "up to date",
    "outdated": "outdated",
    "held": "held back",
    "diverged": "diverged",
    "broken": "gone upstream",
    "mismatched": "wrong hash",
    "unversioned": "without versions",
    "unchecked": "not checked",
}


def merged(pins: Iterable[PinStatus]) -> list[PinStatus]:
    """One for each resource and move, however many files repeat it."""
    groups: dict[object, list[PinStatus]] = {}
    for pin in pins:
        groups.setdefault(pin._replace(at=Position(""), used_by=()), []).append(pin)
    return [
        group[0]._replace(used_by=tuple(sorted({name for pin in group for name in pin.used_by})))
        for group in groups.values()
    ]


def listing(pins: Sequence[PinStatus]) -> list[str]:
    return table([("PIN", "CURRENT", "LATEST", "STATE", "USED BY"), *map(_row, pins)])


def _row(pin: PinStatus) -> tuple[str, ...]:
    latest = (str(pin.target) or "-") + (f" (newest: {pin.newest})" if pin.newest else "")
    state = _content(pin) if pin.status == "outdated" else _WORDS[pin.status]
    return (
        f"{pin.repository} {pin.path}".rstrip(),
        str(pin.current) or "-",
        latest,
        state,
        _some(pin.used_by, _MOST_USERS_SHOWN),
    )


def tally(pins: Sequence[PinStatus]) -> str:
    """Says "up to date" of no pin unless it can say so of all."""
    counts = Counter(pin.status for pin in pins)
    if counts.keys() <= {"current"}:
        return f"Up to date: {count(len(pins), 'pin')}." if pins else "There are no pins."
    parts = [f"{counts[status]:,} {word}" for status, word in _WORDS.items() if counts[status] and status != "current"]
    return f"Of {count(len(pins), 'pin')}: {', '.join(parts)}."


def as_json(pin: PinStatus) -> dict[str, Any]:
    return {
        **pin.at._asdict(),
        **fields_of(pin, without="at"),
        "current": pin.current._asdict(),
        "target": pin.target._asdict(),
        "changes": None if pin.changes is None else [change._asdict() for change in pin.changes],
    }


def show_update(report: UpdateReport, console: Console) -> None:
    moved = merged(report.moved)
    _show_moves(moved, console)
    if moved:
        console.say(f"{'Would move' if report.dry_run else 'Moved'} {count(len(moved), 'pin')}.")
    else:
        console.say(f"Nothing to move. {tally(merged(report.pins))}")
    _finish(report, console)


def show_agent_update(name: str, report: UpdateReport, console: Console) -> None:
    pin, *_images = report.pins
    _show_moves(report.moved, console)
    outcome = 'Updated agent "{}" to {}' if report.moved else 'Agent "{}" stays at {}'
    console.say(outcome.format(name, pin.target.commit[:12]))
    console.data({"name": name, "commit": pin.target.commit})
    _finish(report, console)


def show_written(lock: LockReport, console: Console, *, dry_run: bool = False) -> None:
    console.report(lock.warnings)
    console.data({"written": () if dry_run else lock.written})
    if lock.written:
        console.say(f"{'Would write' if dry_run else 'Wrote'} {_some(lock.written, 4, console.verbose)}.")
    if lock.changes and lock.sections and not dry_run:
        console.say(f"Locked: {totals(lock)}.")


def _finish(report: UpdateReport, console: Console) -> None:
    console.data({"dry_run": report.dry_run, "pins": list(map(as_json, report.pins))})
    show_written(report.lock, console, dry_run=report.dry_run)
    if not report.dry_run and any(change.section.group != "agents" for change in report.lock.changes):
        console.say("Run `sendlock install` to put the new versions in place.")


def _show_moves(pins: Iterable[PinStatus], console: Console) -> None:
    """Pins that go the same way often share files, which are listed once."""
    ways: dict[str, list[PinStatus]] = {}
    for pin in pins:
        ways.setdefault(f"{pin.repository}: {str(pin.current) or 'new'} -> {str(pin.target) or 'gone'}", []).append(pin)
    for way, group in ways.items():
        users = sorted({name for pin in group for name in pin.used_by})
        console.say(f"{way}, for {_some(users, _MOST_USERS_SHOWN, console.verbose)}")
        lines = [
            f"{'image':<9}{pin.image}" if pin.image else f"{'unknown':<9}{pin.path}"
            for pin in group
            if pin.changes is None
        ]
        changes = sorted({change for pin in group for change in pin.changes or ()})
        lines += [f"{change.action:<9}{change.path}" for change in changes]
        shown = lines if console.verbose else first_few(lines, _MOST_FILES_SHOWN)
        console.say(*(f"  {line}" for line in shown or ["no file in use differs"]))


def _content(pin: PinStatus) -> str:
    if pin.changes is None:
        return "new image" if pin.image else "may differ"
    return f"{count(len(pin.changes), 'file')} changed" if pin.changes else "same content"


def _some(names: Sequence[str], most: int, show_all: bool = False) -> str:
    return some_of(names, len(names) if show_all or len(names) <= most else most - 1)
