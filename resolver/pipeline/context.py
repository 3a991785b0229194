"""The context that every command works in: it holds folders, reaches origins, and opens, resolves and writes runs."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import cached_property, reduce
from itertools import chain
from typing import TYPE_CHECKING, Any

from lockfiles import fullsend, native
from resolver.content import Content
from resolver.files import is_within, parents_of, shown
from resolver.manifest.policy import Enforcement, Policy
from resolver.manifest.workspace import Workspace
from resolver.pipeline.admission import resolve_and_admit
from resolver.problems import Position, Problem, Problems, SendlockError, distinct, error
from resolver.project import ManifestKind, Project, distinct_projects, may_have_policy
from resolver.request import LockReport, Request
from resolver.run import Run
from resolver.sources.origins import Origins
from resolver.sources.trust import LOCKED, Trust
from resolver.transaction import FileData, Notify, Transaction, held_folders, holding_folders

if TYPE_CHECKING:
    from resolver.agents.run import AgentsRun
    from resolver.policy.loading import PolicyFiles
    from resolver.policy.rules import Inspector
    from resolver.skills.run import SkillsRun

_EVERYTHING = Request()
_innermost: ContextVar[Context | None] = ContextVar("context", default=None)


class Runs:
    """The opened runs of a command. Iterating gives all of them, and the two lists give each kind with its type."""

    def __init__(self) -> None:
        self.agents: list[AgentsRun] = []
        self.skills: list[SkillsRun] = []

    def __iter__(self) -> Iterator[Run]:
        return chain(self.agents, self.skills)

    def share_out(self, request: Request) -> None:
        """Give each run the names that it knows, and drop a run with none. The first run reports the unknown names."""
        runs = list(self)
        unknown = [name for name in request.names if not any(run.knows(name) for run in runs)]
        for run in runs:
            names = [name for name in request.names if run.knows(name) or (name in unknown and run is runs[0])]
            run.request = request._replace(names=tuple(names))
        self.agents = [run for run in self.agents if run.request.names]
        self.skills = [run for run in self.skills if run.request.names]


class Context:
    """One command's work on one or more projects. The store and the network settings are those of the first.

    Entering it keeps other sendlock processes out of the manifests' folders, or out of `hold` if that is given.
    `only` limits it to one kind of manifest. `fetches=False` gives its runs no store and no network.
    `enforcement` says which breaches of the policy fail `resolve`. A command that only reports passes None.

    A context that is entered inside another with the same settings joins it, and shares all that it has fetched. So a
    loop inside `Context(project, hold=())` can run any command on many projects, each with its own hold and errors.
    """

    def __init__(
        self,
        project: Project,
        *others: Project,
        only: ManifestKind | None = None,
        hold: Iterable[str] | None = None,
        fetches: bool = True,
        enforcement: Enforcement | None = "all",
    ) -> None:
        self.project = project if fetches else project._replace(offline=True)
        self.projects = distinct_projects(project, *others) if others else [project]
        self.warnings: tuple[Problem, ...] = ()
        """What the origins and the store warned of. It is set when the context ends."""
        self._only = only
        self._enforcement = enforcement
        self._policy_files: list[PolicyFiles] = []
        self._fetches = fetches
        self._folders = [folder for _, folder in self._manifests(only)] if hold is None else list(hold)
        self._hold, self._exits = ExitStack(), ExitStack()
        self._outer = _innermost.get()

    def __enter__(self) -> Context:
        self._exits.enter_context(self._hold)
        if self._folders:
            self._hold.enter_context(_holding(self._folders, self.project.notify))
        self._exits.callback(_innermost.reset, _innermost.set(self))
        return self

    def __exit__(self, *raised: Any) -> None:
        self._exits.__exit__(*raised)

    @cached_property
    def origins(self) -> Origins:
        """The store, the bundles and the network, which are opened on first use."""
        if self._outer and _settings(self._outer.project) == _settings(self.project):
            origins = self._outer.origins
        else:
            origins = Origins(self.project)
            self._exits.callback(origins.close)
        self._exits.push(self._settle)
        return origins

    def _settle(self, kind: object, raised: BaseException | None, traceback: object) -> None:
        if isinstance(raised, KeyboardInterrupt):
            return
        self.origins.flush()
        self.warnings, lacking = self.origins.take_problems(
            raised.problems if isinstance(raised, SendlockError) else ()
        )
        if isinstance(raised, SendlockError):
            # A bundle that could not be used may well be the cause.
            raised.problems = distinct([*self.warnings, *raised.problems, *lacking])

    def release(self) -> None:
        """Let other sendlock processes into the folders before the context ends."""
        self._hold.close()

    def open(
        self,
        trust: Trust,
        request: Request = _EVERYTHING,
        edits: Mapping[str, bytes] = {},
        *,
        only: ManifestKind | None = None,
    ) -> Runs:
        """Open a run for each manifest that the request concerns. Raises SendlockError if any is unreadable.

        `edits` holds new bytes by absolute path, which the runs read in place of the disk.
        """
        runs, problems = self.open_readable(trust, request, edits, only=only)
        problems.raise_errors()
        return runs

    def open_readable(
        self,
        trust: Trust,
        request: Request = _EVERYTHING,
        edits: Mapping[str, bytes] = {},
        *,
        only: ManifestKind | None = None,
    ) -> tuple[Runs, Problems]:
        """Open the manifests that can be read, and return them with the errors of the others."""
        runs, problems = Runs(), Problems()
        for kind, folder in self._manifests(only or self._only):
            with problems:
                if kind == "agents":
                    runs.agents.append(self.open_agents(trust, request, edits, folder=folder))
                else:
                    runs.skills.append(self.open_skills(trust, request, edits, folder=folder))
        if request.names:
            # A name may belong to the manifest that could not be read.
            runs = Runs() if problems else runs
            runs.share_out(request)
        return runs, problems

    def open_agents(
        self, trust: Trust, request: Request = _EVERYTHING, edits: Mapping[str, bytes] = {}, *, folder: str = ""
    ) -> AgentsRun:
        """Open the run of a `.fullsend` directory, by default the first project's."""
        from resolver.agents.run import AgentsRun, refuse_strays

        refuse_strays(folder := folder or self.project.require_fullsend_dir())
        return self._open(AgentsRun, folder, trust, request, edits)

    def open_skills(
        self, trust: Trust, request: Request = _EVERYTHING, edits: Mapping[str, bytes] = {}, *, folder: str
    ) -> SkillsRun:
        """Open the run of the `sendlock.yaml` in `folder`, which may be the user's own or not yet written."""
        from resolver.skills.run import SkillsRun

        return self._open(SkillsRun, folder, trust, request, edits)

    def _open[R: Run](
        self, kind: type[R], folder: str, trust: Trust, request: Request, edits: Mapping[str, bytes]
    ) -> R:
        inside = {os.path.relpath(path, folder).replace(os.sep, "/"): data for path, data in edits.items()}
        return kind(Workspace(folder, inside), self.origins if self._fetches else None, trust, request)

    def _manifests(self, only: ManifestKind | None) -> list[tuple[ManifestKind, str]]:
        return [manifest for project in self.projects for manifest in project.manifests(only).items()]

    def resolve(self, *runs: Run) -> None:
        """Resolve the runs, and check their commits and their policies. Raises SendlockError with all problems."""
        problems = Problems()
        for run in runs:
            with problems:
                inspector = self._inspector(run) if self._enforcement or run.trust.extends else None
                resolve_and_admit(run, inspector.policy if inspector else Policy())
                if not run.problems.failed:
                    run.problems += self._breaches(inspector)
            problems += run.problems
        problems.raise_errors()

    def resolve_leniently(self, run: Run) -> Problems:
        """Resolve a run as far as it goes, and return what breaks its policy. Its other problems stay with it."""
        problems, inspector = Problems(), None
        with problems:
            inspector = self._inspector(run)
        run.resolve()
        with problems:
            problems += self._breaches(inspector)
        return problems

    def policy_files(self, workspace: Workspace) -> PolicyFiles:
        """Return a reader for the policies of the manifest in `workspace`."""
        from resolver.policy.loading import PolicyFiles

        self._policy_files.append(PolicyFiles(workspace, self.origins, self.project.policies))
        return self._policy_files[-1]

    def policy_contents(self) -> list[tuple[str, Content]]:
        """Return what the policies took from outside the project, by URL. With it they can be enforced offline."""
        return [each for files in self._policy_files for each in files.carried]

    def _inspector(self, run: Run) -> Inspector | None:
        if not may_have_policy(self.project, run.workspace.folder):
            return None
        from resolver.policy.enforcement import prepared

        return prepared(run, self.policy_files(run.workspace))

    def _breaches(self, inspector: Inspector | None) -> Iterator[Problem]:
        if inspector and self._enforcement:
            from resolver.policy.enforcement import enforce

            yield from enforce(inspector, self._enforcement)

    def enforce_all(self, run: Run) -> None:
        """Raise SendlockError for any breach or missing review in a resolved run, whatever `enforcement` is."""
        if inspector := self._inspector(run):
            from resolver.policy.enforcement import enforce

            Problems(enforce(inspector, "all")).raise_errors()

    def resolve_current(self, *runs: Run) -> None:
        """Resolve the runs, and also raise SendlockError if a lock does not follow from its manifests."""
        self.resolve(*runs)
        Problems(problem for run in runs for problem in run.staleness()).raise_errors()

    def resolve_edits(self, edits: Mapping[str, bytes], *, only: ManifestKind | None = None) -> list[Run]:
        """Work out the locks that follow from `edits`. A `.fullsend` directory that has no lock does not get one.

        Its policy holds all the same, since fullsend runs what the manifests name.
        """
        runs, unlocked, problems = list[Run](), list[Run](), Problems()
        for kind, folder in self._manifests(only or self._only):
            keeps_lock = kind == "skills" or is_locked(folder)
            if keeps_lock or may_have_policy(self.project, folder):
                open_run = self.open_skills if kind == "skills" else self.open_agents
                with problems:
                    run = open_run(LOCKED, Request(incremental=True), edits, folder=folder)
                    (runs if keeps_lock else unlocked).append(run)
        problems.raise_errors()
        self.resolve(*runs, *unlocked)
        return runs

    def write(
        self, runs: Sequence[Run], edits: Mapping[str, bytes | None] = {}, transaction: Transaction | None = None
    ) -> LockReport:
        """Fill the caches, then write the locks, the edits and whatever `transaction` holds, together or not at all."""
        transaction = transaction or Transaction()
        locks = {run.workspace.path(name): data for run in runs for name, data in run.files().items()}
        changes: dict[str, FileData | None] = {**locks, **edits}
        for path, data in changes.items():
            transaction.guard(path)
            if data is None:
                transaction.delete(_destination(path, is_lock=path in locks))
            else:
                transaction.write(_destination(path, is_lock=path in locks), data)
        cached = sum(run.fill() for run in runs)
        report = self.preview(runs, edits, transaction)
        transaction.commit()
        for run in runs:
            run.remember()
        return report._replace(cached=cached)

    def preview(
        self, runs: Sequence[Run], edits: Mapping[str, bytes | None] = {}, transaction: Transaction | None = None
    ) -> LockReport:
        """Report what `write` would do. What the runs commit beside their locks is only added to `transaction`."""
        paths = [*edits, *(run.workspace.path(name) for run in runs for name in run.files())]
        paths += (path for run in runs for path in run.stage(transaction or Transaction()))
        report = LockReport(0, 0, written=tuple(map(shown, paths)), warnings=tuple(self._check_configs(edits)))
        return reduce(LockReport.plus, (run.report() for run in runs), report)

    def _check_configs(self, edits: Mapping[str, bytes | None]) -> Iterator[Problem]:
        for workspace in (Workspace(each.fullsend_dir) for each in self.projects if each.fullsend_dir and edits):
            from resolver.agents.managed_config import check_managed_edit

            yield from check_managed_edit(workspace, edits)


