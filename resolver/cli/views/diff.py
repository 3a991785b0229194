"""The wording of `diff`, shared by its text and Markdown formats. A `Style` quotes names, which are untrusted text."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from lockfiles.changes import Change
from lockfiles.model import Resource
from resolver.cli.console import count
from resolver.cli.views.graph import resource_json
from resolver.reports.addresses import SHORT_ID, address_of
from resolver.reports.changes import Diff, FileDiff, ResourceChange

Style = Callable[[str], str]

_MOST_ENTRIES_NAMED = 6


class Bullet(NamedTuple):
    text: str
    is_nested: bool = False


class Patch(NamedTuple):
    name: str
    file: FileDiff
    lines: tuple[str, ...]


def text(diff: Diff, *, with_content: bool) -> Iterator[str]:
    """Yield the plain-text report. The totals come last, where they are still on the screen after a long diff."""
    for heading, items in lists(diff, str).items():
        yield from (f"{heading}:", *(f"{'  ' * (1 + item.is_nested)}{item.text}" for item in items), "")
    for patch in patches(diff) if with_content else ():
        yield from (*patch.lines, "")
    yield headline(diff, str)


def headline(diff: Diff, style: Style) -> str:
    since = f"since {style(diff.revision)}"
    since += "" if diff.commit.startswith(diff.revision) else f" ({diff.commit[:SHORT_ID]})"
    if not diff.entries:
        return f"The lock has not changed {since}."
    resources = sum(change.action != "moved" for change in diff.resources)
    text = f"{count(len(diff.entries), 'entry')} and {count(resources, 'resource')} changed {since}"
    text += f", including {count(on_host, 'script')} for the host" if (on_host := len(_scripts(diff, "host"))) else ""
    if unknown := sum(change.files is None for change in diff.resources):
        text += f"; {count(unknown, 'resource')} could not be compared"
    return f"{text}."


def lists(diff: Diff, style: Style) -> dict[str, list[Bullet]]:
    """Return the report's bullets by heading, starting with what most needs review."""
    found = {
        "Scripts that run on the host": [Bullet(style(name)) for name in _scripts(diff, "host")],
        "Scripts that run in the sandbox": [Bullet(style(name)) for name in _scripts(diff, "sandbox")],
        "Changed upstream, but overridden here": [*map(Bullet, dict.fromkeys(_overridden(diff, style)))],
        "Pins": [*map(Bullet, _pins(diff, style))],
        "Entries": [Bullet(_entry(change, style)) for change in diff.entries],
        "Resources": [item for change in diff.resources for item in _resource(change, style)],
    }
    return {heading: items for heading, items in found.items() if items}


def patches(diff: Diff) -> list[Patch]:
    """Return a patch for each changed file, once even if two resources hold it, as nested skills do."""
    found: dict[tuple[str, str], Patch] = {}
    for name, change, file in _files(diff):
        if file.hunks:
            old = "/dev/null" if file.action == "added" else _version_of(change.before, change, file)
            new = "/dev/null" if file.action == "removed" else _version_of(change.after, change, file)
            found.setdefault((old, new), Patch(name, file, (f"--- {old}", f"+++ {new}", *file.hunks)))
    return list(found.values())


def extent(file: FileDiff) -> str:
    lines = [f"{sign}{size:,}" for sign, size in (("+", file.insertions), ("-", file.deletions)) if size]
    mode = {"+x": "executable", "-x": "no longer executable"}.get(file.mode)
    return ", ".join(filter(None, ["binary" if file.is_binary else " ".join(lines), mode])) or "empty"


def _files(diff: Diff) -> Iterator[tuple[str, ResourceChange, FileDiff]]:
    for change in diff.resources:
        yield from ((_name(change.resource, file.path), change, file) for file in change.files or ())


def _name(resource: Resource, path: str = "") -> str:
    address = address_of(resource)
    return f"{address.repository} {path or address.path}"


def _version_of(resource: Resource | None, change: ResourceChange, file: FileDiff) -> str:
    assert resource
    inner = file.path.removeprefix(address_of(change.resource).path.removeprefix("./"))
    return f"{address_of(resource).home}/{address_of(resource).inside(inner)}"


def _scripts(diff: Diff, place: str) -> list[str]:
    unseen = [_name(c.resource) for c in diff.resources if c.files is None and c.runs_on_host and place == "host"]
    return sorted({*unseen, *(name for name, _, file in _files(diff) if file.runs == place)})


def _overridden(diff: Diff, style: Style) -> Iterator[str]:
    for name, _, file in _files(diff):
        for own in file.overridden:
            how = f"uses {style(own.by)} instead" if own.by else "removes it"
            yield f"{style(name)}: {style(own.entry)} {how} ({style(str(own.at._replace(field='')))})"


def _pins(diff: Diff, style: Style) -> list[str]:
    moves = {(address_of(c.before).home, address_of(c.after).home) for c in diff.resources if c.before and c.after}
    return [f"{style(old)} -> {style(new)}" for old, new in sorted(moves) if old != new]


def _entry(change: Change, style: Style) -> str:
    notes = []
    if change.before and change.after:
        old, new = ({"source": side.source, **side.scope._asdict()} for side in (change.before, change.after))
        for field, now in new.items():
            # A source that is a URL is left out, since its move is listed under "Pins".
            if old[field] != now and "://" not in str(now):
                notes.append(f"{field} {style(str(old[field]))} -> {style(str(now))}")
        if not change.added and not change.removed and change.before.needs != change.after.needs:
            notes.append("the same resources, named by other fields")
    return f"{change.action} {style(change.section.title)}" + (f": {', '.join(notes)}" if notes else "")


def _resource(change: ResourceChange, style: Style) -> Iterator[Bullet]:
    resource, before = change.resource, change.before
    is_renamed = before is not None and address_of(before).path != address_of(resource).path
    if change.action == "moved" and not is_renamed:
        return
    text = f"{change.action} {style(_name(resource) if before and change.after else str(address_of(resource)))}"
    text += f" (was {style(address_of(before).path)})" if before and is_renamed else ""
    if change.files is None:
        text += " (could not be compared)"
    elif change.files and not resource.is_tree:
        text += f" ({extent(change.files[0])})"
    yield Bullet(f"{text}, for {_some(change.entries, style)}")
    for file in (change.files or ()) if resource.is_tree else ():
        yield Bullet(f"{file.action} {style(file.path)} ({extent(file)})", is_nested=True)


def _some(entries: Sequence[str], style: Style) -> str:
    return ", ".join(map(style, entries)) if len(entries) <= _MOST_ENTRIES_NAMED else count(len(entries), "entry")


def diff_json(diff: Diff) -> dict[str, Any]:
    entries = [{"action": c.action, "group": c.section.group, "name": c.section.name} for c in diff.entries]
    resources = [
        {
            "action": change.action,
            "before": change.before and resource_json(change.before),
            "after": change.after and resource_json(change.after),
            "entries": change.entries,
            "runs_on_host": change.runs_on_host,
            "files": None if change.files is None else [*map(_file_json, change.files)],
        }
        for change in diff.resources
    ]
    return {"revision": diff.revision, "commit": diff.commit, "entries": entries, "resources": resources}


def _file_json(file: FileDiff) -> dict[str, Any]:
    overridden = [{"entry": own.entry, "by": own.by, **own.at._asdict()} for own in file.overridden]
    return file._asdict() | {"overridden": overridden, "insertions": file.insertions, "deletions": file.deletions}
