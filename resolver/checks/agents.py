"""`lint` for a `.fullsend` directory."""

import re
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import lru_cache, partial
from itertools import chain

from lockfiles.model import FORGES
from resolver.agents.compose import compose
from resolver.agents.conditions import check_trigger, has_library, overlay_matcher
from resolver.agents.config import TOP_FILE, Config
from resolver.agents.config_rules import check_settings, check_sources
from resolver.agents.effective import platforms_in, platforms_named, runnable
from resolver.agents.harness import Layer, Overlay
from resolver.agents.images import floating_images
from resolver.agents.pinned import frontmatter_of
from resolver.agents.resolve import Agent, Variant
from resolver.agents.run import AgentsRun
from resolver.checks.agent_files import check_named
from resolver.checks.findings import warning
from resolver.checks.harnesses import check_composed, check_keys, check_layer, check_own_allow_list
from resolver.checks.repository import Repository
from resolver.checks.runner import RunnerRules
from resolver.checks.skills import check_skill
from resolver.graph.wants import Want
from resolver.manifest.entries import SkillEntry
from resolver.manifest.urls import RAW_HOST, host_of, is_url, last_segment, parse_url
from resolver.manifest.versions import is_floating, parse_tag
from resolver.outputs.agent_files import named_in
from resolver.outputs.personas import find_personas
from resolver.outputs.skill_files import StagedSkill, frontmatter_in, marker_of, stage_skills
from resolver.problems import Position, Problem, Problems, SendlockError

_FIXED_REF = r"refs/tags/.*|v?\d+\.\d+\.\d+.*"


class AgentsLinter:
    """Lints the agents of a resolved run. A file that many agents share is checked once."""

    def __init__(self, run: AgentsRun) -> None:
        self._run = run
        self._repository = Repository(run.workspace.folder)
        self._runner = RunnerRules(run)
        self._checked: dict[Hashable, tuple[Problem, ...]] = {}

    def check(self) -> Iterator[Problem]:
        yield from _check_config(self._run.config, self._run.workspace.label(TOP_FILE))
        yield from self._repository.check()
        yield from self._runner.problems
        for agent in runnable(self._run).values():
            for link in agent.chain:
                yield from self._once(link.layer.origin, partial(check_layer, link.layer, self._runner))
            for layer in agent.target.in_config:
                # Its unknown keys are errors already.
                yield from check_layer(layer._replace(unknown=()), self._runner)
            yield from floating_images([agent])
            yield from _check_urls(agent)
            if agent.variants:
                yield from self._check_platforms(agent)
                harnesses = (variant.harness for variant in agent.variants)
                yield from check_own_allow_list(agent.layers[0], harnesses, self._runner)

    def _once(self, key: Hashable, check: Callable[[], Iterable[Problem]]) -> tuple[Problem, ...]:
        if key not in self._checked:
            self._checked[key] = tuple(check())
        return self._checked[key]

    def _check_platforms(self, agent: Agent) -> Iterator[Problem]:
        """Check each platform. An error only on platforms that the user's files never name becomes a warning."""
        platforms, found = _platforms_of(agent), dict[Problem, dict[str, None]]()
        for forge in platforms:
            for problem in self._check_platform(agent, forge):
                found.setdefault(problem, {})[forge] = None
        own_files = {layer.file for layer in agent.layers if not layer.origin.root}
        works_somewhere = bool(set(platforms).difference(*(on for p, on in found.items() if p.severity == "error")))
        for problem, on in found.items():
            if len(on) < len(platforms) and problem.at and problem.at.file in own_files:
                problem = problem._replace(details=(*problem.details, f"only on {' and '.join(on)}"))
                # The agent may never run on a platform that only upstream names.
                if works_somewhere and on.keys().isdisjoint(_own_platforms(agent)):
                    problem = problem._replace(severity="warning")
            yield problem

    def _check_platform(self, agent: Agent, forge: str) -> list[Problem]:
        """Check each set of overlays. Without CEL any may apply, so a fault that one of them would mend is left out."""
        plain, *others = (self._check_variant(agent, forge, on) for on in _overlays_on(agent, forge, self._run.config))
        mended = set(plain) - set(plain).intersection(*others) if others and not has_library() else set()
        return [problem for problem in chain(plain, *others) if problem not in mended]

    def _check_variant(self, agent: Agent, forge: str, overlays: list[Overlay]) -> Problems:
        problems, refused = Problems(), _refused_positions(agent)
        with problems:
            variant = _variant_with(agent, forge, overlays)
            problems += check_composed(variant.harness, agent.layers[0], self._runner)
            plugins = {plugin.path: plugin for plugin in variant.harness.plugins}
            for named in named_in(variant.harness):
                if named.setting.at not in refused:
                    problems += self._once(named, partial(check_named, agent, named, plugins.get(named.setting)))
            skills = stage_skills(agent, variant, problems)
            for skill in skills:
                is_shared = not skill.changes and not skill.warnings and marker_of(skill.files)
                problems += self._once(skill.source, partial(check_skill, skill)) if is_shared else check_skill(skill)
                problems += self._repository.shadowed_by(skill)
                problems += _check_dependencies(agent, variant, skill, skills)
            problems += find_personas(skills, agent.target.name).warnings
        return problems


