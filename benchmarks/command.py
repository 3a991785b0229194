"""One process, and what it cost."""

import shlex
import subprocess
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from tests.support import Project

STOPWATCH = (sys.executable, "-I", "-S", Path(__file__).with_name("stopwatch.py"))


class CommandFailed(Exception):
    pass


@dataclass(frozen=True)
class Sample:
    seconds: float
    peak_bytes: int
    requests: int


@dataclass(frozen=True)
class Command:
    """`argv`, to be run in the project's root and environment. `label` names it in the table."""

    label: str
    project: Project
    argv: tuple[str | Path, ...]
    env: Mapping[str, str] | None = None

    def run(self) -> Sample:
        self.project.forge.clear_traffic()
        done = subprocess.run(
            [*STOPWATCH, *self.argv],
            cwd=self.project.root,
            env=self.project.environ(self.env),
            stdin=subprocess.DEVNULL,
            capture_output=True,
        )
        if done.returncode or not done.stdout.startswith(b"0 "):
            output = done.stderr.decode(errors="replace")[-4000:]
            raise CommandFailed(f"{shlex.join(map(str, self.argv))} failed:\n{output}")
        _, seconds, peak_bytes = done.stdout.split()
        return Sample(float(seconds), int(peak_bytes), len(self.project.forge.requests))
