"""The version solver's questions, answered from the workspace, the lock, the store and the origins."""

import posixpath
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, NamedTuple

from lockfiles.model import Lock, Resource
from resolver.content import Content
from resolver.graph.wants import Want
from resolver.manifest.frontmatter import MARKERS, Frontmatter, parse_frontmatter
from resolver.manifest.urls import Address, Location, locate, publication_at
from resolver.manifest.versions import VersionTags
from resolver.manifest.workspace import Workspace
from resolver.problems import Position, Problem, Problems, SendlockError
from resolver.skills.manifest import SkillSet
from resolver.skills.patterns import (
    NOT_LOCKED,
    Expansion,
    Pattern,
    expand_local,
    expand_locked,
    expand_remote,
    passed_over_warning,
)
from resolver.skills.sections import PluginLayout
from resolver.skills.siblings import linked_siblings
from resolver.skills.solver import Choice, Need
from resolver.skills.sources import GROUPS, LISTED_AS, Item, SkillSource, parse_dependency
from resolver.sources.fetcher import Fetcher
from resolver.sources.git.dates import old_enough_tags
from resolver.sources.origins import Origins
from resolver.sources.trust import Trust

if TYPE_CHECKING:
    from resolver.skills.plugin_needs import PluginReader

_MOST_VERSIONS_TRIED_IN_VAIN = 10


class Facts(NamedTuple):
    """What was read about one version of a skill. Its problems matter only if that version is chosen."""

    frontmatter: Frontmatter = Frontmatter()
    needs: Sequence[tuple[SkillSource, Position]] = ()
    problems: Sequence[Problem] = ()
    content: Content | None = None
    is_absent: bool = False
    failure: Problem | None = None
    """Why it could not be fetched."""
    marketplace: str = ""
    """The URL or local path of the `marketplace.json` that a plugin needs."""
    layout: PluginLayout = PluginLayout()


def source_of(resource: Resource) -> SkillSource | None:
    """A locked skill, subagent or plugin, at its locked ref."""
    if resource.kind in GROUPS and (location := locate(resource.url) or publication_at(resource.url)):
        return SkillSource.remote(location, resource.kind).listed_as(resource.url.partition(LISTED_AS)[2])
    return None


