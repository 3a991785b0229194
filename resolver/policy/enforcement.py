"""Turning the breaches of a policy into a command's errors and warnings."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from lockfiles import native
from lockfiles.model import Section
from resolver.manifest.policy import Enforcement
from resolver.manifest.workspace import Workspace
from resolver.policy.loading import PolicyFiles
from resolver.policy.reviews import Subject, load_approvals
from resolver.policy.rules import Breach, Inspector, distinct_resources
from resolver.problems import Position, Problem, SendlockError, first_few
from resolver.request import Request
from resolver.run import Run
from resolver.sources.trust import LOCKED

_MOST_LISTED = 10


def prepared(run: Run, files: PolicyFiles) -> Inspector:
    """Read the policy, and make the run choose versions that are old enough and compose the agents that rules need."""
    inspector = Inspector(run, files)
    policy = inspector.policy
    run.fetcher.cutoff = policy.cutoff
    if "pinned-images" in policy.require or any(denial.digest for denial in policy.deny):
        run.request = run.request._replace(incremental=False)
    return inspector


def enforce(inspector: Inspector, enforcement: Enforcement) -> Iterator[Problem]:
    """Yield what a resolved run breaks. Raises SendlockError if the reviews cannot be read."""
    run = inspector.run
    if run.problems.failed and not run.after.sections:
        at = Position(run.workspace.label(native.FILE_NAME))
        yield Problem("policy-unchecked", "the policy cannot be checked without this file", at, "run `sendlock lock`")
        return
    # A branch that moves takes along the entries that were not asked for.
    moved = (change.after for change in run.changes() if change.after)
    sections = list({section.key: section for section in (*run.requested().sections, *moved)}.values())
    breaches = inspector.breaches(sections)
    broken_before = _broken_before(inspector, breaches) if breaches and enforcement == "new" else set()
    for breach in breaches:
        problem = inspector.explained(breach.problem, breach.resources, sections)
        is_old = enforcement == "new" and broken_before.issuperset(_offences(breach, sections))
        yield problem._replace(severity="warning") if is_old else problem
    # Imported reviews are read even where none is required, so that the store and bundles hold them for `audit`.
    if inspector.policy.reviews or "reviews" in inspector.policy.require:
        for problem in _unreviewed(inspector, sections):
            yield problem if enforcement == "all" else problem._replace(severity="warning")


class _Offence(NamedTuple):
    rule: Position
    code: str
    offender: str
    """The title of an entry, or else an image or the path of a local skill."""


def _offences(breach: Breach, sections: Sequence[Section]) -> list[_Offence]:
    urls = {resource.url for resource in breach.resources}
    titles = [section.title for section in sections if any(resource.url in urls for resource in section.resources)]
    return [_Offence(breach.rule, breach.problem.code, each) for each in titles or [breach.subject]]


def _broken_before(inspector: Inspector, breaches: Sequence[Breach]) -> set[_Offence]:
    """Return how the project breaks the policy as it is on disk, before the command's edits."""
    run = inspector.run
    sections, outside = run.before.sections, []
    if not (sections and all(breach.resources for breach in breaches)):
        with suppress(SendlockError):
            unedited = type(run)(Workspace(run.workspace.folder), run.origins, LOCKED, Request())
            unedited.resolve()
            outside = Inspector(unedited, inspector.files).outside_the_lock()
            sections = sections or unedited.after.sections
    locked = (breach for breach in inspector.breaches(sections) if breach.resources)
    return {offence for breach in (*locked, *outside) for offence in _offences(breach, sections)}


def _unreviewed(inspector: Inspector, sections: Sequence[Section]) -> Iterator[Problem]:
    approved = set(map(Subject.of, load_approvals(inspector.files, inspector.policy)))
    lacking = [resource for resource in distinct_resources(sections) if Subject.of(resource) not in approved]
    if lacking and (rule := inspector.policy.require.get("reviews")):
        listed = first_few([resource.url for resource in lacking], _MOST_LISTED)
        hint = "once it is locked, `sendlock audit` shows what to read, and `sendlock approve NAME` records it"
        problem = Problem("unreviewed", f"this content has no review, which {rule} requires", hint=hint, details=listed)
        yield inspector.explained(problem, lacking, sections)
