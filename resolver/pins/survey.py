"""Checking pinned URLs against their origins, and working out how each would be rewritten."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from lockfiles.digests import is_commit
from lockfiles.model import Kind
from resolver.agents.rules import url_problem
from resolver.manifest.allowlist import AllowList
from resolver.manifest.policy import load_policy
from resolver.manifest.urls import split_pin
from resolver.manifest.workspace import Workspace
from resolver.pins.contents import Used, differences, read_used
from resolver.pins.following import Course, Standing, chart, is_release, left_behind, on_a_release, short_name
from resolver.pins.locating import foreign_commits, unlocked_supply
from resolver.pins.rewriting import Rewrite
from resolver.pins.sites import Site
from resolver.pins.status import PinStatus, Revision, could_not_check
from resolver.problems import Problem, Problems
from resolver.sources.origins import Origins
from resolver.sources.trust import Pins, Ref, ref_of
from resolver.store.locks import read_lock

COMMIT_SEGMENT = r"(?i)(?<=/)[0-9a-f]{40}(?=/)"


class Survey(NamedTuple):
    pins: list[PinStatus]
    rewrites: list[Rewrite]
    problems: Problems


def survey(
    workspace: Workspace, origins: Origins, allowed: AllowList, sites: Sequence[Site], to: str | None = None
) -> Survey:
    """One pin that cannot be checked does not keep the others from an answer."""
    found = Survey([], [], Problems())
    usable = [site for site in sites if _is_usable(site, allowed, found.problems)]
    locked = locked_commits(workspace, usable)
    standings = {
        site: Standing(at.repository, at.ref, locked.get(ref_of(at), ""), site.ref)
        for site in usable
        if (at := site.location)
    }
    courses = chart(origins, allowed, {standings[site]: site.location for site in standings if site.location}, to)
    answers = {site: courses[standing] for site, standing in standings.items()}
    targets = {
        site: site.location._replace(ref=course.target.commit)
        for site, course in answers.items()
        if site.location and isinstance(course, Course) and course.status == "outdated"
    }
    refused = foreign_commits(origins, targets, allowed, load_policy(workspace))
    found.problems.extend(refusal._replace(at=site.at) for site, refusal in refused.items())
    # The first pin on a repository that fails stands for them all.
    failures = {answer: site for site, answer in reversed(answers.items()) if isinstance(answer, Problem)}
    found.problems.extend(could_not_check(site.place[0], failure, site.at) for failure, site in failures.items())
    charted = {site: answer for site, answer in answers.items() if isinstance(answer, Course)}
    charted |= {site: Course("unversioned", Revision(), Revision()) for site in usable if not site.location}
    compare(origins, allowed, charted, found, records=bool(to))
    found.pins.extend(PinStatus(s.at, s.used_by, *s.place, "unchecked") for s in sites if s not in charted)
    return found


def locked_commits(workspace: Workspace, sites: Sequence[Site]) -> Mapping[Ref, str]:
    """The lock is large, and has something to add only where a URL names a branch or tag."""
    floats = any(site.location and not is_commit(site.location.ref) for site in sites)
    return Pins.of(read_lock(workspace).sections).commits if floats else {}


def url_at(site: Site, ref: str) -> str:
    """The site's URL at another ref, otherwise spelled as the user has it."""
    url = site.written.partition("#")[0]
    if site.location and not (is_commit(site.location.ref) and is_commit(ref)):
        return site.location._replace(ref=ref).url
    return re.sub(COMMIT_SEGMENT, ref, url, count=1) if ref else url


