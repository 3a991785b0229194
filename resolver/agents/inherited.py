"""The files that a remote harness names by relative path, in the order in which fullsend locks them."""

import posixpath
from collections.abc import Iterator
from functools import lru_cache

from lockfiles.model import Kind
from resolver.agents.harness import SCRIPTS, Block, Layer
from resolver.agents.rules import is_provider_file
from resolver.graph.wants import Role, Use, Want, kind_of
from resolver.manifest.entries import Setting
from resolver.manifest.urls import RAW_HOST, host_of, is_url, split_pin
from resolver.problems import Problem

_TOP_LEVEL_FIRST = (*SCRIPTS, "validation_loop.schema")
_CONDITIONAL_FIRST = ("pre_script", "post_script", "policy", "validation_loop.script", "validation_loop.schema")


def inherited_uses(layer: Layer, forge: str) -> list[Use]:
    """Return a use for each relative path in the layer, even if a child replaces it or its overlay will not match."""
    blocks = [layer.top, *([layer.forge[forge].value] if forge in layer.forge else [])]
    blocks += [overlay.block for overlay in layer.overlays]
    by_block = [list(_groups(block, is_top=block is layer.top)) for block in blocks]
    return [
        inherited_use(setting, kind_of(role), role, is_conditional=block is not layer.top)
        for groups in zip(*by_block, strict=True)
        for block, group in zip(blocks, groups, strict=True)
        for setting, role in group
        if setting.value and not is_url(setting.value)
    ]


def _groups(block: Block, *, is_top: bool) -> Iterator[list[tuple[Setting[str], Role]]]:
    def named(*fields: str) -> list[tuple[Setting[str], Role]]:
        return [
            (block.values[field], "script" if field in SCRIPTS else "other")
            for field in fields
            if field in block.values
        ]

    yield named(*(_TOP_LEVEL_FIRST if is_top else _CONDITIONAL_FIRST))
    second = named("agent", "policy") if is_top else []
    for entry in block.skills:
        second.append((entry.source, "skill"))
        second += [(value, "override") for value in (entry.overrides or {}).values()]
    yield second
    yield [(file.src, "other") for file in block.host_files if "${" not in file.src.value]
    yield [(profile, "profile") for profile in block.profiles]
    yield [(provider, "provider") for provider in block.providers if is_provider_file(provider.value)]
    yield [(plugin.path, "plugin") for plugin in block.plugins]


@lru_cache(maxsize=1 << 12)
def inherited_use(setting: Setting[str], kind: Kind, role: Role = "other", *, is_conditional: bool = False) -> Use:
    """Return the use for a relative path in a remote layer. The path is appended to the layer's root as plain text."""
    root, url = setting.origin.root, setting.origin.root + setting.value
    want, type = Want(url, is_tree=kind != "file"), "resource" if kind == "file" else "directory"
    if kind == "skill":
        url += "/SKILL.md"
    elif kind == "plugin":
        url += "/"
    elif kind == "scripts":
        if posixpath.dirname(posixpath.normpath(setting.value)) and host_of(root) == RAW_HOST:
            want = Want(url.rpartition("/")[0] + "/", is_tree=True)
        else:
            want, kind, type = Want(url, is_tree=False), "file", "script"
    return Use(want, kind, setting.at, setting.origin.name, setting.at.field, url, type, role, is_conditional)


def path_problem(use: Use, root: str) -> Problem | None:
    """Return an error if the path that a remote harness names is not safely below its root."""
    path = use.url.removeprefix(root)
    if path.startswith("/") or "://" in path:
        fault = "must be a relative path"
    elif ".." in path.split("/") or any(character in path for character in "?#\0"):
        fault = "must not contain `..` segments, `?`, `#` or NUL"
    else:
        return None
    written = use.want.url.removeprefix(root) if use.kind in ("skill", "plugin") else path
    hint = "a remote harness can name only files below its own root; fix it upstream or pin another commit"
    return Problem("unsafe-path", f'"{written}" {fault}', use.at, hint)


def url_of(setting: Setting[str], kind: Kind) -> str | None:
    """Return the key of the resource that a field names in `Agent.contents`, or None if that is on the user's disk."""
    if is_url(setting.value):
        return split_pin(setting.value)[0]
    return inherited_use(setting, kind).want.url if setting.origin.root else None
