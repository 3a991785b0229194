"""The locks of a `sendlock.yaml` before and after an update, as one status for each skill and subagent."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from lockfiles.digests import is_commit
from lockfiles.model import Lock, Resource, Section
from resolver.manifest.allowlist import AllowList
from resolver.manifest.semver import newest_first, parse_version
from resolver.manifest.skillset import SkillSetEntry
from resolver.manifest.urls import Location, locate
from resolver.pins.contents import Used, differences, read_used
from resolver.pins.following import newest_tag, revision_of, short_name
from resolver.pins.locating import unlocked_supply
from resolver.pins.sites import Site
from resolver.pins.status import PinStatus, Revision, Status
from resolver.problems import Position, Problem
from resolver.reports.addresses import address_of
from resolver.sources.origins import Origins
from resolver.sources.trust import Ref, ref_of

if TYPE_CHECKING:
    from resolver.sources.git.protocol import Refs

_Identity = tuple[str, str]
_NOTHING = Used("", {})


class _Held(NamedTuple):
    resource: Resource
    place: Location
    used_by: list[str]


def located(sections: Iterable[Section]) -> Iterator[tuple[Resource, Location]]:
    """The skills and subagents of these sections. Their other resources are overrides, which have pins of their own."""
    for section in sections:
        for resource in section.resources:
            if resource.kind in ("skill", "subagent") and (place := locate(resource.url)):
                yield resource, place


class SkillReport:
    def __init__(self, origins: Origins, allowed: AllowList, entries: Sequence[SkillSetEntry], before: Lock) -> None:
        self.refs: dict[str, Refs] = {}
        """By repository, for those that have answered."""
        self._origins = origins
        self._allowed = allowed
        self._before = before
        self._marks: dict[_Identity, tuple[Status, Revision]] = {}
        self._sections: dict[str, list[Section]] = {}
        for section in before.sections:
            self._sections.setdefault(section.source, []).append(section)
        self._positions = {s.name: entry.at for entry in entries for s in self._sections.get(entry.written, ())}

    def sections(self, site: Site) -> list[Section]:
        return self._sections.get(site.written, [])

    def root(self, site: Site) -> Resource | None:
        """What the entry itself names, or for a folder of skills the first of them."""
        return next((r for s in self.sections(site) for r in s.resources if r.url == s.source_url), None)

    def mark(self, sections: Iterable[Section], status: Status, target: Revision = Revision()) -> None:  # noqa: B008
        """Say why these stay. With a `target`, that holds for the entries themselves and not for what they need."""
        for section in sections:
            for resource, _ in located([section]):
                if not target.commit or resource.url == section.source_url:
                    self._marks[address_of(resource).identity] = status, target

    def mark_diverged(self, tips: Mapping[Ref, str]) -> None:
        """Say that whatever is on these refs stays, since their tips do not descend from the locked commits."""
        for resource, place in located(self._before.sections):
            if tip := tips.get(ref_of(place)):
                target = self._revision(_Held(resource._replace(commit=tip), place, []))
                self._marks[address_of(resource).identity] = "diverged", target

    def pins(self, entries: Sequence[Site], after: Lock) -> Iterator[PinStatus]:
        """For what `entries` need, and for whatever else moves with them."""
        old, new = _by_identity(self._before), _by_identity(after)
        asked = {address_of(r).identity for site in entries for r, _ in located(self.sections(site))}
        moved = {key for key in old | new if _version(old.get(key)) != _version(new.get(key))}
        used = self._read(end for key in moved for end in (old.get(key), new.get(key)) if end)
        for key in sorted({*asked, *moved}):
            was, now = old.get(key), new.get(key)
            held = now or old[key]
            at = next((self._positions[name] for name in held.used_by if name in self._positions), entries[0].at)
            pin = self._status(key, at, held, was, now)
            if key in moved:
                before, current = (used[end.resource] if end else _NOTHING for end in (was, now))
                changes = differences(before, current) if isinstance(current, Used) else None
                pin = pin._replace(status="outdated", target=self._revision(now), changes=changes)
            yield pin
        unlocked = (site for site in entries if site.location and not self.sections(site))
        yield from (PinStatus(site.at, site.used_by, *site.place, "unchecked") for site in unlocked)

    def _status(self, key: _Identity, at: Position, held: _Held, was: _Held | None, now: _Held | None) -> PinStatus:
        current, newest = self._revision(was), self._newest(now)
        status, target = self._marks.get(key) or ("held" if newest else "current", current)
        newest = "" if newest == target.name else newest
        return PinStatus(at, tuple(held.used_by), *key, status, current, target, newest)

    def _revision(self, held: _Held | None) -> Revision:
        if held is None:
            return Revision()
        if refs := self.refs.get(held.place.repository):
            return revision_of(held.place.ref, held.resource.commit, refs)
        name = "" if is_commit(held.place.ref) else short_name(held.place.ref)
        return Revision(held.resource.commit, name, is_branch=bool(name) and not parse_version(name))

    def _newest(self, held: _Held | None) -> str:
        name = self._revision(held).name
        if not held or not parse_version(name) or held.place.repository not in self.refs:
            return ""
        release = newest_tag(tuple(self.refs[held.place.repository].tags), releases_only=True)
        newest = newest_first([release, name], releases_only=False)[0]
        return "" if parse_version(newest) == parse_version(name) else newest

    def _read(self, ends: Iterable[_Held]) -> dict[Resource, Used | Problem]:
        urls = {end.resource: end.place._replace(ref=end.resource.commit).url for end in ends}
        allowed = {resource: url for resource, url in urls.items() if self._allowed.allows(url)}
        readings = [read_used(url, resource.kind, self._allowed, resource.sha256) for resource, url in allowed.items()]
        found = dict(zip(allowed, unlocked_supply(self._origins, self._allowed).run(readings), strict=True))
        return {resource: found.get(resource) or Problem("not-allowed", url) for resource, url in urls.items()}


def _version(held: _Held | None) -> tuple[str, str] | None:
    return held and (held.place.ref, held.resource.commit)


def _by_identity(lock: Lock) -> dict[_Identity, _Held]:
    found: dict[_Identity, _Held] = {}
    for section in lock.sections:
        for resource, place in located([section]):
            found.setdefault(address_of(resource).identity, _Held(resource, place, [])).used_by.append(section.name)
    return found
