"""A survey checks one manifest's pins against their origins, and works out how each would be rewritten."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import partial

from lockfiles.digests import is_commit
from resolver.manifest.allowlist import AllowList
from resolver.manifest.urls import short_ref, split_pin, url_problem
from resolver.manifest.versions import parse_version
from resolver.manifest.workspace import Workspace
from resolver.pins.ceiling import Ceiling
from resolver.pins.contents import PinRequest, Used, differences, read_all
from resolver.pins.following import Course, Standing, course_of, left_behind, on_a_release, versions_in
from resolver.pins.hashes import right_hashes, wrong_hash
from resolver.pins.locating import foreign_commits
from resolver.pins.rewriting import Rewrite, rewritten
from resolver.pins.sites import COMMIT_SEGMENT, Site
from resolver.pins.status import PinStatus, Revision, could_not_check
from resolver.pipeline.context import load_policy
from resolver.problems import Problem, Problems
from resolver.run import Run
from resolver.sources.origins import Origins
from resolver.sources.trust import Pins, Ref, ref_of
from resolver.store.locks import read_lock


class Survey:
    """The outcome for one manifest. A pin that cannot be checked does not keep the others from an answer."""

    def __init__(self, workspace: Workspace, origins: Origins, allowed: AllowList, to: str | None) -> None:
        self.workspace = workspace
        self.origins = origins
        self.allowed = allowed
        self.to = to
        """The ref that the user asks the pins to move to, if any."""
        self.pins: list[PinStatus] = []
        self.rewrites: list[Rewrite] = []
        self.problems = Problems()
        self.image_edits: dict[str, bytes] = {}
        """The files that moved images change, with the rewrites already in them."""
        self.run: Run | None = None
        """The manifest as resolved with its edits, if the survey had to resolve it."""

    def edits(self) -> dict[str, bytes]:
        """Return the new bytes of each file that the rewrites change. Raises SendlockError."""
        return rewritten(self.workspace, self.rewrites) | self.image_edits

    def check_new_content(self) -> Iterable[Problem]:
        """Return the errors in what the moves would bring."""
        return ()

    def check_urls(self, sites: Sequence[Site], *, has_runner: bool = False) -> None:
        """Survey URLs that carry a `#sha256=`: those of agents, which have a runner, and the overrides of skills."""
        usable = [site for site in sites if self._is_usable(site)]
        locked = locked_commits(self.workspace, usable)
        ceiling = Ceiling(self.workspace, self.origins, usable if has_runner and not self.to else ())
        standings = {
            site: Standing(at.repository, at.ref, locked.get(ref_of(at), ""), site.ref, ceiling.tag_for(site))
            for site in usable
            if (at := site.location)
        }
        answers = self.chart(standings) | ceiling.failures(usable)
        targets = {
            site: site.location._replace(ref=course.target.commit)
            for site, course in answers.items()
            if site.location and isinstance(course, Course) and course.status == "outdated"
        }
        refused = foreign_commits(self.origins, targets, self.allowed, load_policy(self.workspace))
        self.problems += (refusal._replace(at=site.at) for site, refusal in refused.items())
        # A repository that fails is reported once, at its first pin.
        failures = {answer: site for site, answer in reversed(answers.items()) if isinstance(answer, Problem)}
        self.problems += (could_not_check(site.repository, failure, site.at) for failure, site in failures.items())
        courses = {site: answer for site, answer in answers.items() if isinstance(answer, Course)}
        courses |= {site: Course("unversioned", Revision(), Revision()) for site in usable if not site.location}
        self.problems += ceiling.explain(courses)
        self._compare(courses)
        self.pins += (site.status("unchecked") for site in sites if site not in courses)

    def chart(self, standings: Mapping[Site, Standing]) -> dict[Site, Course | Problem]:
        """Find where each pin goes next. A repository is asked for its refs once, and for history only if need be."""
        standings = self._with_packages(standings)
        locations = {standing: site.location for site, standing in standings.items() if site.location}
        cutoff = load_policy(self.workspace).cutoff
        questions = [
            (at, partial(course_of, standing._replace(cutoff=cutoff), at, self.to))
            for standing, at in locations.items()
        ]
        courses = dict(zip(locations, self.origins.ask_all(questions, self.allowed), strict=True))
        return {site: courses[standing] for site, standing in standings.items()}

    def _with_packages(self, standings: Mapping[Site, Standing]) -> dict[Site, Standing]:
        """Tell apart the pins that share a commit but are released under different tags."""
        places = {site.location.repository: site.location for site in standings if site.location}
        answers = self.origins.refs(places.values(), self.allowed)
        listed = zip(places, answers, strict=True)
        tags = {home: versions_in(home, refs) for home, refs in listed if not isinstance(refs, Problem)}
        return {
            site: standing._replace(packages=tags[at.repository].packages_for(at.path))
            if (at := site.location) and at.repository in tags
            else standing
            for site, standing in standings.items()
        }

    def read(self, requests: Iterable[PinRequest]) -> dict[PinRequest, Used | Problem]:
        return read_all(self.origins, self.allowed, requests)

    def _is_usable(self, site: Site) -> bool:
        if problem := url_problem(site.written, site.kind, site.at):
            self.problems.append(problem)
            return False
        with self.problems:
            self.allowed.require(split_pin(site.written)[0], site.at)
            return True
        return False

    def _compare(self, courses: Mapping[Site, Course]) -> None:
        """Read both ends of every move together, and record the status and the rewrite of each pin."""
        ends: dict[Site, list[PinRequest]] = {}
        for site, course in courses.items():
            # With no lock to say where a branch stood, only the digest can tell that the branch has moved.
            may_have_moved = course.status == "current" and site.location and not is_commit(site.location.ref)
            if course.status in ("outdated", "unversioned") or may_have_moved:
                ends[site] = []
                with self.problems:
                    urls = [url_at(site, revision.commit) for revision in (course.current, course.target)]
                    for url in urls:
                        self.allowed.require(url, site.at)
                    ends[site] = [PinRequest(url, site.kind, site.digest) for url in urls]
        used = self.read(request for pair in ends.values() for request in pair)
        # A pin that moves gets a new hash anyway.
        hashes = right_hashes(self.origins, self.workspace, self.allowed, (s for s in courses if s not in ends))
        for site, course in courses.items():
            pin = site.status(course.status, course.current, course.target, course.newest)
            # A commit that was rewritten away cannot be read, and is reported as diverged.
            if isinstance(digest := hashes.get(site), Problem) and course.status != "diverged":
                self.problems.append(could_not_check(pin.path, digest, site.at))
                pin = pin._replace(status="unchecked", changes=None)
            elif isinstance(digest, str):
                self.problems.append(wrong_hash(site, digest))
                pin = pin._replace(status="mismatched", changes=None)
            elif course.status == "diverged":
                self.problems.append(left_behind(course, site))
            elif course.branch_ahead:
                self.problems.append(on_a_release(course, site))
            elif ends.get(site):
                pin = self._judge(site, course, pin, *(used[request] for request in ends[site]))
            elif site in ends:
                pin = pin._replace(status="unchecked", changes=None)
            elif self.to and (ref := ref_to_record(site, course.target, course.default_branch)):
                self.rewrites.append(Rewrite(site, site.written, course.target, ref=ref))
            self.pins.append(pin)

    def _judge(self, site: Site, course: Course, pin: PinStatus, old: Used | Problem, new: Used | Problem) -> PinStatus:
        if isinstance(new, Problem):
            is_gone = new.code == "not-found" and course.status == "outdated"
            self.problems.append(_gone(pin, new) if is_gone else could_not_check(pin.path, new, site.at))
            return pin._replace(status="broken" if is_gone else "unchecked", changes=None)
        if course.status != "outdated" and isinstance(old, Used) and old.digest == site.digest:
            return pin._replace(target=course.current)
        is_on_a_branch = course.target.is_branch or course.is_capped
        if course.status == "unversioned" or (course.status == "current" and not is_on_a_branch):
            message = f"{split_pin(site.written)[0]} no longer has the pinned content"
            hint = f"if you trust what is there now, write #sha256={new.digest}"
            self.problems.append(Problem("integrity", message, site.at, hint))
            return pin._replace(status="diverged", changes=None)
        self.rewrites.append(_rewrite(site, course, new.digest, records=bool(self.to)))
        pinned = old if isinstance(old, Used) and old.digest == site.digest else None
        current = course.current if course.status == "outdated" else course.current._replace(commit="")
        return pin._replace(status="outdated", current=current, changes=differences(pinned, new))


def locked_commits(workspace: Workspace, sites: Sequence[Site]) -> Mapping[Ref, str]:
    """Return the commit of each locked branch and tag. The lock is large, so it is read only if a URL names one."""
    floats = any(site.location and not is_commit(site.location.ref) for site in sites)
    return Pins.of(read_lock(workspace).sections).commits if floats else {}


def url_at(site: Site, ref: str) -> str:
    """The site's URL at another ref, otherwise spelled as the user has it."""
    url = site.written.partition("#")[0]
    if site.location and not (is_commit(site.location.ref) and is_commit(ref)):
        return site.location._replace(ref=ref).url
    return re.sub(COMMIT_SEGMENT, ref, url, count=1) if ref else url


