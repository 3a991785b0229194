"""Addresses: a local path, a place in a git repository, a plain download or what a site publishes.

Every kind has `home`, `ref`, `path` and `url`, so most callers need not ask which kind they hold.
"""

import re
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import quote, unquote, urlsplit

from lockfiles.digests import is_commit, is_digest
from lockfiles.model import TREE_KINDS, Kind
from resolver.manifest.forges import RAW_HOST as RAW_HOST
from resolver.manifest.forges import URL_FORMS, ForgeName, ForgePage, UrlParts, View
from resolver.problems import Position, Problem

DOWNLOAD_ENDING = r"(?i)(?:\.(?:zip|skill|tar|tgz|tar\.gz)|(?:^|/)SKILL\.md)$"

_PUBLICATION = r"([^#]+)#(?:sha256=([0-9a-fA-F]{64})&)?skill=([^#]*)(?:#plugin=[^#]*)?"
_URL = r"(?i)https://(?:[^/?#@\s\\\[\]:]+|\[[0-9a-f:.]+\])(?::\d*)?(?:[/?#][^\x00-\x1f\x7f]*)?"


class LocalPath(NamedTuple):
    """A file or folder on this machine. A relative path starts at the manifest's folder."""

    path: str

    @property
    def home(self) -> str:
        return ""

    @property
    def ref(self) -> str:
        return ""

    @property
    def url(self) -> str:
        return self.path

    def at(self, ref: str) -> LocalPath:
        return self


class Download(NamedTuple):
    """A file on a web server, outside any git repository."""

    url: str

    @property
    def host(self) -> str:
        return host_of(self.url)

    @property
    def home(self) -> str:
        return self.host

    @property
    def path(self) -> str:
        return last_segment(self.url)

    @property
    def ref(self) -> str:
        return ""

    @property
    def has_named_ref(self) -> bool:
        return False


class Publication(NamedTuple):
    """A path in what a web server publishes: a skill in a site's index, or a folder in an archive."""

    origin: str
    """The URL of the site, of its index, of an archive or of one SKILL.md."""
    path: str
    checksum: str = ""
    """The SHA-256 that the archive or the SKILL.md must have as it is downloaded, if the URL gives one."""

    @property
    def host(self) -> str:
        return host_of(self.origin)

    @property
    def home(self) -> str:
        return self.origin

    @property
    def ref(self) -> str:
        return ""

    @property
    def has_named_ref(self) -> bool:
        return False

    @property
    def is_download(self) -> bool:
        """Whether the origin is known to be one file, and so no site."""
        return bool(
            self.checksum or re.search(DOWNLOAD_ENDING, "".join(self.origin.partition("?")[0].split("/", 3)[3:]))
        )

    @property
    def url(self) -> str:
        checksum = f"sha256={self.checksum}&" if self.checksum else ""
        return f"{self.origin}#{checksum}skill={quote(self.path or '.', safe='/*')}"

    def at(self, ref: str) -> Publication:
        return self

    def with_path(self, path: str) -> Publication:
        return self._replace(path=path)


class Location(NamedTuple):
    """A path at a ref of a git repository."""

    host: str
    project: str
    ref: str
    path: str
    view: View
    forge: ForgeName

    @property
    def repository(self) -> str:
        """The repository's URL, in lower case because forges ignore case in these names."""
        return f"https://{self.host}/{self.project.lower()}"

    @property
    def home(self) -> str:
        """What the address shares with others of its source: here the repository, and for a download the host."""
        return self.repository

    @property
    def has_named_ref(self) -> bool:
        """Whether the ref is anything but a full commit id, so that only the origin or a lock knows its commit."""
        return not is_commit(self.ref)

    def at(self, ref: str) -> Location:
        return self._replace(ref=ref)

    def with_path(self, path: str) -> Location:
        return self._replace(path=path)

    @property
    def url(self) -> str:
        """The location in its forge's own form."""
        # The ref's name is one segment, or nothing would say where it ends and the path begins.
        namespace = next((prefix for prefix in ("refs/heads/", "refs/tags/") if self.ref.startswith(prefix)), "")
        ref = namespace + quote(self.ref.removeprefix(namespace), safe="@+")
        tail = f"{ref}/{quote(self.path, safe='/@+')}".rstrip("/")
        return "https://" + URL_FORMS[self.forge].write(self.host, self.project, self.view, tail)


type RemoteAddress = Location | Download | Publication
type Address = LocalPath | RemoteAddress


@lru_cache(maxsize=1 << 14)
def is_url(text: str) -> bool:
    """Whether fullsend takes `text` for a URL: https, a host and no user part. Every other string is a path."""
    return re.fullmatch(_URL, text) is not None and not re.search(r"%(?![0-9a-fA-F]{2})", text)


def split_pin(url: str) -> tuple[str, str]:
    """The URL without its `#sha256=`, and the digest in lower case. The digest is empty if there is no valid pin."""
    clean, _, fragment = url.rpartition("#")
    digest = fragment.removeprefix("sha256=").lower()
    return (clean, digest) if clean and fragment.startswith("sha256=") and is_digest(digest) else (url, "")


