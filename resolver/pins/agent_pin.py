"""The one pin that `agent update` moves, and where fullsend's rules send it."""

import re
from functools import partial
from typing import TYPE_CHECKING

from resolver.manifest.urls import is_url, locate
from resolver.manifest.versions import abbreviates
from resolver.pins.contents import PinRequest, Used, differences, read_all
from resolver.pins.following import head_of, revision_of, tags_at
from resolver.pins.inventory import Agents
from resolver.pins.locating import accepted_form, foreign_commits
from resolver.pins.rewriting import Rewrite
from resolver.pins.sites import COMMIT_SEGMENT, Site, harness_sites, registration_site
from resolver.pins.status import PinStatus, Revision, could_not_check
from resolver.pins.survey import url_at
from resolver.pipeline.context import load_policy
from resolver.problems import Problem, SendlockError, error
from resolver.sources.origins import Origins

if TYPE_CHECKING:
    from resolver.sources.git.remote import Remote


def move_own_pin(origins: Origins, agents: Agents, name: str, commit: str | None) -> tuple[PinStatus, Rewrite]:
    """Work out the move of the agent's own pin to `commit`, or to the head of its branch. Raises SendlockError."""
    site = _own_pin(agents, name)
    if not is_url(site.written):
        raise error("invalid-url", "this is not an https URL", site.at, hint="start it with https://, with no user@")
    if site.location:
        agents.allowed.require(_url(site, site.location.ref), site.at)
        (ends,) = origins.ask_all([(site.location, partial(_ends, site, commit))], agents.allowed)
        if isinstance(ends, Problem) and not commit:
            raise SendlockError(could_not_check(site.repository, ends, site.at))
    if not site.location or isinstance(ends, Problem):
        ends = _ends_without_refs(site, commit)
    current, target, old_tags = ends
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
    return pin, Rewrite(site, text, target, current.commit, old_tags, ref)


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


def _ends(site: Site, commit: str | None, remote: Remote) -> tuple[Revision, Revision, tuple[str, ...]]:
    assert site.location
    refs, written = remote.refs(), site.location.ref
    old = remote.find(written) or ""
    followed = site.ref or (written if old and not abbreviates(written, old) else "HEAD")
    target = revision_of(commit, commit, refs, site.location) if commit else head_of(followed, refs, site.location)
    return revision_of(written, old, refs, site.location), target, tags_at(old, refs)


def _ends_without_refs(site: Site, commit: str | None) -> tuple[Revision, Revision, tuple[str, ...]]:
    """Return the old and the new commit without names, for when the repository's refs cannot be listed."""
    old = re.search(COMMIT_SEGMENT, site.written)
    if not commit or not (old or site.location):
        hint = "give the commit after the agent's name" if old else "`sendlock hash URL` prints the pin to write"
        raise error(
            "no-repository", "a URL outside a git forge needs a commit SHA, in it and given", site.at, hint=hint
        )
    return Revision(old[0].lower() if old else ""), Revision(commit), ()


def _url(site: Site, ref: str) -> str:
    if site.location and site.location.host == "github.com":
        return accepted_form(site.location._replace(ref=ref), is_tree=False).url
    return url_at(site, ref)
