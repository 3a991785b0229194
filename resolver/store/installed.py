"""The personal manifest and lock as they were last installed. `diff` compares with these, so it needs no checkout."""

import os
from collections.abc import Mapping

from lockfiles import native
from resolver.manifest.workspace import Workspace
from resolver.project import SKILLS_MANIFEST
from resolver.store.locks import MAX_LOCK_BYTES

FOLDER = ".installed"


def record_of(workspace: Workspace, lock: str) -> dict[str, bytes]:
    """Return the files of the record that must change, by absolute path."""
    files = {
        # The record describes one machine, so it stays out of a repository of dotfiles.
        ".gitignore": b"*\n",
        SKILLS_MANIFEST: workspace.read(SKILLS_MANIFEST) or b"",
        native.FILE_NAME: lock.encode(),
    }
    last = last_installed(workspace.folder)
    return {os.path.join(workspace.path(FOLDER), name): data for name, data in files.items() if last.get(name) != data}


def last_installed(folder: str) -> Mapping[str, bytes]:
    """Return the recorded files by name, which is none before the first install."""
    record = Workspace(os.path.join(folder, FOLDER))
    names = (".gitignore", SKILLS_MANIFEST, native.FILE_NAME)
    return {name: data for name in names if (data := record.read(name, MAX_LOCK_BYTES)) is not None}
