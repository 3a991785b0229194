"""Claude Code's `marketplace.json` and `plugin.json`: which plugins a repository holds, and where their parts lie.

Nothing here raises. A file or field that cannot be read declares nothing, and the usual folders then apply.
"""

import posixpath
from collections.abc import Mapping
from functools import cache
from typing import Any, NamedTuple

from resolver.jsontext import parse_json

MARKETPLACE_FILE = ".claude-plugin/marketplace.json"
PLUGIN_FILE = ".claude-plugin/plugin.json"

type JsonObject = Mapping[str, Any]


class PublishedPlugin(NamedTuple):
    name: str
    folder: str | None
    """The plugin's path in the repository. None if it lies elsewhere; `listing["source"]` then says where."""
    listing: JsonObject
    """The marketplace's entry for the plugin. Empty if no marketplace lists it."""
    manifest: JsonObject
    """The plugin's own `plugin.json`. Empty if it has none."""

    def paths(self, key: str) -> list[str]:
        """Return the paths in the repository that the listing and the manifest give for `key`, such as `skills`."""
        if self.folder is None:
            return []
        return [*paths_below(self.folder, self.listing.get(key)), *paths_below(self.folder, self.manifest.get(key))]


def plugins_in(root: str, files: Mapping[str, bytes]) -> list[PublishedPlugin]:
    """Return the plugins that the marketplace in the folder `root` lists, then the folder itself if it is a plugin.

    `files` holds the marketplace's file and the plugins' files, by path in the repository.
    """

    @cache
    def read(folder: str | None, name: str) -> JsonObject:
        return {} if folder is None else json_object(files.get(posixpath.join(folder, name), b""))

    marketplace, plugins = read(root, MARKETPLACE_FILE), []
    listings = marketplace.get("plugins")
    for listing in map(_as_object, listings if isinstance(listings, list) else ()):
        if listing:
            folder = _folder_of(listing, root, _as_object(marketplace.get("metadata")).get("pluginRoot"), files)
            plugins.append(PublishedPlugin(str(listing.get("name", "")), folder, listing, read(folder, PLUGIN_FILE)))
    if (own := read(root, PLUGIN_FILE)) and all(plugin.folder != root for plugin in plugins):
        plugins.append(PublishedPlugin(str(own.get("name", "")), root, {}, own))
    return plugins


def _folder_of(listing: JsonObject, root: str, plugin_root: object, files: Mapping[str, bytes]) -> str | None:
    source = listing.get("source", ".")
    if not isinstance(source, str):
        return None
    plain = paths_below(root, source)
    nested = [path for parent in paths_below(root, plugin_root) for path in paths_below(parent, source)]
    # `pluginRoot` is meant for bare names, but some marketplaces rely on it for paths too.
    is_bare = "/" not in source and source != "."
    is_nested = is_bare or any(posixpath.join(path, PLUGIN_FILE) in files for path in nested)
    return next(iter(nested + plain if is_nested else plain), None)


def paths_below(folder: str, written: object) -> list[str]:
    """Join a path, or a list of paths, to `folder`. Whatever is not text, or leads out of the folder, is dropped."""
    texts = (each for each in (written if isinstance(written, list) else [written]) if isinstance(each, str))
    inside = (path for path in map(posixpath.normpath, texts) if path.partition("/")[0] not in ("", ".."))
    return [folder if path == "." else posixpath.join(folder, path) for path in inside]


def json_object(data: bytes) -> JsonObject:
    """Return the object that `data` spells, or an empty one."""
    try:
        return _as_object(parse_json(data))
    except ValueError:
        return {}


def _as_object(value: object) -> JsonObject:
    return value if isinstance(value, dict) else {}
