"""The run of a `sendlock.yaml`."""

import os
from collections.abc import Collection, Iterator, Mapping
from functools import cached_property

from lockfiles.model import Lock, Section
from resolver.content import Blob, Content
from resolver.manifest.entries import OverriddenFile
from resolver.manifest.frontmatter import is_valid_identity
from resolver.manifest.urls import parse_url
from resolver.manifest.workspace import Workspace
from resolver.problems import Position, Problem, Problems
from resolver.request import Request
from resolver.run import Run
from resolver.skills.catalog import SkillCatalog, source_of
from resolver.skills.discovery import diagnose
from resolver.skills.manifest import SkillSetEntry, load_skillset
from resolver.skills.sections import Skill, join_namesakes, refuse_cycles, section_of
from resolver.skills.solver import Choice, Need, solve
from resolver.skills.sources import Item, ItemKind, SkillSource
from resolver.sources.fetcher import Fetcher
from resolver.sources.origins import Origins
from resolver.sources.trust import Trust, ref_of


class SkillsRun(Run):
    """Versions are solved for the whole manifest. Names in the request only limit what an update may move."""

    def __init__(self, workspace: Workspace, origins: Origins | None, trust: Trust, request: Request) -> None:
        super().__init__(workspace, origins, trust, request)
        self.manifest = load_skillset(workspace)
        self.allowed = self.manifest.allowed()
        self.skills: dict[Item, Skill] = {}
        """Every skill and subagent, dependencies included."""
        self.contents: dict[str, Content] = {}
        """By URL. With no `origins` these have the lock's digests and modes, but no bytes."""
        self.supply = Fetcher(origins, self.pins, trust, self.allowed, _nowhere if origins else _digest_alone)
        names = set(request.names)
        self._moving = {s for s in self.before.sections if not trust.refs and (not names or s.name in names)}
        moving = {ref_of(parse_url(resource.url)) for section in self._moving for resource in section.resources}
        if request.names:
            self.supply.commits |= {ref: commit for ref, commit in self.pins.commits.items() if ref not in moving}

    def knows(self, name: str) -> bool:
        return name in self._names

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
            self.supply,
            self.before,
            self._kept_refs(),
            frozen=not self.trust.extends,
        )
        with self.problems:
            chosen = solve([Need(entry.source, entry.at) for entry in self._distinct_entries()], catalog)
            self._gather(chosen, catalog, self._near_misses(chosen, catalog))
            refuse_cycles(self.skills)
            roots = [skill for skill in self.skills.values() if skill.entry]
            sections = self.supply.run(
                [section_of(root, self.skills, self.allowed, self.contents, self.problems) for root in roots]
            )
            self.problems += self._name_clashes()
            if not self.problems.failed:
                self.after = Lock.of(join_namesakes(sections))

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
        """Breadth first from the manifest, so that each skill is blamed on the nearest line that asks for it."""
        queue: list[tuple[SkillSource, Position, SkillSetEntry | None]] = []
        for entry in self.manifest.entries:
            if entry.source.item in misses:
                self.problems.append(misses[entry.source.item])
            elif entry.source.item.is_pattern:
                facts = catalog.facts[chosen[entry.source.item]]
                self.problems += facts.problems
                queue += ((member, at, entry) for member, at in facts.needs)
            else:
                queue.append((entry.source, entry.at, entry))
        for source, at, listed in queue:
            if source.item not in self.skills:
                choice = chosen[source.item]
                facts = catalog.facts[choice]
                url = choice.url
                name = self._name(source.item, url, facts.frontmatter.name)
                self.skills[source.item] = Skill(name, choice.source, url, facts.frontmatter, at, facts.needs, listed)
                self.problems += (problem._replace(at=problem.at or at) for problem in facts.problems)
                queue += ((needed, place, None) for needed, place in facts.needs)

    def _name(self, item: Item, url: str, declared: str) -> str:
        if is_valid_identity(declared):
            return declared
        if item.is_local:
            return item._replace(path=os.path.abspath(self.workspace.path(item.path)).replace(os.sep, "/")).folder_name
        return item.folder_name if self.origins else self._locked_names.get(url, item.folder_name)

    @cached_property
    def _locked_names(self) -> dict[str, str]:
        return {section.source_url: section.name for section in reversed(self.before.sections)}

    def _name_clashes(self) -> Iterator[Problem]:
        named: dict[tuple[ItemKind, str], list[Skill]] = {}
        for item, skill in self.skills.items():
            # Without its bytes, the name of a dependency is not known.
            if not self.origins and not skill.entry:
                continue
            if not is_valid_identity(skill.name):
                message = f'{skill.source} would be installed as "{skill.name}", which is not a usable name'
                yield Problem("invalid-name", message, skill.at, "give it a name: of letters, digits, `.`, `-` and `_`")
                continue
            namesakes = named.setdefault((item.kind, skill.name.lower()), [])
            if other := next((other for other in namesakes if not _one_covers(other, skill)), None):
                message = f'both {other.source} and {skill.source} are named "{skill.name}"'
                details = (f"the first is from {other.at}",)
                can_cover = item.kind == "skill" and skill.is_local != other.is_local
                hint = "keep one of them" + (", or give the local files as overrides" if can_cover else "")
                yield Problem("duplicate-skill", message, skill.at, hint, details=details)
            namesakes.append(skill)


def _one_covers(one: Skill, other: Skill) -> bool:
    """Whether one is local, and its files are to be laid over the other's. Two that are named singly are a slip."""
    has_member = any(skill.entry and skill.entry.source.item.is_pattern for skill in (one, other))
    return one.source.item.kind == "skill" and one.is_local != other.is_local and has_member


def _nowhere(digest: str, is_tree: bool) -> None:
    return None


def _digest_alone(digest: str, is_tree: bool) -> Content:
    return Content(Blob(digest, b""), {})
