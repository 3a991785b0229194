"""Running the user's own programs, such as git and gh, with no prompt."""

import os
import shutil
from collections.abc import Mapping

MAX_PROGRAM_SECONDS = 30


def find_program(name: str) -> str | None:
    """Search only the absolute folders of the PATH, since Windows would start with the checkout."""
    candidates = (os.path.join(folder, name) for folder in os.get_exec_path() if os.path.isabs(folder))
    return next(filter(None, map(shutil.which, candidates)), None)


def unattended(changes: Mapping[str, str | None] = {}) -> dict[str, str]:
    """Return an environment in which git asks no question and reads no repository's settings. None unsets."""
    quiet = {"GIT_DIR": os.devnull, "GIT_TERMINAL_PROMPT": "0", "GCM_INTERACTIVE": "never", "SSH_ASKPASS": None}
    return {name: value for name, value in {**os.environ, **quiet, **changes}.items() if value is not None}


def output_of(name: str, *arguments: str, stdin: str = "", env: Mapping[str, str | None] = {}) -> str:
    """Return what a program prints, or nothing if it is missing, fails or takes too long."""
    import subprocess

    if not (program := find_program(name)):
        return ""
    try:
        done = subprocess.run(
            [program, *arguments],
            env=unattended(env),
            input=stdin.encode(),
            capture_output=True,
            timeout=MAX_PROGRAM_SECONDS,
            start_new_session=True,
        )
    except OSError, subprocess.TimeoutExpired:
        return ""
    return "" if done.returncode else done.stdout.decode(errors="replace")
