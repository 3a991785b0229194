"""How one lock differs from another, section by section."""

from typing import Literal, NamedTuple

from lockfiles.model import Lock, Resource, Section


class Change(NamedTuple):
    """A section that is new, gone or different. A resource whose facts differ is in both `added` and `removed`."""

    before: Section | None
    after: Section | None
    added: tuple[Resource, ...]
    removed: tuple[Resource, ...]

    @property
    def section(self) -> Section:
        section = self.after or self.before
        assert section is not None
        return section

    @property
    def action(self) -> Literal["added", "removed", "updated"]:
        return "added" if self.before is None else "removed" if self.after is None else "updated"

    def details(self) -> list[str]:
        """One line for each difference."""
        removed = {resource.url: resource for resource in self.removed}
        lines = []
        for new in self.added:
            old = removed.pop(new.url, None)
            lines += _differences(new.url, old, new) if old else [f"+ {new.url}"]
        lines += [f"- {url}" for url in removed]
        if self.before and self.after:
            lines += _differences(self.after.title, self.before, self.after)
        return lines


def _differences(subject: str, old: Resource | Section, new: Resource | Section) -> list[str]:
    return [
        f"~ {subject}: {field} " + (f"{getattr(old, field)} -> {now}" if isinstance(now, str) else "changed")
        for field, now in new._asdict().items()
        if field != "resources" and getattr(old, field) != now
    ]


def compare(old: Lock, new: Lock) -> tuple[Change, ...]:
    before, after = ({section.key: section for section in lock.sections} for lock in (old, new))
    return tuple(
        _change(before.get(key), after.get(key))
        for key in sorted(before.keys() | after.keys())
        if before.get(key) != after.get(key)
    )


def _change(before: Section | None, after: Section | None) -> Change:
    old, new = (set(section.resources) if section else set() for section in (before, after))
    return Change(before, after, added=tuple(sorted(new - old)), removed=tuple(sorted(old - new)))
