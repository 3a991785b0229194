"""`lock` and `lock --check`. Importing this is cheap: the pipeline loads only if the stamp does not hold."""

from collections.abc import Sequence

from resolver.pipeline.request import LockReport, Request
from resolver.problems import error
from resolver.project import Project
from resolver.store.stamp import Stamp

FORGE_CHOICES = ("github", "gitlab", "jira", "all")
MAX_DEPTH = 200


def lock(
    project: Project,
    names: Sequence[str] = (),
    *,
    update: bool = False,
    check: bool = False,
    merge: bool = False,
    forge: str | None = None,
    max_depth: int | None = None,
    max_resources: int | None = None,
) -> LockReport:
    """Resolve the named agents, or all, write both locks and fill the cache.

    `update` asks the origins again. `check` writes nothing in the project, proves every entry from its commit, and
    raises if the lock would change. `merge` repairs a lock with conflict markers. Raises SendlockError.
    """
    if forge not in (None, *FORGE_CHOICES):
        raise error("usage", f'invalid forge "{forge}"', hint=f"use one of {', '.join(FORGE_CHOICES)}")
    if not 0 <= (max_depth or 0) <= MAX_DEPTH or (max_resources is not None and max_resources < 1):
        raise error(
            "usage", "a limit is out of range", hint=f"the depth is from 0 to {MAX_DEPTH}, and resources 1 or more"
        )
    if (check and (update or merge)) or (merge and names):
        raise error("usage", "--check takes no --update or --merge, and --merge takes no name", hint="drop one of them")
    named = (names,) if isinstance(names, str) else tuple(names)
    request = Request(named, forge, max_depth, max_resources, merge, incremental=not (update or check or merge))
    stamp = (
        Stamp(project.cache_dir, project.fullsend_dir, tuple(request))
        if project.fullsend_dir and request.incremental
        else None
    )
    report = LockReport(0, 0)
    if stamp and not (named and project.skills_dir) and (stamped := stamp.load()):
        report = LockReport(stamped.sections, stamped.resources, warnings=tuple(stamped.problems))
        project, stamp = project._replace(fullsend_dir=None), None
        if not project.skills_dir:
            return report

    from resolver.pipeline import locking

    return report.plus(locking.check(project, request) if check else locking.relock(project, request, update, stamp))
