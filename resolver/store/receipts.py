"""A receipt lists what one manifest wrote into one folder.

The receipt lies in that folder, so it is committed or ignored along with what it describes. Each line is
`PATH<tab>KIND<tab>VALUE`, and any other line is passed over: after a merge conflict both sides count as ours.
The lines about files that git must not commit are in a second file, which git ignores.
A receipt may come from anyone who can commit, so it can only vouch for a file; it never says what is right.
"""

import json
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Literal, NamedTuple, get_args

from lockfiles.digests import file_digest
from resolver.files import folders_of, read_bytes
from resolver.manifest.frontmatter import is_usable_name

PREFIX = ".sendlock-"
PRIVATE_SUFFIX = ".private"
ABSENT = "-"

_HEADING = "# Written by `sendlock install`. Commit or ignore this file together with the files that it lists.\n"

Kind = Literal[
    "owner", "extra", "forge", "checkout", "within", "inode", "source", "file", "upstream", "original", "private"
]
"""
owner     the manifest, as a path from the folder
extra     the folder is there by `--target`, and not by the manifest
forge     the platform that an agent's skills were composed for, or nothing
checkout  the id of the owner's git checkout, by which it is known after a move
within    the owner, as a path from the root of that checkout
inode     the inode of the owner's folder, if it is in no checkout
source    where a skill or subagent came from
file      a file that we wrote, with its digest
upstream  the digest that an overridden file has in the locked skill, or ABSENT
original  as a JSON string, the locked text of a converted subagent or a replaced SKILL.md, or one that defines a plugin
private   a file or folder that git must not commit
"""

_ROW = rf"(?m)^([^\t\r\n]+)\t({'|'.join(get_args(Kind))})\t([^\t\r\n]*)\r?$"


class Row(NamedTuple):
    path: str
    kind: Kind
    value: str


def original_row(entry: str, text: bytes) -> Row:
    return Row(entry, "original", json.dumps(text.decode(errors="surrogateescape")))


class Receipt:
    """The rows of one receipt. An entry lies at the top of the folder: a skill's folder, or a subagent's file."""

    def __init__(self, rows: Iterable[Row] = ()) -> None:
        self.rows = frozenset(rows)
        facts = {row.kind: row.value for row in sorted(self.rows) if row.path == "."}
        self.owner = facts.get("owner", "")
        self.is_extra = "extra" in facts
        self.forge = facts.get("forge")
        """Empty for no platform, and None if the receipt does not say."""
        self.checkout = facts.get("checkout", "")
        self.within = facts.get("within", "")
        self.inode = facts.get("inode", "")
        self.entries: dict[str, list[Row]] = {}
        for row in sorted(self.rows):
            self.entries.setdefault(row.path.partition("/")[0], []).append(row)
        self.entries = {name: rows for name, rows in self.entries.items() if is_usable_name(name)}

    @classmethod
    def read(cls, path: str) -> Receipt:
        """Read a receipt. One that is missing or unreadable vouches for nothing."""
        rows: list[Row] = []
        for part in (path, path + PRIVATE_SUFFIX):
            with suppress(OSError):
                text = read_bytes(part, 64 << 20).decode("utf-8-sig", "replace")
                rows += (Row(*match) for match in re.findall(_ROW, text))
        return cls(rows)

    @classmethod
    def merged(cls, receipts: Iterable[Receipt]) -> Receipt:
        return cls(row for receipt in receipts for row in receipt.rows)

    def owner_path(self, folder: str) -> str:
        """The absolute path of the owner, for a receipt in `folder`."""
        return os.path.normpath(os.path.join(folder, self.owner.replace("\0", "?")))

    def sources(self) -> dict[str, str]:
        """The entry that each source was installed as."""
        return {source: entry for entry in self.entries for _, source in self.of(entry, "source")}

    def of(self, entry: str, kind: Kind) -> list[tuple[str, str]]:
        return [(row.path, row.value) for row in self.entries.get(entry, ()) if row.kind == kind]

    def originals(self, entry: str) -> Iterator[bytes]:
        for _, text in self.of(entry, "original"):
            with suppress(ValueError):
                yield from [json.loads(text).encode(errors="surrogateescape")] if text.startswith('"') else []

    def with_private(self, paths: Iterable[str]) -> Receipt:
        """Return the receipt with these paths marked as private. What stays of an unwanted entry keeps its marks."""
        return Receipt([*self.rows, *(Row(path, "private", "") for path in paths)])

    def dump(self, *, private: bool = False) -> bytes:
        """Return the text of the receipt's own file, or of its `private` one. It is empty if it would have no rows."""
        marked = {row.path for row in self.rows if row.kind == "private"}
        rows = (row for row in sorted(self.rows) if marked.isdisjoint([row.path, *folders_of([row.path])]) != private)
        lines = ["\t".join(row) + "\n" for row in rows]
        return "".join([_HEADING, *lines] if lines and not private else lines).encode(errors="replace")


def owner_from(folder: str, owner: str) -> str:
    """Return the owner's path from the folder, which is the same in every clone."""
    with suppress(ValueError):  # They are on different drives.
        owner = os.path.relpath(owner, folder)
    return re.sub(r"[\t\r\n]", "?", owner.replace(os.sep, "/"))


def name_for(folder: str, owner: str) -> str:
    return PREFIX + file_digest(os.fsencode(owner_from(folder, owner)))[:12]


def receipt_in(folder: str, owner: str) -> Receipt:
    return Receipt.read(os.path.join(folder, name_for(folder, owner)))


def receipts_in(folder: str) -> dict[str, Receipt]:
    """Return the receipts of all owners, by file name."""
    names = sorted({name.removesuffix(PRIVATE_SUFFIX) for name in os.listdir(folder)}) if os.path.isdir(folder) else []
    return {name: Receipt.read(os.path.join(folder, name)) for name in names if name.startswith(PREFIX)}


def installed_in(folder: str) -> set[str]:
    """The entries that `install` wrote, which are copies and no sources."""
    return {entry for receipt in receipts_in(folder).values() for entry in receipt.entries if receipt.of(entry, "file")}
