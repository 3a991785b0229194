"""The path patterns of `.gitattributes`, matched without backtracking: a repository's author chooses them."""

import re
from collections.abc import Sequence

# What stands between two stars. A star that is escaped, or in brackets, is none.
_FIXED = rb"(?s)(?:^|\*++)((?:\\.|\[[!^]?+\]?+(?:\[:\w+:\]|\\.|[^]])*+\]|[^*])*+)"


class PathPattern:
    def __init__(self, folder: bytes, pattern: bytes) -> None:
        """`folder` holds the `.gitattributes`. A pattern with no slash matches at any depth below it."""
        segments = pattern.removeprefix(b"/").split(b"/") if b"/" in pattern else [b"**", pattern]
        if _spans_folders(segments[-1]):
            segments.append(b"*")
        self._parts: list[re.Pattern[bytes] | None] = [re.compile(re.escape(n)) for n in folder.split(b"/") if n]
        self._parts += [None if _spans_folders(segment) else _compile(segment) for segment in segments]

    def matches(self, names: Sequence[bytes]) -> bool:
        """`names` is a file's path from the top of the repository, split at each slash."""
        if (last := self._parts[-1]) and not last.fullmatch(names[-1]):
            return False
        reached = [0]
        for part in self._parts:
            if part is None:
                reached = list(range(reached[0], len(names)))
            else:
                reached = [depth + 1 for depth in reached if depth < len(names) and part.fullmatch(names[depth])]
            if not reached:
                return False
        return len(names) in reached


def _spans_folders(segment: bytes) -> bool:
    return len(segment) > 1 and not segment.strip(b"*")


def _compile(segment: bytes) -> re.Pattern[bytes]:
    from dulwich.wildmatch import MalformedPattern, translate

    try:
        first, *rest = map(translate, re.findall(_FIXED, segment))
    except MalformedPattern:
        return re.compile(b"(?!)")
    # The earliest place for each middle piece is as good as any, so none is tried twice.
    middle = b"".join(b"(?>.*?%s)" % piece for piece in rest[:-1])
    return re.compile(first + middle + (b".*" + rest[-1] if rest else b""), re.DOTALL)
