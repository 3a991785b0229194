"""Reading a plugin for the solver: its name, its marketplace, and the plugins that it depends on."""

import os
import posixpath
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from lockfiles.digests import file_digest, tree_digest
from lockfiles.model import MARKETPLACE_FIELD, PluginSkill, Resource
from resolver.content import Content
from resolver.graph.wants import Want
from resolver.manifest.urls import is_url, parse_url
from resolver.manifest.versions import looks_like_range, parse_tag
from resolver.manifest.workspace import Workspace
from resolver.problems import Position, Problem, Problems, SendlockError, did_you_mean, error
from resolver.skills.folders import local_files
from resolver.skills.manifest import SkillSet
from resolver.skills.marketplace import PLUGIN_FILE, JsonObject, json_object
from resolver.skills.plugin_definition import PluginDefinition, PluginDependency, define
from resolver.skills.plugin_listings import Marketplace, folder_of_marketplace, folders_up_from, marketplace_file
from resolver.skills.sections import PluginLayout
from resolver.skills.solver import Catalog, Choice, Need
from resolver.skills.sources import DEFAULT_BRANCH, SkillSource
from resolver.sources.fetcher import Fetcher


class PluginReading(NamedTuple):
    name: str
    needs: Sequence[tuple[SkillSource, Position]]
    marketplace: str
    """The URL or local path of the `marketplace.json` that was needed, if one was."""
    layout: PluginLayout


