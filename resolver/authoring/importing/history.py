"""Recovering the commit of a skill whose tool recorded only a hash, by searching its repository's history.

The search goes newest first, for all of a repository's skills together. It asks for commits and trees, then for the
files of a folder's distinct versions alone. Tree ids and installed copies are compared with no file fetched.
"""

import heapq
import posixpath
import stat
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from lockfiles.digests import is_commit
from resolver.authoring.importing.folder_hashes import folder_hashes
from resolver.authoring.importing.installed import ForeignCopy
from resolver.authoring.importing.records import ForeignSkill
from resolver.content import MAX_TREE_FILES, limit_exceeded
from resolver.manifest.frontmatter import MARKERS, nearest_plain_name, parse_frontmatter
from resolver.problems import SendlockError
from resolver.skills.sources import DEFAULT_BRANCH
from resolver.sources.git.attributes import Attributes
from resolver.sources.git.dates import committed_at
from resolver.sources.git.lineage import Lineage
from resolver.sources.git.objects import Objects
from resolver.sources.git.snapshot import Incomplete, Snapshot
from resolver.sources.interface import TreeEntry

if TYPE_CHECKING:
    from resolver.sources.git.remote import Remote

MAX_COMMITS = 10_000
MAX_SEARCHED_BYTES = 512 << 20
"""The most bytes of trees that are fetched, and of versions that are hashed, for one ref."""

_FIRST_DEPTH, _MOST_DEPTH, _FIRST_BATCH, _MOST_BATCH = 64, 512, 8, 64
_DEEPEST_SKILL, _MOST_SKILLS = 8, 5000
_AS_ON_WINDOWS = "", b"* text=auto eol=crlf"


class FolderVersion(NamedTuple):
    """One state of a skill's folder, at the newest commit that has it."""

    commit: str
    path: str
    tree: str
    entries: Mapping[str, TreeEntry]
    attributes: tuple[tuple[str, str], ...]
    """The folder and blob id of each `.gitattributes` that applies, outermost first."""

    def blob_ids(self) -> set[str]:
        return {entry.id for entry in self.entries.values()} | {key for _, key in self.attributes}


@dataclass(eq=False)
class Recovery:
    """The search for one skill, and what it has found."""

    skill: ForeignSkill
    copies: Sequence[ForeignCopy]
    newest: FolderVersion | None = None
    recorded: FolderVersion | None = None
    """The version with the recorded commit or hash."""
    is_on_ref: bool = True
    """False if the recorded commit is one that the ref does not lead to."""
    copied: dict[ForeignCopy, FolderVersion] = field(default_factory=dict)
    """The version of each copy that is unedited."""
    obstacle: str = ""
    """Why the search was cut short, if it was."""
    seen: set[object] = field(default_factory=set)

    @property
    def is_settled(self) -> bool:
        """A copy that differs from the recorded version is sought too, since it may be stale and not edited."""
        is_known = self.recorded if self.skill.digest else self.recorded or self.newest
        return bool(is_known) and (len(self.copied) == len(self.copies) or len(self.skill.digest) == 40)

    def compare_copies(self, version: FolderVersion, *, again: bool = False) -> None:
        for copy in self.copies:
            if (again or copy not in self.copied) and copy.is_copy_of(version.entries):
                self.copied[copy] = version

    def settle(self, version: FolderVersion) -> None:
        self.recorded = version
        self.compare_copies(version, again=True)


class _Marker(NamedTuple):
    folder: str
    blob: str


