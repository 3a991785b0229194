"""The table of forges: how each spells the URL of a path at a ref.

A forge is told by the shape of a URL alone, never by a request or a setting, so a lock reads the same everywhere.
"""

import re
from collections.abc import Callable
from typing import Literal, NamedTuple
from urllib.parse import parse_qsl

RAW_HOST = "raw.githubusercontent.com"

type View = Literal["raw", "tree", "blob"]
type ForgeName = Literal[
    "github", "github-raw-host", "github-raw-path", "gitlab", "gitea", "bitbucket", "bitbucket-server", "azure"
]

_VIEWS: dict[str, View] = {"raw": "raw", "tree": "tree", "blob": "blob"}
_SOURCE_VIEWS: dict[str, View] = {"raw": "raw", "src": "tree"}
_GITEA_REFS = {"commit": [], "branch": ["refs", "heads"], "tag": ["refs", "tags"]}
_AZURE_REFS = {"GB": ["refs", "heads"], "GT": ["refs", "tags"], "GC": []}


class UrlParts(NamedTuple):
    host: str
    segments: list[str]
    query: str


class ForgePage(NamedTuple):
    """A URL as its forge reads it."""

    host: str
    project: list[str]
    view: View | None
    """None if the URL is not this forge's after all."""
    rest: list[str]
    """The segments of the ref, and then those of the path."""


class UrlForm(NamedTuple):
    read: Callable[[UrlParts], ForgePage | None]
    write: Callable[[str, str, View, str], str]
    """Makes a URL, without its scheme, of a host, a project, a view and the escaped `REF/PATH`."""
    is_in_query: bool = False
    """Whether the ref is in the query. No relative path can start from such a URL, so it is never written."""


def _read_github(url: UrlParts) -> ForgePage:
    return ForgePage(url.host, url.segments[:2], _VIEWS.get("".join(url.segments[2:3])), url.segments[3:])


def _write_github(host: str, project: str, view: View, tail: str) -> str:
    is_on_raw_host = (host, view) == ("github.com", "raw")
    return f"{RAW_HOST}/{project}/{tail}" if is_on_raw_host else f"{host}/{project}/{view}/{tail}"


def _read_raw_host(url: UrlParts) -> ForgePage | None:
    """GitHub Enterprise serves files from `raw.HOST`. A site such as `raw.example.com` is some other service."""
    if url.host != RAW_HOST and not re.fullmatch(r"raw(\.[^.]+){3,}", url.host):
        return None
    host = "github.com" if url.host == RAW_HOST else url.host.removeprefix("raw.")
    return ForgePage(host, url.segments[:2], "raw", url.segments[2:])


def _write_raw_host(host: str, project: str, view: View, tail: str) -> str:
    is_on_raw_host = view == "raw" and host != "github.com"
    return f"raw.{host}/{project}/{tail}" if is_on_raw_host else _write_github(host, project, view, tail)


def _read_raw_path(url: UrlParts) -> ForgePage | None:
    """Without subdomain isolation, GitHub Enterprise serves files from `HOST/raw/`."""
    is_raw = url.segments[:1] == ["raw"] and url.segments[4:] and url.host != "github.com"
    return ForgePage(url.host, url.segments[1:3], "raw", url.segments[3:]) if is_raw else None


def _write_raw_path(host: str, project: str, view: View, tail: str) -> str:
    return f"{host}/raw/{project}/{tail}" if view == "raw" else _write_github(host, project, view, tail)


def _read_gitlab(url: UrlParts) -> ForgePage | None:
    """This form holds a project of any depth, so it also stands for every server that has no form of its own."""
    starts = (start for start in (2, 1) if "-" in url.segments[start:-1])
    if url.host == "github.com" or not (start := next(starts, 0)):
        return None
    dash = url.segments.index("-", start)
    return ForgePage(url.host, url.segments[:dash], _VIEWS.get(url.segments[dash + 1]), url.segments[dash + 2 :])


def _write_gitlab(host: str, project: str, view: View, tail: str) -> str:
    return f"{host}/{project}/-/{view}/{tail}"


def _read_gitea(url: UrlParts) -> ForgePage | None:
    match url.segments:
        case [owner, name, view, kind, ref, *path] if kind in _GITEA_REFS and url.host != "github.com":
            return ForgePage(url.host, [owner, name], _SOURCE_VIEWS.get(view), [*_GITEA_REFS[kind], ref, *path])
    return None


def _write_gitea(host: str, project: str, view: View, tail: str) -> str:
    """Gitea's URLs say what kind a ref is. One of unknown kind goes under `commit/`, where we read any ref."""
    kind, prefix = next(
        (kind, prefix)
        for kind, parts in reversed(_GITEA_REFS.items())
        if tail.startswith(prefix := "/".join([*parts, ""]))
    )
    return f"{host}/{project}/{'raw' if view == 'raw' else 'src'}/{kind}/{tail.removeprefix(prefix)}"


def _read_bitbucket(url: UrlParts) -> ForgePage | None:
    """Bitbucket's raw URLs have GitHub's form."""
    is_page = url.host == "bitbucket.org" and url.segments[2:3] == ["src"]
    return ForgePage(url.host, url.segments[:2], "tree", url.segments[3:]) if is_page else None


def _write_bitbucket(host: str, project: str, view: View, tail: str) -> str:
    return f"{host}/{project}/{'raw' if view == 'raw' else 'src'}/{tail}"


def _read_bitbucket_server(url: UrlParts) -> ForgePage | None:
    match url.segments:
        case ["projects" | "users" as kind, owner, "repos", name, "browse", *path]:
            ref = dict(parse_qsl(url.query)).get("at", "HEAD")
            return ForgePage(url.host, ["scm", f"~{owner}" if kind == "users" else owner, name], "tree", [ref, *path])
    return None


def _read_azure(url: UrlParts) -> ForgePage | None:
    query = dict(parse_qsl(url.query))
    version = query.get("version", "GCHEAD")
    if (
        url.segments[-2:-1] != ["_git"]
        or query.keys().isdisjoint(("path", "version"))
        or version[:2] not in _AZURE_REFS
    ):
        return None
    return ForgePage(url.host, url.segments, "tree", [*_AZURE_REFS[version[:2]], version[2:], query.get("path", "")])


URL_FORMS: dict[ForgeName, UrlForm] = {
    "github-raw-host": UrlForm(_read_raw_host, _write_raw_host),
    "azure": UrlForm(_read_azure, _write_gitlab, is_in_query=True),
    "bitbucket-server": UrlForm(_read_bitbucket_server, _write_gitlab, is_in_query=True),
    "bitbucket": UrlForm(_read_bitbucket, _write_bitbucket),
    "gitlab": UrlForm(_read_gitlab, _write_gitlab),
    "gitea": UrlForm(_read_gitea, _write_gitea),
    "github": UrlForm(_read_github, _write_github),
    "github-raw-path": UrlForm(_read_raw_path, _write_raw_path),
}
"""The first form that reads a URL is its forge's."""
