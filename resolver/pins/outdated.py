"""`outdated`: for every pin, what is newer and whether the files in use would change."""

from collections.abc import Sequence

from resolver.pins.planning import make_plan
from resolver.pins.status import OutdatedReport
from resolver.problems import distinct
from resolver.project import Project
from resolver.sources.origins import Origins


def outdated(project: Project, names: Sequence[str] = (), *, repository: str | None = None) -> OutdatedReport:
    """Writes nothing in the project. A pin that cannot be checked is `unchecked`, with an error among the problems.

    Raises SendlockError if a manifest cannot be read.
    """
    with Origins(project) as origins:
        plan = make_plan(project, origins, names, repository)
    return OutdatedReport(tuple(plan.pins), distinct([*plan.problems, *origins.warnings]))
