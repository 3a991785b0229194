"""`lint` for a `.fullsend` directory."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from functools import partial
from itertools import chain

from resolver.checks.dependencies import check_dependencies
from resolver.checks.harnesses import check_composed, check_keys, check_layer
from resolver.checks.named_files import check_named
from resolver.checks.references import check_urls
from resolver.checks.repository import Repository
from resolver.checks.scenarios import overlays_on, own_platforms, platforms_of, refused_positions, variant_with
from resolver.checks.skills import check_skill
from resolver.graph.agent import Agent
from resolver.manifest.conditions import check_trigger, has_library
from resolver.manifest.config import TOP_FILE, Config
from resolver.manifest.config_rules import check_settings, check_sources
from resolver.manifest.harness import Overlay
from resolver.outputs.named import named_in
from resolver.outputs.personas import find_personas
from resolver.outputs.staging import marker_of, stage_skills
from resolver.pipeline.agents import AgentsRun
from resolver.pipeline.running import runnable
from resolver.problems import Position, Problem, Problems


class AgentsLinter:
    """Lints the agents of a resolved run. A file that many agents share is checked once."""

    def __init__(self, run: AgentsRun) -> None:
        self._run = run
        self._repository = Repository(run.workspace.folder)
        self._checked: dict[Hashable, tuple[Problem, ...]] = {}

    def check(self) -> Iterator[Problem]:
        yield from _check_config(self._run.config, self._run.workspace.label(TOP_FILE))
        yield from self._repository.check()
        for agent in runnable(self._run).values():
            for layer in agent.layers:
                yield from self._once(layer.origin, partial(check_layer, layer))
            yield from check_urls(agent)
            if agent.variants:
                yield from self._check_platforms(agent)

    def _once(self, key: Hashable, check: Callable[[], Iterable[Problem]]) -> tuple[Problem, ...]:
        if key not in self._checked:
            self._checked[key] = tuple(check())
        return self._checked[key]

    def _check_platforms(self, agent: Agent) -> Iterator[Problem]:
        """Check each platform. An error only on platforms that the user's files never name becomes a warning."""
        platforms, found = platforms_of(agent), dict[Problem, dict[str, None]]()
        for forge in platforms:
            for problem in self._check_platform(agent, forge):
                found.setdefault(problem, {})[forge] = None
        own_files = {layer.file for layer in agent.layers if not layer.origin.root}
        works_somewhere = bool(set(platforms).difference(*(on for p, on in found.items() if p.severity == "error")))
        for problem, on in found.items():
            if len(on) < len(platforms) and problem.at and problem.at.file in own_files:
                problem = problem._replace(details=(*problem.details, f"only on {' and '.join(on)}"))
                # The agent may never run on a platform that only upstream names.
                if works_somewhere and on.keys().isdisjoint(own_platforms(agent)):
                    problem = problem._replace(severity="warning")
            yield problem

    def _check_platform(self, agent: Agent, forge: str) -> list[Problem]:
        """Check each set of overlays. Without CEL any may apply, so a fault that one of them would mend is left out."""
        plain, *others = (self._check_variant(agent, forge, on) for on in overlays_on(agent, forge, self._run.config))
        mended = set(plain) - set(plain).intersection(*others) if others and not has_library() else set()
        return [problem for problem in chain(plain, *others) if problem not in mended]

    def _check_variant(self, agent: Agent, forge: str, overlays: list[Overlay]) -> Problems:
        problems, refused = Problems(), refused_positions(agent)
        with problems:
            variant = variant_with(agent, forge, overlays)
            problems += check_composed(variant.harness, agent.layers[0], agent.workspace)
            plugins = {plugin.path: plugin for plugin in variant.harness.plugins}
            for named in named_in(variant.harness):
                if named.setting.at not in refused:
                    problems += self._once(named, partial(check_named, agent, named, plugins.get(named.setting)))
            skills = stage_skills(agent, variant, problems)
            for skill in skills:
                is_shared = not skill.changes and not skill.warnings and marker_of(skill.files)
                problems += self._once(skill.source, partial(check_skill, skill)) if is_shared else check_skill(skill)
                problems += self._repository.shadowed_by(skill)
                problems += check_dependencies(agent, variant, skill, skills)
            problems += find_personas(skills, agent.target.name).warnings
        return problems


def _check_config(config: Config, file: str) -> Iterator[Problem]:
    if not config.exists:
        hint = "create it, and register each agent under agents:"
        yield Problem("no-config", "there is no config.yaml, so fullsend has no agent to run", Position(file), hint)
    yield from check_sources(config)
    yield from check_settings(config)
    for layer in filter(None, (config.top, config.base)):
        # Each release of fullsend adds keys, so only a likely misspelling is reported.
        yield from check_keys(layer.unknown, only_misspelt=True)
    for trigger in filter(None, (entry.fields.get("trigger") for entry in config.agents)):
        yield from filter(None, [check_trigger(trigger.value, trigger.at)])
