"""Whether each locked commit belongs to the branch or tag that its URLs name.

A commit proves its content but not its place, so an edited lock could put any commit, even a fork's, under `v1`.
"""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from lockfiles import native
from lockfiles.digests import is_commit
from resolver.manifest.urls import locate
from resolver.pipeline.run import Run
from resolver.problems import Position, Problem
from resolver.sources.git.lineage import Lineage
from resolver.sources.origins import Origins

if TYPE_CHECKING:
    from resolver.sources.git.remote import Remote


def check_refs(run: Run, origins: Origins, *, offline: bool) -> Iterator[Problem]:
    """Only the origin can say, unless the user names a bundle to stand in for it. `run` has been resolved."""
    pins = sorted({(r.url, r.commit) for section in run.requested().sections for r in section.resources if r.commit})
    located = ((place, commit) for url, commit in pins if (place := locate(url)) and not is_commit(place.ref))
    places = {(place.repository, place.ref, commit): place for place, commit in located}
    at = Position(run.workspace.label(native.FILE_NAME))
    if offline:
        if named := tuple(f"{ref} of {home}" for home, ref, commit in places if not _abbreviates(ref, commit)):
            message = "could not check that the locked commits belong to these branches and tags: we are offline"
            hint = "run it without --offline, or name commits in place of them"
            yield Problem(
                "unproved", message, at, hint, "warning" if _has_stand_in(origins) else "error", details=named
            )
        return
    questions = [(place, partial(_belongs, commit, ref)) for (_, ref, commit), place in places.items()]
    for (repository, ref, commit), answer in zip(places, origins.ask_all(questions, run.allowed), strict=True):
        if isinstance(answer, Problem):
            problem = answer._replace(message=f"could not check {ref} of {repository}: {answer.message}", at=at)
            is_expected = answer.code == "network" and _has_stand_in(origins)
            yield problem._replace(code="unproved", severity="warning") if is_expected else problem
        elif not answer:
            message = f"the locked commit {commit} is not in the history of {ref} in {repository}"
            hint = f"find out who changed the lock, or rewrote {ref}; `sendlock lock --update` takes the origin's word"
            yield Problem("lock-mismatch", message, at, hint)


def _has_stand_in(origins: Origins) -> bool:
    return origins.bundles is not None and origins.bundles.has_bundle()


def _belongs(commit: str, ref: str, remote: Remote) -> bool:
    if remote.refs().find(ref) is None and _abbreviates(ref, commit):
        return True
    tip = remote.resolve(ref)
    return Lineage(remote, commit, [tip]).descends(tip, commit)


def _abbreviates(ref: str, commit: str) -> bool:
    return len(ref) >= 7 and commit.startswith(ref.lower())
