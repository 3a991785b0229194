"""The ways to name a skill or subagent, in `sendlock.yaml` and in a SKILL.md's `dependencies:`."""

import posixpath
import re
from typing import Literal, NamedTuple
from urllib.parse import urljoin

from lockfiles.digests import is_commit
from lockfiles.model import TREE_KINDS, Group
from resolver.manifest.clone_urls import SshAddress, usual_clone_url
from resolver.manifest.frontmatter import MARKERS, is_valid_identity
from resolver.manifest.urls import (
    DOWNLOAD_ENDING,
    LocalPath,
    Location,
    Publication,
    host_of,
    is_url,
    locate,
    publication_at,
    short_repository,
    split_pin,
)
from resolver.manifest.versions import Range, looks_like_range, parse_tag
from resolver.problems import Position, SendlockError, error

ItemKind = Literal["skill", "subagent", "plugin"]

GROUPS: dict[ItemKind, Group] = {"skill": "skills", "subagent": "subagents", "plugin": "plugins"}
"""The key that lists each kind of item, in `sendlock.yaml` and in the lock."""

DEFAULT_BRANCH = "HEAD"
LISTED_AS = "#plugin="
"""What follows it in a source or a locked URL is `Item.listed`."""

_SHORT_FORM = r"([A-Za-z0-9][\w-]*/[\w.-]+?)(?:\.git)?(?:/(.*))?"
_SSH_START = r"(?:git\+)?ssh://(?:\w[\w.-]*@)?(?![^/]*@)|\w[\w.-]*@(?=[\w.-]+:)"
_GIT_URL = r"(.*?[^/:](?:\.git(?=/|$)|(?=//)|(?=(?:/\*\*?)?/*$)))/*(.*)"
_WELL_KNOWN = r"(.*)/\.well-known/(?:agent-)?skills(?:/index\.json|/([\w-]+)(?:/SKILL\.md)?)?"
CASE_BLIND_HOSTS = ("github.com", "gitlab.com", "bitbucket.org", "dev.azure.com")
_FORMS = "write OWNER/REPO/PATH@VERSION, a git URL, the URL of a forge's page, site or archive, or ./PATH"


class Item(NamedTuple):
    """A skill, subagent or plugin, without a version. A path that ends in `*` or `**` is a pattern for many."""

    repository: str
    """The URL of the repository, site or archive. Empty for a local item, whose path starts at the manifest."""
    path: str
    kind: ItemKind = "skill"
    listed: str = ""
    """The marketplace's entry that defines a plugin, where its folder alone does not. Several may share a folder."""

    @property
    def fragment(self) -> str:
        return self.listed and LISTED_AS + self.listed

    @property
    def is_local(self) -> bool:
        return not self.repository

    @property
    def is_tree(self) -> bool:
        return self.kind in TREE_KINDS

    @property
    def is_pattern(self) -> bool:
        return posixpath.basename(self.path) in ("*", "**")

    @property
    def is_deep(self) -> bool:
        """Whether the item stands for all that its folder publishes, at any depth."""
        return posixpath.basename(self.path) == "**"

    @property
    def folder(self) -> str:
        """The folder that a pattern searches. For any other item, its own path."""
        path = posixpath.dirname(self.path) if self.is_pattern else self.path
        return "" if path == "." else path

    def covers(self, other: Item) -> bool:
        """Whether this is a pattern that looks where `other` lies."""
        if not self.is_pattern or (self.repository, self.kind) != (other.repository, other.kind):
            return False
        if self.is_deep:
            return f"{other.folder}/".startswith(posixpath.join(self.folder, ""))
        return posixpath.dirname(other.path) == self.folder

    @property
    def folder_name(self) -> str:
        """The name that the item takes if it declares none."""
        name = posixpath.basename(
            self.listed or self.path or re.sub(DOWNLOAD_ENDING, "", self.repository.partition("?")[0])
        )
        return name if self.is_tree else name.removesuffix(".md")

    def __str__(self) -> str:
        if self.listed:
            return f"{self._replace(listed='')}{self.fragment}"
        if self.is_local:
            return self.path if self.path.startswith(("/", "..")) else f"./{self.path}"
        return f"{short_repository(self.repository)}/{self.path}".rstrip("/")


