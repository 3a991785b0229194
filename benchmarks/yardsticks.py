"""What cases are compared with."""

import subprocess
import sys
from dataclasses import replace

from .bench import Bench
from .command import Command


def python_startup(bench: Bench) -> Command:
    return Command("python -c pass", bench.fresh(), (sys.executable, "-c", "pass"))


def shallow_git_fetch(bench: Bench) -> Command:
    project, commit = bench.fresh(), bench.workload.commit
    subprocess.run(["git", "init", "--quiet"], cwd=project.root, env=project.environ(), check=True)
    return Command("git fetch --depth 1", project, ("git", "fetch", "--quiet", "--depth=1", commit.repo.url, commit.id))


def fullsend_cold_lock(bench: Bench) -> Command:
    return replace(bench.fullsend_lock(bench.fresh()), label="fullsend lock, cold")


def fullsend_offline_update(bench: Bench) -> Command:
    """The nearest that fullsend has to checking its cache."""
    return bench.fullsend_lock(bench.locked(bench.fullsend_lock), "--update", "--offline")
