"""The part of the graph that one agent or skill reaches: what was fetched, and by which edges."""

from collections.abc import Iterable, Mapping
from functools import lru_cache

from lockfiles.model import Edge, Group, Kind, Resource, Scope, Section
from resolver.content import Content
from resolver.graph.wants import Steps, Use, Want
from resolver.manifest.allowlist import AllowList
from resolver.manifest.urls import is_url, parse_url
from resolver.problems import Problem, SendlockError

# Many sections hold the same resource, and can share one object.
_shared_resource = lru_cache(maxsize=1 << 14)(Resource)


class Trail:
    def __init__(self, title: str, allowed: AllowList) -> None:
        self.title = title
        self.contents: dict[str, Content] = {}
        """The content of each resource that `take` has accepted, by URL."""
        self._allowed = allowed
        self._answers: dict[Want, Content | Problem] = {}
        self._taken: dict[Use, None] = {}
        self._links: list[tuple[str, str]] = []

    def fetch(self, uses: Iterable[Use]) -> Steps[None]:
        """Ask for the resources of all `uses` at once. Failures are reported later, by `take`."""
        wants = [want for want in dict.fromkeys(use.want for use in uses) if want not in self._answers]
        if wants := [want for want in wants if self._allowed.allows(want.url)]:
            self._answers.update(zip(wants, (yield wants), strict=True))

    def peek(self, use: Use) -> Content | None:
        """The fetched content, if `take` would accept it."""
        answer = self._answers.get(use.want)
        return answer if isinstance(answer, Content) and use.want.pin in ("", answer.digest) else None

    def take(self, use: Use) -> Content:
        """Add a fetched resource to the graph."""
        content = self.peek(use)
        if content is None:
            raise self.failure(self._why_not(use), use.parent)
        self._taken[use] = None
        self.contents[use.want.url] = content
        return content

    def _why_not(self, use: Use) -> Problem:
        try:
            self._allowed.require(use.want.url, use.at)
        except SendlockError as refusal:
            return refusal.problems[0]
        answer = self._answers[use.want]
        if isinstance(answer, Problem):
            return answer._replace(at=use.at)
        hint = f"if you trust this content, write #sha256={answer.digest}"
        if (address := parse_url(use.url)).has_named_ref:
            hint += f"; if {address.ref} has moved since it was locked, run `sendlock lock --update`"
        elif answer.commit and not is_url(use.at.file):
            hint += ", or run `sendlock pin --rehash`"
        message = f"integrity check failed for {use.url}: expected {use.want.pin}, got {answer.digest}"
        return Problem("integrity", message, use.at, hint)

    def link(self, parent: str, child: str) -> None:
        """Record an edge that fetches nothing, such as one to a local base."""
        self._links.append((parent, child))

    def failure(self, problem: Problem, holder: str) -> SendlockError:
        """Return `problem` as an error, with the chain that leads to `holder`, the file at fault."""
        return SendlockError(problem._replace(chain=self.chain(holder)))

    def chain(self, node: str) -> tuple[str, ...]:
        """Return the shortest path from the agent or skill to `node`, for an error to show."""
        import networkx as nx

        graph: nx.DiGraph[str] = nx.DiGraph([*self._links, *((use.parent, use.want.url) for use in self._taken)])
        graph.add_node(self.title)
        return tuple(nx.shortest_path(graph, self.title, node)) if node in graph else (self.title,)

    def section(self, group: Group, name: str, source: str, scope: Scope, prefixes: Mapping[str, str]) -> Section:
        """Return the lock's section for the resources taken.

        A local file is not a resource, so its edges go on the section, each field led by the file's `prefixes` entry.
        """
        kinds: dict[str, Kind] = {}
        needs: dict[str, dict[str, str]] = {}
        for use in self._taken:
            kinds.setdefault(use.want.url, use.kind)
            if use.parent in self.contents:
                needs.setdefault(use.parent, {})[use.at.field] = use.want.url
            else:
                field = prefixes[use.parent] + use.at.field if use.parent in prefixes else "source"
                needs.setdefault("", {})[field] = use.want.url
        edges = {parent: tuple(map(Edge._make, sorted(fields.items()))) for parent, fields in needs.items()}
        resources = tuple(
            _shared_resource(
                url,
                kinds[url],
                content.digest,
                content.commit,
                content.executable,
                edges.get(url, ()),
                content.whole,
                content.submodules,
            )
            for url, content in sorted(self.contents.items())
        )
        return Section(group, name, source, edges.get("", ()), resources, scope)
