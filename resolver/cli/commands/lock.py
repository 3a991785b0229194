from argparse import ArgumentParser, Namespace

import resolver
from resolver.cli.console import Console
from resolver.cli.options import project_of
from resolver.cli.views.summary import summarise
from resolver.pipeline.lock import FORGE_CHOICES


def configure(parser: ArgumentParser) -> None:
    which = parser.add_mutually_exclusive_group()
    which.add_argument("name", nargs="?", metavar="NAME", help="one agent; default: all")
    which.add_argument("--all", action="store_true", help="every agent and skill")
    parser.add_argument("--update", action="store_true", help="ask the origins again, moving branches and tags")
    parser.add_argument(
        "--check", action="store_true", help="prove the lock, write nothing, and fail if it would change"
    )
    parser.add_argument("--merge", action="store_true", help="repair locks that have merge-conflict markers")
    parser.add_argument("--forge", choices=FORGE_CHOICES, help="lock one platform only; recorded until `--forge all`")
    parser.add_argument("--max-depth", type=int, metavar="N", help="levels of skill dependencies (10); recorded")
    parser.add_argument("--max-resources", type=int, metavar="N", help="pinned resources for each agent (50); recorded")


def run(args: Namespace, console: Console) -> int:
    report = resolver.lock(
        project_of(args, console),
        [] if args.name is None else [args.name],
        update=args.update,
        check=args.check,
        merge=args.merge,
        forge=args.forge,
        max_depth=args.max_depth,
        max_resources=args.max_resources,
    )
    summarise(report, console, when_unchanged="Proved" if args.check else "Up to date")
    return 0
