"""Turning another tool's skills into entries of `sendlock.yaml`, each at the version that the user has now."""

import os
import posixpath
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

from resolver.authoring.importing.adoption import Adoption, differing_copies
from resolver.authoring.importing.folder_hashes import folder_hashes, is_never_copied
from resolver.authoring.importing.history import FolderVersion, HistorySearch, Recovery
from resolver.authoring.importing.installed import ForeignCopy, ToolFolders, copies_at
from resolver.authoring.importing.records import ForeignProject, ForeignSkill, broken
from resolver.authoring.importing.subagents import find_subagent
from resolver.authoring.skills_choice import Wishes
from resolver.authoring.skills_edits import SkillSetEditor
from resolver.content import Blob, Content
from resolver.graph.wants import Want
from resolver.installer.targets import main_name, unknown_target
from resolver.manifest.frontmatter import MARKERS, name_key, nearest_plain_name, parse_frontmatter
from resolver.manifest.urls import Location
from resolver.manifest.workspace import Workspace
from resolver.problems import Problem, Problems, SendlockError, error
from resolver.project import SKILLS_MANIFEST
from resolver.skills.browsing import Browser
from resolver.skills.discovery import discover
from resolver.skills.folders import local_files
from resolver.skills.manifest import SkillSetEntry, load_skillset
from resolver.skills.sources import DEFAULT_BRANCH, Item, SkillSource, is_local, parse_source
from resolver.skills.typed import path_on_disk, tidy_paste
from resolver.sources.fetcher import Fetcher
from resolver.sources.origins import Origins
from resolver.sources.trust import LOCKED, Pins
from resolver.store.locks import read_lock
from resolver.yamltext.editor import Editor
from resolver.yamltext.spelling import Value

type Evidence = Literal["commit", "hash", "copy", "latest", "local"]

UNMATCHED = ("keep", "latest", "skip")

_ANSWERS = ("no-repository", "unknown-ref", "not-found", "unsupported-repository", "limit-exceeded")
"""The failures that are about a source itself. Any other, such as a lost connection, leaves no skill unmatched."""


class ImportedSkill(NamedTuple):
    name: str
    source: str
    """The entry in `sendlock.yaml`."""
    file: str
    """The other tool's file that lists the skill."""
    found_by: Evidence
    commit: str = ""
    overrides: tuple[str, ...] = ()
    """The files that differ from the source's, and are kept so."""


class _Match(NamedTuple):
    skill: ForeignSkill
    listed: SkillSource
    """The source as the manifest is to have it."""
    found_by: Evidence
    edited: Sequence[ForeignCopy] = ()
    """The copies whose differences are to be kept."""
    ref: str = ""
    commit: str = ""


