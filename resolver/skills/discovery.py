"""What was meant by a source that names no skill: a whole repository, a folder of skills, or a misspelt path."""

import posixpath
import stat
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING

from lockfiles.digests import is_commit
from resolver.manifest.allowlist import AllowList
from resolver.manifest.frontmatter import MARKERS
from resolver.manifest.urls import Location
from resolver.manifest.workspace import Workspace
from resolver.problems import Problem, SendlockError, likeliest
from resolver.run import Run
from resolver.skills.sources import Item, SkillSource
from resolver.sources.fetcher import Supply
from resolver.sources.git.objects import Objects
from resolver.sources.git.snapshot import Incomplete, Snapshot
from resolver.sources.origins import Origins
from resolver.sources.trust import ref_of
from resolver.store.receipts import installed_in

if TYPE_CHECKING:
    from resolver.sources.git.remote import Remote


Look = Callable[[Item, Snapshot], list[str] | Problem]


def local_members(pattern: Item, workspace: Workspace) -> list[str]:
    folder = posixpath.dirname(pattern.path)
    copies = installed_in(workspace.path(folder))
    paths = [posixpath.join(folder, name) for name in workspace.names(folder) if name not in copies]
    if pattern.kind != "skill":
        return [path for path in paths if path.endswith(".md")]
    return [path for path in paths if any(workspace.read(f"{path}/{marker}") is not None for marker in MARKERS)]


def look_at_trees(
    sources: Sequence[SkillSource], look: Look, origins: Origins, supply: Supply, allowed: AllowList
) -> list[list[str] | Problem]:
    """What `look` finds for each source at its ref, in the commit's own trees."""
    found: dict[SkillSource, list[str] | Problem] = {}
    unknown: dict[SkillSource, Location] = {}
    for source in sources:
        assert source.location
        unknown[source] = place = source.location
        if commit := place.ref if is_commit(place.ref) else supply.commits.get(ref_of(place)):
            with suppress(Incomplete):
                found[source] = origins.inspect(place, commit, partial(look, source.item))
                del unknown[source]
    questions = [(place, partial(_trees, supply, place)) for place in unknown.values()]
    for (source, place), answer in zip(unknown.items(), origins.ask_all(questions, allowed), strict=True):
        if isinstance(answer, Problem):
            found[source] = answer
            continue
        commit, objects = answer
        supply.commits[ref_of(place)] = commit
        snapshot = origins.reader(place, commit).snapshot
        snapshot.objects.update(objects)
        try:
            found[source] = look(source.item, snapshot)
        except Incomplete:
            found[source] = Problem("unknown-ref", f"the server did not send commit {commit}", hint="check the ref")
    return [found[source] for source in sources]


def _trees(supply: Supply, place: Location, remote: Remote) -> tuple[str, Objects]:
    commit = supply.commit_of(place, remote)
    return commit, remote.trees(commit)


def remote_members(pattern: Item, snapshot: Snapshot) -> list[str] | Problem:
    folder = posixpath.dirname(pattern.path)
    try:
        entries = snapshot.entries(folder)
    except SendlockError as failure:
        return failure.problems[0]
    modes = {posixpath.join(folder, name): entry.mode for name, entry in sorted(entries.items()) if name.isprintable()}
    if pattern.kind != "skill":
        return [path for path, mode in modes.items() if path.endswith(".md") and not stat.S_ISDIR(mode)]
    return [path for path, mode in modes.items() if stat.S_ISDIR(mode) and snapshot.entries(path).keys() & set(MARKERS)]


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
    if not chosen.location:
        inside = item._replace(path=posixpath.normpath(f"{item.path}/*"))
        return None if item.is_pattern else _explain(written, local_members(inside, run.workspace))
    if not run.origins or not run.trust.extends:
        return None
    (skills,) = look_at_trees([chosen], _skills_in_repository, run.origins, run.supply, run.allowed)
    return None if isinstance(skills, Problem) else _explain(written, skills)


def _skills_in_repository(_: Item, snapshot: Snapshot) -> list[str] | Problem:
    """The paths of its skills, nearest to the top first. A skill's own folders are not searched."""
    folders, skills = [""], []
    try:
        for folder in islice(folders, _MOST_FOLDERS_SEARCHED):
            entries = snapshot.entries(folder)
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
