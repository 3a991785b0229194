"""Git objects, always filed under the id computed from their bytes, so none can pose as another."""

import hashlib
import re
from collections.abc import Iterable
from typing import NamedTuple

from resolver.content import Blob


class GitObject(NamedTuple):
    type: bytes
    body: bytes | Blob
    """A file's bytes come as a Blob, which need not be in memory."""

    @property
    def data(self) -> bytes:
        return bytes(self.body)

    @property
    def blob(self) -> Blob:
        return self.body if isinstance(self.body, Blob) else Blob.of(self.body)

    @property
    def header(self) -> bytes:
        return b"%s %d\0" % (self.type, self.body.size if isinstance(self.body, Blob) else len(self.body))

    @property
    def id(self) -> str:
        digest = hashlib.sha1(self.header)
        digest.update(self.data)
        return digest.hexdigest()

    def links(self, field: bytes) -> list[str]:
        """The ids in a commit's `tree` or `parent` lines, or in a tag's `object` line."""
        return [
            found.decode() for found in re.findall(rb"(?m)^%s ([0-9a-f]{40})$" % field, self.data.partition(b"\n\n")[0])
        ]


Objects = dict[str, GitObject]


def dump_proof(objects: Objects) -> bytes:
    """The objects in order of id, each as git hashes it: type, space, size, NUL, data."""
    return b"".join(objects[key].header + objects[key].data for key in sorted(objects))


def load_proof(data: bytes) -> Objects:
    """Read what `dump_proof` wrote. A damaged object gets another id, so nothing finds it and the rest still serve."""
    objects, offset = [], 0
    pattern = re.compile(rb"(commit|tree|blob|tag) (\d{1,10})\0")
    while header := pattern.match(data, offset):
        offset = header.end() + int(header[2])
        objects.append(GitObject(header[1], data[header.end() : offset]))
    return by_id(objects)


def by_id(objects: Iterable[GitObject]) -> Objects:
    return {found.id: found for found in objects}
