"""Commands on 200 projects at once."""

import random
import shutil
import sys
from pathlib import Path

from tests.support import Project

from ..bench import Bench
from ..case import case
from ..command import Command
from ..options import Options
from ..workloads import Workload, small
from ..yardsticks import python_startup

PROJECTS = 200
OTHER_FILES = 50
OTHER_BYTES = 5_000_000


def organisation(project: Project, options: Options) -> Workload:
    """200 repositories, each with the locked `small` project and 5 MB of other files that do not compress.

    One repository is served under all the names, which no client can tell, so that it is quick to build.
    """
    workload = small(project, options)
    project.run("lock")
    noise = random.Random(options.seed)
    files = {f"src/part-{n % 10}/{n}.bin": noise.randbytes(OTHER_BYTES // OTHER_FILES) for n in range(OTHER_FILES)}
    names = [f"acme/app-{number}" for number in range(PROJECTS)]
    first = project.forge.repo(names[0])
    first.commit(project.clone().snapshot() | files)
    for name in names[1:]:
        # The forge's stored replies are shared too, or it would hold a gigabyte of packs.
        project.forge.repo(name, clone=first.path).recall = first.recall
    project.write({"../repos.txt": "\n".join(names)})
    return workload


def shallow_clones(bench: Bench) -> Command:
    script = Path(__file__).parents[1] / "shallow_clones.py"
    return Command("git clone --depth 1, 8 at a time", bench.fresh(), (sys.executable, "-I", script, "repos.txt"))


@case("why COMMIT --repos", organisation, versus=[shallow_clones])
def who_uses_a_commit(bench: Bench) -> Command:
    return bench.sendlock(bench.fresh(), "why", bench.workload.commit.id, "--repos", "repos.txt")


@case("update --recursive", organisation, versus=[python_startup])
def move_them_all(bench: Bench) -> Command:
    upstream = bench.workload.commit.repo
    if upstream.at("main").id == bench.workload.commit.id:
        upstream.commit({"agents/code.md": "Write less code.\n"})
    project = bench.fresh()
    for number in range(PROJECTS):
        shutil.copytree(project.dir, project.root / f"app-{number}/.fullsend")
    shutil.rmtree(project.dir)
    return bench.sendlock(project, "update", "--recursive")