def _check_config(config: Config, file: str) -> Iterator[Problem]:
    if not config.exists:
        hint = "create it, and register each agent under agents:"
        yield Problem("no-config", "there is no config.yaml, so fullsend has no agent to run", Position(file), hint)
    yield from check_sources(config)
    yield from check_settings(config)
    for layer in filter(None, (config.top, config.base)):
        yield from check_keys(layer.unknown)
    for trigger in filter(None, (entry.fields.get("trigger") for entry in config.agents)):
        yield from filter(None, [check_trigger(trigger.value, trigger.at)])


def _platforms_of(agent: Agent) -> list[str]:
    locked = agent.target.scope.forge
    return (_platforms_meant(agent.layers) or [""]) if locked == "all" else [locked]


def _own_platforms(agent: Agent) -> list[str]:
    """Return the platforms that the user's own files name, which are therefore known to be in use."""
    return _platforms_meant([layer for layer in agent.layers if not layer.origin.root])


def _platforms_meant(layers: Sequence[Layer]) -> list[str]:
    """Return the platforms that the layers name, and one more if a condition rules a platform out."""
    named, files = platforms_named(layers), [layer for layer in layers if not layer.is_in_config]
    if any("!" in each.when.value and platforms_in(each) for each in _overlays(layers)) and not any(
        layer.forge for layer in files[:1]
    ):
        named += [name for name in FORGES if name not in named][:1]
    return named


def _overlays_on(agent: Agent, forge: str, config: Config) -> Iterator[list[Overlay]]:
    """Yield the overlays that match an empty event, then those plus the overlays of each condition that could hold."""
    matches = overlay_matcher(forge, {}, config)
    certain: list[Overlay] = []
    possible: dict[str, list[Overlay]] = {}
    for overlay in _overlays(agent.layers):
        try:
            if matches(overlay):
                certain.append(overlay)
                continue
            is_open = bool(re.search(r"\b(event|config)\b", overlay.when.value))
        except SendlockError:
            is_open = True  # check_layer reports a condition that does not compile.
        if is_open and forge in (platforms_in(overlay) or [forge]):
            possible.setdefault(overlay.when.value, []).append(overlay)
    yield certain
    yield from (certain + overlays for overlays in possible.values())


