"""The access of a manifest's entries: its agents, skills and subagents, and what the manifest sets for all of them."""

from collections.abc import Collection, Iterable, Iterator
from functools import partial
from typing import NamedTuple

from resolver.access.agents import Situation, agent_facts, situations_of
from resolver.access.changes import AccessChange, compare_facts, compare_situations
from resolver.access.documents import settings, unknown_settings
from resolver.access.facts import Fact, Topic
from resolver.access.folders import plugin_facts, skill_facts
from resolver.access.markdown import prompt_facts
from resolver.agents.config import BASE_FILE, TOP_FILE, Config
from resolver.agents.effective import runnable
from resolver.agents.resolve import Agent
from resolver.agents.run import AgentsRun
from resolver.installer.kinds import packages_of
from resolver.installer.packages import Package
from resolver.manifest.urls import RAW_HOST
from resolver.problems import Problem
from resolver.request import Request
from resolver.skills.run import SkillsRun
from resolver.skills.sections import edges_from

_NO_ACCESS = (
    *("version", "agents", "allowed_remote_resources", "status_notifications", "models", "keep_history"),
    "trace_context",
)
"""The config's keys that are read elsewhere, or that neither allow nor forbid anything."""


class ConfiguredAgent(NamedTuple):
    agent: Agent
    config: Config


Entry = ConfiguredAgent | Package | Problem
"""A problem stands for an entry that could not be resolved."""


def package_facts(package: Package) -> set[Fact]:
    if package.kind == "subagent":
        return set(prompt_facts(package.files[""], is_agent=True))
    read = plugin_facts if package.kind == "plugin" else skill_facts
    return set(read(package.files, on_host=True))


def skills_manifest_facts(run: SkillsRun) -> set[Fact]:
    """Return the allow-list. It allows each owner under two hosts, of which one is enough to show."""
    prefixes = run.allowed.prefixes
    twins = {prefix.replace("//github.com/", f"//{RAW_HOST}/") for prefix in prefixes if "//github.com/" in prefix}
    return {Fact(Topic.ALLOW_LIST, prefix) for prefix in prefixes if prefix not in twins}


def config_facts(run: AgentsRun) -> set[Fact]:
    """Return the allow-list, and the config's settings."""
    facts = {Fact(Topic.ALLOW_LIST, prefix) for prefix in run.allowed.prefixes}
    facts.update(Fact(Topic.BUILT_IN, name) for name in run.roster.built_in if run.config.exists)
    for name, file in ((TOP_FILE, run.config.top), (BASE_FILE, run.config.base)):
        if file:
            facts.update(unknown_settings(run.workspace.read(name) or b"", name, file.unknown))
            for key in file.fields.keys() - _NO_ACCESS:
                if field := run.config.field(key):
                    facts.update(settings(key, field.plain(typed=False)))
    return facts


def skill_entries(run: SkillsRun, names: Collection[str] | None) -> dict[str, Entry]:
    """Resolve the run and return its entries by title: all, or the named ones with their dependencies.

    Raises SendlockError if it does not resolve, since its versions are solved together.
    """
    run.resolve()
    run.problems.raise_errors()
    return {package.title: package for package in named_packages(run, names)}


def named_packages(run: SkillsRun, names: Collection[str] | None) -> list[Package]:
    """Return the packages of a resolved run: all, or the named ones with their dependencies."""
    if names is None:
        return packages_of(run)
    roots = (skill for skill in run.skills.values() if skill.entry and skill.name in names)
    sources = {str(skill.source.item) for root in roots for *_, skill in edges_from(root, run.skills)}
    return [package for package in packages_of(run) if package.name in names or package.source in sources]


def agent_entries(run: AgentsRun, names: Collection[str] | None) -> dict[str, Entry]:
    """Resolve all agents, or the named ones, and return them by title."""
    chosen = [name for name in run.roster.sources if names is None or name in names]
    if chosen:
        run.request = Request(tuple(chosen))
        run.resolve()
        run.request = Request()
    found: dict[str, Entry] = {}
    running = runnable(run)
    for name in chosen:
        problems = run.agents[name].problems if name in run.agents else run.problems
        if name in running or name not in run.agents:
            failure = next((problem for problem in problems if problem.severity == "error"), None)
            found[f"agent {name}"] = failure or ConfiguredAgent(run.agents[name], run.config)
    return found


def compare_entries(old: Entry | None, new: Entry | None) -> Iterator[AccessChange]:
    """Yield the changes between two versions of an entry. None stands for a version that does not exist."""
    if new is None:
        if not isinstance(old, Package) or package_facts(old):
            yield AccessChange("less", Fact(Topic.PRESENCE), None)
    elif isinstance(new, Problem):
        yield unknown(new)
    elif isinstance(old, Problem):
        yield unknown(old)
    elif isinstance(new, Package):
        assert not isinstance(old, ConfiguredAgent)
        if not (old and old.digests and _content(old) == _content(new)):
            yield from compare_facts(package_facts(old) if old else (), package_facts(new))
    else:
        assert not isinstance(old, Package)
        situations = situations_of(*(side.agent for side in (old, new) if side))
        yield from compare_situations(situations, partial(facts_in, old), partial(facts_in, new))


def package_access(packages: Iterable[Package]) -> list[tuple[str, AccessChange]]:
    """Return the present access of each package, with its title."""
    return [(package.title, change) for package in packages for change in compare_entries(None, package)]


def unknown(problem: Problem) -> AccessChange:
    """Return the change that stands for access that could not be worked out, and so may be anything."""
    return AccessChange("changed", None, Fact(Topic.UNREAD, problem.message, effect="either"))


def facts_in(entry: ConfiguredAgent | None, situation: Situation) -> set[Fact]:
    return agent_facts(entry.agent, entry.config, situation) if entry else set()


def _content(package: Package) -> object:
    return package.digests, {path for path, file in package.files.items() if file.executable}
