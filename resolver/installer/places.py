"""The folders on this machine that an install writes to, found from the table of targets."""

import os
from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

from resolver.files import shown
from resolver.installer.targets import HOMES, KIND_HELD, TARGETS, Form
from resolver.outputs.file_trees import checkout_of
from resolver.project import SKILLS_MANIFEST, Project

if TYPE_CHECKING:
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
        return cls(folder, os.path.join(real, SKILLS_MANIFEST), user or real == os.path.realpath(user_folder()))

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
    def command(self) -> str:
        return "sendlock install" + (f" --agent {self.agent}" if self.agent else "") + (" --user" if self.user else "")

    def places(self, targets: Iterable[str]) -> list[InstallPlace]:
        """Return each folder of these targets once, even where a link gives it two names."""
        found: dict[tuple[str, Form], InstallPlace] = {}
        for target in dict.fromkeys(targets):
            for shelf in TARGETS[target].shelves:
                path = expand_folder(shelf.user if self.user else shelf.project, self.base)
                real = os.path.realpath(path)
                place = found.get((real, shelf.form), InstallPlace(path, real, shelf.form, ()))
                found[real, shelf.form] = place._replace(targets=(*place.targets, target))
        return list(found.values())


def expand_folder(folder: str, base: str) -> str:
    """The absolute path of a folder in the table. Empty for one that exists only where its variable is set."""
    if folder.startswith("{"):
        name, _, rest = folder[1:].partition("}")
        variable, usual = HOMES[name]
        if not (start := os.environ.get(variable) or usual):
            return ""
        return os.path.abspath(os.path.expanduser(start) + rest)
    return os.path.abspath(os.path.join(base, os.path.expanduser(folder)))


def user_folder() -> str:
    """Where the user's own manifest and lock are."""
    return expand_folder("{config}/sendlock", "")


def label_of(path: str) -> str:
    """A path as messages show it: from the working directory, or else from `~`."""
    label, home = shown(os.path.normpath(path)), os.path.expanduser("~").replace(os.sep, "/").rstrip("/")
    return "~" + label.removeprefix(home) if home and label.startswith(f"{home}/") else label
