"""A diff as the body of a pull request. Other people's text stands only in code spans and fences."""

import re
from collections.abc import Iterable, Sequence
from html import escape

from resolver.cli.console import count, printable
from resolver.cli.views.diff import Bullet, Patch, extent, headline, lists, patches
from resolver.reports.changes import Diff

MAX_BODY_BYTES = 65_000
"""GitHub refuses a body of more than 65,536 characters."""
_MAX_LIST_BYTES = 8_000
_MAX_NAME_LENGTH = 300


def markdown(diff: Diff, *, with_content: bool) -> list[str]:
    lines = [headline(diff, _code)]
    notes = {"Warnings": [Bullet(_code(str(problem))) for problem in diff.warnings]} if diff.warnings else {}
    for heading, items in (notes | lists(diff, _code)).items():
        lines += ["", f"### {heading}", "", *_bullets(items)]
    if with_content and (found := patches(diff)):
        lines += ["", "### Content"]
        lines += _as_many_as_fit(found, MAX_BODY_BYTES - _size(lines))
    return lines


def _bullets(items: Sequence[Bullet]) -> list[str]:
    lines: list[str] = []
    room = _MAX_LIST_BYTES
    for item in items:
        line = f"{'  ' * item.is_nested}- {item.text}"
        if (room := room - _size([line])) < 0:
            return [*lines, f"- and {len(items) - len(lines):,} more; `sendlock diff` lists them"]
        lines.append(line)
    return lines


def _as_many_as_fit(found: Sequence[Patch], room: int) -> list[str]:
    """Return the patches that fit whole in `room` bytes, choosing small ones first so that the most are shown."""
    blocks = [*map(_folded, found)]
    sizes = [*map(_size, blocks)]
    kept = set()
    for index in sorted(range(len(blocks)), key=sizes.__getitem__):
        if (room := room - sizes[index]) >= 0:
            kept.add(index)
    lines = [line for index in sorted(kept) for line in blocks[index]]
    if left_out := len(blocks) - len(kept):
        lines += ["", f"**Left out for size: {count(left_out, 'diff')}.** `sendlock diff` shows them all."]
    return lines


def _folded(patch: Patch) -> list[str]:
    lines = [*map(printable, patch.lines)]
    fence = _ticks("\n".join(lines), at_least=3)
    summary = f"<summary><code>{escape(_short(patch.name))}</code> ({extent(patch.file)})</summary>"
    return ["", "<details>", summary, "", f"{fence}diff", *lines, fence, "", "</details>"]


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
