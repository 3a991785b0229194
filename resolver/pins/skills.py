"""The survey of a `sendlock.yaml`. An exact version moves by an edit; the solver moves all the others."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import quote

from lockfiles.digests import is_commit
from lockfiles.model import Lock, Resource, Section
from resolver.checks.updates import check_updates
from resolver.manifest.urls import Location, locate, short_ref, short_repository, split_pin
from resolver.manifest.versions import abbreviates, is_floating, looks_like_range, parse_tag, parse_version
from resolver.manifest.workspace import Workspace
from resolver.pins.contents import PinRequest, Used, differences, read_all
from resolver.pins.following import (
    Course,
    Standing,
    left_behind,
    revision_of,
    versions_in,
)
from resolver.pins.listed_plugins import ListingSurvey
from resolver.pins.moves import followed
from resolver.pins.publications import PublicationSurvey
from resolver.pins.rewriting import Rewrite
from resolver.pins.sites import Site
from resolver.pins.status import NOWHERE, PinStatus, Revision, Status, could_not_check
from resolver.pins.survey import Survey
from resolver.pipeline.admission import divergences
from resolver.pipeline.context import Context
from resolver.problems import Position, Problem, SendlockError
from resolver.reports.addresses import address_of
from resolver.request import Request
from resolver.run import Run
from resolver.skills.browsing import Browser
from resolver.skills.manifest import load_skillset
from resolver.skills.run import SkillsRun
from resolver.skills.sources import GROUPS, LISTED_AS, split_version
from resolver.sources.trust import LOCKED, UPDATED, Pins, Ref, Trust, ref_of

if TYPE_CHECKING:
    from resolver.sources.git.protocol import Refs


_Identity = tuple[str, str]
_NOTHING = Used("", {})


class _Held(NamedTuple):
    """A locked skill or subagent, with the names of the sections that use it."""

    resource: Resource
    place: Location
    used_by: list[str]


class _Attempt(NamedTuple):
    """One try at resolving the manifest. There is no run if the edited manifest cannot be read."""

    run: SkillsRun | None
    failures: Sequence[Problem] = ()


class SkillsSurvey(Survey):
    def __init__(
        self, context: Context, workspace: Workspace, lock: Lock, to: str | None, dependency: str = ""
    ) -> None:
        """With a `dependency`, `to` is a ref of that repository, and the entries themselves stay."""
        self._manifest = load_skillset(workspace)
        super().__init__(workspace, context.origins, self._manifest.allowed(), to)
        self._context = context
        self._dependency = dependency
        self._lock = self._before = lock
        self._sections: dict[str, list[Section]] = {}
        """The sections of `_before`, by the entry as it is written."""
        self._refs: dict[str, Refs] = {}
        """The refs of each repository that has answered."""
        self._marks: dict[_Identity, tuple[Status, Revision]] = {}
        """Why a skill stays where it is, and the target that it does not reach."""
        self._resolved: SkillsRun | None = None

    def check_entries(self, entries: Sequence[Site], overrides: Sequence[Site]) -> None:
        """Survey the entries and what they need. If anything moves, `run` then holds the new lock."""
        after = self._before = self._baseline(entries)
        for section in self._before.sections:
            self._sections.setdefault(section.source, []).append(section)
        self._ask_for_refs(entries)
        movable = [site for site in entries if self._may_move(site)]
        self.check_urls(overrides)
        plugins = {site: self._sections_of(site) for site in movable if site.kind == "plugin" and not self.to}
        listed = ListingSurvey(self, plugins)
        self._mark([section for site in listed.unchecked for section in plugins[site]], "unchecked")
        movable = [site for site in movable if site not in listed.unchecked]
        if not self._dependency:
            free = self._edit_versions([site for site in movable if site not in listed.decided])
            movable = [site for site in movable if site in listed.decided or site in free]
        edited = {rewrite.site for rewrite in self.rewrites} | listed.moving
        published = PublicationSurvey(self.origins, self.allowed, {site: self._sections_of(site) for site in entries})
        self.problems += published.problems
        movable = [site for site in movable if site in edited or site not in published.unchecked]
        edited.update(() if self.to else published.changing)
        has_news = [
            s for s in movable if s in edited or any(_has_news(each, self._refs) for each in self._sections_of(s))
        ]
        if has_news or self.rewrites:
            rewritable = tuple(site.location.repository for site in movable if self.to and site.location)
            if run := self._keep(self._move(has_news, (self._dependency,) if self._dependency else rewritable)):
                after = run.after
                self._mark_diverged(run.fetcher.diverged)
                self.problems += divergences(run)
            else:
                self._mark([section for site in has_news for section in self._sections_of(site)], "unchecked")
                published.unchecked.update(has_news)
        self.pins += (*self._statuses(entries, after), *published.statuses(self._before, after))

    def check_new_content(self) -> Iterable[Problem]:
        return check_updates(self._resolved) if self._resolved else ()

    def _move(self, sites: Sequence[Site], rewritable: tuple[str, ...]) -> _Attempt:
        """Resolve with these entries free to move. Follow skills to new paths, and hold back what brings a clash."""
        locked = {section.name for section in self._lock.sections}
        staying: list[str] = []

        def attempt() -> _Attempt:
            names = (section.name for site in sites for section in self._sections_of(site))
            moving = tuple(name for name in names if name in locked and name not in staying)
            request = Request(moving, rewritable=rewritable, staying=tuple(staying))
            return self._attempt(UPDATED if moving else LOCKED, request)

        tried = attempt()
        if self._follow_moves(sites, tried.failures):
            tried = attempt()
        while clashing := self._hold_clashing(sites, tried, staying):
            staying += clashing
            tried = attempt()
        return tried

    def _follow_moves(self, sites: Sequence[Site], failures: Sequence[Problem]) -> bool:
        """Rewrite the entries whose skills lie elsewhere in the new version. Return whether there are any."""
        failed = {problem.at for problem in failures if problem.code in ("not-found", "folder-of-skills")}
        # A range does not fail. It stays at the last version that has the old path.
        suspects = [s for s in sites if s.location and (s.at in failed or looks_like_range(s.location.ref))]
        browser, has_moved = Browser(self._manifest, self.workspace, self.origins), False
        renamed = {entry.written: entry.source.item.folder_name for entry in self._manifest.entries if entry.alias}
        for site in suspects:
            planned = next(
                (each for each in self.rewrites if each.site == site), Rewrite(site, site.written, Revision())
            )
            names = [renamed[site.written]] if site.written in renamed else site.used_by
            if rewrite := followed(planned, names, browser):
                self.rewrites[:] = [*(each for each in self.rewrites if each.site != site), rewrite]
                subject = site.used_by[0] if len(names) == 1 else site.written
                message = f"{subject} has moved in its repository, to {rewrite.text}"
                self.problems.append(Problem("moved", message, site.at, severity="note"))
                has_moved = True
        return has_moved

    def _hold_clashing(self, sites: Sequence[Site], tried: _Attempt, staying: Sequence[str]) -> list[str]:
        """Give up moving the entries whose new versions take a name that is in use. Return their sections' names."""
        held: dict[Site, Problem] = {}
        texts = {rewrite.site: rewrite.text for rewrite in self.rewrites}
        for clash in (problem for problem in tried.failures if problem.code == "duplicate-skill"):
            blamed = tried.run.entries_behind(clash) if tried.run else set()
            held |= {site: clash for site in sites if texts.get(site, site.written) in blamed}
        names: list[str] = []
        for site, clash in held.items():
            if sections := [section for section in self._sections_of(site) if section.name not in staying]:
                self.rewrites[:] = [rewrite for rewrite in self.rewrites if rewrite.site != site]
                message = f"{site.written} stays, because with its new version {clash.message}"
                self.problems.append(clash._replace(message=message, at=site.at, severity="warning"))
                self._mark(sections, "held")
                names += (section.name for section in sections)
        return names

    def _read_whole(self, requests: Iterable[PinRequest]) -> dict[PinRequest, Used | Problem]:
        return read_all(self.origins, self.allowed, requests, whole=True)

    def _baseline(self, entries: Sequence[Site]) -> Lock:
        """Return the lock or, if it lacks an entry, the lock that `sendlock lock` would write."""
        locked = {section.source for section in self._lock.sections}
        is_stale = any(site.written not in locked for site in entries)
        return run.after if is_stale and (run := self._keep(self._attempt(LOCKED, Request()))) else self._lock

    def _attempt(self, trust: Trust, request: Request) -> _Attempt:
        edits, run = self.edits(), None
        try:
            run = self._context.open_skills(trust, request, edits, folder=self.workspace.folder)
            if self._dependency:
                locked = Pins.of(self._lock.sections).commits
                run.fetcher.commits |= {ref: at for ref, at in locked.items() if ref.repository != self._dependency}
            self._context.resolve(run)
        except SendlockError as failure:
            return _Attempt(run, failure.problems)
        return _Attempt(run)

    def _keep(self, attempt: _Attempt) -> Run | None:
        """Make the attempt's run the survey's, or else report why it failed."""
        self.problems += attempt.failures
        if attempt.failures:
            return None
        self.run = self._resolved = attempt.run
        return attempt.run

    def _ask_for_refs(self, entries: Sequence[Site]) -> None:
        places = {
            place.repository: (place, site)
            for site in reversed(entries)
            for _, place in _located(self._sections_of(site))
            # Only the allow-list decides which hosts are asked, since anyone may have edited the lock.
            if self.allowed.allows(place.url)
        }
        answers = self.origins.refs([place for place, _ in places.values()], self.allowed)
        for (repository, (_, site)), answer in zip(places.items(), answers, strict=True):
            if isinstance(answer, Problem):
                subject = short_repository(repository)
                self.problems.append(could_not_check(subject, answer, site.at))
            else:
                self._refs[repository] = answer

    def _may_move(self, site: Site) -> bool:
        sections = self._sections_of(site)
        if any(place.repository not in self._refs for _, place in _located(sections)):
            self._mark(sections, "unchecked")
            if not self.problems.failed:
                message = f"could not check {site.written}: the lock has it from a repository that is not allowed"
                self.problems.append(Problem("stale-lock", message, site.at, "run `sendlock lock`"))
            return False
        if not self.to and (tag := next(_retagged(sections, self._refs), None)):
            self._mark(sections, "diverged")
            message = f"the release {tag} has been moved to another commit since it was locked, so {site.written} stays"
            hint = f"if you trust what is there now, run `sendlock lock {sections[0].name} --update`"
            self.problems.append(Problem("diverged", message, site.at, hint, "warning"))
            return False
        return True

    def _edit_versions(self, entries: list[Site]) -> list[Site]:
        """Add a rewrite for each entry whose own text must change, and return those that may still move."""
        to = self.to
        if to and looks_like_range(to):
            self.rewrites.extend(Rewrite(s, _with_version(s, to), Revision()) for s in entries if s.location)
            return entries
        standings = {
            site: Standing(place.repository, place.ref or "HEAD", root.commit)
            for site in entries
            if (place := site.location) and (root := self._root(site)) and (to or self._is_exact(site, root))
        }
        stuck = set()
        for site, course in self.chart(standings).items():
            try:
                self.rewrites.extend(self._follow(site, course))
            except SendlockError as failure:
                self.problems += (could_not_check(site.written, problem, site.at) for problem in failure.problems)
                self._mark(self._sections_of(site), "unchecked")
                stuck.add(site)
        return [site for site in entries if site not in stuck]

    def _is_exact(self, site: Site, root: Resource) -> bool:
        """Whether the entry can move only by an edit: it names a commit, a release or a digest."""
        if not (place := site.location) or looks_like_range(place.ref):
            return False
        names_tag = bool(place.ref) and not abbreviates(place.ref, root.commit)
        is_release = names_tag and self._revision(_Held(root, place, [])).is_release
        return is_commit(place.ref) or is_release or bool(site.digest)

    def _follow(self, site: Site, course: Course | Problem) -> Iterator[Rewrite]:
        assert site.location
        if isinstance(course, Problem):
            raise SendlockError(course)
        if course.status == "diverged":
            self.problems.append(left_behind(course, site))
            self._mark(self._sections_of(site), "diverged", course.target)
        elif course.status == "current" and not self.to:
            self._mark(self._sections_of(site), "current", course.target)
        elif course.status == "outdated" or self.to:
            target, written, to = course.target, site.location.ref, self.to
            if to:
                version = to if target.name == short_ref(to) or to == "HEAD" else target.commit
            else:
                version = target.commit if is_commit(written) else written if target.is_branch else target.name
            text = _with_version(site, version) + self._new_pin(site, target.commit)
            yield Rewrite(site, text, target, course.current.commit, course.old_tags)

    def _new_pin(self, site: Site, commit: str) -> str:
        if not (site.location and site.digest):
            return ""
        (used,) = self._read_whole([PinRequest(site.location._replace(ref=commit).url, site.kind)]).values()
        if isinstance(used, Problem):
            raise SendlockError(used)
        return f"#sha256={used.digest}"

    def _sections_of(self, site: Site) -> list[Section]:
        return self._sections.get(site.written, [])

    def _root(self, site: Site) -> Resource | None:
        """Return the resource that the entry names, or for a folder of skills the first of them."""
        return next((r for s in self._sections_of(site) for r in s.resources if r.url == s.source_url), None)

    def _mark(self, sections: Iterable[Section], status: Status, target: Revision = NOWHERE) -> None:
        """Record why the sections' skills stay. A `target` applies to the entries alone, not to their dependencies."""
        for section in sections:
            for resource, _ in _located([section]):
                if not target.commit or resource.url == section.source_url:
                    self._marks[address_of(resource).identity] = status, target

    def _mark_diverged(self, tips: Mapping[Ref, str]) -> None:
        """Record that the skills on these refs stay, since their tips do not descend from the locked commits."""
        for resource, place in _located(self._before.sections):
            if tip := tips.get(ref_of(place)):
                target = self._revision(_Held(resource._replace(commit=tip), place, []))
                self._marks[address_of(resource).identity] = "diverged", target

    def _statuses(self, entries: Sequence[Site], after: Lock) -> Iterator[PinStatus]:
        """Yield the status of each skill that `entries` need, and of any other that moves with them."""
        old, new = _by_identity(self._before), _by_identity(after)
        positions = {s.name: e.at for e in self._manifest.entries for s in self._sections.get(e.written, ())}
        asked = {address_of(r).identity for site in entries for r, _ in _located(self._sections_of(site))}
        moved = {key for key in old | new if _version(old.get(key)) != _version(new.get(key))}
        used = self._read_ends(end for key in moved for end in (old.get(key), new.get(key)) if end)
        for key in sorted({*asked, *moved}):
            was, now = old.get(key), new.get(key)
            held = now or old[key]
            at = next((positions[name] for name in held.used_by if name in positions), entries[0].at)
            pin = self._status(key, at, held, was, now)
            if key in moved:
                before, current = (used[end.resource] if end else _NOTHING for end in (was, now))
                changes = differences(before, current) if isinstance(current, Used) else None
                pin = pin._replace(status="outdated", target=self._revision(now), changes=changes)
            yield pin
        unlocked = (site for site in entries if site.location and not self._sections_of(site))
        yield from (site.status("unchecked") for site in unlocked)

    def _status(self, key: _Identity, at: Position, held: _Held, was: _Held | None, now: _Held | None) -> PinStatus:
        current, newest = self._revision(was), self._newest(now)
        status, target = self._marks.get(key) or ("held" if newest else "current", current)
        newest = "" if newest == target.name else newest
        return PinStatus(at, tuple(held.used_by), *key, status, current, target, newest)

    def _revision(self, held: _Held | None) -> Revision:
        if held is None:
            return Revision()
        if refs := self._refs.get(held.place.repository):
            return revision_of(held.place.ref, held.resource.commit, refs, held.place)
        name = "" if is_commit(held.place.ref) else short_ref(held.place.ref)
        return Revision(held.resource.commit, name, is_branch=bool(name) and not parse_tag(name))

    def _newest(self, held: _Held | None) -> str:
        current = self._revision(held)
        if not held or current.is_branch or not (refs := self._refs.get(held.place.repository)):
            return ""
        newer = versions_in(held.place.repository, refs).newer_than(current.name)
        return next((tag for tag in newer if refs.tags[tag] != current.commit), "")

    def _read_ends(self, ends: Iterable[_Held]) -> dict[Resource, Used | Problem]:
        requests = {
            end.resource: PinRequest(
                end.place._replace(ref=end.resource.commit).url, end.resource.kind, end.resource.sha256
            )
            for end in ends
        }
        used = self._read_whole(request for request in requests.values() if self.allowed.allows(request.url))
        return {resource: used.get(each) or Problem("not-allowed", each.url) for resource, each in requests.items()}