class PluginReader:
    def __init__(
        self,
        manifest: SkillSet,
        workspace: Workspace,
        fetcher: Fetcher,
        resources: Mapping[str, Resource],
        catalog: Catalog,
    ) -> None:
        self._allowed = manifest.allowed()
        self._entries = [entry.source for entry in manifest.entries if entry.source.item.kind == "plugin"]
        self._workspace = workspace
        self._fetcher = fetcher
        self._resources = resources
        self._catalog = catalog
        self._listers = {entry.source.item: entry.marketplace for entry in manifest.entries if entry.marketplace}
        """The marketplace of each plugin that is listed outside its own repository."""

    def read(self, source: SkillSource, content: Content | None) -> PluginReading:
        """Read a fetched plugin, or with no `content` a local one. Raises SendlockError."""
        item, label = source.item, source.url if content else self._workspace.label(source.item.path)
        listing: JsonObject = {}
        file, marketplace = self._marketplace(source, content) if item.listed else ("", None)
        if item.listed:
            if not marketplace or item.listed not in marketplace.plugins:
                hint = did_you_mean(item.listed, marketplace.plugins if marketplace else (), "check the name")
                raise error("not-found", f'no marketplace at or above {item} lists "{item.listed}"', hint=hint)
            listing = marketplace.plugins[item.listed].listing
        plugin = self._definition(source, content, listing)
        if plugin.dependencies and not marketplace:
            file, marketplace = self._marketplace(source, content)
        needs, problems = [], Problems()
        for dependency in plugin.dependencies:
            at = Position(f"{label.partition('#')[0]}/{PLUGIN_FILE}", 0, f"dependencies[{dependency.name}]")
            with problems:
                needs.append((self._source_of(dependency, marketplace, plugin.name, at), at))
        problems.raise_errors()
        return PluginReading(plugin.name, needs, file, _layout(plugin, content) if content else PluginLayout())

    def locked_marketplace(self, source: SkillSource, needs: Sequence[tuple[SkillSource, Position]]) -> str:
        """Return `PluginReading.marketplace` for a plugin whose bytes are not at hand."""
        if (lister := self._listers.get(source.item)) and lister.is_local:
            self._listers |= {needed.item: lister for needed, _ in needs}
            return marketplace_file(lister)
        return next((edge.url for edge in self._resources[source.url].needs if edge.field == MARKETPLACE_FIELD), "")

    def _definition(self, source: SkillSource, content: Content | None, listing: JsonObject) -> PluginDefinition:
        item, label = source.item, str(source.item._replace(listed=""))
        if content:
            files = content.files
            return define(files, lambda path: files[path].data, listing, name=item.folder_name, label=label)
        if not os.path.isdir(folder := os.path.abspath(self._workspace.path(item.path))):
            raise error("not-found", f"{label} is no folder", hint="a local path starts at sendlock.yaml's folder")
        inside, found = posixpath.join(item.folder, ""), local_files(source.everything().item, self._workspace)
        return define(
            {path.removeprefix(inside) for path in found.paths},
            lambda path: self._workspace.read(inside + path) or b"",
            listing,
            name=item.listed or os.path.basename(folder),
            label=label,
        )

    def _marketplace(self, source: SkillSource, content: Content | None) -> tuple[str, Marketplace | None]:
        """Return the plugin's marketplace and its file: the one that listed it, or else the nearest above it."""
        lister = self._listers.get(source.item)
        if lister:
            files = [marketplace_file(lister.at_version(lister.version or DEFAULT_BRANCH))]
        else:
            exact = source.at_version(content.commit if content else "")
            files = [marketplace_file(exact.at_path(folder)) for folder in folders_up_from(source.item.path)]
        if content and self._fetcher.kept(source.url, is_tree=True):
            files = [file for file in files if file in self._resources] or files
        urls = [file for file in files if is_url(file)]
        answers = dict(zip(urls, self._fetcher.get([Want(url, False) for url in urls]) if urls else (), strict=True))
        for file in files:
            answer = answers.get(file) or self._workspace.read(file)
            if isinstance(answer, Problem) and (lister or answer.code not in ("not-found", "stale-lock")):
                raise SendlockError(answer)
            if isinstance(answer, Content | bytes):
                place = parse_url(file) if is_url(file) else None
                folder = lister or source.at_path(folder_of_marketplace(place.path if place else file))
                return file, Marketplace.read(folder, answer if isinstance(answer, bytes) else answer.data)
        return "", None

    def _source_of(
        self, dependency: PluginDependency, marketplace: Marketplace | None, user: str, at: Position
    ) -> SkillSource:
        name = dependency.name
        if marketplace and dependency.marketplace in ("", marketplace.name) and name in marketplace.plugins:
            source = marketplace.source_of(name, at)
        else:
            source = None
        # The manifest's own entry for a plugin of that name comes first, and says which version it has.
        own = next((entry for entry in self._entries if entry.item.folder_name == name), None)
        if own:
            return self._meeting(SkillSource(own.item, own.address), dependency.version, at)
        if not (source and marketplace):
            where = (
                f'the marketplace "{dependency.marketplace}"' if dependency.marketplace else "no marketplace near it"
            )
            message = f'plugin {user} needs the plugin "{name}", which is in {where}'
            raise error("not-found", message, at, hint=f"add that first: `sendlock skills add SOURCE --plugin {name}`")
        is_beside = marketplace.plugins[name].folder is not None
        if not source.is_local:
            self._allowed.require(source.url_at(DEFAULT_BRANCH), at)
            if not is_beside:
                self._listers.setdefault(source.item, marketplace.source)
        tag = parse_tag(source.version)
        if source.version == DEFAULT_BRANCH or (is_beside and tag and tag.package):
            source = source.at_version("")
        return self._meeting(source, dependency.version, at)

    def _meeting(self, source: SkillSource, version: str, at: Position) -> SkillSource:
        ranged = _with_range(source, version, at)
        return source if ranged != source and not source.range and self._stays_untagged(source, ranged, at) else ranged

    def _stays_untagged(self, source: SkillSource, ranged: SkillSource, at: Position) -> bool:
        """Whether the plugin, as its marketplace has it, meets a range that no tag is there to meet."""
        span, locked = ranged.range, self._catalog.locked(source.item)
        assert span
        if any(map(span.own_tag, [locked] if locked else self._catalog.tags(Need(ranged, at)))):
            return False
        self._fetcher.plugins.add(url := Choice.of(source, source.version or locked or DEFAULT_BRANCH).url)
        (answer,) = self._fetcher.get([Want(url, True)])
        if isinstance(answer, Content) and not answer.files:
            return True  # With no bytes at hand, the lock's word stands.
        manifest = answer.files.get(PLUGIN_FILE) if isinstance(answer, Content) else None
        return bool(manifest and span.admits(str(json_object(manifest.data).get("version"))))


def _layout(plugin: PluginDefinition, content: Content) -> PluginLayout:
    def digest_of(folder: str) -> str:
        prefix = posixpath.join(folder, "")
        return tree_digest({path.removeprefix(prefix): digests[path] for path in digests if path.startswith(prefix)})

    digests = {path: blob.digest for path, blob in content.files.items() if plugin.keeps(path)}
    digests |= {PLUGIN_FILE: file_digest(plugin.manifest_text)} if plugin.is_rewritten else {}
    skills, whole = tuple(PluginSkill(folder, digest_of(folder)) for folder in plugin.skills), digest_of("")
    return PluginLayout(skills, "" if whole == content.digest else whole)


def _with_range(source: SkillSource, version: str, at: Position) -> SkillSource:
    if not version or source.is_local:
        return source
    ranged = source.at_version(version if looks_like_range(version) else f"={version}")
    if not ranged.range:
        raise error("invalid-plugin", f'"{version}" is not a version range', at, hint="a range is like ^1.2 or ~1.2.3")
    return ranged
