"""Findings about the files that a harness names, other than its skills."""

import os
import posixpath
from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase

from resolver.agents.harness import Plugin
from resolver.agents.resolve import Agent
from resolver.confinement import is_remote
from resolver.graph.expectations import CLAUDE_MARKERS, PLUGIN_INDEXES, check_definition
from resolver.manifest.urls import last_segment
from resolver.outputs.agent_files import Named, read_named
from resolver.outputs.file_trees import File
from resolver.outputs.hidden_text import check_file, check_files
from resolver.problems import Position, Problem, Problems, SendlockError
from resolver.skills.marketplace import json_object
from resolver.yamltext.fields import Field

_PACKAGE_FOLDERS = ("extensions", "prompts", "skills", "themes")
_RESERVED_EXTENSIONS = ("fullsend-hooks", "fullsend-agent", "fullsend-edit-repair", "anthropic-vertex", "xai-vertex")


def check_named(agent: Agent, named: Named, plugin: Plugin | None) -> Problems:
    """Check one file or folder that the harness names. If it is a plugin, `plugin` is its entry."""
    problems, path, at = Problems(), named.setting.value, named.setting.at
    if warning := named.left_to_workflow(agent):
        return Problems([warning])
    with problems:
        if named.role == "host_file" and os.path.isabs(path) and (is_remote() or os.path.exists(path)):
            return problems  # A file of this machine may be a secret, so it is not read.
        content = read_named(agent, named)
        if isinstance(content, File):
            problems += check_file(content)
            if named.role == "policy":
                problems += _check_policy(content, at)
            elif named.role in ("profile", "provider"):
                if not named.url and agent.workspace.real(path) is None:
                    message = f'"{path}" resolves outside fullsend directory'
                    problems.append(Problem("outside-directory", message, at, "move the file into .fullsend"))
                check_definition(content.data, content.label, is_provider=named.role == "provider")
        elif content is not None:
            problems += check_files(content)
            if plugin and (fault := _plugin_fault(plugin, content)):
                what, hint = fault
                problems.append(Problem("invalid-plugin", f'plugin "{last_segment(path)}" {what}', at, hint))
    return problems


def _check_policy(policy: File, at: Position) -> Iterator[Problem]:
    try:
        root = Field.parse(policy.data, policy.label)
    except SendlockError as failure:
        # This is only a warning, since fullsend's lint leaves a malformed policy to the sandbox.
        yield failure.problems[0]._replace(severity="warning")
        return
    if not root or (root.is_mapping and not root.mapping(repeats=True)):
        message = f"the policy {policy.label} declares no fields"
        yield Problem("empty-policy", message, at, "write at least `version: 1`")


def _plugin_fault(plugin: Plugin, files: Mapping[str, File]) -> tuple[str, str] | None:
    """Return why the plugin would not load and a hint, or None if it would."""
    if any(marker in files for marker in CLAUDE_MARKERS):
        is_misused = plugin.env or plugin.pi_args is not None
        return ("is a Claude plugin, which takes no env or pi", "remove them") if is_misused else None
    package = json_object(files.get("package.json", File(b"")).data)
    if isinstance(package.get("pi"), dict):
        listed = package["pi"].get("extensions")
        if not any(_selects(entry, files) for entry in (listed if isinstance(listed, list) else ())):
            return "has a pi.extensions that selects nothing in its folder", "list its entry file in package.json"
    elif not any(index in files for index in PLUGIN_INDEXES) and not _selects(package.get("main"), files):
        return "is neither a Claude plugin nor a pi extension", "add plugin.json, or an index.js or index.ts"
    elif folder := next((top for path in files if (top := path.partition("/")[0]) in _PACKAGE_FOLDERS), None):
        hint = "list the entry file in package.json's pi.extensions"
        return f'holds "{folder}", which makes pi pass over its index', hint
    if last_segment(plugin.path.value) in _RESERVED_EXTENSIONS:
        return "has the name of one of fullsend's own extensions", "rename its folder"
    return None


def _selects(entry: object, files: Mapping[str, File]) -> bool:
    if not isinstance(entry, str) or not entry:
        return False
    pattern = posixpath.normpath(entry).replace("**/", "*")
    return any(pattern == "." or fnmatchcase(path, pattern) or path.startswith(f"{pattern}/") for path in files)
