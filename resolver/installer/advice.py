"""Warnings for an install that would succeed and yet not work: what a tool will reject, shadow or miss."""

import os
from collections.abc import Iterator, Mapping, Sequence

from resolver.installer.loading import MARKER, objection, roots_of, skills_in, subagents_in
from resolver.installer.packages import Package
from resolver.installer.places import InstallScope, Place, label_of
from resolver.installer.targets import SHARED, TARGETS, Target
from resolver.installer.units import Unit
from resolver.outputs.skill_files import frontmatter_in
from resolver.problems import Problem


def advise(
    packages: Sequence[Package],
    layout: Mapping[Place, Sequence[Unit]],
    scope: InstallScope,
    leaving: Mapping[str, set[str]],
) -> Iterator[Problem]:
    """`leaving` names the entries of each real folder that the install replaces or removes."""
    chosen = list(dict.fromkeys(name for place in layout for name in place.targets))
    # Whoever installs to the shared folder does so for all that read it.
    readers = [
        t for name, t in TARGETS.items() if name in chosen or ("agents" in chosen and SHARED.project in t.skills)
    ]
    for package in packages:
        yield from package.warnings
        if package.kind == "skill":
            yield from _rejections(package, readers)
            yield from _nested(package, [TARGETS[name] for name in chosen])
        else:
            yield from _changed_limits(package, [TARGETS[name] for name in chosen])
    for place, units in layout.items():
        for name in place.targets:
            if units and name != "agents" and place.form != "vibe-prompt":
                yield from _rivals(TARGETS[name], place, units, scope, leaving)
    if not all(package.kind == "skill" for package in packages):
        yield from _without_subagents(chosen)


def _rejections(package: Package, readers: Sequence[Target]) -> Iterator[Problem]:
    if MARKER not in package.files:
        message = f"{package.title} has no file named {MARKER}, so tools may not find it"
        yield Problem("rejected", message, package.at, f"add {MARKER} as an override", "warning")
        return
    front = frontmatter_in(package.files[MARKER])
    objectors: dict[str, list[str]] = {}
    for target in readers:
        if reason := objection(target, package.files[MARKER].data, front):
            objectors.setdefault(reason, []).append(target.title)
    for reason, titles in objectors.items():
        message = f"{_all_of(titles)} will reject {package.title}: {reason}"
        hint = front.flaws[0].hint if front.flaws else f"correct its {MARKER}, or replace that file with an override"
        yield Problem("rejected", message, package.at, hint, "warning")


def _nested(package: Package, targets: Sequence[Target]) -> Iterator[Problem]:
    nested = [path for path in package.files if path.endswith(f"/{MARKER}")]
    if nested and (titles := [target.title for target in targets if target.finds_nested]):
        message = f"{_all_of(titles)} will load {', '.join(nested)} in {package.title} as a skill of its own"
        yield Problem("nested-skill", message, package.at, "if unwanted, remove it with a null override", "warning")


def _changed_limits(package: Package, targets: Sequence[Target]) -> Iterator[Problem]:
    from resolver.installer.subagents import carried_limits

    changes: dict[str, list[str]] = {}
    for target in (target for target in targets if target.subagents):
        limits = carried_limits(package.files[""].data, target.shelves[1].form)
        if names := _all_of(sorted(limits.narrowed)):
            changes.setdefault(f"may not use {names} at all, since its rules for that cannot", []).append(target.title)
    for change, titles in changes.items():
        message = f"in {_all_of(titles)}, {package.title} {change} be carried over"
        hint = "if that will not do, list a local copy that is written for that tool, or drop the target"
        yield Problem("limits-changed", message, package.at, hint, "warning")


def _rivals(
    target: Target, place: Place, units: Sequence[Unit], scope: InstallScope, leaving: Mapping[str, set[str]]
) -> Iterator[Problem]:
    """Namesakes with other content, in any folder that the tool reads."""
    is_skill = place.form == "skill"
    ours = {unit.package.name: unit for unit in units}
    is_ahead = True
    for root in roots_of(target, [scope.base], subagents=not is_skill):
        real = os.path.realpath(root.path)
        is_ahead = is_ahead and real != place.real
        for rival in (skills_in if is_skill else subagents_in)(root, target, leaving.get(real, ())):
            unit = ours.get(rival.name)
            if not unit or rival.status == "rejected" or os.path.realpath(rival.path) == unit.package.origin:
                continue
            if rival.marks() == {path.partition("/")[2]: mark for path, mark in unit.marks.items()}:
                continue
            mine, other = place.label(unit.name), label_of(rival.path)
            if is_skill and target.twins == "all":
                outcome = f"both {mine} and {other}"
            elif real == place.real or (is_skill and target.twins == "any"):
                outcome = f"either {mine} or {other}"
            else:
                outcome = f"{other} in place of {mine}" if is_ahead else f"{mine} in place of {other}"
            message = f"{target.title} will load {outcome}"
            yield Problem("shadowed", message, unit.package.at, "remove or rename one of them", "warning")


def _without_subagents(chosen: Sequence[str]) -> Iterator[Problem]:
    able = [name for name, target in TARGETS.items() if target.subagents]
    skipped = [name for name in chosen if name not in able]
    if skipped == list(chosen) or (skipped := [name for name in skipped if name != "agents"]):
        message = f"subagents are not installed for {', '.join(skipped)}"
        yield Problem("no-subagents", message, None, f"the targets that take them are {', '.join(able)}", "warning")


def _all_of(titles: Sequence[str]) -> str:
    return " and ".join(filter(None, (", ".join(titles[:-1]), *titles[-1:])))
