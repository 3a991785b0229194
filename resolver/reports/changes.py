"""What `diff` reports, and how two versions of one resource differ file by file."""

import os
import shutil
from collections.abc import Collection, Container, Iterable, Iterator, Mapping
from io import BytesIO
from itertools import dropwhile, groupby
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal, NamedTuple

from lockfiles.changes import Change
from lockfiles.model import Resource
from resolver.access.changes import AccessChange
from resolver.access.scripts import is_script
from resolver.content import Blob, Content
from resolver.manifest.entries import OverriddenFile
from resolver.outputs.file_trees import File, fetched_file, fetched_folder
from resolver.problems import Problem, error
from resolver.reports.addresses import address_of
from resolver.reports.history import complaint, git

Texts = tuple[bytes | Blob, bytes | Blob]

_NO_SETTINGS = {"GIT_DIR": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "GIT_ATTR_NOSYSTEM": "1", "LC_ALL": "C"}


class Hunks(NamedTuple):
    """A unified diff, from its first `@@` on. The text is a blob, so that all diffs together need not be in memory."""

    text: bytes | Blob = b""
    insertions: int = 0
    deletions: int = 0

    @property
    def lines(self) -> tuple[str, ...]:
        return tuple(bytes(self.text).decode(errors="backslashreplace").split("\n")[:-1])


def hunks_of(pairs: Iterable[Texts]) -> dict[Texts, Hunks]:
    """Return the diff of each pair that differs. No git setting affects it."""
    differing = [(old, new) for old, new in dict.fromkeys(pairs) if bytes(old) != bytes(new)]
    if not differing:
        return {}
    if not shutil.which("git"):
        return {pair: _hunks_from(_unified_diff(*pair)) for pair in differing}
    with TemporaryDirectory(prefix="sendlock-") as folder, Path(folder, "diff").open("w+b") as output:
        for side, texts in zip(("old", "new"), zip(*differing, strict=True), strict=True):
            Path(folder, side).mkdir()
            for number, text in enumerate(texts):
                Path(folder, side, str(number)).write_bytes(bytes(text))
        environment = {name: os.environ[name] for name in ("PATH", "SYSTEMROOT") if name in os.environ} | _NO_SETTINGS
        done = git(folder, ["diff", "--no-index", "--no-renames", "--text", "old", "new"], environment, output)
        output.seek(0)
        found = {differing[number]: hunks for number, hunks in _split(output)}
    if done.returncode != 1 or len(found) != len(differing):
        raise error("no-git", f"git could not compare the files: {complaint(done)}", hint="check that git works")
    return found


def _split(output: Iterable[bytes]) -> Iterator[tuple[int, Hunks]]:
    """Yield the hunks of each numbered file. Every line of a hunk has a prefix, so none can pass for a header."""
    number = 0
    for is_header, lines in groupby(output, lambda line: line.startswith(b"diff --git a/old/")):
        if is_header:
            number = int(next(lines).rpartition(b"/")[2])
        else:
            yield number, _hunks_from(lines)


def _unified_diff(old: bytes | Blob, new: bytes | Blob) -> Iterator[bytes]:
    """Compare two texts where there is no git, which is much faster at it. Only `diff --user` gets that far."""
    from difflib import diff_bytes, unified_diff

    for line in diff_bytes(unified_diff, BytesIO(bytes(old)).readlines(), BytesIO(bytes(new)).readlines()):
        yield line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n"


def _hunks_from(lines: Iterable[bytes]) -> Hunks:
    hunks = list(dropwhile(lambda line: not line.startswith(b"@@"), lines))
    signs = bytes(line[0] for line in hunks)
    return Hunks(Blob.of(b"".join(hunks)), signs.count(b"+"), signs.count(b"-"))


Action = Literal["added", "removed", "modified"]
Runs = Literal["", "host", "sandbox"]


