"""The entry of `lock`: its arguments, and the shortcut for an unchanged project. It must stay cheap to import."""

import os
from collections.abc import Sequence

from lockfiles.model import FORGES, MAX_DEPTH
from resolver.problems import error
from resolver.project import Project, as_names, may_have_policy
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
    pending = project.manifests()
    for kind, folder in project.manifests().items():
        if folder in stamps and (stamped := stamps[folder].load()):
            report = report.plus(LockReport(stamped.sections, stamped.resources, warnings=tuple(stamped.problems)))
            del pending[kind]
    if not pending:
        return report

    from resolver.pipeline.commands import check_locks, write_locks

    if check:
        return check_locks(project, request)
    only = next(iter(pending)) if len(pending) == 1 else None
    return report.plus(write_locks(project, only, request, update, stamps))


def _stamps(project: Project, request: Request) -> dict[str, Stamp]:
    """Return each manifest's stamp by folder. Names given for two manifests need both to be read, so they get none."""
    folders = project.folders()
    # A policy depends on more than a stamp records, such as the store and where links lead.
    if any(may_have_policy(project, folder) for folder in folders):
        return {}
    if not request.incremental or (request.names and len(folders) > 1):
        return {}
    blobs = os.path.join(project.cache_dir, "blobs")
    caches = {f: os.path.join(f, CACHE_ENTRIES) if f == project.fullsend_dir else blobs for f in folders}
    return {folder: Stamp(project.cache_dir, folder, cache, tuple(request)) for folder, cache in caches.items()}
