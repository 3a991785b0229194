"""Taking over the copies of one skill: which of their files become overrides, and which paths become ours."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from resolver.authoring.importing.folder_hashes import is_never_copied
from resolver.authoring.importing.installed import ForeignCopy, is_private
from resolver.content import Blob
from resolver.installer.places import label_of
from resolver.problems import Position, Problem, Problems, SendlockError
from resolver.transaction import Transaction

OVERRIDES_FOLDER = "skill-overrides"


@dataclass
class Adoption:
    """All that an import does to files beside the manifest and the lock. Paths are absolute."""

    base: str
    problems: Problems
    adopted: set[str] = field(default_factory=set)
    overrides: dict[str, bytes] = field(default_factory=dict)
    _private_modes: dict[str, int] = field(default_factory=dict)
    _renamed: list[str] = field(default_factory=list)

    def keep_edits(
        self, name: str, copies: Sequence[ForeignCopy], original: Mapping[str, Blob]
    ) -> dict[str, str | None]:
        """Return the overrides that give the copies' files. Raises SendlockError if they were edited differently."""
        changes = {copy: copy.changes_to(original) for copy in copies}
        edited = {copy: files for copy, files in changes.items() if not all(map(is_never_copied, files))}
        if not changes:
            return {}
        copy, files = next(iter((edited or changes).items()))
        if any(other != files for other in edited.values()):
            raise differing_copies(name, edited)
        overrides: dict[str, str | None] = dict.fromkeys(files)
        for path, blob in files.items():
            if blob:
                overrides[path] = f"{OVERRIDES_FOLDER}/{name}/{path}"
                self._save(f"{OVERRIDES_FOLDER}/{name}/{path}", blob, os.path.join(copy.folder, path), path in original)
        return overrides

    def replace_links(self, copies: Iterable[ForeignCopy], original: Iterable[str]) -> None:
        """Adopt each link that stands where the skill has files, as a link of upstream's does in a copy of it."""
        for copy in copies:
            self.adopted.update(os.path.join(copy.folder, link) for link in map(copy.link_over, original) if link)

    def _save(self, name: str, blob: Blob, source: str, is_replacement: bool) -> None:
        path = os.path.join(self.base, name)
        if os.path.lexists(path):
            message = f"this file is in the way of the edit in {label_of(source)}"
            raise SendlockError(Problem("clash", message, Position(label_of(path)), "move it away"))
        mode = os.stat(source).st_mode
        self.overrides[path] = blob.data
        if ~mode & 0o044:
            self._private_modes[name.removeprefix(f"{OVERRIDES_FOLDER}/")] = mode & (0o777 if is_replacement else 0o666)
        if mode & 0o100 and not is_replacement:
            message = "a file that an override adds is not executable, so this one no longer is"
            hint = "have the skill run it through its interpreter"
            self.problems.append(Problem("not-imported", message, Position(label_of(source)), hint, "warning"))

    def take_over(self, name: str, paths: Sequence[str], copies: Sequence[ForeignCopy]) -> None:
        """Adopt the copies and links. One with another name than the skill's makes way for the new folder."""
        for path in paths:
            new = os.path.join(os.path.dirname(path), name)
            if path == new or (os.path.exists(new) and os.path.realpath(new).lower() == path.lower()):
                self.adopted.add(new)
                continue
            copy = next((copy for copy in copies if copy.folder == path), None)
            private = [file for file in copy.files if is_private(file)] if copy else []
            if copy and (private or copy.has_others):
                self._renamed += (os.path.join(path, file) for file in copy.files if file not in private)
            else:
                self._renamed.append(path)
            message = f'sendlock names it "{name}", so it moves to {label_of(new)}'
            hint = f"to keep the old name, add `as: {os.path.basename(path).removesuffix('.md')}` to its entry"
            self.problems.append(Problem("renamed-copy", message, Position(label_of(path)), hint, "warning"))

    def add_to(self, transaction: Transaction, tool_folders: Sequence[str]) -> None:
        """Remove the copies that move, and keep each edited file as private as it was."""
        for path in self._renamed:
            transaction.delete(path)
        for folder in (os.path.realpath(os.path.join(self.base, OVERRIDES_FOLDER)), *tool_folders):
            for name, mode in self._private_modes.items():
                transaction.set_mode(os.path.normpath(os.path.join(folder, name)), mode)


def differing_copies(name: str, copies: Iterable[ForeignCopy]) -> SendlockError:
    folders, hint = tuple(label_of(copy.folder) for copy in copies), "make them the same, or move all but one away"
    return SendlockError(
        Problem("edited", f'the copies of "{name}" were edited differently', None, hint, details=folders)
    )
