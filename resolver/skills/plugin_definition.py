"""What a plugin is, from its own `plugin.json` and its marketplace's entry. No I/O is done."""

import json
import posixpath
from collections.abc import Callable, Collection, Iterator
from typing import Any, NamedTuple

from resolver.jsontext import parse_json
from resolver.manifest.frontmatter import MARKERS, is_valid_identity
from resolver.problems import Position, SendlockError, error
from resolver.skills.marketplace import PLUGIN_FILE, JsonObject, paths_below

PORTABLE_FILE = "plugin.json"
"""The manifest of the Agent Plugins format. Claude Code's own is `PLUGIN_FILE`."""
MANIFEST_FILES = (PLUGIN_FILE, PORTABLE_FILE)

_PORTABLE_SCHEMAS = "https://agent-plugins.org/schemas/"
_PORTABLE_SCHEMA = f"{_PORTABLE_SCHEMAS}1.0.0/plugin.schema.json"
_ABOUT = ("version", "description", "author", "homepage", "repository", "license", "keywords")
_COMPONENTS = (
    *("skills", "commands", "agents", "workflows", "outputStyles", "hooks", "mcpServers", "lspServers"),
    *("monitors", "themes", "channels"),
)
_SETTINGS = ("dependencies", "experimental", "userConfig", "settings")
_PROGRAMS = {"hooks": ("hooks", "hooks/hooks.json"), "MCP servers": ("mcpServers", ".mcp.json", "mcp.json")}
"""The parts of a plugin that run by themselves: the key that declares each, and then its usual files."""
_USUAL_PARTS = ("skills", "commands", "agents", "hooks", "output-styles", ".mcp.json", ".lsp.json", *MARKERS)


class PluginDependency(NamedTuple):
    name: str
    version: str
    marketplace: str
    """The name of the marketplace that lists it. Empty for the one that lists the plugin that needs it."""


class PluginDefinition(NamedTuple):
    manifest: JsonObject
    """The `plugin.json` that Claude Code is to read."""
    is_rewritten: bool
    """Whether the folder has no such file, or one that says something else."""
    skills: tuple[str, ...]
    """The folder of each skill, inside the plugin."""
    unlisted: tuple[str, ...]
    """The skills in `skills/` that belong to other plugins of the same folder."""
    dependencies: tuple[PluginDependency, ...]

    @property
    def name(self) -> str:
        return str(self.manifest["name"])

    @property
    def manifest_text(self) -> bytes:
        """The `plugin.json` to write, if it `is_rewritten`."""
        return json.dumps(self.manifest, indent=2).encode() + b"\n"

    def keeps(self, path: str) -> bool:
        """Whether a file of the plugin's folder is installed."""
        return not path.startswith(tuple(f"{folder}/" for folder in self.unlisted))


def listed_parts(listing: JsonObject) -> JsonObject:
    """Return what a marketplace's entry says about a plugin besides where it lies and what it is for."""
    return {key: listing[key] for key in (*_COMPONENTS, *_SETTINGS) if listing.get(key)}


def programs_of(manifest: JsonObject, paths: Collection[str], folder: str = "") -> list[str]:
    """Return `hooks` and `MCP servers`, as far as the plugin in `folder` has them."""
    return [
        part
        for part, (key, *files) in _PROGRAMS.items()
        if manifest.get(key) or any(posixpath.join(folder, file) in paths for file in files)
    ]


def define(
    paths: Collection[str], read: Callable[[str], bytes], listing: JsonObject, *, name: str, label: str
) -> PluginDefinition:
    """Define the plugin that has these files. It is called `name` if it declares none. Raises SendlockError."""
    own = strict_object(read(PLUGIN_FILE), f"{label}/{PLUGIN_FILE}") if PLUGIN_FILE in paths else None
    declared = own if own is not None else _portable(paths, read, label)
    if declared is None and not listing and not any(path.partition("/")[0] in _USUAL_PARTS for path in paths):
        message = f"{label} is not a plugin: it has no plugin.json, and no skills, commands, agents or hooks"
        raise error("invalid-plugin", message, hint="name the plugin's own folder")
    if listing.get("strict") is False and listed_parts(listing) and any(map((own or {}).get, _COMPONENTS)):
        message = f'both {label}/{PLUGIN_FILE} and its marketplace\'s entry define the plugin, but "strict" is false'
        raise error("invalid-plugin", message, hint="drop `#plugin=` from the source, to go by plugin.json alone")
    manifest = dict(declared if declared is not None else {key: listing[key] for key in _ABOUT if key in listing})
    manifest |= _merged_parts(listing, manifest, paths)
    if not is_valid_identity(str(manifest.setdefault("name", name))):
        message = f'the plugin {label} is named "{manifest["name"]}", which is not a usable name'
        raise error("invalid-name", message, hint="a plugin's name has letters, digits, `.`, `-` and `_`")
    dependencies = tuple(_dependency(each, label) for each in _as_list(manifest.get("dependencies")))
    if any(each.marketplace for each in dependencies):
        # Installed plugins lie side by side, where Claude Code knows no marketplace.
        manifest["dependencies"] = [
            {"name": each.name, "version": each.version} if each.version else each.name for each in dependencies
        ]
    usual, named = _skills_in("skills", paths), _named_skills(manifest, paths)
    if paths_below("", listing.get("source")) == [""] and named and "skills" in listing:
        unlisted = tuple(folder for folder in usual if folder not in named)
        return PluginDefinition(manifest, manifest != own, tuple(named), unlisted, dependencies)
    skills = [*dict.fromkeys([*usual, *named])] or ([""] if _is_skill("", paths) else [])
    return PluginDefinition(manifest, manifest != own, tuple(skills), (), dependencies)