class SkillSource(NamedTuple):
    """An item, and the version of it that is asked for."""

    item: Item
    address: LocalPath | Location | Publication
    """Its ref is the version: a range, a tag, a branch, a commit, or empty for any."""
    pin: str = ""
    clone_url: str = ""
    """The git URL as it was written, if the repository's own URL does not say as much."""

    @classmethod
    def local(cls, path: str, kind: ItemKind) -> SkillSource:
        return cls(Item("", path, kind), LocalPath(path))

    @classmethod
    def remote(cls, location: Location | Publication, kind: ItemKind, pin: str = "") -> SkillSource:
        if isinstance(location, Publication):
            return cls(Item(location.origin, location.path, kind), location)
        location = location._replace(project=location.project.lower(), view="tree" if kind in TREE_KINDS else "raw")
        return cls(Item(location.repository, location.path, kind), location, pin)

    @property
    def is_local(self) -> bool:
        return isinstance(self.address, LocalPath)

    @property
    def location(self) -> Location | None:
        """The address if it is in a git repository, for callers that serve no other kind."""
        return self.address if isinstance(self.address, Location) else None

    @property
    def version(self) -> str:
        return self.address.ref

    @property
    def range(self) -> Range | None:
        is_range = looks_like_range(self.version)
        path = "/".join(filter(None, (self.item.path, self.item.listed)))
        return Range.parse(self.version, self.item.repository, path) if is_range else None

    @property
    def is_fixed(self) -> bool:
        """Whether the version is a commit or a version's tag."""
        return is_commit(self.version) or (not self.range and bool(parse_tag(self.version)))

    @property
    def spelling(self) -> str:
        """The shortest text that `parse_source` reads as this source, less its pin."""
        if self.item.listed:
            return self.listed_as("").spelling + self.item.fragment
        if isinstance(published := self.address, Publication):
            short = published.origin + (f"#sha256={published.checksum}" if published.checksum else "")
            return short if parse_publication(short) == published else published.url
        place, version = self.location, self.version
        suffix = f"@{version}" if version else ""
        if place and self.clone_url not in ("", place.repository):
            separator = "/" if self.clone_url.endswith(".git") else "//"
            return f"{self.clone_url}{separator}{place.path}".rstrip("/") + suffix
        if not place or (place.host == "github.com" and "@" not in version + place.path):
            return str(self)
        if place.path in ("", "*", "**") and "@" not in version:
            return f"{place.repository}/{place.path}".rstrip("/") + suffix
        place = place.at(DEFAULT_BRANCH) if self.range or not version else place
        return place.url.replace("@", "%40").replace("%2A", "*") + (suffix if self.range else "")

    @property
    def url(self) -> str:
        """The URL that the lock has for the source."""
        return self.address.url + self.item.fragment

    def listed_as(self, name: str) -> SkillSource:
        return self._replace(item=self.item._replace(listed=name))

    def at_version(self, version: str) -> SkillSource:
        return self._replace(address=self.address.at(version))

    def url_at(self, ref: str) -> str:
        return self.address.at(ref).url

    def at_path(self, path: str, kind: ItemKind | None = None) -> SkillSource:
        """Return the source of another path in the same repository, at the same version."""
        if not isinstance(self.address, LocalPath):
            source = SkillSource.remote(self.address.with_path(path), kind or self.item.kind)
            return source._replace(clone_url=self.clone_url)
        return SkillSource.local(path or ".", kind or self.item.kind)

    def everything(self, kind: ItemKind | None = None) -> SkillSource:
        """Return the pattern for all that this source's folder publishes."""
        return self.at_path(posixpath.join(self.item.folder, "**"), kind)

    def __str__(self) -> str:
        return f"{self.item._replace(listed='')}{self.version and '@'}{self.version}{self.item.fragment}"


def is_local(written: str) -> bool:
    return re.match(r"\.\.?([/\\]|$)|/|[A-Za-z]:[/\\]", written) is not None


