"""Other tools that install skills. Each is compared with if it is on the PATH."""

import shlex
import shutil
import subprocess
from collections.abc import Callable
from functools import partial
from itertools import groupby

import tomli_w
import yaml

from tests.support import Project

from .bench import Bench, Unavailable
from .command import Command
from .skillsets import listed_skills

INSTALLED = (".claude/skills", ".agents/skills", "apm_modules")


def skills_add(project: Project) -> Command:
    """It has no manifest, so each repository takes one `add`."""
    calls = (
        shlex.join(["skills", "add", repo, "--yes", "--agent", "claude-code", "--skill", *(name for _, name in found)])
        for repo, found in groupby(listed_skills(project), key=lambda skill: skill[0])
    )
    return _command("skills", project, "sh", "-c", " && ".join(calls))


def skills_add_all(bench: Bench) -> Command:
    arguments = (bench.workload.commit.repo.name, "--yes", "--agent", "claude-code")
    return _command("skills", bench.fresh(), "skills", "add", *arguments)


def skills_restore(project: Project) -> Command:
    return _command("skills", project, "skills", "experimental_install")


def apm_install(project: Project) -> Command:
    sources = [f"{repo}/skills/{name}" for repo, name in listed_skills(project)]
    project.write(
        {"../apm.yml": yaml.safe_dump({"name": "bench", "version": "1.0.0", "dependencies": {"apm": sources}})}
    )
    return _command("apm", project, "apm", "install", "--target", "claude")


def dotagents_install(project: Project) -> Command:
    skills = [{"name": name, "source": repo} for repo, name in listed_skills(project)]
    project.write({"../agents.toml": tomli_w.dumps({"version": 1, "agents": ["claude"], "skills": skills})})
    return _command("dotagents", project, "dotagents", "install")


def kasetto_sync(project: Project) -> Command:
    """It guesses a branch's name unless it has a ref, and by default it also asks GitHub for its own latest release."""
    skills = [
        {"source": f"https://github.com/{repo}", "ref": "HEAD", "skills": [name for _, name in found]}
        for repo, found in groupby(listed_skills(project), key=lambda skill: skill[0])
    ]
    project.write({"../kasetto.yaml": yaml.safe_dump({"agent": "claude-code", "scope": "project", "skills": skills})})
    return _command("kasetto", project, "kasetto", "sync")


def first_time(install: Callable[[Project], Command], bench: Bench) -> Command:
    return install(bench.fresh())


def from_the_lock(install: Callable[[Project], Command], again: Callable[[Project], Command], bench: Bench) -> Command:
    """The tool's lock and its cache are there, and the installed skills are not."""
    project = bench.locked(install)
    for folder in INSTALLED:
        if (project.root / folder).exists():
            project.write({f"../{folder}": None})
    return again(project)


def nothing_changed(install: Callable[[Project], Command], bench: Bench) -> Command:
    return install(bench.locked(install))


FIRST_INSTALLS = [partial(first_time, each) for each in (kasetto_sync, skills_add, apm_install, dotagents_install)]
UNCHANGED_INSTALLS = [partial(nothing_changed, kasetto_sync)]
REINSTALLS = [
    partial(from_the_lock, kasetto_sync, kasetto_sync),
    partial(from_the_lock, skills_add, skills_restore),
    partial(from_the_lock, apm_install, apm_install),
    partial(from_the_lock, dotagents_install, dotagents_install),
]


def _command(tool: str, project: Project, *argv: str) -> Command:
    if not shutil.which(tool):
        raise Unavailable
    subprocess.run(["git", "init", "--quiet"], cwd=project.root, env=project.environ(), check=True)
    authority = project.forge.env["SSL_CERT_FILE"]
    env = {"NODE_USE_ENV_PROXY": "1", "NODE_EXTRA_CA_CERTS": authority, "REQUESTS_CA_BUNDLE": authority}
    return Command(tool, project, argv, env | {"DO_NOT_TRACK": "1", "KASETTO_NO_UPDATE_CHECK": "1"})
