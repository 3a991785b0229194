"""`audit`: what breaks the policy or lacks a review, with the smallest diff that would complete each review."""

import difflib
import shlex
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from lockfiles.model import Resource
from resolver.checks.approve import short_name
from resolver.content import Blob, Content
from resolver.graph.wants import Want
from resolver.manifest.urls import parse_url
from resolver.pipeline.context import Context
from resolver.policy.reviews import Approval, Subject, load_approvals
from resolver.policy.rules import Inspector, distinct_resources
from resolver.problems import Problem, Problems, SendlockError, distinct
from resolver.project import Project
from resolver.sources.fetcher import Fetcher
from resolver.sources.trust import FROZEN

# Matching lines takes quadratic time at worst, so a longer file is shown as replaced.
_MOST_LINES_COMPARED = 20_000


class FileToRead(NamedTuple):
    path: str
    lines: int
    """How many lines are added or removed. A change of mode counts as one."""
    diff: tuple[str, ...]


class PendingReview(NamedTuple):
    """A resource with no review, and the least that must be read to give it one."""

    resource: Resource
    since: str
    """The URL of the approved content that it is nearest to. Empty if all of it must be read."""
    files: tuple[FileToRead, ...]

    @property
    def lines(self) -> int:
        return sum(file.lines for file in self.files)


class AuditReport(NamedTuple):
    problems: tuple[Problem, ...]
    pending: tuple[PendingReview, ...]
    reviewed: int
    exempt: int

    @property
    def ok(self) -> bool:
        return not Problems(self.problems).failed


def audit(project: Project) -> AuditReport:
    """List every breach of the policy, and all that has no review. That is a warning unless reviews are required.

    Nothing in the project is written. Raises SendlockError if the lock is stale or the policy cannot be read.
    """
    problems, pending = Problems(), list[PendingReview]()
    reviewed = exempt = 0
    with Context(project, enforcement=None) as context:
        runs = context.open(FROZEN)
        context.resolve_current(*runs)
        for run in runs:
            inspector, sections = Inspector(run, context.policy_files(run.workspace)), run.after.sections
            for breach in inspector.breaches(sections):
                problems.append(inspector.explained(breach.problem, breach.resources, sections))
            approvals = load_approvals(inspector.files, inspector.policy)
            subjects = {Subject.of(resource): resource for resource in reversed(distinct_resources(sections))}
            approved = subjects.keys() & map(Subject.of, approvals)
            read = approved & {Subject.of(each) for each in approvals if not each.is_exempt}
            reviewed, exempt = reviewed + len(read), exempt + len(approved - read)
            lacking = sorted(resource for subject, resource in subjects.items() if subject not in approved)
            for review in _smallest_reviews(inspector, lacking, approvals):
                pending.append(review)
                problem = _unreviewed(review, inspector)
                problems.append(inspector.explained(problem, [review.resource], sections))
    return AuditReport(distinct([*problems, *context.warnings]), tuple(pending), reviewed, exempt)


def _unreviewed(review: PendingReview, inspector: Inspector) -> Problem:
    rule, name = inspector.policy.require.get("reviews"), short_name(review.resource)
    message = f"{name} has no review" + (f", which {rule} requires" if rule else "")
    details = [f"changed since {review.since}" if review.since else "all of it is to be read"]
    details += (f"{file.lines:>6}  {file.path}" for file in review.files)
    hint = f"read it with `sendlock audit --diff`, then run `sendlock approve {shlex.quote(name)}`"
    return Problem("unreviewed", message, None, hint, "error" if rule else "warning", details=tuple(details))


def _smallest_reviews(
    inspector: Inspector, lacking: Sequence[Resource], approvals: Sequence[Approval]
) -> Iterator[PendingReview]:
    """Compare each resource with every approved version of its path that can still be had, in any repository."""
    run = inspector.run
    by_path: dict[tuple[str, bool], list[Approval]] = {}
    for approval in approvals:
        by_path.setdefault((parse_url(approval.url).path, approval.is_tree), []).append(approval)
    bases = {resource: by_path.get((parse_url(resource.url).path, resource.is_tree), []) for resource in lacking}
    approved = _contents(inspector, {base for each in bases.values() for base in each})
    for resource in lacking:
        (new,) = run.fetcher.get([Want(resource.url, resource.is_tree, resource.sha256)])
        if isinstance(new, Problem):
            raise SendlockError(new)
        name = parse_url(resource.url).path
        options = [
            PendingReview(resource, base.url, tuple(_changes(_files(approved[base], name), _files(new, name))))
            for base in bases[resource]
            if base in approved
        ]
        options.append(PendingReview(resource, "", tuple(_changes({}, _files(new, name)))))
        yield min(options, key=lambda option: option.lines)


def _contents(inspector: Inspector, approvals: set[Approval]) -> dict[Approval, Content]:
    """Return the approved content that the store or an allowed origin has, checked against its digest."""
    origins, allowed = inspector.files.origins, inspector.run.allowed
    found: dict[Approval, Content | Problem | None] = {a: origins.store.content(a.sha256, a.is_tree) for a in approvals}
    if not origins.network.offline and (asked := [a for a in approvals if not found[a] and allowed.allows(a.url)]):
        answers = Fetcher.unlocked(origins, allowed).get([Want(a.url, a.is_tree) for a in asked])
        found.update(zip(asked, answers, strict=True))
    return {
        approval: content._replace(executable=approval.executable)
        for approval, content in found.items()
        if isinstance(content, Content) and content.digest == approval.sha256
    }


class _ModedFile(NamedTuple):
    blob: Blob
    is_executable: bool


def _files(content: Content, name: str) -> dict[str, _ModedFile]:
    if not content.files:
        return {name: _ModedFile(content.blob, bool(content.executable))}
    return {
        f"{name}/{path}".lstrip("/"): _ModedFile(blob, path in content.executable)
        for path, blob in content.files.items()
    }


def _changes(old: Mapping[str, _ModedFile], new: Mapping[str, _ModedFile]) -> Iterator[FileToRead]:
    nothing = _ModedFile(Blob.of(b""), False)
    for path in sorted(path for path in {*old, *new} if old.get(path) != new.get(path)):
        before, after = old.get(path, nothing), new.get(path, nothing)
        diff = list(_hunks(before.blob, after.blob))
        if before.is_executable != after.is_executable and path in new:
            diff.insert(0, "+(executable)" if after.is_executable else "-(executable)")
        header = f"--- {path if path in old else '/dev/null'}", f"+++ {path if path in new else '/dev/null'}"
        yield FileToRead(path, max(1, sum(line.startswith(("+", "-")) for line in diff)), (*header, *diff))


def _hunks(before: Blob, after: Blob) -> list[str]:
    # Bytes that are not text stay visible as escapes, so that no change can hide as binary.
    old, new = (
        blob.data.decode(errors="backslashreplace").split("\n") if blob.size else [] for blob in (before, after)
    )
    if not (old and new) or len(old) + len(new) > _MOST_LINES_COMPARED:
        return [*(f"-{line}" for line in _whole(old)), *(f"+{line}" for line in _whole(new))] if before != after else []
    return list(difflib.unified_diff(old, new, lineterm=""))[2:]


def _whole(lines: list[str]) -> list[str]:
    return lines[:-1] if lines and not lines[-1] else lines
