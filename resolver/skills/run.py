"""The run of a `sendlock.yaml`."""

import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from lockfiles.model import Lock, Section
from resolver.content import Blob, Content
from resolver.manifest.entries import OverriddenFile
from resolver.manifest.frontmatter import Frontmatter, is_valid_identity
from resolver.manifest.urls import parse_url, publication_at
from resolver.manifest.versions import abbreviates
from resolver.manifest.workspace import Workspace
from resolver.problems import Position, Problem, Problems
from resolver.project import SKILLS_MANIFEST
from resolver.request import Request
from resolver.run import Run
from resolver.skills.catalog import SkillCatalog, source_of
from resolver.skills.clashes import latecomers, name_clashes, without_linked_namesakes
from resolver.skills.manifest import SkillSetEntry, load_skillset
from resolver.skills.near_misses import diagnose
from resolver.skills.patterns import exclusion_advice, with_exclusions
from resolver.skills.sections import Skill, edges_from, join_namesakes, refuse_cycles, section_of
from resolver.skills.solver import Choice, Need, solve
from resolver.skills.sources import Item, SkillSource
from resolver.sources.fetcher import Fetcher
from resolver.sources.gaps import gap_warnings
from resolver.sources.origins import Origins
from resolver.sources.trust import Trust, ref_of


class _Asked(NamedTuple):
    item: Item
    at: Position
    entry: SkillSetEntry | None
    """None for a dependency."""