def strict_object(data: bytes, file: str) -> JsonObject:
    """Return the object that a plugin's or a marketplace's file spells. Raises SendlockError."""
    hint = "have it corrected, or take a version in which it is whole"
    try:
        value = parse_json(data)
    except ValueError as failure:
        at = Position(file, failure.lineno if isinstance(failure, json.JSONDecodeError) else 0)
        raise error("invalid-plugin", f"it is not valid JSON: {failure}", at, hint=hint) from None
    if not isinstance(value, dict):
        raise error("invalid-plugin", "it is not a JSON object", Position(file), hint=hint)
    return value


def _portable(paths: Collection[str], read: Callable[[str], bytes], label: str) -> JsonObject | None:
    """Return what an Agent Plugins manifest says that Claude Code understands. None if the folder has none."""
    if PORTABLE_FILE not in paths:
        return None
    manifest = strict_object(read(PORTABLE_FILE), file := f"{label}/{PORTABLE_FILE}")
    if not str(schema := manifest.get("$schema")).startswith(_PORTABLE_SCHEMAS):
        return None
    if schema != _PORTABLE_SCHEMA or not isinstance(manifest.get("name"), str):
        message = "it has no name" if schema == _PORTABLE_SCHEMA else f"its $schema is {schema}"
        raise error("invalid-plugin", message, Position(file), hint="take a version in Agent Plugins 1.0.0")
    return {key: manifest[key] for key in ("name", *_ABOUT) if key in manifest}


def _merged_parts(listing: JsonObject, manifest: JsonObject, paths: Collection[str]) -> Iterator[tuple[str, Any]]:
    """Yield each key of the listing that adds to the manifest, with the value that has both."""
    for key, listed in listed_parts(listing).items():
        own = manifest.get(key)
        if not own and manifest.get("name") and key in ("commands", "agents"):
            # In a manifest these keys replace the usual folder, to which a listing only adds.
            given = paths_below("", listed)
            usual = (path for path in paths if posixpath.dirname(path) == key and path.endswith(".md"))
            own = [f"./{path}" for path in usual if key not in given and path not in given]
        if not own or own == listed:
            yield key, listed
        elif isinstance(own, dict) and isinstance(listed, dict) and key != "hooks":
            yield key, listed | own
        else:
            spelt = {json.dumps(each, sort_keys=True) for each in _as_list(own)}
            yield key, [*_as_list(own), *(e for e in _as_list(listed) if json.dumps(e, sort_keys=True) not in spelt)]


def _dependency(written: object, label: str) -> PluginDependency:
    fields: JsonObject = written if isinstance(written, dict) else {"name": written}
    name, version, marketplace = (fields.get(key) or "" for key in PluginDependency._fields)
    if not name or not all(isinstance(each, str) for each in (name, version, marketplace)):
        raise _odd_dependency(written, label)
    name, _, suffix = name.partition("@")
    if not is_valid_identity(name):
        raise _odd_dependency(written, label)
    return PluginDependency(name, version, marketplace or suffix)


def _odd_dependency(written: object, label: str) -> SendlockError:
    message = f"the dependency {json.dumps(written)} of {label} names no plugin"
    return error("invalid-plugin", message, hint='a dependency is a name, or {"name": NAME, "version": RANGE}')


def _named_skills(manifest: JsonObject, paths: Collection[str]) -> list[str]:
    folders = paths_below("", manifest.get("skills"))
    return [skill for each in folders for skill in ([each] if _is_skill(each, paths) else _skills_in(each, paths))]


def _skills_in(parent: str, paths: Collection[str]) -> list[str]:
    folders = {posixpath.dirname(path) for path in paths if posixpath.basename(path) in MARKERS}
    return sorted(folder for folder in folders if folder and posixpath.dirname(folder) == parent)


def _is_skill(folder: str, paths: Collection[str]) -> bool:
    return any(posixpath.join(folder, marker) in paths for marker in MARKERS)


def _as_list(value: object) -> list[Any]:
    return value if isinstance(value, list) else [value] if value else []
