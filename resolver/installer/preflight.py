"""Checks before an install: errors that stop it, and warnings about what a tool will reject, shadow or miss."""

import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from resolver.files import is_within, walk
from resolver.installer.copies import Copy
from resolver.installer.kinds import KINDS, advice_on, left_out_of
from resolver.installer.loading import roots_of
from resolver.installer.packages import Package
from resolver.installer.places import InstallPlace, InstallScope, label_of, user_has
from resolver.installer.targets import SHARED, TARGETS, Target, is_folder_target, target_named
from resolver.outputs.file_trees import checkout_of
from resolver.outputs.hidden_text import check_files
from resolver.problems import Position, Problem

MAX_STRICT_FILES = 64
MAX_STRICT_BYTES = 1 << 20

_SIMPLE_PATH = r"(?=.{1,200}$)([\w.][\w.-]*/){0,7}[\w.][\w.-]*"


def check_places(places: Sequence[InstallPlace], scope: InstallScope, packages: Sequence[Package]) -> Iterator[Problem]:
    """A cloned repository can hold any link, so a project's folders must really be in it."""
    checkout = os.path.realpath(checkout_of(scope.base))
    first: dict[str, InstallPlace] = {}
    for place in places:
        at = Position(place.label())
        # Only the command line can name a folder outside the project.
        is_the_projects = not scope.user and is_within(place.path, checkout_of(scope.base))
        if is_the_projects and is_within(place.real.lower(), f"{checkout}{os.sep}.git".lower()):
            code = "symlink" if place.real != place.path else "unsafe-path"
            yield Problem(code, "it leads into git's own folder", at, "choose another folder, or remove the link")
        elif is_the_projects and not is_within(place.real, checkout):
            message = f"it leads through a link to {label_of(place.real)}, outside the project"
            yield Problem("symlink", message, at, "remove the link, or install for yourself with --user")
        elif os.path.lexists(place.real) and not os.path.isdir(place.real):
            yield Problem("not-a-folder", "it is not a folder", at, "move it out of the way")
        elif (other := first.setdefault(place.real, place)) is not place:
            message = f"it is the same folder as {other.label()}, which needs other files"
            yield Problem("overlap", message, at, "remove the link, or install for one of the two tools")
        for package in packages:
            if any(is_within(place.real, path) for path in package.inputs):
                message = f"{package.title} would be installed inside itself, at {place.label()}"
                yield Problem("overlap", message, package.at, "move the skill to a folder of its own")


def check_user_folders(targets: Sequence[str]) -> Iterator[Problem]:
    for name in (name for name in targets if not all(shelf.user for shelf in target_named(name).shelves)):
        message = f"{name} reads skills only from a project, so it has no folder of yours"
        yield Problem("unknown-target", message, hint="install it in a project, or name other tools with --target")


def check_exclusive(places: Sequence[InstallPlace], inputs: Collection[str]) -> Iterator[Problem]:
    """Refuse folders that --exclusive may not take over. `inputs` are the real paths of the user's own sources."""
    for place in (place for place in places if place.kind == "skill"):
        at = Position(place.label())
        if os.path.islink(place.path):
            message = f"it is a link to {label_of(place.real)}, so --exclusive will not replace it"
            yield Problem("symlink", message, at, "remove the link")
        elif any(map(is_folder_target, place.targets)):
            message = "it may hold more than skills, so --exclusive will not replace it"
            yield Problem("overlap", message, at, "name a tool with --target, or drop --exclusive")
        elif "agents" not in place.targets and any(SHARED in TARGETS[name].shelves for name in place.targets):
            message = "other tools read this folder too, so --exclusive will not replace it for one of them"
            yield Problem("overlap", message, at, "pass `--target agents` to replace it for all")
        for path in sorted(path for path in inputs if is_within(path, place.real)):
            message = f"--exclusive would delete your own files in {label_of(path)}"
            yield Problem("overlap", message, at, "move the project and its sources out of that folder")


def check_strict(packages: Sequence[Package]) -> Iterator[Problem]:
    """Admit only a little plain text. The limits hold for all skills and subagents together."""
    for package in packages:
        for path, fault in _faults(package):
            hint = "remove the file with a null override, or install without --strict"
            yield Problem("not-strict", f"{package.title}: {path} {fault}", package.at, hint)
    sizes = [file.size for package in packages for file in package.files.values()]
    for total, limit, what in ((len(sizes), MAX_STRICT_FILES, "files"), (sum(sizes), MAX_STRICT_BYTES, "bytes")):
        if total > limit:
            message = f"there are {total:,} {what} to install, and --strict admits {limit:,}"
            yield Problem("limit-exceeded", message, hint="list fewer skills, or install without --strict")


