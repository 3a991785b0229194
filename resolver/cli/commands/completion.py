from argparse import ArgumentParser, Namespace

from resolver.cli.completion.grammar import commands
from resolver.cli.completion.scripts import SHELLS
from resolver.cli.console import Console


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("shell", choices=SHELLS, help="the shell that will load the script")


def run(args: Namespace, console: Console) -> int:
    script = SHELLS[args.shell](commands())
    console.results = "verbatim"
    console.show(*script.split("\n"))
    console.data({"script": f"{script}\n"})
    return 0
