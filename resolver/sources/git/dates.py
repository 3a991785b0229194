"""The dates of commits, as their committers wrote them. Git's protocol gives no date that a publisher cannot set."""

import re
from collections.abc import Mapping
from typing import TYPE_CHECKING

from resolver.sources.git.objects import Objects

if TYPE_CHECKING:
    from resolver.sources.git.remote import Remote


def committed_at(objects: Objects, commit: str) -> int | None:
    """Return a commit's date in seconds since 1970, or None if `objects` lacks it."""
    if (found := objects.get(commit)) and found.type == b"tag":
        return committed_at(objects, "".join(found.links(b"object")))
    match = found and re.search(rb"(?m)^committer .*> ([0-9]{1,11}) \S+$", found.data.partition(b"\n\n")[0])
    return int(match[1]) if match else None


def is_old_enough(objects: Objects, commit: str, cutoff: int) -> bool:
    return (date := committed_at(objects, commit)) is not None and date <= cutoff


def old_enough_tags(tags: Mapping[str, str], cutoff: int | None, remote: Remote) -> Mapping[str, str]:
    """Return the tags whose commits date from `cutoff` or before, or all if there is no cutoff."""
    if cutoff is None:
        return tags
    objects = remote.commits(tags.values())
    return {tag: commit for tag, commit in tags.items() if is_old_enough(objects, commit, cutoff)}


def old_enough_commit(tip: str, current: str, cutoff: int | None, remote: Remote) -> str:
    """Go back from a branch's tip by first parents to a commit that is old enough, but not behind `current`.

    With no `current` and no such commit, the tip is returned, for the policy to refuse.
    """
    if cutoff is None or tip == current or is_old_enough(remote.commits([tip]), tip, cutoff):
        return tip
    history, commit = remote.history([tip], without=filter(None, [current])), tip
    while commit != current and commit in history:
        if is_old_enough(history, commit, cutoff):
            return commit
        commit = next(iter(history[commit].links(b"parent")), "")
    return current or tip
