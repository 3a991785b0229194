"""What changed between a project at a git revision and the project on disk: its locks, and its access."""

import os
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from typing import Any, NamedTuple

from lockfiles import native
from lockfiles.changes import Change, compare
from lockfiles.model import Resource, Section
from resolver.access.changes import shown_once
from resolver.access.entries import unknown
from resolver.agents.harness import SCRIPTS
from resolver.content import Content
from resolver.graph.wants import Want
from resolver.manifest.entries import OverriddenFile
from resolver.manifest.workspace import Workspace
from resolver.pipeline.context import Context
from resolver.problems import Problem, Problems, SendlockError, did_you_mean, distinct, error
from resolver.project import Project, as_names
from resolver.reports.access import AGENTS_READER, SKILLS_READER, AccessReader, TitledChange
from resolver.reports.addresses import address_of
from resolver.reports.changes import Diff, Hunks, ResourceChange, changed_files, hunks_of
from resolver.reports.history import LastInstall, Past, PastCheckout, PastWorkspace
from resolver.reports.releases import releases_of
from resolver.request import Request
from resolver.run import Run
from resolver.sources.trust import FROZEN
from resolver.store.locks import MAX_LOCK_BYTES, no_lock_note, read_lock

FieldsByUrl = dict[str, frozenset[str]]


def diff(project: Project, revision: str | None = None, only: Iterable[str] = ()) -> Diff:
    """Compare the project on disk with the one at `revision`: all entries, or those in `only`. Nothing is written.

    The default is `HEAD`, and for the personal manifest what was last installed.
    Bytes that are not cached are fetched, and checked against their lock. A resource whose bytes are unavailable is
    still reported, with a warning. Raises SendlockError.
    """
    names, folders = as_names(only), project.folders()
    entries: list[Change] = []
    resources: list[ResourceChange] = []
    access: list[TitledChange] = []
    releases: dict[str, str] = {}
    problems = Problems(_lock_missing(folders))
    with ExitStack() as stack:
        pasts: list[Past] = [
            LastInstall(folder)
            if project.is_personal and revision is None
            else stack.enter_context(
                PastCheckout(folder, "HEAD" if revision is None else revision, offline=project.offline)
            )
            for folder in folders
        ]
        if names or not all(map(_is_unchanged, pasts)):
            with Context(project) as context:
                runs, past = context.open(FROZEN), iter(pasts)
                manifests = [_Sides.of(run, AGENTS_READER, next(past), problems) for run in runs.agents]
                manifests += [_Sides.of(run, SKILLS_READER, next(past), problems) for run in runs.skills]
                for sides in _selected(manifests, names):
                    changes = compare(sides.then.before, sides.now.before)
                    changes = tuple(change for change in changes if not names or change.section.name in names)
                    entries += changes
                    access += (found := sides.access(names))
                    facts = (fact for _, change in found for fact in (change.before, change.after) if fact)
                    resources += (changed := sides.with_files(_by_resource(changes), {fact.file for fact in facts}))
                    releases |= releases_of(sides.then, (change.before for change in changed if change.before))
                    releases |= releases_of(sides.now, (change.after for change in changed if change.after))
            problems += context.warnings
    problems.raise_errors()
    resources.sort(key=lambda change: (address_of(change.resource).identity, change.resource.url, change.entries))
    warnings = distinct(problems)
    return Diff(
        pasts[0].revision, pasts[0].commit, tuple(entries), tuple(resources), warnings, shown_once(access), releases
    )


def _lock_missing(folders: Sequence[str]) -> list[Problem]:
    """Return a note if no lock is on disk, since "has not changed" then says nothing about the pins."""
    workspaces = [*map(Workspace, folders)]
    if any(os.path.exists(workspace.path(native.FILE_NAME)) for workspace in workspaces):
        return []
    return [no_lock_note(workspaces[0], "there is no lock to compare")]


