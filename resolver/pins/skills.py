"""What is newer for a `sendlock.yaml`. An exact version moves by an edit; the solver moves all the others."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from operator import methodcaller
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import quote

from lockfiles.digests import is_commit
from lockfiles.model import Lock, Resource, Section
from resolver.manifest.allowlist import AllowList
from resolver.manifest.urls import Location, locate, short_repository, split_pin
from resolver.manifest.versions import abbreviates, looks_like_range, newest_first, parse_version
from resolver.manifest.workspace import Workspace
from resolver.pins.contents import Used, differences, read_used
from resolver.pins.following import (
    Course,
    Standing,
    chart,
    is_release,
    left_behind,
    newest_tag,
    revision_of,
    short_name,
)
from resolver.pins.locating import unlocked_supply
from resolver.pins.rewriting import Rewrite, rewritten
from resolver.pins.sites import Site
from resolver.pins.status import PinStatus, Revision, Status, could_not_check
from resolver.pins.survey import Survey, survey
from resolver.pipeline.admission import divergences
from resolver.pipeline.context import open_runs, resolve_all
from resolver.problems import Position, Problem, Problems, SendlockError
from resolver.project import Project
from resolver.reports.addresses import address_of
from resolver.request import Request
from resolver.run import Run
from resolver.skills.manifest import SkillSetEntry, load_skillset
from resolver.skills.sources import split_version
from resolver.sources.origins import Origins
from resolver.sources.trust import LOCKED, UPDATED, Ref, Trust, ref_of

if TYPE_CHECKING:
    from resolver.sources.git.protocol import Refs


def is_exact(site: Site) -> bool:
    """Whether the entry can move only by an edit: it names a commit, a release or a digest."""
    ref = site.location.ref if site.location else ""
    return (
        is_commit(ref) or is_release(short_name(ref)) or bool(split_pin(site.written)[1] and not looks_like_range(ref))
    )


def with_version(site: Site, version: str) -> str:
    """The entry at another version, which goes where the old one stood. Any `#sha256=` is dropped."""
    assert site.location
    text, old = split_version(site.written.partition("#")[0] if "://" in site.written else split_pin(site.written)[0])
    if not old and site.location.ref and not looks_like_range(version):
        in_path = rf"(?i)^(.*?/{re.escape(site.location.project)}/(?:.*?/)??){re.escape(site.location.ref)}(?=/|$)"
        text, count = re.subn(in_path, lambda found: found[1] + quote(version, safe="@+"), text, count=1)
        if count:
            return text
    return f"{text}@{version}" if old or version != "HEAD" or site.location.ref else text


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


class SkillsPlan:
    """Once `make` has run, `run` holds the lock that goes with `edits`, unless nothing is to be written."""

    def __init__(self, project: Project, workspace: Workspace, origins: Origins, lock: Lock) -> None:
        self.pins: list[PinStatus] = []
        self.problems = Problems()
        self.edits: dict[str, bytes] = {}
        self.run: Run | None = None
        self._project = project._replace(fullsend_dir=None)
        self._workspace = workspace
        self._origins = origins
        self._lock = lock
        self._manifest = load_skillset(workspace)
        self._allowed = self._manifest.allowed()

    def make(self, entries: Sequence[Site], overrides: Sequence[Site], to: str | None) -> None:
        found = survey(self._workspace, self._origins, self._allowed, overrides, to)
        before = self._baseline(entries)
        report = SkillReport(self._origins, self._allowed, self._manifest.entries, before)
        self._ask_for_refs(entries, report)
        movable = [site for site in entries if self._may_move(site, report, to)]
        movable = self._edit_versions(movable, report, found, to)
        edited = {rewrite.site for rewrite in found.rewrites}
        moving = [s for site in movable for s in report.sections(site) if site in edited or _has_news(s, report.refs)]
        after = before
        if moving or found.rewrites:
            self.edits = rewritten(self._workspace, found.rewrites)
            locked = {section.name for section in self._lock.sections}
            names = tuple(section.name for section in moving if section.name in locked)
            rewritable = tuple(site.location.repository for site in movable if to and site.location)
            if run := self._resolve(UPDATED if names else LOCKED, Request(names, rewritable=rewritable)):
                after = run.after
                report.mark_diverged(run.supply.diverged)
                self.problems += divergences(run)
            else:
                report.mark(moving, "unchecked")
        self.pins = [*report.pins(entries, after), *found.pins]
        self.problems += found.problems

    def _baseline(self, entries: Sequence[Site]) -> Lock:
        """The lock, or if an entry is not in it, the one that `lock` would write. A local one may need others."""
        locked = {section.source for section in self._lock.sections}
        is_stale = any(site.written not in locked for site in entries)
        return run.after if is_stale and (run := self._resolve(LOCKED, Request())) else self._lock

    def _resolve(self, trust: Trust, request: Request) -> Run | None:
        try:
            runs = open_runs(self._project, self._origins, trust, request, self.edits)
            resolve_all(runs)
        except SendlockError as failure:
            self.problems += failure.problems
            return None
        self.run = runs[0]
        return self.run

    def _ask_for_refs(self, entries: Sequence[Site], report: SkillReport) -> None:
        places = {
            place.repository: (place, site)
            for site in reversed(entries)
            for _, place in located(report.sections(site))
            # The lock is not the one to say whom we talk to.
            if self._allowed.allows(place.url)
        }
        answers = self._origins.ask_all([(place, methodcaller("refs")) for place, _ in places.values()], self._allowed)
        for (repository, (_, site)), answer in zip(places.items(), answers, strict=True):
            if isinstance(answer, Problem):
                subject = short_repository(repository)
                self.problems.append(could_not_check(subject, answer, site.at))
            else:
                report.refs[repository] = answer

    def _may_move(self, site: Site, report: SkillReport, to: str | None) -> bool:
        sections = report.sections(site)
        if any(place.repository not in report.refs for _, place in located(sections)):
            report.mark(sections, "unchecked")
            if not self.problems.failed:
                message = f"could not check {site.written}: the lock has it from a repository that is not allowed"
                self.problems.append(Problem("stale-lock", message, site.at, "run `sendlock lock`"))
            return False
        if not to and (tag := next(_retagged(sections, report.refs), None)):
            report.mark(sections, "diverged")
            message = f"the release {tag} has been moved to another commit since it was locked, so {site.written} stays"
            hint = f"if you trust what is there now, run `sendlock lock {sections[0].name} --update`"
            self.problems.append(Problem("diverged", message, site.at, hint, "warning"))
            return False
        return True

    def _edit_versions(self, entries: list[Site], report: SkillReport, found: Survey, to: str | None) -> list[Site]:
        """Add a rewrite for each entry whose own text must change, and return those that may still move."""
        if to and looks_like_range(to):
            found.rewrites.extend(Rewrite(s, with_version(s, to), Revision()) for s in entries if s.location)
            return entries
        standings = {
            site: Standing(place.repository, place.ref or "HEAD", root.commit)
            for site in entries
            if (place := site.location) and (to or is_exact(site)) and (root := report.root(site))
        }
        places = {standing: site.location for site, standing in standings.items() if site.location}
        courses = chart(self._origins, self._allowed, places, to)
        stuck = set()
        for site, standing in standings.items():
            course = courses[standing]
            try:
                found.rewrites.extend(self._follow(site, course, report, to))
            except SendlockError as failure:
                self.problems += (could_not_check(site.written, problem, site.at) for problem in failure.problems)
                report.mark(report.sections(site), "unchecked")
                stuck.add(site)
        return [site for site in entries if site not in stuck]

    def _follow(self, site: Site, course: Course | Problem, report: SkillReport, to: str | None) -> Iterator[Rewrite]:
        assert site.location
        if isinstance(course, Problem):
            raise SendlockError(course)
        if course.status == "diverged":
            self.problems.append(left_behind(course, site.place[0], site.at, site.used_by[0]))
            report.mark(report.sections(site), "diverged", course.target)
        elif course.status == "outdated" or to:
            target, written = course.target, site.location.ref
            if to:
                version = to if target.name == short_name(to) or to == "HEAD" else target.commit
            else:
                version = target.commit if is_commit(written) else written if target.is_branch else target.name
            text = with_version(site, version) + self._new_pin(site, target.commit)
            yield Rewrite(site, text, target, course.current.commit, course.old_tags)

    def _new_pin(self, site: Site, commit: str) -> str:
        if not (site.location and split_pin(site.written)[1]):
            return ""
        reading = read_used(site.location._replace(ref=commit).url, site.kind, self._allowed)
        (used,) = unlocked_supply(self._origins, self._allowed).run([reading])
        if isinstance(used, Problem):
            raise SendlockError(used)
        return f"#sha256={used.digest}"


def _has_news(section: Section, refs: Mapping[str, Refs]) -> bool:
    """Whether the solver could choose otherwise than it did."""
    return any(_could_move(resource, place.ref, refs[place.repository]) for resource, place in located([section]))


def _could_move(resource: Resource, ref: str, refs: Refs) -> bool:
    if parse_version(ref) and newest_tag(tuple(refs.tags), releases_only=False) != ref:
        return True
    return not abbreviates(ref, resource.commit) and refs.find(ref) != resource.commit


def _retagged(sections: Iterable[Section], refs: Mapping[str, Refs]) -> Iterator[str]:
    for resource, place in located(sections):
        tag = short_name(place.ref)
        if is_release(tag) and refs[place.repository].tags.get(tag, resource.commit) != resource.commit:
            yield tag
