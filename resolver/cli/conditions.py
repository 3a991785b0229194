"""`--forge` and `--event`, which decide the conditional blocks that apply to an agent."""

from argparse import ArgumentParser, Namespace
from typing import Any

from resolver.problems import Position, error

MAX_EVENT_BYTES = 4 << 20


def add_conditions(parser: ArgumentParser) -> None:
    parser.add_argument("--forge", metavar="P", help="github, gitlab or jira; default: the lock's, else the config's")
    parser.add_argument("--event", metavar="FILE", help="the JSON object that overlays see as `event`; default: {}")


def event_of(args: Namespace) -> dict[str, Any] | None:
    if args.event is None:
        return None
    from resolver.jsontext import parse_json

    hint, at = "give the event as one JSON object", Position(args.event)
    with open(args.event, "rb") as file:
        data = file.read(MAX_EVENT_BYTES + 1)
    if len(data) > MAX_EVENT_BYTES:
        raise error("limit-exceeded", f"the event exceeds the limit of {MAX_EVENT_BYTES >> 20} MiB", at, hint=hint)
    try:
        event = parse_json(data)
    except ValueError as failure:
        at = at._replace(line=getattr(failure, "lineno", 0))
        raise error("invalid-event", f"invalid JSON: {getattr(failure, 'msg', failure)}", at, hint=hint) from None
    if not isinstance(event, dict):
        raise error("invalid-event", "the event is not a JSON object", at, hint=hint)
    return event
