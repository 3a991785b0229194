"""The `sendlock` command."""

import sys

from resolver import __version__
from resolver.cli.commands import COMMANDS


def main(argv: list[str]) -> int:
    """Run one command line and return its exit status: 0, 1 for a failure or a finding, 2 for bad usage."""
    if argv in (["--version"], ["-V"]):
        print(f"sendlock {__version__}")
        return 0
    if argv in ([], ["--help"], ["-h"], ["help"]):
        print(_overview(), file=sys.stdout if argv else sys.stderr)
        return 0 if argv else 2

    from resolver.cli.dispatch import dispatch

    return dispatch(argv[0], argv[1:]) if argv[0] != "help" else dispatch(argv[1], [*argv[2:], "--help"])


def script() -> None:
    """The process's entry point. These settings suit a short process, and would be rude to a caller of the API."""
    import gc
    import os

    gc.set_threshold(200_000, 50, 100)
    # A thread with a reply in hand should not wait long for one that is computing.
    sys.setswitchinterval(0.0005)
    # httpx would import its own command line, with click and rich, wherever those are installed.
    sys.modules["httpx._main"] = None  # type: ignore[assignment]
    # A stream that was closed at the start is None. Results must then fail to be written, and diagnostics vanish.
    sys.stdout = sys.stdout or os.fdopen(os.open(os.devnull, os.O_RDONLY), "w")
    sys.stderr = sys.stderr or os.fdopen(os.open(os.devnull, os.O_WRONLY), "w")
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    try:
        status = main(sys.argv[1:])
        sys.stdout.flush()
    except BrokenPipeError:
        status = 1
    except OSError as failure:
        from contextlib import suppress

        status = 1
        with suppress(OSError):
            hint = "send it to an open file with room, or to the null device"
            print(f"error: cannot write the output: {failure.strerror}\n  hint: {hint}", file=sys.stderr, flush=True)
    # Everything is closed by now, and freeing it object by object would only cost time.
    os._exit(status)


def _overview() -> str:
    lines = ["usage: sendlock COMMAND [options]", "", "Resolve, lock and verify AI-agent harnesses and skills."]
    for heading, commands in COMMANDS.items():
        lines += ["", f"{heading}:", *(f"  {name:<12}{summary}" for name, summary in commands.items())]
    return "\n".join([*lines, "", "`sendlock COMMAND --help` lists a command's options."])
