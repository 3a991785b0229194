"""TOML that others wrote, read within a bound on memory."""

import re
import tomllib
from typing import Any

MAX_TABLES = 25_000

_TEXT = (
    r'(?s)#[^\n]*+|"""(?:[^"\\]++|\\.|"(?!""))*+"{0,5}|\'\'\'(?:[^\']++|\'(?!\'\'))*+\'{0,5}'
    r'|"(?:[^"\\\n]++|\\.)*+"?|\'[^\'\n]*+\'?'
)


def parse_toml(data: bytes) -> dict[str, Any]:
    """Return the table that `data` spells. Raises ValueError, also past a limit."""
    text = data.decode("utf-8-sig")
    if _openings(text) > MAX_TABLES and _openings(re.sub(_TEXT, "", text)) > MAX_TABLES:
        raise ValueError(f"it exceeds the limit of {MAX_TABLES:,} tables and lists")
    try:
        return tomllib.loads(text)
    except RecursionError as failure:
        raise ValueError(failure) from None


def _openings(text: str) -> int:
    """Count what may open a named table, for each of which tomllib takes about a kilobyte."""
    return text.count(".") + text.count("[")
