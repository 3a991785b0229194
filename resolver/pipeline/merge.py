"""Giving each branch and tag one commit again, after git has merged two locks.

Git merges by lines, so it can even pair one resource's URL with another's digest or commit.
"""

from collections.abc import Iterable
from functools import partial
from typing import TYPE_CHECKING

from lockfiles import native
from lockfiles.digests import is_commit
from lockfiles.model import Lock, resources_of
from resolver.manifest.urls import Location, locate, short_repository
from resolver.manifest.versions import abbreviates
from resolver.pipeline.context import Context
from resolver.problems import Position, SendlockError, error
from resolver.request import Request
from resolver.run import Run
from resolver.sources.git.lineage import Lineage
from resolver.sources.origins import Origins
from resolver.sources.trust import PROVED, Pins, Ref, ref_of
from resolver.store.locks import NativeLock

if TYPE_CHECKING:
    from resolver.sources.git.remote import Remote


def resolve_merge(context: Context, request: Request) -> list[Run]:
    """Resolve merged locks, trusting no digest. If a pin forbids the newest commits, try those of each side."""
    failures = []
    for preferred in (None, 0, -1):
        runs = list(context.open(PROVED, request))
        for run in runs:
            sides = NativeLock(run.workspace, merge=True).sides
            settle_refs(run, context.origins, sides)
            if preferred is not None:
                run.fetcher.commits |= Pins.of(sides[preferred].sections).commits
        try:
            context.resolve(*runs)
        except SendlockError as failure:
            failures.append(failure)
            if not any(problem.code in ("integrity", "unproved") for problem in failure.problems):
                break
        else:
            return runs
    raise failures[0]


def settle_refs(run: Run, origins: Origins, locks: Iterable[Lock]) -> None:
    """Give each ref with rival commits the newest one that is in its history. Raises SendlockError if none is."""
    resources = resources_of(section for lock in locks for section in lock.sections)
    pins = {(resource.url, resource.commit) for resource in resources if resource.commit}
    places: dict[Ref, Location] = {}
    candidates: dict[Ref, set[str]] = {}
    homes: dict[str, set[str]] = {}
    for url, commit in sorted(pins):
        if place := locate(url):
            homes.setdefault(commit, set()).add(place.repository)
            if not is_commit(place.ref) and run.allowed.allows(url) and url not in run.fetcher.held:
                places[ref_of(place)] = place
                candidates.setdefault(ref_of(place), set()).add(commit)
    doubtful = [ref for ref, commits in candidates.items() if sum(len(homes[commit]) for commit in commits) > 1]
    if not run.request.merge:
        doubtful = [ref for ref in doubtful if len(candidates[ref]) > 1]
    questions = [(places[ref], partial(_newest, candidates[ref], places[ref].ref)) for ref in doubtful]
    for ref, answer in zip(doubtful, origins.ask_all(questions, run.allowed), strict=True):
        if isinstance(answer, str):
            run.fetcher.commits[ref] = answer
        elif answer is None:
            raise _rewritten(run, ref)


def _rewritten(run: Run, ref: Ref) -> SendlockError:
    (repository, name), lock = ref, run.workspace.label(native.FILE_NAME)
    message = f"{name} of {short_repository(repository)} has diverged: it contains none of its locked commits"
    update = f"sendlock update --repo {short_repository(repository)} --to {name}"
    hint = f"to follow it all the same, take one side with `git checkout HEAD -- {lock}`, then run `{update}`"
    return error("diverged", message, Position(lock), hint=hint)


def _newest(commits: set[str], ref: str, remote: Remote) -> str | None:
    tip = remote.resolve(ref)
    if not remote.may_move(ref):
        return next((commit for commit in sorted(commits) if abbreviates(ref, commit)), tip)
    newest = None
    for commit in sorted(commits):
        lineage = Lineage(remote, commit, [tip])
        if lineage.descends(tip, commit) and not (newest and lineage.descends(newest, commit)):
            newest = commit
    return newest
