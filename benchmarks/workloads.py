"""The projects that are timed. A builder fills a project, and the repositories on its forge."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from tests.support import Commit, Executable, Project, allow_list, config, harness

from .content import Writer
from .options import Options

STOCK_COMMIT = "d021f80aea083fc3921b662b0b8534ff2433d09a"
DEFAULT_AGENTS = ("code", "fix", "prioritize", "retro", "review", "triage")
SKILL_REPOSITORIES = 8
ROLES = 10


@dataclass(frozen=True)
class Workload:
    """Each of `agents` is in harness/NAME.yaml. `commit` is the one that a plain `git fetch` is timed on."""

    agents: tuple[str, ...]
    commit: Commit
    lock_flags: tuple[str, ...] = ()


Builder = Callable[[Project, Options], Workload]


def stock(project: Project, options: Options) -> Workload:
    """fullsend's six default agents, each inherited by a pinned `base:`."""
    commit = project.forge.repo("fullsend-ai/agents", clone=options.agents).at(STOCK_COMMIT)
    return _inherit_default_agents(project, commit)


def small(project: Project, options: Options) -> Workload:
    """A generated stand-in for `stock`: about 300 files and 3 MB, of which the agents need a part."""
    writer = Writer(options.seed)
    files = {f"docs/page-{number}.md": writer.prose(14_000) for number in range(140)}
    files |= {f"scripts/step-{number}.sh": Executable(writer.prose(12_000)) for number in range(60)}
    for number, name in enumerate(DEFAULT_AGENTS):
        files |= {f"agents/{name}.md": writer.prose(12_000), f"policies/{name}.yaml": f"version: 1 # {name}\n"}
        for suffix in ("common", "github", "gitlab"):
            files |= writer.skill(f"{name}-{suffix}")
        files[f"harness/{name}.yaml"] = harness(
            agent=f"agents/{name}.md",
            role="triage",
            policy=f"policies/{name}.yaml",
            pre_script=f"scripts/step-{number}.sh",
            post_script=f"scripts/step-{number + 10}.sh",
            skills=[f"skills/{name}-common"],
            forge={forge: {"skills": [f"skills/{name}-{forge}"]} for forge in ("github", "gitlab")},
            allowed_remote_resources=None,
        )
    return _inherit_default_agents(project, project.forge.repo("acme/agents").commit(files))


def fleet(project: Project, options: Options, size: int = 200) -> Workload:
    """`size` harnesses on ten shared bases, and as many skills in eight repositories that build on one another."""
    writer = Writer(options.seed)
    pins: list[str] = []
    for layer in range(SKILL_REPOSITORIES):
        names = [f"skill-{layer}-{number}" for number in range(max(1, size // SKILL_REPOSITORIES))]
        files = {}
        for name in names:
            files |= writer.skill(name, writer.sample(pins, min(writer.choice([0, 0, 1, 2]), len(pins))))
        commit = project.forge.repo(f"acme/skills-{layer}").commit(files)
        pins += [commit.pin(f"skills/{name}") for name in names]

    roles = _publish_roles(project, writer)
    harnesses = {
        f"team-{number}": harness(base=roles.pin(f"harness/role-{number % ROLES}.yaml"), skills=writer.sample(pins, 3))
        for number in range(size)
    }
    return Workload(register(project, harnesses), roles)


def fleet10(project: Project, options: Options) -> Workload:
    return fleet(project, options, size=2000)


def deep_chain(project: Project, options: Options) -> Workload:
    """Forty skills, each known only once the one before it has been read."""
    writer, depth = Writer(options.seed), 40
    needs: list[str] = []
    for number in range(depth):
        commit = project.forge.repo(f"acme/chain-{number % 4}").commit(writer.skill(f"step-{number}", needs))
        needs = [commit.pin(f"skills/step-{number}")]
    return Workload(_one_agent(project, needs), commit, ("--max-depth", str(depth)))


def wide_skill(project: Project, options: Options) -> Workload:
    """One skill of 1,000 files."""
    commit = project.forge.repo("acme/wide").commit(Writer(options.seed).skill("wide", references=998))
    return Workload(_one_agent(project, [commit.pin("skills/wide")]), commit)


def huge_repo(project: Project, options: Options) -> Workload:
    """One small skill beside 200 MB that do not compress."""
    writer = Writer(options.seed)
    assets = {f"assets/{number}.bin": writer.randbytes(1_000_000) for number in range(200)}
    commit = project.forge.repo("acme/huge").commit(assets | writer.skill("tiny"))
    return Workload(_one_agent(project, [commit.pin("skills/tiny")]), commit)


def many_repos(project: Project, options: Options) -> Workload:
    """One skill from each of 50 repositories."""
    writer = Writer(options.seed)
    commits = {f"s{n}": project.forge.repo(f"acme/kit-{n}").commit(writer.skill(f"s{n}")) for n in range(50)}
    return Workload(
        _one_agent(project, [commit.pin(f"skills/{name}") for name, commit in commits.items()]), commits["s0"]
    )


SHAPES = (deep_chain, wide_skill, huge_repo, many_repos)


def register(project: Project, harnesses: Mapping[str, str], owner: str = "acme") -> tuple[str, ...]:
    """Write the harnesses and a config that lists them, and return their names."""
    sources = {name: f"harness/{name}.yaml" for name in harnesses}
    project.write({sources[name]: text for name, text in harnesses.items()})
    project.write({"config.yaml": config(sources, allow_list(owner))})
    return tuple(harnesses)


def _inherit_default_agents(project: Project, commit: Commit) -> Workload:
    harnesses = {name: f"base: {commit.pin(f'harness/{name}.yaml')}\n" for name in DEFAULT_AGENTS}
    return Workload(register(project, harnesses, owner=commit.repo.name), commit)


def _one_agent(project: Project, skills: list[str]) -> tuple[str, ...]:
    project.write({"agents/solo.md": "Use your skills.\n"})
    return register(project, {"solo": harness(agent="agents/solo.md", role="triage", skills=skills)})


def _publish_roles(project: Project, writer: Writer) -> Commit:
    files = {f"scripts/step-{number}.sh": Executable(writer.prose(2300)) for number in range(3 * ROLES)}
    files["policies/base.yaml"] = "version: 1\n"
    for number in range(ROLES):
        files[f"agents/role-{number}.md"] = writer.prose(5100)
        files[f"harness/role-{number}.yaml"] = harness(
            agent=f"agents/role-{number}.md",
            role="triage",
            policy="policies/base.yaml",
            pre_script=f"scripts/step-{number}.sh",
            post_script=f"scripts/step-{number + ROLES}.sh",
            allowed_remote_resources=None,
        )
    return project.forge.repo("acme/agents").commit(files)
