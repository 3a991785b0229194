"""What is newer for a `sendlock.yaml`. An exact version moves by an edit; the solver moves all the others."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from operator import methodcaller
from typing import TYPE_CHECKING

from lockfiles.digests import is_commit
from lockfiles.model import Lock, Resource, Section
from resolver.manifest.semver import looks_like_range, parse_version
from resolver.manifest.skillset import load_skillset
from resolver.manifest.urls import short_repository, split_pin
from resolver.manifest.workspace import Workspace
from resolver.pins.contents import read_used
from resolver.pins.following import Course, Standing, chart, is_release, left_behind, newest_tag, short_name
from resolver.pins.locating import unlocked_supply
from resolver.pins.rewriting import Rewrite, rewritten
from resolver.pins.sites import Site
from resolver.pins.skill_entries import is_exact, with_version
from resolver.pins.skill_report import SkillReport, located
from resolver.pins.status import PinStatus, Revision, could_not_check
from resolver.pins.survey import Survey, survey
from resolver.pipeline.admission import divergences
from resolver.pipeline.request import Request
from resolver.pipeline.run import Run
from resolver.pipeline.stages import open_runs, resolve_all
from resolver.problems import Problem, Problems, SendlockError
from resolver.project import Project
from resolver.sources.git.ref_names import abbreviates
from resolver.sources.origins import Origins
from resolver.sources.trust import LOCKED, UPDATED, Trust

if TYPE_CHECKING:
    from resolver.sources.git.protocol import Refs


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
