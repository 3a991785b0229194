"""The entry of `install`: its arguments, and the shortcut for an unchanged project. It must stay cheap to import."""

import os
from collections.abc import Sequence

from resolver.installer.report import InstallReport, Step
from resolver.installer.targets import HOMES, TARGETS
from resolver.project import Project, as_names, may_have_policy
from resolver.request import LockReport
from resolver.store.stamp import Stamp, Stamped


def install(
    project: Project,
    targets: Sequence[str] = (),
    *,
    user: bool = False,
    frozen: bool = False,
    dry_run: bool = False,
    force: bool = False,
    exclusive: bool = False,
    strict: bool = False,
    remove: bool = False,
    agent: str | None = None,
    forge: str | None = None,
) -> InstallReport:
    """Lock `sendlock.yaml` if need be, and bring the tools' folders in step with it.

    `frozen` fails rather than change the lock. `force` replaces and deletes files that are not ours, within the
    folders of our skills. `exclusive` takes over each target's whole folder of user skills. `strict` admits only a
    little plain text. `remove` takes out what was installed. With `agent`, the skills are those of a fullsend agent on
    the platform `forge`. Raises SendlockError, and then has changed nothing.
    """
    is_routine = agent is None and not (dry_run or force or exclusive or remove or forge)
    # What a project has put in the user's folders also depends on where its other checkouts are.
    is_routine &= project.is_personal or not user
    stamp = _stamp(project, (as_names(targets), frozen, strict)) if is_routine else None
    if stamp and (stamped := stamp.load()):
        return _unchanged(stamped)

    from resolver.installer.install import Options, install_project

    options = Options(targets, frozen, dry_run, force, exclusive, strict, remove)
    return install_project(project, options, stamp, user=user, agent=agent, forge=forge)


def _stamp(project: Project, request: object) -> Stamp | None:
    if not project.skills_dir or may_have_policy(project, project.skills_dir):
        return None
    variables = [variable for variable, _ in (*HOMES.values(), *(target.dropped_by for target in TARGETS.values()))]
    surroundings = os.getcwd(), os.path.expanduser("~"), [os.environ.get(name) for name in variables if name]
    blobs = os.path.join(project.cache_dir, "blobs")
    return Stamp(project.cache_dir, project.skills_dir, blobs, (request, surroundings), command="install")


def details_of(report: InstallReport) -> object:
    """Return what a stamp must keep of a report, so that `_unchanged` can give it again."""
    return report.skills, report.subagents, report.plugins, [(step.path, step.targets) for step in report.steps]


def _unchanged(stamped: Stamped) -> InstallReport:
    skills, subagents, plugins, copies = stamped.details
    steps = tuple(Step("unchanged", path, tuple(targets)) for path, targets in copies)
    locked = LockReport(stamped.sections, stamped.resources)
    return InstallReport(
        tuple(skills), tuple(subagents), steps, locked, tuple(stamped.problems), plugins=tuple(plugins)
    )
