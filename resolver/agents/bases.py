"""Following `base:` from an agent's own harness to its farthest ancestor."""

import posixpath
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from lockfiles.digests import file_digest
from resolver.agents.harness import Layer
from resolver.agents.harness_reader import parse_layer
from resolver.agents.pinned import direct_uses
from resolver.graph.builder import Trail
from resolver.graph.cycles import find_cycle
from resolver.graph.wants import Steps, Use
from resolver.manifest.entries import Origin, Setting
from resolver.manifest.urls import is_url, url_problem
from resolver.manifest.workspace import Workspace
from resolver.problems import Problem, SendlockError

MAX_BASES = 5

_parse = lru_cache(maxsize=256)(parse_layer)


class Link(NamedTuple):
    """One harness file in a `base:` chain."""

    layer: Layer
    data: bytes
    identity: str
    """A remote file's URL, or a local file's path with links resolved."""
    use: Use | None
    """The reference that led to a remote file. None for a local file."""

    @property
    def digest(self) -> str:
        return file_digest(self.data)


class BaseWalk:
    """Reads an agent's harness and then each of its bases. Both methods return the links, the agent's own first."""

    def __init__(self, source: Setting[str], workspace: Workspace, trail: Trail) -> None:
        self._next: Setting[str] | None = source
        self._workspace = workspace
        self._trail = trail
        self._links: list[Link] = []

    def follow_local(self, limit: int | None = None) -> list[Link]:
        """Read files on disk until a base is a URL or a file already read, or until there are `limit` links."""
        while (reference := self._next) and "://" not in reference.value and len(self._links) != limit:
            name, real = self._local_names(reference)
            if any(link.identity == real for link in self._links):
                break
            data = self._read(name, reference)
            self._trail.link(self._holder, name)
            self._add(Origin(name), self._workspace.label(name), data, real)
        return self._links

    def follow_all(self, *, prefetch: bool = True) -> Steps[list[Link]]:
        """Read local and remote files to the end of the chain, refusing a cycle and too many bases.

        With `prefetch`, the agent's own pins travel with its bases. No base can displace them, so they need not wait.
        """
        self.follow_local(MAX_BASES + 1)
        while reference := self._next:
            if len(self._links) > MAX_BASES:
                message = f"exceeded maximum base depth of {MAX_BASES}"
                raise self._failure(Problem("limit-exceeded", message, reference.at, "merge two of the layers"))
            if "://" not in reference.value:
                _, real = self._local_names(reference)
                raise self._cycle(real, reference)
            if problem := url_problem(reference.value, "harness", reference.at):
                raise self._failure(problem)
            label = "base" if self._links else "agent_source"
            use = Use.pinned(reference.value, "harness", reference.at, self._holder, label)
            if any(link.identity == use.url for link in self._links):
                raise self._cycle(use.url, reference)
            own = [use for link in self._links[:1] for use in direct_uses(link.layer.top) if use.want.pin]
            yield from self._trail.fetch([use, *own[:50]] if prefetch else [use])
            self._add(Origin.remote(use.url), use.url, self._trail.take(use).data, use.url, use)
            self.follow_local(MAX_BASES + 1)
        return self._links

    @property
    def _holder(self) -> str:
        """The file that names the next link."""
        return self._links[-1].layer.origin.name if self._links else self._trail.title

    def _add(self, origin: Origin, file: str, data: bytes, identity: str, use: Use | None = None) -> None:
        try:
            layer = _parse(data, origin, file)
        except SendlockError as failure:
            chain = self._trail.chain(origin.name)
            raise SendlockError(*(problem._replace(chain=chain) for problem in failure.problems)) from None
        self._links.append(Link(layer, data, identity, use))
        self._next = layer.base

    def _local_names(self, reference: Setting[str]) -> tuple[str, str]:
        """Return the file's name, and its name with links resolved. A remote layer's relative base is on disk too."""
        local = [link.layer.origin.name for link in self._links if not link.use]
        if self._links and not local:
            message = f'the base "{reference.value}" of an agent registered by URL must be a pinned URL'
            raise self._failure(Problem("invalid-url", message, reference.at, "pin it upstream"))
        name = posixpath.normpath(posixpath.join(posixpath.dirname(local[-1]) if local else "", reference.value))
        real = None if name.startswith("../") else self._workspace.real(name)
        if real is None:
            how = "" if f"{name}/".startswith(("../", "./", "/")) else " via symlink"
            message = f'"{reference.value}" escapes workspace root{how}'
            raise self._failure(Problem("outside-directory", message, reference.at, "move the file into .fullsend"))
        return real if posixpath.isabs(name) else name, real

    def _read(self, name: str, reference: Setting[str]) -> bytes:
        if (data := self._workspace.read(name)) is not None:
            return data
        hint = "a local base is relative to the file that names it, and a source to the .fullsend directory"
        if is_url(self._holder):
            hint = "a relative base in a remote harness is looked for on disk; pin it by URL upstream"
        raise self._failure(Problem("not-found", f"{self._workspace.label(name)} does not exist", reference.at, hint))

    def _cycle(self, repeated: str, reference: Setting[str]) -> SendlockError:
        names = {link.identity: link.layer.origin.name for link in self._links}
        message = f"circular base reference: {' -> '.join(find_cycle(pairwise([*names.values(), names[repeated]])))}"
        return self._failure(Problem("cycle", message, reference.at, "remove one of these base: lines"))

    def _failure(self, problem: Problem) -> SendlockError:
        return self._trail.failure(problem, self._holder)
