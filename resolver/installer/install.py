"""`install`: the locked skills and subagents, where agent tools read them."""

import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import NamedTuple

from lockfiles.digests import tree_digest
from lockfiles.model import Resource
from resolver.content import MAX_FILE_BYTES, Blob, Content, check_paths
from resolver.files import is_within, read_bytes, walk
from resolver.installer.advice import advise
from resolver.installer.destinations import choose, targets_of
from resolver.installer.ownership import own_receipt, save_checkout_id, with_checkout_id
from resolver.installer.packages import Package, packages_of
from resolver.installer.places import InstallScope, Place, label_of, user_folder
from resolver.installer.plan import Permission, Plan, Step
from resolver.installer.targets import SHARED, TARGETS, unknown_target
from resolver.installer.units import Unit, units_for
from resolver.installer.writing import transaction_for
from resolver.journal import pending_in
from resolver.manifest.workspace import Workspace
from resolver.outputs.file_trees import File, checkout_of
from resolver.outputs.privacy import Exclusions
from resolver.pipeline.context import holding, open_runs, require_current, resolve_all, write
from resolver.problems import Position, Problem, Problems, SendlockError, distinct, error
from resolver.project import SKILLS_MANIFEST, Project
from resolver.request import LockReport
from resolver.skills.discovery import local_members
from resolver.skills.manifest import SkillSet, load_skillset
from resolver.skills.run import SkillsRun
from resolver.skills.sections import edges_from
from resolver.sources.origins import Origins
from resolver.sources.trust import FROZEN, LOCKED
from resolver.store.blobs import Store
from resolver.store.receipts import Receipt


def salvage(resources: Iterable[Resource], store: Store, scope: InstallScope) -> None:
    """Give the store what it lacks. Only bytes that have a locked digest are taken."""
    lacking = {resource.sha256 for resource in resources if not store.blob(resource.sha256)}
    for place in scope.places(TARGETS) if lacking else ():
        receipt = own_receipt(place.real, scope)
        for unit in receipt.units:
            with suppress(OSError, SendlockError):
                for content in _candidates(place.real, unit, receipt, lacking):
                    if content.digest in lacking:
                        lacking.remove(content.digest)
                        store.add(content.blobs())


def _candidates(folder: str, unit: str, receipt: Receipt, lacking: set[str]) -> Iterator[Content]:
    yield from map(Content.of_file, receipt.originals(unit))
    listed = {path.partition("/")[2]: digest for path, digest in receipt.of(unit, "file")}
    if listed.get("") in lacking:
        yield Content.of_file(read_bytes(os.path.join(folder, unit), MAX_FILE_BYTES))
    elif tree_digest(listed) in lacking:
        check_paths(listed)
        paths = {path: os.path.join(folder, unit, path) for path in listed}
        yield Content.of_tree({path: Blob.of(read_bytes(paths[path], MAX_FILE_BYTES)) for path in listed})


MAX_STRICT_FILES = 64
MAX_STRICT_BYTES = 1 << 20

_SIMPLE_PATH = r"(?=.{1,200}$)([\w.][\w.-]*/){0,7}[\w.][\w.-]*"


def check_places(places: Sequence[Place], scope: InstallScope, packages: Sequence[Package]) -> Iterator[Problem]:
    """A cloned repository can hold any link, so a project's folders must really be in it."""
    checkout = os.path.realpath(checkout_of(scope.base))
    first: dict[str, Place] = {}
    for place in places:
        at = Position(place.label())
        if not scope.user and (not is_within(place.real, checkout) or is_within(place.real, f"{checkout}{os.sep}.git")):
            message = f"it leads through a link to {label_of(place.real)}, outside the project"
            yield Problem("symlink", message, at, "remove the link, or install for yourself with --user")
        elif os.path.lexists(place.real) and not os.path.isdir(place.real):
            yield Problem("not-a-folder", "it is not a folder", at, "move it out of the way")
        elif (other := first.setdefault(place.real, place)) is not place:
            message = f"it is the same folder as {other.label()}, which needs other files"
            yield Problem("overlap", message, at, "remove the link, or install for one of the two tools")
        for package in packages:
            if any(is_within(place.real, path) for path in package.inputs):
                message = f"{package.title} would be installed inside itself, at {place.label()}"
                yield Problem("overlap", message, package.at, "move the skill to a folder of its own")


