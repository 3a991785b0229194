"""The smallest changes of text that add, drop or replace one entry. Dropping undoes adding, byte for byte."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from resolver.yamltext import spelling
from resolver.yamltext.layout import TextLayout, width
from resolver.yamltext.nodes import Alias, Collection, Mapping, Node, Scalar
from resolver.yamltext.spelling import Value


class Splice(NamedTuple):
    start: int
    end: int
    text: str = ""


def apply(text: str, splices: list[Splice]) -> str:
    parts, done = [], 0
    for splice in sorted(set(splices)):
        parts += [text[done : splice.start], splice.text]
        done = splice.end
    return "".join(parts) + text[done:]


def begin(layout: TextLayout, value: Value) -> list[Splice]:
    """Give an empty document its content."""
    root, lines = layout.root, spelling.block(value, layout.indents)
    if root is None:
        return [_lines(layout, len(layout.text), lines, 0)]
    offset = root.start if root.start == root.end else layout.next_line(root.end)
    return [Splice(root.start, root.end), _lines(layout, offset, lines, 0)]


def add(layout: TextLayout, parent: Collection, key: str | None, values: list[Value]) -> list[Splice]:
    """Append `values` to a mapping under `key`, or to a list if `key` is None."""
    entries = [_spell_entry(layout, parent, key, value) for value in values]
    if not parent.children:
        return [Splice(layout.body(parent) + 1, layout.body(parent) + 1, ", ".join(text for (text,) in entries))]
    start, end = layout.entry(parent, len(parent.children) // width(parent) - 1)
    if parent.flow:
        return _add_in_flow(layout, start, end, [text for (text,) in entries])
    if key is None:
        dash = re.match(r"- +(?=[^\s#])", layout.text[start:end])
        entries = [spelling.led_by(dash[0] if dash else "- ", lines) for lines in entries]
    column = layout.column(start)
    below = layout.after_comments(layout.next_line(end), column)
    return [_lines(layout, below, [line for lines in entries for line in lines], column)]


def _spell_entry(layout: TextLayout, parent: Collection, key: str | None, value: Value) -> list[str]:
    """Return a new entry's lines, in the style of the entry before it. Inside brackets or braces it is one line."""
    sibling = parent.children[-1] if parent.children else None
    if key is not None and parent.flow:
        return [f"{spelling.inline(key, flow=True)}: {spelling.inline(value, flow=True)}"]
    if key is not None:
        return spelling.block({key: value}, layout.indents)
    if isinstance(value, str) and isinstance(sibling, Scalar) and sibling.style == '"':
        return [spelling.quoted(value)]
    if parent.flow or (isinstance(sibling, Collection) and sibling.flow):
        return [spelling.inline(value, flow=parent.flow)]
    return spelling.block(value, layout.indents)


def _add_in_flow(layout: TextLayout, start: int, end: int, texts: list[str]) -> list[Splice]:
    comma = layout.comma(end)
    after = end if comma is None else comma + 1
    if not (layout.starts_line(start) and layout.ends_line(after)):
        return [Splice(end, end, "".join(f", {text}" for text in texts))]
    lines = [f"{text}," for text in texts]
    if comma is None:
        lines[-1] = texts[-1]
    below = _lines(layout, layout.next_line(after), lines, layout.column(start))
    return [below, Splice(end, end, "," if comma is None else "")]


def drop(layout: TextLayout, parent: Collection, index: int) -> Iterator[list[Splice]]:
    """Yield ways to drop an entry, the least intrusive first."""
    start, end = layout.entry(parent, index)
    if parent.flow:
        yield _drop_in_flow(layout, parent, index)
    elif layout.starts_line(start):
        yield [Splice(layout.line_start(start), layout.next_line(end))]
        yield [Splice(start, end, "~")]  # A document that is followed by `...` or `---` cannot be left blank.
    else:
        # The entry shares its line with a dash, so the next one moves up unless a comment is in the way.
        following = layout.token(end)
        moves_up = len(parent.children) > width(parent) and "#" not in layout.text[end:following]
        yield [Splice(start, following if moves_up else end)]


