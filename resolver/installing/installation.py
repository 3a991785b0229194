"""From packages to plans for every folder, checked as a whole before anything is written."""

import os
from collections.abc import Collection, Sequence
from typing import NamedTuple

from resolver.installing.advice import advise
from resolver.installing.choosing import choose
from resolver.installing.guards import check_exclusive, check_places, check_strict
from resolver.installing.ownership import own_receipt, with_checkout_id
from resolver.installing.packages import Package
from resolver.installing.places import InstallScope, Place
from resolver.installing.plan import Permission, Plan
from resolver.installing.units import Unit, units_for
from resolver.outputs.privacy import Exclusions
from resolver.outputs.reading import File
from resolver.problems import Problem, Problems


class Options(NamedTuple):
    targets: Sequence[str] = ()
    frozen: bool = False
    dry_run: bool = False
    force: bool = False
    exclusive: bool = False
    strict: bool = False
    remove: bool = False
    forced: Collection[str] | None = None
    """The sources that `force` is limited to."""


class Installation(NamedTuple):
    scope: InstallScope
    plans: list[Plan]
    exclusions: list[Exclusions]
    warnings: tuple[Problem, ...]


def plan_installation(
    packages: Sequence[Package], scope: InstallScope, usual: Sequence[str], options: Options, inputs: Sequence[str] = ()
) -> Installation:
    """`usual` are the manifest's targets, and `inputs` more paths to protect. Raises SendlockError."""
    scope = with_checkout_id(scope)
    wanted, extra, abandoned = choose(scope, usual, options.targets or (usual if options.exclusive else ()))
    # A folder for subagents is of no concern while there are none.
    places = [
        place
        for place in (*wanted, *abandoned)
        if place.form == "skill"
        or not all(package.kind == "skill" for package in packages)
        or own_receipt(place.real, scope).rows
    ]
    protected = {os.path.realpath(scope.base), *inputs, *(path for package in packages for path in package.inputs)}
    problems = Problems(check_places(places, scope, packages))
    problems += check_exclusive(wanted, protected) if options.exclusive else ()
    problems += check_strict(packages) if options.strict else ()
    problems.raise_errors()

    layout = {place: units_for(packages, place.form) for place in places if place in wanted}
    permission = Permission(options.force, options.exclusive, options.forced)
    plans = [Plan(place, scope, permission, protected) for place in places]
    for plan in plans:
        plan.make(layout.get(plan.place, ()), is_extra=plan.place in extra)
        problems += plan.problems
    exclusions = [Exclusions(place.real, _copies(units, place)) for place, units in layout.items()]
    problems += (problem for each in exclusions for problem in each.problems)
    problems.raise_errors()
    leaving = {plan.place.real: {os.path.basename(step.path) for step in plan.steps} for plan in plans}
    return Installation(scope, plans, exclusions, (*problems, *advise(packages, layout, scope, leaving)))


def _copies(units: Sequence[Unit], place: Place) -> dict[str, File]:
    return {path: file for unit in units if not unit.is_in_place(place) for path, file in unit.files.items()}
