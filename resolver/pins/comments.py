"""The comment that trails a pin: `# v1.2.3` names its release, and `# ref: NAME` the branch that it follows."""

import re
from collections.abc import Collection

from resolver.manifest.semver import parse_version
from resolver.pins.status import Revision
from resolver.reports.addresses import SHORT_ID

_REF = r"^(\s*ref: )([^\s,;]+)"
_WORD = r"[\w+]+(?:[.+-]\w+)*"


def recorded_ref(data: bytes, line: int, written: str) -> str:
    """The branch or tag named after `written`, which stands on that line or, below its key, on the next."""
    if b"ref: " not in data:
        return ""
    lines = (text.decode(errors="replace") for text in data.splitlines()[line - 1 : line + 1])
    rest = next((text.partition(written)[2] for text in lines if written in text), "")
    found = re.match(_REF, "".join(re.split(r"\s#", rest, maxsplit=1)[1:]))
    return found[2] if found else ""


def moved(comment: str, old: str, old_tags: Collection[str], new: Revision, ref: str | None) -> str:
    """What follows the `#` once the pin has moved from the commit `old`. Versions of other things are left alone.

    `ref` is the branch or tag to record, or None to keep what is recorded.
    """
    if re.match(_REF, comment):
        return comment if ref is None else re.sub(_REF, lambda found: found[1] + ref, comment)
    if ref:
        return f" ref: {ref}" + (f";{rest}" if (rest := moved(comment, old, old_tags, new, None)) else "")
    spellings = {tag.removeprefix("v") for tag in old_tags}

    def renamed(word: re.Match[str]) -> str:
        is_first = not comment[: word.start()].strip()
        is_version = parse_version(word[0]) and (is_first or word[0].removeprefix("v") in spellings)
        is_id = len(word[0]) >= SHORT_ID and old.startswith(word[0])
        if new.name and not new.is_branch and (is_version or (is_id and is_first)):
            return new.name
        return new.commit[: len(word[0]) if is_id else SHORT_ID] if is_version or is_id else word[0]

    return re.sub(_WORD, renamed, comment)
