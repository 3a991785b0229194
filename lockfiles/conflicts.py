"""Git's merge-conflict markers in a lock."""

import re

from lockfiles.errors import ConflictedLock

_MARKER = r"^(<{7}|\|{7}|={7}|>{7})(?: (.*))?$\n?"


def refuse_conflicts(text: str) -> None:
    if "<<<<<<<" not in text:
        return
    markers = list(re.finditer(_MARKER, text, re.MULTILINE))
    if markers:
        labels = {marker[1][0]: marker[2] or "" for marker in markers}
        raise ConflictedLock(text.count("\n", 0, markers[0].start()) + 1, labels.get("<", ""), labels.get(">", ""))


def sides(text: str) -> tuple[str, str]:
    """Return the text of a conflicted file as each of the two merged branches has it."""
    parts = re.split(_MARKER, text, flags=re.MULTILINE)
    runs = [(">", parts[0])] + [(marker[0], run) for marker, run in zip(parts[1::3], parts[3::3], strict=True)]
    ours, theirs = ("".join(run for marker, run in runs if marker in (side, ">")) for side in "<=")
    return ours, theirs
