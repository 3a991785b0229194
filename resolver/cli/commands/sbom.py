from argparse import ArgumentParser, Namespace

import resolver
from resolver.cli.console import Console
from resolver.cli.options import project_of


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("--name", default="project", help="what the document calls the project (%(default)s)")
    parser.add_argument(
        "--lock-only", action="store_true", help="read nothing but the lock: no check for staleness, and no images"
    )


def run(args: Namespace, console: Console) -> int:
    bill = resolver.sbom(project_of(args, console), name=args.name, lock_only=args.lock_only)
    console.report(bill.warnings)
    console.data({"sbom": bill.document})
    console.show_json(bill.document)
    return 0