def load_policy(workspace: Workspace) -> Policy:
    """Return the rules for the manifest in `workspace`, under the context that is open. Raises SendlockError."""
    context = _innermost.get()
    assert context
    return context.policy_files(workspace).policy() if may_have_policy(context.project, workspace.folder) else Policy()


def is_locked(fullsend_dir: str) -> bool:
    return any(os.path.exists(os.path.join(fullsend_dir, name)) for name in (native.FILE_NAME, fullsend.FILE_NAME))


def _settings(project: Project) -> tuple[str, bool, tuple[str, ...]]:
    return project.cache_dir, project.offline, project.cache_from


@contextmanager
def _holding(folders: Iterable[str], notify: Notify) -> Iterator[None]:
    """Hold the folders, and explain a disk that refuses a write. Holds do not nest."""
    try:
        with holding_folders(folders, notify):
            yield
    except OSError as failure:
        at = Position(shown(os.fsdecode(failure.filename))) if isinstance(failure.filename, str) else None
        hint = "check the free space and the permissions, then run the command again"
        raise error("disk", f"cannot write: {failure.strerror or failure}", at, hint=hint) from None


def _destination(path: str, *, is_lock: bool) -> str:
    """The real path of the file to write. Raises SendlockError if the user cannot have meant it.

    In a git checkout a link must lead to a file of that checkout. Elsewhere, as in a folder of dotfiles, it must lead
    to an existing file or keep its name. A lock's link must also lead to a file that is named like a lock.
    """
    real = os.path.realpath(path)
    folder = next(parent for parent in parents_of(path) if os.path.realpath(parent) in held_folders())
    real_folder = os.path.realpath(folder)
    if real == os.path.normpath(os.path.join(real_folder, os.path.relpath(path, folder))):
        return real
    root = next((each for each in (real_folder, *parents_of(real_folder)) if os.path.exists(f"{each}/.git")), None)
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
