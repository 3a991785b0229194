"""The work of `install`: the locked skills and subagents, where agent tools read them."""

import os
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from lockfiles import native
from lockfiles.digests import tree_digest
from lockfiles.model import Resource
from resolver.content import MAX_FILE_BYTES, Blob, Content, check_paths
from resolver.files import read_bytes
from resolver.installer.copies import Copy
from resolver.installer.entry import details_of
from resolver.installer.folder_targets import record_folders
from resolver.installer.footprint import footprint
from resolver.installer.kinds import copies_for, packages_of
from resolver.installer.ownership import choose_places, own_receipt, save_checkout_id, with_checkout_id
from resolver.installer.packages import Package
from resolver.installer.places import InstallPlace, InstallScope, checked_targets
from resolver.installer.plan import Permission, Plan
from resolver.installer.preflight import (
    advise,
    check_exclusive,
    check_places,
    check_strict,
    check_user_folders,
    warn_of_hidden_text,
)
from resolver.installer.report import InstallReport
from resolver.installer.targets import is_folder_target
from resolver.journal import pending_in
from resolver.manifest.policy import Enforcement
from resolver.manifest.workspace import Workspace
from resolver.outputs.file_trees import File
from resolver.outputs.privacy import Exclusions
from resolver.pipeline.context import Context
from resolver.pipeline.stamping import leave_stamp
from resolver.problems import Problem, Problems, SendlockError, distinct, error
from resolver.project import SKILLS_MANIFEST, Project, no_personal_manifest, user_folder
from resolver.request import LockReport
from resolver.skills.folders import local_members
from resolver.skills.manifest import SkillSet, load_skillset
from resolver.skills.run import SkillsRun
from resolver.skills.sections import edges_from
from resolver.sources.trust import FROZEN, LOCKED
from resolver.store.blobs import Store
from resolver.store.installed import FOLDER, last_installed, record_of
from resolver.store.receipts import Receipt
from resolver.store.stamp import Stamp
from resolver.transaction import Transaction


class Options(NamedTuple):
    targets: Sequence[str] = ()
    frozen: bool = False
    dry_run: bool = False
    force: bool = False
    exclusive: bool = False
    strict: bool = False
    remove: bool = False
    forced: Collection[str] | None = None
    """The sources that `force` is limited to."""
    adopted: Collection[str] = ()
    """The paths of another tool's copies and links, which become ours."""
    check: Callable[[SkillsRun, Sequence[Package], Sequence[Package]], Iterable[Problem]] | None = None
    """Judges the packages of those sources, given all the packages, before anything is written."""
    enforcement: Enforcement = "all"
    """How the policy is enforced if the install writes no skill."""


class Installation(NamedTuple):
    scope: InstallScope
    layout: dict[InstallPlace, list[Copy]]
    plans: list[Plan]
    exclusions: list[Exclusions]
    warnings: tuple[Problem, ...]

    @property
    def writes_content(self) -> bool:
        """Whether a tool would read anything new. A copy that only takes the place of a link brings nothing."""
        writes = ((plan.place.real, path, body) for plan in self.plans for path, (body, _) in plan.writes.items())
        try:
            return any(
                read_bytes(os.path.join(folder, path), MAX_FILE_BYTES)
                != (body.data if isinstance(body, Blob) else body)
                for folder, path, body in writes
            )
        except OSError:
            return True


def install_project(
    project: Project, options: Options, stamp: Stamp | None, *, user: bool, agent: str | None, forge: str | None
) -> InstallReport:
    """Do the work of `install`, and leave the `stamp` that lets the next one skip it."""
    options = options._replace(targets=checked_targets(options.targets))
    if project.is_personal and not project.skills_dir:
        raise no_personal_manifest()
    user = user or project.is_personal
    if options.exclusive and (options.remove or not user):
        raise error("usage", "--exclusive needs --user, and takes no --remove", hint="see `sendlock install --help`")
    if agent is not None:
        return _install_agent(project, agent, forge, user, options)
    if forge:
        raise error("usage", "--forge needs --agent", hint="name the agent, or drop --forge")
    folder = project.skills_dir or (user_folder() if user else "")
    has_manifest = bool(folder) and os.path.isfile(os.path.join(folder, SKILLS_MANIFEST))
    if options.exclusive and not has_manifest:
        hint = "run it in the project; to empty the folder, write a sendlock.yaml that says `skills: []`"
        raise error("no-project", "--exclusive needs a sendlock.yaml, and there is none here or above", hint=hint)
    if not project.skills_dir and not has_manifest:
        hint = f"start one with `sendlock skills add{' --user' if user else ''} SOURCE`, or pass --agent NAME"
        raise error("no-project", "there is no sendlock.yaml here or above", hint=hint)
    scope = InstallScope.of_manifest(folder, user=user)
    with holding_scope(project, scope):
        return install_manifest(project, scope, options, stamp=stamp)


