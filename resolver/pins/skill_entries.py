"""The version in an entry of `sendlock.yaml`, as text."""

import re
from urllib.parse import quote

from lockfiles.digests import is_commit
from resolver.manifest.semver import looks_like_range
from resolver.manifest.skill_sources import split_version
from resolver.manifest.urls import split_pin
from resolver.pins.following import is_release, short_name
from resolver.pins.sites import Site


def is_exact(site: Site) -> bool:
    """Whether the entry can move only by an edit: it names a commit, a release or a digest."""
    ref = site.location.ref if site.location else ""
    return (
        is_commit(ref) or is_release(short_name(ref)) or bool(split_pin(site.written)[1] and not looks_like_range(ref))
    )


def with_version(site: Site, version: str) -> str:
    """The entry at another version, which goes where the old one stood. Any `#sha256=` is dropped."""
    assert site.location
    text, old = split_version(site.written.partition("#")[0] if "://" in site.written else split_pin(site.written)[0])
    if not old and site.location.ref and not looks_like_range(version):
        in_path = rf"(?i)^(.*?/{re.escape(site.location.project)}/(?:.*?/)??){re.escape(site.location.ref)}(?=/|$)"
        text, count = re.subn(in_path, lambda found: found[1] + quote(version, safe="@+"), text, count=1)
        if count:
            return text
    return f"{text}@{version}" if old or version != "HEAD" or site.location.ref else text
