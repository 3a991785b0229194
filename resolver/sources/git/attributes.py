"""What a checkout on Linux makes of a blob, under the repository's own `.gitattributes`.

fullsend hashes checked-out folders, so their digests depend on `eol=crlf`, `ident` and `working-tree-encoding`.
No setting of the user's does, so no `filter` is ever run.
"""

import codecs
import re
from collections.abc import Iterator, Sequence

from resolver.content import MAX_TREE_BYTES, limit_exceeded
from resolver.problems import error

# What stands between two stars. A star that is escaped, or in brackets, is none.
_FIXED = rb"(?s)(?:^|\*++)((?:\\.|\[[!^]?+\]?+(?:\[:\w+:\]|\\.|[^]])*+\]|[^*])*+)"


class PathPattern:
    def __init__(self, folder: bytes, pattern: bytes) -> None:
        """Compile a pattern of the `.gitattributes` in `folder`. One with no slash matches at any depth below it."""
        segments = pattern.removeprefix(b"/").split(b"/") if b"/" in pattern else [b"**", pattern]
        if _spans_folders(segments[-1]):
            segments.append(b"*")
        self._parts: list[re.Pattern[bytes] | None] = [re.compile(re.escape(n)) for n in folder.split(b"/") if n]
        self._parts += [None if _spans_folders(segment) else _compile(segment) for segment in segments]

    def matches(self, names: Sequence[bytes]) -> bool:
        """Return whether the pattern matches a file. `names` is its path in the repository, split at each slash."""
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


MAX_ATTRIBUTES_BYTES = 256 << 10

_Value = bytes | bool | None
_Settings = list[tuple[bytes, _Value]]

_CONVERTING = {b"filter", b"text", b"crlf", b"eol", b"ident", b"working-tree-encoding"}
_MACRO = b"[attr]"
_LONGEST_LINE = 2047
_UNPRINTABLE = bytes([*range(1, 8), 0x0B, *range(0x0E, 0x1B), *range(0x1C, 0x20), 0x7F])
# Each with whether it starts with a byte-order mark. Other encodings vary with the machine's iconv.
_ENCODINGS = {
    **{f"utf{bits}": (f"utf-{bits}-le", True) for bits in (16, 32)},
    **{f"utf{bits}{order}": (f"utf-{bits}-{order}", False) for bits in (16, 32) for order in ("le", "be")},
    **{f"utf16{order}-bom": (f"utf-16-{order}", True) for order in ("le", "be")},
    "utf8": ("utf-8", False),
}


def may_convert(text: bytes) -> bool:
    return b"crlf" in text or b"ident" in text or b"working-tree-encoding" in text


class Attributes:
    def __init__(self, files: Sequence[tuple[str, bytes]]) -> None:
        """`files` pairs a folder with the text of its `.gitattributes`, outermost first."""
        if sum(len(text) for _, text in files) > MAX_ATTRIBUTES_BYTES:
            raise limit_exceeded(".gitattributes", f"{MAX_ATTRIBUTES_BYTES >> 10} KiB")
        lines = [(folder, *line) for folder, text in files for line in _lines(text)]
        self._macros: dict[bytes, _Settings] = {b"binary": [(b"text", False)]}
        self._macros |= {
            pattern.removeprefix(_MACRO): settings
            for folder, pattern, settings in lines
            if pattern.startswith(_MACRO) and not folder
        }
        self._rules = [
            (PathPattern(folder.encode(errors="surrogateescape"), pattern), settings)
            for folder, pattern, settings in lines
            if not pattern.startswith((_MACRO, b"!"))
            and any(name in _CONVERTING or name in self._macros for name, _ in settings)
        ]

    def check_out(self, path: str, blob_id: str, data: bytes) -> bytes:
        values = self._values(path)
        if values.get(b"ident") is True:
            expanded = b"$Id: %s $" % blob_id.encode()
            if data.count(b"$Id") * len(expanded) > MAX_TREE_BYTES:
                raise limit_exceeded(path, f"{MAX_TREE_BYTES >> 20} MiB")
            data = re.sub(rb"\$Id(?::[ \t]?[^$\s]*+[ \t]?)?\$", expanded, data)
        text = next((v for v in map(values.get, (b"text", b"crlf")) if v in (True, False, b"auto", b"input")), None)
        if values.get(b"eol") == b"crlf" and text is not False and (text != b"auto" or _is_lf_text(data)):
            data = data.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n")
        encoding = values.get(b"working-tree-encoding")
        return _encode(path, data, encoding) if data and encoding and isinstance(encoding, bytes) else data

    def is_in_lfs(self, path: str) -> bool:
        return self._values(path).get(b"filter") == b"lfs"

    def _values(self, path: str) -> dict[bytes, _Value]:
        """Return a file's attributes. The last setting of each wins, and a macro is expanded in place."""
        names = path.encode(errors="surrogateescape").split(b"/")
        pending = [setting for pattern, settings in self._rules if pattern.matches(names) for setting in settings]
        values: dict[bytes, _Value] = {}
        while pending:
            name, value = pending.pop()
            if name not in values:
                values[name] = value
                pending += self._macros.get(name, []) if value is True else []
        return values


def _lines(text: bytes) -> Iterator[tuple[bytes, _Settings]]:
    for line in text.removeprefix(codecs.BOM_UTF8).split(b"\n"):
        parts = re.match(rb'\s*(?:"((?:\\(?:[0-3][0-7]{2}|[abfnrtv"\\])|[^"\\])*)"|([^#\s]\S*))(.*)', line)
        if parts and len(line) <= _LONGEST_LINE:
            pattern = parts[2] or parts[1].decode("unicode_escape").encode("latin-1")
            yield pattern, [_setting(word) for word in parts[3].split()]


def _setting(word: bytes) -> tuple[bytes, _Value]:
    name, equals, value = word.partition(b"=")
    if name.startswith((b"-", b"!")):
        return name[1:], False if name.startswith(b"-") else None
    return name, value if equals else True


def _is_lf_text(data: bytes) -> bool:
    """Guess as git does whether data is text: no CR or NUL, and at most one unprintable byte in 128."""
    printable = len(data.translate(None, _UNPRINTABLE + b"\n"))
    unprintable = len(data.removesuffix(b"\x1a")) - data.count(b"\n") - printable
    return b"\r" not in data and b"\0" not in data and printable >> 7 >= unprintable


def _encode(path: str, data: bytes, encoding: bytes) -> bytes:
    name = encoding.decode(errors="replace")
    if not (known := _ENCODINGS.get(name.lower().replace("utf-", "utf"))):
        message = f"{path} has the attribute working-tree-encoding={name}, which is not supported"
        raise error("unsupported-repository", message, hint="upstream, keep the file in UTF-8, UTF-16 or UTF-32")
    try:
        return ("\ufeff" * known[1] + data.decode()).encode(known[0])
    except UnicodeError:
        return data  # as git does
