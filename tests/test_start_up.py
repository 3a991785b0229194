"""What a short run imports."""

import subprocess
import sys

import pytest

from tests.support.world import append


def test_parsing_arguments_loads_no_colours(project):
    script = "import sys, resolver.cli.dispatch as d; d.load('lock')[1].parse_args(['--json']); print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", script], env=project.environ(), capture_output=True, check=True)
    loaded = set(done.stdout.decode().split())
    assert "argparse" in loaded
    assert not loaded & {"_colorize", "inspect", "shutil"}


def test_help_can_still_be_coloured(project):
    assert "\x1b[" in project.spawn("lock", "--help", env={"FORCE_COLOR": "1"}).finish().stdout
    assert "\x1b[" not in project.spawn("lock", "--help").finish().stdout


def imports_of(project, *args):
    result = project.spawn(*args, env={"PYTHONPROFILEIMPORTTIME": "1"}).finish()
    return {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}


@pytest.mark.parametrize("command", ["lock", "fetch", "verify"])
def test_a_run_from_disk_loads_neither_the_network_nor_the_index(locked, command):
    append(locked, "harness/omega.yaml", "# a comment\n" if command == "lock" else "")
    loaded = imports_of(locked, command)

    assert "resolver.sources.origins" in loaded
    assert not loaded & {"httpx", "diskcache", "queue", "resolver.sources.sharing", "resolver.sources.sites"}


def test_reading_the_lock_alone_loads_no_yaml(locked):
    loaded = imports_of(locked, "tree")
    assert "tomllib" in loaded and "yaml" not in loaded