class FileDiff(NamedTuple):
    path: str
    """The path from the root of the repository."""
    action: Action
    mode: Literal["", "+x", "-x"]
    runs: Runs
    """Where the file runs. Empty if it is not a script."""
    is_binary: bool
    overridden: tuple[OverriddenFile, ...]
    changes_access: bool = False
    """Whether a change in the access summary comes from this file."""
    patch: Hunks = Hunks()

    @property
    def hunks(self) -> tuple[str, ...]:
        return self.patch.lines

    @property
    def insertions(self) -> int:
        return self.patch.insertions

    @property
    def deletions(self) -> int:
        return self.patch.deletions


class ResourceChange(NamedTuple):
    before: Resource | None
    after: Resource | None
    entries: tuple[str, ...]
    """The titles of the agents, skills and subagents for which it changed in this way."""
    runs_on_host: bool = False
    """Whether a harness names it as a script, or as the folder of one."""
    files: tuple[FileDiff, ...] | None = ()
    """The files that differ, or None if the bytes were unavailable. Empty for a removed resource."""

    @property
    def resource(self) -> Resource:
        resource = self.after or self.before
        assert resource is not None
        return resource

    @property
    def action(self) -> Action | Literal["moved"]:
        """The kind of change. `moved` means another commit or URL with the same bytes and modes."""
        if not self.before or not self.after:
            return "added" if self.after else "removed"
        old, new = ((r.sha256, r.executable if r.is_tree else bool(r.executable)) for r in (self.before, self.after))
        return "moved" if old == new else "modified"


class Diff(NamedTuple):
    revision: str
    commit: str
    entries: tuple[Change, ...]
    resources: tuple[ResourceChange, ...]
    warnings: tuple[Problem, ...]
    access: tuple[AccessChange, ...] = ()
    """The changes of access, those that allow more first. Local files count as well as the lock."""
    releases: Mapping[str, str] = {}
    """The release of each commit that has one, by `REPOSITORY@VERSION` as reports spell it."""

    @property
    def may_widen_access(self) -> bool:
        return any(change.may_widen for change in self.access)


def changed_files(
    change: ResourceChange,
    old: Content | None,
    new: Content,
    overrides: Collection[OverriddenFile],
    access_files: Container[str],
    *,
    has_sandbox: bool,
) -> Iterator[tuple[FileDiff, Texts]]:
    """Yield each file that differs, without its hunks, and the two texts from which to compute those.

    `has_sandbox` says that only agents use the resource. Agent tools run a skill's scripts on the host.
    """
    before, after = _files(change.before, old), _files(change.after, new)
    for name in sorted(before.keys() | after.keys()):
        was, now = (side.get(name, File(b"")) for side in (before, after))
        if (was.body, was.executable) == (now.body, now.executable):
            continue
        path = address_of(change.resource).inside(name)
        runs: Runs = ""
        # A harness's script can source any file beside it, so its whole folder counts.
        if change.runs_on_host or is_script(path, was) or is_script(path, now):
            runs = "sandbox" if has_sandbox and not change.runs_on_host else "host"
        # One NUL must not hide a script or a prompt from review.
        is_binary = not runs and not path.endswith(".md") and (b"\0" in was.data or b"\0" in now.data)
        found = FileDiff(
            path,
            "added" if name not in before else "removed" if name not in after else "modified",
            "" if was.executable == now.executable or name not in after else "+x" if now.executable else "-x",
            runs,
            is_binary,
            tuple(sorted(override for override in overrides if override.file in ("", name))),
            was.label in access_files or now.label in access_files,
        )
        yield found, (b"", b"") if is_binary else (was.body, now.body)


def _files(resource: Resource | None, content: Content | None) -> Mapping[str, File]:
    if resource is None or content is None:
        return {}
    content = content._replace(executable=resource.executable)
    return fetched_folder(resource.url, content) if resource.is_tree else {"": fetched_file(resource.url, content)}
