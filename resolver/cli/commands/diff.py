from argparse import ArgumentParser, Namespace

import resolver
from resolver.cli.console import Console
from resolver.cli.options import project_of
from resolver.problems import Problem


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "revision", nargs="?", metavar="REV", help="a git revision; default: HEAD, or with --user the last install"
    )
    parser.add_argument(
        "--format", choices=("text", "markdown"), default="text", help="markdown gives a pull-request body"
    )
    parser.add_argument("--stat", action="store_true", help="list the changed files without their content")
    parser.add_argument("--exit-code", action="store_true", help="exit with 1 if the lock has changed")
    parser.add_argument(
        "--only", action="append", default=[], metavar="NAME", help="compare this agent or skill alone; may be repeated"
    )
    parser.add_argument("--fail-on", choices=("access",), help="exit with 1 if anything may do more than before")


def run(args: Namespace, console: Console) -> int:
    from resolver.cli.views.access import some_entries
    from resolver.cli.views.diff import diff_json, text
    from resolver.cli.views.pull_request import markdown

    diff = resolver.diff(project_of(args, console), args.revision, args.only)
    console.results = "quoted"
    if console.as_json:
        console.data(diff_json(diff))
    elif args.format == "markdown":
        console.show(*markdown(diff, with_content=not args.stat))
    else:
        for lines in text(diff, with_content=not args.stat):
            console.show(*lines)
    console.report(diff.warnings)
    if args.fail_on and diff.may_widen_access:
        entries = sorted({entry for change in diff.access if change.may_widen for entry in change.entries})
        hint = "review the lines marked `more` and `changed` in the access summary"
        console.report([Problem("access-widened", f"access may be wider for {some_entries(entries, str)}", hint=hint)])
        return 1
    return 1 if args.exit_code and diff.entries else 0
