"""`lock` and `lock --check`. Importing this is cheap: the pipeline loads only if the stamp does not hold."""

import os
from collections.abc import Sequence

from lockfiles.model import FORGES, MAX_DEPTH
from resolver.problems import error
from resolver.project import Project, as_names
from resolver.request import LockReport, Request
from resolver.store.stamp import CACHE_ENTRIES, Stamp

FORGE_CHOICES = (*FORGES, "all")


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
    named = as_names(names)
    request = Request(named, forge, max_depth, max_resources, merge, incremental=not (update or check or merge))
    stamps = _stamps(project, request)
    report = LockReport(0, 0)
    for folder, stamp in stamps.items():
        if stamped := stamp.load():
            report = report.plus(LockReport(stamped.sections, stamped.resources, warnings=tuple(stamped.problems)))
            is_agents = folder == project.fullsend_dir
            project = project._replace(fullsend_dir=None) if is_agents else project._replace(skills_dir=None)
            if not (project.fullsend_dir or project.skills_dir):
                return report

    from resolver.pipeline import relock as locking

    return report.plus(locking.check(project, request) if check else locking.relock(project, request, update, stamps))


def _stamps(project: Project, request: Request) -> dict[str, Stamp]:
    """By folder. Names are shared out between two manifests only once both are read, so then there is none."""
    folders = project.folders()
    if not request.incremental or (request.names and len(folders) > 1):
        return {}
    blobs = os.path.join(project.cache_dir, "blobs")
    caches = {f: os.path.join(f, CACHE_ENTRIES) if f == project.fullsend_dir else blobs for f in folders}
    return {folder: Stamp(project.cache_dir, folder, cache, tuple(request)) for folder, cache in caches.items()}
