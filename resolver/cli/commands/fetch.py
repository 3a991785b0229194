from argparse import ArgumentParser, Namespace

import resolver
from resolver.cli.console import Console
from resolver.cli.options import projects_of
from resolver.cli.views.summary import summarise


def configure(parser: ArgumentParser) -> None:
    parser.epilog = "Repeat --fullsend-dir to prewarm several projects; what they share is fetched once."


def run(args: Namespace, console: Console) -> int:
    summarise(resolver.fetch(*projects_of(args, console)), console, when_unchanged="Ready")
    return 0
