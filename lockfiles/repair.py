"""Reading one side of a merged `sendlock.lock`. Git merges by lines, so a side may be no valid lock at all."""

import re
from contextlib import suppress

from lockfiles import native
from lockfiles.errors import NewerLock, UnreadableLock
from lockfiles.model import Lock, Section

_SECTION_NAME = r'\[+(\w+\.(?:[\w-]+|"(?:[^"\\]|\\.)*"))'


def salvage(text: str) -> Lock:
    """Return a lock of the tables that can still be read. A repair uses only their commits and limits."""
    try:
        return native.loads(text)
    except NewerLock:
        raise
    except UnreadableLock:
        tables: dict[str, list[str]] = {}
        for table in re.split(r"(?m)^(?=\[)", text):
            if name := re.match(_SECTION_NAME, table):
                tables.setdefault(name[1], []).append(table)
        return Lock.of(section for name, own in tables.items() for section in _salvage_section(name, own))


def _salvage_section(name: str, tables: list[str]) -> tuple[Section, ...]:
    if whole := _read("".join(tables)):
        return whole
    bare = f'[{name}]\nsource = ""\n'
    resources = "".join(table for table in tables if table.startswith("[[") and _read(bare + table))
    heads = (table for table in tables if table.startswith(f"[{name}]"))
    return next(filter(None, (_read(head + resources) for head in (*heads, bare))), ())


def _read(tables: str) -> tuple[Section, ...]:
    with suppress(UnreadableLock):
        return native.loads(f"version = {native.VERSION}\n{tables}").sections
    return ()
