from argparse import ArgumentParser, Namespace

import resolver
from resolver.cli.console import Console
from resolver.cli.options import project_of
from resolver.cli.views.drawing import dot, mermaid
from resolver.cli.views.graph import graph_json


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("names", nargs="*", metavar="NAME", help="agents, skills or subagents; default: all")
    parser.add_argument("--format", choices=("mermaid", "dot", "json"), default="mermaid", help="default: mermaid")


def run(args: Namespace, console: Console) -> int:
    graph = resolver.dependency_graph(project_of(args, console), args.names)
    console.report(graph.warnings)
    if console.as_json:
        console.data(graph_json(graph))
    elif args.format == "json":
        console.show_json(graph_json(graph))
    else:
        console.results = "verbatim"  # Each label is redacted before it is escaped.
        console.show(*(dot if args.format == "dot" else mermaid)(graph))
    return 0
