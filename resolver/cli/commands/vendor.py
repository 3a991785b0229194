import shlex
from argparse import ArgumentParser, Namespace

import resolver
from resolver.cli.console import Console
from resolver.cli.options import project_of
from resolver.cli.views.summary import totals


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("--remove", action="store_true", help="undo it, and stage the cache's removal from git")


def run(args: Namespace, console: Console) -> int:
    report = resolver.vendor(project_of(args, console), remove=args.remove)
    lock = report.lock
    console.report(lock.warnings)
    if args.remove:
        done = "The cache is ignored again. Commit its removal, which is staged."
        console.say(done if lock.written else "Nothing is vendored.")
    else:
        console.say(f"{'Vendored' if lock.written or lock.cached else 'Up to date'}: {totals(lock)}.")
        if lock.written:
            console.say("Commit these:", f"  {shlex.join(lock.written)}")
    console.data({"is_vendored": report.is_vendored, "resources": lock.resources, "written": lock.written})
    return 0
