"""An agent's entry in fullsend's `lock.yaml`.

When a harness has a pinned URL, fullsend replays the entry instead of resolving, and loads every provider, profile
and dependency skill in it, whichever variant that came from. So the entry may hold only those that all variants share.
"""

import posixpath
import re
from collections.abc import Sequence

from lockfiles.fullsend import Dependency, Entry
from lockfiles.model import Kind
from resolver.graph.agent import Agent, Variant
from resolver.graph.direct import is_dependency
from resolver.graph.wants import Use, Want
from resolver.manifest.urls import locate
from resolver.problems import Position, Problem

_ALWAYS_LOADED = ("providers[", "openshell.profiles[")


def why_left_out(agent: Agent) -> Problem | None:
    """A warning if no one entry could serve all variants."""
    if not agent.has_every_variant:
        reason = "it has too many overlays with skills or pinned URLs"
    elif len({_always_loaded(variant) for variant in agent.variants}) > 1:
        reason = "its pinned providers, profiles or skill dependencies differ between forges or overlays"
    else:
        return None
    message = f"agent {agent.target.name} is left out of lock.yaml: {reason}"
    hint = "no action is needed: sendlock.lock pins it, and fullsend runs it from the cache"
    return Problem("left-out", message, Position(agent.layers[0].file), hint, "warning")


def _always_loaded(variant: Variant) -> tuple[str, ...]:
    return tuple(use.url for use in variant.direct if is_dependency(use) or use.label.startswith(_ALWAYS_LOADED))


def entry_of(agent: Agent) -> Entry:
    own = agent.chain[0]
    may_leak = len(agent.variants) > 1 or any(layer.overlays for layer in agent.layers)
    may_leak = may_leak and any(variant.direct for variant in agent.variants)
    uses: dict[tuple[str, str], Use] = {}
    for variant in agent.variants:
        for use in _renumbered(variant, own.layer.origin.name) if own.use and agent.chain[1:] else variant.inherited:
            if not (may_leak and re.match(r"(forge|overlays).*\.(providers|profiles)\[\d+\]$", use.label)):
                uses.setdefault(("inherited", use.url), use)
        for use in variant.direct:
            by_position = re.fullmatch(r"agent|policy|(skills|plugins)\[\d+\]", use.label)
            uses.setdefault((use.label if by_position else use.label.partition("[")[0], use.url), use)
    name = f"{agent.target.name}.yaml" if own.use else posixpath.basename(own.layer.origin.name)
    return Entry(f"harness/{name}", own.digest, tuple(dependency_of(use, agent) for use in uses.values()))


def dependency_of(use: Use, agent: Agent) -> Dependency:
    content = agent.contents[use.want.url]
    files = tuple((path, blob.digest) for path, blob in content.files.items())
    return Dependency(use.label, use.url, content.digest, use.type, files)


def _renumbered(variant: Variant, own: str) -> Sequence[Use]:
    """An agent registered by URL that has a base: its skills come first, and the rest count in the merged lists."""
    harness = variant.harness
    lists = {
        "host_files[{}].src": [file.src for file in harness.host_files],
        "openshell.profiles[{}]": harness.profiles,
        "providers[{}]": harness.providers,
        "plugins[{}]": [plugin.path for plugin in harness.plugins],
    }
    labels = {item.at: label.format(slot) for label, items in lists.items() for slot, item in enumerate(items)}
    uses = [
        use._replace(label=labels.get(use.at, use.label))
        if use.parent == own and not re.match("forge|overlays", use.label)
        else use
        for use in variant.inherited
    ]
    return sorted(uses, key=lambda use: 0 if use.parent != own or use.want.pin else 2 - use.label.startswith("skills["))


def use_of(dependency: Dependency, at: Position) -> Use:
    """Undo `dependency_of`, for a project that has only fullsend's lock."""
    field, url, digest, type, _ = dependency
    kind: Kind = "file"
    want = Want(url, is_tree=False, pin=digest if type == "file" else "")
    if type == "directory":
        kind = "plugin" if field.startswith("plugins[") else "skill" if "skills[" in field else "scripts"
        location = locate(url)
        is_direct = location is not None and location.view == "tree"
        folder = url if is_direct else url.rpartition("/")[0] + ("/" if kind == "scripts" else "")
        want = Want(folder, is_tree=True, pin=digest if is_direct else "")
    return Use(want, kind, at, "", field, url, type)
