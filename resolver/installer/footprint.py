"""The paths that an install depends on besides its manifest and lock. The stamp of `install` watches them."""

import os
from collections.abc import Iterator, Sequence
from itertools import islice

from resolver.files import is_within
from resolver.installer.copies import Copy, scan
from resolver.installer.loading import roots_of
from resolver.installer.places import InstallPlace, InstallScope, expand_folder
from resolver.installer.targets import SHARED, TARGETS, target_named
from resolver.store import installed
from resolver.store.stamp import status_of

MAX_OTHER_PATHS = 5000
"""How many paths may be watched beyond those of the copies. Past that, a whole install is the quicker check."""


def footprint(scope: InstallScope, layout: dict[InstallPlace, list[Copy]]) -> dict[str, str] | None:
    """Return the status of each path to watch, or None if no statuses can vouch for the installed copies."""
    copies = [(place, copy) for place, copies in layout.items() for copy in copies]
    # The copy of a local file also follows from that file's mode, and from git's ignore rules.
    if any(copy.package.inputs for _, copy in copies):
        return None
    if not scope.user and not all(is_within(place.real, scope.home) for place in layout):
        return None
    limit = MAX_OTHER_PATHS + 2 * sum(len(copy.files) for _, copy in copies)
    paths = list(islice(_paths(scope, list(layout)), limit))
    if len(paths) == limit:
        return None
    statuses = {path: status_of(path) for path in paths}
    # The copies are hashed after their statuses are taken, so no edit can slip in between.
    is_edited = any(copy.differences(scan(place.real, copy.name), place) for place, copy in copies)
    return None if is_edited else statuses


def _paths(scope: InstallScope, places: Sequence[InstallPlace]) -> Iterator[str]:
    """Yield all that lies where the project may have installed before, or where a chosen tool finds namesakes."""
    folders = {place.path for place in places}.union(*scope.known_folders().values())
    folders |= {os.path.join(scope.base, installed.FOLDER)}
    for place in places:
        # Any folder on the way could be replaced by a link that leads out of the project.
        parent = place.path
        while is_within(parent := os.path.dirname(parent), scope.base) and parent != scope.base:
            yield parent
        for target in map(target_named, place.targets):
            folders.update(root.path for root in roots_of(target, [scope.base], place.kind))
            yield from (expand_folder(name, scope.base) for name in target.extra_paths_in)
    if any("agents" in place.targets for place in places):
        # The advice on the shared folder is for the tools that the user has.
        readers = (target for target in TARGETS.values() if SHARED.project in target.skills)
        yield from (expand_folder(target.home, "") for target in readers if target.home)
    for folder in sorted(folders):
        yield folder
        for parent, subfolders, files in os.walk(folder, followlinks=True):
            yield from (os.path.join(parent, name) for name in (*subfolders, *files))
