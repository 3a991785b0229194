"""The upstream files that the user has replaced or removed, so that a change to them does not reach the agent."""

import posixpath
from collections.abc import Collection, Iterator
from typing import NamedTuple

from lockfiles.model import Kind, Section
from resolver.agents.compose import applied_blocks
from resolver.agents.harness import FILE_FIELDS, SCRIPTS, Block, Setting
from resolver.agents.resolve import Agent, Variant
from resolver.outputs.file_trees import url_of
from resolver.problems import Position, Problem, Problems
from resolver.request import Request
from resolver.run import Run


class OverriddenFile(NamedTuple):
    entry: str
    url: str
    file: str
    """The path inside the resource. Empty if the whole resource is overridden."""
    by: str
    """The path or URL that is used instead. Empty if the file is removed."""
    at: Position


def overrides_in(run: Run, sections: Collection[Section], problems: Problems) -> set[OverriddenFile]:
    """Return the files that these sections' manifests override now. An agent that does not resolve adds a warning."""
    from resolver.agents.run import AgentsRun

    if not isinstance(run, AgentsRun):
        return set(_of_skills(run, sections))
    run.request = Request(tuple(section.name for section in sections if run.knows(section.name)))
    if run.request.names:
        run.resolve()
    found: set[OverriddenFile] = set()
    for name, agent in run.agents.items():
        if cause := next((problem for problem in agent.problems if problem.severity == "error"), None):
            message = f"could not tell which files agent {name} overrides: {cause.message}"
            problems.append(Problem("overrides-unknown", message, cause.at, cause.hint, "warning"))
        found.update(
            OverriddenFile(f"agent {name}", url, file, own.value, own.at)
            for variant in agent.variants
            for url, file, own in _of_variant(agent, variant)
            if url and not own.origin.root
        )
    return found


def _of_skills(run: Run, sections: Collection[Section]) -> Iterator[OverriddenFile]:
    from resolver.skills.manifest import load_skillset

    overrides = {entry.written: entry.overrides for entry in load_skillset(run.workspace).entries}
    for section in sections:
        if url := section.source_url:
            for file, own in overrides.get(section.source, {}).items():
                yield OverriddenFile(section.title, url, file, own.value, own.at)


_Displaced = tuple[str | None, str, Setting[str]]
"""An overridden resource's URL (None if it is local), the file in it, and the setting that overrides the file."""


def _of_variant(agent: Agent, variant: Variant) -> Iterator[_Displaced]:
    for entry in variant.harness.skills:
        yield from ((url_of(entry.source, "skill"), file, own) for file, own in (entry.overrides or {}).items())
    for block in applied_blocks([layer for layer in agent.layers if layer.origin.root], variant.forge, lambda _: True):
        yield from _displaced_values(block, variant.harness)
        yield from _displaced_skills(agent, block, variant.harness)


def _displaced_values(block: Block, final: Block) -> Iterator[_Displaced]:
    for field in block.values.keys() & final.values.keys() & FILE_FIELDS:
        theirs = block.values[field]
        kind: Kind = "scripts" if field in SCRIPTS else "file"
        url = url_of(theirs, kind) or ""
        yield url, posixpath.basename(theirs.value) if url.endswith("/") else "", final.values[field]
    sources = {file.dest.value: file.src for file in final.host_files}
    for file in block.host_files:
        yield url_of(file.src, "file"), "", sources.get(file.dest.value, file.src)


def _displaced_skills(agent: Agent, block: Block, final: Block) -> Iterator[_Displaced]:
    winners = {agent.identify(entry.source).name: entry for entry in final.skills} if block.skills else {}
    for entry in block.skills:
        winner, url = winners.get(agent.identify(entry.source).name, entry), url_of(entry.source, "skill")
        if url != url_of(winner.source, "skill"):
            yield url, "", winner.source
        for file, theirs in (entry.overrides or {}).items():
            if theirs.value:
                yield url_of(theirs, "file"), "", (winner.overrides or {}).get(file, theirs)
