"""Where a pin goes next: to a newer release, along its branch, or to the ref that the user names."""

from collections.abc import Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

from lockfiles.digests import is_commit
from resolver.manifest.urls import Location, short_ref
from resolver.manifest.versions import VersionTags, abbreviates, is_floating, newest_first, parse_tag, parse_version
from resolver.pins.sites import Site
from resolver.pins.status import Revision, Status
from resolver.problems import Problem, error
from resolver.sources.git.dates import committed_at, old_enough_commit, old_enough_tags
from resolver.sources.git.lineage import Lineage, reachable

if TYPE_CHECKING:
    from resolver.sources.git.protocol import Refs
    from resolver.sources.git.remote import Remote


class Standing(NamedTuple):
    """All that decides a pin's course, so that pins which share it share one answer."""

    repository: str
    written: str
    """The commit, branch or tag in the URL."""
    locked: str = ""
    """The commit that the lock gives a branch or tag."""
    recorded: str = ""
    """The branch or tag that a `ref:` beside the pin says to follow."""
    ceiling: str = ""
    """The release that the pin may not pass unasked."""
    cutoff: int | None = None
    """The latest date that the policy's `min_age` allows a commit."""
    packages: tuple[str, ...] = ()
    """The packages whose tags release the pin's path."""


class Course(NamedTuple):
    """Where a pin stands, and where it would move."""

    status: Status
    current: Revision
    target: Revision
    newest: str = ""
    old_tags: tuple[str, ...] = ()
    default_branch: str = ""
    branch_ahead: str = ""
    """The recorded branch, if it has commits that the pin forgoes by following releases."""
    is_capped: bool = False
    """Whether the ceiling keeps the pin from `newest`."""


def versions_in(repository: str, refs: Refs) -> VersionTags:
    return _version_tags(repository, tuple(refs.tags.items()))


@lru_cache(maxsize=256)
def _version_tags(repository: str, commits: tuple[tuple[str, str], ...]) -> VersionTags:
    return VersionTags(repository, dict(commits))


def revision_of(ref: str, commit: str, refs: Refs, place: Location) -> Revision:
    """Name `commit` after `ref`, or after the release of `place` that it is if `ref` is a commit id."""
    versions, name = versions_in(place.repository, refs), short_ref(ref)
    if refs.find(ref) is None or abbreviates(ref, commit):
        release = versions.release_at(commit, place.path)
        return Revision(commit, release, is_release=bool(release))
    is_tag = name in refs.tags and not ref.startswith("refs/heads/")
    # A tag such as `v1.2` that has been moved since it was locked turns out to float.
    is_release = is_tag and versions.is_release(name) and (refs.tags[name] == commit or not is_floating(name))
    return Revision(commit, refs.default_branch if ref == "HEAD" else name, not is_tag, is_release)


def head_of(ref: str, refs: Refs, place: Location) -> Revision:
    """Return where `ref` points. A missing branch raises SendlockError, and is never taken for the default one."""
    if (head := refs.find(ref)) is None:
        missing = "default branch" if ref == "HEAD" else f'branch or tag "{ref}"'
        raise error("unknown-ref", f"it has no {missing}", hint="choose another with `sendlock update NAME --to REF`")
    return revision_of(ref, head, refs, place)


def tags_at(commit: str, refs: Refs) -> tuple[str, ...]:
    return tuple(tag for tag, tagged in refs.tags.items() if tagged == commit)


def left_behind(course: Course, site: Site) -> Problem:
    repository, name = site.repository, site.used_by[0]
    message = f"{course.target} of {repository} does not descend from {course.current.commit[:12]}, so the pin stays"
    if course.target.name == course.current.name and not course.target.is_branch:
        message = f"the tag {course.target} of {repository} has been moved to another commit, so the pin stays"
    ref = course.target.name or course.target.commit
    hint = f"to move it all the same, run `sendlock update {name} --repo {repository} --to {ref}`"
    return Problem("diverged", message, site.at, hint, "warning")


