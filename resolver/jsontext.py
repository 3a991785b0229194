"""JSON that others wrote, as values that are safe to walk, print and write again."""

import json
import math
import re
from typing import Any

MAX_NESTING = 64
MAX_VALUES = 200_000

_SURROGATE = "[\ud800-\udfff]"
_STRING = rb'(?s)"[^"\\]*+(?:\\.[^"\\]*+)*+"?'


def parse_json(data: bytes) -> Any:
    """Return the value that `data` spells. Raises ValueError, also past a limit.

    Half of a surrogate pair becomes U+FFFD, as it does when JavaScript writes it out.
    """
    if _separators(data) > MAX_VALUES and _separators(re.sub(_STRING, b"", data, count=2 * MAX_VALUES)) > MAX_VALUES:
        raise ValueError(f"it exceeds the limit of {MAX_VALUES:,} values")
    try:
        return _checked(json.loads(data), MAX_NESTING)
    except RecursionError:
        raise ValueError(f"its nesting exceeds the limit of {MAX_NESTING} levels") from None


def _separators(data: bytes) -> int:
    """Count the values before any is built, since each takes many times the memory of its text."""
    return sum(map(data.count, (b",", b"[", b"{")))


def _checked(value: Any, levels: int) -> Any:
    if isinstance(value, str):
        return value if value.isascii() else re.sub(_SURROGATE, "\ufffd", value)
    if isinstance(value, float) and not math.isfinite(value):
        raise ValueError("it holds a number that is not finite")
    if isinstance(value, list | dict) and not levels:
        raise RecursionError
    if isinstance(value, list):
        return [_checked(member, levels - 1) for member in value]
    if isinstance(value, dict):
        return {_checked(key, 0): _checked(member, levels - 1) for key, member in value.items()}
    return value
