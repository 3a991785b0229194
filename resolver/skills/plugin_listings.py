"""A marketplace's entries, as sources of plugins."""

import posixpath
import re
from collections.abc import Iterator
from typing import NamedTuple

from resolver.manifest.urls import Publication, publication_at
from resolver.problems import Position, SendlockError, error
from resolver.skills.marketplace import MARKETPLACE_FILE, JsonObject, PublishedPlugin, plugins_in
from resolver.skills.plugin_definition import listed_parts, strict_object
from resolver.skills.sources import SkillSource, parse_source
from resolver.skills.typed import tidy_paste

_GIT_KINDS = {"github": "repo", "url": "url", "git-subdir": "url"}
_REFUSALS = {
    "command": "needs a command to be run",
    "npm": "needs npm to be run",
    "pip": "needs pip to be run",
}


class Marketplace(NamedTuple):
    source: SkillSource
    """The folder that holds `.claude-plugin`, at the version that is asked for."""
    name: str
    plugins: dict[str, PublishedPlugin]

    @classmethod
    def read(cls, source: SkillSource, data: bytes) -> Marketplace:
        """Raises SendlockError."""
        name = strict_object(data, f"{source.item}/{MARKETPLACE_FILE}").get("name")
        return cls(source, str(name or ""), listed_plugins(data))

    def main_name(self, name: str) -> str:
        """Return one name for all the entries that give the same plugin: its folder's if that is one, or the first."""
        plugin = self.plugins[name]
        aliases = [other.name for other in self.plugins.values() if _identity(other) == _identity(plugin)]
        folder = posixpath.basename(plugin.folder or "")
        return folder if folder in aliases else aliases[0]

    def source_of(self, name: str, at: Position | None = None) -> SkillSource:
        """Return the folder of a listed plugin, and the entry's name where the folder alone does not define it.

        Raises SendlockError for a plugin that cannot be locked.
        """
        plugin = self.plugins[name := self.main_name(name)]
        if "*" in (plugin.folder or ""):
            message = f'the plugin "{name}" cannot be locked: its source is a pattern, and not a folder'
            raise error("invalid-plugin", message, at, hint="name the plugin's own folder in place of the marketplace")
        if plugin.folder is None:
            source = _elsewhere(plugin, at)
        else:
            path = posixpath.normpath(posixpath.join(self.source.item.path, plugin.folder))
            source = self.source.at_path("" if path == "." else path, "plugin")
        return source.listed_as(name) if listed_parts(plugin.listing) or name != source.item.folder_name else source


def listed_plugins(marketplace: bytes) -> dict[str, PublishedPlugin]:
    """Return the entries of a `marketplace.json` by name. Their folders start at the marketplace's own."""
    return {plugin.name: plugin for plugin in plugins_in("", {MARKETPLACE_FILE: marketplace})}


def marketplace_file(folder: SkillSource) -> str:
    """Return the URL or the local path of the `marketplace.json` in a folder."""
    path = posixpath.normpath(posixpath.join(folder.item.path, MARKETPLACE_FILE))
    if isinstance(folder.address, Publication):
        return folder.address.with_path(path).url
    return folder.location._replace(path=path, view="raw").url if folder.location else path


def folder_of_marketplace(path: str) -> str:
    """Return the folder whose `marketplace.json` has this path."""
    return path.removesuffix(MARKETPLACE_FILE).rstrip("/")


def folders_up_from(path: str) -> Iterator[str]:
    """Yield a folder and those above it. A local search ends at the folder where the path starts."""
    yield path
    while posixpath.basename(path) not in ("", ".", ".."):
        yield (path := posixpath.dirname(path))


def _identity(plugin: PublishedPlugin) -> object:
    """Return a value that is equal for entries that give the same files."""
    place = plugin.listing.get("source") if plugin.folder is None else plugin.folder
    return place, listed_parts(plugin.listing)


def _elsewhere(plugin: PublishedPlugin, at: Position | None) -> SkillSource:
    written = plugin.listing.get("source")
    fields: JsonObject = written if isinstance(written, dict) else {}
    kind = str(fields.get("source"))
    hint = "if it is in a git repository too, add that with --plugin; or leave it to Claude Code's `/plugin install`"
    if kind not in (*_GIT_KINDS, "archive"):
        reason = _REFUSALS.get(kind, f'has a source of the unknown kind "{kind}"')
        reason = reason if fields else "has a source that is no folder inside its marketplace"
        raise error("invalid-plugin", f'the plugin "{plugin.name}" cannot be locked: it {reason}', at, hint=hint)
    address, path = str(fields.get(_GIT_KINDS.get(kind, "url")) or ""), str(fields.get("path") or "").strip("/")
    version = str(fields.get("sha") or fields.get("ref") or "")
    try:
        if kind == "archive":
            return _archive_at(address, str(fields.get("sha256") or ""), at)
        source = parse_source(re.sub(r"^https://github\.com/", "", tidy_paste(address)), at, "plugin")
        if source.is_local or ".." in path.split("/"):
            raise error("invalid-source", "it leads out of its repository", hint=hint)
        source = source.at_path("" if (path := posixpath.normpath(path)) == "." else path)
        return parse_source(source.at_version(version).spelling, at, "plugin")
    except SendlockError as failure:
        message = f'the plugin "{plugin.name}" has a source that cannot be used: {failure.problems[0].message}'
        raise error("invalid-plugin", message, at, hint=hint) from None


def _archive_at(url: str, checksum: str, at: Position | None) -> SkillSource:
    written = Publication(url, "", checksum).url
    if not (url.startswith("https://") and publication_at(written)):
        raise error(
            "invalid-source", "its `url` must be https, and its `sha256` 64 hex digits", hint="correct the entry"
        )
    return parse_source(written, at, "plugin")
