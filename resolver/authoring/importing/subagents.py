"""Importing the subagents that apm and dotagents have installed.

A subagent takes no overrides, so one whose copy was edited is named and left alone.
"""

import os
import posixpath
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from resolver.authoring.importing.gh_skill import split_frontmatter
from resolver.authoring.importing.records import ForeignSkill
from resolver.content import MAX_FILE_BYTES
from resolver.files import read_bytes
from resolver.installer.places import InstallPlace, InstallScope, label_of
from resolver.manifest.frontmatter import is_usable_name, parse_frontmatter
from resolver.problems import Problem, SendlockError, error
from resolver.skills.browsing import Browser
from resolver.skills.sources import DEFAULT_BRANCH, SkillSource
from resolver.sources.git.lineage import Lineage
from resolver.sources.origins import Origins
from resolver.store.receipts import installed_in

if TYPE_CHECKING:
    from resolver.sources.git.remote import Remote


class FoundSubagent(NamedTuple):
    name: str
    source: SkillSource
    """The source as the manifest is to have it."""
    commit: str
    copies: dict[str, InstallPlace]
    """The place of each unedited copy, by the copy's path."""


def find_subagent(
    subagent: ForeignSkill, top: SkillSource, scope: InstallScope, browser: Browser, origins: Origins
) -> FoundSubagent:
    """Find the subagent in the repository or local folder `top`, at its recorded commit. Raises SendlockError."""
    path = top.item.path if top.is_local else subagent.path
    is_file = path.endswith(".md")
    exact = top.at_version(subagent.commit or subagent.ref)
    offer = browser.offer_of(exact.at_path(posixpath.dirname(path) if is_file else path), subagent=True)
    path = path if is_file else offer.require(subagent.name).item.path
    if path not in offer.files.paths or (original := offer.files.read([path]).get(path)) is None:
        failures = offer.remote.failures if offer.remote else ()
        raise SendlockError(*failures or [Problem("not-found", f"{offer.top} has no {path}", hint="correct the path")])
    copies = dict(_copies(subagent.name, scope))
    for copy in (copy for copy in copies if not _adds_nothing(read_bytes(copy, MAX_FILE_BYTES), original)):
        command = offer.command("--skill", subagent.name, "--force")
        hint = f"list your file under `subagents:`, or replace it with `{command}`"
        raise error("edited", f"{label_of(copy)} differs from its source", hint=hint)
    commit, ref = offer.remote.commit if offer.remote else "", subagent.ref
    if top.location and subagent.commit:
        (follows,) = origins.ask_all([(top.location, partial(_leads_to, ref, commit))], browser.allowed(top))
        if isinstance(follows, Problem):
            raise SendlockError(follows)
        ref = ref if follows else commit
    source = top.at_version(ref).at_path(path, "subagent")
    return FoundSubagent(
        parse_frontmatter(original, path).installed_name(source.item.folder_name), source, commit, copies
    )


def _copies(name: str, scope: InstallScope) -> Iterator[tuple[str, InstallPlace]]:
    for place in scope.existing_places() if is_usable_name(name) else ():
        path = os.path.join(place.real, f"{name}.md")
        if place.form in ("claude", "opencode") and os.path.isfile(path):
            yield from [(path, place)] if f"{name}.md" not in installed_in(place.real) else []


def _adds_nothing(copy: bytes, original: bytes) -> bool:
    """Whether the copy has the original's instructions, and no setting but those that a conversion writes."""
    if copy == original:
        return True
    (own, own_body), (theirs, their_body) = (
        split_frontmatter(data.replace(b"\r\n", b"\n"), "the subagent") for data in (copy, original)
    )
    settings = {key: value.plain() for key, value in theirs.mapping().items()}
    return own_body.strip() == their_body.strip() and all(
        settings.get(key) == value.plain() or key == "name" or (key, value.plain()) == ("mode", "subagent")
        for key, value in own.mapping().items()
    )


def _leads_to(ref: str, commit: str, remote: Remote) -> bool:
    """Whether an entry that follows the ref may be locked at the commit."""
    tip = remote.find(ref := ref or DEFAULT_BRANCH)
    return tip == commit or bool(tip and remote.may_move(ref) and Lineage(remote, commit, [tip]).descends(tip, commit))
