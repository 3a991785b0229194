"""The Action's own shell steps, from a runner that has only uv and Python to a verified cache."""

import os
import shlex
import shutil
import sys
from collections.abc import Mapping

import yaml

from tests.support.project import SOURCE_ROOT

from ..bench import Bench
from ..case import case
from ..command import Command, CommandFailed
from ..workloads import stock
from ..yardsticks import fullsend_cold_lock

STEPS = {step["id"]: step for step in yaml.safe_load((SOURCE_ROOT / "action.yml").read_text())["runs"]["steps"]}
NETWORK_SETTINGS = ("HTTPS_PROXY", "HTTP_PROXY", "SSL_CERT_FILE")


@case("the Action, install included", stock, versus=[fullsend_cold_lock])
def bare_runner(bench: Bench) -> Command:
    """uv downloads from the real package index, with an empty cache. All else goes through the forge."""
    if not shutil.which("uv"):
        raise CommandFailed("the Action needs uv on the PATH")
    project = bench.clone(bench.locked())
    temp = project.folder / "runner"
    temp.mkdir()
    env = {name: str(temp / name) for name in ("GITHUB_ENV", "GITHUB_OUTPUT", "GITHUB_PATH", "UV_CACHE_DIR")}
    env |= {"RUNNER_TEMP": str(temp), "GITHUB_ACTION_PATH": str(SOURCE_ROOT), "UV_PYTHON_DOWNLOADS": "never"}
    env["PATH"] = os.pathsep.join(
        [str(temp / "sendlock" / "bin"), os.path.join(sys.base_prefix, "bin"), *os.get_exec_path()]
    )
    own_network = {name: os.environ.get(name, "") for name in NETWORK_SETTINGS}
    script = " && ".join([_step("install", own_network), _step("key"), _step("check")])
    return Command("the Action", project, ("sh", "-c", script), env)


def _step(name: str, env: Mapping[str, str] = {}) -> str:
    settings = (f"{variable}={value}" for variable, value in env.items())
    return shlex.join(["env", *settings, "bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", STEPS[name]["run"]])