def compare(
    origins: Origins, allowed: AllowList, courses: Mapping[Site, Course], found: Survey, *, records: bool
) -> None:
    """Read both ends of every move together, and add the outcomes to `found`."""
    ends: dict[Site, list[tuple[str, Kind, str]]] = {}
    for site, course in courses.items():
        # With no lock to say where a branch stood, only the pin can tell that it has moved.
        may_have_moved = course.status == "current" and site.location and not is_commit(site.location.ref)
        if course.status in ("outdated", "unversioned") or may_have_moved:
            with found.problems:
                urls = [url_at(site, revision.commit) for revision in (course.current, course.target)]
                for url in urls:
                    allowed.require(url, site.at)
                ends[site] = [(url, site.kind, split_pin(site.written)[1]) for url in urls]
            ends.setdefault(site, [])
    keys = list(dict.fromkeys(key for pair in ends.values() for key in pair))
    readings = unlocked_supply(origins, allowed).run([read_used(url, kind, allowed, pin) for url, kind, pin in keys])
    used = dict(zip(keys, readings, strict=True))
    for site, course in courses.items():
        pin = PinStatus(site.at, site.used_by, *site.place, course.status, course.current, course.target, course.newest)
        if course.status == "diverged":
            found.problems.append(left_behind(course, pin.repository, site.at, site.used_by[0]))
        elif course.branch_ahead:
            found.problems.append(on_a_release(course, pin.repository, site.at, site.used_by[0]))
        elif site in ends:
            pin = _judge(site, course, pin, [used[key] for key in ends[site]], found, records)
        elif records and (ref := ref_to_record(site, course.target, course.default_branch)):
            found.rewrites.append(Rewrite(site, site.written, course.target, ref=ref))
        found.pins.append(pin)


def _judge(
    site: Site, course: Course, pin: PinStatus, ends: Sequence[Used | Problem], found: Survey, records: bool
) -> PinStatus:
    if not ends:
        return pin._replace(status="unchecked", changes=None)
    if isinstance(new := ends[1], Problem):
        is_gone = new.code == "not-found" and course.status == "outdated"
        found.problems.append(_gone(pin, new) if is_gone else could_not_check(pin.path, new, site.at))
        return pin._replace(status="broken" if is_gone else "unchecked", changes=None)
    url, digest = split_pin(site.written)
    if course.status != "outdated" and new.digest == digest:
        return pin
    if course.status == "unversioned" or (course.status == "current" and not course.target.is_branch):
        message = f"{url} no longer has the pinned content"
        hint = f"if you trust what is there now, write #sha256={new.digest}"
        found.problems.append(Problem("integrity", message, site.at, hint))
        return pin._replace(status="diverged", changes=None)
    found.rewrites.append(_rewrite(site, course, new.digest, records))
    old = ends[0] if isinstance(ends[0], Used) and ends[0].digest == digest else None
    current = course.current if course.status == "outdated" else course.current._replace(commit="")
    return pin._replace(status="outdated", current=current, changes=differences(old, new))


def _gone(pin: PinStatus, absence: Problem) -> Problem:
    message = f"{pin.repository} {pin.path} cannot move to {pin.target}"
    hint = "point the URL at the new path and run `sendlock pin`, or name the agents that are to move without it"
    return Problem(absence.code, message, pin.at, hint, details=(absence.message,))


def _rewrite(site: Site, course: Course, digest: str, records: bool) -> Rewrite:
    """A URL that names a release goes on naming one. Any other gets the commit, since a branch would move again."""
    target = course.target
    written = short_name(site.location.ref) if site.location else ""
    by_name = is_release(written) and is_release(target.name) and not target.is_branch and target.name != written
    text = f"{url_at(site, target.name if by_name else target.commit)}#sha256={digest}"
    names_ref = bool(course.current.name) and written in (course.current.name, "HEAD")
    ref = None
    if target.name and (records or names_ref or is_release(site.ref)):
        ref = ref_to_record(site, target, course.default_branch)
    return Rewrite(site, text, target, course.current.commit, course.old_tags, ref)


def ref_to_record(site: Site, target: Revision, default_branch: str) -> str | None:
    """A release and the default branch are followed unasked, so they are recorded only in place of another ref."""
    is_implied = target.name == default_branch if target.is_branch else is_release(target.name)
    return target.name if target.name and target.name != site.ref and (site.ref or not is_implied) else None


def _is_usable(site: Site, allowed: AllowList, problems: Problems) -> bool:
    if problem := url_problem(site.written, site.kind, site.at):
        problems.append(problem)
        return False
    with problems:
        allowed.require(split_pin(site.written)[0], site.at)
        return True
    return False
