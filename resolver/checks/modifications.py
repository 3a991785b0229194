"""What a project changes about a default agent, and what fullsend's table of extension points says of each change."""

import os
import re
from collections.abc import Iterator, Sequence
from typing import Any, Literal, NamedTuple

from resolver.files import shown
from resolver.graph.inherited import inherited_use
from resolver.manifest.config import SETTINGS, Config
from resolver.manifest.harness import SCRIPTS, Block, Layer, Setting
from resolver.manifest.urls import is_url, split_pin
from resolver.manifest.workspace import Workspace
from resolver.outputs.reading import checkout_of
from resolver.problems import Position

Effect = Literal["configured", "custom", "undetermined"]

_UNSETTLED: tuple[Effect, str] = "undetermined", "is not among the documented extension points, nor ruled out"
_TABLE: dict[str, tuple[Effect, str]] = {
    "agent": ("custom", "replaces the system prompt"),
    "pre_script": ("custom", "replaces the pre-script"),
    "post_script": ("custom", "replaces the post-script"),
    "slug": ("custom", "replaces the app identity"),
    "validation_loop": ("custom", "changes the validation loop"),
    "policy": ("configured", "changes the sandbox policy"),
    "env": ("configured", "sets an environment variable"),
    "runner_env": ("configured", "sets an environment variable"),
}
_PATHS = ("agent", "policy", *SCRIPTS, "validation_loop.schema")


class Modification(NamedTuple):
    field: str
    effect: Effect
    reason: str
    at: Position


def harness_changes(ours: Sequence[Layer], default: Sequence[Layer]) -> Iterator[Modification]:
    """Both start with their strongest layer. A change counts on whichever platform or overlay it applies."""
    theirs = [block for layer in default for block in layer.blocks()]
    their_values = list(map(_values, theirs))
    settled: set[str] = set()
    for layer in ours:
        for block in layer.blocks():
            for field, setting in _values(block).items():
                inherited = [values[field] for values in their_values if field in values]
                if field not in settled and not _restates(field, setting, inherited):
                    yield Modification(field, *_verdict(field, setting, inherited), setting.at)
            yield from _additions(block, theirs)
        settled.update(_values(layer.top))
    if ours and (switch := ours[0].own.get("allow_runtime_fetch")) and switch.value:
        yield Modification("allow_runtime_fetch", *_UNSETTLED, switch.at)


def config_changes(config: Config, name: str) -> Iterator[Modification]:
    if entry := config.current().get(name.lower()):
        yield from (Modification(key, *_UNSETTLED, entry.fields[key].at) for key in SETTINGS if key in entry.fields)
        if entry.subagents:
            yield Modification("subagents", *_UNSETTLED, entry.at)


def repository_changes(workspace: Workspace) -> Iterator[Modification]:
    """What every agent of the project picks up, with no change to its harness."""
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
    """One path names different files in different layers."""
    if field in _PATHS and is_url(setting.value):
        return split_pin(setting.value)[0]
    return inherited_use(setting, "file").url if field in _PATHS else setting.value


def _verdict(field: str, setting: Setting[Any], inherited: Sequence[Setting[Any]]) -> tuple[Effect, str]:
    if field != "image":
        return _TABLE.get(field.partition(".")[0], _UNSETTLED)
    if _repository(setting.value) in (_repository(other.value) for other in inherited):
        return "configured", "takes another version of the default image"
    return "undetermined", "keeps the agent a default only if it is built on the default image"


def _repository(image: str) -> str:
    return re.sub(r"(:[^/@]*)?(@.*)?$", "", image, count=1)


def _additions(block: Block, theirs: Sequence[Block]) -> Iterator[Modification]:
    for source, overrides in block.skills:
        reason = "overrides files of a skill" if overrides else "adds or replaces a skill"
        yield Modification("skills", "configured", reason, source.at)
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
        yield from (Modification(field, *_UNSETTLED, item.at) for item in items)
