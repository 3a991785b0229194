import shlex
from argparse import ArgumentParser, Namespace

import resolver
from resolver.cli.console import Console, count
from resolver.cli.options import add_no_images, project_of
from resolver.cli.views.summary import totals


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("--to", metavar="REF", help="pin the built-in agents here; default: the workflow's release")
    add_no_images(parser)
    parser.add_argument("--dry-run", action="store_true", help="show what would be done, and write nothing")


def run(args: Namespace, console: Console) -> int:
    report = resolver.init(project_of(args, console), to=args.to, images=args.images, dry_run=args.dry_run)
    lock = report.lock
    console.report(lock.warnings)
    pinned, added, locked, vendored = (
        ("Would pin", "Would add", "Would lock", "Would vendor")
        if report.dry_run
        else ("Pinned", "Added", "Locked", "Vendored")
    )
    if report.agents:
        source = f", as {report.runner.file} runs" if report.runner else ""
        console.say(f"{pinned} {count(len(report.agents), 'built-in agent')} at {report.ref}{source}:")
        console.say(f"  {', '.join(report.agents)}")
    console.say(*(f"{added} {prefix} to allowed_remote_resources." for prefix in report.allowed))
    if report.images:
        console.say(f"{pinned} {count(len(report.images), 'image')}:", *(f"  {image}" for image in report.images))
    if not lock.written:
        console.say(f"Nothing to change: {totals(lock)}.")
    else:
        console.say(f"{locked} {totals(lock)}.")
        if report.is_vendored:
            console.say(f"{vendored} the cache, since the workflow reads only what is committed.")
        console.say("Would write:" if report.dry_run else "Commit these:", f"  {shlex.join(lock.written)}")
    console.data(
        {
            **{key: value for key, value in report._asdict().items() if key != "lock"},
            "runner": report.runner and report.runner._asdict(),
            "sections": lock.sections,
            "resources": lock.resources,
            "written": lock.written,
        }
    )
    return 0
