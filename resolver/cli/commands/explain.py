import json
from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING, Any

import resolver
from resolver.cli.conditions import add_conditions, event_of
from resolver.cli.console import Console
from resolver.cli.options import project_of

if TYPE_CHECKING:
    from resolver.reports.explain import Value

_MAX_COLUMN = 60


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", help="the agent")
    parser.add_argument("field", nargs="?", default="", metavar="FIELD", help="such as model, env.runner or skills[0]")
    add_conditions(parser)


def run(args: Namespace, console: Console) -> int:
    result = resolver.explain(project_of(args, console), args.name, args.field, forge=args.forge, event=event_of(args))
    console.report(result.warnings)
    fields = [
        {"field": field, **_json(current), "overrode": list(map(_json, overrode))}
        for field, current, overrode in result.fields
    ]
    console.data({"agent": result.agent, "forge": result.forge, "layers": result.layers, "fields": fields})
    rows = []
    for field, current, overrode in result.fields:
        rows.append((f"{field}: {_text(current)}", _place(current, field)))
        rows += ((f"  overrides {_text(value)}", _place(value, field)) for value in overrode)
    width = max((len(left) for left, _ in rows if len(left) <= _MAX_COLUMN), default=0)
    console.show(*(f"# {layer}: {file}" for layer, file in result.layers.items()))
    console.show(*(f"{left:<{width}}  # {place}" for left, place in rows))
    return 0


def _text(value: Value) -> str:
    text = value.value
    is_plain = isinstance(text, str) and text and text == text.strip() and text.isprintable() and " #" not in text
    return str(text) if is_plain else json.dumps(text, ensure_ascii=False)


def _place(value: Value, field: str) -> str:
    """The field is repeated only where its own file calls it something else, as inside a conditional block."""
    file, line, written = value.at
    return f"{value.layer} {file.rpartition('/')[2]}:{line}" + (f" {written}" if not field.startswith(written) else "")


def _json(value: Value) -> dict[str, Any]:
    file, line, written = value.at
    return {"value": value.value, "layer": value.layer, "file": file, "line": line, "written_as": written}
