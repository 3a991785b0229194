"""The folders that a manifest had as targets when it was last installed, so that one that is dropped is emptied.

A tool's folder is found again from the table of targets, but any other is known only from this record. It lies in
`.git`, where no commit can change it. For the personal manifest, the copy of the last install serves.
"""

import json
import os
from collections.abc import Iterable
from contextlib import suppress

from lockfiles.digests import file_digest
from resolver.files import read_bytes, replace_file
from resolver.installer.places import InstallScope
from resolver.installer.targets import is_folder_target
from resolver.manifest.workspace import Workspace
from resolver.problems import SendlockError
from resolver.project import SKILLS_MANIFEST
from resolver.skills.manifest import load_skillset
from resolver.store.checkout import Checkout
from resolver.store.installed import last_installed
from resolver.store.receipts import owner_from, receipt_in


def former_folders(scope: InstallScope) -> list[str]:
    """Return the recorded targets. A record that cannot be read has none."""
    names: Iterable[str] = ()
    with suppress(OSError, ValueError, SendlockError):
        if path := _record_path(scope):
            names = list(map(str, json.loads(read_bytes(path))))
        elif scope.is_personal and not scope.agent and (last := last_installed(scope.base).get(SKILLS_MANIFEST)):
            names = [target.value for target in load_skillset(Workspace(scope.base, {SKILLS_MANIFEST: last})).targets]
    return list(filter(is_folder_target, names))


def record_folders(scope: InstallScope, targets: Iterable[str]) -> None:
    """Record the folders among the manifest's targets, and the former ones that still hold a receipt."""
    if path := _record_path(scope):
        former = former_folders(scope)
        filled = (name for name in former if receipt_in(scope.places([name])[0].real, scope.owner).rows)
        if (names := sorted({*filter(is_folder_target, targets), *filled})) != former:
            with suppress(OSError):  # The checkout may be read-only.
                replace_file(path, json.dumps(names).encode(), sync=False)


def _record_path(scope: InstallScope) -> str:
    checkout = None if scope.user or scope.agent else Checkout.around(scope.home)
    if not checkout:
        return ""
    manifest = file_digest(os.fsencode(owner_from(checkout.root, scope.owner)))[:12]
    return os.path.join(checkout.git_folder, f"sendlock-targets-{manifest}")
