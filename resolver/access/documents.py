"""Reading YAML and JSON of any shape. What no reader understands becomes a setting, so that its changes are shown."""

import json
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import Any

from resolver.access.facts import Fact, Topic, stated_in, text_digest
from resolver.access.variables import without_secret
from resolver.jsontext import parse_json
from resolver.outputs.file_trees import File
from resolver.problems import SendlockError
from resolver.yamltext.fields import Field, UnknownKey

Reader = Callable[[Any], Iterable[Fact]]


def read_document(name: str, file: File, reader: Reader) -> tuple[Fact, ...]:
    """Return what `reader` finds in a YAML or JSON file. One that does not parse is compared by its digest."""
    data = file.data
    try:
        document = parse_json(data) if name.endswith(".json") else Field.parse(data, name).plain(typed=False)
        return stated_in(file.label, reader(document))
    except SendlockError, ValueError, RecursionError:
        return (Fact(Topic.UNREAD, name, effect="either", digest=text_digest(data), file=file.label),)


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, sort_keys=True, ensure_ascii=False)


def without(members: Mapping[str, Any], keys: Collection[str]) -> dict[str, Any]:
    return {key: value for key, value in members.items() if key not in keys}


def options_of(members: Mapping[str, Any]) -> str:
    return ", ".join(f"{key}: {as_text(value)}" for key, value in sorted(members.items()))


def settings(name: str, value: Any) -> Iterator[Fact]:
    """Yield a setting for each value below `name`. A list is one value, since its order may matter."""
    if isinstance(value, dict) and (value or not name):
        for key, member in value.items():
            yield from settings(f"{name}.{key}" if name else key, member)
    elif name or value is not None:
        yield without_secret(Fact(Topic.SETTING, name, as_text(value), "either"))


def unknown_settings(data: bytes, file: str, unknown: Iterable[UnknownKey]) -> tuple[Fact, ...]:
    """Return the keys of a harness or config that sendlock does not know. A later fullsend may obey them."""
    names = {key.at.field for key in unknown if not key.is_for_anchors}

    def below(field: Field) -> Iterator[Fact]:
        if field.at.field in names:
            yield from settings(field.at.field, field.plain(typed=False))
        elif any(name.startswith(field.at.field) for name in names):
            for member in field.mapping().values() if field.is_mapping else field.items() if field.is_list else ():
                yield from below(member)

    try:
        return stated_in(file, below(Field.parse(data, file))) if names else ()
    except SendlockError:
        return (Fact(Topic.UNREAD, ", ".join(sorted(names)), effect="either", digest=text_digest(data), file=file),)
