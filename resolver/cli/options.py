"""Argument parsing that all commands share."""

import argparse
import sys
from typing import TYPE_CHECKING, Any, NoReturn

from resolver.problems import error
from resolver.project import Project

if TYPE_CHECKING:
    from resolver.cli.console import Console

SHARED_DEFAULTS = dict.fromkeys(
    ("fullsend_dir", "personal", "cache_dir", "cache_from", "policy", "offline", "json", "quiet", "verbose")
) | dict.fromkeys(("recursive", "repos", "member"))


class _Formatter(argparse.HelpFormatter):
    def __init__(self, prog: str) -> None:
        # Asking the terminal for its width imports shutil, for every argument's check.
        super().__init__(prog, max_help_position=30, width=100)

    if sys.version_info < (3, 15):
        # Python 3.14 imports its colours, with dataclasses and inspect, for those checks too. Only help needs them.
        def _set_color(self, color: bool) -> None:
            self._wants_color = color

        def __getattr__(self, name: str) -> Any:
            super()._set_color(self._wants_color)  # type: ignore[misc]
            return object.__getattribute__(self, name)


class Parser(argparse.ArgumentParser):
    """A parser with the shared options, which reports bad usage like any other problem."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(allow_abbrev=False, formatter_class=_Formatter, **settings)
        add = self.add_argument_group("shared options", argument_default=argparse.SUPPRESS).add_argument
        add("--fullsend-dir", action="append", metavar="DIR", help="default: the nearest .fullsend upward")
        add("--personal", action="store_true", help="use your own sendlock.yaml, not the project's")
        add("--cache-dir", metavar="DIR", help="the store; default: $SENDLOCK_CACHE_DIR, else the user's cache folder")
        add("--cache-from", action="append", metavar="SOURCE", help="a bundle to try before the origins; repeatable")
        add("--policy", action="append", metavar="FILE", help="a policy to enforce as well: a path or a pinned URL")
        add("--offline", action="store_true", help="use no network")
        add("--json", action="store_true", help="print one JSON document")
        add("-q", "--quiet", action="store_true", help="print only results and errors")
        add("-v", "--verbose", action="store_true", help="say more")

    def error(self, message: str) -> NoReturn:
        raise error("usage", message, hint=f"see `{self.prog} --help`")


def settings_of(args: argparse.Namespace, console: Console) -> dict[str, Any]:
    """Return the arguments of `Project.find` that hold for every project."""
    return {
        "cache_dir": args.cache_dir,
        "offline": bool(args.offline),
        "cache_from": args.cache_from or (),
        "policy": args.policy or (),
        "progress": console.progress,
        "notify": lambda problem: console.report([problem]),
    }


def projects_of(args: argparse.Namespace, console: Console) -> list[Project]:
    """Return the member of a fleet whose turn it is, or one project for each `--fullsend-dir`, or else the nearest."""
    if args.member:
        return [args.member]
    return [
        Project.find(fullsend_dir=folder, personal=bool(args.personal), **settings_of(args, console))
        for folder in args.fullsend_dir or [None]
    ]


def project_of(args: argparse.Namespace, console: Console) -> Project:
    if len(args.fullsend_dir or ()) > 1:
        raise error("usage", "this command takes one --fullsend-dir", hint="run it once for each directory")
    return projects_of(args, console)[0]


def add_no_images(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--no-images", dest="images", action="store_false", help="leave container images alone")


def add_many_projects(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--recursive", action="store_true", help="every project in or below this folder")
    add("--repos", metavar="FILE", help="every project in the listed repositories, with no clone")
