"""`allowed_remote_resources`: which URLs a project may use."""

import posixpath
import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from urllib.parse import unquote

from resolver.manifest.urls import is_url, locate
from resolver.problems import Position, error


@lru_cache(maxsize=1 << 14)
def normalise(url: str) -> str | None:
    """Return a URL or prefix in the form that is compared, or None if it can never match."""
    parts = re.fullmatch(r"(https://[^/?#]+)([^?#]*)(.*)", url.lower())
    if not parts or not is_url(url) or "%25" in url:
        return None
    path = unquote(parts[2])
    # With `..`, the repository that we would ask need not be the one that the prefix allows.
    if "\\" in path or "/../" in f"{path}/":
        return None
    tidy = posixpath.normpath("/" + path.lstrip("/"))
    return parts[1] + tidy + ("/" if path.endswith("/") and tidy != "/" else "") + parts[3]


def prefix_for(url: str) -> str:
    """Return the allow-list entry to suggest for a URL: its repository, or else its folder."""
    location = locate(url)
    if not location:
        return url.rpartition("/")[0] + "/"
    repository = re.match(rf"(?i)https://[^/]+(/raw)??/{re.escape(location.project)}(\.git)?/", url)
    return repository[0] if repository else f"{location.repository}/"


class AllowList:
    def __init__(
        self,
        entries: Iterable[str],
        *,
        refusal: str = "is not in allowed_remote_resources",
        fix: str = "add {} to allowed_remote_resources in config.yaml",
        clone_urls: Mapping[str, str] = {},
    ) -> None:
        self.prefixes = tuple(dict.fromkeys(filter(None, map(normalise, entries))))
        self.clone_urls = clone_urls
        """By repository, the git URL that the manifest names it by, which is one more way to reach it."""
        self._refusal = refusal
        self._fix = fix

    def allows(self, url: str) -> bool:
        normal = normalise(url)
        return normal is not None and normal.startswith(self.prefixes)

    def require(self, url: str, at: Position | None) -> None:
        if not self.allows(url):
            normal = normalise(url)
            hint = self._fix.format(prefix_for(normal)) if normal else "write the URL without `..`, backslashes or %25"
            raise error("not-allowed", f'URL "{url}" {self._refusal}', at, hint=hint)
