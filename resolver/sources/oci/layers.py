"""A layer: a tar archive of `blobs/SHA256` and `proofs/COMMIT`, laid out as in the store. None is ever extracted."""

import io
import tarfile
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property

from lockfiles.digests import is_commit
from resolver.content import Blob
from resolver.problems import SendlockError, error
from resolver.sources.git.objects import GitObject, Objects, by_id
from resolver.sources.workers import MAX_TRANSFERS

MAX_LAYER_BYTES = 64 << 20
"""Packed or unpacked. The largest folder that can be locked fits."""

_GZIP_MAGIC = b"\x1f\x8b"
_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"


def damaged(reason: str) -> SendlockError:
    return error("bundle-damaged", reason, hint="write it again with `sendlock bundle`")


def too_large(what: str, limit: int) -> SendlockError:
    return damaged(f"{what} exceeds the limit of {limit >> 20:,} MiB")


def transfers_at_once(sizes: Iterable[int]) -> int:
    """How many layers of these sizes may travel together, and take no more memory than the largest that can be."""
    return max(1, min(MAX_TRANSFERS, MAX_LAYER_BYTES // max([1, *sizes])))


def tar_pieces(files: Mapping[str, Blob]) -> Iterator[bytes]:
    """Yield a tar of the files in order, with no owner or time. It is not compressed, since builds of zlib differ."""
    for name, blob in files.items():
        entry = tarfile.TarInfo(name)
        entry.size = blob.size
        yield from (entry.tobuf(tarfile.USTAR_FORMAT), blob.data, bytes(-blob.size % tarfile.BLOCKSIZE))
    yield bytes(2 * tarfile.BLOCKSIZE)


def pack(files: Mapping[str, Blob]) -> Blob:
    return Blob.of(b"".join(tar_pieces(files)))


@contextmanager
def reading_tar(what: str) -> Iterator[None]:
    try:
        yield
    except (tarfile.TarError, ValueError, IndexError, OverflowError, MemoryError, RecursionError) as failure:
        raise damaged(f"{what} is cut off, or is not a plain tar archive: {failure}") from None


def entries(archive: tarfile.TarFile) -> Iterator[tarfile.TarInfo]:
    """Yield an archive's entries. tarfile alone would loop on a negative size, and expand any sparse entry."""
    for entry in archive:
        if entry.size < 0 or entry.issparse():
            raise tarfile.ReadError(f"the entry {entry.name} has no true size")
        yield entry
    # tarfile takes a header that it cannot read for the end of the archive, which would hide all that follows.
    archive.fileobj.seek(archive.offset)
    if any(archive.fileobj.read(tarfile.BLOCKSIZE)):
        raise tarfile.ReadError(f"the header at byte {archive.offset} cannot be read")


class BundleLayer:
    """The blobs and proofs of one layer. Raises SendlockError unless `data` is a whole layer and nothing else."""

    def __init__(self, data: bytes) -> None:
        if data.startswith(_ZSTD_MAGIC):
            hint = "copy it with gzip, or with no compression"
            raise error("bundle-damaged", "a layer is compressed with zstd, which is not supported", hint=hint)
        data = _inflate(data) if data.startswith(_GZIP_MAGIC) else data
        self.size = len(data)
        self.blobs: dict[str, Blob] = {}
        self.proofs: dict[str, bytes] = {}
        with reading_tar("a layer"), tarfile.open(fileobj=io.BytesIO(data), mode="r:") as archive:
            for entry in entries(archive):
                self._add(entry, data[entry.offset_data : entry.offset_data + entry.size])

    def _add(self, entry: tarfile.TarInfo, data: bytes) -> None:
        folder, _, name = entry.name.partition("/")
        if entry.isreg() and folder == "proofs" and is_commit(name):
            self.proofs[name] = data
        elif not entry.isreg() or folder != "blobs" or "/" in name:
            raise damaged(f"a layer holds {entry.name!r}, which is no blob or proof")
        elif (blob := Blob.of(data)).digest == name:
            self.blobs[name] = blob
        else:
            raise damaged(f"a layer holds other bytes under the digest {name}")

    @cached_property
    def objects(self) -> Objects:
        """The blobs as git would name them."""
        return by_id(GitObject(b"blob", blob) for blob in self.blobs.values())


def _inflate(data: bytes) -> bytes:
    """Decompress a layer, which a tool that copied the bundle may have compressed."""
    inflater = zlib.decompressobj(16 + zlib.MAX_WBITS)
    try:
        data = inflater.decompress(data, MAX_LAYER_BYTES + 1)
    except zlib.error as failure:
        raise damaged(f"a layer cannot be decompressed: {failure}") from None
    if len(data) > MAX_LAYER_BYTES:
        raise too_large("a layer", MAX_LAYER_BYTES)
    if not inflater.eof:
        raise damaged("a layer is cut off")
    return data
