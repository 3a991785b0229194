"""The facts of a skill's folder and of a plugin's. `on_host` is false for one that runs in an agent's sandbox."""

import posixpath
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from typing import Any

from resolver.access.documents import Reader, as_list, read_document, settings, without
from resolver.access.facts import Fact, Topic, held_by
from resolver.access.hooks import hook_facts, server_facts
from resolver.access.markdown import prompt_facts
from resolver.access.scripts import is_script, is_test, script_fact, used_by
from resolver.manifest.frontmatter import MARKERS
from resolver.outputs.file_trees import File

_MANIFESTS = (".claude-plugin/plugin.json", "plugin.json")
_DESCRIPTIVE = (
    *("$schema", "name", "displayName", "description", "version", "author", "homepage", "repository", "license"),
    *("keywords", "category", "tags", "skills", "outputStyles"),
)
_READERS: dict[str, Reader] = {
    "hooks": hook_facts,
    "mcpServers": partial(server_facts, key="mcpServers"),
    "lspServers": partial(server_facts, key="lspServers"),
}
_DEFAULT_FILES: dict[str, Reader] = {
    "hooks/hooks.json": _READERS["hooks"],
    ".mcp.json": _READERS["mcpServers"],
    "mcp.json": _READERS["mcpServers"],
    ".lsp.json": _READERS["lspServers"],
    "monitors/monitors.json": partial(settings, "monitors"),
    "settings.json": partial(settings, "settings.json"),
    "package.json": lambda package: settings(
        "package.json", without(package, _DESCRIPTIVE) if isinstance(package, dict) else package
    ),
}
_STARTS_PROGRAMS = (Topic.HOOK, Topic.MCP_SERVER, Topic.LSP_SERVER, Topic.COMMAND)


def skill_facts(files: Mapping[str, File], *, on_host: bool) -> list[Fact]:
    # Claude Code loads a skill's folder as a plugin if it has a plugin's manifest.
    if _MANIFESTS[0] in files:
        return plugin_facts(files, on_host=on_host)
    return _with_scripts([*_prompts(files)], files, on_host=on_host)


def plugin_facts(files: Mapping[str, File], *, on_host: bool) -> list[Fact]:
    """Return the facts of a plugin, given its files by their paths inside it."""
    facts = [*_prompts(files), *_components("commands", "commands", files), *_components("agents", "agents", files)]
    readers = _DEFAULT_FILES | dict.fromkeys(_MANIFESTS, partial(_manifest_facts, files=files))
    facts += (
        fact for path, read in readers.items() if path in files for fact in read_document(path, files[path], read)
    )
    return _with_scripts(facts, files, on_host=on_host, is_plugin=True)


def _prompts(files: Mapping[str, File]) -> Iterator[Fact]:
    """Yield the facts of each SKILL.md, at any depth, and of the personas in `sub-agents/`."""
    for path, file in files.items():
        folder, name = posixpath.split(path)
        if name in MARKERS:
            facts = prompt_facts(file, is_agent=False)
            yield from held_by(folder, facts) if folder else facts
        elif posixpath.basename(folder) == "sub-agents" and name.endswith(".md"):
            yield from held_by(path.removeprefix("sub-agents/").removesuffix(".md"), prompt_facts(file, is_agent=True))


def _components(key: str, place: str, files: Mapping[str, File]) -> Iterator[Fact]:
    """Yield the facts of the plugin's `commands` or `agents` at `place`, which is a file or a folder."""
    for path, file in files.items():
        if path.endswith(".md") and (place in (".", path) or path.startswith(f"{place}/")):
            yield from held_by(path.removesuffix(".md"), prompt_facts(file, is_agent=key == "agents"))


def _manifest_facts(manifest: Any, files: Mapping[str, File]) -> Iterator[Fact]:
    if not isinstance(manifest, dict):
        yield from settings("plugin.json", manifest)
        return
    for key, value in without(manifest, _DESCRIPTIVE).items():
        if key not in ("commands", "agents", *_READERS):
            yield from settings(key, value)
            continue
        for item in as_list(value):
            path = posixpath.normpath(item) if isinstance(item, str) else ""
            if key not in _READERS:
                yield from _components(key, path, files) if path else settings(key, item)
            elif path in files:
                yield from read_document(path, files[path], _READERS[key])
            else:
                yield from _READERS[key](item)


def _with_scripts(
    facts: list[Fact], files: Mapping[str, File], *, on_host: bool, is_plugin: bool = False
) -> list[Fact]:
    """Add the folder's scripts. In a sandbox, one that only the agent can start gives it nothing new."""
    if on_host:
        return [*facts, *_scripts(Topic.HOST_SCRIPT, files)]
    if is_plugin or any(fact.topic in _STARTS_PROGRAMS for fact in facts):
        return [*facts, *_scripts(Topic.SANDBOX_SCRIPT, files)]
    return facts


def _scripts(topic: Topic, files: Mapping[str, File]) -> Iterable[Fact]:
    """Return a fact for each script. A test counts only if another script, a prompt or a manifest names it."""
    scripts = {path: file for path, file in files.items() if is_script(path, file)}
    users = [path for path in files if not is_test(path) and (path in scripts or path.endswith((".md", ".json")))]
    used = used_by(users, files) if any(map(is_test, scripts)) else users
    return (script_fact(topic, path, scripts[path]) for path in used if path in scripts)