def check_exclusive(places: Sequence[Place], inputs: Collection[str]) -> Iterator[Problem]:
    """`inputs` are the real paths of the project and of its local sources."""
    for place in (place for place in places if place.form == "skill"):
        at = Position(place.label())
        if os.path.islink(place.path):
            message = f"it is a link to {label_of(place.real)}, so --exclusive will not replace it"
            yield Problem("symlink", message, at, "remove the link")
        elif "agents" not in place.targets and any(TARGETS[name].shelves[0] == SHARED for name in place.targets):
            message = "other tools read this folder too, so --exclusive will not replace it for one of them"
            yield Problem("overlap", message, at, "pass `--target agents` to replace it for all")
        for path in sorted(path for path in inputs if is_within(path, place.real)):
            message = f"--exclusive would delete your own files in {label_of(path)}"
            yield Problem("overlap", message, at, "move the project and its sources out of that folder")


def check_strict(packages: Sequence[Package]) -> Iterator[Problem]:
    """Plain text only, and little of it. The limits hold for all skills and subagents together."""
    for package in packages:
        for path, fault in _faults(package):
            hint = "remove the file with a null override, or install without --strict"
            yield Problem("not-strict", f"{package.title}: {path} {fault}", package.at, hint)
    sizes = [len(file.data) for package in packages for file in package.files.values()]
    for total, limit, what in ((len(sizes), MAX_STRICT_FILES, "files"), (sum(sizes), MAX_STRICT_BYTES, "bytes")):
        if total > limit:
            message = f"there are {total:,} {what} to install, and --strict admits {limit:,}"
            yield Problem("limit-exceeded", message, hint="list fewer skills, or install without --strict")


def _faults(package: Package) -> Iterator[tuple[str, str]]:
    for folder in filter(os.path.isdir, package.inputs):
        yield from ((path, "is a link") for path, entry in walk(folder) if entry.is_symlink())
    for path, file in package.files.items():
        if file.executable:
            yield path, "is executable"
        if path and not re.fullmatch(_SIMPLE_PATH, path, re.ASCII):
            yield path, "is not a simple path: up to 8 names of letters, digits, `.`, `-` and `_`"
        try:
            file.data.decode()
        except UnicodeDecodeError:
            yield path or file.label, "is not UTF-8"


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


class Installation(NamedTuple):
    scope: InstallScope
    plans: list[Plan]
    exclusions: list[Exclusions]
    warnings: tuple[Problem, ...]


def plan_installation(
    packages: Sequence[Package], scope: InstallScope, usual: Sequence[str], options: Options, inputs: Sequence[str] = ()
) -> Installation:
    """`usual` are the manifest's targets, and `inputs` more paths to protect. Raises SendlockError."""
    scope = with_checkout_id(scope)
    wanted, extra, abandoned = choose(scope, usual, options.targets or (usual if options.exclusive else ()))
    # A folder for subagents is of no concern while there are none.
    places = [
        place
        for place in (*wanted, *abandoned)
        if place.form == "skill"
        or not all(package.kind == "skill" for package in packages)
        or own_receipt(place.real, scope).rows
    ]
    protected = {os.path.realpath(scope.base), *inputs, *(path for package in packages for path in package.inputs)}
    problems = Problems(check_places(places, scope, packages))
    problems += check_exclusive(wanted, protected) if options.exclusive else ()
    problems += check_strict(packages) if options.strict else ()
    problems.raise_errors()

    layout = {place: units_for(packages, place.form) for place in places if place in wanted}
    permission = Permission(options.force, options.exclusive, options.forced)
    plans = [Plan(place, scope, permission, protected) for place in places]
    for plan in plans:
        plan.make(layout.get(plan.place, ()), is_extra=plan.place in extra)
        problems += plan.problems
    exclusions = [Exclusions(place.real, _copies(units, place)) for place, units in layout.items()]
    problems += (problem for each in exclusions for problem in each.problems)
    problems.raise_errors()
    leaving = {plan.place.real: {os.path.basename(step.path) for step in plan.steps} for plan in plans}
    return Installation(scope, plans, exclusions, (*problems, *advise(packages, layout, scope, leaving)))


def _copies(units: Sequence[Unit], place: Place) -> dict[str, File]:
    return {path: file for unit in units if not unit.is_in_place(place) for path, file in unit.files.items()}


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
    from resolver.installer.agent_skills import composed_packages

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
