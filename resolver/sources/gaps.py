"""Warnings about content that lacks its Git LFS files or its submodules."""

from collections.abc import Iterator, Sequence

from resolver.content import Gap
from resolver.problems import Position, Problem, some_of

INCOMPLETE = "incomplete-skill"

_MOST_NAMED = 5
_LACKS = {
    "lfs": "holds Git LFS pointers in place of these files",
    "submodule": "lacks these submodules",
    "stray submodule": "lacks these submodules, as no .gitmodules says where they are from",
}


def gap_warnings(url: str, gaps: Sequence[Gap], at: Position | None, hint: str) -> Iterator[Problem]:
    """Yield a warning for each kind of gap. `hint` says how to get what can be had."""
    for kind, lack in _LACKS.items():
        if paths := [gap.path for gap in gaps if gap.kind == kind]:
            message = f"{url} {lack}: {some_of(paths, _MOST_NAMED)}"
            way = "ask upstream to commit the files themselves" if kind == "stray submodule" else hint
            yield Problem(INCOMPLETE, message, at, way, "warning")
