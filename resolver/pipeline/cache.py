"""Measuring, pruning and emptying the store and `.fullsend-cache/`."""

import os
import re
import time
from contextlib import suppress
from typing import NamedTuple

from lockfiles.model import Resource, content_key
from resolver.agents.cache import FullsendCache
from resolver.agents.run import AgentsRun
from resolver.files import is_real_folder, remove, walk
from resolver.manifest.workspace import Workspace
from resolver.pipeline.context import Context
from resolver.problems import Position, error
from resolver.project import Project
from resolver.request import Request
from resolver.sources.trust import FROZEN
from resolver.store.index import files_of, is_store
from resolver.store.locks import read_lock
from resolver.store.stamp import CACHE_DIR


class Usage(NamedTuple):
    files: int = 0
    bytes: int = 0


class CacheReport(NamedTuple):
    """What the two caches hold, or what was removed from them."""

    store: Usage = Usage()
    project: Usage = Usage()


def cache_key(project: Project, *others: Project) -> str:
    """Return a key for CI caches, which changes only with the locked content."""
    return content_key(resource for each in (project, *others) for resource in locked_resources(each))


def locked_resources(project: Project) -> list[Resource]:
    return [resource for folder in project.folders() for resource in _locked(project, folder)]


def cache_info(project: Project) -> CacheReport:
    cache = [os.path.join(project.fullsend_dir, CACHE_DIR, "")] if project.fullsend_dir else []
    return CacheReport(_usage(files_of(project.cache_dir)), _usage(cache))


def cache_prune(project: Project, *, max_age_days: float | None = None, max_bytes: int | None = None) -> CacheReport:
    """Drop the store's least recently used files, and the project's entries that no lock names."""
    if min(max_age_days or 0, max_bytes or 0) < 0:
        raise error("usage", "an age or a size cannot be negative", hint="pass 0 to drop everything")
    _require_store(project.cache_dir)
    unreferenced = _prune_project(project, project.fullsend_dir) if project.fullsend_dir else Usage()
    oldest_kept = 0 if max_age_days is None else time.time() - max_age_days * 86400
    doomed, total = set(), 0
    for path, status in sorted(_statuses(files_of(project.cache_dir)).items(), key=lambda item: -_last_used(item[1])):
        total += status.st_size
        if _last_used(status) < oldest_kept or (max_bytes is not None and total > max_bytes):
            doomed.add(path)
    # A database and its journal stay or go together.
    if doomed.intersection(database := files_of(project.cache_dir, "index")):
        doomed.update(database)
    return CacheReport(_delete(list(doomed)), unreferenced)


def cache_clean(project: Project, *, project_cache: bool = False) -> CacheReport:
    """Empty the store and, if asked, `.fullsend-cache/`. Only what sendlock writes there is deleted."""
    _require_store(project.cache_dir)
    cleaned = Usage()
    if project_cache:
        folder = project.require_fullsend_dir()
        with Context(project, only="agents"):
            cleaned = _delete(FullsendCache(folder).paths())
    return CacheReport(_delete(files_of(project.cache_dir)), cleaned)


def _require_store(folder: str) -> None:
    if not is_store(folder):
        hint = "check --cache-dir and SENDLOCK_CACHE_DIR; a store that is damaged throughout can be deleted by hand"
        raise error("not-a-store", "the folder is not a store of sendlock's", Position(folder), hint=hint)


def _locked(project: Project, folder: str) -> list[Resource]:
    """Return the resources in the folder's `sendlock.lock`, or else those in its `lock.yaml`."""
    lock = read_lock(Workspace(folder))
    if lock.sections or folder != project.fullsend_dir:
        return [resource for section in lock.sections for resource in section.resources]
    return list(_open(folder).pins.resources.values())


def _open(fullsend_dir: str) -> AgentsRun:
    return AgentsRun(Workspace(fullsend_dir), None, FROZEN, Request())


def _prune_project(project: Project, fullsend_dir: str) -> Usage:
    with Context(project, only="agents"):
        run = _open(fullsend_dir)
        kept = {resource.sha256 for section in run.before.sections for resource in section.resources}
        for piece in run.stored.pieces.values():
            kept.update(re.findall("[0-9a-f]{64}", piece.data.decode()))
        if run.is_first_lock:
            # fullsend's lock misses some files, which only the index then names.
            kept.update(run.cache.url_index().values())
        run.cache.keep_keys(kept)
        return _delete(run.cache.folders_except(kept))


def _last_used(status: os.stat_result) -> float:
    return max(status.st_atime, status.st_mtime)


def _statuses(paths: list[str]) -> dict[str, os.stat_result]:
    """Return the status of each file at or below the paths, skipping any that another process deletes meanwhile."""
    found = {}
    for path in paths:
        with suppress(OSError):
            for file in [entry.path for _, entry in walk(path)] if is_real_folder(path) else [path]:
                with suppress(OSError):
                    found[file] = os.lstat(file)
    return found


def _usage(paths: list[str]) -> Usage:
    statuses = _statuses(paths)
    return Usage(len(statuses), sum(status.st_size for status in statuses.values()))


def _delete(paths: list[str]) -> Usage:
    usage = _usage(paths)
    for path in paths:
        remove(path)
    return usage