def _drop_in_flow(layout: TextLayout, parent: Collection, index: int) -> list[Splice]:
    start, end = layout.entry(parent, index)
    previous = layout.entry(parent, index - 1)[1] if index else start
    comma = layout.comma(end)
    after = end if comma is None else comma + 1
    has_own_line = layout.starts_line(start) and layout.ends_line(after)
    if index and not has_own_line and re.fullmatch(r"[ \t]*,[ \t]*", layout.text[previous:start]):
        return [Splice(previous, end)]
    if has_own_line:
        start, after = layout.line_start(start), layout.next_line(after)
    elif comma is not None and not layout.ends_line(after):
        after = layout.token(after)
    spare = layout.comma(previous) if index and comma is None else None
    return [Splice(start, after)] if spare is None else [Splice(start, after), Splice(spare, spare + 1)]


def replace(layout: TextLayout, parent: Collection, child: int, value: Value) -> Iterator[list[Splice]]:
    """Yield ways to give a child a new value, the least intrusive first. The editor checks which one works."""
    node = parent.children[child]
    if isinstance(node, Scalar) and isinstance(value, str) and node.text:
        yield from _respell(layout, node, value)
    start, end = node.start if isinstance(node, Alias) else layout.body(node), layout.end(node)
    is_flow = parent.flow or (isinstance(node, Collection) and node.flow)
    if is_flow or not (value and spelling.is_collection(value)):
        if isinstance(parent, Mapping) and isinstance(node, Collection) and not node.flow:
            start = _after_colon(layout, parent.children[child - 1])
        yield [overwrite(layout, start, end, spelling.inline(value, flow=parent.flow))]
    elif isinstance(parent, Mapping):
        key = parent.children[child - 1]
        lines = spelling.below_key(value, layout.indents)
        column = layout.column(key.start)
        below = layout.after_comments(layout.next_line(end), column)
        yield [Splice(_after_colon(layout, key), end), _lines(layout, below, lines, column)]
    else:
        dash = layout.entry(parent, child)[0]
        lines = spelling.block([value], layout.indents)
        yield [Splice(dash, end, (layout.newline + " " * layout.column(dash)).join(lines))]


def overwrite(layout: TextLayout, start: int, end: int, text: str) -> Splice:
    """Return the splice that puts `text` between two offsets, adding a space if the old value was blank."""
    return Splice(start, end, text if not text or layout.text[start - 1] in " \t\r\n[{" else f" {text}")


def _respell(layout: TextLayout, node: Scalar, new: str) -> Iterator[list[Splice]]:
    """Change the characters, and keep the quotes and the folds around them."""
    start = layout.body(node)
    if not new.isprintable() or (not node.style and spelling.needs_quotes(new)):
        return
    if (found := layout.text.rfind(node.text, start, node.end)) >= 0:
        yield [Splice(found, found + len(node.text), new)]
    elif len(new) == len(node.text):
        changes = []
        for old_character, character in zip(node.text, new, strict=True):
            found = layout.text.find(old_character, start, node.end)
            if found >= 0:
                changes.append(Splice(found, start := found + 1, character))
        yield changes


def wrap(parent: Collection, node: Node, key: str) -> list[Splice]:
    """Make a list's item the value of `key`."""
    opening, closing = "{}" if parent.flow else ("", "")
    return [Splice(node.start, node.start, f"{opening}{spelling.inline(key)}: "), Splice(node.end, node.end, closing)]


def _after_colon(layout: TextLayout, key: Node) -> int:
    return layout.token(key.end) + 1


def _lines(layout: TextLayout, offset: int, lines: list[str], column: int) -> Splice:
    return Splice(offset, offset, "".join(" " * column + line + layout.newline for line in lines))
