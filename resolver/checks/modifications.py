"""What a project changes about a default agent, and what fullsend's table of extension points says of each change."""

import os
import re
from collections.abc import Iterator, Sequence
from typing import Any, Literal, NamedTuple

from resolver.files import shown
from resolver.graph.inherited import inherited_use
from resolver.manifest.config import SETTINGS, Config
from resolver.manifest.harness import FILE_FIELDS, Block, Layer, Setting
from resolver.manifest.urls import is_url, split_pin
from resolver.manifest.workspace import Workspace
from resolver.outputs.reading import checkout_of
from resolver.problems import Position

Effect = Literal["configured", "custom", "undetermined"]

_EXTENSION_POINTS: dict[str, tuple[Effect, str]] = {
    "agent": ("custom", "replaces the system prompt"),
    "pre_script": ("custom", "replaces the pre-script"),
    "post_script": ("custom", "replaces the post-script"),
    "slug": ("custom", "replaces the app identity"),
    "validation_loop": ("custom", "changes the validation loop"),
    "policy": ("configured", "changes the sandbox policy"),
    "env": ("configured", "sets an environment variable"),
    "runner_env": ("configured", "sets an environment variable"),
}


class Modification(NamedTuple):
    field: str
    effect: Effect
    reason: str
    at: Position


def harness_changes(ours: Sequence[Layer], default: Sequence[Layer]) -> Iterator[Modification]:
    """Yield what `ours` change in `default`, on any platform or overlay. Both start with their strongest layer."""
    theirs = [block for layer in default for block in layer.blocks()]
    their_values = list(map(_values, theirs))
    settled: set[str] = set()
    for layer in ours:
        for block in layer.blocks():
            for field, setting in _values(block).items():
                inherited = [values[field] for values in their_values if field in values]
                if field not in settled and not _restates(field, setting, inherited):
                    yield _modification(field, setting, inherited)
            yield from _additions(block, theirs)
        settled.update(_values(layer.top))
    if ours and (switch := ours[0].own.get("allow_runtime_fetch")) and switch.value:
        yield _undetermined("allow_runtime_fetch", switch.at)


def config_changes(config: Config, name: str) -> Iterator[Modification]:
    if entry := config.current().get(name.lower()):
        yield from (_undetermined(key, entry.fields[key].at) for key in SETTINGS if key in entry.fields)
        if entry.subagents:
            yield _undetermined("subagents", entry.at)


def repository_changes(workspace: Workspace) -> Iterator[Modification]:
    """Yield the repository's instructions and skills, which every agent gets with no change to its harness."""
    root = checkout_of(workspace.folder)
    for home, name, reason in (
        (root, "AGENTS.md", "adds project instructions"),
        (workspace.folder, "AGENTS.md", "adds project instructions"),
        (root, ".agents/skills", "adds repository skills"),
        (workspace.folder, "customized/skills", "overrides built-in skills"),
    ):
        path = os.path.join(home, name)
        if os.path.isfile(path) or (os.path.isdir(path) and any(entry[0] != "." for entry in os.listdir(path))):
            yield Modification(name, "configured", reason, Position(shown(path)))


def _values(block: Block) -> dict[str, Setting[Any]]:
    variables = {f"{name}.{key}": setting for name, keys in block.maps.items() for key, setting in keys.items()}
    return {field: setting for field, setting in block.values.items() if field != "validation_loop"} | variables


def _restates(field: str, setting: Setting[Any], inherited: Sequence[Setting[Any]]) -> bool:
    return bool(inherited) and all(_meaning(field, other) == _meaning(field, setting) for other in inherited)


def _meaning(field: str, setting: Setting[Any]) -> object:
    """Return the value to compare across layers. A path is resolved, as it names another file in each layer."""
    if field in FILE_FIELDS and is_url(setting.value):
        return split_pin(setting.value)[0]
    return inherited_use(setting, "file").url if field in FILE_FIELDS else setting.value


def _modification(field: str, setting: Setting[Any], inherited: Sequence[Setting[Any]]) -> Modification:
    if known := _EXTENSION_POINTS.get(field.partition(".")[0]):
        effect, reason = known
    elif field != "image":
        return _undetermined(field, setting.at)
    elif _repository(setting.value) in (_repository(other.value) for other in inherited):
        effect, reason = "configured", "takes another version of the default image"
    else:
        effect, reason = "undetermined", "keeps the agent a default only if it is built on the default image"
    return Modification(field, effect, reason, setting.at)


def _undetermined(field: str, at: Position) -> Modification:
    return Modification(field, "undetermined", "is not among the documented extension points, nor ruled out", at)


def _repository(image: str) -> str:
    return re.sub(r"(:[^/@]*)?(@.*)?$", "", image, count=1)


def _additions(block: Block, theirs: Sequence[Block]) -> Iterator[Modification]:
    for entry in block.skills:
        reason = "overrides files of a skill" if entry.overrides else "adds or replaces a skill"
        yield Modification("skills", "configured", reason, entry.source.at)
    yield from (Modification("plugins", "configured", "adds a plugin", plugin.path.at) for plugin in block.plugins)
    taken = {file.dest.value for other in theirs for file in other.host_files}
    for file in block.host_files:
        if file.dest.value in taken:
            yield Modification("host_files", "undetermined", "replaces one of the default's host files", file.dest.at)
        else:
            yield Modification("host_files", "configured", "adds a host file", file.src.at)
    servers = [server.script for server in block.api_servers]
    for field, items in (
        ("providers", block.providers),
        ("openshell.profiles", block.profiles),
        ("api_servers", servers),
    ):
        yield from (_undetermined(field, item.at) for item in items)
