from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

import resolver
from resolver.cli.console import Console, count, fields_of
from resolver.cli.options import projects_of

if TYPE_CHECKING:
    from resolver.outputs.bundle import BundleReport


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("destination", metavar="DEST", help="FILE.tar, a folder, or oci://HOST/REPOSITORY[:TAG]")
    parser.epilog = "Repeat --fullsend-dir to bundle several projects. The default tag is the `cache key`."


def run(args: Namespace, console: Console) -> int:
    project, *others = projects_of(args, console)
    show_bundle(resolver.bundle(project, args.destination, *others), args.destination, console)
    return 0


def show_bundle(report: BundleReport, destination: str, console: Console) -> None:
    console.report(report.warnings)
    if report.digest:
        console.say(
            f"Bundled {count(report.resources, 'resource')} in {destination} as {report.tag}",
            f"  digest {report.digest}",
            f"  wrote {report.sent_blobs:,} of {count(report.blobs, 'blob')}"
            f" ({report.sent_bytes / 2**10:,.0f} of {report.bytes / 2**10:,.0f} KiB)",
        )
    else:
        console.say("Nothing is remote, so there is nothing to bundle.")
    console.say(*(f"  not carried: image {image}" for image in report.images))
    console.data(fields_of(report, without="warnings"))
