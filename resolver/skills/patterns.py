"""Which skills or subagents an entry that ends in `*` or `**` stands for."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from lockfiles.model import Lock, Section
from resolver.manifest.frontmatter import name_key
from resolver.manifest.urls import Publication, locate, publication_at
from resolver.manifest.workspace import Workspace
from resolver.problems import Problem, SendlockError, did_you_mean
from resolver.skills.discovery import (
    FileList,
    FoundItem,
    declarations,
    discover,
    likely_members,
    unreadable_declarations,
)
from resolver.skills.folders import FLAWS, CommitFolder, commit_folders, local_files
from resolver.skills.manifest import SkillSetEntry
from resolver.skills.sources import GROUPS, Item, SkillSource
from resolver.sources.fetcher import Fetcher

NOT_LOCKED = Problem("stale-lock", "it is not in the lock", hint="run `sendlock lock`")


class Expansion(NamedTuple):
    paths: Sequence[str] = ()
    """The members, less those that the entry excludes."""
    commit: str = ""
    """The commit in which they were found. Empty if they were taken from the lock, or are local."""
    warnings: Sequence[Problem] = ()
    passed_over: Sequence[str] = ()
    """The skills in symlinks and submodules that the pattern matches, but that it was locked without."""


class Pattern(NamedTuple):
    """An entry of the manifest at one ref."""

    entry: SkillSetEntry
    source: SkillSource

    def locked(self, lock: Lock) -> dict[str, Section]:
        """Return the entry's sections by the paths of their skills."""
        item = self.source.item
        own = (s for s in lock.sections if s.source == self.entry.written and s.group == GROUPS[item.kind])
        located = ((locate(s.source_url) or publication_at(s.source_url), s) for s in own)
        return {at.path: section for at, section in located if at and item.covers(item._replace(path=at.path))}

    def readmitted(self, lock: Lock) -> list[str]:
        """Return the names that the entry excluded when it was locked, and excludes no longer."""
        former = (name for section in self.locked(lock).values() for name in section.exclude)
        return [name for name in former if not self.entry.excludes(name)]


def with_exclusions(lock: Lock, entries: Iterable[SkillSetEntry]) -> Lock:
    """Record each entry's `exclude:`, so that deleting a name from it makes the lock stale."""
    unrecorded = {(GROUPS[e.source.item.kind], e.written): e.exclude for e in entries if not e.source.is_local}
    sections = []
    for section in lock.sections:
        names = unrecorded.pop((section.group, section.source), ())
        sections.append(section._replace(exclude=tuple(sorted(set(names)))) if names else section)
    return Lock(tuple(sections))


def expand_local(pattern: Pattern, workspace: Workspace) -> Expansion | Problem:
    try:
        found = _expansion(pattern.entry, local_files(pattern.source.item, workspace), {}, ())
    except SendlockError as failure:
        return failure.problems[0]
    return found._replace(paths=[path or "." for path in found.paths])


def expand_locked(pattern: Pattern, lock: Lock) -> Expansion | Problem:
    """Take the lock's word for the members."""
    if names := pattern.readmitted(lock):
        return NOT_LOCKED._replace(message=f"it was locked without {', '.join(names)}, which it no longer excludes")
    locked = pattern.locked(lock)
    paths = [path for path, section in locked.items() if not pattern.entry.excludes(section.name)]
    return Expansion(paths) if locked else NOT_LOCKED


def expand_remote(
    patterns: Sequence[Pattern], lock: Lock, fetcher: Fetcher, *, trusts_names: bool
) -> list[Expansion | Problem]:
    """Find the members in the commit that the lock holds them at, or else at the ref's tip.

    With `trusts_names`, a locked member has the name that the lock gives it, and its file is not read to learn that.
    """
    staying = [pattern for pattern in patterns if _is_kept_site(pattern, lock, fetcher)]
    searched = [pattern for pattern in patterns if pattern not in staying]
    found = iter(_search(searched, lock, fetcher, trusts_names=trusts_names))
    return [expand_locked(pattern, lock) if pattern in staying else next(found) for pattern in patterns]


def _is_kept_site(pattern: Pattern, lock: Lock, fetcher: Fetcher) -> bool:
    """Whether only the lock can say what the members are, since a site does not keep what it once listed."""
    sections = pattern.locked(lock).values() if isinstance(pattern.source.address, Publication) else ()
    is_kept = any(fetcher.kept(section.source_url, is_tree=True) for section in sections)
    return is_kept and not pattern.readmitted(lock)