class SkillCatalog:
    """The solver's catalog. With no `origins` it has no bytes to read, and takes dependencies from the lock."""

    def __init__(
        self,
        manifest: SkillSet,
        workspace: Workspace,
        origins: Origins | None,
        fetcher: Fetcher,
        lock: Lock,
        kept: Mapping[Item, str],
        *,
        trust: Trust,
    ) -> None:
        self.facts: dict[Choice, Facts] = {}
        self._manifest = manifest
        self._allowed = manifest.allowed()
        self._entries = {entry.source.item: entry for entry in reversed(manifest.entries)}
        self._workspace = workspace
        self._origins = origins
        self._fetcher = fetcher
        self._lock = lock
        self._resources = lock.resources()
        self._kept = kept
        self._trust = trust
        self._tags: dict[str, VersionTags | Problem] = {}
        self._misses: Counter[Item] = Counter()

    def locked(self, item: Item) -> str | None:
        return self._kept.get(item)

    def tags(self, need: Need) -> Sequence[str]:
        self.prepare(tags=[need])
        tags = self._tags[need.source.item.repository]
        if isinstance(tags, Problem):
            raise SendlockError(tags._replace(message=f"{need.source}: {tags.message}", at=need.at, chain=need.chain))
        packages = span.packages if (span := need.source.range) else ()
        ranked = tags.ranked(packages, staying_with=self._former_refs.get(need.source.item, ""))
        return ranked or tags.latest_of_each_package()

    @cached_property
    def _former_refs(self) -> dict[Item, str]:
        """The ref that the lock gives each item and each folder of items, even if it is to move."""
        sources = sorted(filter(None, map(source_of, self._resources.values())))
        stars = {s.item._replace(path=posixpath.join(posixpath.dirname(s.item.path), "*")): s.version for s in sources}
        return stars | {source.item: source.version for source in sources}

    def commit(self, choice: Choice) -> str:
        self.prepare(choices=[choice])
        content = self.facts[choice].content
        return content.commit if content else ""

    def needs(self, choice: Choice, via: Need) -> Sequence[Need] | None:
        item = choice.source.item
        if choice not in self.facts and via.source.range and self._misses[item] >= _MOST_VERSIONS_TRIED_IN_VAIN:
            return None
        self.prepare(choices=[choice])
        if self.facts[choice].is_absent and via.source.range:
            return None
        chain = (*via.chain, str(choice.source))
        return [Need(source, at, chain) for source, at in self.facts[choice].needs]

    def prepare(self, *, tags: Sequence[Need] = (), choices: Sequence[Choice] = ()) -> None:
        self._list_tags(need.source for need in tags)
        sources = [choice.source for choice in choices if choice not in self.facts]
        remote = [source for source in sources if not source.is_local and not source.item.is_pattern]
        wants = [Want(Choice(source).url, source.item.is_tree) for source in remote]
        self._fetcher.plugins.update(source.url for source in remote if source.item.kind == "plugin")
        self._fetcher.request(wants)
        self._expand([source for source in sources if source.item.is_pattern])
        for source, answer in zip(remote, self._fetcher.get(wants) if wants else (), strict=True):
            self._learn(source, self._of_remote(source, answer))
        self._add_siblings(remote)
        for source in sources:
            if Choice(source) not in self.facts:
                self._learn(source, self._of_local(source))

    def _add_siblings(self, sources: Sequence[SkillSource]) -> None:
        """Add the skills that these link to, to their needs. With no bytes to read, the lock's edges already have."""
        read = ((source, self.facts[Choice(source)].content) for source in sources if self._origins)
        read = ((source, content) for source, content in read if source.item.kind == "skill")
        skills = {source: content for source, content in read if content and content.files}
        for source, found in linked_siblings(skills, self._fetcher, self._entries, self._resources).items():
            facts = self.facts[Choice(source)]
            if isinstance(found, Problem):
                facts = facts._replace(problems=[*facts.problems, found])
            else:
                declared = {needed.item for needed, _ in facts.needs}
                facts = facts._replace(needs=[*facts.needs, *(need for need in found if need[0].item not in declared)])
            self.facts[Choice(source)] = facts

    def _learn(self, source: SkillSource, facts: Facts) -> None:
        self.facts[Choice(source)] = facts
        self._misses[source.item] += facts.is_absent

    def _list_tags(self, sources: Iterable[SkillSource]) -> None:
        places = {s.address.home: s.address for s in sources if not s.is_local and s.address.home not in self._tags}
        if not self._trust.extends or not self._origins:
            self._tags |= dict.fromkeys(places, NOT_LOCKED)
        elif places:
            for home, tags in zip(places, self._versions(self._origins, list(places.values())), strict=True):
                self._tags[home] = tags if isinstance(tags, Problem) else VersionTags(home, tags)

    def _versions(self, origins: Origins, addresses: list[Address]) -> list[Mapping[str, str] | Problem]:
        """List each source's versions, less those that are too new. If all are, the policy is left to say so."""
        listed = origins.versions(addresses, self._allowed)
        if (cutoff := self._fetcher.cutoff) is None:
            return listed
        questions = {
            index: (address, partial(old_enough_tags, tags, cutoff))
            for index, (address, tags) in enumerate(zip(addresses, listed, strict=True))
            if isinstance(address, Location) and not isinstance(tags, Problem)
        }
        aged = dict(zip(questions, origins.ask_all(list(questions.values()), self._allowed), strict=True))
        return [aged.get(index) or tags for index, tags in enumerate(listed)]

    def _expand(self, sources: list[SkillSource]) -> None:
        patterns = [Pattern(self._entries[source.item], source) for source in sources]
        remote = [pattern for pattern in patterns if not pattern.source.is_local]
        if not self._trust.extends or not self._origins:
            found = [expand_locked(pattern, self._lock) for pattern in remote]
        else:
            found = expand_remote(remote, self._lock, self._fetcher, trusts_names=self._trust.digests)
        expansions = {pattern.source: expansion for pattern, expansion in zip(remote, found, strict=True)}
        for pattern in patterns:
            expansion = expansions.get(pattern.source) or expand_local(pattern, self._workspace)
            self._learn(pattern.source, self._of_pattern(pattern.source, expansion))

    def _of_pattern(self, pattern: SkillSource, found: Expansion | Problem) -> Facts:
        at = self._entries[pattern.item].at
        if isinstance(found, Problem):
            problem = found._replace(message=f"{pattern}: {found.message}", at=at)
            return Facts(problems=[problem], is_absent=found.code == "not-found")
        # An entry of its own gives a member another version, another name, or overrides.
        members = [member for member in map(pattern.at_path, found.paths) if member.item not in self._entries]
        for member in members if found.commit else ():
            self._fetcher.held.setdefault(Choice(member).url, found.commit)
        if members:
            lacking = (pattern.at_path(path).item for path in found.passed_over)
            entry = self._entries[pattern.item]
            gaps = [passed_over_warning(item, entry, self._lock) for item in lacking if item not in self._entries]
            return Facts(needs=[(member, at) for member in members], problems=[*found.warnings, *gaps])
        what = "folder with a SKILL.md" if pattern.item.kind == "skill" else "subagent"
        rest = " that is not listed already" if found.paths else ""
        rest = " that is not excluded" if self._entries[pattern.item].exclude else rest
        hint = "check the path, or remove the entry"
        return Facts(problems=[Problem("not-found", f"{pattern} matches no {what}{rest}", at, hint)])

    def _of_remote(self, source: SkillSource, answer: Content | Problem) -> Facts:
        """A failed fetch is reported later, by each section that needs it."""
        url = Choice(source).url
        if isinstance(answer, Problem):
            return Facts(is_absent=answer.code == "not-found", failure=answer)
        if not self._origins:
            edges = ((edge.field, self._resources.get(edge.url)) for edge in self._resources[url].needs)
            needs = [(needed, Position(url, 0, field)) for field, r in edges if r and (needed := source_of(r))]
            marketplace = self._plugins.locked_marketplace(source, needs) if source.item.kind == "plugin" else ""
            locked = self._resources[url]
            layout = PluginLayout(locked.skills, locked.installed)
            return Facts(Frontmatter(locked.name), needs, content=answer, marketplace=marketplace, layout=layout)
        if source.item.kind == "plugin":
            return self._of_plugin(source, answer)
        if source.item.kind != "skill":
            return Facts(parse_frontmatter(answer.data, url), content=answer)
        if marker := next((name for name in MARKERS if name in answer.files), None):
            return self._of_skill(source, answer.files[marker].data, f"{url}/{marker}")._replace(content=answer)
        return Facts(problems=[_no_marker(source)], content=answer)

    @cached_property
    def _plugins(self) -> PluginReader:
        from resolver.skills.plugin_needs import PluginReader

        return PluginReader(self._manifest, self._workspace, self._fetcher, self._resources, self)

    def _of_plugin(self, source: SkillSource, content: Content | None) -> Facts:
        try:
            plugin = self._plugins.read(source, content)
        except SendlockError as failure:
            return Facts(problems=failure.problems, content=content)
        front = Frontmatter(plugin.name)
        return Facts(front, plugin.needs, content=content, marketplace=plugin.marketplace, layout=plugin.layout)

    def _of_local(self, source: SkillSource) -> Facts:
        if source.item.kind == "plugin":
            return self._of_plugin(source, None)
        path = source.item.path
        for name in (
            [posixpath.normpath(f"{path}/{marker}") for marker in MARKERS] if source.item.kind == "skill" else [path]
        ):
            if (data := self._workspace.read(name)) is not None:
                file = self._workspace.label(name)
                return (
                    self._of_skill(source, data, file)
                    if source.item.kind == "skill"
                    else Facts(parse_frontmatter(data, file))
                )
        missing = Problem("not-found", f"{source} does not exist", hint="a local path starts at sendlock.yaml's folder")
        return Facts(
            problems=[_no_marker(source) if source.item.kind == "skill" and self._workspace.names(path) else missing]
        )

    def _of_skill(self, source: SkillSource, marker: bytes, file: str) -> Facts:
        front = parse_frontmatter(marker, file)
        needs, problems = [], Problems()
        if not front.needs_are_known:
            message = "the frontmatter's dependencies cannot be read as a list, so none is installed"
            problems.append(front.flaws[0]._replace(message=message, hint="list any that it needs in sendlock.yaml"))
        for text, at in front.dependencies:
            with problems:
                needed = parse_dependency(text, at, source, source.version)
                if needed is None:
                    message = f'"{text}" does not name a skill, so it is passed over'
                    problems.append(
                        Problem("invalid-source", message, at, "write OWNER/REPO/PATH or ../NAME", "warning")
                    )
                elif needed.item.is_pattern:
                    problems.append(
                        Problem("invalid-source", "a dependency names one skill", at, "list them one by one")
                    )
                else:
                    if not needed.is_local:
                        self._allowed.require(needed.url_at("HEAD"), at)
                    needs.append((needed, at))
        return Facts(front, needs, problems)


def _no_marker(source: SkillSource) -> Problem:
    return Problem("not-found", f"{source} has no SKILL.md", hint="name a skill's folder, or FOLDER/** for several")
