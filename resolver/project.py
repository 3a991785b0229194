"""Where a project's manifests are, and the settings that every command shares."""

import os
import sys
from collections.abc import Callable, Iterable, Sequence
from typing import Literal, NamedTuple

from resolver.problems import Problem, SendlockError, error


def as_names(given: Iterable[str]) -> tuple[str, ...]:
    """Return the names as a tuple. A bare string is one name, and not a sequence of letters."""
    return (given,) if isinstance(given, str) else tuple(given)


FULLSEND_DIR = ".fullsend"
SKILLS_MANIFEST = "sendlock.yaml"
POLICY_FILE = "sendlock-policy.yaml"

PathArgument = str | os.PathLike[str]
ManifestKind = Literal["agents", "skills"]


class Project(NamedTuple):
    """A project's folders, as absolute paths, and its settings. `Project.find` builds one."""

    fullsend_dir: str | None
    skills_dir: str | None
    """The folder that holds `sendlock.yaml`."""
    cache_dir: str
    offline: bool = False
    cache_from: tuple[str, ...] = ()
    progress: Callable[[int, int], None] | None = None
    """A callback that is told how many resources have arrived, and of how many, while the network is in use."""
    notify: Callable[[Problem], None] | None = None
    """A callback for a problem that cannot wait for the result, such as a wait for another command."""
    is_personal: bool = False
    """Whether the user's own manifest stands in for the project's. Until that exists, `skills_dir` is None."""
    policies: tuple[str, ...] = ()
    """The paths or pinned URLs of policies that apply besides the project's own, outermost first."""

    @classmethod
    def find(
        cls,
        start: PathArgument = ".",
        *,
        fullsend_dir: PathArgument | None = None,
        personal: bool = False,
        cache_dir: PathArgument | None = None,
        offline: bool = False,
        cache_from: PathArgument | Sequence[PathArgument] = (),
        policy: PathArgument | Sequence[PathArgument] = (),
        progress: Callable[[int, int], None] | None = None,
        notify: Callable[[Problem], None] | None = None,
    ) -> Project:
        """Find the nearest `.fullsend` and `sendlock.yaml` at or above `start`, within one git checkout.

        A given `fullsend_dir` is taken alone, and so with `personal` is the user's own `sendlock.yaml`.
        """
        folders: tuple[str | None, str | None]
        if personal:
            if fullsend_dir is not None:
                raise error("usage", "your own skills have no fullsend directory", hint="drop --fullsend-dir")
            folders = None, user_folder() if os.path.isfile(os.path.join(user_folder(), SKILLS_MANIFEST)) else None
        elif fullsend_dir is None:
            skills_manifest = _nearest(start, SKILLS_MANIFEST, os.path.isfile)
            folders = _nearest(start, FULLSEND_DIR, os.path.isdir), skills_manifest and os.path.dirname(skills_manifest)
        elif os.path.isdir(fullsend_dir):
            folders = os.path.abspath(fullsend_dir), None
        else:
            hint = "run `fullsend github setup` first, or correct --fullsend-dir"
            raise error("no-project", f"fullsend dir {os.fspath(fullsend_dir)} does not exist", hint=hint)
        # No shell expands the `~` in a CI job's variables, or in `--cache-dir=~/store`.
        store = os.path.expanduser(cache_dir or os.environ.get("SENDLOCK_CACHE_DIR") or _default_store())
        sources = tuple(map(os.path.expanduser, _sources(cache_from)))
        return cls(*folders, os.path.abspath(store), offline, sources, progress, notify, personal, _policies(policy))

    def folders(self) -> list[str]:
        """Return the folders that hold the manifests and their locks. Raises SendlockError if there is none."""
        return list(self.manifests().values())

    def manifests(self, only: ManifestKind | None = None) -> dict[ManifestKind, str]:
        """Return the folder of each manifest, or of `only` that kind. Raises SendlockError if there is none."""
        if only == "agents":
            return {only: self.require_fullsend_dir()}
        both: dict[ManifestKind, str | None] = {"agents": self.fullsend_dir, "skills": self.skills_dir}
        if found := {kind: folder for kind, folder in both.items() if folder and only in (None, kind)}:
            return found
        if self.is_personal:
            raise no_personal_manifest()
        hint = "pass --fullsend-dir, or start a sendlock.yaml with `sendlock skills add SOURCE`"
        raise error("no-project", "there is no .fullsend directory or sendlock.yaml here or above", hint=hint)

    def require_fullsend_dir(self) -> str:
        if self.fullsend_dir is None:
            raise error("no-project", "there is no .fullsend directory here or above", hint="pass --fullsend-dir")
        return self.fullsend_dir


def user_folder() -> str:
    """Return the folder of the user's own manifest and lock."""
    return os.path.abspath(os.path.expanduser(os.environ.get("XDG_CONFIG_HOME") or "~/.config") + "/sendlock")


def is_user_folder(folder: str | None) -> bool:
    return folder is not None and os.path.realpath(folder) == os.path.realpath(user_folder())


def no_personal_manifest() -> SendlockError:
    hint = "start one with `sendlock skills add --user SOURCE`"
    return error("no-project", f"you have no sendlock.yaml of your own in {user_folder()}", hint=hint)


def distinct_projects(*projects: Project) -> list[Project]:
    """Return each project once, by whichever path it was named."""
    return list({tuple(map(os.path.realpath, each.folders())): each for each in projects}.values())


def _sources(given: PathArgument | Sequence[PathArgument]) -> tuple[str, ...]:
    listed = [given] if isinstance(given, str | os.PathLike) else given
    if names := tuple(os.fspath(name) for name in listed if name):
        return names
    # One on each line is how a list is written in the YAML of a CI job.
    return tuple(filter(None, map(str.strip, os.environ.get("SENDLOCK_CACHE_FROM", "").replace("\n", ",").split(","))))


def _policies(given: PathArgument | Sequence[PathArgument]) -> tuple[str, ...]:
    """The environment's policy comes first, and no argument replaces it."""
    names = [os.fspath(name) for name in ([given] if isinstance(given, str | os.PathLike) else given)]
    if "" in names:
        raise error("usage", "--policy is empty", hint="give a path or a pinned URL")
    named = filter(None, [os.environ.get("SENDLOCK_POLICY"), *names])
    return tuple(name if "://" in name else os.path.abspath(os.path.expanduser(name)) for name in named)


def may_have_policy(project: Project, folder: str) -> bool:
    """Whether a policy is named, or lies in or above `folder`. It is quick, so that only a policy has a cost."""
    while not os.path.lexists(os.path.join(folder, POLICY_FILE)):
        if folder == (folder := os.path.dirname(folder)):
            return bool(project.policies)
    return True


def _nearest(start: PathArgument, name: str, exists: Callable[[str], bool]) -> str | None:
    folder = os.path.abspath(start)
    while not exists(path := os.path.join(folder, name)):
        if os.path.exists(os.path.join(folder, ".git")) or os.path.dirname(folder) == folder:
            # An organisation keeps its config in a repository that is itself named `.fullsend`.
            return folder if os.path.basename(folder) == name and exists(folder) else None
        folder = os.path.dirname(folder)
    return path


def _default_store() -> str:
    """Return the store's usual folder. Importing platformdirs would take as long as checking an unchanged lock."""
    usual = {"win32": os.environ.get("LOCALAPPDATA", "~"), "darwin": "~/Library/Caches"}.get(sys.platform, "~/.cache")
    return os.path.join(os.environ.get("XDG_CACHE_HOME") or usual, "sendlock")
