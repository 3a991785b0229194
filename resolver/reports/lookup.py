"""Finding the locked resources that a name, URL or path stands for."""

from collections.abc import Mapping

from lockfiles.digests import is_commit, parse_listing
from lockfiles.model import Resource
from resolver.agents.cache import FullsendCache
from resolver.graph.dag import DependencyGraph
from resolver.manifest.frontmatter import MARKERS, parse_frontmatter
from resolver.manifest.urls import Location, last_segment, locate, parse_url, split_pin
from resolver.problems import Problem, did_you_mean
from resolver.project import Project
from resolver.reports.addresses import abbreviated_id, address_of
from resolver.skills.sources import split_version
from resolver.store.blobs import Store

Found = dict[str, tuple[str, ...]]
"""The matching files inside each matching node. There are none if the resource matches as a whole."""


class Lookup:
    """Searches the graph. The lock has no file lists or declared names, so those come from the caches."""

    def __init__(self, project: Project, graph: DependencyGraph) -> None:
        self._graph = graph
        self._store = Store(project.cache_dir)
        self._cache = FullsendCache(project.fullsend_dir) if project.fullsend_dir else None
        self._unsearched: set[str] = set()

    def find(self, subject: str) -> Found:
        """Return what a name, URL, path, commit id or digest matches."""
        if "://" in subject:
            found = self._by_url(split_pin(subject)[0])
        elif is_commit(subject.lower()):
            found = self._by_id(subject, in_folders=False)
        else:
            found = (self._by_id(subject) | self._by_name(subject)) or self._by_source(subject)
        return dict(sorted(found.items()))

    def miss(self, subject: str) -> Problem:
        return Problem("not-locked", f'nothing in the lock matches "{subject}"', hint=self._hint(subject))

    def warnings(self) -> tuple[Problem, ...]:
        if not self._unsearched:
            return self._graph.warnings
        message = f"could not look inside {len(self._unsearched):,} of the locked folders, which are not cached"
        return *self._graph.warnings, Problem("not-cached", message, None, "run `sendlock fetch`", "warning")

    def _by_url(self, url: str) -> Found:
        if isinstance(address := parse_url(url), Location):
            return self._by_location(address)
        prefix = url.rstrip("/").removesuffix(".git").lower() + "/"
        return {
            node: ()
            for node, resource in self._graph.resources.items()
            if f"{resource.url.lower()}/".startswith(prefix) or f"{parse_url(resource.url).home}/".startswith(prefix)
        }

    def _by_location(self, asked: Location) -> Found:
        """Match by repository and path. A name that nothing is locked at, such as a browser's `main`, means any."""
        found: Found = {}
        at_ref = set()
        for node, resource in self._graph.resources.items():
            place = parse_url(resource.url)
            if place.home != asked.home:
                continue
            if _is_within(place.path, asked.path):
                found[node] = ()
            elif resource.is_tree and _is_within(asked.path, place.path):
                inner = asked.path.removeprefix(place.path).lstrip("/")
                if files := tuple(file for file in self._listing(resource) if _is_within(file, inner)):
                    found[node] = files
            if place.ref == asked.ref or resource.commit.startswith(asked.ref.lower()):
                at_ref.add(node)
        exact = {node: files for node, files in found.items() if node in at_ref}
        return exact if exact or abbreviated_id(asked.ref) else found

    def _by_id(self, subject: str, *, in_folders: bool = True) -> Found:
        """Match the start of a commit id, or of the digest of a resource or of a file in one."""
        if not (start := abbreviated_id(subject)):
            return {}
        found: Found = {}
        for node, resource in self._graph.resources.items():
            if resource.commit.startswith(start) or resource.sha256.startswith(start):
                found[node] = ()
            elif in_folders:
                listing = self._listing(resource)
                if files := tuple(file for file, digest in listing.items() if digest.startswith(start)):
                    found[node] = files
        return found

    def _by_source(self, subject: str) -> Found:
        """Match `OWNER/REPO[/PATH][@VERSION]`, the form of a source in `sendlock.yaml`."""
        text, version = split_version(subject.rstrip("/"))
        for resource in self._graph.resources.values():
            repository, place = address_of(resource).repository, locate(resource.url)
            if place and _is_within(text.lower(), repository):
                return self._by_location(place._replace(ref=version, path=text[len(repository) + 1 :]))
        return {}

    def _by_name(self, subject: str) -> Found:
        name = subject.replace("\\", "/").removeprefix("./").strip("/")
        found: Found = {}
        for node, resource in self._graph.resources.items():
            address = address_of(resource)
            path = address.path if resource.commit else address.path.partition("?")[0]  # A query is no part of a name.
            if _holds(path, name) or self._declares(resource, name):
                found[node] = ()
            elif files := tuple(file for file in self._listing(resource) if _holds(address.inside(file), name)):
                found[node] = files
        for title, section in self._graph.entries.items():
            if section.group != "agents" and section.name == name:
                found |= {step.node: () for step in self._graph.needs(title, title) if "source" in step.fields}
        return found

    def _listing(self, resource: Resource) -> Mapping[str, str]:
        if not resource.is_tree:
            return {}
        stored = self._store.blob(resource.sha256) or (self._cache and self._cache.content(resource.sha256, True))
        if listing := stored and parse_listing(stored.data):
            return listing
        self._unsearched.add(resource.url)
        return {}

    def _declares(self, resource: Resource, name: str) -> bool:
        """Whether this is a skill that calls itself `name`."""
        listing = self._listing(resource) if resource.kind == "skill" else {}
        marker = next((marker for marker in MARKERS if marker in listing), None)
        blob = self._store.blob(listing[marker]) if marker else None
        if marker and not blob and self._cache and (content := self._cache.content(resource.sha256, True)):
            blob = content.files[marker]
        # Looking for the bytes first spares parsing every skill in the project.
        if not blob or name.encode(errors="replace") not in blob.data:
            return False
        return parse_frontmatter(blob.data, resource.url).identity("") == name != ""

    def _hint(self, subject: str) -> str:
        for section in self._graph.entries.values():
            if section.name == subject or f"/{subject}".endswith(f"/{section.source}"):
                return f"`sendlock tree {section.name}` shows what it needs"
        otherwise = "give a skill, URL, path, commit id, digest or image; `sendlock tree` shows what is locked"
        return did_you_mean(subject, map(last_segment, self._graph.resources), otherwise)


def _is_within(path: str, folder: str) -> bool:
    return not folder or f"{path}/".startswith(f"{folder}/")


def _holds(path: str, name: str) -> bool:
    """Whether `name` is one or more whole segments of `path`."""
    return bool(name) and f"/{name}/" in f"/{path}/"
