"""From a command's name to its exit status. Errors become text here and nowhere else."""

import argparse
import sys
from types import ModuleType

from resolver.cli.commands import COMMANDS
from resolver.cli.console import Console
from resolver.cli.options import SHARED_DEFAULTS, Parser, add_many_projects
from resolver.problems import Position, Problem, SendlockError, error, likeliest

# `install --user` puts a project's skills into the user's folders, so it is not among these.
_TAKING_USER = ("update", "outdated", "diff", "verify", "lock", "fetch", "lint", "tree", "why")
_TAKING_MANY = ("lock", "fetch", "verify", "install", "lint", "audit", "outdated", "update", "pin", "why", "bundle")


def load(name: str) -> tuple[ModuleType, Parser]:
    summary = next((commands[name] for commands in COMMANDS.values() if name in commands), None)
    if summary is None:
        close = likeliest(name, (known for commands in COMMANDS.values() for known in commands))
        hint = f"did you mean `sendlock {close}`?" if close else "see `sendlock --help`; options follow the command"
        raise error("usage", f'unknown command "{name}"', hint=hint)
    __import__(module := f"resolver.cli.commands.{name}")
    parser = Parser(prog=f"sendlock {name}", description=f"{summary[0].upper()}{summary[1:]}.")
    sys.modules[module].configure(parser)
    if name in _TAKING_USER:
        summary = "use your personal manifest, not the project's; the same as --personal"
        parser.add_argument("--user", dest="personal", action="store_true", help=summary)
    if name in _TAKING_MANY:
        add_many_projects(parser)
    return sys.modules[module], parser


def dispatch(name: str, arguments: list[str]) -> int:
    console = Console(as_json="--json" in arguments)
    try:
        command, parser = load(name)
        args = parser.parse_args(arguments, argparse.Namespace(**SHARED_DEFAULTS))
        console = Console(as_json=bool(args.json), quiet=bool(args.quiet), verbose=bool(args.verbose))
        console.is_personal = bool(args.personal)
        if args.recursive or args.repos is not None:
            from resolver.cli.fleet import run_on_fleet

            status = run_on_fleet(name, command.run, args, console)
        else:
            status = command.run(args, console)
    except SystemExit:
        return 0  # argparse has printed the help.
    except SendlockError as failure:
        console.report(failure.problems)
        status = 2 if any(problem.code == "usage" for problem in failure.problems) else 1
    except KeyboardInterrupt:
        console.report([Problem("interrupted", "interrupted", hint="run the command again to finish")])
        status = 130
    except BrokenPipeError:
        raise
    except OSError as failure:
        at = Position(failure.filename) if isinstance(failure.filename, str) else None
        console.report(
            [
                Problem(
                    "disk", failure.strerror or str(failure), at, "check the path, its permissions and the free space"
                )
            ]
        )
        status = 1
    console.finish(status)
    return status
