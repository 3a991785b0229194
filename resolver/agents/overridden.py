"""The upstream files that an agent's own layers replace or remove, so that a change to them does not reach it."""

import posixpath
from collections.abc import Iterator, Mapping

from lockfiles.model import Kind
from resolver.agents.compose import applied_blocks
from resolver.agents.harness import FILE_FIELDS, SCRIPTS, Block
from resolver.agents.inherited import url_of
from resolver.agents.resolve import Agent, Variant
from resolver.manifest.entries import OverriddenFile, Setting
from resolver.problems import Problem, Problems


def overrides_in(agents: Mapping[str, Agent], problems: Problems) -> set[OverriddenFile]:
    """Return the files that these agents override. An agent that did not resolve adds a warning."""
    found: set[OverriddenFile] = set()
    for name, agent in agents.items():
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
