"""The folders on this machine that an install writes to, found from the table of targets."""

import os
import shlex
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from resolver.files import is_within, shown
from resolver.installer.targets import (
    DEFAULT_TARGETS,
    HOMES,
    KIND_HELD,
    MAIN_TARGETS,
    TARGETS,
    Form,
    Shelf,
    Target,
    is_folder_target,
    main_name,
    target_named,
    unknown_target,
)
from resolver.outputs.file_trees import checkout_of
from resolver.problems import Problem, Problems
from resolver.project import SKILLS_MANIFEST, Project, as_names, is_user_folder

if TYPE_CHECKING:
    from resolver.skills.manifest import SkillSet
    from resolver.skills.sources import ItemKind


class InstallPlace(NamedTuple):
    """A folder that `install` writes to."""

    path: str
    """The absolute path, as the tool names it."""
    real: str
    form: Form
    targets: tuple[str, ...]

    @property
    def kind(self) -> ItemKind:
        return KIND_HELD[self.form]

    def label(self, name: str = "") -> str:
        return label_of(os.path.join(self.path, name))


class InstallScope(NamedTuple):
    """Who installs, and whether into the project's folders or the user's."""

    base: str
    """The project's folder."""
    owner: str
    """The path of the manifest, or of a fullsend directory followed by an agent's name."""
    user: bool
    agent: str = ""
    forge: str = ""
    """The platform that the agent's skills are composed for."""
    checkout_id: str = ""
    """Set while installing into the user's folders from a git checkout."""

    @classmethod
    def of_manifest(cls, folder: str, *, user: bool) -> InstallScope:
        """Return the scope of a manifest. The user's own has no project, so it installs into the user's folders."""
        real = os.path.realpath(folder)
        return cls(folder, os.path.join(real, SKILLS_MANIFEST), user or is_user_folder(real))

    @classmethod
    def of_agent(cls, project: Project, name: str, *, user: bool) -> InstallScope:
        folder = project.require_fullsend_dir()
        owner = os.path.join(os.path.realpath(folder), name.lower())
        return cls(project.skills_dir or checkout_of(folder), owner, user, name)

    @property
    def home(self) -> str:
        """The real path of the manifest's folder, or of the fullsend directory."""
        return os.path.dirname(self.owner)

    @property
    def is_personal(self) -> bool:
        """Whether the manifest is the user's own, and no project's."""
        return is_user_folder(self.home)

    @property
    def command(self) -> str:
        if self.is_personal:
            return "sendlock install --personal"
        return "sendlock install" + (f" --agent {self.agent}" if self.agent else "") + (" --user" if self.user else "")

    def targets_of(self, manifest: SkillSet) -> Sequence[str]:
        """Return the manifest's targets, or the default ones. Raises SendlockError.

        Anyone may have written a project's manifest, so its folders lie in the project, and `user` leaves them out.
        """
        problems, names = Problems(), []
        for name, at in ((target.value, target.at) for target in manifest.targets):
            if problem := unknown_target(name, at):
                problems.append(problem)
            elif not is_folder_target(name) or self.is_personal:
                names.append(main_name(name))
            elif not is_within(self.places([name])[0].path, checkout_of(self.base)):
                hint = f"drop it here, and run `sendlock install --target {shlex.quote(name)}`"
                problems.append(Problem("outside-directory", f"the target {name} lies outside the project", at, hint))
            elif not self.user:
                names.append(name)
        problems.raise_errors()
        return names or DEFAULT_TARGETS

    def places(self, targets: Iterable[str]) -> list[InstallPlace]:
        """Return each folder of these targets once, even where a link gives it two names."""
        found: dict[tuple[str, Form], InstallPlace] = {}
        for target in dict.fromkeys(targets):
            for shelf in target_named(target).shelves:
                if not (folder := self._folder_of(shelf)):
                    continue
                path = expand_folder(folder, self.base)
                real = os.path.realpath(path)
                place = found.get((real, shelf.form), InstallPlace(path, real, shelf.form, ()))
                found[real, shelf.form] = place._replace(targets=(*place.targets, target))
        return list(found.values())

    def known_folders(self) -> dict[str, list[str]]:
        """Return the paths that each tool in the table would install to, with no look at the disk."""
        named = {name: [self._folder_of(shelf) for shelf in target.shelves] for name, target in TARGETS.items()}
        return {name: [expand_folder(each, self.base) for each in folders if each] for name, folders in named.items()}

    def existing_places(self) -> list[InstallPlace]:
        """Return the folders of each tool that has one on the disk. Only those can hold an earlier install."""
        return self.places(name for name, paths in self.known_folders().items() if any(map(os.path.exists, paths)))

    def _folder_of(self, shelf: Shelf) -> str:
        return shelf.user if self.user else shelf.project


def expand_folder(folder: str, base: str) -> str:
    """The absolute path of a folder in the table. Empty for one that exists only where its variable is set."""
    if folder.startswith("{"):
        name, _, rest = folder[1:].partition("}")
        variable, usual = HOMES[name]
        if not (start := os.environ.get(variable) or usual):
            return ""
        return os.path.abspath(os.path.expanduser(start) + rest)
    return os.path.abspath(os.path.join(base, os.path.expanduser(folder)))


def user_has(target: Target) -> bool:
    """Whether the tool has run under this account."""
    return bool(target.home) and os.path.isdir(expand_folder(target.home, ""))


def targets_for_every_tool() -> list[str]:
    """Return the default targets, and those of the user's tools that read none of their folders."""
    served = {TARGETS[name].shelves[0].project for name in DEFAULT_TARGETS}

    def is_missed(name: str, target: Target) -> bool:
        shelf = target.shelves[0]
        home = os.path.dirname(expand_folder(shelf.user, "")) if shelf.user and name not in MAIN_TARGETS else ""
        return shelf.project not in served and os.path.isdir(home)

    return [*DEFAULT_TARGETS, *(name for name, target in TARGETS.items() if is_missed(name, target))]


def checked_targets(given: Sequence[str], base: str = "") -> tuple[str, ...]:
    """Return the targets of a command line. A folder becomes absolute, or starts at `base` if it lies there.

    Raises SendlockError.
    """

    def spelling(name: str) -> str:
        if not is_folder_target(name):
            return main_name(name)
        path = os.path.abspath(os.path.expanduser(name))
        is_inside = base and is_within(path, checkout_of(base))
        return (os.path.join(".", os.path.relpath(path, base)) if is_inside else path).replace(os.sep, "/")

    Problems(filter(None, map(unknown_target, as_names(given)))).raise_errors()
    return tuple(map(spelling, as_names(given)))


def label_of(path: str) -> str:
    """A path as messages show it: from the working directory, or else from `~`."""
    label, home = shown(os.path.normpath(path)), os.path.expanduser("~").replace(os.sep, "/").rstrip("/")
    return "~" + label.removeprefix(home) if home and label.startswith(f"{home}/") else label
