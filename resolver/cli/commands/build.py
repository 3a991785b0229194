from argparse import ArgumentParser, Namespace

import resolver
from resolver.cli.conditions import add_conditions, event_of
from resolver.cli.console import Console, count, fields_of
from resolver.cli.options import project_of


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", help="the agent")
    parser.add_argument("--out", required=True, metavar="DIR", help="a new or empty folder, or an earlier build")
    add_conditions(parser)


def run(args: Namespace, console: Console) -> int:
    built = resolver.build(project_of(args, console), args.name, args.out, forge=args.forge, event=event_of(args))
    console.report(built.warnings)
    console.data(fields_of(built, without="warnings"))
    held = count(len(built.files), "file"), count(len(built.skills), "skill"), count(len(built.personas), "persona")
    platform = f" for {built.forge}" if built.forge else ""
    console.explain(*built.files)
    console.say(f"Built {built.agent}{platform} in {built.folder}: {', '.join(held)}.")
    console.show(f"sha256:{built.digest}")
    return 0
