from argparse import ArgumentParser, Namespace
from collections.abc import Iterator

import resolver
from resolver.cli.console import Console
from resolver.cli.options import project_of
from resolver.cli.views.graph import node_json, step_text, whole_number
from resolver.graph.dag import DependencyGraph
from resolver.reports.graph import TreeRow, rows


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("names", nargs="*", metavar="NAME", help="agents, skills or subagents; default: all")
    parser.add_argument("--depth", type=whole_number, metavar="N", help="show at most this many levels")
    parser.add_argument("--urls", action="store_true", help="show whole URLs")


def run(args: Namespace, console: Console) -> int:
    graph = resolver.dependency_graph(project_of(args, console), args.names)
    console.report(graph.warnings)
    trees = {entry: list(rows(graph, entry, args.depth)) for entry in graph.entries}
    if console.as_json:
        entries = [node_json(graph, entry) | {"rows": [row._asdict() for row in tree]} for entry, tree in trees.items()]
        console.data({"entries": entries, "resources": [node_json(graph, node) for node in graph.resources]})
        return 0
    lines: list[str] = []
    for entry, tree in trees.items():
        lines += [""] if lines and args.depth != 0 else []
        lines += [f"{entry} ({graph.entries[entry].source})", *_branches(graph, tree, as_urls=args.urls)]
    console.show(*lines)
    if any(row.is_repeat for tree in trees.values() for row in tree):
        console.say("", "(*) what this needs is shown above")
    return 0


def _branches(graph: DependencyGraph, tree: list[TreeRow], *, as_urls: bool) -> Iterator[str]:
    trunks: list[str] = []
    for row in tree:
        del trunks[row.depth - 1 :]
        text = step_text(graph, row.parent, row.node, row.fields, as_url=as_urls)
        yield f"{''.join(trunks)}{'└── ' if row.is_last else '├── '}{text}{' (*)' if row.is_repeat else ''}"
        trunks.append("    " if row.is_last else "│   ")
