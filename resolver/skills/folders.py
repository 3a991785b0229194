"""The files below a pattern's folder, in a commit or on disk, in the form that discovery reads."""

import os
import posixpath
import stat
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from resolver.content import Content
from resolver.files import is_real_folder
from resolver.graph.wants import Want
from resolver.manifest.frontmatter import MARKERS, parse_frontmatter
from resolver.manifest.urls import LocalPath, Location, Publication
from resolver.manifest.workspace import Workspace
from resolver.problems import Problem, SendlockError, error
from resolver.skills.discovery import FileList, discover
from resolver.skills.sources import Item, SkillSource
from resolver.sources.fetcher import Fetcher
from resolver.sources.interface import Listing
from resolver.sources.trust import ref_of
from resolver.store.receipts import installed_in

MAX_ENTRIES_SEARCHED = 500_000

FLAWS = ("integrity", "invalid-archive", "invalid-index", "limit-exceeded", "name-collision", "symlink", "unsafe-path")
"""The failures that are one skill's own, and say nothing about those beside it."""

_SHUT = ("not-allowed", "no-repository", "unknown-ref", "unsupported-repository")
_NEVER_ENTERED = (".git", ".venv", "__pycache__", "node_modules")


class CommitFolder:
    """A pattern's folder in one commit. Its trees are at hand, and its files are fetched as they are asked for."""

    def __init__(self, place: Location | Publication, paths: Sequence[str], fetcher: Fetcher) -> None:
        self.commit = place.ref
        self.files = FileList(paths, self._read)
        self._place = place
        self._fetcher = fetcher
        self.closed_doors: Sequence[str] = ()
        """The symlinks and submodules that were not entered, because the lock does not have them."""
        self._shut: set[str] = set()
        self._were_read: set[str] = set()
        self.failures: list[Problem] = []
        """The failures to read a file that say nothing about the file, such as a lost connection."""

    def request(self, paths: Iterable[str], *, is_tree: bool = False) -> list[Want]:
        """Start to fetch these files or folders, so that they share a round trip with the next that is awaited."""
        place = self._place
        place = place._replace(view="tree" if is_tree else "raw") if isinstance(place, Location) else place
        wants = [Want(place.with_path(path).url, is_tree) for path in paths]
        self._fetcher.request(wants)
        return wants

    def enter(self, doors: Iterable[str]) -> None:
        """List the SKILL.md behind each symlink or submodule that has one."""
        answers = self.markers_behind(doors)
        # A submodule that may not be read counts as a skill, so that it fails alone and can be excluded.
        self._shut = {path for path, answer in answers.items() if isinstance(answer, Problem) and answer.code in _SHUT}
        self.files = FileList([*self.files.paths, *self._read(list(answers)), *self._shut], self._read)

    def markers_behind(self, doors: Iterable[str]) -> dict[str, Content | Problem]:
        """Return, by path, the SKILL.md behind each symlink or submodule, or why there is none."""
        paths = [f"{door}/{marker}" for door in doors for marker in MARKERS]
        return dict(zip(paths, self._fetcher.get(self.request(paths)) if paths else (), strict=True))

    def passed_over(self) -> dict[str, str]:
        """Return the name of the skill behind each closed door that has one, by the door's path."""
        names = {}
        for path, answer in self.markers_behind(self.closed_doors).items():
            door = posixpath.dirname(path)
            if isinstance(answer, Content):
                names[door] = parse_frontmatter(answer.data, path).installed_name(posixpath.basename(door))
            elif answer.code in _SHUT:
                names[door] = posixpath.basename(door)
        return names

    def prove_choice(self, members: Collection[str]) -> None:
        """Put what was read, other than the members' own files, in the commit's proof, and so in any bundle."""
        others = [path for path in self._were_read if path not in members and posixpath.dirname(path) not in members]
        if others:
            self._fetcher.list_trees([(self._place, lambda listing: listing.add_to_proof(others))])

    def _read(self, paths: Sequence[str]) -> dict[str, bytes]:
        paths = [path for path in paths if path not in self._shut]
        answers = dict(zip(paths, self._fetcher.get(self.request(paths)) if paths else (), strict=True))
        problems = (answer for answer in answers.values() if isinstance(answer, Problem))
        self.failures += (p for p in problems if p.code not in ("not-found", *FLAWS))
        files = {path: answer.data for path, answer in answers.items() if isinstance(answer, Content)}
        self._were_read.update(files)
        return files


