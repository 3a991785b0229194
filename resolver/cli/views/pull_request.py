"""A diff as the body of a pull request. Other people's text stands only in code spans and fences."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from enum import IntEnum, auto
from html import escape
from itertools import accumulate

from resolver.access.scripts import is_test
from resolver.cli.console import count, printable
from resolver.cli.views.access import Bullet
from resolver.cli.views.diff import Patch, access_list, extent, headline, lists, patches
from resolver.reports.changes import Diff, FileDiff

MAX_BODY_BYTES = 65_000
"""GitHub refuses a body of more than 65,536 characters."""
_MAX_ACCESS_BYTES = 24_000
_MAX_LIST_BYTES = 4_000
_MAX_NAME_LENGTH = 300
_LEAST_USEFUL_BYTES = 1_000


class _Risk(IntEnum):
    """The order in which diffs are given room."""

    ACCESS = auto()
    PROMPT = auto()
    """Also whatever else an agent reads or runs in its sandbox."""
    BESIDE_SCRIPT = auto()
    TEST = auto()

    @classmethod
    def of(cls, file: FileDiff) -> _Risk:
        if file.changes_access:
            return cls.ACCESS
        return cls.TEST if is_test(file.path) else cls.BESIDE_SCRIPT if file.runs == "host" else cls.PROMPT


def markdown(diff: Diff, *, with_content: bool) -> list[str]:
    lines = [headline(diff, _code)]
    notes = {"Warnings": [Bullet(_code(str(problem))) for problem in diff.warnings]} if diff.warnings else {}
    for found, room in ((access_list(diff, _code), _MAX_ACCESS_BYTES), (notes | lists(diff, _code), _MAX_LIST_BYTES)):
        for heading, items in found.items():
            lines += ["", f"### {heading}", "", *_bullets(items, room)]
    if with_content and (changed := patches(diff)):
        lines += ["", "### Content"]
        lines += _riskiest(changed, MAX_BODY_BYTES - _size(lines))
    return lines


def _bullets(items: Sequence[Bullet], room: int) -> list[str]:
    """Return the bullets that fit in `room` bytes, leaving out the minor ones first."""
    lines = [f"{'  ' * item.is_nested}- {item.text}" for item in items]
    order = sorted(range(len(items)), key=lambda index: items[index].is_minor)
    totals = accumulate(_size([lines[index]]) for index in order)
    kept = sorted(index for index, total in zip(order, totals, strict=True) if total <= room)
    rest = [f"- and {len(items) - len(kept):,} more; `sendlock diff` lists them"] if len(kept) < len(items) else []
    return [*(lines[index] for index in kept), *rest]


def _riskiest(found: Sequence[Patch], room: int) -> list[str]:
    """Return the patches that fit in `room` bytes, riskiest first. Among equals, small ones are kept first.

    Those that change access share the room, and are cut short rather than left out.
    """
    sized = sorted((_Risk.of(patch.file), _size(_folded(patch)), index) for index, patch in enumerate(found))
    sharing = sum(risk == _Risk.ACCESS for risk, _, _ in sized)
    blocks: dict[tuple[_Risk, int], list[str]] = {}
    is_short = False
    for risk, size, index in sized:
        share = min(room, max(room // sharing, _LEAST_USEFUL_BYTES)) if sharing else room
        is_short |= size > share
        if (size <= share and not (is_short and risk == _Risk.TEST)) or (sharing and share >= _LEAST_USEFUL_BYTES):
            block = _folded(found[index], None if size <= share else share)
            if _size(block) <= room:
                blocks[risk, index] = block
                room -= _size(block)
        sharing = max(sharing - 1, 0)
    lines = [line for key in sorted(blocks) for line in blocks[key]]
    if left_out := len(found) - len(blocks):
        lines += ["", f"**Left out for size: {count(left_out, 'diff')}.** `sendlock diff` shows them all."]
    return lines


def _folded(patch: Patch, room: int | None = None) -> list[str]:
    """Return the patch as a block that opens on a click, cut to `room` bytes."""
    lines = [*map(printable, patch.lines)]
    fence = _ticks("\n".join(lines), at_least=3)

    def block(shown: Sequence[str]) -> list[str]:
        cut = f"; only the first {len(shown):,} of {len(lines):,} lines fit" if len(shown) < len(lines) else ""
        summary = f"<summary><code>{escape(_short(patch.name))}</code> ({extent(patch.file)}{cut})</summary>"
        return ["", "<details>", summary, "", f"{fence}diff", *shown, fence, "", "</details>"]

    if room is None:
        return block(lines)
    totals = list(accumulate(_size([line]) for line in lines))
    # The frame grows by the digits of the count.
    return block(lines[: bisect_right(totals, room - _size(block([])) - 8)])


def _code(text: str) -> str:
    text = _short(text)
    ticks, pad = _ticks(text, at_least=1), " " if "`" in text else ""
    return f"{ticks}{pad}{text or ' '}{pad}{ticks}"


def _ticks(text: str, *, at_least: int) -> str:
    """Return a run of backticks that is longer than any in `text`."""
    return "`" * max([at_least, *(len(run) + 1 for run in re.findall("`+", text))])


def _short(name: str) -> str:
    name, half = printable(name), _MAX_NAME_LENGTH // 2
    return name if len(name) <= _MAX_NAME_LENGTH else f"{name[:half]}...{name[-half:]}"


def _size(lines: Iterable[str]) -> int:
    return sum(len(line.encode()) + 1 for line in lines)
