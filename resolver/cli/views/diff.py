"""The wording of `diff`, shared by its text and Markdown formats. A `Style` quotes names, which are untrusted text."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from lockfiles.changes import Change
from lockfiles.model import Resource
from resolver.cli.console import count
from resolver.cli.views.access import Bullet, Style, access_json, as_text, some_entries, summary
from resolver.cli.views.graph import resource_json
from resolver.reports.addresses import SHORT_ID, DisplayAddress, address_of
from resolver.reports.changes import Diff, FileDiff, ResourceChange

_MOST_RELEASES_IN_HEADING = 3


class Patch(NamedTuple):
    name: str
    file: FileDiff
    header: tuple[str, str]

    @property
    def lines(self) -> tuple[str, ...]:
        return (*self.header, *self.file.hunks)


def text(diff: Diff, *, with_content: bool) -> Iterator[Sequence[str]]:
    """Yield the plain-text report in parts. The totals come last, where they are on the screen after a long diff."""
    yield from (
        [*as_text(heading, items), ""] for heading, items in ({**access_list(diff, str), **lists(diff, str)}).items()
    )
    yield from ((*patch.lines, "") for patch in (patches(diff) if with_content else ()))
    yield [headline(diff, str)]


def access_list(diff: Diff, style: Style) -> dict[str, list[Bullet]]:
    """Return the access summary under its heading, which names the releases. It is empty if nothing has changed."""
    if not (diff.access or diff.entries):
        return {}
    moves = [
        f"{style(new.repository)} {style(diff.releases.get(old.home, old.version))} -> {style(diff.releases[new.home])}"
        for old, new in _moves(diff)
        if new.home in diff.releases and old.repository == new.repository
    ]
    heading = f"Access ({', '.join(moves)})" if 0 < len(moves) <= _MOST_RELEASES_IN_HEADING else "Access"
    return {heading: summary(diff.access, style) or [Bullet("no change")]}


def headline(diff: Diff, style: Style) -> str:
    since = f"since {style(diff.revision)}"
    since += "" if not diff.commit or diff.commit.startswith(diff.revision) else f" ({diff.commit[:SHORT_ID]})"
    if not diff.entries:
        return f"The lock has not changed {since}{', but local files change access' if diff.access else ''}."
    resources = sum(change.action != "moved" for change in diff.resources)
    text = f"{count(len(diff.entries), 'entry')} and {count(resources, 'resource')} changed {since}"
    text += f", including {count(on_host, 'script')} for the host" if (on_host := len(_scripts(diff, "host"))) else ""
    if unknown := sum(change.files is None for change in diff.resources):
        text += f"; {count(unknown, 'resource')} could not be compared"
    return f"{text}."


def lists(diff: Diff, style: Style) -> dict[str, list[Bullet]]:
    """Return the report's bullets by heading, starting with what most needs review."""
    summarised = {name for name, _, file in _files(diff) if file.changes_access}
    found = {
        "Pins": [*map(Bullet, _pins(diff, style))],
        "Other scripts on the host": [Bullet(style(name)) for name in _scripts(diff, "host") if name not in summarised],
        "Scripts that run in the sandbox": [Bullet(style(name)) for name in _scripts(diff, "sandbox")],
        "Changed upstream, but overridden here": [*map(Bullet, dict.fromkeys(_overridden(diff, style)))],
        "Entries": [Bullet(_entry(change, style)) for change in diff.entries],
        "Resources": [item for change in diff.resources for item in _resource(change, style)],
    }
    return {heading: items for heading, items in found.items() if items}


def patches(diff: Diff) -> list[Patch]:
    """Return a patch for each changed file, once even if two resources hold it, as nested skills do."""
    found: dict[tuple[str, str], Patch] = {}
    for name, change, file in _files(diff):
        if file.insertions or file.deletions:
            old = "/dev/null" if file.action == "added" else _version_of(change.before, change, file)
            new = "/dev/null" if file.action == "removed" else _version_of(change.after, change, file)
            found.setdefault((old, new), Patch(name, file, (f"--- {old}", f"+++ {new}")))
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


def _moves(diff: Diff) -> list[tuple[DisplayAddress, DisplayAddress]]:
    pairs = ((address_of(c.before), address_of(c.after)) for c in diff.resources if c.before and c.after)
    return sorted({(old._replace(path=""), new._replace(path="")) for old, new in pairs if old.home != new.home})


def _pins(diff: Diff, style: Style) -> list[str]:
    def named(address: DisplayAddress) -> str:
        release = diff.releases.get(address.home, "")
        return style(address.home) + ("" if release in address.version else f" ({style(release)})")

    return [f"{named(old)} -> {named(new)}" for old, new in _moves(diff)]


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
    yield Bullet(f"{text}, for {some_entries(change.entries, style)}")
    for file in (change.files or ()) if resource.is_tree else ():
        yield Bullet(f"{file.action} {style(file.path)} ({extent(file)})", is_nested=True)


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
    return {
        "revision": diff.revision,
        "commit": diff.commit,
        "access": access_json(diff.access),
        "releases": diff.releases,
        "entries": entries,
        "resources": resources,
    }


def _file_json(file: FileDiff) -> dict[str, Any]:
    overridden = [{"entry": own.entry, "by": own.by, **own.at._asdict()} for own in file.overridden]
    fields = {name: getattr(file, name) for name in (*FileDiff._fields, "hunks") if name != "patch"}
    return fields | {"overridden": overridden, "insertions": file.insertions, "deletions": file.deletions}