class _Listed(NamedTuple):
    files: list[str]
    doors: list[str]
    """The symlinks and submodules that lie where a skill could."""


def commit_folders(
    patterns: Sequence[SkillSource], fetcher: Fetcher, locked: Mapping[SkillSource, Collection[str]] = {}
) -> list[CommitFolder | Problem]:
    """List each pattern's folder at its ref. The trees are fetched for all the patterns at once.

    `locked` has the members of the patterns that stay as they are locked. No other symlink or submodule is entered.
    """

    def folder_of(pattern: SkillSource, listed: _Listed) -> CommitFolder:
        place = pattern.address
        assert not isinstance(place, LocalPath)
        place = place.at(fetcher.commits[ref_of(place)]) if place.has_named_ref else place
        folder = CommitFolder(place, listed.files, fetcher)
        folder.enter(door for door in listed.doors if door in locked.get(pattern, listed.doors))
        # A lock with a `**` was never written without looking behind its doors.
        if pattern in locked and not pattern.item.is_deep:
            folder.closed_doors = [door for door in listed.doors if door not in locked[pattern]]
        return folder

    found = fetcher.list_trees([(pattern.address, partial(_commit_files, pattern.item)) for pattern in patterns])
    return [
        paths if isinstance(paths, Problem) else folder_of(pattern, paths)
        for pattern, paths in zip(patterns, found, strict=True)
    ]


def _commit_files(pattern: Item, listing: Listing) -> _Listed | Problem:
    doors: list[str] = []

    def entries(folder: str) -> dict[str, bool]:
        found = listing.entries(folder)
        if pattern.is_tree and (
            posixpath.basename(folder) == "skills" if pattern.is_deep else folder == pattern.folder
        ):
            # A `**` finds a link's target by itself.
            doors.extend(
                posixpath.join(folder, name)
                for name, entry in found.items()
                if entry.is_submodule or (stat.S_ISLNK(entry.mode) and not pattern.is_deep)
            )
        return {name: stat.S_ISDIR(entry.mode) for name, entry in found.items()}

    try:
        return _Listed(_files_below(pattern, entries), doors)
    except SendlockError as failure:
        return failure.problems[0]


def local_files(pattern: Item, workspace: Workspace) -> FileList:
    """List a folder on disk, less the copies that `install` wrote there. Raises SendlockError."""

    def entries(folder: str) -> dict[str, bool]:
        # A `*` follows links, but a `**` that did could go round in circles.
        is_folder = is_real_folder if pattern.is_deep else os.path.isdir
        names = workspace.names(folder, hidden=pattern.is_deep)
        copies = installed_in(workspace.path(folder)) if names else set()
        return {name: is_folder(workspace.path(posixpath.join(folder, name))) for name in names if name not in copies}

    def read(paths: Sequence[str]) -> dict[str, bytes]:
        return {path: data for path in paths if (data := workspace.read(path)) is not None}

    return FileList(_files_below(pattern, entries), read)


def local_members(pattern: Item, workspace: Workspace) -> list[str]:
    """Return the paths of all that a local pattern matches, whatever its entry excludes."""
    findings = discover(pattern, local_files(pattern, workspace))
    return [finding.item.path or "." for finding in findings if not finding.omission]


def _files_below(pattern: Item, entries: Callable[[str], Mapping[str, bool]]) -> list[str]:
    """`entries` tells, for each name in a folder, whether it is a folder too."""
    folders, files = [pattern.folder], list[str]()
    for folder in folders:
        goes_deeper = pattern.is_deep or (pattern.is_tree and folder == pattern.folder)
        for name, is_folder in entries(folder).items():
            if not is_folder:
                files.append(posixpath.join(folder, name))
            elif goes_deeper and name not in _NEVER_ENTERED:
                folders.append(posixpath.join(folder, name))
        if len(folders) + len(files) > MAX_ENTRIES_SEARCHED:
            message = f"the search exceeds the limit of {MAX_ENTRIES_SEARCHED:,} files and folders"
            raise error("limit-exceeded", message, hint="name the folder that holds the skills")
    return files