class SkillsRun(Run):
    """Versions are solved for the whole manifest. Names in the request only limit what an update may move."""

    MANIFEST = SKILLS_MANIFEST

    def __init__(self, workspace: Workspace, origins: Origins | None, trust: Trust, request: Request) -> None:
        super().__init__(workspace, origins, trust, request)
        self.manifest = load_skillset(workspace)
        self.allowed = self.manifest.allowed()
        self.skills: dict[Item, Skill] = {}
        """Every skill and subagent, dependencies included."""
        self.contents: dict[str, Content] = {}
        """By URL. With no `origins` these have the lock's digests and modes, but no bytes."""
        nearby = _nowhere if origins else _digest_alone
        self.fetcher = Fetcher(origins, self.pins, trust, self.allowed, nearby, whole=True)
        self._first_refs: dict[Item, str] = {}
        names = set(request.names)
        self._moving = {s for s in self.before.sections if not trust.refs and (not names or s.name in names)}
        if not request.merge:
            self._hold_commits()

    def _hold_commits(self) -> None:
        """Keep each locked resource at its own commit, so that a new one can come from the tip of the same branch."""
        fetcher = self.fetcher
        locked = [(r, ref_of(parse_url(r.url))) for r in self.pins.resources.values() if r.commit]
        moving = {ref_of(parse_url(resource.url)) for section in self._moving for resource in section.resources}
        staying = {r.url for s in self.before.sections if s.name in self.request.staying for r in s.resources}
        fetcher.held = {r.url: r.commit for r, ref in locked if ref not in moving or r.url in staying}
        renewed = {resource.url for section in self._moving for resource in section.resources} - staying
        fetcher.held |= {url: "" for url, _ in self.pins.resources if publication_at(url) and url not in renewed}
        fetcher.ancestors = {ref: sorted({r.commit for r, its_ref in locked if its_ref == ref}) for ref in moving}
        if self.origins and not self.origins.network.offline:
            fetcher.commits = {ref: commit for ref, commit in fetcher.commits.items() if abbreviates(ref.name, commit)}

    def start_at(self, commits: Mapping[SkillSource, str]) -> None:
        """Have new items locked at these refs and commits, and not at the newest that their entries admit."""
        self.fetcher.held |= {source.url: commit for source, commit in commits.items()}
        self._first_refs = {source.item: source.version for source in commits}

    def knows(self, name: str) -> bool:
        return name in self._names

    def listed_names(self) -> set[str]:
        return {entry.source.item.folder_name for entry in self.manifest.entries}

    def manifest_texts(self) -> list[bytes]:
        return [self.workspace.read(SKILLS_MANIFEST) or b""]

    @cached_property
    def _names(self) -> set[str]:
        listed = {entry.source.item.folder_name for entry in self.manifest.entries}
        return listed | {section.name for section in self.before.sections}

    def resolve(self) -> None:
        for name in (name for name in self.request.names if not self.knows(name)):
            hint = "`sendlock tree` lists the locked skills"
            self.problems.append(
                Problem("unknown-skill", f'sendlock.yaml has no skill or subagent "{name}"', hint=hint)
            )
        catalog = SkillCatalog(
            self.manifest,
            self.workspace,
            self.origins,
            self.fetcher,
            self.before,
            self._kept_refs() | self._first_refs,
            trust=self.trust,
        )
        with self.problems:
            chosen = solve([Need(entry.source, entry.at) for entry in self._distinct_entries()], catalog)
            self._gather(chosen, catalog, self._near_misses(chosen, catalog))
            refuse_cycles(self.skills)
            roots = [skill for skill in self.skills.values() if skill.entry]
            sections = self.fetcher.run(
                [section_of(root, self.skills, self.allowed, self.contents, self.problems) for root in roots]
            )
            # Without its bytes, the name of a dependency is not known.
            known = (skill for skill in self.skills.values() if self.origins or skill.entry)
            self.problems += name_clashes(sorted(known, key=lambda skill: not self._holds_its_name(skill)))
            if not self.problems.failed:
                self.after = with_exclusions(Lock.of(join_namesakes(sections)), self.manifest.entries)
                self.problems += self._gap_warnings()

    def _gap_warnings(self) -> Iterator[Problem]:
        for skill in self.skills.values():
            if skill.url in self.contents and (gaps := self.fetcher.gaps(skill.url, self.contents[skill.url])):
                user = next(s.name for s in self.after.sections if any(r.url == skill.url for r in s.resources))
                hint = f"to get the whole skill, run `sendlock lock {user} --update` and `sendlock install`"
                yield from gap_warnings(skill.url, gaps, skill.at, hint)

    def entries_behind(self, problem: Problem) -> set[str]:
        """Return the entries, as they are written, that lead to the skill that a problem is blamed on."""
        return {
            root.entry.written
            for root in self.skills.values()
            if root.entry and any(skill.at == problem.at for *_, skill in edges_from(root, self.skills))
        }

    def cached_digests(self) -> set[str]:
        return {blob.digest for content in self.contents.values() for blob in content.blobs()}

    def overridden_files(self, sections: Collection[Section], problems: Problems) -> set[OverriddenFile]:
        overrides = {entry.written: entry.overrides for entry in self.manifest.entries}
        return {
            OverriddenFile(section.title, section.source_url, file, own.value, own.at)
            for section in sections
            if section.source_url
            for file, own in overrides.get(section.source, {}).items()
        }

    def local_sources(self) -> list[tuple[str, Position]]:
        return [(skill.url, skill.at) for skill in self.skills.values() if skill.is_local]

    def references(self) -> list[tuple[str, Position]]:
        return [(skill.url, skill.at) for skill in self.skills.values()]

    def _distinct_entries(self) -> list[SkillSetEntry]:
        first: dict[Item, SkillSetEntry] = {}
        for entry in self.manifest.entries:
            if (earlier := first.setdefault(entry.source.item, entry)) is not entry:
                message = f"{entry.source.item} is already listed at line {earlier.at.line}"
                self.problems.append(Problem("duplicate-skill", message, entry.at, "keep one entry"))
        return list(first.values())

    def _kept_refs(self) -> dict[Item, str]:
        """The ref that each item has in the lock, unless it is to move or the lock gives it two."""
        refs: dict[Item, set[str]] = {}
        for source in filter(None, map(source_of, self.before.resources().values())):
            refs.setdefault(source.item, set()).add(source.version)
        by_source: dict[str, list[Section]] = {}
        for section in self.before.sections:
            by_source.setdefault(section.source, []).append(section)
        for entry in self.manifest.entries:
            sections = by_source.get(entry.written, [])
            if entry.source.item.is_pattern and not any(section in self._moving for section in sections):
                refs[entry.source.item] = {parse_url(section.source_url).ref for section in sections} - {""}
            elif not sections and not entry.source.version:
                # A version that the user has just deleted must not linger.
                refs.pop(entry.source.item, None)
        for source in filter(None, (source_of(r) for section in self._moving for r in section.resources)):
            refs.pop(source.item, None)
        return {item: found.pop() for item, found in refs.items() if len(found) == 1}

    def _near_misses(self, chosen: Mapping[Item, Choice], catalog: SkillCatalog) -> dict[Item, Problem]:
        """For the entries that gave nothing to install, where there is more to say than that."""
        return {
            entry.source.item: problem._replace(at=entry.at)
            for entry in self.manifest.entries
            if (facts := catalog.facts[chosen[entry.source.item]]).failure
            or "not-found" in (p.code for p in facts.problems)
            if (problem := diagnose(entry.source, chosen[entry.source.item].source, facts.failure, self))
        }

    def _gather(self, chosen: Mapping[Item, Choice], catalog: SkillCatalog, misses: Mapping[Item, Problem]) -> None:
        """Fill `skills`. A pattern's new member is left out if its name is taken, so that it holds up nothing else."""
        roots: list[_Asked] = []
        for entry in self.manifest.entries:
            if entry.source.item in misses:
                self.problems.append(misses[entry.source.item])
            elif entry.source.item.is_pattern:
                facts = catalog.facts[chosen[entry.source.item]]
                self.problems += facts.problems
                roots += (_Asked(member.item, at, entry) for member, at in facts.needs)
            else:
                roots.append(_Asked(entry.source.item, entry.at, entry))
        self.skills = self._reached(roots, chosen, catalog)
        members = (s for s in self.skills.values() if s.entry and s.entry.source.item.is_pattern and not s.is_local)
        if newcomers := {skill.source.item: skill for skill in members if not self._holds_its_name(skill)}:
            settled = self._reached([root for root in roots if root.item not in newcomers], chosen, catalog)
            left_out = latecomers(settled.values(), newcomers.values())
            self.problems += left_out.values()
            self.skills = self._reached([root for root in roots if root.item not in left_out], chosen, catalog)
        if self.origins:
            self.skills = without_linked_namesakes(self.skills, self._holds_its_name, self.problems)
        for item, skill in self.skills.items():
            facts = catalog.facts[chosen[item]]
            self.problems += (problem._replace(at=problem.at or skill.at) for problem in facts.problems)
            self.problems += exclusion_advice(item, skill.entry, facts.failure)
        self.problems += self._idle_patterns(roots)

    def _idle_patterns(self, roots: Sequence[_Asked]) -> Iterator[Problem]:
        """The lock could not record a pattern whose members all come from other entries, or are left out."""
        used = {skill.entry.at for skill in self.skills.values() if skill.entry}
        for entry in {root.at: root.entry for root in roots}.values():
            if entry and entry.source.item.is_pattern and not entry.source.is_local and entry.at not in used:
                message = f"{entry.source} adds nothing to what the other entries give"
                yield Problem("duplicate-skill", message, entry.at, "remove the entry")

    def _reached(
        self, roots: Sequence[_Asked], chosen: Mapping[Item, Choice], catalog: SkillCatalog
    ) -> dict[Item, Skill]:
        """Go breadth first from the manifest, so that each skill is blamed on the nearest line that asks for it."""
        queue, skills = list(roots), dict[Item, Skill]()
        for item, at, entry in queue:
            if item not in skills:
                choice = chosen[item]
                facts = catalog.facts[choice]
                url = item.path if item.is_local else choice.url
                name = (entry and entry.alias) or self._name(item, url, facts.frontmatter)
                skills[item] = Skill(
                    name, choice.source, url, facts.frontmatter, at, facts.needs, entry, facts.marketplace, facts.layout
                )
                queue += (_Asked(needed.item, place, None) for needed, place in facts.needs)
        return skills

    def _name(self, item: Item, url: str, front: Frontmatter) -> str:
        if item.is_local and not is_valid_identity(front.name):
            item = item._replace(path=os.path.abspath(self.workspace.path(item.path)).replace(os.sep, "/"))
        elif not (item.is_local or self.origins):
            return self._locked_names.get(url, front.name or item.folder_name)
        return front.installed_name(item.folder_name)

    def _holds_its_name(self, skill: Skill) -> bool:
        """Whether the lock has the skill under the name that it has now. It records no name for a dependency."""
        return self._locked_items.get(skill.source.item) in ("", skill.name)

    @cached_property
    def _locked_items(self) -> dict[Item, str]:
        resources = self.before.resources().items()
        return {source.item: self._locked_names.get(url, "") for url, r in resources if (source := source_of(r))}

    @cached_property
    def _locked_names(self) -> dict[str, str]:
        return {section.source_url: section.name for section in reversed(self.before.sections)}


def _nowhere(digest: str, is_tree: bool) -> None:
    return None


def _digest_alone(digest: str, is_tree: bool) -> Content:
    return Content(Blob(digest, b""), {})
