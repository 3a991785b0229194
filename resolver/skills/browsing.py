"""Looking into a repository as it is now, whatever the lock says."""

import posixpath
from functools import cached_property, partial
from typing import TYPE_CHECKING

from lockfiles.model import Lock
from resolver.manifest.allowlist import AllowList
from resolver.manifest.frontmatter import name_key
from resolver.manifest.workspace import Workspace
from resolver.problems import Position, Problem, SendlockError, did_you_mean, error
from resolver.project import SKILLS_MANIFEST
from resolver.skills.catalog import SkillCatalog
from resolver.skills.discovery import FileList, FoundItem, discover, read_omitted, skill_folders
from resolver.skills.folders import CommitFolder, commit_folders, local_files
from resolver.skills.manifest import SkillSet, SkillSetEntry
from resolver.skills.patterns import request_likely_files
from resolver.skills.solver import Need, candidates
from resolver.skills.sources import Item, ItemKind, SkillSource
from resolver.sources.fetcher import Fetcher
from resolver.sources.origins import Origins
from resolver.sources.trust import LOCKED, Pins

if TYPE_CHECKING:
    from resolver.sources.git.remote import Remote


class Offer:
    """What lies in one pattern's folder. Files are read only when an attribute needs them."""

    def __init__(self, pattern: SkillSource, files: FileList, remote: CommitFolder | None = None) -> None:
        self.pattern = pattern
        self.files = files
        self.remote = remote

    @property
    def is_skill(self) -> bool:
        """Whether the folder has a SKILL.md of its own."""
        return self.pattern.item.folder in skill_folders(self.files)

    @cached_property
    def findings(self) -> list[FoundItem]:
        """Raises SendlockError."""
        self.request(whole=False)
        return self._checked(discover(self.pattern.item, self.files))

    @cached_property
    def named_findings(self) -> list[FoundItem]:
        """The findings, with the declared names of the omitted ones too. Raises SendlockError."""
        return self._checked(read_omitted(self.findings, self.pattern.item, self.files))

    @property
    def published(self) -> list[FoundItem]:
        return [finding for finding in self.findings if not finding.omission]

    def find(self, name: str) -> FoundItem | None:
        """Return what goes by `name`: a published item before an omitted one, and a name before a folder's."""
        found = next((each for each in self.published if each.answers_to(name)), None)
        found = found or next((each for each in self.named_findings if each.answers_to(name)), None)
        return found or next((f for f in self.findings if name_key(f.item.folder_name) == name_key(name)), None)

    def require(self, name: str, *, may_be_ref: bool = False) -> FoundItem:
        """As `find`. Raises SendlockError if nothing goes by the name."""
        if found := self.find(name):
            return found
        hint = did_you_mean(name, (each.name for each in self.named_findings), f"`{self.command('--list')}` lists them")
        if may_be_ref:
            raise error("unknown-ref", f'{self.top} has no branch, tag, commit or skill "{name}"', hint=hint)
        raise error("unknown-skill", f'{self.top} has no {self.pattern.item.kind} "{name}"', hint=hint)

    @property
    def top(self) -> str:
        """The folder as a source."""
        return self.pattern.at_path(self.pattern.item.folder, "skill").spelling

    def command(self, *words: str) -> str:
        """Return a `skills add` of the folder with more words, quoted for a shell."""
        import shlex

        flags = () if self.pattern.item.is_tree else ("--subagent",)
        return shlex.join(["sendlock", "skills", "add", self.top, *flags, *words])

    def request(self, *, whole: bool) -> None:
        """Start to fetch what discovery will read, and with `whole` the rest of the published skills."""
        if self.remote:
            request_likely_files(self.pattern, self.remote, whole=whole)

    def _checked(self, findings: list[FoundItem]) -> list[FoundItem]:
        if self.remote and self.remote.failures:
            raise SendlockError(self.remote.failures[0])
        return findings


class Browser:
    """Answers questions about sources that the manifest may not list yet."""

    def __init__(self, manifest: SkillSet, workspace: Workspace, origins: Origins) -> None:
        self._manifest = manifest
        self._workspace = workspace
        self._origins = origins

    def has_ref(self, source: SkillSource, ref: str) -> bool | None:
        """Whether the source's repository has the branch, tag or commit. None if it cannot be asked."""
        assert source.location
        (found,) = self._origins.ask_all([(source.location, partial(_has_ref, ref))], self.allowed(source))
        return None if isinstance(found, Problem) else found

    def lists(self, item: Item) -> bool:
        """Whether the manifest has an entry for the item."""
        return any(entry.source.item == item for entry in self._manifest.entries)

    def has_skill(self, source: SkillSource) -> bool:
        """Whether the source names a folder with a SKILL.md. Raises SendlockError."""
        # A pattern for subagents lists one folder and goes no deeper.
        pattern = source.at_path(posixpath.join(source.item.folder, "*"), "subagent")
        try:
            return not source.item.is_pattern and self.offer(pattern).is_skill
        except SendlockError as failure:
            if failure.problems[0].code != "not-found":
                raise
            return False

    def offer_of(self, source: SkillSource, subagent: bool = False, *, whole: bool = False) -> Offer:
        """Return the skills in the source's folder, or its subagents if those are asked for or are all that it has.

        With `whole`, the published skills' files travel with the first that are read. Raises SendlockError.
        """
        kind: ItemKind = "subagent" if subagent else "skill"
        is_pattern = source.item.is_pattern
        offer = self.offer(source.at_path(source.item.path, kind) if is_pattern else source.everything(kind))
        offer.request(whole=whole)
        if subagent or is_pattern or offer.published:
            return offer
        subagents = Offer(source.everything("subagent"), offer.files, offer.remote)
        return subagents if subagents.published else offer

    def offer(self, pattern: SkillSource) -> Offer:
        """List the pattern's folder at the newest version that the pattern admits. Raises SendlockError."""
        if pattern.is_local:
            return Offer(pattern, local_files(pattern.item, self._workspace))
        fetcher = Fetcher(self._origins, Pins.of(()), LOCKED, self.allowed(pattern), whole=True)
        catalog = SkillCatalog(
            self._listing(pattern), self._workspace, self._origins, fetcher, Lock(), {}, trust=LOCKED
        )
        choice = next(candidates([Need(pattern, Position(SKILLS_MANIFEST))], catalog), None)
        if not choice:
            message = f"no tag of {pattern.item.repository} matches {pattern.version}"
            raise error("no-version", message, hint="widen the range, or name a branch or commit")
        (folder,) = commit_folders([choice.source], fetcher)
        if isinstance(folder, Problem):
            raise SendlockError(folder)
        return Offer(pattern, folder.files, folder)

    def _listing(self, source: SkillSource) -> SkillSet:
        entry = SkillSetEntry(source.spelling, source, Position(SKILLS_MANIFEST))
        return self._manifest._replace(entries=(*self._manifest.entries, entry))

    def allowed(self, source: SkillSource) -> AllowList:
        """Return the allow-list that the manifest would have if it named the source."""
        return self._listing(source).allowed()


def _has_ref(ref: str, remote: Remote) -> bool:
    return remote.find(ref) is not None