def _variant_with(agent: Agent, forge: str, overlays: list[Overlay]) -> Variant:
    """Compose the agent with these overlays, less the skills and overrides that were refused. Raises SendlockError."""
    harness = compose(agent.layers, forge, overlays.__contains__, agent.identify)
    variant = next((variant for variant in agent.variants if variant.harness == harness), None)
    if not agent.problems.failed:
        return variant or agent.variant(forge, overlays.__contains__)
    refused = _refused_positions(agent)
    skills = tuple(
        SkillEntry(e.source, e.overrides and {key: own for key, own in e.overrides.items() if own.at not in refused})
        for e in harness.skills
        if e.source.at not in refused
    )
    return Variant(forge, harness._replace(skills=skills), (), variant.direct if variant else ())


def _refused_positions(agent: Agent) -> set[Position | None]:
    return {problem.at for problem in agent.problems if problem.severity == "error"}


def _overlays(layers: Sequence[Layer]) -> list[Overlay]:
    return [overlay for layer in layers for overlay in layer.overlays]


def _check_urls(agent: Agent) -> Iterator[Problem]:
    """Check each URL that the agent uses. An inherited file's finding goes on the line that names its harness."""
    named_at = {link.layer.origin.name: link.use.at for link in agent.chain if link.use}
    for use in agent.uses():
        if content := agent.contents.get(use.want.url):
            for fault in _faults(use.want, content.commit):
                yield fault._replace(at=use.at if use.want.pin else named_at[use.parent])


@lru_cache(maxsize=1 << 14)
def _faults(want: Want, commit: str) -> list[Problem]:
    """Return the warnings about one URL, without positions. `commit` is the one that the URL's ref led to."""
    host, address = host_of(want.url), parse_url(want.url)
    ref = address.ref if commit else ""
    is_short = 0 < len(ref) < len(commit) and commit.startswith(ref)
    repin = f"run `sendlock pin`, or write {commit} in its place"
    faults = []
    is_release = not ref.startswith("refs/heads/") and parse_tag(ref) and not is_floating(ref)
    if want.pin and not (commit.startswith(ref) or is_release or re.fullmatch(_FIXED_REF, ref)):
        message = f'the URL names "{ref}", not a commit, so its pin stops matching when that moves'
        faults.append(warning("moving-ref", message, None, repin))
    if want.is_tree and host != ("github.com" if want.pin else RAW_HOST):
        what, hint = f"a folder from {host}", "mirror it on github.com, or run the output of `sendlock build`"
    elif want.is_tree and (is_short or "/" in ref):
        what, hint = f'a folder at "{ref}"', repin
    elif want.pin and host not in ("github.com", RAW_HOST):
        what, hint = f"a file from {host}", "run `sendlock fetch` before each run, so that it is in fullsend's cache"
    else:
        return faults
    return [*faults, warning("fullsend-cannot-fetch", f"fullsend itself cannot fetch {what}", None, hint)]


def _check_dependencies(
    agent: Agent, variant: Variant, skill: StagedSkill, staged: Sequence[StagedSkill]
) -> Iterator[Problem]:
    """Warn of each dependency of `skill` that fullsend ignores, unless the agent has that skill anyway."""
    marker = marker_of(skill.files)
    if marker is None or not (declared := frontmatter_in(marker).dependencies):
        return
    where, followed = "an inherited skill" if skill.source in agent.contents else "a local skill", set()
    if any(use.url == skill.source for use in variant.direct):
        published = agent.contents[skill.source].files.get("SKILL.md")
        where = "an override" if published else "a file that is not spelt SKILL.md"
        if published:
            followed = {each.text for each in frontmatter_of(skill.source, published.data).dependencies}
    others = [other for other in staged if other is not skill]
    for dependency in declared:
        if dependency.text not in followed and not any(_supplies(other, dependency.text) for other in others):
            message = f"fullsend ignores dependencies: in {where}"
            yield warning("ignored-dependencies", message, dependency.at, "list this one under skills: in the harness")


def _supplies(skill: StagedSkill, dependency: str) -> bool:
    """Whether `skill` is the dependency. fullsend never resolves a path, so only its last segment is compared."""
    target = dependency.partition("#")[0]
    return (
        skill.source == target if is_url(target) else last_segment(target) in (skill.name, last_segment(skill.source))
    )
