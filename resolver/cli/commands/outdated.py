from argparse import ArgumentParser, Namespace

import resolver
from resolver.cli.console import Console
from resolver.cli.options import add_no_images, project_of
from resolver.cli.views.pins import as_json, listing, merged, tally


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("names", nargs="*", metavar="NAME", help="agents, skills or subagents; default: all")
    parser.add_argument("--repo", metavar="OWNER/NAME", help="only the pins on this repository")
    parser.add_argument("--all", action="store_true", help="also list the pins that have nothing newer")
    add_no_images(parser)


def run(args: Namespace, console: Console) -> int:
    report = resolver.outdated(project_of(args, console), args.names, repository=args.repo, images=args.images)
    pins = merged(report.pins)
    if listed := [pin for pin in pins if args.all or console.verbose or pin.status != "current"]:
        console.show(*listing(listed))
    for pin in listed:
        console.explain(*(f"{pin.path}: {change.action} {change.path}" for change in pin.changes or ()))
    console.report(report.problems)
    console.data({"pins": list(map(as_json, report.pins))})
    is_outdated = any(pin.status == "outdated" for pin in pins)
    has_errors = any(problem.severity == "error" for problem in report.problems)
    advice = "nothing until the errors are fixed, or you name the others" if has_errors else "those that are outdated"
    console.say(tally(pins) + (f" `sendlock update` moves {advice}." if is_outdated else ""))
    return int(is_outdated or has_errors)
