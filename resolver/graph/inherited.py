"""The files that a remote harness names by relative path, in the order in which fullsend locks them."""

import posixpath
from collections.abc import Iterator

from lockfiles.model import Kind
from resolver.graph.wants import Use, Want
from resolver.manifest.harness import SCRIPTS, Block, Layer, Setting
from resolver.manifest.rules import is_provider_file
from resolver.manifest.urls import RAW_HOST, host_of, is_url
from resolver.problems import Problem

_TOP_LEVEL_FIRST = (*SCRIPTS, "validation_loop.schema")
_CONDITIONAL_FIRST = ("pre_script", "post_script", "policy", "validation_loop.script", "validation_loop.schema")


def inherited_uses(layer: Layer, forge: str) -> list[Use]:
    """All of them, even those that a child replaces and those of overlays that will not match."""
    blocks = [layer.top, *([layer.forge[forge].value] if forge in layer.forge else [])]
    blocks += [overlay.block for overlay in layer.overlays]
    by_block = [list(_groups(block, is_top=block is layer.top)) for block in blocks]
    return [
        inherited_use(setting, kind)
        for groups in zip(*by_block, strict=True)
        for group in groups
        for setting, kind in group
        if setting.value and not is_url(setting.value)
    ]


def _groups(block: Block, *, is_top: bool) -> Iterator[list[tuple[Setting[str], Kind]]]:
    def named(*fields: str) -> list[tuple[Setting[str], Kind]]:
        return [
            (block.values[field], "scripts" if field in SCRIPTS else "file")
            for field in fields
            if field in block.values
        ]

    yield named(*(_TOP_LEVEL_FIRST if is_top else _CONDITIONAL_FIRST))
    second = named("agent", "policy") if is_top else []
    for entry in block.skills:
        second.append((entry.source, "skill"))
        second += [(value, "file") for value in (entry.overrides or {}).values()]
    yield second
    yield [(file.src, "file") for file in block.host_files if "${" not in file.src.value]
    yield [(profile, "file") for profile in block.profiles]
    yield [(provider, "file") for provider in block.providers if is_provider_file(provider.value)]
    yield [(plugin.path, "plugin") for plugin in block.plugins]


def inherited_use(setting: Setting[str], kind: Kind) -> Use:
    """What a relative path in a remote layer stands for. The path is appended to the root as text, untidied."""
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
    return Use(want, kind, setting.at, setting.origin.name, setting.at.field, url, type)


def path_problem(use: Use, root: str) -> Problem | None:
    """Why a remote harness may not name this path, if it may not."""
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
