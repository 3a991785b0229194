"""Writes values as YAML in the many ways that people do. Nothing here uses the product's code."""

import json
import re
from itertools import count

from hypothesis import strategies as st

WORDS = st.sampled_from(["a", "b", "key", "two words", "é😀", "x: y", "a #b", "[c]", "it's", "-", "no", "010", "", "*"])
TEXTS = WORDS | st.text(max_size=12) | st.text("ab \n#:-\t'\"\\\x85\u2028\ufeff", max_size=8)


def values(texts):
    return st.recursive(
        st.none() | texts,
        lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=3),
        max_leaves=8,
    )


@st.composite
def documents(draw, value):
    """`value`, a mapping, as the bytes of a file."""
    writer = _Writer(draw(st.randoms(use_true_random=True)))
    body = writer.block(value, writer.pick(0, 0, 0, 2)) if writer.pick(*[True] * 9, False) else [writer.flow(value, 0)]
    head = writer.pick("", "", "---\n", "# head\n\n", "%YAML 1.1\n--- # start\n", "\n")
    tail = writer.pick("", "", "\n", "# tail\n", "\n  # tail\n", "...\n", "---\nsecond: document\n")
    text = head + "".join(f"{line}\n" for line in body) + tail
    text = text.removesuffix(writer.pick("", "", "\n")).replace("\n", writer.pick("\n", "\n", "\r\n"))
    return (writer.pick("", "", "\ufeff") + text).encode()


class _Writer:
    def __init__(self, random):
        self.pick = lambda *choices: random.choice(choices)
        self.anchors = count()

    def comment(self):
        return self.pick("", "", "", " # note: [a], b", "   #", "  ")

    def gap(self, column):
        return self.pick(
            [], [], [], [""], ["# aside"], [" " * column + "# - old: entry"], [" " * column + "    # deep"]
        )

    def anchor(self):
        return self.pick("", "", "", "", f"&a{next(self.anchors)} ")

    def scalar(self, text):
        if text is None:
            return self.pick("~", "null")
        double = json.dumps(text, ensure_ascii=False)
        is_plain = re.fullmatch(r"[a-zé][\w/. ]*\w", text) and text != "no"
        return self.pick(text if is_plain else double, double, "'" + text.replace("'", "''") + "'")

    def flow(self, value, column):
        if not isinstance(value, list | dict):
            return self.scalar(value)
        if isinstance(value, dict):
            opening, closing = "{}"
            parts = [f"{self.scalar(key)}: {self.flow(item, column)}" for key, item in value.items()]
        else:
            opening, closing = "[]"
            parts = [self.anchor() + self.flow(item, column) for item in value]
        last = self.pick("", "", ",") if parts else ""
        if self.pick(True, True, False):
            pad = self.pick("", "", " ")
            return opening + pad + self.pick(", ", ",", " , ").join(parts) + last + pad + closing
        commas = [*[","] * (len(parts) - 1), last]
        lines = [part + comma + self.comment() for part, comma in zip(parts, commas, strict=False)]
        return ("\n" + " " * (column + 2)).join([opening + self.comment(), *lines, closing])

    def block(self, value, column):
        lines = []
        pairs = value.items() if isinstance(value, dict) else ((None, item) for item in value)
        for key, item in pairs:
            lead = "-" if key is None else self.scalar(key) + self.pick(":", ":", " :")
            lines += self.entry(" " * column + lead, item, column, is_item=key is None) + self.gap(column)
        return lines

    def entry(self, lead, item, column, is_item):
        if isinstance(item, list | dict) and item and self.pick(True, True, False):
            steps = (2, 4) if is_item or isinstance(item, dict) else (0, 2, 4)
            first, *others = self.block(item, column + self.pick(*steps))
            if is_item and self.pick(True, True, False):
                return [lead + first[len(lead) :], *others]
            return [f"{lead} {self.anchor()}".rstrip() + self.comment(), *self.gap(column), first, *others]
        if item is None and self.pick(True, False):
            return [lead + self.comment()]
        if isinstance(item, str) and item and self.pick(*[False] * 5, True):
            return [f"{lead} {self.pick('|-', '>-')}{self.comment()}", " " * (column + 8) + item]
        return [f"{lead} {self.anchor() if item else ''}{self.flow(item, column)}{self.comment()}"]
