"""`init` on a project of the npm tool `skills`, beside that tool's own restore."""

import hashlib
import json
from functools import partial

from tests.support import Project

from ..bench import Bench
from ..case import case
from ..command import Command
from ..content import Writer
from ..installers import first_time, skills_restore
from ..options import Options
from ..workloads import Workload

REPOSITORIES, EACH, LATER_COMMITS = 5, 4, 40


def imports20(project: Project, options: Options) -> Workload:
    """A skills-lock.json with nothing installed. Half of its skills have changed upstream since, several times."""
    writer, entries = Writer(options.seed), {}
    for kit in range(REPOSITORIES):
        repo = project.forge.repo(f"acme/kit-{kit}")
        skills = {name: writer.skill(name) for name in (f"skill-{kit}-{number}" for number in range(EACH))}
        commit = repo.commit({path: data for files in skills.values() for path, data in files.items()})
        for name in skills:
            folder = f"skills/{name}/"
            files = {path.removeprefix(folder): data for path, data in commit.files.items() if path.startswith(folder)}
            text = b"".join(b"%s\0%d\0%s" % (path.encode(), len(data), data) for path, data in sorted(files.items()))
            entries[name] = {
                "source": repo.name,
                "sourceType": "github",
                "skillPath": f"{folder}SKILL.md",
                "computedHash": hashlib.sha256(text).hexdigest(),
            }
        for number in range(LATER_COMMITS):
            repo.commit({f"skills/skill-{kit}-{number % 2}/changes.md": f"Edition {number}\n"})
    project.write({".": None, "../skills-lock.json": json.dumps({"version": 2, "skills": entries})})
    return Workload(tuple(entries), commit)


@case("import", imports20, versus=[partial(first_time, skills_restore)])
def import_skills_lock(bench: Bench) -> Command:
    return bench.sendlock(bench.fresh(), "init")