def _is_unchanged(past: Past) -> bool:
    now = Workspace(past.folder)
    if PastWorkspace(past).read(native.FILE_NAME, MAX_LOCK_BYTES) != now.read(native.FILE_NAME, MAX_LOCK_BYTES):
        return False
    read_lock(now)  # An unreadable lock is an error even if it was committed so.
    return not past.changed_since


def _selected(manifests: list[_Sides], names: Sequence[str]) -> list[_Sides]:
    """Return the manifests that have or had one of the names, or all if there is no name."""
    known = {name for sides in manifests for name in sides.names()}
    for name in (name for name in names if name not in known):
        hint = did_you_mean(name, known, "`sendlock diff --stat` lists the entries that changed")
        raise error("usage", f'--only names "{name}", which is no agent, skill or subagent, now or before', hint=hint)
    return [sides for sides in manifests if not names or not sides.names().isdisjoint(names)]


def _by_resource(changes: Iterable[Change]) -> list[ResourceChange]:
    """Regroup the entries' changes by resource, so that a change that many entries share is listed once."""
    entries: dict[ResourcePair, list[str]] = {}
    scripts: set[ResourcePair] = set()
    for change in changes:
        fields = _naming_fields(change.after)
        for pair in _pairs_of(change):
            entries.setdefault(pair, []).append(change.section.title)
            if pair.after and any(field.endswith(SCRIPTS) for field in fields.get(pair.after.url, ())):
                scripts.add(pair)
    return [ResourceChange(pair.before, pair.after, tuple(titles), pair in scripts) for pair, titles in entries.items()]


class ResourcePair(NamedTuple):
    """A resource in the old lock and in the new. One side is None if it was added or removed."""

    before: Resource | None
    after: Resource | None


def _naming_fields(section: Section | None) -> FieldsByUrl:
    """Map each URL to the fields that name it in any of the section's files."""
    fields: dict[str, set[str]] = {}
    for needs in [section.needs, *(resource.needs for resource in section.resources)] if section else ():
        for edge in needs:
            fields.setdefault(edge.url, set()).add(edge.field)
    return {url: frozenset(names) for url, names in fields.items()}


def _single_valued(resource: Resource, fields: FieldsByUrl) -> Hashable:
    """Return the fields that name the resource, less list items, whose index says nothing about what they hold."""
    return frozenset(field for field in fields.get(resource.url, ()) if not field.endswith(("]", "].src")))


_CLUES: tuple[Callable[[Resource, FieldsByUrl], Hashable], ...] = (
    lambda resource, _: resource.url,
    lambda resource, fields: (address_of(resource).identity, fields.get(resource.url)),
    lambda resource, _: address_of(resource).identity,
    lambda resource, _: resource.sha256,
    lambda resource, _: address_of(resource).path,
    _single_valued,
    lambda resource, _: (resource.kind, address_of(resource).path.rstrip("/").rpartition("/")[2]),
)
"""The keys that pair two resources, surest first. The later ones follow a renamed file or a forked repository."""


def _pairs_of(change: Change) -> Iterator[ResourcePair]:
    """Yield the section's differing resources as pairs, without their edges."""
    old, new = ([r._replace(needs=()) for r in side] for side in (change.removed, change.added))
    old_fields, new_fields = (_naming_fields(side if old and new else None) for side in (change.before, change.after))
    for clue in _CLUES:
        waiting: dict[Hashable, list[Resource]] = {}
        for resource in reversed(old if new else []):
            waiting.setdefault((resource.is_tree, clue(resource, old_fields)), []).append(resource)
        found = {}
        for resource in new if old else []:
            if (key := clue(resource, new_fields)) and (earlier := waiting.get((resource.is_tree, key))):
                found[resource] = earlier.pop()
        yield from (ResourcePair(before, after) for after, before in found.items() if before != after)
        taken = set(found.values())
        old, new = [r for r in old if r not in taken], [r for r in new if r not in found]
    yield from (ResourcePair(resource, None) for resource in old)
    yield from (ResourcePair(None, resource) for resource in new)


