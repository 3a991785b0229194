"""What was meant by an entry that names no skill: a whole repository, a folder of skills, or a misspelt path."""

import posixpath
from collections.abc import Sequence

from resolver.problems import Problem, SendlockError, likeliest
from resolver.run import Run
from resolver.skills.discovery import skill_folders
from resolver.skills.folders import commit_folders, local_files
from resolver.skills.sources import SkillSource


def diagnose(written: SkillSource, chosen: SkillSource, failure: Problem | None, run: Run) -> Problem | None:
    """Return a problem that says more than `failure`, which is why `chosen` could not be fetched."""
    if failure and failure.code == "unknown-ref":
        return failure._replace(hint="end the source in @TAG, @BRANCH, @COMMIT, or a range of versions such as @^1.2")
    if written.item.kind != "skill" or (
        failure and failure.code not in ("not-found", "symlink", "limit-exceeded", "unsafe-path")
    ):
        return None
    if chosen.is_local:
        try:
            return _explain(written, skill_folders(local_files(written.everything().item, run.workspace)))
        except SendlockError:
            return None
    if not run.origins or not run.trust.extends:
        return None
    (folder,) = commit_folders([chosen.at_path("**")], run.fetcher)
    return None if isinstance(folder, Problem) else _explain(written, skill_folders(folder.files))


def _explain(written: SkillSource, skills: Sequence[str]) -> Problem | None:
    item, path = written.item, written.item.folder
    if path in skills:
        message, hint = f"{item} is one skill, not a folder of them", f"write {written.at_path(path).spelling}"
        return Problem("not-found", message, hint=hint) if item.is_pattern and not item.is_deep else None
    if below := [skill for skill in skills if skill.startswith(posixpath.join(path, ""))]:
        if item.is_deep or (item.is_pattern and path in map(posixpath.dirname, below)):
            return None  # Its members are all excluded, or listed singly.
        message = f"{item} {'matches no' if item.is_pattern else 'is no'} skill, but there are skills below it"
        return Problem("folder-of-skills", message, hint=f"for all of them, write {written.everything().spelling}")
    by_name = {posixpath.basename(skill): skill for skill in sorted(skills, key=len, reverse=True)}
    if name := not item.is_pattern and likeliest(posixpath.basename(path), by_name):
        hint = f"did you mean {written.at_path(by_name[name]).spelling}?"
        return Problem("not-found", f"there is no skill at {written}", hint=hint)
    return None
