"""An agent's entry in fullsend's `lock.yaml`.

When a harness has a pinned URL, fullsend replays the entry instead of resolving, and loads every provider, profile
and dependency skill in it, whichever variant that came from. So the entry may hold only those that all variants share.
"""

import posixpath
from collections.abc import Sequence

from lockfiles.fullsend import Dependency, Entry
from lockfiles.model import Kind
from resolver.graph.agent import Agent, Variant
from resolver.graph.wants import Role, Use, Want
from resolver.manifest.urls import locate
from resolver.problems import Position, Problem

_ALWAYS_LOADED: tuple[Role, ...] = ("provider", "profile", "dependency")
_LISTED_PER_FIELD: tuple[Role, ...] = ("agent", "policy", "skill", "plugin")


def why_left_out(agent: Agent) -> Problem | None:
    """Return a warning if no single entry in `lock.yaml` could serve all of the agent's variants."""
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
    return tuple(use.url for use in variant.direct if use.role in _ALWAYS_LOADED)


def entry_of(agent: Agent) -> Entry:
    own = agent.chain[0]
    may_leak = len(agent.variants) > 1 or any(layer.overlays for layer in agent.layers)
    may_leak = may_leak and any(variant.direct for variant in agent.variants)
    uses: dict[tuple[str, str], Use] = {}
    for variant in agent.variants:
        for use in _renumbered(variant, own.layer.origin.name) if own.use and agent.chain[1:] else variant.inherited:
            if not (may_leak and use.is_conditional and use.role in _ALWAYS_LOADED):
                uses.setdefault(("inherited", use.url), use)
        for use in variant.direct:
            shared = "policy" if use.role == "skill-policy" else use.role
            uses.setdefault((use.label if use.role in _LISTED_PER_FIELD else shared, use.url), use)
    name = f"{agent.target.name}.yaml" if own.use else posixpath.basename(own.layer.origin.name)
    return Entry(f"harness/{name}", own.digest, tuple(dependency_of(use, agent) for use in uses.values()))


def dependency_of(use: Use, agent: Agent) -> Dependency:
    content = agent.contents[use.want.url]
    files = tuple((path, blob.digest) for path, blob in content.files.items())
    return Dependency(use.label, use.url, content.digest, use.type, files)


def _renumbered(variant: Variant, own: str) -> Sequence[Use]:
    """Return the inherited uses as fullsend lists them for an agent that is registered by URL and has a base.

    The agent's skills come before its other files, which are numbered by their position in the merged lists.
    """
    harness = variant.harness
    lists = {
        "host_files[{}].src": [file.src for file in harness.host_files],
        "openshell.profiles[{}]": harness.profiles,
        "providers[{}]": harness.providers,
        "plugins[{}]": [plugin.path for plugin in harness.plugins],
    }
    labels = {item.at: label.format(slot) for label, items in lists.items() for slot, item in enumerate(items)}
    uses = [
        use._replace(label=labels.get(use.at, use.label)) if use.parent == own and not use.is_conditional else use
        for use in variant.inherited
    ]

    def rank(use: Use) -> int:
        if use.parent != own or use.want.pin:
            return 0
        return 1 if use.role in ("skill", "override") and not use.is_conditional else 2

    return sorted(uses, key=rank)


def use_of(dependency: Dependency, at: Position) -> Use:
    """Read a use back from `lock.yaml`, in which only the name of the field shows the kind and the role."""
    field, url, digest, type = dependency.field, dependency.url, dependency.sha256, dependency.type
    role: Role = "other"
    if field.startswith(("skills[https://", "policy[")):
        role = "dependency" if field.startswith("skills") else "skill-policy"
    kind: Kind = "file"
    want = Want(url, is_tree=False, pin=digest if type == "file" else "")
    if type == "directory":
        kind = "plugin" if field.startswith("plugins[") else "skill" if "skills[" in field else "scripts"
        location = locate(url)
        is_direct = location is not None and location.view == "tree"
        folder = url if is_direct else url.rpartition("/")[0] + ("/" if kind == "scripts" else "")
        want = Want(folder, is_tree=True, pin=digest if is_direct else "")
    return Use(want, kind, at, "", field, url, type, role)
