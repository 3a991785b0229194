"""What a command that locks has changed."""

from resolver.cli.console import Console, count, fields_of
from resolver.request import LockReport

_MOST_CHANGES_SHOWN = 10


def totals(report: LockReport) -> str:
    return f"{count(report.sections, 'entry')}, {count(report.resources, 'resource')}"


def summarise(report: LockReport, console: Console, *, when_unchanged: str = "Up to date") -> None:
    console.report(report.warnings)
    console.explain(*(f"resolved {name}: {reason}" for name, reason in report.redone.items()))
    shown = report.changes if console.verbose else report.changes[:_MOST_CHANGES_SHOWN]
    for change in shown:
        new, old = ({resource.url for resource in found} for found in (change.added, change.removed))
        sizes = [f"{sign}{len(urls)}" for sign, urls in (("+", new - old), ("~", new & old), ("-", old - new)) if urls]
        console.say(f"{change.action:<8}{change.section.title}" + (f" ({' '.join(sizes)})" if sizes else ""))
        console.explain(*(f"  {line}" for line in (change.details() if console.verbose else ())))
    if len(shown) < len(report.changes):
        console.say(f"and {len(report.changes) - len(shown)} more; -v lists them")
    cached = f"; {report.cached:,} written to the cache" if report.cached else ""
    if report.sections:
        console.say(f"{'Locked' if report.written else when_unchanged}: {totals(report)}{cached}.")
    else:
        console.say("Nothing is remote, so there is nothing to lock.")
    changes = [
        {
            "action": change.action,
            "group": change.section.group,
            "name": change.section.name,
            "added": [resource.url for resource in change.added],
            "removed": [resource.url for resource in change.removed],
        }
        for change in report.changes
    ]
    console.data(fields_of(report, without="warnings") | {"changes": changes})
