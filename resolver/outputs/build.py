"""`build`: an agent as it will run, written from the lock to a folder of its own."""

import os
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from lockfiles.digests import file_digest
from resolver.files import is_within, shown
from resolver.outputs.assembly import Assembly
from resolver.outputs.build_folder import record_of, write_build
from resolver.outputs.privacy import Exclusions
from resolver.pipeline.request import Request
from resolver.pipeline.running import agents_run, running
from resolver.pipeline.stages import require_current, resolve_all
from resolver.problems import Position, Problem, distinct, error
from resolver.project import PathArgument, Project
from resolver.sources.trust import FROZEN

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
    with agents_run(project, FROZEN, Request((name,))) as run:
        resolve_all([run])
        require_current([run])
        chosen = running(run, name, forge, event)
        assembly = Assembly(chosen)
    folder = os.path.abspath(out)
    _require_apart(folder, [*assembly.sources, project.cache_dir, *map(run.workspace.path, _KEPT_APART)])
    exclusions = Exclusions(os.path.realpath(folder), assembly.files)
    exclusions.problems.raise_errors()
    record = record_of(assembly.files)
    write_build(folder, assembly.files, record, exclusions, notify=project.notify)
    return Build(
        chosen.agent.target.name,
        chosen.variant.forge,
        shown(folder),
        file_digest(record),
        tuple(assembly.files),
        tuple(skill.name for skill in assembly.skills),
        tuple(persona["name"] for persona in assembly.personas.personas),
        distinct([*run.problems, *chosen.notes(), *assembly.problems, *exclusions.problems]),
    )


def _require_apart(folder: str, sources: Iterable[str]) -> None:
    out = os.path.realpath(folder)
    for source in sorted(sources):
        real = os.path.realpath(source)
        if is_within(out, real) or (is_within(real, out) and os.path.isdir(real)):
            message = f"the folder overlaps {shown(source)}, which builds are made from"
            raise error("not-a-build", message, Position(shown(folder)), hint="pass another --out")
