"""A real interactive shell on a pseudo-terminal, in which Tab is pressed."""

import os
import pty
import re
import select
import subprocess

TIMEOUT_SECONDS = 60

_COMMANDS = {
    "bash": ["bash", "--norc", "--noprofile", "-i"],
    "zsh": ["zsh", "-f", "-i"],
    "fish": ["fish", "--no-config", "-i"],
}
_SETUP = {
    "bash": r"""sendlock() { printf '\n\074%s\076\n' "$*"; }""",
    "zsh": r"""sendlock() { printf '\n\074%s\076\n' "$*"; }; autoload compinit; compinit -u -D""",
    "fish": r"""function sendlock; printf '\n\074%s\076\n' "$argv"; end; set fish_autosuggestion_enabled 0""",
}


def entered(shell, script, lines, project):
    """Type each line and press Enter. Returns the arguments that `sendlock`, here a function, then received."""
    ours, theirs = pty.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    settings = {"cwd": project.root, "env": project.environ({"TERM": "vt100"}), "start_new_session": True}
    with subprocess.Popen(_COMMANDS[shell], preexec_fn=lambda: os.login_tty(0), **streams, **settings) as process:
        try:
            os.close(theirs)
            _type(ours, f"{_SETUP[shell]}; source {script}; sendlock ready")
            return [_type(ours, f"sendlock {line}") for line in lines]
        finally:
            process.kill()
            os.close(ours)


def _type(terminal, line):
    os.write(terminal, f"{line}\n".encode())
    screen = b""
    while not (found := re.search(rb"\n<(.*)>\r*\n", screen)):
        assert select.select([terminal], [], [], TIMEOUT_SECONDS)[0], screen
        screen += os.read(terminal, 4096)
    return found[1].decode()
