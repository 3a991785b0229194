from argparse import ArgumentParser, Namespace

import resolver
from resolver.cli.console import Console, fields_of
from resolver.cli.options import project_of
from resolver.problems import error


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("target", metavar="URL-OR-PATH", help="a file or folder; a browser URL will do")
    parser.add_argument("--url", action="store_true", help="print the whole commit-pinned URL, ready to paste")


def run(args: Namespace, console: Console) -> int:
    if args.url and "://" not in args.target:
        raise error("usage", "--url needs a URL, not a local path", hint="drop --url")
    hashed = resolver.hash_of(project_of(args, console), args.target)
    # The URL is to be pasted, so it loses only the values that are named as secrets.
    console.results = "quoted"
    console.show(hashed.url if args.url else hashed.digest)
    console.report(hashed.warnings)
    console.data(fields_of(hashed, without="warnings"))
    return 0
