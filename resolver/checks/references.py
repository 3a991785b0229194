"""Findings about the URLs that an agent uses."""

import re
from collections.abc import Iterator
from functools import lru_cache

from resolver.checks.findings import warning
from resolver.graph.agent import Agent
from resolver.graph.wants import Want
from resolver.manifest.urls import RAW_HOST, host_of, locate
from resolver.problems import Problem

_FIXED_REF = r"refs/tags/.*|v?\d+\.\d+\.\d+.*"


def check_urls(agent: Agent) -> Iterator[Problem]:
    """Check each URL that the agent uses. An inherited file's finding goes on the line that names its harness."""
    named_at = {link.layer.origin.name: link.use.at for link in agent.chain if link.use}
    for use in agent.uses():
        if content := agent.contents.get(use.want.url):
            for fault in _faults(use.want, content.commit):
                yield fault._replace(at=use.at if use.want.pin else named_at[use.parent])


@lru_cache(maxsize=1 << 14)
def _faults(want: Want, commit: str) -> list[Problem]:
    """Return the warnings about one URL, without positions. `commit` is the one that the URL's ref led to."""
    host, location = host_of(want.url), locate(want.url)
    ref = location.ref if location and commit else ""
    is_short = 0 < len(ref) < len(commit) and commit.startswith(ref)
    repin = f"run `sendlock pin`, or write {commit} in its place"
    faults = []
    if want.pin and not (commit.startswith(ref) or re.fullmatch(_FIXED_REF, ref)):
        message = f'the URL names "{ref}", not a commit, so its pin stops matching when that moves'
        faults.append(warning("moving-ref", message, None, repin))
    if want.is_tree and host != ("github.com" if want.pin else RAW_HOST):
        what, hint = f"a folder from {host}", "mirror it on github.com, or run the output of `sendlock build`"
    elif want.is_tree and (is_short or "/" in ref):
        what, hint = f'a folder at "{ref}"', repin
    elif want.pin and host not in ("github.com", RAW_HOST):
        what, hint = f"a file from {host}", "run `sendlock fetch` before each run, so that it is in fullsend's cache"
    else:
        return faults
    return [*faults, warning("fullsend-cannot-fetch", f"fullsend itself cannot fetch {what}", None, hint)]