def on_a_release(course: Course, site: Site) -> Problem:
    repository, name = site.repository, site.used_by[0]
    message = f"{course.branch_ahead} has moved on, but the pin is on {course.current} and so follows releases"
    hint = f"to follow the branch, run `sendlock update {name} --repo {repository} --to {course.branch_ahead}`"
    return Problem("follows-releases", message, site.at, hint, "note")


def course_of(standing: Standing, place: Location, to: str | None, remote: Remote) -> Course:
    refs = remote.refs()
    commit = standing.written if is_commit(standing.written) else standing.locked or remote.resolve(standing.written)
    current = revision_of(standing.written, commit, refs, place)
    if to:
        target = revision_of(to, remote.resolve(to), refs, place)
        course = Course("current" if target.commit == commit else "outdated", current, target)
    elif current.is_release:
        course = _next_release(current, standing, remote)
        if course.status == "current" and standing.recorded in refs.branches:
            along = _along_branch(current, f"refs/heads/{standing.recorded}", place, remote)
            if along.status == "outdated":
                course = course._replace(status="held", newest=str(along.target), branch_ahead=standing.recorded)
    else:
        followed = standing.written if current.name else standing.recorded or "HEAD"
        course = course_along(followed, current, standing, place, remote)
    return course._replace(old_tags=tags_at(commit, refs), default_branch=refs.default_branch)


def course_along(ref: str, current: Revision, standing: Standing, place: Location, remote: Remote) -> Course:
    """Move towards the head of `ref`, as far as ancestry, the runner's release and the policy's `min_age` allow."""
    course = _along_branch(current, ref, place, remote)
    if standing.ceiling and course.status == "outdated":
        course = _capped(course, standing.ceiling, remote)
    elif standing.ceiling and current.is_branch and not standing.locked and course.status == "current":
        course = _capped_from_tip(course, standing.ceiling, remote)
    return _aged(course, standing.cutoff, remote) if course.status == "outdated" else course


def _next_release(current: Revision, standing: Standing, remote: Remote) -> Course:
    """Find the newest release that follows from the pin, and that lies on the recorded branch if there is one."""
    refs = remote.refs()
    names = versions_in(remote.repository, refs).newer_than(current.name)
    newer = [Revision(refs.tags[tag], tag, is_release=True) for tag in names if refs.tags[tag] != current.commit]
    admitted = [release for release in newer if not exceeds(release.name, standing.ceiling)]
    aged = old_enough_tags({release.name: release.commit for release in admitted}, standing.cutoff, remote)
    ready = [release for release in admitted if release.name in aged]
    course = _best_of(ready, current, standing.recorded, remote)
    if ready == newer or course.status == "diverged":
        return course
    status: Status = "held" if course.status == "current" else course.status
    return course._replace(status=status, newest=newer[0].name, is_capped=admitted != newer)


def exceeds(tag: str, ceiling: str) -> bool:
    version, limit = parse_version(tag), parse_version(ceiling)
    return version is not None and limit is not None and version > limit


def _capped(course: Course, ceiling: str, remote: Remote) -> Course:
    """Stop a move along a branch at the last release that the ceiling admits, if that lies on the way."""
    current, target, tags = course.current, course.target, remote.refs().tags
    held = Course("held", current, current, str(target), is_capped=True)
    if not (last := _last_release(ceiling, remote)):
        return held
    lineage = Lineage(remote, current.commit, [target.commit, tags[last]])
    if lineage.descends(tags[last], target.commit):
        return course
    if tags[last] == current.commit or not lineage.descends(tags[last], current.commit):
        return held
    is_on_the_way = lineage.descends(target.commit, tags[last])
    return (
        held._replace(status="outdated", target=Revision(tags[last], last, is_release=True)) if is_on_the_way else held
    )