class _Sides(NamedTuple):
    """One manifest, then and now. Each side's bytes come under its own lock and its own allow-list."""

    then: Run
    now: Run
    reader: AccessReader[Any]
    problems: Problems
    checkout: Past
    unreadable: Problem | None = None
    """Why the old manifest could not be read. Today's then stands in, to give an allow-list for the old lock."""

    @classmethod
    def of[R: Run](cls, now: R, reader: AccessReader[R], checkout: Past, problems: Problems) -> _Sides:
        past = PastWorkspace(checkout)
        try:
            return cls(type(now)(past, now.origins, FROZEN, Request()), now, reader, problems, checkout)
        except SendlockError as failure:
            stand_in = Workspace(past.folder, {native.FILE_NAME: native.dumps(read_lock(past)).encode()})
            then = type(now)(stand_in, now.origins, FROZEN, Request())
            return cls(then, now, reader, problems, checkout, failure.problems[0])

    def names(self) -> set[str]:
        locked = {section.name for run in (self.then, self.now) for section in run.before.sections}
        return locked | self.then.listed_names() | self.now.listed_names()

    def access(self, only: Sequence[str]) -> list[TitledChange]:
        if self.unreadable:
            return [(self.now.MANIFEST, unknown(self.unreadable))]
        return [*self.reader.changes(self.then, self.now, self.checkout, only)]

    def with_files(self, changes: Sequence[ResourceChange], access_files: set[str]) -> list[ResourceChange]:
        wanted = [change for change in changes if change.action in ("added", "modified")]
        for change in wanted:
            for run, resource in ((self.then, change.before), (self.now, change.after)):
                if resource and run.allowed.allows(resource.url):
                    run.fetcher.request([_want(resource)])
        overrides = self._overrides([change for change in wanted if change.before])
        agents = {section.title for section in self.now.before.sections if section.group == "agents"}
        found = {}
        for change in wanted:
            old, new = self._content(self.then, change.before), self._content(self.now, change.after)
            if new and (old or not change.before):
                own = [own for entry in change.entries for own in overrides.get((entry, change.resource.url), ())]
                has_sandbox = agents.issuperset(change.entries)
                found[change] = [
                    *changed_files(change, old, new, own if old else [], access_files, has_sandbox=has_sandbox)
                ]
        hunks = hunks_of(texts for files in found.values() for _, texts in files)
        files = dict.fromkeys(wanted) | {
            change: tuple(file._replace(patch=hunks.get(texts, Hunks())) for file, texts in files)
            for change, files in found.items()
        }
        return [change._replace(files=files.get(change, ())) for change in changes]

    def _overrides(self, changes: Sequence[ResourceChange]) -> dict[tuple[str, str], list[OverriddenFile]]:
        """Return the user's overrides of the changed resources, by entry title and URL."""
        titles = {title for change in changes for title in change.entries}
        sections = [section for section in self.now.before.sections if section.title in titles]
        found: dict[tuple[str, str], list[OverriddenFile]] = {}
        for override in self.now.overridden_files(sections, self.problems):
            found.setdefault((override.entry, override.url), []).append(override)
        return found

    def _content(self, run: Run, resource: Resource | None) -> Content | None:
        if resource is None:
            return None
        refusal = Problems()
        with refusal:
            run.allowed.require(resource.url, None)
        answer = refusal[0] if refusal else run.fetcher.get([_want(resource)])[0]
        if isinstance(answer, Content):
            return answer
        self.problems.append(_unavailable(resource, answer))
        return None


def _want(resource: Resource) -> Want:
    return Want(resource.url, resource.is_tree, resource.sha256)


def _unavailable(resource: Resource, problem: Problem) -> Problem:
    """Make missing bytes a warning, as old ones may be gone for good. A commit that contradicts the lock fails."""
    if problem.code == "lock-mismatch" and resource.commit:
        return problem
    hint = "run it without --offline, or pass --cache-from" if problem.code == "not-cached" else problem.hint
    return Problem("not-compared", problem.message, problem.at, hint, "warning")
