"""The hashes that the npm tool `skills` has recorded for a folder, in its several releases. All are SHA-256.

Version 1 hashes each file's path and content, in JavaScript's `localeCompare` order, less `node_modules`. Its download
service puts a NUL after each. Version 2 hashes path, NUL, length, NUL and content, in byte order, with CRLF as LF in
text, of the files that it installs.
"""

import hashlib
import posixpath
import unicodedata
from collections.abc import Iterable, Iterator, Mapping

_COLLATION = " _-,;:!?.'\"()[]{}@*/\\&#%`^+<=>|~$0123456789abcdefghijklmnopqrstuvwxyz"
_RANKS = {char: rank for rank, char in enumerate(_COLLATION)}


def folder_hashes(files: Mapping[str, bytes], links: Mapping[str, str] = {}) -> Iterator[str]:
    """Yield each hash that a folder with these regular files and links may have been given."""
    ordered = [(_encoded(path), files[path]) for path in sorted(files, key=locale_order)]
    yield _hash(part for pair in ordered if b"node_modules" not in pair[0].split(b"/")[:-1] for part in pair)
    copied = {_encoded(path): data for path, data in _with_links(files, links).items() if not is_never_copied(path)}
    texts = ((path, data if b"\0" in data else data.replace(b"\r\n", b"\n")) for path, data in sorted(copied.items()))
    yield _hash(part for path, data in texts for part in (b"%s\0%d\0" % (path, len(data)), data))
    yield _hash(part for path, data in ordered for part in (path, b"\0", data, b"\0"))


def is_never_copied(path: str) -> bool:
    *folders, name = path.split("/")
    return name == "metadata.json" or not {"__pycache__", "__pypackages__"}.isdisjoint(folders)


def locale_order(path: str) -> tuple[list[int], list[str], list[bool]]:
    """Sort as Unicode's root collation does: by letter, then by accent, then with lower case first."""
    letters, accents, capitals = [], [""], []
    for char in unicodedata.normalize("NFD", path):
        if unicodedata.combining(char):
            accents[-1] += char
        else:
            letters.append(_RANKS.get(char.lower(), len(_RANKS) + ord(char.lower()[0])))
            accents.append("")
            capitals.append(char.isupper())
    return letters, accents, capitals


def _with_links(files: Mapping[str, bytes], links: Mapping[str, str]) -> dict[str, bytes]:
    """Replace each link that stays in the folder with what it leads to."""
    resolved = dict(files)
    for link, written in links.items():
        target = posixpath.normpath(posixpath.join(posixpath.dirname(link), written))
        inside = (path for path in files if f"{path}/".startswith(f"{target}/"))
        resolved |= {link + path.removeprefix(target): files[path] for path in inside}
    return resolved


def _encoded(path: str) -> bytes:
    return path.encode(errors="surrogateescape")


def _hash(parts: Iterable[bytes]) -> str:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part)
    return digest.hexdigest()
