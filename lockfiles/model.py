"""The locked graph: sections, the resources they hold, and the edges between those."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from lockfiles.digests import file_digest

Kind = Literal["harness", "file", "subagent", "skill", "plugin", "scripts"]
Group = Literal["agents", "skills", "subagents", "plugins"]

TREE_KINDS = frozenset({"skill", "plugin", "scripts"})
FORGES = ("github", "gitlab", "jira")
MAX_DEPTH = 200
MARKETPLACE_FIELD = "marketplace"
"""The field of the edge from a plugin to the `marketplace.json` that defines it or lists its dependencies."""


class Edge(NamedTuple):
    """A field, as its own file numbers it, and the resource that it names."""

    field: str
    url: str

    @property
    def is_link(self) -> bool:
        return is_link_field(self.field)


def link_field(sibling: str) -> str:
    """Return the field of an edge to a skill that another one's text links to. Such edges may form cycles."""
    return f"links[{sibling}]"


def is_link_field(field: str) -> bool:
    return field.startswith("links[")


class PluginSkill(NamedTuple):
    """A skill's folder inside a plugin, and the digest of that folder as it is installed."""

    folder: str
    sha256: str


class Resource(NamedTuple):
    """One remote file or folder."""

    url: str
    kind: Kind
    sha256: str
    commit: str = ""
    """The commit id. Empty for a file that is not served from a git repository."""
    executable: tuple[str, ...] = ()
    """The executable files: sorted paths inside a folder, or a single file's own name."""
    needs: tuple[Edge, ...] = ()
    whole: bool = False
    """Whether the digest covers what symlinks, Git LFS pointers or submodules stand for. fullsend's never does."""
    submodules: tuple[str, ...] = ()
    """The URL of each submodule that it takes files from, at its commit."""
    name: str = ""
    """The name that a plugin declares. With `skills`, it tells `verify` where the plugin is installed."""
    skills: tuple[PluginSkill, ...] = ()
    installed: str = ""
    """The digest of a plugin as it is installed, if that is not `sha256`."""

    @property
    def is_tree(self) -> bool:
        return self.kind in TREE_KINDS


class Scope(NamedTuple):
    """The platform that an agent is locked for, and the limits on its dependencies."""

    forge: str = "all"
    max_depth: int = 10
    max_resources: int = 50

    @property
    def is_valid(self) -> bool:
        return self.forge in ("all", *FORGES) and 0 <= self.max_depth <= MAX_DEPTH and self.max_resources > 0


class Section(NamedTuple):
    """An agent, skill, subagent or plugin with everything that it needs, sorted by URL."""

    group: Group
    name: str
    source: str
    needs: tuple[Edge, ...]
    resources: tuple[Resource, ...]
    scope: Scope = Scope()
    exclude: tuple[str, ...] = ()
    """The names that a pattern's entry left out, sorted. Only the first section of that entry has them."""

    @property
    def key(self) -> tuple[Group, str]:
        """The group and the name, which together identify the section in a lock."""
        return self.group, self.name

    @property
    def source_url(self) -> str:
        """The URL of the resource that `source` names. Empty if the source is local."""
        return next((edge.url for edge in self.needs if edge.field == "source"), "")

    @property
    def noun(self) -> str:
        """`agent`, `skill`, `subagent` or `plugin`."""
        return self.group.removesuffix("s")

    @property
    def title(self) -> str:
        return f"{self.noun} {self.name}"


class Lock(NamedTuple):
    """Sections, sorted by group and name."""

    sections: tuple[Section, ...] = ()

    @classmethod
    def of(cls, sections: Iterable[Section]) -> Lock:
        """Sort `sections`, leaving out those that have neither anything remote nor a forge to record."""
        kept = (section for section in sections if section.resources or section.scope.forge != "all")
        return cls(tuple(sorted(kept, key=lambda section: section.key)))

    def resources(self) -> dict[str, Resource]:
        """Each resource once, by URL."""
        return {resource.url: resource for section in self.sections for resource in section.resources}


def resources_of(sections: Iterable[Section]) -> set[Resource]:
    """Return the distinct resources of the sections. Unlike `Lock.resources`, it keeps rivals for one URL."""
    return set[Resource]().union(*(section.resources for section in sections))


def content_key(resources: Iterable[Resource]) -> str:
    """Return a CI cache key or registry tag that changes whenever a URL, commit or digest in `resources` does."""
    pins = sorted({(resource.url, resource.commit, resource.sha256) for resource in resources})
    return "sendlock-" + file_digest("".join(" ".join(pin) + "\n" for pin in pins).encode())[:40]
