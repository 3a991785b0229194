from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING, Any

import resolver
from resolver.cli.console import Console
from resolver.cli.options import project_of

if TYPE_CHECKING:
    from resolver.checks.classify import Classified

_TITLES = {
    "default": "default ({})",
    "configured-default": "configured default ({})",
    "custom-on-default": "custom, built on a default ({})",
    "custom-from-scratch": "custom from scratch (no base: leads to a default agent)",
}


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("names", nargs="*", metavar="NAME", help="default: every agent")
    parser.add_argument("--require", choices=["default"], help="fail for a custom agent; a configured default passes")


def run(args: Namespace, console: Console) -> int:
    result = resolver.classify(project_of(args, console), args.names, require_default=bool(args.require))
    console.data({"agents": list(map(_json, result.agents))})
    for agent in result.agents:
        console.show(f"{agent.agent}: {_TITLES[agent.kind].format(agent.default)}")
        changes = [*agent.having("custom"), *agent.having("configured"), *agent.having("undetermined")]
        console.say(*(f"  {change.effect:<12}  {change.at}: {change.reason}" for change in changes))
        console.explain(*(f"  from {file}" for file in agent.lineage))
    console.report(result.problems)
    return 0 if result.ok else 1


def _json(agent: Classified) -> dict[str, Any]:
    changes = [
        {"field": c.field, "effect": c.effect, "reason": c.reason}
        | {"file": c.at.file, "line": c.at.line, "written_as": c.at.field}
        for c in agent.modifications
    ]
    return agent._asdict() | {"modifications": changes}
