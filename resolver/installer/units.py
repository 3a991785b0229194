"""A package as one entry of a tool's folder: its files there, and what the receipt says about it."""

import json
import os
import stat
from collections.abc import Container, Iterable, Mapping
from contextlib import suppress
from typing import NamedTuple

from lockfiles.digests import file_digest
from resolver.content import MAX_TREE_BYTES
from resolver.files import read_bytes, walk
from resolver.installer.packages import Package
from resolver.installer.places import Place
from resolver.installer.targets import Form
from resolver.outputs.file_trees import File
from resolver.outputs.privacy import withheld_bits
from resolver.store.drift import Drift
from resolver.store.litter import is_litter
from resolver.store.receipts import ABSENT, Row

HAS_MODES = os.name != "nt"


class Mark(NamedTuple):
    """A file's identity. A link, a pipe or an unreadable file has no digest, and so equals nothing."""

    digest: str
    executable: bool = False


def survey(folder: str, unit: str) -> dict[str, Mark]:
    """Everything at or below `unit`, by its path from `folder`. Links are not followed. Raises OSError."""
    top = os.path.join(folder, unit)
    try:
        status = os.lstat(top)
    except FileNotFoundError, NotADirectoryError:
        return {}
    if not stat.S_ISDIR(status.st_mode):
        return {unit: _mark(top, status)}
    return {f"{unit}/{path}": _mark(entry.path, entry.stat(follow_symlinks=False)) for path, entry in walk(top)}


def without_litter(folder: str, found: Mapping[str, Mark], expected: Container[str] = ()) -> dict[str, Mark]:
    """Using a skill, or looking at it, leaves files that are nobody's work. `found` is a survey in `folder`."""
    return {path: mark for path, mark in found.items() if path in expected or not is_litter(folder, path)}


def digests(marks: Mapping[str, Mark]) -> dict[str, str]:
    return {path: mark.digest for path, mark in marks.items()}


def _mark(path: str, status: os.stat_result) -> Mark:
    with suppress(OSError):
        if stat.S_ISREG(status.st_mode):
            return Mark(file_digest(read_bytes(path, MAX_TREE_BYTES)), HAS_MODES and bool(status.st_mode & 0o100))
    return Mark("")


class Unit(NamedTuple):
    """Paths start at the tool's folder."""

    name: str
    package: Package
    files: Mapping[str, File]
    marks: Mapping[str, Mark]
    notes: tuple[Row, ...]
    """What `verify` needs to get from these files back to the locked digest."""

    def claims(self) -> list[Row]:
        return [Row(path, "file", mark.digest) for path, mark in self.marks.items()]

    def mode_of(self, path: str, place: Place) -> int:
        """The mode to create a file with, before the umask."""
        return (0o777 if self.marks[path].executable else 0o666) & ~withheld_bits(self.files[path].origins, place.real)

    def exposed(self, found: Mapping[str, Mark], place: Place) -> list[str]:
        """The files in a survey that more users can read than can read their sources."""
        return [
            path
            for path, file in self.files.items()
            if file.origins
            and path in found
            and os.lstat(os.path.join(place.real, path)).st_mode & 0o044 & ~self.mode_of(path, place)
        ]

    def differences(self, found: Mapping[str, Mark], place: Place) -> tuple[str, ...]:
        """A line for each file in a survey that is not as it should be."""
        modes = (
            f"{'mode':<11}{place.label(path)} should {'' if mark.executable else 'not '}be executable"
            for path, mark in self.marks.items()
            if path in found and found[path].executable != mark.executable
        )
        exposed = (
            f"{'mode':<11}{place.label(path)} is more readable than its source" for path in self.exposed(found, place)
        )
        drift = Drift.between(digests(self.marks), digests(without_litter(place.real, found, self.marks)))
        return (*drift.lines(place.label()), *modes, *exposed)

    def is_in_place(self, place: Place) -> bool:
        """Whether its local source lies in the tool's folder, or is linked from there."""
        origin = self.package.origin
        return bool(origin) and (
            origin == os.path.realpath(os.path.join(place.real, self.name))
            or (os.path.dirname(origin) == place.real and place.form in ("skill", "claude", "opencode"))
        )


def units_for(packages: Iterable[Package], form: Form) -> list[Unit]:
    return [
        unit_of(package, form) for package in packages if package.kind == ("skill" if form == "skill" else "subagent")
    ]


def unit_of(package: Package, form: Form) -> Unit:
    return _skill(package) if package.kind == "skill" else _subagent(package, form)


def _skill(package: Package) -> Unit:
    name, own = package.name, package.digests
    upstream = own if package.upstream is None else package.upstream
    changed = (path for path in {*own, *upstream} if own.get(path) != upstream.get(path))
    return Unit(
        name,
        package,
        {f"{name}/{path}": file for path, file in package.files.items()},
        {f"{name}/{path}": Mark(own[path], HAS_MODES and file.executable) for path, file in package.files.items()},
        (
            Row(name, "source", package.source),
            *(Row(f"{name}/{path}", "upstream", upstream.get(path, ABSENT)) for path in changed),
            *([_original(name, package.replaced_marker.data)] if package.replaced_marker else []),
        ),
    )


def _subagent(package: Package, form: Form) -> Unit:
    from resolver.installer.subagents import convert

    original = package.files[""].data
    name, data = convert(package.name, original, form)
    notes = [Row(name, "source", package.source)]
    if package.upstream is not None and data != original:
        notes.append(_original(name, original))
    file = package.files[""]._replace(body=data)
    return Unit(name, package, {name: file}, {name: Mark(file_digest(data))}, tuple(notes))


def _original(unit: str, text: bytes) -> Row:
    return Row(unit, "original", json.dumps(text.decode(errors="surrogateescape")))
