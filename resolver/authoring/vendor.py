"""`vendor`: a committed `.fullsend-cache`, for a workflow in which nothing can run `sendlock fetch`."""

import os
from typing import NamedTuple

from resolver.agents.cache import FullsendCache
from resolver.agents.run import AgentsRun
from resolver.agents.vendored import VendoredCache, git_path
from resolver.checks.committed import check_before_vendoring, check_committed
from resolver.files import shown
from resolver.pipeline.context import Context
from resolver.problems import Position, Problem, Problems, distinct
from resolver.project import Project
from resolver.request import LockReport
from resolver.sources.trust import LOCKED
from resolver.store.checkout import Checkout
from resolver.transaction import Transaction


class VendorReport(NamedTuple):
    is_vendored: bool
    """Whether the cache is vendored now."""
    lock: LockReport
    """Its `written` is what to commit."""


def vendor(project: Project, *, remove: bool = False) -> VendorReport:
    """Lock the agents and make their cache one to commit, which every later change of the lock keeps exact.

    With `remove`, make it an ignored cache again and stage its removal from git.
    Raises SendlockError, with nothing written.
    """
    with Context(project, only="agents", enforcement="rules") as context:
        if remove:
            return VendorReport(False, _remove(project.require_fullsend_dir()))
        run = context.open_agents(LOCKED)
        context.resolve(run)
        start_vendoring(run)
        run.problems += run.advice()
        lock = context.write([run])
        warnings = left_for_the_user(run)
    return VendorReport(True, lock._replace(warnings=distinct([*lock.warnings, *warnings, *context.warnings])))


def start_vendoring(run: AgentsRun) -> None:
    """Have a resolved run vendor its cache when it is written. Raises SendlockError if git would not commit that."""
    problems = Problems()
    with problems:
        run.vendored.require_room()
        problems += check_before_vendoring(run)
    problems.raise_errors()
    run.is_vendored = True


def left_for_the_user(run: AgentsRun) -> list[Problem]:
    """A locked folder may bring rules of its own for git, which show only once it is written."""
    return [problem._replace(severity="warning") for problem in check_committed(run)]


def _remove(fullsend_dir: str) -> LockReport:
    transaction = Transaction()
    paths = VendoredCache(FullsendCache(fullsend_dir)).stage_removal(transaction)
    transaction.commit()
    warnings = []
    if paths and (checkout := Checkout.around(os.path.realpath(fullsend_dir))):
        # An ignore rule has no hold on a tracked file, so the cache would stay committed and go stale.
        checkout.untrack(*map(git_path, paths))
        for path in (path for path in paths if checkout.tracked_in(git_path(path))):
            hint = f"run `git rm -r --cached {shown(path)}`"
            warnings.append(Problem("vendor-drift", "git still tracks it", Position(shown(path)), hint, "warning"))
    return LockReport(0, 0, written=tuple(map(shown, paths)), warnings=tuple(warnings))
