from argparse import ArgumentParser, Namespace

import resolver
from resolver.cli.console import Console
from resolver.cli.options import add_no_images, project_of
from resolver.cli.views.pins import show_update


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("names", nargs="*", metavar="NAME", help="agents, skills or subagents; default: all")
    parser.add_argument("--repo", metavar="OWNER/NAME", help="only the pins on this repository")
    parser.add_argument("--to", metavar="REF", help="this tag, branch or commit, even if it is an older one")
    parser.add_argument("--dry-run", action="store_true", help="show what would move, and write nothing")
    add_no_images(parser)


def run(args: Namespace, console: Console) -> int:
    project = project_of(args, console)
    report = resolver.update(
        project, args.names, repository=args.repo, to=args.to, images=args.images, dry_run=args.dry_run
    )
    show_update(report, console)
    return 0
