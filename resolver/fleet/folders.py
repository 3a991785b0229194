"""Finding the projects below a folder."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path

from resolver.project import FULLSEND_DIR, POLICY_FILE, SKILLS_MANIFEST, Project

_NOT_SEARCHED = ("node_modules", "__pycache__")


def is_searched(name: str) -> bool:
    """Whether a folder of this name may hold projects. Hidden folders hold installed skills, caches and worktrees."""
    return not name.startswith(".") and name not in _NOT_SEARCHED


def projects_below(top: str, settings: Project, unreadable: Callable[[OSError], None]) -> Iterator[tuple[str, Project]]:
    """Yield each project's folder and the project, in order. No link is followed, but `.fullsend` may be one."""
    if os.path.basename(top) == FULLSEND_DIR:
        # An organisation keeps its config in a repository that is itself named `.fullsend`.
        yield top, settings._replace(fullsend_dir=top, skills_dir=None)
        return
    seen: set[str] = set()
    for folder, folders, files in os.walk(top, onerror=unreadable):
        agents = os.path.join(folder, FULLSEND_DIR) if FULLSEND_DIR in folders else None
        if agents:
            real = os.path.realpath(agents)
            agents = None if real in seen else agents
            seen.add(real)
        if (skills := folder if SKILLS_MANIFEST in files else None) or agents:
            yield folder, settings._replace(fullsend_dir=agents, skills_dir=skills)
        folders[:] = sorted(name for name in folders if is_searched(name) or _is_hidden_clone(folder, name))


def with_outer_policies(project: Project, folder: str, top: str) -> Project:
    """Add the policies from `top` down to the project that lie outside its checkout, where it would not look."""
    above = (str(parent) for parent in reversed(Path(folder).parents) if parent.is_relative_to(top))
    if not (paths := [path for each in above if os.path.lexists(path := os.path.join(each, POLICY_FILE))]):
        return project
    from resolver.manifest.workspace import Workspace
    from resolver.policy.loading import policies_in_checkout

    own = policies_in_checkout(Workspace(project.folders()[0]))
    return project._replace(policies=(*project.policies, *(path for path in paths if path not in own)))


def _is_hidden_clone(folder: str, name: str) -> bool:
    return name != FULLSEND_DIR and os.path.isdir(os.path.join(folder, name, ".git"))
