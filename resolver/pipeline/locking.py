"""`lock`, `lock --check` and `fetch`, as permissions on the one pipeline."""

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import reduce

from lockfiles import fullsend, native
from resolver.manifest.workspace import Workspace
from resolver.pipeline.agents import AgentsRun
from resolver.pipeline.request import LockReport, Request
from resolver.pipeline.run import Run
from resolver.pipeline.stages import holding, open_runs, require_current, resolve_all, write
from resolver.pipeline.stored import MAX_LOCK_BYTES
from resolver.problems import Problem, Problems, SendlockError
from resolver.project import Project
from resolver.sources.origins import Origins
from resolver.sources.supply import FROZEN, LOCKED, PROVED, UPDATED, Trust
from resolver.store.stamp import URL_INDEX, Stamp, Stamped


def relock(project: Project, request: Request, update: bool, stamp: Stamp | None) -> LockReport:
    with holding(project), Origins(project) as origins:
        runs = open_runs(project, origins, _trust(project, request, update), request)
        resolve_all(runs)
        report = write(runs)
        for run in runs:
            if stamp and isinstance(run, AgentsRun):
                with suppress(SendlockError):
                    _leave_stamp(stamp, run)
    return report._replace(warnings=report.warnings + tuple(origins.warnings))


def _trust(project: Project, request: Request, update: bool) -> Trust:
    if update and not project.offline:
        return UPDATED
    # Git merges by lines, so it can pair one side's URL with the other's digest.
    return PROVED if request.merge else LOCKED


def _leave_stamp(stamp: Stamp, run: AgentsRun) -> None:
    written = Workspace(run.workspace.folder)
    for name in (native.FILE_NAME, fullsend.FILE_NAME, URL_INDEX):
        written.read(name, MAX_LOCK_BYTES)
    names = run.roster.select(run.request.names)
    digests = {r.sha256 for section in run.after.sections if section.name in names for r in section.resources}
    report = run.report()
    stamp.save(
        run.workspace.reads | written.reads, digests, Stamped(report.sections, report.resources, report.warnings)
    )


def check(project: Project, request: Request) -> LockReport:
    with holding(project), Origins(project) as origins:
        runs = open_runs(project, origins, PROVED, request)
        for run in runs:
            run.prefetch()
        resolve_all(runs)
        problems = Problems()
        for run in runs:
            run.problems += [*run.staleness(), *run.check_rendered()]
            problems += run.problems
        problems.raise_errors()
    return reduce(LockReport.plus, (run.report() for run in runs), LockReport(0, 0, warnings=tuple(origins.warnings)))


def fetch(project: Project, *others: Project) -> LockReport:
    """Fill the caches from the locks, which never change. What several projects share is fetched once.

    The store and the network settings are those of the first. Raises SendlockError, also for a stale lock.
    """
    projects = list({tuple(map(os.path.realpath, each.folders())): each for each in (project, *others)}.values())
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
    report = LockReport(0, 0, cached=cached, warnings=tuple(origins.warnings))
    return reduce(LockReport.plus, (run.report()._replace(changes=(), redone={}) for run in runs), report)


def _check_before_use(run: Run) -> Iterator[Problem]:
    """fullsend ignores a stale entry of its own lock, but obeys a wrong one."""
    for problem in run.check_rendered():
        yield problem._replace(severity="warning") if problem.code == "stale-lock" else problem
