"""Resolving the agents of a `.fullsend` directory, and working out its two locks and its cache."""

import os
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cache, cached_property

from lockfiles import fullsend, native
from lockfiles.model import Lock, Scope, Section, resources_of
from resolver.agents import lock_yaml
from resolver.agents.cache import NOTES_TO_GIT, FullsendCache, index_keys, keys_for
from resolver.agents.config import BASE_FILE, TOP_FILE, load_config
from resolver.agents.config_rules import source_problem
from resolver.agents.lock_yaml import Listed, adopted_pins, adopted_scope, use_of, why_left_out
from resolver.agents.memos import Memos, why_unusable
from resolver.agents.resolve import Agent, AgentTarget
from resolver.agents.roster import Roster
from resolver.agents.uncovered import check_imports, check_preset
from resolver.agents.vendored import VendoredCache
from resolver.content import Blob, Content
from resolver.files import shown
from resolver.graph.wants import Use
from resolver.manifest.allowlist import AllowList
from resolver.manifest.entries import OverriddenFile
from resolver.manifest.urls import parse_url
from resolver.manifest.workspace import Workspace
from resolver.problems import Position, Problem, Problems, SendlockError, error
from resolver.project import FULLSEND_DIR, SKILLS_MANIFEST
from resolver.request import Request
from resolver.run import Run
from resolver.sources.fetcher import Fetcher
from resolver.sources.gaps import gap_warnings
from resolver.sources.origins import Origins
from resolver.sources.trust import FROZEN, LOCKED, Trust, ref_of
from resolver.store.locks import FullsendLock, has_lock
from resolver.store.stamp import CACHE_DIR, URL_INDEX
from resolver.transaction import Transaction


def refuse_strays(folder: str) -> None:
    """Refuse a wrong `--fullsend-dir`, which would pass every check since it has nothing to lock."""
    signs = (os.path.join(folder, name) for name in (TOP_FILE, BASE_FILE, "harness", fullsend.FILE_NAME))
    if os.path.basename(folder) != FULLSEND_DIR and not any(map(os.path.exists, signs)):
        inner = os.path.join(folder, FULLSEND_DIR)
        hint = f"name {shown(inner)} instead" if os.path.isdir(inner) else "correct --fullsend-dir"
        raise error("no-project", f"fullsend dir {shown(folder)} has no config.yaml and no harness", hint=hint)


