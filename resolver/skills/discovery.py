"""What was meant by a source that names no skill: a whole repository, a folder of skills, or a misspelt path."""

import posixpath
import stat
from collections.abc import Sequence
from itertools import islice

from resolver.manifest.frontmatter import MARKERS
from resolver.manifest.workspace import Workspace
from resolver.problems import Problem, SendlockError, likeliest
from resolver.run import Run
from resolver.skills.sources import Item, SkillSource
from resolver.sources.interface import Listing
from resolver.store.receipts import installed_in


def local_members(pattern: Item, workspace: Workspace) -> list[str]:
    folder = posixpath.dirname(pattern.path)
    copies = installed_in(workspace.path(folder))
    paths = [posixpath.join(folder, name) for name in workspace.names(folder) if name not in copies]
    if pattern.kind != "skill":
        return [path for path in paths if path.endswith(".md")]
    return [path for path in paths if any(workspace.read(f"{path}/{marker}") is not None for marker in MARKERS)]


def remote_members(pattern: Item, listing: Listing) -> list[str] | Problem:
    folder = posixpath.dirname(pattern.path)
    try:
        entries = listing.entries(folder)
    except SendlockError as failure:
        return failure.problems[0]
    modes = {posixpath.join(folder, name): entry.mode for name, entry in sorted(entries.items()) if name.isprintable()}
    if pattern.kind != "skill":
        return [path for path, mode in modes.items() if path.endswith(".md") and not stat.S_ISDIR(mode)]
    return [path for path, mode in modes.items() if stat.S_ISDIR(mode) and listing.entries(path).keys() & set(MARKERS)]


_MOST_FOLDERS_SEARCHED = 20_000


def diagnose(written: SkillSource, chosen: SkillSource, failure: Problem | None, run: Run) -> Problem | None:
    """`failure` is why `chosen` could not be fetched. The details of a `folder-of-skills` are the sources to write."""
    item = written.item
    if failure and failure.code == "unknown-ref":
        return failure._replace(hint="end the source in @TAG, @BRANCH, @COMMIT, or a range of versions such as @^1.2")
    if item.kind != "skill" or (
        failure and failure.code not in ("not-found", "symlink", "limit-exceeded", "unsafe-path")
    ):
        return None
    if chosen.is_local:
        inside = item._replace(path=posixpath.normpath(f"{item.path}/*"))
        return None if item.is_pattern else _explain(written, local_members(inside, run.workspace))
    if not run.origins or not run.trust.extends:
        return None
    (skills,) = run.supply.list_trees([(chosen.address, _skills_in_repository)])
    return None if isinstance(skills, Problem) else _explain(written, skills)


def _skills_in_repository(listing: Listing) -> list[str] | Problem:
    """The paths of its skills, nearest to the top first. A skill's own folders are not searched."""
    folders, skills = [""], []
    try:
        for folder in islice(folders, _MOST_FOLDERS_SEARCHED):
            entries = listing.entries(folder)
            if is_skill := bool(entries.keys() & set(MARKERS)):
                skills.append(folder)
            if not (is_skill and folder) and len(folders) < _MOST_FOLDERS_SEARCHED:
                names = (name for name, entry in entries.items() if stat.S_ISDIR(entry.mode) and name.isprintable())
                folders += (posixpath.join(folder, name) for name in sorted(names))
    except SendlockError as failure:
        return failure.problems[0]
    return skills


def _explain(written: SkillSource, skills: Sequence[str]) -> Problem | None:
    item = written.item
    path = posixpath.dirname(item.path) if item.is_pattern else item.path

    def spelt(path: str) -> str:
        return str(written._replace(item=item._replace(path=path)))

    if path in skills:
        hint = f"write {spelt(path)}"
        return (
            Problem("not-found", f"{item} is one skill, not a folder of them", hint=hint) if item.is_pattern else None
        )
    inside = posixpath.join("" if path == "." else path, "")
    if folders := list(dict.fromkeys(posixpath.dirname(skill) for skill in skills if skill.startswith(inside))):
        if item.is_pattern and path in folders:
            return None  # Its members are all listed singly.
        # Beside the customary folder, the rest are templates and fixtures.
        folders = [f"{inside}skills"] if f"{inside}skills" in folders else folders
        sources = tuple(spelt(posixpath.join(folder, "*")) for folder in folders)
        message = f"{item} {'matches no' if item.is_pattern else 'is no'} skill, but there are skills below it"
        hint = (
            f"write {'that' if len(sources) == 1 else 'one or more of those'}, with a name for the * to take just one"
        )
        return Problem("folder-of-skills", message, hint=hint, details=sources)
    by_name = {posixpath.basename(skill): skill for skill in reversed(skills)}
    if name := not item.is_pattern and likeliest(posixpath.basename(path), by_name):
        return Problem("not-found", f"there is no skill at {written}", hint=f"did you mean {spelt(by_name[name])}?")
    return None
