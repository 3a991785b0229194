"""`install`: the locked skills and subagents, where agent tools read them."""

import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from resolver.graph.skills import edges_from
from resolver.installing.choosing import targets_of
from resolver.installing.installation import Installation, Options, plan_installation
from resolver.installing.ownership import save_checkout_id
from resolver.installing.packages import Package, packages_of
from resolver.installing.places import InstallScope, user_folder
from resolver.installing.plan import Step
from resolver.installing.salvage import salvage
from resolver.installing.targets import TARGETS, unknown_target
from resolver.installing.writing import transaction_for
from resolver.journal import pending_in
from resolver.manifest.skillset import SkillSet, load_skillset
from resolver.manifest.workspace import Workspace
from resolver.pipeline.patterns import local_members
from resolver.pipeline.request import LockReport
from resolver.pipeline.skills import SkillsRun
from resolver.pipeline.stages import holding, open_runs, require_current, resolve_all, write
from resolver.problems import Problem, Problems, distinct, error
from resolver.project import SKILLS_MANIFEST, Project
from resolver.sources.origins import Origins
from resolver.sources.trust import FROZEN, LOCKED


class InstallReport(NamedTuple):
    skills: tuple[str, ...]
    subagents: tuple[str, ...]
    steps: tuple[Step, ...]
    """One for each skill or subagent in each folder."""
    lock: LockReport
    warnings: tuple[Problem, ...]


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
    options = Options(checked_targets(targets), frozen, dry_run, force, exclusive, strict, remove)
    if exclusive and (remove or not user):
        raise error("usage", "--exclusive needs --user, and takes no --remove", hint="see `sendlock install --help`")
    if agent is not None:
        return _install_agent(project, agent, forge, user, options)
    if forge:
        raise error("usage", "--forge needs --agent", hint="name the agent, or drop --forge")
    folder = project.skills_dir or (user_folder() if user else "")
    has_manifest = bool(folder) and os.path.isfile(os.path.join(folder, SKILLS_MANIFEST))
    if exclusive and not has_manifest:
        hint = "run it in the project; to empty the folder, write a sendlock.yaml that says `skills: []`"
        raise error("no-project", "--exclusive needs a sendlock.yaml, and there is none here or above", hint=hint)
    if not project.skills_dir and not has_manifest:
        hint = f"start one with `sendlock skills add{' --user' if user else ''} SOURCE`, or pass --agent NAME"
        raise error("no-project", "there is no sendlock.yaml here or above", hint=hint)
    scope = InstallScope.of_manifest(folder, user=user)
    with holding_scope(project, scope):
        return install_manifest(project, scope, options)


def checked_targets(targets: Sequence[str]) -> tuple[str, ...]:
    names = (targets,) if isinstance(targets, str) else tuple(targets)
    Problems(filter(None, map(unknown_target, names))).raise_errors()
    return names


@contextmanager
def holding_scope(project: Project, scope: InstallScope) -> Iterator[None]:
    """All projects share the user's folders, so those are held through the home folder."""
    folders = [scope.base, *([os.path.expanduser("~")] if scope.user else [])]
    folders += [project.require_fullsend_dir()] if scope.agent else []
    # An install from a read-only project keeps its journal in a tool's folder.
    folders += [journal.folder for journal in pending_in([place.real for place in scope.places(TARGETS)])]
    with holding(*(project._replace(fullsend_dir=None, skills_dir=path) for path in filter(os.path.isdir, folders))):
        yield


def install_manifest(
    project: Project, scope: InstallScope, options: Options, edits: Mapping[str, bytes] = {}
) -> InstallReport:
    """Call it inside `holding_scope`. `edits`, the lock and the installed files are written together or not at all."""
    if options.remove:
        return _finish([], _plan_beside_manifest([], scope, options), options)
    project = project._replace(fullsend_dir=None, skills_dir=scope.base)
    with Origins(project) as origins:
        (run,) = open_runs(project, origins, FROZEN if options.frozen else LOCKED, edits=edits)
        assert isinstance(run, SkillsRun)
        usual = _usual(run.manifest, options)
        salvage(run.pins.resources.values(), origins.store, scope)
        if options.frozen:
            run.prefetch()
        resolve_all([run])
        if options.frozen:
            require_current([run])
        packages = packages_of(run)
        if options.forced:
            options = options._replace(forced={*options.forced, *_needed_by(options.forced, run)})
        report = _finish(packages, plan_installation(packages, scope, usual, options), options, run, edits)
    return report._replace(warnings=distinct([*run.problems, *origins.warnings, *report.warnings]))


def _install_agent(project: Project, name: str, forge: str | None, user: bool, options: Options) -> InstallReport:
    from resolver.installing.composed import composed_packages

    scope = InstallScope.of_agent(project, name, user=user)._replace(forge=forge or "")
    with holding_scope(project, scope):
        packages, notes = ([], []) if options.remove else composed_packages(project, name, forge, frozen=options.frozen)
        report = _finish(packages, _plan_beside_manifest(packages, scope, options), options)
    return report._replace(warnings=(*notes, *report.warnings))


def _plan_beside_manifest(packages: Sequence[Package], scope: InstallScope, options: Options) -> Installation:
    """The manifest is not installed, but it names the targets, and its local files must survive."""
    workspace = Workspace(scope.base)
    manifest = load_skillset(workspace)
    names = [value.value for entry in manifest.entries for value in entry.overrides.values() if value.value]
    for item in (entry.source.item for entry in manifest.entries if not entry.source.location):
        names += local_members(item, workspace) if item.is_pattern else [item.path]
    inputs = [os.path.realpath(workspace.path(name)) for name in names]
    return plan_installation(packages, scope, _usual(manifest, options), options, inputs)


def _needed_by(sources: Collection[str], run: SkillsRun) -> Iterator[str]:
    for root in run.skills.values():
        if root.entry and str(root.entry.source.item) in sources:
            yield from (str(skill.source.item) for *_, skill in edges_from(root, run.skills))


def _usual(manifest: SkillSet, options: Options) -> Sequence[str]:
    if options.exclusive and not options.targets and not manifest.targets:
        raise error("usage", "--exclusive does not guess whose skills to replace", hint="name the tool with --target")
    return targets_of(manifest)


def _finish(
    packages: Sequence[Package],
    installation: Installation,
    options: Options,
    run: SkillsRun | None = None,
    edits: Mapping[str, bytes] = {},
) -> InstallReport:
    locked = run.report() if run else LockReport(0, 0)
    if not options.dry_run:
        save_checkout_id(installation.scope)
        for exclusions in installation.exclusions:
            exclusions.save()
        transaction = transaction_for(installation.plans)
        if run and not options.frozen:
            locked = write([run], edits, transaction)
        else:
            transaction.commit()
    return InstallReport(
        tuple(sorted(package.name for package in packages if package.kind == "skill")),
        tuple(sorted(package.name for package in packages if package.kind != "skill")),
        tuple(step for plan in installation.plans for step in plan.steps),
        locked._replace(warnings=()),
        installation.warnings,
    )
