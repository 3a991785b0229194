import json
from argparse import ArgumentParser, Namespace

import resolver
from resolver.cli.console import Console
from resolver.cli.options import project_of
from resolver.cli.redaction import with_each_text, without_credentials


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("--name", default="project", help="what the document calls the project (%(default)s)")
    parser.add_argument(
        "--lock-only", action="store_true", help="read nothing but the lock: no check for staleness, and no images"
    )


def run(args: Namespace, console: Console) -> int:
    bill = resolver.sbom(project_of(args, console), name=args.name, lock_only=args.lock_only)
    console.report(bill.warnings)
    # Credentials are hidden in the values, since hiding them in the finished text could break its escapes.
    document = with_each_text(bill.document, without_credentials)
    console.results = "verbatim"
    console.data({"sbom": document})
    console.show(*json.dumps(document, indent=2).split("\n"))
    return 0
