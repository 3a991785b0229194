"""What is refused before any folder is looked into."""

import os
import re
from collections.abc import Collection, Iterator, Sequence

from resolver.files import is_within, walk
from resolver.installing.packages import Package
from resolver.installing.places import InstallScope, Place, label_of
from resolver.installing.targets import SHARED, TARGETS
from resolver.outputs.reading import checkout_of
from resolver.problems import Position, Problem

MAX_STRICT_FILES = 64
MAX_STRICT_BYTES = 1 << 20

_SIMPLE_PATH = r"(?=.{1,200}$)([\w.][\w.-]*/){0,7}[\w.][\w.-]*"


def check_places(places: Sequence[Place], scope: InstallScope, packages: Sequence[Package]) -> Iterator[Problem]:
    """A cloned repository can hold any link, so a project's folders must really be in it."""
    checkout = os.path.realpath(checkout_of(scope.base))
    first: dict[str, Place] = {}
    for place in places:
        at = Position(place.label())
        if not scope.user and (not is_within(place.real, checkout) or is_within(place.real, f"{checkout}{os.sep}.git")):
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


def check_exclusive(places: Sequence[Place], inputs: Collection[str]) -> Iterator[Problem]:
    """`inputs` are the real paths of the project and of its local sources."""
    for place in (place for place in places if place.form == "skill"):
        at = Position(place.label())
        if os.path.islink(place.path):
            message = f"it is a link to {label_of(place.real)}, so --exclusive will not replace it"
            yield Problem("symlink", message, at, "remove the link")
        elif "agents" not in place.targets and any(TARGETS[name].shelves[0] == SHARED for name in place.targets):
            message = "other tools read this folder too, so --exclusive will not replace it for one of them"
            yield Problem("overlap", message, at, "pass `--target agents` to replace it for all")
        for path in sorted(path for path in inputs if is_within(path, place.real)):
            message = f"--exclusive would delete your own files in {label_of(path)}"
            yield Problem("overlap", message, at, "move the project and its sources out of that folder")


def check_strict(packages: Sequence[Package]) -> Iterator[Problem]:
    """Plain text only, and little of it. The limits hold for all skills and subagents together."""
    for package in packages:
        for path, fault in _faults(package):
            hint = "remove the file with a null override, or install without --strict"
            yield Problem("not-strict", f"{package.title}: {path} {fault}", package.at, hint)
    sizes = [len(file.data) for package in packages for file in package.files.values()]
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
