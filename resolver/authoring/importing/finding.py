"""Finding the files of other tools, in a project or in the user's home."""

import os
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from resolver.authoring.importing.apm import read_apm
from resolver.authoring.importing.claude_settings import read_claude_settings
from resolver.authoring.importing.dotagents import read_dotagents
from resolver.authoring.importing.gh_skill import read_gh_skills
from resolver.authoring.importing.installed import holds_only_installs, tool_folders
from resolver.authoring.importing.records import ForeignProject, reading_foreign
from resolver.authoring.importing.skills_lock import read_project_lock, read_user_lock
from resolver.files import is_within
from resolver.installer.places import InstallScope
from resolver.manifest.workspace import Workspace
from resolver.outputs.file_trees import checkout_of
from resolver.problems import Problems
from resolver.project import SKILLS_MANIFEST, Project, user_folder


def find_foreign(project: Project) -> ForeignProject | None:
    """Return what the nearest folder with another tool's files holds. Raises SendlockError."""
    for folder in _folders(project):
        scope = InstallScope.of_manifest(folder, user=project.is_personal)
        found, problems = ForeignProject(scope), Problems()
        for read in _readers(found):
            with problems, reading_foreign():
                read(found)
        problems.raise_errors()
        if not found.is_empty:
            return found
    return None


def _folders(project: Project) -> Iterator[str]:
    if project.is_personal:
        yield user_folder()
        return
    here = os.getcwd()
    top = project.skills_dir or checkout_of(project.fullsend_dir or here)
    # A fullsend directory that was named is taken alone, so the sendlock.yaml beside it is not this command's.
    if project.skills_dir or not os.path.exists(os.path.join(top, SKILLS_MANIFEST)):
        below = (str(folder) for folder in (Path(here), *Path(here).parents) if is_within(str(folder), top))
        yield from dict.fromkeys([*below, top])


def _readers(found: ForeignProject) -> list[Callable[[ForeignProject], None]]:
    scope, workspace = found.scope, Workspace(found.folder)
    places = [place for place in tool_folders(scope) if holds_only_installs(place, scope)]
    own = (
        (read_user_lock, partial(read_dotagents, folder=".agents/"))
        if scope.user
        else (read_project_lock, read_apm, read_dotagents)
    )
    return [
        *(partial(read, workspace) for read in own),
        partial(read_gh_skills, places),
        read_claude_settings,
    ]
