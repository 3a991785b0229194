"""A package as one entry of a tool's folder: its files there, and what the receipt says about it."""

import json
import os
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from lockfiles.digests import file_digest
from resolver.content import Blob
from resolver.installing.packages import Package
from resolver.installing.places import Place
from resolver.installing.survey import HAS_MODES, Mark, digests, without_litter
from resolver.installing.targets import Form
from resolver.store.drift import Drift
from resolver.store.receipts import ABSENT, Row


class Unit(NamedTuple):
    """Paths start at the tool's folder."""

    name: str
    package: Package
    data: Mapping[str, bytes | Blob]
    marks: Mapping[str, Mark]
    notes: tuple[Row, ...]
    """What `verify` needs to get from these files back to the locked digest."""

    def claims(self) -> list[Row]:
        return [Row(path, "file", mark.digest) for path, mark in self.marks.items()]

    def differences(self, found: Mapping[str, Mark], place: Place) -> tuple[str, ...]:
        """A line for each file in a survey that is not as it should be."""
        modes = (
            f"{'mode':<11}{place.label(path)} should {'' if mark.executable else 'not '}be executable"
            for path, mark in self.marks.items()
            if path in found and found[path].executable != mark.executable
        )
        drift = Drift.between(digests(self.marks), digests(without_litter(found, self.marks)))
        return (*drift.lines(place.label()), *modes)

    def is_in_place(self, place: Place) -> bool:
        """Whether its local source lies in the tool's folder, or is linked from there."""
        origin = self.package.origin
        return bool(origin) and (
            origin == os.path.realpath(os.path.join(place.real, self.name))
            or (os.path.dirname(origin) == place.real and place.form in ("skill", "claude", "opencode"))
        )


def units_for(packages: Iterable[Package], form: Form) -> list[Unit]:
    return [unit_of(package, form) for package in packages if package.is_skill == (form == "skill")]


def unit_of(package: Package, form: Form) -> Unit:
    return _skill(package) if package.is_skill else _subagent(package, form)


def _skill(package: Package) -> Unit:
    name, own = package.name, package.digests
    upstream = own if package.upstream is None else package.upstream
    changed = (path for path in {*own, *upstream} if own.get(path) != upstream.get(path))
    return Unit(
        name,
        package,
        {f"{name}/{path}": file.body for path, file in package.files.items()},
        {f"{name}/{path}": Mark(own[path], HAS_MODES and file.executable) for path, file in package.files.items()},
        (
            Row(name, "source", package.source),
            *(Row(f"{name}/{path}", "upstream", upstream.get(path, ABSENT)) for path in changed),
        ),
    )


def _subagent(package: Package, form: Form) -> Unit:
    from resolver.installing.subagents import convert

    original = package.files[""].data
    name, data = convert(package.name, original, form)
    notes = [Row(name, "source", package.source)]
    if package.upstream is not None and data != original:
        notes.append(Row(name, "original", json.dumps(original.decode(errors="surrogateescape"))))
    return Unit(name, package, {name: data}, {name: Mark(file_digest(data))}, tuple(notes))