def holding_scope(project: Project, scope: InstallScope, *others: str) -> Context:
    """Return a context that holds the scope's folders. The home folder stands for the user's, which all share."""
    folders = [scope.base, *others, *([os.path.expanduser("~")] if scope.user else [])]
    folders += [project.require_fullsend_dir()] if scope.agent else []
    # An install from a read-only project keeps its journal in a tool's folder.
    folders += [journal.folder for journal in pending_in([place.real for place in scope.existing_places()])]
    return Context(project, hold=filter(os.path.isdir, folders))


def install_manifest(
    project: Project, scope: InstallScope, options: Options, edits: Mapping[str, bytes] = {}, stamp: Stamp | None = None
) -> InstallReport:
    """Write `edits`, the lock and the installed files together or not at all. The caller is in `holding_scope`."""
    with Context(project, hold=(), enforcement=options.enforcement) as context:
        if options.remove:
            return _finish(context, [], _plan_beside_manifest([], scope, options), options)
        run = context.open_skills(FROZEN if options.frozen else LOCKED, edits=edits, folder=scope.base)
        usual = _usual(run.manifest, scope, options)
        _restock(run.pins.resources.values(), context.origins.store, scope)
        if options.frozen:
            run.prefetch()
            context.resolve_current(run)
        else:
            context.resolve(run)
        packages = packages_of(run)
        if options.forced:
            options = options._replace(forced={*options.forced, *_needed_by(options.forced, run)})
        brought = tuple(package for package in packages if package.source in (options.forced or ()))
        findings = Problems(options.check(run, brought, packages) if options.check else ())
        findings.raise_errors()
        installation = _plan(packages, scope, usual, options)
        if options.enforcement != "all" and installation.writes_content:
            context.enforce_all(run)
        report = _finish(context, packages, installation, options, run, edits)
    report = report._replace(
        brought=brought, warnings=distinct([*run.problems, *context.warnings, *findings, *report.warnings])
    )
    if stamp and not context.warnings and _would_recur(report):
        with suppress(OSError, SendlockError):
            if watched := footprint(scope, installation.layout):
                leave_stamp(stamp, run, report.warnings, watched, details_of(report))
    return report


def _would_recur(report: InstallReport) -> bool:
    """Whether the next install would report the same, with each step unchanged. A change may have its own warnings."""
    actions = {step.action for step in report.steps}
    has_changed = bool(report.lock.written or actions - {"unchanged"})
    return "removed" not in actions and not (has_changed and report.warnings)


def plan_install(run: SkillsRun, scope: InstallScope, options: Options) -> Installation:
    """Plan the install of a resolved run, for a command that writes more with it. Raises SendlockError."""
    return _plan(packages_of(run), scope, _usual(run.manifest, scope, options), options)


def transaction_for(installation: Installation, options: Options, run: SkillsRun | None) -> Transaction:
    """Prepare the tools' folders, and return the transaction that fills them."""
    save_checkout_id(installation.scope)
    if run:
        record_folders(installation.scope, installation.scope.targets_of(run.manifest))
    for exclusions in installation.exclusions:
        exclusions.save()
    transaction = Transaction()
    for plan in installation.plans:
        plan.add_to(transaction)
    if installation.scope.is_personal:
        _record(transaction, installation.scope, run, options)
    return transaction


def _install_agent(project: Project, name: str, forge: str | None, user: bool, options: Options) -> InstallReport:
    from resolver.installer.agent_skills import composed_packages

    scope = InstallScope.of_agent(project, name, user=user)._replace(forge=forge or "")
    with holding_scope(project, scope) as context:
        packages, notes = ([], []) if options.remove else composed_packages(context, name, forge, frozen=options.frozen)
        report = _finish(context, packages, _plan_beside_manifest(packages, scope, options), options)
    return report._replace(warnings=(*context.warnings, *notes, *report.warnings))


def _plan(
    packages: Sequence[Package], scope: InstallScope, usual: Sequence[str], options: Options, inputs: Sequence[str] = ()
) -> Installation:
    """Plan each folder. `usual` are the manifest's targets, and `inputs` are more paths to protect."""
    scope = with_checkout_id(scope)
    chosen = choose_places(scope, usual, options.targets or (usual if options.exclusive else ()))
    # A folder for skills is always planned, and any other only if it has or had something to hold.
    kinds = {"skill", *(package.kind for package in packages)}
    places = [p for p in (*chosen.wanted, *chosen.abandoned) if p.kind in kinds or own_receipt(p.real, scope).rows]
    protected = {os.path.realpath(scope.base), *inputs, *(path for package in packages for path in package.inputs)}
    problems = Problems(check_places(places, scope, packages))
    problems += check_user_folders(options.targets or usual) if scope.user else ()
    problems += check_exclusive(chosen.wanted, protected) if options.exclusive else ()
    problems += check_strict(packages) if options.strict else ()
    problems.raise_errors()

    layout = {place: copies_for(packages, place) for place in places if place in chosen.wanted}
    permission = Permission(options.force, options.exclusive, options.forced, options.adopted)
    plans = [Plan(place, scope, permission, protected) for place in places]
    for plan in plans:
        plan.make(layout.get(plan.place, ()), is_extra=plan.place in chosen.extra)
        problems += plan.problems
    exclusions = []
    for plan in (plan for plan in plans if plan.place in layout):
        exclusions.append(Exclusions(plan.place.real, _files_written(layout[plan.place], plan.place)))
        plan.after = plan.after.with_private(exclusions[-1].hidden)
    problems += (problem for each in exclusions for problem in each.problems)
    problems.raise_errors()
    leaving = {plan.place.real: {os.path.basename(step.path) for step in plan.steps} for plan in plans}
    written = {
        copy.package.title: copy.package
        for plan in plans
        for copy in layout.get(plan.place, ())
        if not plan.writes.keys().isdisjoint(copy.files)
    }
    problems += warn_of_hidden_text(written.values())
    return Installation(scope, layout, plans, exclusions, (*problems, *advise(packages, layout, scope, leaving)))