def _faults(package: Package) -> Iterator[tuple[str, str]]:
    for folder in filter(os.path.isdir, package.inputs):
        yield from ((path, "is a link") for path, entry in walk(folder) if entry.is_symlink())
    for path, file in package.files.items():
        if file.executable:
            yield path, "is executable"
        if path and not re.fullmatch(_SIMPLE_PATH, path, re.ASCII):
            yield path, "is not a simple path: up to 8 names of letters, digits, `.`, `-` and `_`"
        try:
            file.data.decode()
        except UnicodeDecodeError:
            yield path or file.label, "is not UTF-8"


def warn_of_hidden_text(packages: Iterable[Package]) -> Iterator[Problem]:
    """Warn of what `skills add` and `update` refuse. Listing it by hand is how a user accepts it."""
    for package in packages:
        hint = f"the model reads what a reviewer cannot see; remove {package.title} unless you trust it"
        found = (problem for problem in check_files(package.files) if problem.severity == "error")
        yield from (problem._replace(severity="warning", hint=hint) for problem in found)


def advise(
    packages: Sequence[Package],
    layout: Mapping[InstallPlace, Sequence[Copy]],
    scope: InstallScope,
    leaving: Mapping[str, set[str]],
) -> Iterator[Problem]:
    """Yield the warnings. `leaving` names the entries of each real folder that the install replaces or removes."""
    chosen = list(dict.fromkeys(name for place in layout for name in place.targets))
    # An install to the shared folder is also for each tool of the user's that reads that folder.
    readers = [
        t
        for name, t in TARGETS.items()
        if name in chosen or ("agents" in chosen and SHARED.project in t.skills and user_has(t))
    ]
    for package in packages:
        yield from package.warnings
        yield from advice_on(package, [*map(target_named, chosen)], readers)
    for place, copies in layout.items():
        yield from left_out_of(place, packages)
        for name in place.targets:
            if copies and name != "agents" and place.form != "vibe-prompt":
                yield from _rivals(target_named(name), place, copies, scope, leaving)
    if any(package.kind == "subagent" for package in packages):
        yield from _without_subagents(chosen)


def _rivals(
    target: Target, place: InstallPlace, copies: Sequence[Copy], scope: InstallScope, leaving: Mapping[str, set[str]]
) -> Iterator[Problem]:
    """Warn of namesakes with other content, in any folder that the tool reads."""
    kind = KINDS[place.kind]
    twins = kind.twins(target)
    ours = {copy.name if kind.is_folder else copy.package.name: copy for copy in copies}
    is_ahead = True
    for root in roots_of(target, [scope.base], place.kind):
        real = os.path.realpath(root.path)
        is_ahead = is_ahead and real != place.real
        for rival in kind.found_in(root, target, leaving.get(real, ())):
            copy = ours.get(rival.name)
            if not copy or rival.status == "rejected" or os.path.realpath(rival.path) == copy.package.origin:
                continue
            if rival.marks() == {path.partition("/")[2]: mark for path, mark in copy.marks.items()}:
                continue
            mine, other = place.label(copy.name), label_of(rival.path)
            if twins == "all":
                outcome = f"both {mine} and {other}"
            elif real == place.real or twins == "any":
                outcome = f"either {mine} or {other}"
            else:
                outcome = f"{other} in place of {mine}" if is_ahead else f"{mine} in place of {other}"
            message = f"{target.title} will load {outcome}"
            yield Problem("shadowed", message, copy.package.at, "remove or rename one of them", "warning")


def _without_subagents(chosen: Sequence[str]) -> Iterator[Problem]:
    able = [name for name, target in TARGETS.items() if target.subagents]
    skipped = [name for name in chosen if name not in able]
    if skipped == list(chosen) or (skipped := [name for name in skipped if name != "agents"]):
        message = f"subagents are not installed for {', '.join(skipped)}"
        yield Problem("no-subagents", message, None, f"the targets that take them are {', '.join(able)}", "warning")
