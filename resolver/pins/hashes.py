"""Finding pins whose `#sha256=` is not that of their commit, as a bot leaves them when it moves only the commit."""

import re
from collections.abc import Iterable

from lockfiles.digests import is_commit
from resolver.manifest.allowlist import AllowList
from resolver.manifest.workspace import Workspace
from resolver.pins.locating import Pasted, pin_urls
from resolver.pins.sites import COMMIT_SEGMENT, Site
from resolver.pipeline.context import load_policy
from resolver.problems import Problem
from resolver.sources.origins import Origins
from resolver.store.locks import read_lock


def right_hashes(
    origins: Origins, workspace: Workspace, allowed: AllowList, sites: Iterable[Site], *, to_write: bool = False
) -> dict[Site, str | Problem]:
    """Return the right digest of each pin at a commit that has a wrong one, or why it could not be checked.

    A bot may have moved the commit in the lock too, so the lock vouches for a file in git only while the origin is out
    of reach. For digests `to_write` it never does, and the commit must be its repository's own.
    """
    urls = {site: url for site in sites if site.digest and (url := _url_at_commit(site)) and allowed.allows(url)}
    if not urls:
        return {}
    resources = [resource for section in read_lock(workspace).sections for resource in section.resources]
    locked = {(resource.url, resource.sha256): resource for resource in resources}
    agreeing = {site: found for site, url in urls.items() if (found := locked.get((url, site.digest)))}
    urls = {site: url for site, url in urls.items() if site not in agreeing or agreeing[site].commit}
    # A skill that was locked without its Git LFS files and submodules keeps that digest while it keeps its commit.
    plain = {(resource.commit, resource.sha256) for resource in resources if not resource.whole}
    pasted = [
        Pasted(url, site.is_tree, site.is_whole and (site.location and site.location.ref, site.digest) not in plain)
        for site, url in urls.items()
    ]
    answers = pin_urls(origins, pasted, allowed, load_policy(workspace) if to_write else None) if urls else []
    wrong: dict[Site, str | Problem] = {}
    for site, answer in zip(urls, answers, strict=True):
        if not isinstance(answer, Problem):
            wrong |= {site: answer.digest} if answer.digest != site.digest else {}
        elif to_write or site not in agreeing or answer.code not in ("network", "offline", "not-cached", "unproved"):
            wrong[site] = answer._replace(at=site.at)
    return wrong


def wrong_hash(site: Site, digest: str) -> Problem:
    message = f"the pin has the hash {site.digest}, but its commit gives {digest}"
    return Problem("integrity", message, site.at, "if you trust that commit, run `sendlock pin --rehash`")


def _url_at_commit(site: Site) -> str:
    url = site.written.partition("#")[0]
    if not site.location:
        return url if re.search(COMMIT_SEGMENT, url) else ""
    if not is_commit(site.location.ref):
        return ""
    return url if "://" in url else site.location.url
