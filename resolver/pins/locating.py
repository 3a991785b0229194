"""From a URL as people paste it to the commit-pinned form that fullsend accepts."""

import re
from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from lockfiles.digests import is_commit
from resolver.content import Content
from resolver.graph.wants import Want
from resolver.manifest.allowlist import AllowList
from resolver.manifest.policy import Policy, RepositoryCommit
from resolver.manifest.urls import Location, is_url, locate, short_ref, split_pin
from resolver.manifest.versions import abbreviates
from resolver.problems import Problem, SendlockError
from resolver.sources.fetcher import Fetcher
from resolver.sources.interface import Answer
from resolver.sources.origins import Origins

if TYPE_CHECKING:
    from resolver.sources.git.remote import Remote


_REPOSITORY_PAGE = r"(?i)(https://github\.com/[^/?#]+/[^/?#]+)/?(?:[?#].*)?"


class PinnedUrl(NamedTuple):
    url: str
    """With its `#sha256=`."""
    digest: str
    commit: str
    """Empty for a file that is not served from a git repository."""
    ref: str
    """The branch or tag that was named, if any."""
    is_tree: bool
    has_gaps: bool = False
    """Whether the digest leaves out a submodule, or covers a Git LFS pointer in place of its file."""


class Pasted(NamedTuple):
    url: str
    is_tree: bool | None = None
    """None to take whichever the commit has at that path."""
    whole: bool = False
    """Whether the digest is for a `sendlock.yaml`, and so covers what links, pointers and submodules stand for."""


class _Place(NamedTuple):
    wants: list[Want]
    """The forms to try, likeliest first. A path is a file or a folder, so at most one succeeds."""
    ref: str = ""


def pin_url(origins: Origins, pasted: Pasted, allowed: AllowList, policy: Policy | None = None) -> PinnedUrl:
    """Pin a browser or raw URL at a branch, tag or commit. A `#sha256=` that it has must be right.

    `allowed` bounds redirects only: whether the URL itself may be asked for is for the caller to judge.
    With a `policy`, the pin is for a project, so its commit must be the repository's own. Raises SendlockError.
    """
    (pinned,) = pin_urls(origins, [pasted], allowed, policy)
    if isinstance(pinned, Problem):
        raise SendlockError(pinned)
    return pinned


def pin_urls(
    origins: Origins, urls: Sequence[Pasted], allowed: AllowList, policy: Policy | None = None
) -> list[PinnedUrl | Problem]:
    """`pin_url` for many at once, sharing round trips."""
    floating = {pasted: at for pasted in urls if (at := _location(pasted)) and not is_commit(at.ref)}
    found = origins.ask_all([(at, partial(_find_ref, at)) for at in floating.values()], allowed)
    refs = dict(zip(floating, found, strict=True))
    places = [_place(pasted, refs.get(pasted)) for pasted in urls]
    found_places = [(pasted, place) for pasted, place in zip(urls, places, strict=True) if isinstance(place, _Place)]
    answers: dict[bool, dict[Want, Answer]] = {}
    for whole in sorted({pasted.whole for pasted in urls}):
        wants = [want for pasted, place in found_places if pasted.whole == whole for want in place.wants]
        answers[whole] = _fetch(origins, wants, allowed, policy, whole=whole)
    return [
        _pinned(pasted, place, answers[pasted.whole]) if isinstance(place, _Place) else place
        for pasted, place in zip(urls, places, strict=True)
    ]


def _fetch(
    origins: Origins, wants: Sequence[Want], allowed: AllowList, policy: Policy | None, *, whole: bool
) -> dict[Want, Answer]:
    fetcher = Fetcher.unlocked(origins, allowed, whole=whole)
    if policy:
        fetcher.on_commit = partial(origins.provenance.expect, allowed=allowed, policy=policy)
    answers = dict(zip(wants, fetcher.get(wants), strict=True))
    if policy:
        derived = {want: locate(want.url) for want, got in answers.items() if isinstance(got, Content) and got.commit}
        answers |= foreign_commits(origins, derived, allowed, policy)
    return answers


