"""Reading a pack with dulwich, under limits that dulwich does not set itself."""

import hashlib
import threading
import zlib
from collections import defaultdict

from dulwich.errors import ApplyDeltaError
from dulwich.pack import OFS_DELTA, apply_delta, read_pack_header_at, unpack_object_at

from resolver.content import MAX_TREE_BYTES, limit_exceeded
from resolver.sources.git.objects import GitObject, Objects

MAX_PACK_BYTES = 128 << 20
MAX_PACK_OBJECTS = 500_000

_TYPES = {1: b"commit", 2: b"tree", 3: b"blob", 4: b"tag"}
# Expanding is bound by the processor, so taking turns costs nothing, and only one pack grows at a time.
_EXPANDING = threading.Lock()


class DamagedPack(Exception):
    pass


def unpack(pack: bytes) -> Objects:
    """Every object in the pack. Each size is charged to the limit before anything is expanded."""
    if hashlib.sha1(memoryview(pack)[:-20]).digest() != pack[-20:]:
        raise DamagedPack("its checksum is wrong")
    try:
        with _EXPANDING:
            return _Unpacker(pack).objects()
    except (zlib.error, ApplyDeltaError, AssertionError, LookupError, ValueError) as failure:
        raise DamagedPack(str(failure)) from None


class _Unpacker:
    def __init__(self, pack: bytes) -> None:
        self._pack = pack
        self._budget = MAX_PACK_BYTES

    def objects(self) -> Objects:
        _, count = read_pack_header_at(self._pack)
        if count > MAX_PACK_OBJECTS:
            raise limit_exceeded("the pack", f"{MAX_PACK_OBJECTS:,} objects")
        whole: list[tuple[int, GitObject]] = []
        deltas: dict[int | str, list[tuple[int, bytes]]] = defaultdict(list)
        offset = 12
        for _ in range(count):
            self._charge(_varint(self._pack, offset, first_bits=4)[0])
            raw, end = unpack_object_at(self._pack, offset, hashlib.sha1)
            data = b"".join(raw.decomp_chunks)
            if raw.delta_base is None:
                whole.append((offset, GitObject(_TYPES[raw.pack_type_num], data)))
            elif raw.pack_type_num == OFS_DELTA:
                deltas[offset - int(raw.delta_base)].append((offset, data))
            else:
                deltas[bytes(raw.delta_base).hex()].append((offset, data))
            offset = end
        objects: Objects = {}
        while whole:
            offset, base = whole.pop()
            key = base.id
            objects[key] = GitObject(base.type, base.blob) if base.type == b"blob" else base
            for place, delta in deltas.pop(offset, []) + deltas.pop(key, []):
                self._charge(_varint(delta, _varint(delta, 0)[1])[0])
                whole.append((place, GitObject(base.type, b"".join(apply_delta(base.data, delta)))))
        if deltas:
            raise DamagedPack("a delta has no base")
        return objects

    def _charge(self, size: int) -> None:
        self._budget -= size
        if size > MAX_TREE_BYTES:
            raise limit_exceeded("an object in the pack", f"{MAX_TREE_BYTES >> 20} MiB")
        if self._budget < 0:
            raise limit_exceeded("the expanded pack", f"{MAX_PACK_BYTES >> 20} MiB")


def _varint(data: bytes, offset: int, first_bits: int = 7) -> tuple[int, int]:
    """A size in git's little-endian base 128, and the offset after it."""
    value, shift = data[offset] & ((1 << first_bits) - 1), first_bits
    while data[offset] & 0x80:
        offset += 1
        value |= (data[offset] & 0x7F) << shift
        shift += 7
        if shift > 70:
            raise ValueError("a size has too many digits")
    return value, offset + 1
