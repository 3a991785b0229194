"""Whether each locked commit belongs to the branch or tag that its URLs name.

A commit proves its content but not its place, so an edited lock could put any commit, even a fork's, under `v1`.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING

from lockfiles import native
from resolver.manifest.urls import Location, locate, short_repository
from resolver.manifest.versions import abbreviates
from resolver.problems import Position, Problem
from resolver.run import Run
from resolver.sources.git.lineage import Lineage
from resolver.sources.origins import Origins

if TYPE_CHECKING:
    from resolver.sources.git.remote import Remote


_Places = dict[tuple[str, str, str], Location]
"""One locked location for each repository, ref and commit."""


def check_refs(run: Run, origins: Origins, *, offline: bool) -> Iterator[Problem]:
    """Yield a problem for each commit of a resolved run that its ref lacks. A bundle may stand in for the origin."""
    places, at = _named_places(run), Position(run.workspace.label(native.FILE_NAME))
    if offline:
        if named := tuple(f"{ref} of {home}" for home, ref, _ in places):
            message = "could not check that the locked commits belong to these branches and tags: we are offline"
            hint = "run it without --offline, or name commits in place of them"
            yield Problem(
                "unproved", message, at, hint, "warning" if _has_stand_in(origins) else "error", details=named
            )
        return
    yield from _ask(run, origins, places, _why_misplaced)


def check_releases(run: Run, origins: Origins) -> Iterator[Problem]:
    """The part of `check_refs` that concerns release tags, unless we are offline or a bundle stands in."""
    places = _named_places(run)
    if places and not (origins.network.offline or _has_stand_in(origins)):
        yield from _ask(run, origins, places, _why_another_release)


def rewritten_hint(repository: str, ref: str) -> str:
    command = f"sendlock update --repo {short_repository(repository)} --to {ref}"
    return f"find out who changed the lock, or rewrote {ref}; `{command}` takes the origin's word"


def _named_places(run: Run) -> _Places:
    pins = sorted({(r.url, r.commit) for section in run.requested().sections for r in section.resources if r.commit})
    located = ((place, commit) for url, commit in pins if (place := locate(url)) and place.has_named_ref)
    return {(at.repository, at.ref, commit): at for at, commit in located if not abbreviates(at.ref, commit)}


def _ask(
    run: Run, origins: Origins, places: _Places, test: Callable[[str, str, str, Remote], Problem | None]
) -> Iterator[Problem]:
    at = Position(run.workspace.label(native.FILE_NAME))
    answers = origins.ask_all([(place, partial(test, *key)) for key, place in places.items()], run.allowed)
    for (repository, ref, _), answer in zip(places, answers, strict=True):
        if answer and answer.code == "lock-mismatch":
            yield answer._replace(at=at)
        elif answer:
            problem = answer._replace(message=f"could not check {ref} of {repository}: {answer.message}", at=at)
            is_expected = answer.code == "network" and _has_stand_in(origins)
            yield problem._replace(code="unproved", severity="warning") if is_expected else problem


def _has_stand_in(origins: Origins) -> bool:
    return origins.bundles is not None and origins.bundles.has_bundle()


def _why_another_release(repository: str, ref: str, commit: str, remote: Remote) -> Problem | None:
    if (named := remote.find(ref)) in (None, commit) or remote.may_move(ref):
        return None
    message = f"{ref} of {repository} names the commit {named}, but the lock gives it {commit}"
    hint = f"find out who changed the lock, or moved {ref}; `sendlock lock --update` takes the origin's word"
    return Problem("lock-mismatch", message, hint=hint)


def _why_misplaced(repository: str, ref: str, commit: str, remote: Remote) -> Problem | None:
    tip = remote.resolve(ref)
    if not remote.may_move(ref):
        return _why_another_release(repository, ref, commit, remote)
    if Lineage(remote, commit, [tip]).descends(tip, commit):
        return None
    message = f"the locked commit {commit} is not in the history of {ref} in {repository}"
    return Problem("lock-mismatch", message, hint=rewritten_hint(repository, ref))
