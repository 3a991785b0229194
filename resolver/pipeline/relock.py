"""`lock`, `lock --check` and `fetch`, as permissions on the one pipeline."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import reduce
from typing import TYPE_CHECKING, cast

from lockfiles import fullsend, native
from resolver.agents.run import AgentsRun
from resolver.manifest.workspace import Workspace
from resolver.pipeline.context import holding, open_runs, refuse_strays, require_current, resolve_all, write
from resolver.pipeline.merge import resolve_merge, settle_refs
from resolver.pipeline.refs import check_refs
from resolver.problems import Problem, Problems, SendlockError, distinct
from resolver.project import Project, distinct_projects
from resolver.request import LockReport, Request
from resolver.run import Run
from resolver.sources.origins import Origins
from resolver.sources.trust import FROZEN, LOCKED, PROVED, UPDATED, Trust
from resolver.store.locks import MAX_LOCK_BYTES
from resolver.store.stamp import URL_INDEX, Stamp, Stamped

if TYPE_CHECKING:
    from resolver.skills.run import SkillsRun


def relock(project: Project, request: Request, update: bool, stamps: Mapping[str, Stamp]) -> LockReport:
    refuse_strays(project)
    with holding(project):
        with Origins(project) as origins:
            if request.merge:
                runs = resolve_merge(project, origins, request)
            else:
                runs = _resolve(project, origins, request, UPDATED if update and not project.offline else LOCKED)
            report = _counted(write(runs), runs)
        # Only now does the store hold all that was fetched.
        for run in runs:
            if stamp := stamps.get(run.workspace.folder):
                with suppress(SendlockError):
                    _leave_stamp(stamp, run)
    return report._replace(warnings=report.warnings + tuple(origins.warnings))


def _resolve(project: Project, origins: Origins, request: Request, trust: Trust) -> list[Run]:
    runs = open_runs(project, origins, trust, request)
    for run in runs:
        if trust.refs:
            settle_refs(run, origins, [run.before])
    resolve_all(runs)
    return runs


def _counted(report: LockReport, runs: list[Run]) -> LockReport:
    """Agents that were not named were not looked at, so they are neither up to date nor proved."""
    locks = [run.requested() for run in runs]
    return report._replace(
        sections=sum(len(lock.sections) for lock in locks), resources=sum(len(lock.resources()) for lock in locks)
    )


def _leave_stamp(stamp: Stamp, run: Run) -> None:
    written, locked = Workspace(run.workspace.folder), run.requested()
    if isinstance(run, AgentsRun):
        outputs = [native.FILE_NAME, fullsend.FILE_NAME, URL_INDEX]
        digests = {resource.sha256 for section in locked.sections for resource in section.resources}
    else:
        outputs = [native.FILE_NAME]
        digests = {blob.digest for content in cast("SkillsRun", run).contents.values() for blob in content.blobs()}
    for name in outputs:
        written.read(name, MAX_LOCK_BYTES)
    stamped = Stamped(len(locked.sections), len(locked.resources()), distinct(run.problems))
    stamp.save(run.workspace.reads | written.reads, digests, stamped)


def check(project: Project, request: Request) -> LockReport:
    refuse_strays(project)
    with holding(project), Origins(project) as origins:
        runs = open_runs(project, origins, PROVED, request)
        for run in runs:
            run.prefetch()
        resolve_all(runs)
        problems = Problems()
        for run in runs:
            run.problems += [*run.staleness(), *run.check_rendered()]
            run.problems += check_refs(run, origins, offline=project.offline)
            problems += run.problems
        problems.raise_errors()
    report = LockReport(0, 0, warnings=tuple(origins.warnings))
    return _counted(reduce(LockReport.plus, (run.report() for run in runs), report), runs)


def fetch(project: Project, *others: Project) -> LockReport:
    """Fill the caches from the locks, which never change. What several projects share is fetched once.

    The store and the network settings are those of the first. Raises SendlockError, also for a stale lock.
    """
    projects = distinct_projects(project, *others)
    refuse_strays(*projects)
    with holding(*projects), Origins(project) as origins:
        runs = [run for each in projects for run in open_runs(each, origins, FROZEN)]
        for run in runs:
            run.prefetch()
        resolve_all(runs)
        require_current(runs)
        for run in runs:
            run.problems += _check_before_use(run)
        Problems(problem for run in runs for problem in run.problems).raise_errors()
        cached = sum(run.fill() for run in runs)
    # A `sendlock.yaml` has no other cache, so for it nothing was achieved.
    if origins.store.failure and any(each.skills_dir for each in projects):
        raise SendlockError(origins.store.failure._replace(severity="error"))
    report = LockReport(0, 0, cached=cached, warnings=tuple(origins.warnings))
    return reduce(LockReport.plus, (run.report()._replace(changes=(), redone={}) for run in runs), report)


def _check_before_use(run: Run) -> Iterator[Problem]:
    """fullsend ignores a stale entry of its own lock, but obeys a wrong one."""
    for problem in run.check_rendered():
        yield problem._replace(severity="warning") if problem.code == "stale-lock" else problem
