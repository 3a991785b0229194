"""Findings about what a harness says, as opposed to the files that it names."""

import re
from collections.abc import Iterable, Iterator

from resolver.checks.findings import warning
from resolver.checks.hidden_text import check_setting
from resolver.checks.variables import check_deprecated_variables, check_variables
from resolver.manifest.conditions import check_condition, check_trigger
from resolver.manifest.fields import UnknownKey
from resolver.manifest.harness import CONDITIONAL_KEYS, OVERLAY_KEYS, Block, Layer
from resolver.manifest.urls import is_url
from resolver.manifest.workspace import Workspace
from resolver.outputs.older import is_older_setup
from resolver.problems import Position, Problem, likeliest


def check_layer(layer: Layer) -> Iterator[Problem]:
    """Check one harness file as it is written, including the blocks that do not apply."""
    yield from check_keys(layer.unknown)
    yield from filter(None, (check_condition(overlay.when) for overlay in layer.overlays))
    if layer.forge:
        at = min(block.at for block in layer.forge.values())
        hint = 'turn each block into an overlay with `when: runtime.forge == "NAME"`'
        yield warning("deprecated", "forge is deprecated; use overlays", at, hint)
    for block in layer.blocks():
        yield from check_deprecated_variables(block)


def check_composed(harness: Block, own: Layer, workspace: Workspace) -> Iterator[Problem]:
    values, maps = harness.values, harness.maps
    if "policy" not in values:
        yield _no_policy(own, workspace)
    if (trigger := values.get("trigger")) and (problem := check_trigger(trigger.value, trigger.at)):
        yield problem
    command = values.get("validation_loop.preflight_check")
    if command and re.fullmatch(r"[./]?[\w./-]+\.(sh|py|rb|js)", command.value.strip(), re.ASCII):
        message = f'"{command.value}" looks like a script path, but this is a shell command, and no file is fetched'
        yield Problem("preflight-path", message, command.at, "write the command itself, such as `command -v jq`")
    if old := maps.get("runner_env"):
        how = " and env.runner takes precedence" if maps.get("env.runner") else "; use env.runner instead"
        for at in {setting.at.file: setting.at for setting in reversed(list(old.values()))}.values():
            yield warning("deprecated", f"runner_env is deprecated{how}", at, "move the variables to env.runner")
    yield from _check_env_files(harness)
    yield from check_variables(harness)
    fetches = own.own.get("allow_runtime_fetch")
    folders = (*(entry.source for entry in harness.skills), *(plugin.path for plugin in harness.plugins))
    if own.allowed and not (fetches and fetches.value) and not any(is_url(folder.value) for folder in folders):
        message = "allowed_remote_resources is declared without allow_runtime_fetch: true"
        yield warning("unused-allow-list", message, own.allowed[0].at, "remove it: the list in config.yaml is enough")
    for setting in (*values.values(), *(setting for keys in maps.values() for setting in keys.values())):
        yield from check_setting(setting)


def _no_policy(own: Layer, workspace: Workspace) -> Problem:
    at, hint = Position(own.file, 1, "policy"), "set policy: here or in a base"
    if is_older_setup(workspace):
        return warning("no-policy", "policy field is required by current fullsend; older ones run without", at, hint)
    return Problem("no-policy", "policy field is required", at, hint)


def _check_env_files(harness: Block) -> Iterator[Problem]:
    file = next((file for file in harness.host_files if file.expand and ".env.d/" in file.dest.value), None)
    if file and harness.maps.get("env.sandbox"):
        message = f"env.sandbox coexists with host_files entry {file.src.value} (dest: {file.dest.value})"
        yield warning("env-overlap", message, file.src.at, "move the file's variables to env.sandbox")


def check_keys(keys: Iterable[UnknownKey], *, only_misspelt: bool = False) -> Iterator[Problem]:
    """Warn of unknown keys, except those that start with `x-`, `_` or a dot, which usually hold YAML anchors."""
    for unknown in keys:
        likely = likeliest(unknown.key, unknown.known, 0.75)
        if unknown.is_for_anchors or (only_misspelt and not likely):
            continue
        if likely:
            hint = f'did you mean "{likely}"?'
        elif unknown.known in (CONDITIONAL_KEYS, OVERLAY_KEYS):
            hint = f"a conditional block takes only {', '.join(unknown.known)}"
        else:
            hint = "remove it, or correct its indentation"
        yield warning("unknown-key", f'unknown key "{unknown.key}" is ignored', unknown.at, hint)
