"""Reading a list of repositories: one on each line, or fullsend's `repos.yaml`."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from resolver.files import shown
from resolver.manifest.urls import Location, host_of, short_repository
from resolver.manifest.workspace import MAX_MANIFEST_BYTES
from resolver.problems import Position, Problem, error
from resolver.yamltext.fields import Field

MAX_REPOSITORIES = 50_000

_DEFAULT_HOSTS = {"github": "github.com", "gitlab": "gitlab.com"}
_ON_GITHUB = r"(?P<host>)(?P<project>[\w-]+/[\w.-]+?)"
_ON_A_HOST = r"(?:https://|git@)?(?P<host>[a-zA-Z0-9.-]+(?::[0-9]+)?)[/:](?P<project>[\w.~-]+(?:/[\w.~-]+?)+)"
_ENDING = r"(?:\.git)?/?(?:@(?P<ref>[\w.+/-]+))?"


class Listed(NamedTuple):
    """One entry of the list. `place` is a problem if the entry names no repository."""

    name: str
    place: Location | Problem


def read_repository_list(path: str) -> list[Listed]:
    """Return each repository once, in the order of the file. Raises SendlockError if the file cannot be used."""
    file = shown(path)
    try:
        # The list may come from a pipe, as in `--repos <(gh repo list ...)`.
        with open(path, "rb") as opened:
            data = opened.read(MAX_MANIFEST_BYTES + 1)
    except OSError as failure:
        hint = "name a file with one repository on each line, or fullsend's repos.yaml"
        raise error("unreadable-file", f"cannot read the file: {failure.strerror}", Position(file), hint=hint) from None
    if len(data) > MAX_MANIFEST_BYTES:
        message = f"the list exceeds the limit of {MAX_MANIFEST_BYTES >> 20} MiB"
        raise error("limit-exceeded", message, Position(file), hint="split it")
    is_yaml = path.endswith((".yaml", ".yml")) or re.search(rb"(?m)^(version|github|gitlab):(\s|$)", data)
    entries = _in_manifest(data, file) if is_yaml else _on_lines(data, file)
    if len(first := list(islice(entries, MAX_REPOSITORIES + 1))) > MAX_REPOSITORIES:
        message = f"the list exceeds the limit of {MAX_REPOSITORIES:,} repositories"
        raise error("limit-exceeded", message, Position(file), hint="split it")
    if not (listed := list({entry.name: entry for entry in first}.values())):
        hint = "write OWNER/NAME on each line, or list them under github.repos or gitlab.repos in a repos.yaml"
        raise error("no-project", "the file lists no repository", Position(file), hint=hint)
    return listed


def _on_lines(data: bytes, file: str) -> Iterator[Listed]:
    for number, line in enumerate(data.decode("utf-8-sig", errors="replace").splitlines(), 1):
        if written := line.partition("#")[0].strip():
            yield _entry(written, Position(file, number))


def _in_manifest(data: bytes, file: str) -> Iterator[Listed]:
    platforms = Field.parse(data, file, single=True).mapping()
    for forge, usual_host in _DEFAULT_HOSTS.items():
        platform = platforms[forge].mapping()
        host = host_of(platform["url"].text()) if platform["url"].text() else usual_host
        for item in platform["repos"].items():
            name = item.mapping()["name"] if item.is_mapping else item
            yield _entry(f"https://{host}/{name.text()}", name.at)


def _entry(written: str, at: Position) -> Listed:
    found = re.fullmatch(_ON_GITHUB + _ENDING, written, re.ASCII) or re.fullmatch(
        _ON_A_HOST + _ENDING, written, re.ASCII
    )
    if found and all(part.strip(".") for part in found["project"].split("/")):
        host = found["host"].lower().removesuffix(":443") or "github.com"
        place = Location(host, found["project"], found["ref"] or "HEAD", "", "tree", "github")
        return Listed(short_repository(place.repository) + (f"@{found['ref']}" if found["ref"] else ""), place)
    # The text is not repeated, since it may hold a token.
    if re.search(r"[*?\[]", written):
        message = "a pattern cannot be expanded, since git's protocol does not list repositories"
        hint = "list them by name; `gh repo list OWNER --limit 9999 --json url --jq '.[].url'` prints such a list"
    else:
        message, hint = "this names no repository", "write OWNER/NAME, HOST/PROJECT or an https URL with no user@ part"
    return Listed(str(at), Problem("invalid-source", message, at, hint))
