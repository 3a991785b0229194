"""Which folders an install, or a check of one, concerns."""

from collections.abc import Sequence
from typing import NamedTuple

from resolver.installer.ownership import own_receipt
from resolver.installer.places import InstallScope, Place
from resolver.installer.targets import DEFAULT_TARGETS, TARGETS, unknown_target
from resolver.problems import Problems
from resolver.skills.manifest import SkillSet


class ChosenPlaces(NamedTuple):
    wanted: list[Place]
    extra: list[Place]
    """Those of `wanted` that the manifest does not ask for."""
    abandoned: list[Place]
    """Filled earlier for a target that the manifest no longer has."""


def targets_of(manifest: SkillSet | None) -> Sequence[str]:
    """Raises SendlockError."""
    listed = manifest.targets if manifest else ()
    Problems(filter(None, (unknown_target(name.value, name.at) for name in listed))).raise_errors()
    return [name.value for name in listed] or DEFAULT_TARGETS


def choose(scope: InstallScope, usual: Sequence[str], asked: Sequence[str] = ()) -> ChosenPlaces:
    """With none `asked`, a folder that an earlier `--target` filled is kept in step too."""
    wanted = scope.places(asked or usual)
    abandoned: list[Place] = []
    taken = {place.real for place in wanted}
    for place in () if asked else scope.places(TARGETS):
        if place.real not in taken and (receipt := own_receipt(place.real, scope)).rows:
            taken.add(place.real)
            (wanted if receipt.is_extra else abandoned).append(place._replace(targets=place.targets[:1]))
    own = {place.real for place in scope.places(usual)}
    return ChosenPlaces(wanted, [place for place in wanted if place.real not in own], abandoned)