def split_version(written: str) -> tuple[str, str]:
    """Split `PATH@VERSION`. An `@` that starts a folder's name, as in `@scope/name`, is part of the path.

    The version may hold an `@` of its own, as the tags `maps@1.2.3` and `@acme/maps@1.2.3` do.
    """
    if login := re.match(_SSH_START, written):
        rest, version = split_version(written[login.end() :])
        return login[0] + rest, version
    if re.fullmatch(r"https://[^@]*/(tree|blob|raw)/@?[^/@]+@v?[0-9]+\.[^@]*", written):
        return written, ""  # The `@` belongs to the tag in the URL's path.
    match = re.fullmatch(r"(.*?[^/])@((?:[\^~<>=]*@[^/@]+/)?[^/@]+@v?[0-9]+\.[^/@]*)", written, re.DOTALL)
    match = match or re.fullmatch(r"(.*[^/]|.*/(?=@[^/]*$))@([^@]*)", written, re.DOTALL)
    return (match[1], match[2].strip()) if match else (written, "")


def parse_source(written: str, at: Position | None, kind: ItemKind = "skill") -> SkillSource:
    """Parse a source as `sendlock.yaml` writes it. Raises SendlockError."""
    if not written.isprintable():
        raise _invalid("a source must not hold control characters", at)
    if kind == "plugin":
        return _parse_plugin(written, at)
    return _parse_place(written, at, kind)


def _parse_plugin(written: str, at: Position | None) -> SkillSource:
    text, has_name, listed = written.partition(LISTED_AS)
    source = _parse_place(text, at, "plugin")
    if source.item.is_pattern or (has_name and not is_valid_identity(listed)):
        hint = f"write its folder, with any `{LISTED_AS}NAME` last; `skills add SOURCE --plugin NAME` does that"
        raise error("invalid-source", f'"{written}" does not name one plugin', at, hint=hint)
    return source.listed_as(listed)


def _parse_place(written: str, at: Position | None, kind: ItemKind) -> SkillSource:
    if is_local(written):
        return SkillSource.local(_tidy(written.replace("\\", "/"), kind) or ".", kind)
    if "://" in written and not (re.match(_SSH_START, written) or (written.startswith("https://") and is_url(written))):
        raise _invalid("a source URL must start with ssh://, or with https:// and have no user@ part", at)
    if published := parse_publication(written):
        return _of_publication(published, written, at, kind)
    text, pin = split_pin(written)
    if "#sha256" in text:
        raise error("missing-pin", "#sha256= needs 64 hex digits", at, hint="drop it: the lock holds the digest")
    text, version = split_version(text.partition("#")[0] if "://" in text else text)
    location, clone_url = _locate(text)
    if location is None:
        raise _invalid(f'"{written}" is not a source', at)
    path = _checked_path(location.path, written, at, kind)
    source = SkillSource.remote(location._replace(ref=version or location.ref, path=path), kind, pin)
    if clone_url != usual_clone_url(location.repository):
        source = source._replace(clone_url=clone_url)
    if looks_like_range(source.version) and not source.range:
        hint = "write a range such as ^1.2, ~1.2.3, 1.x or >=1.0 <2"
        raise error("invalid-source", f'"{source.version}" is not a version range', at, hint=hint)
    if not source.range and re.search(r"\.\.|[\\%:?*\[~^]|^[/.]|/$", source.version):
        raise _invalid(f'"{source.version}" is not a tag, branch or commit', at)
    return source


def parse_publication(written: str) -> Publication | None:
    """Read the URL of a site or a download. Return None for any other, which may be a git repository's.

    A site alone stands for all its skills, and a download alone for the skill at its top.
    """
    if not is_url(written):
        return None
    if published := publication_at(written):
        return published._replace(origin=_tidy_origin(published.origin))
    url, checksum = split_pin(written)
    if "#sha256" in url or locate(url):
        return None
    published = Publication(_tidy_origin(url.partition("#")[0]), "", checksum)
    if index := re.fullmatch(_WELL_KNOWN, published.origin):
        return None if checksum else Publication(index[1], index[2] or "**")
    path = "".join(published.origin.partition("?")[0].split("/", 3)[3:])
    # A repository may have any name, and a source in one may end in SKILL.md.
    is_git = re.search(r"\.git(/|$)|//|@", path) or (published.host in CASE_BLIND_HOSTS and path.count("/") < 2)
    if is_git:
        return None
    if re.search(DOWNLOAD_ENDING, path):
        return published
    return None if path or checksum else published.with_path("**")


