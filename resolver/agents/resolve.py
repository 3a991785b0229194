"""Resolving one agent, on every platform and under every overlay."""

import posixpath
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from lockfiles.model import Scope, Section
from resolver.agents import rules, value_rules
from resolver.agents.bases import BaseWalk, Link
from resolver.agents.compose import Identity, compose
from resolver.agents.config import Config
from resolver.agents.entry_harness import check_entry_harnesses
from resolver.agents.harness import Block, Layer, Overlay
from resolver.agents.inherited import inherited_use, inherited_uses, path_problem
from resolver.agents.pinned import DirectWalk, direct_uses, fetch_closure, frontmatter_of
from resolver.agents.uncovered import check_workflow
from resolver.agents.variants import forges_of, overlay_sets
from resolver.content import Content
from resolver.graph.builder import Trail
from resolver.graph.expectations import check_content
from resolver.graph.wants import Steps, Use
from resolver.manifest.allowlist import AllowList
from resolver.manifest.entries import Setting
from resolver.manifest.frontmatter import MARKERS, parse_frontmatter
from resolver.manifest.urls import is_url, url_problem
from resolver.manifest.workspace import Workspace
from resolver.problems import Problem, Problems, distinct, error


class AgentTarget(NamedTuple):
    """An agent to resolve."""

    name: str
    source: Setting[str]
    scope: Scope = Scope()
    in_config: tuple[Layer, ...] = ()
    """The layers that the agent's entry in the config lays over its harness."""


class Variant(NamedTuple):
    """An agent composed for one platform and one set of overlays."""

    forge: str
    harness: Block
    inherited: Sequence[Use]
    """Remote layers and the files that they name by relative path."""
    direct: Sequence[Use]
    """Pinned URLs, each after the skills that it depends on."""


