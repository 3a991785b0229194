"""The stages that commands share: opening a project's manifests, resolving them, and writing the result."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from lockfiles import fullsend
from resolver.files import shown
from resolver.manifest.config import BASE_FILE, TOP_FILE
from resolver.manifest.workspace import Workspace
from resolver.pipeline.admission import resolve_and_admit
from resolver.pipeline.links import destination
from resolver.pipeline.request import LockReport, Request
from resolver.pipeline.run import Run
from resolver.problems import Position, Problems, error
from resolver.project import FULLSEND_DIR, Project
from resolver.sources.origins import Origins
from resolver.sources.trust import Trust
from resolver.transaction import Transaction, holding_folders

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
        from resolver.pipeline.agents import AgentsRun

        yield AgentsRun
    if project.skills_dir:
        from resolver.pipeline.skills import SkillsRun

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