def host_of(url: str) -> str:
    """The host, with any port that is not the default."""
    return re.split(r"[/?#]", url.partition("://")[2], maxsplit=1)[0].lower().removesuffix(":443")


def short_repository(repository: str) -> str:
    """Return a repository's name as people write it: `OWNER/NAME` on GitHub, and `HOST/PROJECT` elsewhere."""
    return repository.removeprefix("https://").removeprefix("github.com/")


def short_ref(ref: str) -> str:
    return ref.removeprefix("refs/heads/").removeprefix("refs/tags/")


def last_segment(source: str) -> str:
    """The name of the file or folder that a path or URL ends in."""
    path = unquote(re.split(r"[?#]", source)[0]) if is_url(source) else source
    return path.rstrip("/").rpartition("/")[2]


def parse_url(url: str) -> RemoteAddress:
    """Return the address that a URL names."""
    return locate(url) or publication_at(url) or Download(url)


def publication_at(url: str) -> Publication | None:
    """Return the address of a URL that ends in `#skill=PATH`, or in `#sha256=DIGEST&skill=PATH`."""
    found = re.fullmatch(_PUBLICATION, url) if "skill=" in url else None
    return found and Publication(found[1], "" if found[3] == "." else unquote(found[3]), (found[2] or "").lower())


@lru_cache(maxsize=1 << 14)
def locate(url: str) -> Location | None:
    """Return the place in a git repository that a URL names, if any. Callers that serve any kind use `parse_url`.

    The forms are those of `URL_FORMS`. The ref is one segment, so a branch with a slash is written `feature%2Fx`.
    """
    try:
        split = urlsplit(url)
    except ValueError:
        return None
    if publication_at(url):
        return None
    segments = [segment for segment in map(unquote, split.path.split("/")) if segment not in ("", ".")]
    parts = UrlParts(host_of(url), segments, split.query)
    for forge, form in URL_FORMS.items():
        if (page := form.read(parts)) and page.view:
            # Raw URLs of github.com are GitHub's ordinary form.
            return _location_of(page, page.view, "github" if page.host == "github.com" else forge)
    return None


def _location_of(page: ForgePage, view: View, forge: ForgeName) -> Location | None:
    # Only Azure DevOps has spaces in its names.
    name = r"[\w.~ -]+" if "_git" in page.project else r"[\w.~-]+"
    rest = page.rest
    if not (rest and rest[0] and all(re.fullmatch(name, part) for part in page.project)):
        return None
    size = 3 if rest[0] == "refs" and rest[2:] and rest[1] in ("heads", "tags") else 1
    ref = "/".join(rest[:size])
    ref = ref.lower() if is_commit(ref.lower()) else ref
    path = "/".join(part for part in "/".join(rest[size:]).split("/") if part not in ("", "."))
    project = "/".join(page.project).removesuffix(".git").replace(" ", "%20")
    return Location(page.host, project, ref, path, view, forge)


def url_problem(written: str, kind: Kind, at: Position) -> Problem | None:
    """Return an error if `written` is not a usable pinned URL for a resource of this kind."""
    fault = _url_fault(written, kind)
    return fault._replace(message=f"{at.field} {fault.message}", at=at) if fault else None


@lru_cache(maxsize=1 << 14)
def _url_fault(written: str, kind: Kind) -> Problem | None:
    """Return the problem without its position, and without the name of the field that starts its message."""
    if not written.startswith("https://"):
        return Problem("invalid-url", "URL scheme must be https", hint="write https:// in lower case")
    if not is_url(written):
        # The text is not repeated, since its user part may be a token.
        return Problem("invalid-url", "is not a valid URL", hint="remove any user@ part, and check each % escape")
    url, pin = split_pin(written)
    location = locate(url.partition("#")[0])
    if location and URL_FORMS[location.forge].is_in_query:
        plain = location._replace(view="tree" if kind in TREE_KINDS else "raw")
        return Problem("invalid-url", "URL is that of a web page", hint=f"write {plain.url}")
    if kind in TREE_KINDS:
        if location is None:
            message = f"URL {url} is not a folder on a supported forge"
            return Problem(
                "invalid-url",
                message,
                hint="write https://github.com/OWNER/REPO/tree/COMMIT/PATH, or CLONE_URL/-/tree/COMMIT/PATH",
            )
        if location.view != "tree":
            folder = location._replace(view="tree", path=location.path.removesuffix("/SKILL.md"))
            message = f"URL must use /tree/, not the {location.view} form: {url}"
            return Problem("invalid-url", message, hint=f"write {folder.url}")
        if not location.path:
            return Problem("invalid-url", "URL must name a folder, not the repo root", hint="append the folder's path")
    if not pin:
        url, _, fragment = written.partition("#")
        digits = re.fullmatch(r"sha256=([0-9a-fA-F]+)", fragment)
        count = f": it has {len(digits[1])} hex digits, and 64 are needed" if digits else ""
        hint = f"`sendlock pin` adds missing pins, and `sendlock hash {url}` prints this one"
        return Problem("missing-pin", f"URL must include #sha256=... integrity hash{count}", hint=hint)
    return None