class Agent:
    """One agent's resolution. The other attributes are complete once `resolve` has run and `problems` has no error."""

    def __init__(self, target: AgentTarget, workspace: Workspace, config: Config, allowed: AllowList) -> None:
        self.target = target
        self.workspace = workspace.view()
        self.problems = Problems()
        self.chain: list[Link] = []
        self.variants: list[Variant] = []
        self.has_every_variant = True
        self._config = config
        self._allowed = allowed
        self._trail = Trail(f"agent {target.name}", allowed)

    @property
    def layers(self) -> list[Layer]:
        """Any layers from the config, then the agent's own harness, and then its bases."""
        return [*self.target.in_config, *(link.layer for link in self.chain)] if self.chain else []

    @property
    def contents(self) -> Mapping[str, Content]:
        """The fetched resources, by the URL in each use's want."""
        return self._trail.contents

    def uses(self) -> list[Use]:
        return [use for variant in self.variants for uses in (variant.inherited, variant.direct) for use in uses]

    def section(self) -> Section:
        prefixes = {link.layer.origin.name: "base." * depth for depth, link in enumerate(self.chain)}
        prefixes |= {layer.origin.name: "base." * depth for depth, layer in enumerate(self.target.in_config)}
        name, scope = self.target.name, self.target.scope
        if not (self.contents or any(direct_uses(block) for layer in self.layers for block in layer.blocks())):
            # Nothing is remote on any platform, so the scope is not worth a section.
            scope = Scope()
        return self._trail.section("agents", name, self.chain[0].layer.origin.name, scope, prefixes)

    def variant(self, forge: str, matches: Callable[[Overlay], bool]) -> Variant:
        """Compose one variant from the resources that `resolve` fetched. Raises SendlockError."""
        problems = Problems()
        harness = compose(self.layers, forge, matches, self.identify)
        direct = DirectWalk(self._trail, self.target.scope, problems).walk(direct_uses(harness))
        problems.raise_errors()
        return Variant(forge, harness, self._inherited(forge), direct)

    def resolve(self) -> Steps[Agent]:
        with self.problems:
            if self.target.name.encode(errors="replace").decode() != self.target.name:
                message = f"the agent name {self.target.name!r} is not UTF-8"
                raise error("invalid-harness", message, self.target.source.at, hint="rename it")
            self.chain = yield from BaseWalk(self.target.source, self.workspace, self._trail).follow_all()
            for layer in self.target.in_config:
                self._trail.link(self._trail.title, layer.origin.name)
            inherited = {forge: self._inherited(forge) for forge in forges_of(self.layers, self.target.scope.forge)}
            yield from self._take_inherited([use for uses in inherited.values() for use in uses if not use.want.pin])
            harnesses = self._compose_all(list(inherited))
            pinned = [direct_uses(harness) for _, harness in harnesses]
            self._check([harness for _, harness in harnesses], has_pins=any(pinned))
            for (forge, harness), uses in zip(harnesses, pinned, strict=True):
                uses = [use for use in uses if not url_problem(f"{use.url}#sha256={use.want.pin}", use.kind, use.at)]
                yield from fetch_closure(self._trail, uses, self.target.scope)
                direct = DirectWalk(self._trail, self.target.scope, self.problems).walk(uses)
                self.variants.append(Variant(forge, harness, inherited[forge], direct))
        self.problems[:] = map(self._with_chain, distinct(self.problems))
        return self

    def _inherited(self, forge: str) -> list[Use]:
        """Return the remote layers and their files: nearest base first, and the agent's own remote files last."""
        own, *bases = ([link.use, *inherited_uses(link.layer, forge)] if link.use else [] for link in self.chain)
        return own[:1] + [use for uses in bases for use in uses] + own[1:]

    def _take_inherited(self, uses: list[Use]) -> Steps[None]:
        roots = {layer.origin.name: layer.origin.root for layer in self.layers}
        faults = {use: path_problem(use, roots[use.parent]) for use in uses}
        self.problems += filter(None, faults.values())
        uses = [use for use, fault in faults.items() if not fault]
        yield from self._trail.fetch(uses)
        for use in uses:
            with self.problems:
                check_content(use, self._trail.take(use))

    def _compose_all(self, forges: list[str]) -> list[tuple[str, Block]]:
        sets, self.has_every_variant = overlay_sets(self.layers)
        return [
            (forge, compose(self.layers, forge, chosen.__contains__, self.identify))
            for forge in forges
            for chosen in sets
        ]

    def _check(self, harnesses: list[Block], *, has_pins: bool) -> None:
        own = self.layers[0]
        for block in [*harnesses, *(block for layer in self.layers for block in list(layer.blocks())[1:])]:
            self.problems += rules.check_references(block)
            self.problems += value_rules.check_values(block)
        for harness in harnesses:
            self.problems += rules.check_required(harness, self.chain[0].layer)
            self.problems += check_workflow(harness)
        self.problems += value_rules.check_own_values(own)
        self.problems += check_entry_harnesses(self.layers)
        if has_pins and self._config.exists:
            self.problems += rules.check_allow_lists(own.allowed, self._config.allowed, self._allowed)

    def identify(self, source: Setting[str]) -> Identity:
        """Return the name that a skill merges under. A URL is not fetched yet, so its last segment and pin name it."""
        if is_url(source.value):
            return Identity(source.value.rpartition("/")[2], has_marker=True)
        folder = posixpath.basename(posixpath.normpath(source.value))
        if source.origin.root:
            url = inherited_use(source, "skill").want.url
            marker = self.contents[url].files.get("SKILL.md") if url in self.contents else None
            return Identity(frontmatter_of(url, marker.data).identity(folder) if marker else folder, has_marker=True)
        home = self.workspace.real(source.value)
        for name in (posixpath.join(source.value, marker) for marker in MARKERS):
            is_inside = home is None or (self.workspace.real(name) or "").startswith(f"{home}/")
            if is_inside and (data := self.workspace.read(name)) is not None:
                return Identity(parse_frontmatter(data, self.workspace.label(name)).identity(folder), has_marker=True)
        return Identity(folder, has_marker=False)

    def _with_chain(self, problem: Problem) -> Problem:
        if problem.chain or problem.severity != "error":
            return problem
        file = problem.at.file if problem.at else ""
        holder = next((layer.origin.name for layer in self.layers if layer.file == file), file)
        return problem._replace(chain=self._trail.chain(holder))
