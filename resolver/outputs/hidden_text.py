"""Characters that a model reads but a reviewer does not see."""

import re
import unicodedata
from collections.abc import Iterator, Mapping
from typing import Any

from resolver.manifest.entries import Setting
from resolver.outputs.file_trees import File
from resolver.problems import Position, Problem, Severity

_TAG_OFFSET = 0xE0000
_MAX_PER_FILE = 5
# The flags of England, Scotland and Wales are the only emoji that are spelt in tag characters.
_FLAGS = tuple(
    "\U0001f3f4" + "".join(chr(_TAG_OFFSET + ord(letter)) for letter in f"{region}\x7f")
    for region in ("gbeng", "gbsct", "gbwls")
)
_CONTROLS = "\u202a-\u202e\u2066-\u2069\U000e0000-\U000e007f"
_SELECTORS = "\ufe00-\ufe0f\U000e0100-\U000e01ef"
_DIRECTIONS = "\u061c\u200e\u200f"
# One variation selector picks a glyph. Several in a row carry bytes.
_HIDDEN = f"[{_CONTROLS}]|[{_SELECTORS}]{{3}}"
_MARKS = f"[{_DIRECTIONS}]"


def check_files(files: Mapping[str, File]) -> Iterator[Problem]:
    return (problem for file in files.values() for problem in check_file(file))


def check_file(file: File) -> Iterator[Problem]:
    """Report hidden characters in a file, unless it is binary and so may hold their bytes by chance."""
    if file.data.isascii():
        return
    text = file.data.decode(errors="replace")
    if "\0" not in text or "\ufffd" not in text or file.label.lower().endswith(".md"):
        yield from _check_text(text, Position(file.label, 1))


def check_setting(setting: Setting[Any]) -> Iterator[Problem]:
    if isinstance(setting.value, str) and not setting.value.isascii():
        yield from (problem._replace(at=setting.at) for problem in _check_text(setting.value, setting.at))


def _check_text(text: str, start: Position) -> Iterator[Problem]:
    # One class of characters is searched several times faster than a choice between patterns.
    if not re.search(f"[{_CONTROLS}{_SELECTORS}{_DIRECTIONS}]", text):
        return
    for flag in _FLAGS:
        text = text.replace(flag, " " * len(flag))
    lines = enumerate(text.split("\n"), start.line)
    found = [(number, line, match) for number, line in lines if (match := _first_hidden(line))]
    found.sort(key=lambda each: _is_harmless(each[1]))
    for number, line, match in found[:_MAX_PER_FILE]:
        character = match[0][0]
        name = unicodedata.name(character, "TAG")
        message = f"hidden character U+{ord(character):04X} ({name}) at column {match.start() + 1}"
        spelt = "".join(chr(ord(tag) - _TAG_OFFSET) for tag in re.findall("[\U000e0020-\U000e007e]", line)[:200])
        details = [f'the tag characters spell "{spelt}"'] if spelt else []
        if len(found) > _MAX_PER_FILE and number == found[_MAX_PER_FILE - 1][0]:
            details.append(f"{len(found) - _MAX_PER_FILE} more lines hold some")
        hint = "delete it: the model reads what a reviewer cannot see"
        severity: Severity = "warning" if _is_harmless(line) else "error"
        yield Problem("hidden-unicode", message, start._replace(line=number), hint, severity, details=tuple(details))


def _is_harmless(line: str) -> bool:
    """Whether the line hides only one left-to-right mark, which neither reorders such text nor spells any."""
    return re.findall(f"{_HIDDEN}|{_MARKS}", line) == ["\u200e"]


def _first_hidden(line: str) -> re.Match[str] | None:
    """Find the line's first hidden character. Directional marks pass beside right-to-left text, which needs them."""
    if line.isascii():
        return None
    match, mark = re.search(_HIDDEN, line), re.search(_MARKS, line)
    if match or not mark:
        return match
    return None if any(c.isalpha() and unicodedata.bidirectional(c) in ("R", "AL") for c in line) else mark
