"""A copy is a package as one entry of a tool's folder. This module compares it with the files on the disk."""

import os
import stat
from collections.abc import Container, Mapping
from contextlib import suppress
from typing import NamedTuple

from lockfiles.digests import file_digest
from resolver.content import MAX_TREE_BYTES
from resolver.files import is_executable, read_bytes, walk
from resolver.installer.packages import Package
from resolver.installer.places import InstallPlace
from resolver.manifest.frontmatter import MARKERS
from resolver.outputs.file_trees import File
from resolver.outputs.privacy import withheld_bits
from resolver.store.drift import Drift
from resolver.store.litter import is_litter
from resolver.store.receipts import Row


class Mark(NamedTuple):
    """A file's identity. A link, a pipe or an unreadable file has no digest, and so equals nothing."""

    digest: str
    executable: bool = False


def scan(folder: str, name: str) -> dict[str, Mark]:
    """Return every file at or below `name`, by its path from `folder`. Links are not followed. Raises OSError."""
    top = os.path.join(folder, name)
    try:
        status = os.lstat(top)
    except FileNotFoundError, NotADirectoryError:
        return {}
    if not stat.S_ISDIR(status.st_mode):
        return {name: _mark(top, status)}
    return {f"{name}/{path}": _mark(entry.path, entry.stat(follow_symlinks=False)) for path, entry in walk(top)}


def scan_through_link(folder: str, name: str) -> dict[str, Mark]:
    """As `scan`, but a link to a skill or to a file stands for that, as it does for the tools."""
    real = os.path.realpath(os.path.join(folder, name))
    if not any(os.path.isfile(path) for path in (real, *(os.path.join(real, marker) for marker in MARKERS))):
        return scan(folder, name)
    parent, own = os.path.split(real)
    return {name + path.removeprefix(own): mark for path, mark in scan(parent, own).items()}


def without_litter(folder: str, found: Mapping[str, Mark], expected: Container[str] = ()) -> dict[str, Mark]:
    """Drop from a scan of `folder` the files that Python and file managers leave behind."""
    return {path: mark for path, mark in found.items() if path in expected or not is_litter(folder, path)}


def digests(marks: Mapping[str, Mark]) -> dict[str, str]:
    return {path: mark.digest for path, mark in marks.items()}


def _mark(path: str, status: os.stat_result) -> Mark:
    with suppress(OSError):
        if stat.S_ISREG(status.st_mode):
            return Mark(file_digest(read_bytes(path, MAX_TREE_BYTES)), is_executable(status))
    return Mark("")


class Copy(NamedTuple):
    """The files of one entry as they should be, by their paths from the tool's folder."""

    name: str
    package: Package
    files: Mapping[str, File]
    marks: Mapping[str, Mark]
    notes: tuple[Row, ...]
    """What `verify` needs to get from these files back to the locked digest."""

    def claims(self) -> list[Row]:
        return [Row(path, "file", mark.digest) for path, mark in self.marks.items()]

    def mode_of(self, path: str, place: InstallPlace) -> int:
        """The mode to create a file with, before the umask."""
        return (0o777 if self.marks[path].executable else 0o666) & ~withheld_bits(self.files[path].origins, place.real)

    def exposed(self, found: Mapping[str, Mark], place: InstallPlace) -> list[str]:
        """The files in a scan that more users can read than can read their sources."""
        return [
            path
            for path, file in self.files.items()
            if file.origins
            and path in found
            and os.lstat(os.path.join(place.real, path)).st_mode & 0o044 & ~self.mode_of(path, place)
        ]

    def differences(self, found: Mapping[str, Mark], place: InstallPlace) -> tuple[str, ...]:
        """A line for each file in a scan that is not as it should be."""
        modes = (
            f"{'mode':<11}{place.label(path)} should {'' if mark.executable else 'not '}be executable"
            for path, mark in self.marks.items()
            if path in found and found[path].executable != mark.executable
        )
        exposed = (
            f"{'mode':<11}{place.label(path)} is more readable than its source" for path in self.exposed(found, place)
        )
        return (*self.drift(found, place).lines(place.label()), *modes, *exposed)

    def drift(self, found: Mapping[str, Mark], place: InstallPlace) -> Drift:
        expected = digests(self.marks)
        drift = Drift.between(expected, digests(without_litter(place.real, found, self.marks)))
        return drift.with_conversions(place.real, expected)

    def is_in_place(self, place: InstallPlace) -> bool:
        """Whether the package's local source lies in the tool's folder, or is linked from there."""
        origin = self.package.origin
        return bool(origin) and (
            origin == os.path.realpath(os.path.join(place.real, self.name))
            or (os.path.dirname(origin) == place.real and place.form in ("skill", "claude", "opencode"))
        )
