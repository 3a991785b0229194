"""The rules for a harness that decide what is fetched. Breaking one stops a lock."""

import posixpath
import re
from collections.abc import Iterator, Sequence

from lockfiles.model import Kind
from resolver.agents.harness import SCRIPTS, Block, Layer
from resolver.manifest.allowlist import AllowList
from resolver.manifest.entries import Setting, check_overrides
from resolver.manifest.urls import is_url, last_segment, url_problem
from resolver.problems import Position, Problem

NAME = r"[A-Za-z0-9_-]+"


def is_provider_file(value: str) -> bool:
    """Whether a `providers:` value is a path, and not the bare name of a provider that fullsend knows."""
    return "/" in value or value.endswith((".yaml", ".yml"))


def check_required(harness: Block, own: Layer) -> Iterator[Problem]:
    for field in ("agent", "role"):
        if field not in harness.values:
            hint = f"set {field}: here or in a base"
            yield Problem("invalid-harness", f"{field} field is required", Position(own.file, 1, field), hint)
    if (loop := harness.values.get("validation_loop")) and "validation_loop.script" not in harness.values:
        yield Problem(
            "invalid-harness", "validation_loop.script is required", loop.at, "name the script that validates"
        )


def check_references(block: Block) -> Iterator[Problem]:
    """Check a block's pins, local-only fields, paths and override keys."""
    values = block.values
    either: list[tuple[Setting[str], Kind]] = [
        (values[field], "file") for field in ("agent", "policy") if field in values
    ]
    either += [(setting, "file") for setting in block.profiles + block.providers]
    either += [(plugin.path, "plugin") for plugin in block.plugins]
    for entry in block.skills:
        either.append((entry.source, "skill"))
        either += [(value, "file") for value in (entry.overrides or {}).values() if value.value]
        yield from check_overrides(entry)
    for setting, kind in either:
        problem = url_problem(setting.value, kind, setting.at) if "://" in setting.value else _path_problem(setting)
        if problem:
            yield problem
    local = [values[field] for field in (*SCRIPTS, "validation_loop.schema", "agent_input") if field in values]
    local += [file.src for file in block.host_files] + [
        server.script for server in block.api_servers if server.script.value
    ]
    for setting in local:
        if is_url(setting.value):
            hint = "copy the file into .fullsend, or inherit it from a remote base"
            yield Problem("local-only", f"{setting.at.field} must be a local path, not a URL", setting.at, hint)
        elif "${" not in setting.value and (problem := _path_problem(setting)):
            yield problem
    for plugin in block.plugins:
        if is_url(plugin.path.value) and not re.fullmatch(NAME, name := last_segment(plugin.path.value)):
            hint = "a plugin's folder is named with letters, digits, `-` and `_`"
            yield Problem(
                "invalid-plugin", f'the plugin name "{name}" contains invalid characters', plugin.path.at, hint
            )


def _path_problem(setting: Setting[str]) -> Problem | None:
    if not setting.value or "\0" in setting.value:
        return Problem(
            "invalid-harness", f"{setting.at.field} is required, as a path without NUL", setting.at, "name a path"
        )
    if not setting.origin.root and posixpath.normpath(setting.value).partition("/")[0] in (".", ".."):
        message = f'"{setting.value}" resolves outside fullsend directory'
        return Problem("outside-directory", message, setting.at, "paths start at .fullsend and must stay below it")
    return None


def check_allow_lists(
    own: Sequence[Setting[str]], config: Sequence[Setting[str]], allowed: AllowList
) -> Iterator[Problem]:
    """Check both allow-lists, as fullsend does once a harness has a pinned URL. A harness cannot widen the config's."""
    for entry in (*config, *own):
        if not is_url(entry.value) or not entry.value.endswith("/") or "%25" in entry.value:
            message = f'"{entry.value}" must be an https URL that ends in `/` and has no %25'
            lacks_slash = is_url(entry.value) and "%25" not in entry.value
            hint = f"write {entry.value}/" if lacks_slash else "write a prefix such as https://github.com/OWNER/"
            yield Problem("invalid-allow-list", message, entry.at, hint)
        elif not allowed.allows(entry.value):
            hint = "add it to allowed_remote_resources in config.yaml, or remove it here"
            yield Problem("not-allowed", f'"{entry.value}" is not covered by the org allowlist', entry.at, hint)