def _search(
    patterns: Sequence[Pattern], lock: Lock, fetcher: Fetcher, *, trusts_names: bool
) -> list[Expansion | Problem]:
    locked = [pattern.locked(lock) for pattern in patterns]
    # A member that was a dependency before the pattern was added may be held at an older commit than the rest.
    places = [
        [pattern.source.at_version(commit) for commit in _held_commits(pattern, sections, fetcher)] or [pattern.source]
        for pattern, sections in zip(patterns, locked, strict=True)
    ]
    every = [source for sources in places for source in sources]
    held = {
        source: sections.keys()
        for pattern, sources, sections in zip(patterns, places, locked, strict=True)
        if _held_commits(pattern, sections, fetcher)
        for source in sources
    }
    folders = dict(zip(every, commit_folders(every, fetcher, held), strict=True))
    for pattern, sources, sections in zip(patterns, places, locked, strict=True):
        for source in sources:
            if isinstance(folder := folders[source], CommitFolder):
                request_likely_files(source, folder, whole=not (sections or pattern.entry.exclude), known=sections)
    expansions: list[Expansion | Problem] = []
    for pattern, sources, sections in zip(patterns, places, locked, strict=True):
        is_held = bool(_held_commits(pattern, sections, fetcher))
        names = {path: section.name for path, section in sections.items() if trusts_names and is_held}
        found = [_of_commit(pattern.entry, folders[source], names, sections) for source in sources]
        if failure := next((each for each in found if isinstance(each, Problem)), None):
            # A store that `fetch` filled has the members' files, but not what it takes to search for others.
            is_excused = names and failure.code in ("offline", "unproved", "network")
            expansions.append(expand_locked(pattern, lock) if is_excused else failure)
        else:
            usable = (each for each in found if isinstance(each, Expansion))
            expansions.append(min(usable, key=lambda each: len(sections.keys() ^ each.paths)))
    return expansions


def request_likely_files(source: SkillSource, folder: CommitFolder, *, whole: bool, known: Iterable[str] = ()) -> None:
    """Ask in one request for what discovery will probably read. With `whole`, the members' other files come too."""
    if source.item.is_deep:
        likely = likely_members(source.item, folder.files)
        unread = (likely[path] for path in likely.keys() - known)
        folder.request([*declarations(source.item, folder.files), *unread])
        if whole and source.item.is_tree:
            folder.request(likely.keys() - {source.item.folder}, is_tree=True)


def exclusion_advice(item: Item, entry: SkillSetEntry | None, failure: Problem | None) -> list[Problem]:
    """Return a note on how to have the rest of a pattern, if the item is a member that can never be installed."""
    is_hopeless = failure and failure.code in FLAWS
    if not (is_hopeless and entry and entry.source.item.is_pattern):
        return []
    import shlex

    flags = ["--exclude", item.folder_name, *([] if item.is_tree else ["--subagent"])]
    hint = f"for the others, run `{shlex.join(['sendlock', 'skills', 'add', entry.written, *flags])}`"
    return [Problem("not-added", f"{item} holds up all of {entry.written}", entry.at, hint, "note")]


def _held_commits(pattern: Pattern, locked: Mapping[str, Section], fetcher: Fetcher) -> list[str]:
    urls = (section.source_url for section in locked.values())
    same_ref = (url for url in urls if (place := locate(url)) and place.ref == pattern.source.version)
    return sorted({fetcher.held[url] for url in same_ref if url in fetcher.held})


def _of_commit(
    entry: SkillSetEntry, folder: CommitFolder | Problem, names: Mapping[str, str], locked: Mapping[str, Section]
) -> Expansion | Problem:
    if isinstance(folder, Problem):
        return folder
    found = _expansion(entry, folder.files, names, locked.keys())
    folder.prove_choice(set(found.paths))
    passed_over = [path for path, name in folder.passed_over().items() if not entry.excludes(name)]
    return folder.failures[0] if folder.failures else found._replace(commit=folder.commit, passed_over=passed_over)


def _expansion(entry: SkillSetEntry, listing: FileList, names: Mapping[str, str], locked: Iterable[str]) -> Expansion:
    item = entry.source.item
    if not item.is_deep and not entry.exclude:
        return Expansion(list(likely_members(item, listing)))
    findings = discover(item, listing, names=names, favoured=set(locked))
    paths = [found.item.path for found in findings if not (found.omission or entry.excludes(found.name))]
    unread = [
        Problem(
            "unreadable-file",
            f"{item}: {path} is not a valid JSON object, so what only it lists is left out",
            entry.at,
            "ask its authors to mend it; `sendlock skills add SOURCE --list` shows what else there is",
            "warning",
        )
        for path in unreadable_declarations(item, listing)
    ]
    return Expansion(paths, warnings=[*unread, *_idle_exclusions(entry, findings)])


def passed_over_warning(member: Item, entry: SkillSetEntry, lock: Lock) -> Problem:
    """Return the warning for a member that its pattern was locked without."""
    name = next(section.name for section in lock.sections if section.source == entry.written)
    message = f"{entry.source} was locked without {member}, which is a symlink or a submodule"
    hint = f"run `sendlock lock {name} --update` and `sendlock install`, or add it to the entry's `exclude:`"
    return Problem("incomplete-skill", message, entry.at, hint, "warning")


def _idle_exclusions(entry: SkillSetEntry, findings: Sequence[FoundItem]) -> list[Problem]:
    names = {name_key(found.name): found.name for found in findings}
    return [
        Problem(
            "nothing-removed",
            f'{entry.source.item} has no "{name}" to exclude',
            entry.at,
            did_you_mean(name, names.values(), "drop it from `exclude:`"),
            "warning",
        )
        for name in entry.exclude
        if name_key(name) not in names
    ]
