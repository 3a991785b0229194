"""What a short run imports."""

import subprocess
import sys


def test_parsing_arguments_loads_no_colours(project):
    script = "import sys, resolver.cli.dispatch as d; d.load('lock')[1].parse_args(['--json']); print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", script], env=project.environ(), capture_output=True, check=True)
    loaded = set(done.stdout.decode().split())
    assert "argparse" in loaded
    assert not loaded & {"_colorize", "inspect", "shutil"}


def test_help_can_still_be_coloured(project):
    assert "\x1b[" in project.spawn("lock", "--help", env={"FORCE_COLOR": "1"}).finish().stdout
    assert "\x1b[" not in project.spawn("lock", "--help").finish().stdout