class AgentsRun(Run):
    MANIFEST = TOP_FILE
    OUTPUTS = (native.FILE_NAME, fullsend.FILE_NAME, URL_INDEX, *(f"{CACHE_DIR}/{name}" for name in NOTES_TO_GIT))

    def __init__(self, workspace: Workspace, origins: Origins | None, trust: Trust, request: Request) -> None:
        if workspace.read(SKILLS_MANIFEST) is not None:
            message = f"it would share one {native.FILE_NAME} with the agents in this folder"
            at = Position(workspace.label(SKILLS_MANIFEST))
            raise error("two-manifests", message, at, hint="move it to another folder")
        super().__init__(workspace, origins, trust, request)
        self.config = load_config(workspace)
        self.roster = Roster.of(workspace, self.config)
        self.cache = FullsendCache(workspace.folder)
        self.vendored = VendoredCache(self.cache)
        self.agents: dict[str, Agent] = {}
        """The agents that this run resolved, with or without errors."""
        self.allowed = AllowList(entry.value for entry in self.config.allowed)
        if not self.config.exists:
            self.allowed = AllowList(
                (), fix="a URL needs a config: create config.yaml, with {} in allowed_remote_resources"
            )
        self._sections = {section.name: section for side in reversed(self._sides) for section in side.sections}
        self.is_first_lock = not (self.before.sections or has_lock(workspace)) and self.stored.exists
        """Whether the project has a `lock.yaml` and no `sendlock.lock`."""
        if not trust.refs:
            # An update needs lock.yaml in the end. Splitting it briefly takes twice its size, and now there is room.
            _ = self.stored
        self._adopted: Listed = []
        if self.is_first_lock and trust == FROZEN:
            # fullsend's lock binds what it lists, and what it misses is proved like any new entry.
            self._adopted = self.stored_uses(self.stored.pieces)
            self.pins, trust = adopted_pins(self._adopted), LOCKED
        self.fetcher = Fetcher(origins, self.pins, trust, self.allowed, self.cache.content)

    @cached_property
    def stored(self) -> FullsendLock:
        return FullsendLock(self.workspace, merge=self.request.merge)

    @cached_property
    def is_vendored(self) -> bool:
        """Whether writing the locks also keeps a committed cache exact. `vendor` sets it."""
        return self.vendored.exists()

    def stored_uses(self, names: Iterable[str]) -> Listed:
        """Return the resources that `lock.yaml` lists for the named agents, each with its digest."""
        return [
            (use_of(dependency, self.stored.at(name)), dependency.sha256)
            for name in names
            if name in self.stored.pieces
            for dependency in self.stored.entry(name).dependencies
        ]

    def knows(self, name: str) -> bool:
        return bool(self.roster.find(name))

    def listed_names(self) -> set[str]:
        return set(self.roster.sources)

    def manifest_texts(self) -> list[bytes]:
        layers = [link.data for agent in self.agents.values() for link in agent.chain]
        return layers + [self.workspace.read(name) or b"" for name in (TOP_FILE, BASE_FILE)]

    def followed_refs(self) -> list[tuple[str, str]]:
        return [(entry.get("source"), entry.get("ref")) for entry in self.config.agents]

    def requested(self) -> Lock:
        names = set(self.roster.select(self.request.names))
        return Lock.of(section for section in self.after.sections if section.name in names)

    def resolve(self) -> None:
        self.problems += self.roster.notes(self.config, self.request.names)
        self.problems += [*check_imports(self.config), *check_preset(self.workspace)]
        targets = [self._target(name, self.request) for name in self.roster.select(self.request.names)]
        self._resolve(self._outdated(targets) if self.request.incremental else targets)
        # A ref has one commit in a project, so when it moves, the other agents on it move too. Their other refs stay.
        self.fetcher.commits = {**self.pins.commits, **self.fetcher.commits}
        while moved := [name for name in self._on_moved_refs() if name not in self.redone]:
            self.redone |= dict.fromkeys(moved, "a branch or tag that it uses has moved")
            self._resolve([self._target(name, Request()) for name in moved])
        if not self.problems.failed:
            kept = [section for name, section in self._sections.items() if self._carries_over(name)]
            self.after = Lock.of([*kept, *(agent.section() for agent in self.agents.values())])
            if self.trust.refs and self.trust != FROZEN:
                newcomers = {name: agent for name, agent in self.agents.items() if name not in self._sections}
                self.problems += lock_yaml.check_first_lock(newcomers, self.stored)

    def _target(self, name: str, request: Request) -> AgentTarget:
        recorded = self._sections[name].scope if name in self._sections else Scope()
        if self._adopted:
            recorded = adopted_scope(self.stored_uses([name]), self.fetcher, self.allowed)
        return AgentTarget(name, self.roster.sources[name], request.scope(recorded), self.config.harnesses_of(name))

    def _resolve(self, targets: list[AgentTarget]) -> None:
        agents = []
        for target in targets:
            self.redone.setdefault(target.name, "it was asked for")
            if problem := source_problem(target.source):
                self.problems.append(problem)
            else:
                agents.append(Agent(target, self.workspace, self.config, self.allowed))
        for agent in self.fetcher.run([agent.resolve() for agent in agents]):
            if not agent.problems.failed:
                agent.problems += filter(None, [why_left_out(agent)])
                agent.problems += self._gap_warnings(agent)
            self.agents[agent.target.name] = agent
            self.problems += agent.problems
            self.workspace.reads |= agent.workspace.reads

    def _gap_warnings(self, agent: Agent) -> Iterator[Problem]:
        hint = "fullsend does not fetch them: commit the files themselves upstream, or list a local copy"
        for url, at in {use.want.url: use.at for use in agent.uses() if use.want.is_tree}.items():
            if url in agent.contents:
                yield from gap_warnings(url, self.fetcher.gaps(url, agent.contents[url]), at, hint)

    def _carries_over(self, name: str) -> bool:
        """Whether the agent's entries in both locks are kept unchanged."""
        return name not in self.agents and (bool(self.request.names) or name in self.roster.sources)

    def _on_moved_refs(self) -> list[str]:
        """Return the agents whose sections give a branch or tag another commit than this run does."""
        sections = [self._sections[name] for name in self.roster.sources if name in self._sections]
        pins = {(each.url, each.commit) for each in resources_of(sections) if each.commit}
        moved = {(url, old) for url, old in pins if self.fetcher.commits.get(ref_of(parse_url(url)), old) != old}
        return [s.name for s in sections if moved and any((each.url, each.commit) in moved for each in s.resources)]

    def _outdated(self, targets: list[AgentTarget]) -> list[AgentTarget]:
        """Return the agents that must be resolved again, and repeat the recorded warnings of the others."""
        if not self._sections:
            self.redone = {target.name: "nothing is locked yet" for target in targets}
            return targets
        fault_of = cache(lambda resource: why_unusable(resource, self.pins, self.cache, self.intact))
        for target in targets:
            section = self._sections.get(target.name)
            text = (self._stored_texts.pop(section, "") or native.dump_section(section)) if section else ""
            reason = self._memos.why_redo(target, text, self.stored.pieces.get(target.name))
            faults = filter(None, map(fault_of, section.resources if section else ()))
            if reason := reason or next(faults, None):
                self.redone[target.name] = reason
                continue
            self.problems += self._memos.warnings(target.name)
            if section:
                self._kept_texts[section] = text
        if (self.redone or self._sections.keys() - self.roster.sources.keys()) and self.is_vendored:
            # The exact index and modes of a vendored cache follow from all agents. The others need no request.
            self.redone |= {each.name: "the cache is vendored" for each in targets if each.name not in self.redone}
        return [target for target in targets if target.name in self.redone]

    @cached_property
    def _memos(self) -> Memos:
        assert self.origins
        allow_list = self.config.exists, [entry.value for entry in self.config.allowed]
        return Memos(self.origins.store.folder, self.workspace, allow_list, self.cache.url_index())

    def url_keys(self) -> dict[str, str]:
        """Return the digests for `url-index.json`. Where a key names both a file and its folder, the file wins."""
        files = {use.url: digest for use, digest in self._adopted if not use.want.is_tree}
        files |= {resource.url: resource.sha256 for resource in self.after.resources().values() if not resource.is_tree}
        return {
            key: files.get(key) or agent.contents[use.want.url].digest
            for use, agent in self.inherited_uses().items()
            for key in index_keys(use)
        }

    def images(self) -> set[str]:
        harnesses = (variant.harness for agent in self.agents.values() for variant in agent.variants)
        return {harness.values["image"].value for harness in harnesses if "image" in harness.values}

    def floating_images(self) -> Iterator[tuple[str, Problem]]:
        from resolver.agents.effective import runnable
        from resolver.agents.images import floating_images, image_of

        for agent in runnable(self).values():
            if image := image_of(agent.layers):
                yield from ((image.value, warning) for warning in floating_images([agent]))

    def components(self) -> list[tuple[Section, str]]:
        # An agent with nothing remote is in no lock, but it has an image.
        images = ((agent, agent.variants[0].harness.values.get("image")) for agent in self.agents.values())
        return [(agent.section(), image.value if image else "") for agent, image in images]

    def cached_digests(self) -> set[str]:
        return {resource.sha256 for resource in resources_of(self.requested().sections)}

    def references(self) -> list[tuple[str, Position]]:
        bases = [link.use for agent in self.agents.values() for link in agent.chain if link.use]
        others = [use for agent in self.agents.values() for use in agent.uses()]
        return [(use.want.url, use.at) for use in bases + others]

    def overridden_files(self, sections: Collection[Section], problems: Problems) -> set[OverriddenFile]:
        from resolver.agents.overridden import overrides_in

        unresolved = (section.name for section in sections if section.name not in self.agents)
        self.request = Request(tuple(filter(self.knows, unresolved)))
        if self.request.names:
            self.resolve()
        return overrides_in(self.agents, problems)

    def inherited_uses(self) -> dict[Use, Agent]:
        """Return each use of a remote layer or of its files, with one of the agents that have that use."""
        return {use: agent for agent in self.agents.values() for variant in agent.variants for use in variant.inherited}

    def fill(self) -> int:
        contents = [content for agent in self.agents.values() for content in agent.contents.values()]
        # fullsend's lock may list a script on its own where we take its folder.
        if listed := [use.want for use, _ in self._adopted if self.allowed.allows(use.want.url)]:
            contents += (answer for answer in self.fetcher.get(listed) if isinstance(answer, Content))
        if not self.is_vendored:
            return self.cache.fill(contents, self.url_keys())
        # git ignores a new entry until `stage` admits it, and the index is written with the locks.
        self.vendored.require_room()
        written = self.cache.fill(contents, {})
        uses = {use: agent.contents[use.want.url].digest for agent in self.agents.values() for use in agent.uses()}
        executable = {path for use, digest in uses.items() for path in self.cache.made_executable(use, digest)}
        others = () if self._carried() else (self.cache.files_of(*entry) for entry in self.locked_entries().items())
        self.vendored.set_modes(executable.union(*others), executable)
        return written

    def stage(self, transaction: Transaction) -> list[str]:
        if not self.is_vendored:
            return []
        carried = (resource for section in self._carried() for resource in section.resources)
        index = keys_for(carried, self.cache.url_index()) | self.url_keys()
        return self.vendored.stage(transaction, self.locked_entries(), index)

    def _carried(self) -> list[Section]:
        return [section for section in self.after.sections if section.name not in self.agents]

    def locked_entries(self) -> dict[str, bool]:
        """Return the digest of each entry that the cache should hold, with whether that is a folder."""
        return {each.sha256: each.is_tree for section in self.after.sections for each in section.resources}

    def advice(self) -> Iterator[Problem]:
        if self.request.names or not (names := self.roster.unpinned):
            return
        from resolver.agents.runner import read_runners

        # With neither roles nor a workflow, nothing suggests that the project uses the built-in agents.
        with suppress(SendlockError):
            if self.config.field("roles") or read_runners(self.workspace):
                message = f"no lock covers the built-in agents that fullsend looks up at run time: {', '.join(names)}"
                yield Problem("built-in-agent", message, None, "run `sendlock init` to pin and lock them", "note")

    @cached_property
    def _pieces(self) -> dict[str, Blob]:
        """The text that `lock.yaml` should hold for each agent."""
        pieces = {name: piece for name, piece in self.stored.pieces.items() if self._carries_over(name)}
        for name, agent in self.agents.items():
            if piece := lock_yaml.piece_of(agent, self.stored, keep_digest=self.trust.refs):
                pieces[name] = piece
        return pieces

    def files(self) -> Mapping[str, Iterator[bytes] | None]:
        if self._pieces == self.stored.pieces and not self.stored.is_conflicted:
            return super().files()
        return {**super().files(), fullsend.FILE_NAME: fullsend.encode(self._pieces) if self._pieces else None}

    def staleness(self) -> Iterator[Problem]:
        if not (self.is_first_lock and self.trust == FROZEN):
            return super().staleness()
        return (
            problem._replace(severity="error") if problem.code == "lock-yaml-incomplete" else problem
            for problem in self.check_rendered()
        )

    def check_rendered(self) -> Iterator[Problem]:
        # An agent that `staleness` reports needs no second error.
        stale = () if self.is_first_lock else {change.section.name for change in self.changes()}
        for name, agent in self.agents.items():
            if name not in stale:
                yield from lock_yaml.check_entry(agent, self._pieces.get(name), self.stored)
        gone = (name for name in self.stored.pieces if name not in self.agents and not self._carries_over(name))
        yield from (lock_yaml.no_agent(name, self.stored) for name in gone)

    def remember(self) -> None:
        if self.is_vendored:
            # Having read the link, the stamp no longer holds once that is lost.
            self.workspace.real(f"../{CACHE_DIR}")
        if not (self.after.sections and self.agents):
            return
        sections = {section.name: section for section in self.after.sections}
        for name, agent in self.agents.items():
            text = native.dump_section(sections[name]) if name in sections else ""
            self._memos.record(agent, text, self._pieces.get(name))
        self._memos.save(self.cache.url_index(), self.roster.sources)
