"""Unpacking a zip, tar or tar.gz in memory. Every name and size is judged before any file is read."""

import io
import stat
import zlib
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from itertools import islice
from typing import NamedTuple

from resolver.content import MAX_TREE_BYTES, MAX_TREE_FILES, Blob, check_paths, check_size, limit_exceeded
from resolver.problems import SendlockError, error

_MAX_MEMBERS = 10 * MAX_TREE_FILES
"""Folders and what macOS adds are members too, though they give no files."""
_MAX_TAR_BYTES = MAX_TREE_BYTES + _MAX_MEMBERS * 1024
_ZIP, _GZIP = (b"PK\x03\x04", b"PK\x05\x06"), b"\x1f\x8b"
_ZIP_MEMBER = b"PK\x01\x02"


class Unpacked(NamedTuple):
    """The files of a download, by path."""

    files: Mapping[str, Blob]
    executable: frozenset[str] = frozenset()

    def below(self, folder: str) -> Unpacked:
        prefix = f"{folder}/" if folder else ""
        return Unpacked(
            {path.removeprefix(prefix): blob for path, blob in self.files.items() if path.startswith(prefix)},
            frozenset(path.removeprefix(prefix) for path in self.executable if path.startswith(prefix)),
        )


class _Packed(NamedTuple):
    path: str
    mode: int
    """The kind of file and its permissions, as `stat` gives them."""
    size: int
    read: Callable[[], bytes]


def is_archive(data: bytes) -> bool:
    """Judge by the first bytes, since servers give archives all sorts of types and names."""
    return data.startswith((*_ZIP, _GZIP)) or data[257:263] in (b"ustar\0", b"ustar ")


def unpack(data: bytes) -> Unpacked:
    """Return an archive's files, less one folder that wraps them all. Raises SendlockError."""
    import tarfile
    import zipfile

    if not is_archive(data):
        raise _invalid("it is not a zip, tar or tar.gz archive")
    try:
        members = list(islice(_zip_members(data) if data.startswith(_ZIP) else _tar_members(data), _MAX_MEMBERS + 1))
        if len(members) > _MAX_MEMBERS:
            raise limit_exceeded("the archive", f"{MAX_TREE_FILES:,} files")
        members = [member._replace(path=member.path.removeprefix("./")) for member in members]
        files = [member for member in members if not stat.S_ISDIR(member.mode) and not _is_from_macos(member.path)]
        check_paths(member.path for member in files)
        if odd := next((member for member in files if not stat.S_ISREG(member.mode)), None):
            hint = "ask its publisher to pack the file itself, or name the git repository in place of its archive"
            raise error("symlink", f"the archive holds {odd.path!r}, which is a link or a special file", hint=hint)
        check_size("the archive, unpacked,", [member.size for member in files], is_tree=True)
        unpacked = Unpacked(
            {member.path: Blob.of(member.read()) for member in files},
            frozenset(member.path for member in files if member.mode & stat.S_IXUSR),
        )
    except (tarfile.TarError, zipfile.BadZipFile, zlib.error, OSError, EOFError, ValueError, RuntimeError) as failure:
        raise _invalid(f"the archive is damaged: {failure}") from None
    tops = {path.partition("/")[0] for path in unpacked.files}
    return unpacked.below(tops.pop()) if len(tops) == 1 and tops.isdisjoint(unpacked.files) else unpacked


def _is_from_macos(path: str) -> bool:
    """Whether the member holds the extended attributes that macOS packs beside each file."""
    return path.startswith("__MACOSX/") or path.rpartition("/")[2].startswith("._")


def _zip_members(data: bytes) -> Iterator[_Packed]:
    import zipfile

    def read(info: zipfile.ZipInfo) -> bytes:
        # A read with no size would inflate all that there is, whatever size was declared.
        with archive.open(info) as file:
            return file.read(info.file_size + 1)

    # zipfile builds a record of every member at once. The margin allows for zips that are stored inside this one.
    if data.count(_ZIP_MEMBER) > 10 * _MAX_MEMBERS:
        raise limit_exceeded("the archive", f"{MAX_TREE_FILES:,} files")
    archive = zipfile.ZipFile(io.BytesIO(data))
    for info in archive.infolist():
        if info.flag_bits & 1 or info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise _invalid(f"the archive holds {info.filename!r} encrypted, or compressed otherwise than by deflate")
        # Windows PowerShell separates folders with backslashes.
        path, mode = info.orig_filename.replace("\\", "/"), info.external_attr >> 16
        kind = stat.S_IFDIR if path.endswith("/") else stat.S_IFMT(mode) or stat.S_IFREG
        yield _Packed(path, kind | stat.S_IMODE(mode), info.file_size, partial(read, info))


def _tar_members(data: bytes) -> Iterator[_Packed]:
    import gzip
    import tarfile

    def read(info: tarfile.TarInfo) -> bytes:
        file = archive.extractfile(info)
        assert file
        return file.read()

    if data.startswith(_GZIP):
        data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(_MAX_TAR_BYTES + 1)
        if len(data) > _MAX_TAR_BYTES:
            raise limit_exceeded("the archive, unpacked,", f"{MAX_TREE_BYTES >> 20} MiB")
    archive = tarfile.TarFile(fileobj=io.BytesIO(data), encoding="utf-8")
    for info in archive:
        kind = stat.S_IFDIR if info.isdir() else stat.S_IFREG if info.isreg() else stat.S_IFLNK
        yield _Packed(info.name, kind | info.mode & 0o777, abs(info.size), partial(read, info))
    # tarfile takes a missing or broken header for the end, which would drop the remaining files in silence.
    if not data.startswith(bytes(tarfile.BLOCKSIZE), archive.offset):
        raise EOFError("it breaks off before its end")


def _invalid(message: str) -> SendlockError:
    return error("invalid-archive", message, hint="check the URL, or tell the archive's publisher")
