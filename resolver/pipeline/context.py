"""Changing the user's manifests so that a locked project stays locked."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from lockfiles import fullsend, native
from resolver.agents.config import BASE_FILE, TOP_FILE
from resolver.files import is_within, shown
from resolver.manifest.workspace import Workspace
from resolver.pipeline.admission import resolve_and_admit
from resolver.problems import Position, Problems, error
from resolver.project import FULLSEND_DIR, Project
from resolver.request import LockReport, Request
from resolver.run import Run
from resolver.sources.origins import Origins
from resolver.sources.trust import LOCKED, Trust
from resolver.transaction import Transaction, held_folders, holding_folders


def destination(path: str, *, is_lock: bool) -> str:
    """The real path of the file to write. Raises SendlockError if the user cannot have meant it.

    In a git checkout a link must lead to a file of that checkout. Elsewhere, as in a folder of dotfiles, it must lead
    to an existing file or keep its name. A lock's link must also lead to a file that is named like a lock.
    """
    real = os.path.realpath(path)
    folder = next(parent for parent in Path(path).parents if os.path.realpath(parent) in held_folders())
    real_folder = Path(os.path.realpath(folder))
    if real == os.path.normpath(real_folder / os.path.relpath(path, folder)):
        return real
    root = next((str(each) for each in (real_folder, *real_folder.parents) if (each / ".git").exists()), None)
    name = os.path.basename(real)
    if ".git" in real.lower().split(os.sep):
        fault = "is git's own"
    elif root and not is_within(real, root):
        fault = "is outside the repository"
    elif is_lock and "lock" not in name.lower():
        fault = "is not named like a lock"
    elif not root and not os.path.exists(real) and name != os.path.basename(path):
        fault = "does not exist"
    else:
        return real
    hint = "replace the link with a copy of what it leads to"
    raise error("unsafe-path", f"a link leads to {shown(real)}, which {fault}", Position(shown(path)), hint=hint)


_SIGNS_OF_AGENTS = (TOP_FILE, BASE_FILE, "harness", fullsend.FILE_NAME)


@contextmanager
def holding(*projects: Project) -> Iterator[None]:
    """Keep other sendlock processes out of these projects, and explain a disk that refuses a write. Do not nest."""
    try:
        folders = [folder for project in projects for folder in project.folders()]
        with holding_folders(folders, projects[0].notify if projects else None):
            yield
    except OSError as failure:
        at = Position(shown(os.fsdecode(failure.filename))) if isinstance(failure.filename, str) else None
        hint = "check the free space and the permissions, then run the command again"
        raise error("disk", f"cannot write: {failure.strerror or failure}", at, hint=hint) from None


def refuse_strays(*projects: Project) -> None:
    """A wrong `--fullsend-dir` would pass every check, since it has nothing to lock."""
    for folder in (project.fullsend_dir for project in projects):
        if not folder or os.path.basename(folder) == FULLSEND_DIR:
            continue
        if not any(os.path.exists(os.path.join(folder, name)) for name in _SIGNS_OF_AGENTS):
            inner = os.path.join(folder, FULLSEND_DIR)
            hint = f"name {shown(inner)} instead" if os.path.isdir(inner) else "correct --fullsend-dir"
            raise error("no-project", f"fullsend dir {shown(folder)} has no config.yaml and no harness", hint=hint)


def open_runs(
    project: Project,
    origins: Origins | None,
    trust: Trust,
    request: Request = Request(),  # noqa: B008
    edits: Mapping[str, bytes] = {},
) -> list[Run]:
    """A run for each manifest that the request concerns. `edits`, by absolute path, are read in place of the disk."""
    runs: list[Run] = []
    problems = Problems()
    for folder, kind in zip(project.folders(), _kinds(project), strict=True):
        inside = {os.path.relpath(path, folder).replace(os.sep, "/"): data for path, data in edits.items()}
        with problems:
            runs.append(kind(Workspace(folder, inside), origins, trust, request))
    problems.raise_errors()
    return _share_out(request, runs) if request.names else runs


def _kinds(project: Project) -> Iterator[type[Run]]:
    if project.fullsend_dir:
        from resolver.agents.run import AgentsRun

        yield AgentsRun
    if project.skills_dir:
        from resolver.skills.run import SkillsRun

        yield SkillsRun


def _share_out(request: Request, runs: list[Run]) -> list[Run]:
    """Give each run the names that are its own. The first also gets those that nobody knows, and objects."""
    unknown = [name for name in request.names if not any(run.knows(name) for run in runs)]
    for run in runs:
        names = [name for name in request.names if run.knows(name) or (name in unknown and run is runs[0])]
        run.request = request._replace(names=tuple(names))
    return [run for run in runs if run.request.names]


def resolve_all(runs: Sequence[Run]) -> None:
    """Raises SendlockError with the problems of every run."""
    problems = Problems()
    for run in runs:
        with problems:
            resolve_and_admit(run)
        problems += run.problems
    problems.raise_errors()


def require_current(runs: Sequence[Run]) -> None:
    """Raises SendlockError if a lock does not follow from its manifests."""
    problems = Problems(problem for run in runs for problem in run.staleness())
    problems.raise_errors()


def write(
    runs: Sequence[Run], edits: Mapping[str, bytes | None] = {}, transaction: Transaction | None = None
) -> LockReport:
    """Fill the caches, then put all locks and the edits in place, together with whatever `transaction` holds."""
    transaction = transaction or Transaction()
    locks = {run.workspace.path(name): data for run in runs for name, data in run.files().items()}
    for path, data in {**locks, **edits}.items():
        transaction.guard(path)
        if data is None:
            transaction.delete(destination(path, is_lock=path in locks))
        else:
            transaction.write(destination(path, is_lock=path in locks), data)
    cached = sum(run.fill() for run in runs)
    transaction.commit()
    report = LockReport(0, 0, written=tuple(map(shown, [*edits, *locks])), cached=cached)
    for run in runs:
        run.remember()
        report = report.plus(run.report())
    return report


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
