import json
from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING, Any

import resolver
from resolver.cli.conditions import add_conditions, event_of
from resolver.cli.console import Console
from resolver.cli.options import project_of
from resolver.problems import error

if TYPE_CHECKING:
    from resolver.reports.explain import LayerValue

_MAX_COLUMN = 60


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", help="the agent; with --access, also a skill or subagent")
    parser.add_argument("field", nargs="?", default="", metavar="FIELD", help="such as model, env.runner or skills[0]")
    parser.add_argument("--access", action="store_true", help="show what it may reach, read and run")
    add_conditions(parser)


def run(args: Namespace, console: Console) -> int:
    if args.access:
        return _show_access(args, console)
    result = resolver.explain(project_of(args, console), args.name, args.field, forge=args.forge, event=event_of(args))
    console.report(result.warnings)
    fields = [
        {"field": each.field, **_json(each.current), "overrode": list(map(_json, each.overrode))}
        for each in result.fields
    ]
    console.data({"agent": result.agent, "forge": result.forge, "layers": result.layers, "fields": fields})
    rows = []
    for each in result.fields:
        rows.append((f"{each.field}: {_text(each.current)}", _place(each.current, each.field)))
        rows += ((f"  overrides {_text(value)}", _place(value, each.field)) for value in each.overrode)
    width = max((len(left) for left, _ in rows if len(left) <= _MAX_COLUMN), default=0)
    console.show(*(f"# {layer}: {file}" for layer, file in result.layers.items()))
    console.show(*(f"{left:<{width}}  # {place}" for left, place in rows))
    return 0


def _show_access(args: Namespace, console: Console) -> int:
    from resolver.cli.views.access import access_json, present_access

    if args.field:
        raise error("usage", "--access takes no FIELD", hint=f"drop --access, or drop {args.field}")
    result = resolver.explain_access(project_of(args, console), args.name, forge=args.forge, event=event_of(args))
    console.results = "quoted"
    console.report(result.warnings)
    console.data({"access": access_json(result.access)})
    console.show(*present_access(result.access))
    return 0


def _text(value: LayerValue) -> str:
    text = value.value
    is_plain = isinstance(text, str) and text and text == text.strip() and text.isprintable() and " #" not in text
    return str(text) if is_plain else json.dumps(text, ensure_ascii=False)


def _place(value: LayerValue, field: str) -> str:
    """Word where a value was set. The field is added if its file names it otherwise, as in a conditional block."""
    at = value.at
    renamed = "" if field.startswith(at.field) else f" {at.field}"
    return f"{value.layer} {at.file.rpartition('/')[2]}:{at.line}{renamed}"


def _json(value: LayerValue) -> dict[str, Any]:
    at = value.at
    return {"value": value.value, "layer": value.layer, "file": at.file, "line": at.line, "written_as": at.field}
