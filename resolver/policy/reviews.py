"""`sendlock-reviews.toml`: the content that someone has read, or that was there before reviews began."""

import os
from collections.abc import Iterable
from typing import Any, NamedTuple

from lockfiles.digests import is_digest
from lockfiles.model import Resource
from resolver.manifest.policy import Policy, PolicyLink
from resolver.manifest.urls import Location, parse_url
from resolver.manifest.workspace import Workspace
from resolver.policy.loading import PolicyFiles, project_roots
from resolver.problems import Position, error
from resolver.tomltext import parse_toml

REVIEWS_FILE = "sendlock-reviews.toml"
CONFLICT_MARKERS = (b"<<<<<<<", b"|||||||", b"=======", b">>>>>>>")

_TYPES = {"url": str, "file": str, "folder": str, "executable": list, "exempt": bool, "note": str}


class Subject(NamedTuple):
    """What a review is of: bytes and modes, wherever they come from. A file can have the digest of a folder."""

    sha256: str
    is_tree: bool
    executable: frozenset[str]

    @classmethod
    def of(cls, item: Resource | Approval) -> Subject:
        # The lock marks an executable file by its name, which is no part of its content.
        modes = item.executable if item.is_tree else ("" for _ in item.executable)
        return cls(item.sha256, item.is_tree, frozenset(modes))


class Approval(NamedTuple):
    url: str
    """Where the content was read, at a commit id if it has one. It serves only to find a diff."""
    sha256: str
    is_tree: bool
    executable: tuple[str, ...] = ()
    is_exempt: bool = False
    note: str = ""

    @classmethod
    def of(cls, resource: Resource, note: str, *, is_exempt: bool) -> Approval:
        address = parse_url(resource.url)
        url = address.at(resource.commit).url if resource.commit and isinstance(address, Location) else resource.url
        return cls(url, resource.sha256, resource.is_tree, resource.executable, is_exempt, note)


def reviews_paths(workspace: Workspace) -> list[str]:
    """Return the reviews at the project's root and above it, nearest first, or else where a new file belongs."""
    paths = [os.path.join(folder, REVIEWS_FILE) for folder in project_roots(workspace)]
    return list(filter(os.path.lexists, paths)) or paths[:1]


def load_approvals(files: PolicyFiles, policy: Policy) -> list[Approval]:
    """Return the project's approvals and those that it imports. Another team's exemptions are not imported."""
    own = (files.read(PolicyLink(path)) for path in reviews_paths(files.workspace) if os.path.lexists(path))
    imported = (each for label, data in map(files.read, policy.reviews) for each in parse_reviews(data, label))
    return [
        *(each for label, data in own for each in parse_reviews(data, label)),
        *(each for each in imported if not each.is_exempt),
    ]


def parse_reviews(data: bytes, file: str) -> list[Approval]:
    """Raises SendlockError if the file is not a list of approvals."""
    try:
        document = parse_toml(data)
    except ValueError as failure:
        if any(line.startswith(CONFLICT_MARKERS) for line in data.splitlines()):
            hint = "run `sendlock approve --merge`, which keeps the approvals of both sides"
            raise error("merge-conflict", "the file has conflict markers", Position(file), hint=hint) from None
        raise error("invalid-reviews", f"not valid TOML: {failure}", Position(file), hint="correct the file") from None
    rows = document.pop("approvals", [])
    if document != {"version": 1} or not isinstance(rows, list):
        hint = "correct the file, or upgrade sendlock if a newer one wrote it"
        raise error("invalid-reviews", "expected only `version = 1` and `approvals`", Position(file), hint=hint)
    return [_approval(row, file, index) for index, row in enumerate(rows)]


def _approval(row: Any, file: str, index: int) -> Approval:
    if isinstance(row, dict) and all(type(value) is _TYPES.get(key) for key, value in row.items()):
        digest, executable = str(row.get("folder", row.get("file"))), tuple(row.get("executable", ()))
        is_complete = "url" in row and ("file" in row) != ("folder" in row) and is_digest(digest)
        if is_complete and all(isinstance(path, str) for path in executable):
            return Approval(
                row["url"], digest, "folder" in row, executable, row.get("exempt", False), row.get("note", "")
            )
    hint = "give it a url and a file or folder digest, and at most executable, exempt and note"
    raise error("invalid-reviews", "this is not an approval", Position(file, 0, f"approvals[{index}]"), hint=hint)


def dump_reviews(approvals: Iterable[Approval]) -> bytes:
    """Write a line for each approval, beside those of the same path, so that branches seldom touch the same place."""
    import tomli_w

    def text(value: str) -> str:
        # tomllib reads a literal string several times faster than one that may hold escapes.
        if value.isprintable() and "'" not in value:
            return f"'{value}'"
        return tomli_w.dumps({"x": value.encode(errors="replace").decode()}).removeprefix("x = ").removesuffix("\n")

    def order(approval: Approval) -> tuple[str, str, Approval]:
        address = parse_url(approval.url)
        return address.home, address.path, approval

    lines = ["# What has been reviewed, by content. `sendlock approve` adds to it.", "version = 1", "approvals = ["]
    for each in sorted(set(approvals), key=order):
        fields = [f"url = {text(each.url)}", f"{'folder' if each.is_tree else 'file'} = {text(each.sha256)}"]
        fields += [f"executable = [{', '.join(map(text, each.executable))}]"] * bool(each.executable)
        fields += ["exempt = true"] * each.is_exempt + [f"note = {text(each.note)}"] * bool(each.note)
        lines.append(f"  {{ {', '.join(fields)} }},")
    return "\n".join([*lines, "]", ""]).encode()
