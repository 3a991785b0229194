"""Keeping a copy of a local file as private as the file: no more readable, and no more committable."""

import os
import re
import threading
from collections.abc import Collection, Mapping
from contextlib import suppress

from resolver.files import folders_of, is_within, read_bytes, replace_file, shown
from resolver.outputs.file_trees import File
from resolver.problems import Position, Problem, Problems
from resolver.store.checkout import Checkout
from resolver.store.receipts import PREFIX, PRIVATE_SUFFIX

_GROUP, _OTHERS = 0o070, 0o007
_BEGIN, _END = "# sendlock: private copies in {}", "# sendlock: end"
_OWN_FILES = {".*sendlock-draft*", f"{PREFIX}*{PRIVATE_SUFFIX}"}
"""Drafts of private copies, and the receipts that name them."""


def withheld_bits(origins: Collection[str], folder: str) -> int:
    """The mode bits that a copy in the real path `folder` must lack, for those who cannot read all of its origins."""
    withheld = 0
    for path in origins if os.name != "nt" else ():
        needed = 0o044
        # A folder that holds the copy too shields both alike.
        while not is_within(folder, path):
            status = os.stat(path)
            granted = status.st_mode & needed
            withheld |= 0 if granted & _OTHERS else _OTHERS
            is_same_group = status.st_gid == os.getegid()
            withheld |= 0 if granted & _GROUP and (is_same_group or granted & _OTHERS) else _GROUP
            path, needed = os.path.dirname(path), 0o011
    return withheld


# The projects of a monorepo run side by side, and share one exclude file.
_ONE_WRITER = threading.Lock()


class Exclusions:
    """The rules that keep git from committing, in one folder, the copies of files that it would not commit.

    They go to `.git/info/exclude`. Like the files themselves they are then in no clone, and no copy is altered.
    """

    def __init__(self, folder: str, files: Mapping[str, File]) -> None:
        """`folder` is a real path, and `files` are the copies that it is to hold. Nothing is written before `save`."""
        self.problems = Problems()
        self.hidden: list[str] = []
        """The files and folders that are kept from git, by their paths from `folder`."""
        self._folder = folder
        self._exclude_file = self._heading = ""
        self._rules: set[str] = set()
        self._lifted: set[str] = set()
        origins = {origin for file in files.values() for origin in file.origins}
        if files and (checkout := Checkout.around(folder)) and (origins or _may_have_rules(checkout)):
            self._exclude_file = checkout.exclude_file()
            if self._exclude_file:
                self._plan(checkout, files, origins)

    def save(self) -> None:
        """Write the ignore rules, before any copy. A rule stays until its path holds a copy that may be committed."""
        if not self._exclude_file:
            return
        with _ONE_WRITER:
            before, rules, after = self._read()
            if (wanted := (rules - self._lifted) | self._rules) - _OWN_FILES != rules - _OWN_FILES:
                block = [self._heading, *sorted(wanted | _OWN_FILES), _END] if wanted - _OWN_FILES else []
                text = "".join(f"{line}\n" for line in [*before, *block, *after])
                replace_file(self._exclude_file, os.fsencode(text))

    def _plan(self, checkout: Checkout, files: Mapping[str, File], origins: Collection[str]) -> None:
        ignored, outside = _uncommittable(origins)
        uncommittable = ignored | outside
        private = {path for path, file in files.items() if not uncommittable.isdisjoint(file.origins)}
        tracked = checkout.tracked_in(self._folder) if private else set()
        for path in sorted(path for path in private if self._real(path) in tracked):
            # To commit the copy of a file from outside git is the user's choice.
            private.remove(path)
            if not ignored.isdisjoint(files[path].origins):
                self._refuse(path, "git tracks this copy", f"run `git rm --cached {shown(self._real(path))}`")
        public = {*(others := files.keys() - private), *folders_of(others)}
        hidden = sorted({next(top for top in (*folders_of([path]), path) if top not in public) for path in private})
        self.hidden = hidden
        unignored = checkout.unignored(map(self._real, hidden)) if hidden else set()
        for path in (path for path in hidden if self._real(path) in unignored or _is_readmitted(path, files)):
            self._refuse(path, "a `!` rule in a .gitignore would let it commit this copy", "remove that rule")

        def rule_for(path: str) -> str:
            return "/" + re.sub(r"[\\*?[ ]", r"\\\g<0>", checkout.relative(self._real(path))).replace("\n", "?")

        self._heading = _BEGIN.format(rule_for(""))
        self._rules, self._lifted = set(map(rule_for, hidden)), set(map(rule_for, public))
        _, known, _ = self._read()
        if new := tuple(shown(self._real(path)) for path in hidden if rule_for(path) not in known):
            message = f"git would not commit the sources of these copies, so {shown(self._exclude_file)} lists them"
            hint = "to commit a copy, commit its source"
            self.problems.append(Problem("kept-private", message, None, hint, "note", details=new))

    def _read(self) -> tuple[list[str], set[str], list[str]]:
        """The lines before this folder's rules, the rules, and the lines after them."""
        lines = _lines(self._exclude_file)
        with suppress(ValueError):
            start = lines.index(self._heading)
            end = lines.index(_END, start)
            return lines[:start], set(lines[start + 1 : end]), lines[end + 1 :]
        return lines, set(), []

    def _real(self, path: str) -> str:
        return os.path.normpath(os.path.join(self._folder, path))

    def _refuse(self, path: str, reason: str, hint: str) -> None:
        message = f"git would not commit its source, but {reason}"
        self.problems.append(Problem("exposed", message, Position(shown(self._real(path))), hint))


def _uncommittable(origins: Collection[str]) -> tuple[set[str], set[str]]:
    """The files that git ignores, and those that lie in no checkout."""
    checkouts = {folder: Checkout.around(folder) for folder in set(map(os.path.dirname, origins))}
    grouped: dict[Checkout | None, set[str]] = {}
    for origin in origins:
        grouped.setdefault(checkouts[os.path.dirname(origin)], set()).add(origin)
    ignored = {path for checkout, paths in grouped.items() if checkout for path in checkout.ignored(paths)}
    return ignored, grouped.get(None, set())


def _is_readmitted(path: str, files: Mapping[str, File]) -> bool:
    """Whether a .gitignore among the copies overrules an exclusion. Git cannot be asked before it is written."""
    for folder in reversed(folders_of([path])):
        if (rules := files.get(f"{folder}/.gitignore")) and b"!" in rules.data:
            from dulwich.ignore import IgnoreFilter

            inner = path.removeprefix(f"{folder}/") + ("" if path in files else "/")
            if (verdict := IgnoreFilter(rules.data.splitlines()).is_ignored(inner)) is not None:
                return not verdict
    return False


def _may_have_rules(checkout: Checkout) -> bool:
    """Whether git must be asked. An install of remote skills alone need not start it."""
    return _END in _lines(os.path.join(checkout.git_folder, "info", "exclude"))


def _lines(path: str) -> list[str]:
    with suppress(FileNotFoundError, NotADirectoryError):
        return list(map(os.fsdecode, read_bytes(path).splitlines()))
    return []
