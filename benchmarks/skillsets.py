"""Projects with a sendlock.yaml and no .fullsend."""

import json
from collections.abc import Sequence

import yaml

from tests.support import Commit, Project

from .content import Writer
from .options import Options
from .workloads import Workload

REAL_REPOSITORIES = ("anthropics/skills", "obra/superpowers", "fullsend-ai/agents")


def skills21(project: Project, options: Options) -> Workload:
    """The first seven skills of each of three repositories."""
    if not options.skills:
        return _generated(project, options, repositories=3, each=7)
    clones = zip(REAL_REPOSITORIES, options.skills, strict=True)
    return _list(project, [project.forge.repo(name, clone=clone).at("HEAD") for name, clone in clones], each=7)


def skills200(project: Project, options: Options) -> Workload:
    return _generated(project, options, repositories=8, each=25)


def skills2000(project: Project, options: Options) -> Workload:
    return _generated(project, options, repositories=8, each=250)


def pack(project: Project, options: Options) -> Workload:
    """An empty manifest, and a marketplace of 90 plugins with two skills each that is yet to be added."""
    project.write({".": None, "../sendlock.yaml": yaml.safe_dump({"targets": ["claude"], "skills": []})})
    if options.pack:
        return Workload((), project.forge.repo("acme/pack", clone=options.pack).at("HEAD"))
    writer, plugins = Writer(options.seed), [f"plugins/plugin-{number}" for number in range(90)]
    files = {".claude-plugin/marketplace.json": json.dumps({"plugins": [{"source": f"./{at}"} for at in plugins]})}
    for number, plugin in enumerate(plugins * 2):
        files |= {f"{plugin}/{path}": data for path, data in writer.skill(f"skill-{number}").items()}
    return Workload((), project.forge.repo("acme/pack").commit(files))


def listed_skills(project: Project) -> list[tuple[str, str]]:
    """The repository and name of each skill in the manifest."""
    sources = yaml.safe_load(project.read("../sendlock.yaml"))["skills"]
    return [tuple(source.rsplit("/skills/", 1)) for source in sources]


def _generated(project: Project, options: Options, repositories: int, each: int) -> Workload:
    writer, commits = Writer(options.seed), []
    for kit in range(repositories):
        files = {path: data for number in range(each) for path, data in writer.skill(f"skill-{kit}-{number}").items()}
        commits.append(project.forge.repo(f"acme/kit-{kit}").commit(files))
    return _list(project, commits, each)


def _list(project: Project, commits: Sequence[Commit], each: int) -> Workload:
    sources = [
        f"{commit.repo.name}/{path}"
        for commit in commits
        for path in commit.repo.read("ls-tree", "-d", "--name-only", commit.id, "skills/").decode().split()[:each]
    ]
    project.write({".": None, "../sendlock.yaml": yaml.safe_dump({"targets": ["claude"], "skills": sources})})
    return Workload(tuple(source.rpartition("/")[2] for source in sources), commits[0])