def _tidy_origin(url: str) -> str:
    rest = re.sub(r"^[^/?]*", "", url.partition("://")[2])
    return f"https://{host_of(url)}{rest if '?' in rest else rest.rstrip('/')}"


def _of_publication(published: Publication, written: str, at: Position | None, kind: ItemKind) -> SkillSource:
    if kind not in TREE_KINDS:
        raise error("invalid-source", f"a {kind} cannot come from a site or an archive", at, hint=_FORMS)
    return SkillSource.remote(published.with_path(_checked_path(published.path.strip("/"), written, at, kind)), kind)


def _checked_path(given: str, written: str, at: Position | None, kind: ItemKind) -> str:
    path = _tidy(given, kind)
    if ".." in given.split("/") or "*" in re.sub(r"(^|/)\*\*?$", "", path):
        raise _invalid(f'the path in "{written}" may hold no `..`, and `*` or `**` only as its whole last segment', at)
    if kind == "subagent" and not path.endswith((".md", "*")):
        raise error("invalid-source", f'the subagent "{written}" is not a Markdown file', at, hint="name its .md file")
    return path


def parse_dependency(written: str, at: Position, parent: SkillSource, ref: str) -> SkillSource | None:
    """Parse one of a skill's `dependencies:`. Return None if it names no skill, as a Python or npm package does."""
    if parent.location and split_pin(written)[1] and "://" not in written:
        # The form that fullsend knows, in which a bare name is a sibling.
        return parse_source(urljoin(parent.url_at(ref), written), at)
    if not is_local(written):
        return parse_source(written, at) if re.match(f".*://|{_SSH_START}|{_SHORT_FORM}", written) else None
    path = posixpath.normpath(posixpath.join(parent.item.path, split_pin(written)[0]))
    if isinstance(parent.address, LocalPath):
        return SkillSource.local(path, "skill")
    if path.partition("/")[0] in ("", "..") or "*" in path:
        raise _invalid(f'"{written}" is not a folder inside the skill\'s repository', at)
    # A sibling comes from the same ref, unless the parent is itself at no version in particular.
    ref = "" if ref == DEFAULT_BRANCH else ref
    return SkillSource.remote(parent.address.at(ref).with_path("" if path == "." else path), "skill")


def _locate(text: str) -> tuple[Location | None, str]:
    """Return the place that a source names, and the git URL in it if that could matter."""
    is_ssh = bool(re.match(_SSH_START, text))
    if not is_ssh and "://" not in text:
        short = re.fullmatch(_SHORT_FORM, text)
        return short and Location("github.com", short[1], "", short[2] or "", "tree", "github"), ""
    if not is_ssh and (location := locate(text)):
        is_unknown_server = location.host not in CASE_BLIND_HOSTS and "/-/" in text
        return location, text.partition("/-/")[0] if is_unknown_server else ""
    # Any other URL is a repository's, perhaps with a path after `.git/` or `//`, or with a pattern.
    if not (parts := re.fullmatch(_GIT_URL, text.partition("?")[0])):
        return None, ""
    clone_url, path = parts.groups()
    home = (address.web_url if (address := SshAddress.parse(clone_url)) else "") if is_ssh else clone_url
    location = locate(f"{home}/{'tree' if home.startswith('https://github.com/') else '-/tree'}/{DEFAULT_BRANCH}")
    if not (home and location) or location.path:
        return None, ""
    return location._replace(ref="", path=path), clone_url if is_ssh or location.host not in CASE_BLIND_HOSTS else ""


def _tidy(path: str, kind: ItemKind) -> str:
    path = posixpath.normpath(path)
    path = posixpath.dirname(path) if kind == "skill" and posixpath.basename(path) in MARKERS else path
    return "" if path == "." else path


def _invalid(message: str, at: Position | None) -> SendlockError:
    return error("invalid-source", message, at, hint=_FORMS)
