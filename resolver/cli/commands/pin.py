from argparse import ArgumentParser, Namespace

import resolver
from resolver.cli.console import Console, count
from resolver.cli.options import project_of
from resolver.cli.views.pins import show_written


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("names", nargs="*", metavar="NAME", help="agents or skills; default: all")
    parser.add_argument("--to", metavar="REF", help="register these built-in agents at this ref of fullsend-ai/agents")


def run(args: Namespace, console: Console) -> int:
    report = resolver.pin(project_of(args, console), args.names, to=args.to)
    for pinned in report.pinned:
        console.say(str(pinned.at), f"  {pinned.url}")
    console.say(*(f"Added {prefix} to allowed_remote_resources" for prefix in report.allowed))
    console.say(f"Pinned {count(len(report.pinned), 'URL')}." if report.pinned else "Every URL is pinned already.")
    show_written(report.lock, console)
    if report.pinned and not report.lock.sections:
        console.say("Run `sendlock lock` to lock the project.")
    pinned_urls = [{**pinned.at._asdict(), "used_by": pinned.used_by, "url": pinned.url} for pinned in report.pinned]
    console.data({"pinned": pinned_urls, "allowed": report.allowed})
    return 0
