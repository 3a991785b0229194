"""Findings about the URLs that an agent uses."""

import re
from collections.abc import Iterator

from lockfiles.digests import is_commit
from resolver.checks.findings import warning
from resolver.graph.wants import Use
from resolver.manifest.urls import RAW_HOST, host_of, locate
from resolver.problems import Problem

_FIXED_REF = r"refs/tags/.*|v?\d+\.\d+\.\d+.*"


def check_use(use: Use, commit: str) -> Iterator[Problem]:
    """`commit` is the one that the URL's ref led to."""
    url, is_tree, pin = use.want
    location = locate(url)
    is_fixed = not location or is_commit(location.ref) or not commit or commit.startswith(location.ref)
    if pin and location and not is_fixed and not re.fullmatch(_FIXED_REF, location.ref):
        message = f'the URL names "{location.ref}", not a commit, so its pin stops matching when that moves'
        yield warning("moving-ref", message, use.at, f"run `sendlock pin`, or write {commit} in its place")
    if is_tree and host_of(url) != ("github.com" if pin else RAW_HOST):
        message = f"fullsend itself cannot fetch a folder from {host_of(url)}"
        hint = "mirror it on github.com, or run the output of `sendlock build`"
        yield warning("fullsend-cannot-fetch", message, use.at, hint)
