"""The work of `lock`, `lock --check` and `fetch`: each opens, resolves and then writes or compares."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import reduce

from resolver.pipeline.context import Context
from resolver.pipeline.merge import resolve_merge, settle_refs
from resolver.pipeline.refs import check_refs
from resolver.pipeline.stamping import leave_stamp
from resolver.problems import Problem, Problems, SendlockError, distinct
from resolver.project import ManifestKind, Project
from resolver.request import LockReport, Request
from resolver.run import Run
from resolver.sources.trust import FROZEN, LOCKED, PROVED, UPDATED
from resolver.store.stamp import Stamp
from resolver.transaction import Transaction


def write_locks(
    project: Project, only: ManifestKind | None, request: Request, update: bool, stamps: Mapping[str, Stamp]
) -> LockReport:
    """Resolve the manifests, write their locks, and leave the stamps that let the next `lock` skip all this."""
    with Context(project, only=only, enforcement="rules") as context:
        if request.merge:
            runs = resolve_merge(context, request)
        else:
            trust = UPDATED if update and not project.offline else LOCKED
            runs = list(context.open(trust, request))
            for run in runs:
                if stamp := stamps.get(run.workspace.folder):
                    run.intact = stamp.intact
            for run in runs if trust.refs else ():
                settle_refs(run, context.origins, [run.before])
            context.resolve(*runs)
        for run in runs:
            run.problems += run.advice()
        report = _counted(context.write(runs), runs)
        # A stamp says that the store holds all that was fetched.
        context.origins.flush()
        for run in runs:
            if stamp := stamps.get(run.workspace.folder):
                with suppress(SendlockError):
                    leave_stamp(stamp, run, distinct(run.problems))
    return report._replace(warnings=report.warnings + context.warnings)


def _counted(report: LockReport, runs: list[Run]) -> LockReport:
    """Count only the requested entries, since the others were neither brought up to date nor proved."""
    locks = [run.requested() for run in runs]
    return report._replace(
        sections=sum(len(lock.sections) for lock in locks), resources=sum(len(lock.resources()) for lock in locks)
    )


def check_locks(project: Project, request: Request) -> LockReport:
    """Prove every entry from its commit, and raise SendlockError if a lock would change."""
    with Context(project) as context:
        runs = list(context.open(PROVED, request))
        for run in runs:
            run.prefetch()
        context.resolve(*runs)
        problems = Problems()
        for run in runs:
            run.problems += [*run.staleness(), *run.check_rendered()]
            run.problems += check_refs(run, context.origins, offline=project.offline)
            problems += run.problems
        problems.raise_errors()
    report = LockReport(0, 0, warnings=context.warnings)
    return _counted(reduce(LockReport.plus, (run.report() for run in runs), report), runs)


def fetch(project: Project, *others: Project) -> LockReport:
    """Fill the caches from the locks, which never change. What several projects share is fetched once.

    The store and the network settings are those of the first. Raises SendlockError, also for a stale lock.
    """
    with Context(project, *others, enforcement="rules") as context:
        runs = context.open(FROZEN)
        for run in runs:
            run.prefetch()
        context.resolve_current(*runs)
        for run in runs:
            run.problems += _check_before_use(run)
        Problems(problem for run in runs for problem in run.problems).raise_errors()
        cached = sum(run.fill() for run in runs)
        transaction = Transaction()
        for run in runs:
            run.stage(transaction)
        transaction.commit()
    # A `sendlock.yaml` has no other cache, so for it nothing was achieved.
    if runs.skills and (failure := context.origins.store.failure):
        raise SendlockError(failure._replace(severity="error"))
    report = LockReport(0, 0, cached=cached, warnings=context.warnings)
    return reduce(LockReport.plus, (run.report()._replace(changes=(), redone={}) for run in runs), report)


def _check_before_use(run: Run) -> Iterator[Problem]:
    """Check `lock.yaml`. A stale entry only warns, since fullsend ignores it, but fullsend obeys a wrong one."""
    for problem in run.check_rendered():
        yield problem._replace(severity="warning") if problem.code == "stale-lock" else problem
