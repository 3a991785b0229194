import posixpath
import shlex
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from typing import TYPE_CHECKING

import resolver
from resolver.cli.console import Console, count, fields_of
from resolver.cli.options import add_no_images, project_of
from resolver.cli.views.summary import totals

if TYPE_CHECKING:
    from resolver.authoring.init import InitReport

_EVIDENCE = {
    "commit": ", as recorded",
    "hash": ", found by its hash",
    "copy": ", found by the installed copy",
    "latest": ", the newest version",
    "local": "",
}


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("--to", metavar="REF", help="pin the built-in agents here; default: the workflow's release")
    add_no_images(parser)
    parser.add_argument("--no-import", dest="imports", action="store_false", help="leave other tools' skills alone")
    parser.add_argument(
        "--unmatched", choices=("keep", "latest", "skip"), help="for an imported skill whose version cannot be found"
    )
    parser.add_argument("--user", action="store_true", help="import your own skills, as --personal does")
    parser.add_argument("--dry-run", action="store_true", help="show what would be done, and write nothing")


def run(args: Namespace, console: Console) -> int:
    args.personal = args.personal or args.user
    report = resolver.init(
        project_of(args, console),
        to=args.to,
        images=args.images,
        imports=args.imports,
        unmatched=args.unmatched,
        dry_run=args.dry_run,
    )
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
    console.say(*_imports(report))
    if not lock.written:
        console.say(f"Nothing to change: {totals(lock)}.")
    else:
        console.say(f"{locked} {totals(lock)}.")
        if report.is_vendored:
            console.say(f"{vendored} the cache, since the workflow reads only what is committed.")
        console.say(
            "Would write:" if report.dry_run else "Wrote:" if args.personal else "Commit these:",
            f"  {shlex.join(lock.written)}",
        )
    console.data(
        {
            **fields_of(report, without="lock"),
            "runner": report.runner and report.runner._asdict(),
            "imported": [skill._asdict() for skill in report.imported],
            "installed": [step._asdict() for step in report.installed],
            "sections": lock.sections,
            "resources": lock.resources,
            "written": lock.written,
        }
    )
    return 0


def _imports(report: InitReport) -> Iterator[str]:
    for file in dict.fromkeys(skill.file for skill in report.imported):
        skills = [skill for skill in report.imported if skill.file == file]
        yield f"{'Would import' if report.dry_run else 'Imported'} from {file}:"
        for skill in skills:
            kept = f"; overrides keep your {', '.join(skill.overrides)}" if skill.overrides else ""
            at = f" at {skill.commit[:12]}" if skill.commit else ""
            yield f"  {skill.name}: {skill.source}{at}{_EVIDENCE[skill.found_by]}{kept}"
    if folders := dict.fromkeys(posixpath.dirname(step.path) for step in report.installed):
        yield f"{'Would install' if report.dry_run else 'Installed'} in {', '.join(folders)}."
