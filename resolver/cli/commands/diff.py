from argparse import ArgumentParser, Namespace

import resolver
from resolver.cli.console import Console
from resolver.cli.options import project_of


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("revision", nargs="?", default="HEAD", metavar="REV", help="a git revision; default: HEAD")
    parser.add_argument(
        "--format", choices=("text", "markdown"), default="text", help="markdown gives a pull-request body"
    )
    parser.add_argument("--stat", action="store_true", help="list the changed files without their content")
    parser.add_argument("--exit-code", action="store_true", help="exit with 1 if the lock has changed")


def run(args: Namespace, console: Console) -> int:
    from resolver.cli.views.diff import diff_json, text
    from resolver.cli.views.pull_request import markdown

    diff = resolver.diff(project_of(args, console), args.revision)
    console.results = "quoted"
    if console.as_json:
        console.data(diff_json(diff))
    else:
        console.show(*(markdown if args.format == "markdown" else text)(diff, with_content=not args.stat))
    console.report(diff.warnings)
    return 1 if args.exit_code and diff.entries else 0
