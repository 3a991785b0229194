"""The index in which a site lists its skills, in versions 0.1.0 and 0.2.0 of Agent Skills Discovery. No I/O is done."""

import re
from typing import Any, NamedTuple
from urllib.parse import quote, urljoin

from lockfiles.digests import is_digest
from resolver.content import check_paths, check_size, limit_exceeded
from resolver.jsontext import parse_json
from resolver.manifest.urls import is_url
from resolver.problems import Problem, SendlockError, error

MAX_LISTED_SKILLS = 5000
INDEX_PATHS = (".well-known/agent-skills/index.json", ".well-known/skills/index.json")
"""Where a site may keep its index, in the order in which they are tried. Either may hold either version."""

_SCHEMA = "https://schemas.agentskills.io/discovery/{}/schema.json"
_NAME = r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}"
_HINT = "tell the site's owner"


class ListedDownload(NamedTuple):
    """A skill in an index of version 0.2.0: one archive, or one SKILL.md."""

    url: str
    digest: str
    is_archive: bool


class ListedFiles(NamedTuple):
    """A skill in an index of version 0.1.0, which has no digests."""

    urls: dict[str, str]
    """The URL of each file, by its path in the skill."""


class SiteIndex(NamedTuple):
    skills: dict[str, ListedDownload | ListedFiles | Problem]
    """By name. A broken entry is a problem only for whoever asks for that skill."""
    skipped: tuple[str, ...]
    """What is wrong with each entry that is no skill."""

    def broken(self) -> dict[str, Problem]:
        """Return the entries that a listing passes over. If none is whole it keeps all, so that they fail."""
        entries = self.skills.items()
        broken = {name: each for name, each in entries if isinstance(each, Problem) and each.code == "invalid-index"}
        return broken if len(broken) < len(self.skills) else {}


def parse_index(data: bytes, url: str) -> SiteIndex | None:
    """Read the index that was served from `url`. Raises SendlockError.

    Return None for a web page, which many sites serve at every path.
    """
    if data.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"<"):
        return None
    try:
        document = parse_json(data)
    except ValueError as failure:
        raise _invalid(f"{url} is not valid JSON: {failure}") from None
    schema = document.get("$schema") if isinstance(document, dict) else None
    if schema not in (None, _SCHEMA.format("0.1.0"), _SCHEMA.format("0.2.0")):
        message = f"{url} has the unknown $schema {str(schema)[:200]!r}"
        hint = f"sendlock reads {_SCHEMA.format('0.2.0')}; upgrade it, or add a skill by the `url` in the index"
        raise error("invalid-index", message, hint=hint)
    if not isinstance(document, dict) or not isinstance(document.get("skills"), list):
        raise _invalid(f"{url} has no list of `skills`")
    if len(document["skills"]) > MAX_LISTED_SKILLS:
        raise limit_exceeded(url, f"{MAX_LISTED_SKILLS:,} skills")
    has_digests = schema == _SCHEMA.format("0.2.0")
    skills: dict[str, ListedDownload | ListedFiles | Problem] = {}
    skipped = []
    for number, entry in enumerate(document["skills"]):
        name = entry.get("name") if isinstance(entry, dict) else None
        if not isinstance(name, str) or not re.fullmatch(_NAME, name):
            skipped.append(f"skills[{number}] has no usable name")
        elif has_digests and entry.get("type", "archive") not in ("archive", "skill-md"):
            skipped.append(f"{name} is of the unknown type {str(entry['type'])[:64]!r}")
        elif name in skills:
            skills[name] = _invalid(f"the index lists {name} twice").problems[0]
        else:
            try:
                skills[name] = _download(name, entry, url) if has_digests else _files(name, entry, url)
            except SendlockError as failure:
                skills[name] = failure.problems[0]
    return SiteIndex(skills, tuple(skipped))


def _download(name: str, entry: dict[str, Any], base: str) -> ListedDownload:
    algorithm, _, digest = str(entry.get("digest")).lower().partition(":")
    if algorithm != "sha256" or not is_digest(digest):
        raise _invalid(f"the index gives {name} no `digest` of `sha256:` and 64 hex digits")
    if "type" not in entry:
        raise _invalid(f"the index gives {name} no `type`")
    try:
        url = urljoin(base, entry["url"]) if isinstance(entry.get("url"), str) else ""
    except ValueError:
        url = ""
    if not is_url(url):
        raise _invalid(f"the index gives {name} no https `url`")
    return ListedDownload(url, digest, entry["type"] == "archive")


def _files(name: str, entry: dict[str, Any], base: str) -> ListedFiles:
    listed = entry.get("files")
    if not isinstance(listed, list) or not all(isinstance(path, str) for path in listed):
        raise _invalid(f"the index gives {name} no list of `files`")
    paths = dict.fromkeys(path.removeprefix("./") for path in listed)
    if all(path.startswith(f"{name}/") for path in paths):
        # Some sites give the paths from the index's folder, and not from the skill's.
        paths = dict.fromkeys(path.removeprefix(f"{name}/") for path in paths)
    check_size(name, [0] * len(paths), is_tree=True)
    check_paths(paths)
    return ListedFiles({path: urljoin(base, f"{name}/{quote(path)}") for path in paths})


def _invalid(message: str) -> SendlockError:
    return error("invalid-index", message, hint=_HINT)
