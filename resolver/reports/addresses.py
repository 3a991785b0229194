"""A resource's address as people read it: repository, version and path."""

import re
from functools import lru_cache
from typing import NamedTuple

from lockfiles.digests import is_commit
from lockfiles.model import Resource
from resolver.manifest.urls import host_of, locate, publication_at, short_ref, short_repository

SHORT_ID = 7


class DisplayAddress(NamedTuple):
    repository: str
    """`OWNER/NAME` on GitHub and `HOST/PROJECT` elsewhere. For a plain download, the host."""
    version: str
    """The short commit id, after any branch or tag. Empty for a plain download."""
    path: str
    """A folder's path ends in a slash, and the repository's root is `./`."""

    @property
    def home(self) -> str:
        return f"{self.repository}@{self.version}" if self.version else self.repository

    @property
    def identity(self) -> tuple[str, str]:
        """The parts of the address that stay the same from one commit to the next."""
        return self.repository, self.path

    def inside(self, file: str) -> str:
        """Return the path of a file in this folder, or the resource's own path if `file` is empty."""
        return self.path.removeprefix("./") + file if file else self.path

    def __str__(self) -> str:
        return f"{self.home} {self.path}"


def address_of(resource: Resource) -> DisplayAddress:
    return address_of_url(resource.url, resource.commit, resource.is_tree)


@lru_cache(maxsize=1 << 14)
def address_of_url(url: str, commit: str, is_tree: bool) -> DisplayAddress:
    if published := publication_at(url):
        return DisplayAddress(published.origin.removeprefix("https://"), "", f"{published.path or '.'}/")
    location = locate(url) if commit else None
    if location is None:
        return DisplayAddress(host_of(url), "", "".join(url.split("/", 3)[3:]))
    repository = short_repository(location.repository)
    ref, short = short_ref(location.ref), commit[:SHORT_ID]
    version = short if is_commit(ref) or ref.startswith(short) else f"{ref}={short}"
    return DisplayAddress(repository, version, f"{location.path or '.'}/" if is_tree else location.path)


def abbreviated_id(text: str) -> str:
    """Return the hex digits of a commit id or a digest, which may be cut short. Return "" for any other text."""
    found = re.fullmatch(rf"(?:[#@]?sha256[:=])?([0-9a-f]{{{SHORT_ID},64}})", text.lower())
    return found[1] if found else ""
