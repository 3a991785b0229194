"""`build`: an agent as it will run, written from the lock to a folder of its own."""

import os
import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from lockfiles.digests import file_digest
from resolver.agents.effective import running
from resolver.files import DRAFT, ensure_folder, is_within, shown
from resolver.outputs.build_files import RECORD, Assembly
from resolver.outputs.file_trees import LITTER, File
from resolver.outputs.privacy import Exclusions, withheld_bits
from resolver.pipeline.context import Context
from resolver.problems import Position, Problem, SendlockError, distinct, error, first_few
from resolver.project import PathArgument, Project
from resolver.request import Request
from resolver.sources.trust import FROZEN
from resolver.store.drift import Drift, read_folder
from resolver.transaction import Notify, Transaction, holding_folders

_SHOWN = 10


_KEPT_APART = (".fullsend-cache", "skills")


class Build(NamedTuple):
    agent: str
    forge: str
    """Empty for no platform."""
    folder: str
    digest: str
    """The SHA-256 of `.sendlock-build`, which lists every other file's hash, mode and path."""
    files: tuple[str, ...]
    skills: tuple[str, ...]
    personas: tuple[str, ...]
    warnings: tuple[Problem, ...]


def build(
    project: Project, name: str, out: PathArgument, *, forge: str | None = None, event: Mapping[str, Any] | None = None
) -> Build:
    """Write the agent to `out`, which must be new, empty or an unchanged earlier build. Nothing else is written.

    `forge` and `event` decide which conditional blocks apply. Raises SendlockError, also for a stale lock.
    """
    with Context(project, only="agents") as context:
        run = context.open_agents(FROZEN, Request((name,)))
        context.resolve_current(run)
        chosen = running(run, name, forge, event)
        assembly = Assembly(chosen)
    folder = os.path.abspath(out)
    _require_apart(folder, [*assembly.sources, project.cache_dir, *map(run.workspace.path, _KEPT_APART)])
    record = record_of(assembly.files)
    # The record has each file's name and hash, so it is as private as the most private of them.
    origins = tuple({origin for file in assembly.files.values() for origin in file.origins})
    files = {**assembly.files, RECORD: File(record, origins=origins)}
    exclusions = Exclusions(os.path.realpath(folder), files)
    exclusions.problems.raise_errors()
    write_build(folder, files, exclusions, notify=project.notify)
    return Build(
        chosen.agent.target.name,
        chosen.variant.forge,
        shown(folder),
        file_digest(record),
        tuple(assembly.files),
        tuple(skill.name for skill in assembly.skills),
        tuple(persona["name"] for persona in assembly.personas.personas),
        distinct([*run.problems, *context.warnings, *chosen.notes(), *assembly.problems, *exclusions.problems]),
    )


def record_of(files: Mapping[str, File]) -> bytes:
    """Return a line `SHA256 MODE PATH` for each file, in the byte order of the paths. Its hash names the build."""
    lines = (f"{files[path].digest} {_mode(files[path]):o} {path}\n" for path in sorted(files))
    return "".join(lines).encode()


def write_build(folder: str, files: Mapping[str, File], exclusions: Exclusions, notify: Notify = None) -> None:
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
        for name, file in files.items():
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
    written = {path: digest for digest, path in re.findall(r"(?m)^([0-9a-f]{64}) \d+ ([^\r\n]+)", record)}
    leftovers = {DRAFT, RECORD, *LITTER} - {".git"}
    found = {path: blob.digest for path, blob in held.items() if leftovers.isdisjoint(path.split("/"))}
    drift = Drift.between(written, found).with_conversions(folder, written)
    if lines := drift._replace(missing=(), converted=()).lines(at.file):
        hint = "move them away, delete the folder, or pass another --out"
        message = "replacing the earlier build would lose changes made to it"
        raise SendlockError(Problem("build-edited", message, at, hint, details=first_few(lines, _SHOWN)))


def _mode(file: File) -> int:
    return 0o755 if file.executable else 0o644


def _require_apart(folder: str, sources: Iterable[str]) -> None:
    out = os.path.realpath(folder)
    for source in sorted(sources):
        real = os.path.realpath(source)
        if is_within(out, real) or (is_within(real, out) and os.path.isdir(real)):
            message = f"the folder overlaps {shown(source)}, which builds are made from"
            raise error("not-a-build", message, Position(shown(folder)), hint="pass another --out")