def _gone(pin: PinStatus, absence: Problem) -> Problem:
    message = f"{pin.repository} {pin.path} cannot move to {pin.target}"
    hint = "point the URL at the new path and run `sendlock pin`, or name the agents that are to move without it"
    return Problem(absence.code, message, pin.at, hint, details=(absence.message,))


def _rewrite(site: Site, course: Course, digest: str, *, records: bool) -> Rewrite:
    """A URL that names a release goes on naming one. Any other gets the commit, since a branch would move again."""
    current, target = course.current, course.target
    written = short_ref(site.location.ref) if site.location else ""
    by_name = current.is_release and target.is_release and written == current.name != target.name
    text = f"{url_at(site, target.name if by_name else target.commit)}#sha256={digest}"
    names_ref = bool(current.name) and written in (current.name, "HEAD")
    records_release = parse_version(site.ref) or (current.is_release and site.ref == current.name)
    ref = None
    if target.name and (records or names_ref or records_release):
        ref = ref_to_record(site, target, course.default_branch)
    return Rewrite(site, text, target, course.current.commit, course.old_tags, ref)


def ref_to_record(site: Site, target: Revision, default_branch: str) -> str | None:
    """Return the ref to write beside the pin. Releases and the default branch need one only to replace another."""
    is_implied = target.name == default_branch if target.is_branch else target.is_release
    return target.name if target.name and target.name != site.ref and (site.ref or not is_implied) else None
