"""The one pin that `agent update` moves, and where it goes."""

import re
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from resolver.manifest.urls import Location, is_url, locate
from resolver.manifest.versions import abbreviates
from resolver.pins.ceiling import Ceiling
from resolver.pins.contents import PinRequest, Used, differences, read_all
from resolver.pins.following import Course, Standing, course_along, head_of, left_behind, revision_of, tags_at
from resolver.pins.inventory import Agents
from resolver.pins.locating import accepted_form, foreign_commits
from resolver.pins.rewriting import Rewrite
from resolver.pins.sites import COMMIT_SEGMENT, Site, harness_sites, registration_site
from resolver.pins.status import PinStatus, Revision, could_not_check
from resolver.pins.survey import locked_commits, url_at
from resolver.pipeline.context import load_policy
from resolver.problems import Problem, SendlockError, error
from resolver.sources.origins import Origins
from resolver.sources.trust import ref_of

if TYPE_CHECKING:
    from resolver.sources.git.remote import Remote


class OwnMove(NamedTuple):
    pin: PinStatus
    rewrite: Rewrite
    notes: tuple[Problem, ...]


def move_own_pin(origins: Origins, agents: Agents, name: str, commit: str | None) -> OwnMove:
    """Work out the move of the agent's own pin to `commit`, or along its branch. Raises SendlockError."""
    site = _own_pin(agents, name)
    if not is_url(site.written):
        raise error("invalid-url", "this is not an https URL", site.at, hint="start it with https://, with no user@")
    ceiling = Ceiling(agents.workspace, origins, [] if commit else [site])
    if failure := ceiling.failures([site]).get(site):
        raise SendlockError(failure)
    if at := site.location:
        agents.allowed.require(_url(site, at.ref), site.at)
        locked = locked_commits(agents.workspace, [site]).get(ref_of(at), "")
        cutoff = load_policy(agents.workspace).cutoff
        standing = Standing(at.repository, at.ref, locked, site.ref, ceiling.tag_for(site), cutoff)
        (course,) = origins.ask_all([(at, partial(_course, standing, at, commit))], agents.allowed)
        if isinstance(course, Problem) and not commit:
            raise SendlockError(could_not_check(site.repository, course, site.at))
    if not at or isinstance(course, Problem):
        course = _course_without_refs(site, commit)
    current, target = course.current, course.target
    if course.status == "diverged":
        hint = f"to move it all the same, run `sendlock agent update {name} {target.commit}`"
        raise SendlockError(left_behind(course, site)._replace(hint=hint, severity="error"))
    urls = [_url(site, end.commit) for end in (target, current) if end.commit]
    for url in urls:
        agents.allowed.require(url, site.at)
    requests = [PinRequest(url, "harness", site.digest) for url in urls]
    used = read_all(origins, agents.allowed, requests)
    new, *old = (used[request] for request in requests)
    if not isinstance(new, Used):
        raise SendlockError(new._replace(at=new.at or site.at))
    if refused := foreign_commits(origins, {site: locate(urls[0])}, agents.allowed, load_policy(agents.workspace)):
        raise SendlockError(refused[site]._replace(at=site.at))
    text = f"{urls[0]}#sha256={new.digest}"
    pin = site.status("current" if text == site.written else "outdated", current, target)
    pin = pin._replace(changes=differences(old[0] if old else None, new))
    # A commit is about to replace the branch in the URL, so the branch is recorded beside it.
    ref = current.name if current.is_branch and not site.ref and current.name == target.name else None
    rewrite = Rewrite(site, text, target, current.commit, course.old_tags, ref)
    return OwnMove(pin, rewrite, tuple(ceiling.explain({site: course})))


def _own_pin(agents: Agents, name: str) -> Site:
    entry = next((entry for entry in agents.config.agents if entry.name.lower() == name.lower()), None)
    if entry and (site := registration_site(entry)):
        return site
    own = entry.name if entry and entry.source else agents.roster.find(name)
    if own is None and entry is None:
        raise error("unknown-agent", f'agent "{name}" not found in config', hint="`sendlock agent list` names them")
    hint = f"`sendlock pin {name} --to REF` registers a built-in agent by URL"
    if own:
        source = entry.source if entry and entry.source else agents.roster.sources[own]
        for site in harness_sites(agents.workspace, {own: source}, follow_bases=False):
            if site.kind == "harness":
                return site
        hint = f"`sendlock update {name}` moves any other pins that it has"
    message = f'agent "{name}" is a local path — nothing to update'
    raise error("nothing-to-update", message, entry.at if entry else None, hint=hint)


def _course(standing: Standing, place: Location, commit: str | None, remote: Remote) -> Course:
    refs, written = remote.refs(), standing.written
    tip = remote.find(written) or ""
    followed = standing.recorded or (written if tip and not abbreviates(written, tip) else "HEAD")
    current = revision_of(written, standing.locked or tip, refs, place)
    if commit or not current.commit:
        target = revision_of(commit, commit, refs, place) if commit else head_of(followed, refs, place)
        course = Course("outdated", current, target)
    else:
        course = course_along(followed, current, standing, place, remote)
    return course._replace(current=current, old_tags=tags_at(current.commit, refs))


def _course_without_refs(site: Site, commit: str | None) -> Course:
    """Return the old and the new commit without names, for when the repository's refs cannot be listed."""
    old = re.search(COMMIT_SEGMENT, site.written)
    if not commit or not (old or site.location):
        hint = "give the commit after the agent's name" if old else "`sendlock hash URL` prints the pin to write"
        raise error(
            "no-repository", "a URL outside a git forge needs a commit SHA, in it and given", site.at, hint=hint
        )
    return Course("outdated", Revision(old[0].lower() if old else ""), Revision(commit))


def _url(site: Site, ref: str) -> str:
    if site.location and site.location.host == "github.com":
        return accepted_form(site.location._replace(ref=ref), is_tree=False).url
    return url_at(site, ref)