def _files_written(copies: Sequence[Copy], place: InstallPlace) -> dict[str, File]:
    return {path: file for copy in copies if not copy.is_in_place(place) for path, file in copy.files.items()}


def _plan_beside_manifest(packages: Sequence[Package], scope: InstallScope, options: Options) -> Installation:
    """The manifest is not installed, but it names the targets, and its local files must survive."""
    workspace = Workspace(scope.base)
    manifest = load_skillset(workspace)
    names = [value.value for entry in manifest.entries for value in entry.overrides.values() if value.value]
    for item in (entry.source.item for entry in manifest.entries if entry.source.is_local):
        names += local_members(item, workspace) if item.is_pattern else [item.path]
    inputs = [os.path.realpath(workspace.path(name)) for name in names]
    return _plan(packages, scope, _usual(manifest, scope, options), options, inputs)


def _needed_by(sources: Collection[str], run: SkillsRun) -> Iterator[str]:
    for root in run.skills.values():
        if root.entry and str(root.entry.source.item) in sources:
            yield from (str(skill.source.item) for *_, skill in edges_from(root, run.skills))


def _usual(manifest: SkillSet, scope: InstallScope, options: Options) -> Sequence[str]:
    names_tool = any(not is_folder_target(name.value) for name in manifest.targets)
    if options.exclusive and not options.targets and not names_tool:
        raise error("usage", "--exclusive does not guess whose skills to replace", hint="name the tool with --target")
    return scope.targets_of(manifest)


def _finish(
    context: Context,
    packages: Sequence[Package],
    installation: Installation,
    options: Options,
    run: SkillsRun | None = None,
    edits: Mapping[str, bytes] = {},
) -> InstallReport:
    locked = run.report() if run else LockReport(0, 0)
    if not options.dry_run:
        transaction = transaction_for(installation, options, run)
        if run and not options.frozen:
            locked = context.write([run], edits, transaction)
        else:
            transaction.commit()
    return InstallReport(
        tuple(sorted(package.name for package in packages if package.kind == "skill")),
        tuple(sorted(package.name for package in packages if package.kind == "subagent")),
        tuple(step for plan in installation.plans for step in plan.steps),
        locked._replace(warnings=()),
        installation.warnings,
        plugins=tuple(sorted(package.name for package in packages if package.kind == "plugin")),
    )


def _record(transaction: Transaction, scope: InstallScope, run: SkillsRun | None, options: Options) -> None:
    """Note what the personal manifest has installed. After `--target`, other tools still have the older versions."""
    if options.targets and last_installed(scope.base):
        return
    if not run:
        transaction.delete(os.path.join(scope.base, FOLDER))
        return
    for path, data in record_of(run.workspace, native.dumps(run.after)).items():
        transaction.write(path, data, 0o600)


def _restock(resources: Iterable[Resource], store: Store, scope: InstallScope) -> None:
    """Give the store what it lacks from the installed copies. Only bytes that have a locked digest are taken."""
    lacking = {resource.sha256 for resource in resources if not store.blob(resource.sha256)}
    for place in scope.existing_places() if lacking else ():
        receipt = own_receipt(place.real, scope)
        for entry in receipt.entries:
            with suppress(OSError, SendlockError):
                for content in _candidates(place.real, entry, receipt, lacking):
                    if content.digest in lacking:
                        lacking.remove(content.digest)
                        store.add(content.blobs())


def _candidates(folder: str, entry: str, receipt: Receipt, lacking: set[str]) -> Iterator[Content]:
    yield from map(Content.of_file, receipt.originals(entry))
    listed = {path.partition("/")[2]: digest for path, digest in receipt.of(entry, "file")}
    if listed.get("") in lacking:
        yield Content.of_file(read_bytes(os.path.join(folder, entry), MAX_FILE_BYTES))
    elif tree_digest(listed) in lacking:
        check_paths(listed)
        paths = {path: os.path.join(folder, entry, path) for path in listed}
        yield Content.of_tree({path: Blob.of(read_bytes(paths[path], MAX_FILE_BYTES)) for path in listed})