def _version(held: _Held | None) -> tuple[str, str] | None:
    return held and (held.place.ref, held.resource.commit)


def _by_identity(lock: Lock) -> dict[_Identity, _Held]:
    found: dict[_Identity, _Held] = {}
    for section in lock.sections:
        for resource, place in _located([section]):
            found.setdefault(address_of(resource).identity, _Held(resource, place, [])).used_by.append(section.name)
    return found


def _located(sections: Iterable[Section]) -> Iterator[tuple[Resource, Location]]:
    """The skills and subagents of these sections. Their other resources are overrides, which have pins of their own."""
    for section in sections:
        for resource in section.resources:
            if resource.kind in GROUPS and (place := locate(resource.url)):
                yield resource, place


def _with_version(site: Site, version: str) -> str:
    """The entry at another version, which goes where the old one stood. Any `#sha256=` is dropped."""
    assert site.location
    folder, mark, listed = site.written.partition(LISTED_AS)
    if mark:
        return _with_version(site._replace(written=folder), version) + mark + listed
    text, old = split_version(site.written.partition("#")[0] if "://" in site.written else split_pin(site.written)[0])
    if not old and site.location.ref and not looks_like_range(version):
        # Gitea's `tag/NAME` says what kind of ref it is, and holds only the short name.
        named = site.location.ref
        if site.location.forge == "gitea" and named.startswith("refs/tags/") and parse_version(version):
            named = short_ref(named)
        ref = "".join(f"(?:{re.escape(letter)}|%{ord(letter):02x})" for letter in named)
        in_path = rf"(?i)^(.*?/{re.escape(site.location.project)}/(?:.*?/)??){ref}(?=/|$)"
        text, count = re.subn(in_path, lambda found: found[1] + quote(version, safe="@+"), text, count=1)
        if count:
            return text
    return f"{text}@{version}" if old or version != "HEAD" or site.location.ref else text


def _has_news(section: Section, refs: Mapping[str, Refs]) -> bool:
    """Whether the solver could choose otherwise than it did."""
    return any(_could_move(resource, place, refs[place.repository]) for resource, place in _located([section]))


def _could_move(resource: Resource, place: Location, refs: Refs) -> bool:
    if versions_in(place.repository, refs).newer_than(ref := place.ref, releases_only=False):
        return True
    return not abbreviates(ref, resource.commit) and refs.find(ref) != resource.commit


def _retagged(sections: Iterable[Section], refs: Mapping[str, Refs]) -> Iterator[str]:
    for resource, place in _located(sections):
        tag, own = short_ref(place.ref), refs[place.repository]
        is_fixed = versions_in(place.repository, own).is_release(tag) and not is_floating(tag)
        if is_fixed and own.tags[tag] != resource.commit:
            yield tag