def foreign_commits[Key](
    origins: Origins, places: Mapping[Key, Location | None], allowed: AllowList, policy: Policy
) -> dict[Key, Problem]:
    """An error for each place, given at a commit id, whose commit is not shown to be its repository's own."""
    located = {key: place for key, place in places.items() if place}
    commits = {key: RepositoryCommit(place.repository, place.ref) for key, place in located.items()}
    refusals = origins.provenance.refusals({commits[key]: place for key, place in located.items()}, allowed, policy)
    return {key: refusals[pinned] for key, pinned in commits.items() if pinned in refusals}


def accepted_form(location: Location, is_tree: bool) -> Location:
    """The view that fullsend wants. A link to a skill's SKILL.md stands for its folder."""
    if is_tree:
        return location._replace(view="tree", path=location.path.removesuffix("/SKILL.md"))
    return location._replace(view="raw")


def _location(pasted: Pasted) -> Location | None:
    return locate(pasted.url) if is_url(pasted.url) else None


def _find_ref(location: Location, remote: Remote) -> tuple[Location, str]:
    """Only the repository knows where a name with slashes ends and the path begins."""
    segments = [location.ref, *filter(None, location.path.split("/"))]
    for size in range(len(segments), 0, -1):
        name = "/".join(segments[:size])
        if commit := remote.find(name):
            is_named = name != "HEAD" and not abbreviates(name, commit)
            return location._replace(ref=commit, path="/".join(segments[size:])), short_ref(name) if is_named else ""
    return location._replace(ref=remote.resolve(location.ref)), ""


def _place(pasted: Pasted, found: tuple[Location, str] | Problem | None) -> _Place | Problem:
    if not is_url(pasted.url):
        # The text is not repeated, since its user part may be a token.
        return Problem("invalid-url", "this is not an https URL", hint="start it with https://, with no user@ part")
    if page := re.fullmatch(_REPOSITORY_PAGE, pasted.url):
        # As a plain download, this would pin GitHub's HTML.
        hint = f"add /blob/REF/PATH for a file or /tree/REF/PATH for a folder, as in {page[1]}/tree/HEAD"
        return Problem("invalid-url", f"{page[1]} names a repository, not a file or folder in it", hint=hint)
    location, ref = found if found and not isinstance(found, Problem) else (_location(pasted), "")
    pin = split_pin(pasted.url)[1]
    if isinstance(found, Problem) and (found.code != "no-repository" or pasted.is_tree):
        return found
    if location is None and pasted.is_tree:
        hint = "write https://github.com/OWNER/REPO/tree/REF/PATH, or GitLab's form"
        return Problem("invalid-url", f"{pasted.url} is not a folder on a supported forge", hint=hint)
    if location is None or isinstance(found, Problem):
        # The fetcher knows which hosts may be plain web servers.
        return _Place([Want(pasted.url.partition("#")[0], False, pin)])
    forms = {is_tree: accepted_form(location, is_tree) for is_tree in (False, True)}
    if pasted.is_tree is not None:
        return _Place([Want(forms[pasted.is_tree].url, pasted.is_tree, pin)], ref)
    order = (True, False) if location.view == "tree" else (False, True)
    return _Place([Want(forms[is_tree]._replace(path=location.path).url, is_tree, pin) for is_tree in order], ref)


def _pinned(pasted: Pasted, place: _Place, answers: dict[Want, Answer]) -> PinnedUrl | Problem:
    want = next((want for want in place.wants if isinstance(answers[want], Content)), place.wants[0])
    content = answers[want]
    if isinstance(content, Problem):
        return content
    if want.pin not in ("", content.digest):
        message = f"integrity hash mismatch for {split_pin(pasted.url)[0]}: expected {want.pin}, got {content.digest}"
        return Problem("integrity", message, hint="if you trust what is there now, drop the #sha256= and try again")
    url = f"{want.url}#sha256={content.digest}"
    return PinnedUrl(url, content.digest, content.commit, place.ref, want.is_tree, bool(content.gaps))
