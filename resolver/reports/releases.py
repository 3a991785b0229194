"""The releases that locked commits are known by."""

import re
from collections.abc import Iterable, Iterator

from lockfiles.model import Resource
from resolver.manifest.urls import Location, locate
from resolver.manifest.versions import newest_first
from resolver.problems import Problem
from resolver.reports.addresses import address_of
from resolver.run import Run

_COMMENTED_PIN = r"\b([0-9a-f]{40})\b\S*[ \t]+#[ \t]*(?:ref: )?([\w.+-]+)"


def releases_of(run: Run, resources: Iterable[Resource]) -> dict[str, str]:
    """Map the `home` of each resource's address to its release, if it has one.

    The origin's tags decide, since anyone can write a comment. The files are believed only if it cannot be asked.
    """
    places = {address_of(each).home: (place, each.commit) for each in resources if (place := locate(each.url))}
    tags = _tags(run, {place.repository: place for place, _ in places.values() if run.allowed.allows(place.url)})
    written = [*_written(run)] if places else []
    releases = {}
    for home, (place, commit) in places.items():
        known = tags.get(place.repository, [*written, (commit, place.ref.removeprefix("refs/tags/"))])
        if names := newest_first([name for tagged, name in known if tagged == commit]):
            releases[home] = names[0]
    return releases


def _tags(run: Run, places: dict[str, Location]) -> dict[str, list[tuple[str, str]]]:
    """Return the commit and the name of each tag, for the repositories that answer."""
    if not run.origins or run.origins.network.offline or run.origins.bundles:
        return {}
    answers = run.origins.refs(places.values(), run.allowed)
    return {
        repository: [(commit, name) for name, commit in refs.tags.items()]
        for repository, refs in zip(places, answers, strict=True)
        if not isinstance(refs, Problem)
    }


def _written(run: Run) -> Iterator[tuple[str, str]]:
    """Yield each commit that the manifests name, with the word in the comment or `ref:` beside it."""
    yield from ((place.ref, ref) for url, ref in run.followed_refs() if (place := locate(url)))
    for text in dict.fromkeys(run.manifest_texts()):
        yield from re.findall(_COMMENTED_PIN, text.decode(errors="replace"))
