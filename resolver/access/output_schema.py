"""What an agent's output schema lets it ask of the host's scripts, which hold the tokens."""

from collections.abc import Iterator
from typing import Any

from resolver.access.documents import as_list, as_text
from resolver.access.facts import Fact, Topic


def result_facts(schema: Any) -> Iterator[Fact]:
    """Yield each top-level field of the result, or each of its choices if it has a fixed set."""
    fields = schema.get("properties") if isinstance(schema, dict) else None
    for name, field in fields.items() if isinstance(fields, dict) else ():
        choices = as_list(field.get("enum")) if isinstance(field, dict) else []
        yield from (Fact(Topic.RESULT, each) for each in [f"{name} = {as_text(one)}" for one in choices] or [name])
