"""What a checkout on Linux makes of a blob, under the repository's own `.gitattributes`.

fullsend hashes checked-out folders, so their digests depend on `eol=crlf` and `ident`. No setting of the user's does.
"""

import codecs
import re
from collections.abc import Iterable
from io import BytesIO


class Attributes:
    def __init__(self, files: Iterable[tuple[str, bytes]]) -> None:
        """`files` pairs a folder with the text of its `.gitattributes`, outermost first."""
        from dulwich.attrs import compile_gitattributes_patterns, parse_git_attributes

        self._patterns = []
        for folder, text in files:
            rules = [
                (pattern, {b"text": False, **values} if values.get(b"binary") is True else values)
                for pattern, values in parse_git_attributes(BytesIO(text.removeprefix(codecs.BOM_UTF8)))
                if values.keys() & {b"text", b"eol", b"crlf", b"binary", b"ident"} and not pattern.startswith(b"[attr]")
            ]
            self._patterns += compile_gitattributes_patterns(rules, base=folder.encode(errors="surrogateescape"))

    def check_out(self, path: str, blob_id: str, data: bytes) -> bytes:
        from dulwich.attrs import match_path

        values = match_path(self._patterns, path.encode(errors="surrogateescape"))
        if values.get(b"ident") is True:
            data = re.sub(rb"\$Id(?::[ \t]?[^$\s]*[ \t]?)?\$", b"$Id: %s $" % blob_id.encode(), data)
        text = values.get(b"text", values.get(b"crlf"))
        if values.get(b"eol") != b"crlf" or text is False or (text == b"auto" and (b"\r" in data or _is_binary(data))):
            return data
        return re.sub(rb"(?<!\r)\n", b"\r\n", data)


def may_convert(text: bytes) -> bool:
    return b"crlf" in text or b"ident" in text


def _is_binary(data: bytes) -> bool:
    """Git's guess: a NUL, or more than one unprintable byte in 128."""
    unprintable = len(re.findall(rb"[\x01-\x07\x0b\x0e-\x1a\x1c-\x1f\x7f]", data.removesuffix(b"\x1a")))
    return b"\0" in data or (len(data) - data.count(b"\n") - unprintable) >> 7 < unprintable
