"""The folder that a build is written to. Its record says which files there are ours to replace."""

import os
import re
from collections.abc import Mapping

from lockfiles.digests import file_digest
from resolver.files import DRAFT, ensure_folder, shown
from resolver.outputs.assembly import RECORD
from resolver.outputs.privacy import Exclusions, withheld_bits
from resolver.outputs.reading import LITTER, File
from resolver.problems import Position, Problem, SendlockError, error
from resolver.store.drift import Drift, read_folder
from resolver.transaction import Notify, Transaction, holding_folders

_SHOWN = 10


def record_of(files: Mapping[str, File]) -> bytes:
    """A line `SHA256 MODE PATH` for each file, in the byte order of the paths. Its hash is the build's digest."""
    lines = (f"{file_digest(files[path].data)} {_mode(files[path]):o} {path}\n" for path in sorted(files))
    return "".join(lines).encode()


def write_build(
    folder: str, files: Mapping[str, File], record: bytes, exclusions: Exclusions, notify: Notify = None
) -> None:
    """Replace all that the folder holds, unless that would lose the user's work."""
    if os.path.lexists(folder) and not os.path.isdir(folder):
        raise error("not-a-build", "it is not a folder", Position(shown(folder)), hint="pass another --out")
    if not os.path.isdir(folder):
        ensure_folder(folder)
        os.chmod(folder, 0o755)
    with holding_folders([folder], notify):
        _require_ours(folder)
        exclusions.save()
        transaction = Transaction(exact_modes=True)
        real = os.path.realpath(folder)
        for name in os.listdir(real):
            transaction.delete(os.path.join(real, name))
        for name, file in {**files, RECORD: File(record)}.items():
            mode = _mode(file) & ~withheld_bits(file.origins, real)
            transaction.write(os.path.join(real, name), file.body, mode)
        transaction.commit()


def _require_ours(folder: str) -> None:
    names, at = set(os.listdir(folder)) - {DRAFT}, Position(shown(folder))
    if not names:
        return
    held = read_folder(folder) if RECORD in names else {}
    if RECORD not in held:
        raise error("not-a-build", "the folder is neither empty nor an earlier build", at, hint="pass another --out")
    record = held[RECORD].data.decode(errors="replace")
    written = {path: digest for digest, path in re.findall(r"(?m)^([0-9a-f]{64}) \d+ (.+)$", record)}
    leftovers = {DRAFT, RECORD, *LITTER} - {".git"}
    found = {path: blob.digest for path, blob in held.items() if leftovers.isdisjoint(path.split("/"))}
    if lines := Drift.between(written, found)._replace(missing=()).lines(at.file):
        more = (f"and {len(lines) - _SHOWN} more",) if len(lines) > _SHOWN else ()
        hint = "move them away, delete the folder, or pass another --out"
        message = "replacing the earlier build would lose changes made to it"
        raise SendlockError(Problem("build-edited", message, at, hint, details=lines[:_SHOWN] + more))


def _mode(file: File) -> int:
    return 0o755 if file.executable else 0o644
