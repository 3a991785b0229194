"""Values as YAML text. A string comes back as that string whatever it holds, in YAML 1.1 and 1.2 alike."""

import re
import sys
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import yaml

type Value = "str | int | bool | Sequence[Value] | Mapping[str, Value] | None"

_WORDS = ("y", "n", "yes", "no", "on", "off", "true", "false", "null")


class Indents(NamedTuple):
    """How far a nested mapping, and a nested list's dash, stand to the right of their key."""

    mapping: int = 2
    dash: int = 2


def is_collection(value: Value) -> bool:
    return isinstance(value, Mapping | Sequence) and not isinstance(value, str)


def needs_quotes(text: str, *, flow: bool = False) -> bool:
    safe = r"[A-Za-z_/][\w./@+= -]*" if flow else r"[A-Za-z_/$][ -~]*"
    return not re.fullmatch(safe, text, re.ASCII) or text.lower() in _WORDS or bool(re.search(r": |:$| #| $", text))


def quoted(text: str) -> str:
    return yaml.safe_dump(text, default_style='"', width=sys.maxsize, allow_unicode=True).rstrip("\n")


def inline(value: Value, *, flow: bool = False) -> str:
    """The value on one line. `flow` says that it stands inside brackets or braces."""
    if isinstance(value, str):
        return quoted(value) if needs_quotes(value, flow=flow) else value
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{inline(key, flow=True)}: {inline(value[key], flow=True)}" for key in value) + "}"
    if isinstance(value, Sequence):
        return "[" + ", ".join(inline(item, flow=True) for item in value) + "]"
    return "~" if value is None else str(value).lower()


def block(value: Value, indents: Indents) -> list[str]:
    """The value's lines in block style."""
    if isinstance(value, Mapping) and value:
        return [line for key in value for line in _pair(key, value[key], indents)]
    if isinstance(value, Sequence) and value and not isinstance(value, str):
        return [line for item in value for line in led_by("- ", block(item, indents))]
    return [inline(value)]


def below_key(value: Value, indents: Indents) -> list[str]:
    """A collection's lines, indented from the column of its key."""
    return led_by(" " * (indents.mapping if isinstance(value, Mapping) else indents.dash), block(value, indents))


def led_by(lead: str, lines: list[str]) -> list[str]:
    """Put `lead` before the first line, and as many spaces before the others."""
    return [lead + lines[0], *(" " * len(lead) + line for line in lines[1:])]


def _pair(key: str, value: Value, indents: Indents) -> list[str]:
    if value and is_collection(value):
        return [f"{inline(key)}:", *below_key(value, indents)]
    return [f"{inline(key)}: {inline(value)}"]
