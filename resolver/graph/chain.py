"""Following `base:` from an agent's own harness to its farthest ancestor."""

import posixpath
from functools import lru_cache
from typing import NamedTuple

from lockfiles.digests import file_digest
from resolver.graph.direct import direct_uses
from resolver.graph.trail import Trail
from resolver.graph.wants import Steps, Use
from resolver.manifest.harness import Layer, Origin, Setting
from resolver.manifest.harness_reader import parse_layer
from resolver.manifest.rules import url_problem
from resolver.manifest.urls import is_url
from resolver.manifest.workspace import Workspace
from resolver.problems import Problem, SendlockError

MAX_BASES = 5


class Link(NamedTuple):
    layer: Layer
    data: bytes
    use: Use | None
    """How a remote layer was reached."""

    @property
    def digest(self) -> str:
        return file_digest(self.data)


def load_chain(source: Setting[str], workspace: Workspace, trail: Trail) -> Steps[list[Link]]:
    """The agent's own layer first."""
    chain: list[Link] = []
    seen: dict[str, str] = {}
    reference: Setting[str] | None = source
    while reference:
        holder = chain[-1].layer.origin.name if chain else trail.title
        if len(chain) > MAX_BASES:
            message = f"exceeded maximum base depth of {MAX_BASES}"
            raise trail.failure(Problem("limit-exceeded", message, reference.at, "merge two of the layers"), holder)
        use = None
        if "://" in reference.value:
            if problem := url_problem(reference.value, "harness", reference.at):
                raise trail.failure(problem, holder)
            use = Use.pinned(reference.value, "harness", reference.at, holder, "base" if chain else "agent_source")
            name = identity = use.url
        else:
            name, identity = _local_file(reference, chain, workspace, trail, holder)
        if identity in seen:
            message = f"circular base reference: {trail.cycle(holder, seen[identity])}"
            raise trail.failure(Problem("cycle", message, reference.at, "remove one of these base: lines"), holder)
        seen[identity] = name
        if use:
            yield from trail.fetch([use, *_certain_uses(chain)])
            data, origin, file = trail.take(use).data, Origin.remote(name), name
        else:
            data, origin, file = _read(name, reference, workspace, trail, holder), Origin(name), workspace.label(name)
            trail.link(holder, name)
        try:
            chain.append(Link(_parse(data, origin, file), data, use))
        except SendlockError as failure:
            raise SendlockError(*(problem._replace(chain=trail.chain(name)) for problem in failure.problems)) from None
        reference = chain[-1].layer.base
    return chain


_parse = lru_cache(maxsize=256)(parse_layer)


def _certain_uses(chain: list[Link]) -> list[Use]:
    """No base can displace the agent's own pins, so they need not wait for it."""
    uses = direct_uses(chain[0].layer.top) if chain else []
    return [use for use in uses if use.want.pin][:50]


def _local_file(
    reference: Setting[str], chain: list[Link], workspace: Workspace, trail: Trail, holder: str
) -> tuple[str, str]:
    """The file's name, and its name with links resolved. Even in a remote layer, a relative base is on disk."""
    local = [link.layer.origin.name for link in chain if not link.use]
    if chain and not local:
        message = f'the base "{reference.value}" of an agent registered by URL must be a pinned URL'
        raise trail.failure(Problem("invalid-url", message, reference.at, "pin it upstream"), holder)
    name = posixpath.normpath(posixpath.join(posixpath.dirname(local[-1]) if local else "", reference.value))
    real = None if name.startswith("../") else workspace.real(name)
    if real is None:
        how = "" if f"{name}/".startswith(("../", "./", "/")) else " via symlink"
        message = f'"{reference.value}" escapes workspace root{how}'
        raise trail.failure(Problem("outside-directory", message, reference.at, "move the file into .fullsend"), holder)
    return real if posixpath.isabs(name) else name, real


def _read(name: str, reference: Setting[str], workspace: Workspace, trail: Trail, holder: str) -> bytes:
    data = workspace.read(name)
    if data is None:
        hint = "a local base is relative to the file that names it, and a source to the .fullsend directory"
        if is_url(holder):
            hint = "a relative base in a remote harness is looked for on disk; pin it by URL upstream"
        raise trail.failure(Problem("not-found", f"{workspace.label(name)} does not exist", reference.at, hint), holder)
    return data
