"""Leaving the stamp of a run whose work is written."""

from collections.abc import Mapping, Sequence

from resolver.manifest.workspace import Workspace
from resolver.problems import Problem
from resolver.run import Run
from resolver.store.stamp import Stamp, Stamped


def leave_stamp(
    stamp: Stamp, run: Run, problems: Sequence[Problem], watched: Mapping[str, str] = {}, details: object = None
) -> None:
    """Record what the run read and wrote, and what its command reported. Raises SendlockError."""
    written, locked = Workspace(run.workspace.folder), run.requested()
    for name in run.OUTPUTS:
        written.record(name)
    stamped = Stamped(len(locked.sections), len(locked.resources()), problems, details)
    stamp.save(run.workspace.reads | written.reads, run.cached_digests(), watched, stamped)
