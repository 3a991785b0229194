from argparse import ArgumentParser, Namespace

import resolver
from resolver.cli.console import Console, count
from resolver.cli.options import project_of


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("names", nargs="*", metavar="NAME", help="an entry with all that it needs, or one resource as audit names it")
    add("--note", default="", metavar="TEXT", help="what to record with the review")
    add("--baseline", action="store_true", help="record as exempt, not as reviewed; default: all that is locked")
    add("--merge", action="store_true", help="repair conflict markers, keeping both sides")


def run(args: Namespace, console: Console) -> int:
    project = project_of(args, console)
    report = resolver.approve(project, args.names, note=args.note, baseline=args.baseline, merge=args.merge)
    console.report(report.warnings)
    console.data({"added": [approval._asdict() for approval in report.added], "written": report.written})
    console.explain(*(approval.url for approval in report.added))
    if report.written:
        status = "exempt" if args.baseline else "reviewed"
        console.say(f"Recorded {count(len(report.added), 'resource')} as {status} in {', '.join(report.written)}.")
    else:
        console.say("Nothing new to record.")
    return 0
