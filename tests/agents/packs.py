"""Packs and packet lines, built by hand so that they can be wrong."""

import hashlib
import struct
import zlib

BLOB, OFFSET_DELTA, REF_DELTA = 3, 6, 7


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def entry(kind, data, *, size=None, base=b""):
    size = len(data) if size is None else size
    header = bytes([kind << 4 | size & 15 | 128]) + varint(size >> 4)
    return header + base + zlib.compress(data, 1)


def delta_entry(base, size, instructions):
    base_id = hashlib.sha1(b"blob %d\0%s" % (len(base), base)).digest()
    return entry(REF_DELTA, varint(len(base)) + varint(size) + instructions, base=base_id)


def pack(*entries, count=None):
    body = b"PACK" + struct.pack(">II", 2, len(entries) if count is None else count) + b"".join(entries)
    return body + hashlib.sha1(body).digest()


def packet(payload):
    return b"%04x%s" % (len(payload) + 4, payload)


def reply(data):
    """A server's answer to `fetch`."""
    bands = [packet(b"\1" + data[start : start + 65515]) for start in range(0, len(data), 65515)]
    return b"".join([packet(b"packfile\n"), *bands, b"0000"])
