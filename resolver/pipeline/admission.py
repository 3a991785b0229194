"""Checking with its origin each commit that enters a lock, and warning of branches that an update did not move."""

from collections.abc import Iterable, Iterator

from lockfiles import native
from lockfiles.model import Section, resources_of
from resolver.manifest.policy import Policy, RepositoryCommit
from resolver.manifest.urls import Location, locate, parse_url, short_repository
from resolver.manifest.versions import abbreviates
from resolver.pipeline.refs import check_releases, rewritten_hint
from resolver.problems import Position, Problem
from resolver.run import Run
from resolver.sources.trust import Ref, ref_of


def resolve_and_admit(run: Run, policy: Policy) -> None:
    """Resolve the run, and add to its problems each commit that is not its repository's own.

    A run that takes the lock's word, or updates only some names, asks only about new commits. Raises SendlockError.
    """
    if not (run.origins and run.trust.extends):
        run.resolve()
        return
    provenance = run.origins.provenance
    locked = _places(run.before.sections)
    trusts_lock = run.trust.digests or (run.request.names and not run.trust.refs)
    trusted = locked.keys() if trusts_lock else set()

    def expect(location: Location, commit: str) -> None:
        if RepositoryCommit(location.repository, commit) not in trusted:
            provenance.expect(location, commit, run.allowed, policy)

    run.fetcher.on_commit = expect
    run.fetcher.rewritable = run.request.rewritable
    if run.trust.refs and not run.trust.digests and not run.request.names:
        # These were requested ahead of resolving, all at once.
        for pinned, place in locked.items():
            if run.allowed.allows(place.url):
                expect(place, pinned.commit)
    try:
        run.resolve()
    finally:
        run.problems += divergences(run)
    if run.problems.failed:
        return
    changed = set(run.after.sections).difference(run.before.sections)
    places = {pinned: place for pinned, place in _places(changed).items() if pinned not in locked}
    for pinned, place in _places(() if trusts_lock else run.requested().sections).items():
        # A diverged branch has lost its locked commit, and has a warning of its own.
        if ref_of(place) not in run.fetcher.diverged:
            places[pinned] = place
    for pinned, refusal in provenance.refusals(places, run.allowed, policy).items():
        run.problems.append(_explained(run, pinned, places[pinned], refusal))
    if run.trust.refs and not run.trust.digests:
        run.problems += check_releases(run, run.origins)


def divergences(run: Run) -> Iterator[Problem]:
    """Yield a warning for each branch or floating tag that stays because it was rewritten."""
    for (repository, ref), tip in sorted(run.fetcher.diverged.items()):
        name, commit = short_repository(repository), run.fetcher.commits[Ref(repository, ref)]
        message = f"{ref} of {name} has diverged: {tip[:12]} does not descend from {commit[:12]}, so the pin stays"
        hint = f"to move it all the same, delete the entries that use it from {native.FILE_NAME}, and lock again"
        for section in reversed(run.before.sections):
            if _is_moved_by_to(section, Ref(repository, ref)):
                hint = f"to move it all the same, run `sendlock update {section.name} --repo {name} --to {ref}`"
        yield Problem("diverged", message, Position(run.workspace.label(native.FILE_NAME)), hint, "warning")


def _is_moved_by_to(section: Section, ref: Ref) -> bool:
    """Whether `update NAME --repo --to` reaches the ref: the entry names it, or a skill depends on it elsewhere."""
    named = [ref_of(parse_url(edge.url)) for edge in section.needs]
    is_elsewhere = section.noun != "agent" and all(each.repository != ref.repository for each in named)
    return ref in named or (is_elsewhere and any(ref_of(parse_url(each.url)) == ref for each in section.resources))


def _places(sections: Iterable[Section]) -> dict[RepositoryCommit, Location]:
    resources = resources_of(sections)
    pins = {(resource.url, resource.commit) for resource in resources}
    pins |= {(url, parse_url(url).ref) for resource in resources for url in resource.submodules}
    located = ((locate(url), commit) for url, commit in sorted(pins) if commit)
    return {RepositoryCommit(place.repository, commit): place for place, commit in located if place}


def _explained(run: Run, pinned: RepositoryCommit, place: Location, refusal: Problem) -> Problem:
    """Add to a refusal the entries that need its commit, and a hint if a branch or tag has lost that commit."""
    if refusal.code == "foreign-commit" and not abbreviates(place.ref, pinned.commit):
        refusal = refusal._replace(hint=rewritten_hint(place.repository, place.ref))
    users = [section.title for section in run.after.sections if pinned in _places([section])]
    return refusal._replace(details=(f"needed by {', '.join(users)}",))
