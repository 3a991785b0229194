"""What `diff` reports, and how two versions of one resource differ file by file."""

import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal, NamedTuple

from lockfiles.changes import Change
from lockfiles.model import Resource
from resolver.content import Content
from resolver.problems import Problem, error
from resolver.reports.addresses import address_of
from resolver.reports.history import complaint, git
from resolver.reports.overridden import OverriddenFile

Texts = tuple[bytes, bytes]

_NO_SETTINGS = {"GIT_DIR": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "GIT_ATTR_NOSYSTEM": "1", "LC_ALL": "C"}


def hunks_of(pairs: Iterable[Texts]) -> dict[Texts, tuple[str, ...]]:
    """Return the unified diff, from its first `@@` on, of each pair that differs. No git setting affects it."""
    differing = [(old, new) for old, new in dict.fromkeys(pairs) if old != new]
    if not differing:
        return {}
    with TemporaryDirectory(prefix="sendlock-") as folder:
        for side, texts in zip(("old", "new"), zip(*differing, strict=True), strict=True):
            Path(folder, side).mkdir()
            for number, data in enumerate(texts):
                Path(folder, side, str(number)).write_bytes(data)
        environment = {name: os.environ[name] for name in ("PATH", "SYSTEMROOT") if name in os.environ} | _NO_SETTINGS
        done = git(folder, ["diff", "--no-index", "--no-renames", "--text", "old", "new"], environment)
    # Every line of a hunk has a prefix, so no content can pass for a header.
    _, *parts = re.split(r"\ndiff --git a/old/([0-9]+) .*", "\n" + done.stdout.decode(errors="backslashreplace")[:-1])
    if done.returncode != 1 or len(parts) != 2 * len(differing):
        raise error("no-git", f"git could not compare the files: {complaint(done)}", hint="check that git works")
    return {
        differing[int(number)]: tuple(text[text.index("\n@@") + 1 :].split("\n"))
        for number, text in zip(parts[::2], parts[1::2], strict=True)
    }


Action = Literal["added", "removed", "modified"]
Runs = Literal["", "host", "sandbox"]

_SCRIPT_ENDINGS = (".sh", ".bash", ".ps1", ".bat", ".cmd", ".py", ".js", ".mjs", ".cjs", ".ts", ".rb", ".pl")


class FileDiff(NamedTuple):
    path: str
    """The path from the root of the repository."""
    action: Action
    mode: Literal["", "+x", "-x"]
    runs: Runs
    """Where the file runs. Empty if it is not a script."""
    is_binary: bool
    overridden: tuple[OverriddenFile, ...]
    hunks: tuple[str, ...] = ()

    @property
    def insertions(self) -> int:
        return sum(line.startswith("+") for line in self.hunks)

    @property
    def deletions(self) -> int:
        return sum(line.startswith("-") for line in self.hunks)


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


class _File(NamedTuple):
    data: bytes
    is_executable: bool


def changed_files(
    change: ResourceChange,
    old: Content | None,
    new: Content,
    overrides: Collection[OverriddenFile],
    *,
    has_sandbox: bool,
) -> Iterator[tuple[FileDiff, Texts]]:
    """Yield each file that differs, without its hunks, and the two texts from which to compute those.

    `has_sandbox` says that only agents use the resource. Agent tools run a skill's scripts on the host.
    """
    before, after = _files(change.before, old), _files(change.after, new)
    for name in sorted(before.keys() | after.keys()):
        if before.get(name) == after.get(name):
            continue
        was, now = (side.get(name, _File(b"", False)) for side in (before, after))
        path = address_of(change.resource).inside(name)
        runs: Runs = ""
        # A harness's script can source any file beside it, so its whole folder counts.
        if change.runs_on_host or _is_script(path, was, now):
            runs = "sandbox" if has_sandbox and not change.runs_on_host else "host"
        # One NUL must not hide a script or a prompt from review.
        is_binary = not runs and not path.endswith(".md") and (b"\0" in was.data or b"\0" in now.data)
        found = FileDiff(
            path,
            "added" if name not in before else "removed" if name not in after else "modified",
            "" if was.is_executable == now.is_executable or name not in after else "+x" if now.is_executable else "-x",
            runs,
            is_binary,
            tuple(sorted(override for override in overrides if override.file in ("", name))),
        )
        yield found, (b"", b"") if is_binary else (was.data, now.data)


def _files(resource: Resource | None, content: Content | None) -> Mapping[str, _File]:
    if resource is None or content is None:
        return {}
    if not resource.is_tree:
        return {"": _File(content.data, bool(resource.executable))}
    executable = set(resource.executable)
    return {name: _File(blob.data, name in executable) for name, blob in content.files.items()}


def _is_script(path: str, *versions: _File) -> bool:
    return path.endswith(_SCRIPT_ENDINGS) or any(file.is_executable or file.data[:2] == b"#!" for file in versions)