class HistorySearch:
    """Searches one ref of one repository. It runs on a worker."""

    def __init__(self, ref: str, recoveries: Sequence[Recovery]) -> None:
        self.objects: Objects = {}
        self.tip = ""
        self.has_ref = self.may_move = True
        self.commits_searched = 0
        self._ref = ref or DEFAULT_BRANCH
        self._recoveries = recoveries
        self._markers: dict[str, list[_Marker]] = {}
        self._names: dict[str, str] = {}
        self._bytes = 0

    def run(self, remote: Remote) -> None:
        """Fill in the recoveries. If the ref is gone, the default branch is searched. Raises SendlockError."""
        self._remote = remote
        tip = remote.find(self._ref)
        self.has_ref, self.tip = bool(tip), tip or remote.resolve(DEFAULT_BRANCH)
        self.may_move = self.has_ref and not is_commit(self._ref) and remote.may_move(self._ref)
        self.objects |= remote.trees(self.tip)
        try:
            for commit in sorted({each.skill.commit for each in self._recoveries} - {""}):
                self._take_commit(commit)
            for commits in self._windows():
                self._search(commits)
                if all(each.is_settled for each in self._recoveries):
                    break
        except SendlockError as failure:
            if failure.problems[0].code != "limit-exceeded":
                raise
            for each in self._recoveries:
                each.obstacle = failure.problems[0].message

    def _take_commit(self, commit: str) -> None:
        is_on_ref = commit == self.tip
        if not is_on_ref:
            if not self._remote.containing([commit]):
                return
            is_on_ref = Lineage(self._remote, commit, [self.tip]).descends(self.tip, commit)
            self.objects |= self._remote.trees(commit)
        recoveries = [each for each in self._recoveries if each.skill.commit == commit]
        for each, versions in self._versions([commit], recoveries).items():
            copied = (v for v in versions if any(copy.is_copy_of(v.entries) for copy in each.copies))
            if versions:
                each.is_on_ref = is_on_ref
                each.settle(next(copied, versions[0]))
            each.seen.clear()

    def _windows(self) -> Iterator[list[str]]:
        """Yield the history in stretches that grow, each newest first and each for one request."""
        frontier, seen, depth = {self.tip}, {self.tip}, _FIRST_DEPTH
        while True:
            window, queue = [], sorted((-self._time(key), key) for key in frontier if key in self.objects)
            frontier = {key for key in frontier if key not in self.objects}
            while queue:
                window.append(commit := heapq.heappop(queue)[1])
                for parent in set(self.objects[commit].links(b"parent")) - seen:
                    seen.add(parent)
                    if parent in self.objects:
                        heapq.heappush(queue, (-self._time(parent), parent))
                    else:
                        frontier.add(parent)
            room = MAX_COMMITS - self.commits_searched
            self.commits_searched += len(window[:room])
            yield window[:room]
            if not (window and frontier) and len(window) <= room:
                return
            if len(window) >= room:
                raise limit_exceeded("the history", f"{MAX_COMMITS:,} commits")
            depth = self._deepen(frontier, depth)

    def _deepen(self, frontier: set[str], depth: int) -> int:
        """Fetch more history, and return the depth to ask for next."""
        try:
            fetched = self._remote.recent_trees(frontier, depth)
        except SendlockError as failure:
            if failure.problems[0].code != "limit-exceeded" or depth < 8:
                raise
            return self._deepen(frontier, depth // 8) // 8
        self._charge(sum(len(found.data) for found in fetched.values()))
        self.objects |= fetched
        return min(depth * 8, _MOST_DEPTH)

    def _time(self, commit: str) -> int:
        return committed_at(self.objects, commit) or 0

    def _search(self, commits: Sequence[str]) -> None:
        unhashed: dict[Recovery, list[FolderVersion]] = {}
        for each, versions in self._versions(commits, [r for r in self._recoveries if not r.is_settled]).items():
            for version in versions:
                each.newest = each.newest or version
                each.compare_copies(version)
                if not each.recorded and version.tree == each.skill.digest:
                    each.settle(version)
            if not each.recorded and len(each.skill.digest) == 64:
                # The version that is installed is the likeliest to have the hash.
                unhashed[each] = sorted(versions, key=lambda version: version not in each.copied.values())
        size = _FIRST_BATCH
        while unhashed:
            batch = {each: versions[:size] for each, versions in unhashed.items()}
            self._fetch({key for versions in batch.values() for version in versions for key in version.blob_ids()})
            for each, versions in batch.items():
                if match := next((v for v in versions if each.skill.digest in self._hashes(v)), None):
                    each.settle(match)
            unhashed = {each: rest[size:] for each, rest in unhashed.items() if rest[size:] and not each.recorded}
            size = min(size * 4, _MOST_BATCH)

    def _versions(self, commits: Sequence[str], recoveries: Sequence[Recovery]) -> dict[Recovery, list[FolderVersion]]:
        """Return the versions of each skill's folder in these commits that have not been seen yet."""
        self._read_names(commits, [each.skill for each in recoveries if each.skill.is_sought_by_name])
        found: dict[Recovery, list[FolderVersion]] = {each: [] for each in recoveries}
        for commit in commits:
            snapshot = Snapshot(commit, self.objects)
            for each in recoveries:
                for path in self._folders(snapshot, each.skill):
                    try:
                        found[each] += self._new_version(snapshot, path, each.seen)
                    except SendlockError as failure:
                        if failure.problems[0].code != "not-found":
                            each.obstacle = failure.problems[0].message
                    except Incomplete:
                        each.obstacle = f"the server did not send all of commit {commit}"
        return found

    def _new_version(self, snapshot: Snapshot, path: str, seen: set[object]) -> list[FolderVersion]:
        if snapshot.entries(path).keys().isdisjoint(MARKERS):
            return []
        parts = path.split("/") if path else []
        attributes = [rule for depth in range(len(parts)) for rule in _rules(snapshot, "/".join(parts[:depth]))]
        tree = self._tree_id(snapshot, path)
        if (key := (path, tree, *attributes)) in seen:
            return []
        seen.add(key)
        folders, entries = [path], {}
        for folder in folders:
            attributes += _rules(snapshot, folder)
            for name, entry in snapshot.entries(folder).items():
                if stat.S_ISDIR(entry.mode):
                    folders.append(posixpath.join(folder, name))
                elif stat.S_ISREG(entry.mode) or stat.S_ISLNK(entry.mode):
                    entries[posixpath.join(folder, name).removeprefix(path).lstrip("/")] = entry
            if max(len(entries), len(folders)) > MAX_TREE_FILES:
                raise limit_exceeded(path or "the repository", f"{MAX_TREE_FILES:,} files")
        return [FolderVersion(snapshot.commit, path, tree, entries, tuple(attributes))]

    def _tree_id(self, snapshot: Snapshot, path: str) -> str:
        parent, name = posixpath.split(path)
        return snapshot.entries(parent)[name].id if path else self.objects[snapshot.commit].links(b"tree")[0]

    def _folders(self, snapshot: Snapshot, skill: ForeignSkill) -> list[str]:
        """Return where the skill may be in a commit, the plainest place first."""
        if not skill.is_sought_by_name:
            return [skill.path]
        markers = self._markers_for(snapshot, skill)
        named = _by_folder(markers, skill) or [
            marker.folder for marker in markers if self._names.get(marker.blob) == nearest_plain_name(skill.name)
        ]
        return sorted(named, key=lambda folder: ("/." in f"/{folder}", folder.count("/"), folder))

    def _read_names(self, commits: Sequence[str], skills: Sequence[ForeignSkill]) -> None:
        """Read the SKILL.md files of each commit in which no folder has a skill's name."""
        unread = set()
        for snapshot in (Snapshot(commit, self.objects) for commit in commits if skills):
            for skill in skills:
                if not _by_folder(markers := self._markers_for(snapshot, skill), skill):
                    unread |= {marker.blob for marker in markers if marker.blob not in self._names}
        self._fetch(unread)
        for key in unread & self.objects.keys():
            self._charge(len(data := self.objects[key].data))
            self._names[key] = nearest_plain_name(parse_frontmatter(data, "SKILL.md").name)

    def _markers_for(self, snapshot: Snapshot, skill: ForeignSkill) -> list[_Marker]:
        with suppress(SendlockError, Incomplete):
            snapshot.entries(skill.path)
            below = self._markers_below(snapshot, skill.path, self._tree_id(snapshot, skill.path))
            return [_Marker(posixpath.join(skill.path, folder).rstrip("/"), blob) for folder, blob in below]
        return []

    def _markers_below(self, snapshot: Snapshot, path: str, tree: str) -> list[_Marker]:
        """Commits share most of their trees, so each tree is walked once."""
        if tree not in self._markers:
            found = []
            for name, entry in snapshot.entries(path).items():
                if name in MARKERS and stat.S_ISREG(entry.mode):
                    found.append(_Marker("", entry.id))
                elif stat.S_ISDIR(entry.mode) and name != "node_modules" and path.count("/") < _DEEPEST_SKILL:
                    below = self._markers_below(snapshot, posixpath.join(path, name), entry.id)
                    found += (_Marker(f"{name}/{folder}".rstrip("/"), blob) for folder, blob in below)
                del found[_MOST_SKILLS:]
            self._markers[tree] = found
        return self._markers[tree]

    def _fetch(self, blobs: set[str]) -> None:
        self.objects |= self._remote.blobs(key for key in blobs if key not in self.objects)

    def _hashes(self, version: FolderVersion) -> Iterator[str]:
        """Yield the hashes of the version as git stores it, and as it is checked out on Windows and on Linux."""
        if not version.blob_ids() <= self.objects.keys():
            return
        self._charge(sum(self.objects[entry.id].blob.size for entry in version.entries.values()))
        stored = {path: self.objects[entry.id].data for path, entry in version.entries.items()}
        links = {p: stored[p].decode(errors="replace") for p, e in version.entries.items() if stat.S_ISLNK(e.mode)}
        files = {path: data for path, data in stored.items() if path not in links}
        yield from folder_hashes(files, links)
        rules = [(folder, self.objects[key].data) for folder, key in version.attributes]

        def checked_out(attributes: Attributes) -> dict[str, bytes]:
            return {
                path: attributes.check_out(posixpath.join(version.path, path), version.entries[path].id, data)
                for path, data in files.items()
            }

        with suppress(SendlockError):
            # Windows makes a link a file that holds its target.
            yield from folder_hashes(stored | checked_out(Attributes([_AS_ON_WINDOWS, *rules])))
            if rules and (converted := checked_out(Attributes(rules))) != files:
                yield from folder_hashes(converted, links)

    def _charge(self, size: int) -> None:
        self._bytes += size
        if self._bytes > MAX_SEARCHED_BYTES:
            raise limit_exceeded("the history", f"{MAX_SEARCHED_BYTES >> 20} MiB")


def _rules(snapshot: Snapshot, folder: str) -> list[tuple[str, str]]:
    entry = snapshot.entries(folder).get(".gitattributes")
    return [(folder, entry.id)] if entry and stat.S_ISREG(entry.mode) else []


def _by_folder(markers: Sequence[_Marker], skill: ForeignSkill) -> list[str]:
    name = nearest_plain_name(skill.name)
    return [marker.folder for marker in markers if posixpath.basename(marker.folder).lower() in (name, skill.name)]
