"""The folder that a build is written to. Its record says which files there are ours to replace."""

import os
import re
from collections.abc import Mapping

from lockfiles.digests import file_digest
from resolver.files import create, exclusive, folders_of, remove, shown
from resolver.outputs.assembly import RECORD
from resolver.outputs.reading import LITTER, File
from resolver.problems import Position, Problem, SendlockError, error
from resolver.store.drift import Drift, read_folder

_DRAFT = ".sendlock-draft"
_SHOWN = 10


def record_of(files: Mapping[str, File]) -> bytes:
    """A line `SHA256 MODE PATH` for each file, in the byte order of the paths. Its hash is the build's digest."""
    lines = (f"{file_digest(files[path].data)} {_mode(files[path]):o} {path}\n" for path in sorted(files))
    return "".join(lines).encode()


def write_build(folder: str, files: Mapping[str, File], record: bytes) -> None:
    """At every moment the folder holds only files that its record lists, so a killed build never blocks the next."""
    if os.path.lexists(folder) and not os.path.isdir(folder):
        raise error("not-a-build", "it is not a folder", Position(shown(folder)), hint="pass another --out")
    if not os.path.isdir(folder):
        os.makedirs(folder, exist_ok=True)
        os.chmod(folder, 0o755)
    draft = os.path.join(folder, _DRAFT)
    with exclusive(folder):
        _require_ours(folder)
        remove(draft)
        try:
            _write_tree(draft, {**files, RECORD: File(record)})
            for name in set(os.listdir(folder)) - {_DRAFT, RECORD}:
                remove(os.path.join(folder, name))
            for name in sorted(os.listdir(draft), key=lambda name: name != RECORD):
                os.replace(os.path.join(draft, name), os.path.join(folder, name))
        finally:
            remove(draft)


def _require_ours(folder: str) -> None:
    names, at = set(os.listdir(folder)) - {_DRAFT}, Position(shown(folder))
    if not names:
        return
    held = read_folder(folder) if RECORD in names else {}
    if RECORD not in held:
        raise error("not-a-build", "the folder is neither empty nor an earlier build", at, hint="pass another --out")
    record = held[RECORD].data.decode(errors="replace")
    written = {path: digest for digest, path in re.findall(r"(?m)^([0-9a-f]{64}) \d+ (.+)$", record)}
    leftovers = {_DRAFT, RECORD, *LITTER} - {".git"}
    found = {path: blob.digest for path, blob in held.items() if leftovers.isdisjoint(path.split("/"))}
    if lines := Drift.between(written, found)._replace(missing=()).lines(at.file):
        more = (f"and {len(lines) - _SHOWN} more",) if len(lines) > _SHOWN else ()
        hint = "move them away, delete the folder, or pass another --out"
        message = "replacing the earlier build would lose changes made to it"
        raise SendlockError(Problem("build-edited", message, at, hint, details=lines[:_SHOWN] + more))


def _write_tree(root: str, files: Mapping[str, File]) -> None:
    """Modes are set outright, so that the umask has no say."""
    for path in (root, *(os.path.join(root, name) for name in folders_of(files))):
        os.mkdir(path)
        os.chmod(path, 0o755)
    for name, file in files.items():
        create(path := os.path.join(root, name), file.data)
        os.chmod(path, _mode(file))


def _mode(file: File) -> int:
    return 0o755 if file.executable else 0o644
