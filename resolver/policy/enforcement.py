"""Turning the breaches of a policy into a command's errors and warnings."""

from collections.abc import Iterator, Sequence

from lockfiles import native
from lockfiles.model import Resource, Section
from resolver.manifest.policy import Enforcement
from resolver.policy.loading import PolicyFiles
from resolver.policy.reviews import Subject, load_approvals
from resolver.policy.rules import Inspector, distinct_resources
from resolver.problems import Position, Problem
from resolver.run import Run

_MOST_LISTED = 10


def prepared(run: Run, files: PolicyFiles) -> Inspector:
    """Read the policy, and make the run choose versions that are old enough and compose the agents that rules need."""
    inspector = Inspector(run, files)
    policy = inspector.policy
    run.supply.cutoff = policy.cutoff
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
    earlier = inspector.breaches(run.before.sections) if breaches and enforcement == "new" else []
    broken_before = {(each.rule, title) for each in earlier for title in _users(each.resources, run.before.sections)}
    for breach in breaches:
        problem = inspector.explained(breach.problem, breach.resources, sections)
        is_old = broken_before.issuperset((breach.rule, title) for title in _users(breach.resources, sections))
        yield problem._replace(severity="warning") if enforcement == "new" and is_old else problem
    # Imported reviews are read even where none is required, so that the store and bundles hold them for `audit`.
    if inspector.policy.reviews or "reviews" in inspector.policy.require:
        for problem in _unreviewed(inspector, sections):
            yield problem if enforcement == "all" else problem._replace(severity="warning")


def _users(resources: Sequence[Resource], sections: Sequence[Section]) -> Iterator[str]:
    urls = {resource.url for resource in resources}
    return (section.title for section in sections if any(resource.url in urls for resource in section.resources))


def _unreviewed(inspector: Inspector, sections: Sequence[Section]) -> Iterator[Problem]:
    approved = set(map(Subject.of, load_approvals(inspector.files, inspector.policy)))
    lacking = [resource for resource in distinct_resources(sections) if Subject.of(resource) not in approved]
    if lacking and (rule := inspector.policy.require.get("reviews")):
        listed = [resource.url for resource in lacking[:_MOST_LISTED]]
        listed += [f"and {len(lacking) - _MOST_LISTED} more"] * (len(lacking) > _MOST_LISTED)
        hint = "once it is locked, `sendlock audit` shows what to read, and `sendlock approve NAME` records it"
        problem = Problem(
            "unreviewed", f"this content has no review, which {rule} requires", hint=hint, details=tuple(listed)
        )
        yield inspector.explained(problem, lacking, sections)
