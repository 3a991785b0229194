"""Measuring, pruning and emptying the store and `.fullsend-cache/`."""

import os
import time
from contextlib import suppress
from typing import NamedTuple

from lockfiles.digests import is_digest
from lockfiles.model import Lock, Section, content_key
from resolver.files import remove, walk
from resolver.manifest.workspace import Workspace
from resolver.pipeline.agents import AgentsRun
from resolver.pipeline.request import Request
from resolver.pipeline.stages import holding
from resolver.pipeline.stored import read_lock
from resolver.project import Project
from resolver.sources.supply import FROZEN
from resolver.store.stamp import CACHE_DIR, CACHE_ENTRIES, URL_INDEX

_CONTENT_PARTS = ("blobs", "proofs")
_STORE_PARTS = (*_CONTENT_PARTS, "index", "stamps")


class Usage(NamedTuple):
    files: int = 0
    bytes: int = 0


class CacheReport(NamedTuple):
    """What the two caches hold, or what was removed from them."""

    store: Usage = Usage()
    project: Usage = Usage()


def cache_key(project: Project, *others: Project) -> str:
    """A key for CI caches, which changes only with the locked content."""
    locks = []
    for each in (project, *others):
        for folder in each.folders():
            lock = read_lock(Workspace(folder))
            if not lock.sections and folder == each.fullsend_dir:
                lock = Lock((Section("agents", "", "", (), tuple(_open(folder).pins.resources.values())),))
            locks.append(lock)
    return f"sendlock-{content_key(locks)[:40]}"


def cache_info(project: Project) -> CacheReport:
    entries = [os.path.join(project.fullsend_dir, CACHE_DIR)] if project.fullsend_dir else []
    return CacheReport(_usage([os.path.join(project.cache_dir, part) for part in _STORE_PARTS]), _usage(entries))


def cache_prune(project: Project, *, max_age_days: float | None = None, max_bytes: int | None = None) -> CacheReport:
    """Drop the store's least recently used files, and the project's entries that no lock names."""
    statuses = _statuses([os.path.join(project.cache_dir, part) for part in _CONTENT_PARTS])
    oldest_kept = time.time() - max_age_days * 86400 if max_age_days is not None else 0
    doomed, total = [], 0
    for path, status in sorted(statuses.items(), key=lambda item: -_last_used(item[1])):
        total += status.st_size
        if _last_used(status) < oldest_kept or (max_bytes is not None and total > max_bytes):
            doomed.append(path)
    unreferenced = _prune_project(project, project.fullsend_dir) if project.fullsend_dir else Usage()
    return CacheReport(_delete(doomed), unreferenced)


def cache_clean(project: Project, *, project_cache: bool = False) -> CacheReport:
    """Empty the store and, if asked, `.fullsend-cache/`. Only what sendlock writes there is deleted."""
    cleaned = Usage()
    if project_cache:
        folder = project.require_fullsend_dir()
        with holding(project):
            cleaned = _delete([os.path.join(folder, name) for name in (CACHE_ENTRIES, URL_INDEX)])
    return CacheReport(_delete([os.path.join(project.cache_dir, part) for part in _STORE_PARTS]), cleaned)


def _open(fullsend_dir: str) -> AgentsRun:
    return AgentsRun(Workspace(fullsend_dir), None, FROZEN, Request())


def _prune_project(project: Project, fullsend_dir: str) -> Usage:
    with holding(project):
        run, entries = _open(fullsend_dir), os.path.join(fullsend_dir, CACHE_ENTRIES)
        kept = {resource.sha256 for section in run.before.sections for resource in section.resources}
        if run.is_first_lock:
            # fullsend's lock misses some files, which only the index then names.
            kept = {digest for _, digest in run.stored_uses()} | set(run.cache.url_index().values())
        names = os.listdir(entries) if os.path.isdir(entries) else []
        run.cache.keep_keys(kept)
        return _delete([os.path.join(entries, name) for name in names if is_digest(name) and name not in kept])


def _last_used(status: os.stat_result) -> float:
    return max(status.st_atime, status.st_mtime)


def _statuses(paths: list[str]) -> dict[str, os.stat_result]:
    """Other processes may delete files while we look."""
    found = {}
    for path in paths:
        with suppress(OSError):
            is_folder = os.path.isdir(path) and not os.path.islink(path)
            for file in [entry.path for _, entry in walk(path)] if is_folder else [path]:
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
