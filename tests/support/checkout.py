"""The real `git`, run in a project's checkout."""

import subprocess
from pathlib import Path

from .project import Project

_SETTINGS = ("user.name=Test", "user.email=test@example.test", "init.defaultBranch=main")


def git(project: Project, *args: str | Path) -> str:
    """Fails unless git succeeds, and returns what it printed."""
    __tracebackhide__ = True
    command = ["git", *(word for setting in _SETTINGS for word in ("-c", setting)), *args]
    done = subprocess.run(command, cwd=project.root, env=project.environ(), capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout
