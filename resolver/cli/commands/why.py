from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from itertools import groupby
from typing import Any

import resolver
from resolver.cli.console import Console, count
from resolver.cli.options import project_of
from resolver.cli.views.graph import node_json, step_text, whole_number
from resolver.graph.dag import DependencyGraph
from resolver.reports.addresses import address_of
from resolver.reports.graph import MOST_CHAINS, Match


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("subject", metavar="X", help="a skill, URL, OWNER/REPO, path, commit id, digest or image")
    parser.add_argument(
        "--limit",
        type=whole_number,
        default=MOST_CHAINS,
        metavar="N",
        help="chains to show from each agent or skill (%(default)s)",
    )
    parser.add_argument("--urls", action="store_true", help="show whole URLs")


def run(args: Namespace, console: Console) -> int:
    found = resolver.why(project_of(args, console), args.subject, limit=args.limit)
    console.report(found.warnings)
    if console.as_json:
        matches = [_json(found.graph, match) for match in found.matches]
        local = [{"kind": use.kind, "name": use.name, "entry": use.entry, **use.at._asdict()} for use in found.local]
        console.data({"matches": matches, "local": local, "affected": found.affected})
        return 0
    blocks = [list(_lines(found.graph, match, as_urls=args.urls)) for match in found.matches]
    for (kind, name), uses in groupby(found.local, lambda use: (use.kind, use.name)):
        blocks.append([f"{kind} {name}", *(f"  {use.entry} -> {use.at}" for use in uses)])
    for index, lines in enumerate(blocks):
        console.show(*([""] if index else []), *lines)
    console.say("", f"A change would reach {count(len(found.affected), 'entry')}: {', '.join(found.affected)}.")
    return 0


def _lines(graph: DependencyGraph, match: Match, *, as_urls: bool) -> Iterator[str]:
    address = address_of(graph.resources[match.node])
    yield match.node if as_urls else str(address)
    yield from (f"  holds {address.inside(file)}" for file in match.files)
    for entry, chains, total in match.reasons:
        for chain in chains:
            parents = [entry, *(step.node for step in chain[:-1])]
            steps = (step_text(graph, above, *step, as_url=as_urls) for above, step in zip(parents, chain, strict=True))
            yield f"  {' -> '.join([entry, *steps])}"
        if total > len(chains):
            yield f"  {entry}: {count(total - len(chains), 'chain')} not shown; raise --limit"


def _json(graph: DependencyGraph, match: Match) -> dict[str, Any]:
    reasons = [
        {"entry": entry, "total": total, "chains": [[step._asdict() for step in chain] for chain in chains]}
        for entry, chains, total in match.reasons
    ]
    return node_json(graph, match.node) | {"files": match.files, "reasons": reasons}
