"""The rules for a harness that decide what is fetched. Breaking one stops a lock."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache

from lockfiles.model import TREE_KINDS, Kind
from resolver.agents.harness import SCRIPTS, Block, Layer, Setting, SkillEntry
from resolver.manifest.allowlist import AllowList
from resolver.manifest.urls import is_url, last_segment, locate, split_pin
from resolver.problems import Position, Problem

NAME = r"[A-Za-z0-9_-]+"


def is_provider_file(value: str) -> bool:
    """Whether a `providers:` value is a path, and not the bare name of a provider that fullsend knows."""
    return "/" in value or value.endswith((".yaml", ".yml"))


def url_problem(written: str, kind: Kind, at: Position) -> Problem | None:
    """Return an error if `written` is not a usable pinned URL for a resource of this kind."""
    fault = _url_fault(written, kind)
    return fault._replace(message=f"{at.field} {fault.message}", at=at) if fault else None


@lru_cache(maxsize=1 << 14)
def _url_fault(written: str, kind: Kind) -> Problem | None:
    """Return the problem without its position, and without the name of the field that starts its message."""
    if not written.startswith("https://"):
        return Problem("invalid-url", "URL scheme must be https", hint="write https:// in lower case")
    if not is_url(written):
        # The text is not repeated, since its user part may be a token.
        return Problem("invalid-url", "is not a valid URL", hint="remove any user@ part, and check each % escape")
    url, pin = split_pin(written)
    location = locate(url.partition("#")[0])
    if kind in TREE_KINDS:
        if location is None:
            message = f"URL {url} is not a folder on a supported forge"
            return Problem(
                "invalid-url", message, hint="write https://github.com/OWNER/REPO/tree/COMMIT/PATH, or GitLab's form"
            )
        if location.view != "tree":
            folder = location._replace(view="tree", path=location.path.removesuffix("/SKILL.md"))
            message = f"URL must use /tree/, not the {location.view} form: {url}"
            return Problem("invalid-url", message, hint=f"write {folder.url}")
        if not location.path:
            return Problem("invalid-url", "URL must name a folder, not the repo root", hint="append the folder's path")
    if not pin:
        url, _, fragment = written.partition("#")
        digits = re.fullmatch(r"sha256=([0-9a-fA-F]+)", fragment)
        count = f": it has {len(digits[1])} hex digits, and 64 are needed" if digits else ""
        hint = f"`sendlock pin` adds missing pins, and `sendlock hash {url}` prints this one"
        return Problem("missing-pin", f"URL must include #sha256=... integrity hash{count}", hint=hint)
    return None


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


def check_overrides(entry: SkillEntry) -> Iterator[Problem]:
    for key, value in (entry.overrides or {}).items():
        hint = "name one file, by its path from the skill's root"
        if not key or "\0" in key or "\\" in key:
            fault = "must not be empty, or contain NUL or a backslash"
        elif key.startswith("/"):
            fault = "must be relative (no leading /)"
        elif ".." in key.split("/"):
            fault = "must not contain path traversal segments"
        elif posixpath.normpath(key) != key or key == ".":
            fault, hint = f'must be in clean form ("{posixpath.normpath(key)}")', "use the form shown"
        elif "://" not in value.value and re.search(r"[\0?#]|(^|/)\.\.(/|$)", value.value):
            fault, hint = (
                f'has the value "{value.value}", which must not contain `..`, `?` or `#`',
                "name a file of yours",
            )
        else:
            continue
        yield Problem("invalid-override", f'override file path "{key}" {fault}', value.at, hint)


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
