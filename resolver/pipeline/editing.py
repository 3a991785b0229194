"""Changing the user's manifests so that a locked project stays locked."""

import os
from collections.abc import Mapping

from lockfiles import fullsend, native
from resolver.pipeline.request import LockReport, Request
from resolver.pipeline.run import Run
from resolver.pipeline.stages import open_runs, resolve_all, write
from resolver.project import Project
from resolver.sources.origins import Origins
from resolver.sources.trust import LOCKED


def commit_edits(project: Project, origins: Origins, edits: Mapping[str, bytes]) -> LockReport:
    """Write `edits`, by absolute path, and the locks that follow from them, together or not at all.

    Call it inside `holding(project)`.
    """
    return write(resolve_edits(project, origins, edits), edits)


def resolve_edits(project: Project, origins: Origins, edits: Mapping[str, bytes]) -> list[Run]:
    """All of `commit_edits` but the write. A `.fullsend` directory that has no lock yet does not get one."""
    if project.fullsend_dir and not is_locked(project.fullsend_dir):
        project = project._replace(fullsend_dir=None)
    has_locks = project.fullsend_dir or project.skills_dir
    runs = open_runs(project, origins, LOCKED, Request(incremental=True), edits) if has_locks else []
    resolve_all(runs)
    return runs


def is_locked(fullsend_dir: str) -> bool:
    return any(os.path.exists(os.path.join(fullsend_dir, name)) for name in (native.FILE_NAME, fullsend.FILE_NAME))
