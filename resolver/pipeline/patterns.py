"""Which skills or subagents a source that ends in `*` stands for."""

import posixpath
import stat
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

from lockfiles.digests import is_commit
from resolver.manifest.allowlist import AllowList
from resolver.manifest.skill import MARKERS
from resolver.manifest.skill_sources import Item, SkillSource
from resolver.manifest.urls import Location
from resolver.manifest.workspace import Workspace
from resolver.problems import Problem, SendlockError
from resolver.sources.git.objects import Objects
from resolver.sources.git.snapshot import Incomplete, Snapshot
from resolver.sources.origins import Origins
from resolver.sources.supply import Supply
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