class Migration:
    """Works out the import of one folder. Nothing is written, and what is wrong is added to `problems`."""

    def __init__(self, foreign: ForeignProject, origins: Origins, unmatched: str | None) -> None:
        self.scope = scope = foreign.scope
        self.problems = Problems(foreign.remarks)
        self.adoption = Adoption(scope.base, self.problems)
        self.imported: list[ImportedSkill] = []
        self.commits: dict[SkillSource, str] = {}
        """The commit to lock each source at. The source's version is the ref that the lock is to name."""
        self._foreign = foreign
        self._origins = origins
        self._unmatched = unmatched
        self._workspace = Workspace(scope.base)
        self._manifest = load_skillset(self._workspace)
        self._allowed = self._manifest.allowed()
        skills, folders = list(self._new_skills()), ToolFolders(scope)
        self._entries = {skill: folders.entries(skill.name) for skill in skills}
        self._copies = {skill: copies_at(path for _, path in self._entries[skill]) for skill in skills}

    def edits(self) -> dict[str, bytes]:
        """Return the new manifest and the files of its overrides, by path. It is empty if there is nothing new."""
        matches = [match for skill in self._copies if not skill.repository and (match := self._of_local(skill))]
        sources = {skill: self._repository(skill) for skill in self._copies if skill.repository}
        new = (SkillSetEntry(str(source), source, skill.at) for skill, source in sources.items())
        self._allowed = self._manifest._replace(entries=(*self._manifest.entries, *new)).allowed()
        matches += self._of_git({skill: source for skill, source in sources.items() if source.location})
        matches += self._of_sites({skill: source for skill, source in sources.items() if not source.location})
        self.problems.raise_errors()
        listed = {entry.source.item for entry in self._manifest.entries}
        matches = [match for match in matches if match.listed.item not in listed]
        entries = []
        for match, original in zip(matches, self._originals(matches), strict=True):
            with self.problems:
                entries.append(self._entry(match, original))
        editor = SkillSetEditor(self.scope.base, self._origins, absolute_paths=self.scope.is_personal)
        editor.add_targets(self._targets(matches))
        self._add_unlocked(editor)
        subagents = list(self._subagents(editor))
        manifest = Editor(editor.data, self._workspace.label(SKILLS_MANIFEST))
        if entries:
            manifest.append(["skills"], *entries)
        if subagents:
            manifest.append(["subagents"], *subagents)
        return (
            {self._workspace.path(SKILLS_MANIFEST): manifest.data, **self.adoption.overrides} if self.imported else {}
        )

    def _new_skills(self) -> Iterator[ForeignSkill]:
        """Yield the first skill of each name, unless the manifest has that name already."""
        taken = {
            nearest_plain_name(section.name): parse_source(section.source, None).item.repository
            for section in read_lock(self._workspace).sections
            if section.group == "skills" and any(entry.written == section.source for entry in self._manifest.entries)
        }
        for skill in self._foreign.skills:
            if ".." in skill.path.split("/") and skill.repository:
                raise broken(f'"{skill.path}" leads out of its repository', skill.at)
            try:
                top = self._repository(skill).item if skill.repository else Item("", "")
            except SendlockError as failure:
                message, hint = f'"{skill.name}" is not imported: {failure}', failure.problems[0].hint
                self.problems.append(Problem("not-imported", message, skill.at, hint, "warning"))
                continue
            repository, path = top.repository, posixpath.normpath(f"/{skill.path or top.path}").lstrip("/")
            key = nearest_plain_name(skill.name) if skill.name.isascii() else name_key(skill.name)
            if key not in taken:
                taken[key] = repository
                yield skill._replace(path=path) if repository else skill
            elif taken[key] and taken[key] != repository:
                message = f'"{skill.name}" is not imported, since a skill of {taken[key]} has that name'
                hint = "for both, add this one with `sendlock skills add SOURCE --as NAME`"
                self.problems.append(Problem("not-imported", message, skill.at, hint, "warning"))

    def _repository(self, skill: ForeignSkill) -> SkillSource:
        source = parse_source(tidy_paste(skill.repository).removeprefix("https://github.com/"), None)
        if source.is_local:
            hint = "add it with `sendlock skills add SOURCE --force`"
            raise error("invalid-source", f"{skill.repository} is no repository or site", hint=hint)
        return source

    def _of_sites(self, sources: Mapping[ForeignSkill, SkillSource]) -> Iterator[_Match]:
        """A site keeps no history, so only what it serves now can match."""
        answers = self._fetch([source.address.url for source in sources.values()])
        for (skill, source), answer in zip(sources.items(), answers, strict=True):
            match, copies = None, self._copies[skill]
            if isinstance(answer, Problem):
                if answer.code in _ANSWERS:
                    match = self._without_match(skill, (answer.message,), has_latest=False)
                else:
                    self.problems.append(answer._replace(at=skill.at))
            elif skill.digest in folder_hashes({path: blob.data for path, blob in answer.files.items()}):
                match = _Match(skill, source, "hash", copies)
            elif any(all(map(is_never_copied, copy.changes_to(answer.files))) for copy in copies):
                match = _Match(skill, source, "copy", copies)
            elif self._unmatched == "latest" or (skill.is_unlocked and not copies):
                match = _Match(skill, source, "latest")
            else:
                reason = f"{source.item.repository} serves other files now, and keeps no history"
                match = self._without_match(skill, (reason,), has_latest=True)
            yield from filter(None, [match])

    def _fetch(self, urls: Sequence[str]) -> list[Content | Problem]:
        fetcher = Fetcher(self._origins, Pins.of(()), LOCKED, self._allowed, whole=True)
        return fetcher.get([Want(url, True) for url in urls]) if urls else []

    def _of_git(self, sources: Mapping[ForeignSkill, SkillSource]) -> Iterator[_Match]:
        groups: dict[Location, list[Recovery]] = {}
        for skill, source in sources.items():
            assert source.location
            recovery = Recovery(skill, self._copies[skill])
            groups.setdefault(source.location._replace(ref=skill.ref or source.version, path=""), []).append(recovery)
        searches = {place: HistorySearch(place.ref, recoveries) for place, recoveries in groups.items()}
        failures = self._origins.ask_all([(place, search.run) for place, search in searches.items()], self._allowed)
        for (place, search), failure in zip(searches.items(), failures, strict=True):
            if failure and failure.code not in _ANSWERS:
                self.problems.append(failure._replace(at=groups[place][0].skill.at))
                continue
            for recovery in groups[place]:
                if match := self._match(place, search, recovery, failure):
                    yield match

    def _match(
        self, place: Location, search: HistorySearch, recovery: Recovery, failure: Problem | None
    ) -> _Match | None:
        skill, copied = recovery.skill, recovery.copied

        def at(version: FolderVersion, found_by: Evidence) -> _Match:
            is_ref_of_it = search.has_ref and recovery.is_on_ref and (search.may_move or version.commit == search.tip)
            ref = place.ref if is_ref_of_it else version.commit
            source = self._repository(skill)._replace(address=place.at(ref)).at_path(version.path)
            ranged = source.at_version(skill.version_range)
            self._origins.stock(place, version.commit, search.objects)
            # A copy of another version is stale, and holds no edit.
            edited = [copy for copy in recovery.copies if copied.get(copy, version) == version and found_by != "latest"]
            if not is_ref_of_it:
                reason = "does not name the version that you have" if search.has_ref else "is gone"
                message = f'{place.ref or "the default branch"} {reason}, so "{skill.name}" is pinned by its commit'
                self._warn(skill, message, "to follow a branch or tag, write it after the `@` in sendlock.yaml")
            listed = ranged if ranged.range and ranged.range.admits(ref) else source
            return _Match(skill, listed, found_by, edited, ref or DEFAULT_BRANCH, version.commit)

        if recovery.recorded:
            if any(version != recovery.recorded for version in copied.values()):
                message = f'the installed "{skill.name}" is another version than is recorded here, and is replaced'
                self._warn(skill, message, "to move on from the recorded version, run `sendlock update`")
            return at(recovery.recorded, "commit" if skill.commit else "hash")
        if copied:
            if skill.digest or skill.commit:
                message = f'no version of "{skill.name}" is the one recorded here, so that of its copy is locked'
                self._warn(skill, message, "`sendlock outdated` says how far behind that is")
            return at(next(iter(copied.values())), "copy")
        takes_latest = self._unmatched == "latest" or (skill.is_unlocked and not recovery.copies)
        if recovery.newest and takes_latest:
            return at(recovery.newest, "latest")
        searched = f"{search.commits_searched:,} commit{'s' * (search.commits_searched != 1)} of {place.repository}"
        reason = f"no version in {searched} matches" if recovery.newest else f"it is in none of {searched}"
        reasons = (failure.message,) if failure else (reason, recovery.obstacle)
        return self._without_match(skill, tuple(filter(None, reasons)), has_latest=bool(recovery.newest))

    def _of_local(self, skill: ForeignSkill) -> _Match | None:
        folder = os.path.join(self._foreign.folder, os.path.expanduser(skill.path))
        if skill.is_sought_by_name and not any(os.path.isfile(os.path.join(folder, name)) for name in MARKERS):
            pattern, workspace = Item("", "**"), Workspace(folder)
            findings = discover(pattern, local_files(pattern, workspace))
            folder = next((workspace.path(f.item.path) for f in findings if f.answers_to(skill.name)), "")
        if not os.path.isdir(folder):
            return self._without_match(skill, (f"it is not in {skill.path}",), has_latest=False)
        original = ForeignCopy(folder).files
        changes = (copy.changes_to(original) for copy in self._copies[skill])
        if self._unmatched != "latest" and any(any(files.values()) for files in changes):
            return self._without_match(skill, (f"its copy differs from {skill.path}",), has_latest=True)
        return _Match(skill, self._local_source(folder), "local")

    def _local_source(self, folder: str) -> SkillSource:
        written = path_on_disk(os.path.abspath(folder), self.scope.base, absolute=self.scope.is_personal)
        return parse_source(written or folder, None)

    def _without_match(self, skill: ForeignSkill, reasons: tuple[str, ...], *, has_latest: bool) -> _Match | None:
        copies = self._copies[skill]
        if self._unmatched == "keep" and copies:
            message = f'"{skill.name}" is now a local skill, which no update changes'
            self._warn(skill, message, "commit its folder, so that others have it too")
            if any(copy.changes_to(copies[0].files) for copy in copies[1:]):
                raise differing_copies(skill.name, copies)
            return _Match(skill, self._local_source(copies[0].folder), "local")
        if self._unmatched == "skip":
            hint = "add it with `sendlock skills add SOURCE --force`, which replaces any copy"
            self.problems.append(
                Problem("not-imported", f'"{skill.name}" is not imported', skill.at, hint, "warning", details=reasons)
            )
            return None
        choices = [
            *(["`--unmatched keep` makes your copy a local skill"] if copies else []),
            *([f"`--unmatched latest` takes the newest version{' in its place' * bool(copies)}"] if has_latest else []),
            "`--unmatched skip` leaves it out",
        ]
        message = f'cannot find the version of "{skill.name}" that you have'
        self.problems.append(Problem("unmatched-skill", message, skill.at, "; ".join(choices), details=reasons))
        return None

    def _warn(self, skill: ForeignSkill, message: str, hint: str) -> None:
        self.problems.append(Problem("unmatched-skill", message, skill.at, hint, "warning"))

    def _originals(self, matches: Sequence[_Match]) -> list[Mapping[str, Blob] | Problem]:
        """Return each skill's files as they would be installed. The search has fetched most of them already."""
        urls = {match.skill: match.listed.url_at(match.commit) for match in matches if not match.listed.is_local}
        answers = dict(zip(urls, self._fetch(list(urls.values())), strict=True))
        return [
            ForeignCopy(self._workspace.path(match.listed.item.path)).files
            if (answer := answers.get(match.skill)) is None
            else answer.files
            if isinstance(answer, Content)
            else answer._replace(at=match.skill.at)
            for match in matches
        ]

    def _entry(self, match: _Match, original: Mapping[str, Blob] | Problem) -> Value:
        if isinstance(original, Problem):
            raise SendlockError(original)
        skill, source = match.skill, match.listed
        marker = next((original[name].data for name in MARKERS if name in original), b"")
        name = parse_frontmatter(marker, str(source)).installed_name(source.item.folder_name)
        overrides = self.adoption.keep_edits(name, match.edited, original)
        fields: dict[str, Value] = {"overrides": overrides} if overrides else {}
        if edited := next((match.edited[0].files.get(each) for each in MARKERS if overrides.get(each)), None):
            name = parse_frontmatter(edited.data, str(source)).installed_name(name)
        elif skill.is_renamed and name != skill.name:
            fields["as"] = name = skill.name
        self.adoption.replace_links(self._copies[skill], original)
        paths = [path for _, path in self._entries[skill]]
        own = os.path.realpath(self._workspace.path(source.item.path)) if source.is_local else ""
        self.adoption.take_over(name, [path for path in dict.fromkeys(paths) if path != own], self._copies[skill])
        if match.commit:
            self.commits[source.at_version(match.ref)] = match.commit
        written = source.spelling
        self.imported.append(ImportedSkill(name, written, skill.at.file, match.found_by, match.commit, (*overrides,)))
        return {"source": written, **fields} if fields else written

    def _targets(self, matches: Sequence[_Match]) -> list[str]:
        """Return the targets that have copies or, with nothing installed, those that the other tool names."""
        having = {place: None for match in matches for place, _ in self._entries[match.skill]}
        named = [main_name(name) for name in self._foreign.targets if not unknown_target(name)]
        return list(dict.fromkeys([place.targets[0] for place in having] or named))

    def _subagents(self, editor: SkillSetEditor) -> Iterator[str]:
        """Yield the entry of each subagent that is new, and adopt its copies."""
        browser = Browser(self._manifest, self._workspace, self._origins)
        listed = {entry.source.item for entry in self._manifest.entries}
        for subagent in self._foreign.subagents:
            try:
                folder = os.path.join(self._foreign.folder, subagent.path)
                top = self._repository(subagent) if subagent.repository else self._local_source(folder)
                name, source, commit, copies = find_subagent(subagent, top, self.scope, browser, self._origins)
            except SendlockError as failure:
                cause = failure.problems[0]
                if cause.code not in (*_ANSWERS, "edited", "invalid-source", "invalid-yaml", "unknown-skill"):
                    raise
                message = f'the subagent "{subagent.name}" is not imported: {cause.message}'
                self.problems.append(Problem("not-imported", message, subagent.at, cause.hint, "warning"))
                continue
            if source.item in listed:
                continue
            listed.add(source.item)
            self.adoption.take_over(f"{name}.md", list(copies), ())
            for target in [place.targets[0] for place in copies.values()] or ["claude"]:
                editor.ensure_target(target)
            if commit:
                self.commits[source.at_version(source.version or DEFAULT_BRANCH)] = commit
            found_by: Evidence = "commit" if subagent.commit else "latest" if commit else "local"
            self.imported.append(ImportedSkill(name, source.spelling, subagent.at.file, found_by, commit))
            yield source.spelling

    def _add_unlocked(self, editor: SkillSetEditor) -> None:
        listed = [entry.source.item for entry in self._manifest.entries]
        for source in self._foreign.sources:
            given = os.path.join(self._foreign.folder, source.written) if is_local(source.written) else source.written
            try:
                item = (self._local_source(given) if is_local(given) else parse_source(tidy_paste(given), None)).item
                whole = item._replace(path=posixpath.join(item.folder, "**"))
                if any(whole.covers(other) for other in listed):
                    continue
                edits = editor.add([given], Wishes(source.names, source.exclude))
            except SendlockError as failure:
                is_skipped = self._unmatched == "skip" and failure.problems[0].code in _ANSWERS
                severity: Literal["warning", "error"] = "warning" if is_skipped else "error"
                self.problems += (each._replace(at=source.at, severity=severity) for each in failure.problems)
                continue
            added = (edit.source for edit in edits if edit.action == "added")
            self.imported += (ImportedSkill(source.written, each, source.at.file, "latest") for each in added)
        self.problems += editor.remarks