def _capped_from_tip(course: Course, ceiling: str, remote: Remote) -> Course:
    """No lock says where this branch stood. If its pin turns out stale, it goes no further than the ceiling."""
    tip = course.target
    if not (last := _last_release(ceiling, remote)):
        raise error("unknown-release", f"it has no release up to {ceiling}", hint="choose a ref with --to")
    release = Revision(remote.refs().tags[last], last, is_release=True)
    if Lineage(remote, tip.commit, [release.commit]).descends(release.commit, tip.commit):
        return course
    return course._replace(target=release, newest=str(tip), is_capped=True)


def _last_release(ceiling: str, remote: Remote) -> str:
    return next((tag for tag in newest_first(remote.refs().tags) if not exceeds(tag, ceiling)), "")


def _aged(course: Course, cutoff: int | None, remote: Remote) -> Course:
    """Stop a move along a branch at the newest commit that is old enough."""
    target = course.target
    commit = old_enough_commit(target.commit, course.current.commit, cutoff, remote)
    if commit == course.current.commit:
        return course._replace(status="held", target=course.current, newest=str(target))
    if commit == target.commit:
        return course
    return course._replace(
        target=target._replace(commit=commit) if target.is_branch else Revision(commit), newest=str(target)
    )


def _best_of(newer: list[Revision], current: Revision, recorded: str, remote: Remote) -> Course:
    refs = remote.refs()
    tagged = current._replace(commit=refs.tags[current.name])
    heads = [refs.branches[recorded]] if recorded in refs.branches else []
    successors = []
    if newer:
        lineage = Lineage(remote, current.commit, [*heads, *(release.commit for release in newer)])
        successors = [release for release in newer if lineage.descends(release.commit, current.commit)]
        if successors[:1] != newer[:1] and tagged == current and not heads:
            history = _ReleaseHistory(remote, current, newer)
            newer = [release for release in newer if not history.is_superseded(release)]
            successors = [release for release in newer if release in successors or history.follows(release)]
    if not newer:
        return Course("current" if tagged == current else "diverged", current, tagged)
    for release in successors:
        if all(lineage.descends(head, release.commit) for head in heads):
            return Course("outdated", current, release, "" if release == newer[0] else newer[0].name)
    return Course("held", current, current, newer[0].name) if successors else Course("diverged", current, newer[0])


class _ReleaseHistory:
    """How releases relate to a pinned one that they do not descend from, as when each is tagged beside the branch."""

    def __init__(self, remote: Remote, pinned: Revision, releases: Sequence[Revision]) -> None:
        refs = remote.refs()
        self._pinned = pinned
        self._commits = remote.history([*refs.branches.values(), *(each.commit for each in (pinned, *releases))])
        self._behind_pin = reachable(self._commits, [pinned.commit])
        self._mainline = reachable(self._commits, filter(None, [refs.find("HEAD")]))
        self._is_on_a_branch = pinned.commit in reachable(self._commits, refs.branches.values())

    def follows(self, release: Revision) -> bool:
        """Whether the release has all that the pin has of the default branch. A maintained line keeps its major."""
        if self._is_on_a_branch and _major(release) != _major(self._pinned):
            return False
        shared = self._behind_pin & self._mainline
        return shared <= reachable(self._commits, [release.commit]) if shared else release.commit not in self._mainline

    def is_superseded(self, release: Revision) -> bool:
        """Whether the higher number is from before the project began to count anew."""
        if release.commit in self._behind_pin:
            return True
        released, pinned = (committed_at(self._commits, each.commit) or 0 for each in (release, self._pinned))
        return released < pinned and self._behind_pin.isdisjoint(reachable(self._commits, [release.commit]))


def _major(release: Revision) -> int | None:
    tag = parse_tag(release.name)
    return tag.version.numbers[0] if tag else None


def _along_branch(current: Revision, ref: str, place: Location, remote: Remote) -> Course:
    target = head_of(ref, remote.refs(), place)
    if target.commit == current.commit:
        return Course("current", target, target)
    descends = Lineage(remote, current.commit, [target.commit]).descends(target.commit, current.commit)
    return Course("outdated" if descends else "diverged", current, target)
