"""A source as people type or paste it on the command line, turned into one that `sendlock.yaml` can hold."""

import os
import re
from contextlib import suppress
from glob import glob
from itertools import accumulate
from typing import NamedTuple
from urllib.parse import unquote

from lockfiles.digests import is_commit
from resolver.manifest.forges import URL_FORMS
from resolver.manifest.frontmatter import MARKERS
from resolver.manifest.urls import Location, Publication, is_url, locate
from resolver.problems import SendlockError, error
from resolver.skills.browsing import Browser
from resolver.skills.sources import (
    CASE_BLIND_HOSTS,
    DEFAULT_BRANCH,
    ItemKind,
    SkillSource,
    is_local,
    parse_publication,
    parse_source,
    split_version,
)

_RESPELLINGS = (
    (r"^(?:(?:git\+)?ssh://git@(git(?:hub|lab)\.com)(?::22)?/|git@(git(?:hub|lab)\.com):)", r"https://\1\2/"),
    (r"^git(?:\+https)?://", "https://"),
    (r"^https://([\w-]+)@dev\.azure\.com/\1/", r"https://dev.azure.com/\1/"),
    (r"^(git(?:hub|lab)):", r"https://\1.com/"),
    (r"^(?:https?://)?(?:www\.)?(git(?:hub|lab)\.com)/", r"https://\1/"),
    (r"^(?=[\w-]+(?:\.[\w-]+)+(?::\d+)?/[^/]+/)", "https://"),
    (r"^(https://[^?#]*)\?[^@#]*", r"\1"),
)


class TypedSource(NamedTuple):
    written: str
    """The text for the manifest. It stays close to what was typed."""
    source: SkillSource
    skill: str = ""
    """The name that followed an `@` and is no ref."""


def read_typed(given: str, folder: str, browser: Browser, *, absolute_paths: bool = False) -> TypedSource:
    """Read a source for the manifest in `folder`. Only the repository can tell a ref from a path or a skill's name.

    Raises SendlockError.
    """
    if path := path_on_disk(given, folder, absolute=absolute_paths):
        is_file = path.endswith(".md") and not os.path.isdir(os.path.join(folder, path))
        source = _parse(path) if is_file else parse_source(path, None)
        if not source.item.is_pattern and not os.path.exists(os.path.join(folder, source.item.path)):
            raise error("not-found", f"{given} does not exist", hint="name a skill's folder or SKILL.md, or a subagent")
        return TypedSource(str(source), source)
    if site := parse_publication(given) or _site_at(given, browser):
        source = parse_source(site.url, None)
        return TypedSource(source.spelling, source)
    text = tidy_paste(given)
    text, _, fragment = (text, "", "") if "#sha256" in text else text.partition("#")
    if is_url(text) and (place := locate(text)):
        return _of_page(text, place, browser)
    is_page = text.startswith("https://") and not text.endswith(".git")
    text = text.removeprefix("https://github.com/")
    if fragment and (typed := _of_fragment(_parse(text), unquote(fragment), browser, is_page=is_page)):
        return typed
    return _of_suffix(text, browser)


def _site_at(url: str, browser: Browser) -> Publication | None:
    """Return what is published at a URL that may as well be a repository's, if no repository answers there."""
    if (
        not is_url(url)
        or locate(url)
        or re.search(r"\.git(/|$)|[@#*]", url)
        or tidy_paste(url) != url.partition("?")[0]
    ):
        return None
    site = parse_source(f"{url}#skill=**", None)
    assert isinstance(site.address, Publication)
    if site.address.host in CASE_BLIND_HOSTS:
        return None
    is_repository_url = False
    with suppress(SendlockError):
        if browser.has_ref(parse_source(url, None), DEFAULT_BRANCH) is not None:
            return None
        is_repository_url = True
    try:
        return site.address.with_path("" if browser.offer(site).is_skill else "**")
    except SendlockError as failure:
        if is_repository_url and failure.problems[0].code in ("not-found", "not-allowed", "network", "offline"):
            return None
        raise


def path_on_disk(given: str, folder: str, *, absolute: bool) -> str | None:
    """Return a path as the manifest needs it. A bare `a/b` is a path only where that is a file, or holds skills."""
    if "\0" in given:
        return None
    path = os.path.expanduser(given)
    markers = (f"{depth}{marker}" for depth in ("", "*/", "skills/*/") for marker in MARKERS)
    is_clone = "/" not in path.rstrip("/") and os.path.isdir(path)
    is_on_disk = is_clone or os.path.isfile(path) or any(glob(name, root_dir=path.rstrip("*")) for name in markers)
    if not is_local(path) and not is_on_disk:
        return None
    path = os.path.abspath(path)
    if not absolute:
        with suppress(ValueError):  # The two are on different drives.
            path = os.path.join(".", os.path.relpath(path, folder))
    return path.replace(os.sep, "/")


def tidy_paste(given: str) -> str:
    """Turn what a browser, `git remote` or another tool shows into a URL with no query."""
    page, version = split_version(given)
    if is_url(page) and (place := locate(page)) and URL_FORMS[place.forge].is_in_query:
        return f"{place.url}@{version}" if version else place.url
    for spelling, replacement in _RESPELLINGS:
        given = re.sub(spelling, replacement, given)
    return given


def _parse(text: str) -> SkillSource:
    source = parse_source(text, None)
    kind: ItemKind = "subagent" if source.item.path.endswith(".md") else "skill"
    return parse_source(text, None, kind)


def _at(source: SkillSource, ref: str, skill: str = "") -> TypedSource:
    written = source.at_version(ref).spelling
    return TypedSource(written, _parse(written), skill)


def _of_page(url: str, place: Location, browser: Browser) -> TypedSource:
    """A page's URL does not say where a branch with a slash ends, nor that an `@` belongs to a tag."""
    source, tail = SkillSource.remote(place, "skill"), f"{place.ref}/{place.path}".rstrip("/")
    refs = () if is_commit(place.ref) or "#" in url else accumulate(tail.split("/"), "{}/{}".format)
    ref = next((ref for ref in refs if browser.has_ref(source, ref)), None)
    if not ref or (ref == place.ref and "@" not in ref):
        return TypedSource(url, _parse(url))
    path, version = split_version(tail.removeprefix(ref).lstrip("/"))
    return _at(_parse(_at(source.at_path(path), ref).written), version or ref)


def _of_fragment(source: SkillSource, fragment: str, browser: Browser, *, is_page: bool) -> TypedSource | None:
    """Read `#REF` or `#REF@SKILL`. Return None if the fragment is a heading on the repository's page."""
    has_ref = browser.has_ref(source, fragment)
    if not has_ref and "@" in fragment:
        ref, _, skill = fragment.rpartition("@")
        return _at(source, ref or source.version, skill)
    is_heading = is_page and has_ref is False and not re.match(r"[v^~]?\d+(\.|$)", fragment)
    return None if is_heading else _at(source, fragment)


def _of_suffix(text: str, browser: Browser) -> TypedSource:
    """Read what follows an `@` as a ref if the repository has that ref, and else as a skill's name."""
    if (
        tag := re.fullmatch(r"((?:[^/@]+@(?=[^/@]+:)|[^@]*ssh://[^/@]+@)?+[^@]*[^@/])@(.+@.+)", text)
    ) and browser.has_ref(bare := _parse(tag[1]), tag[2]):
        return _at(bare, tag[2])
    source = _parse(text)
    may_be_name = source.version and not (source.range or source.pin or source.item.path or is_commit(source.version))
    if may_be_name and browser.has_ref(source, source.version) is False:
        return _at(source, "", source.version)
    return TypedSource(text, source)
