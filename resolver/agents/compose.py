"""Merging a `base:` chain into the one harness that runs."""

from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from typing import NamedTuple

from resolver.agents.harness import Block, HostFile, Layer, Overlay, own_file
from resolver.manifest.entries import Setting, SkillEntry
from resolver.manifest.urls import is_url, last_segment
from resolver.problems import error


class Identity(NamedTuple):
    """The name that a skill merges under, and whether its folder has a SKILL.md."""

    name: str
    has_marker: bool


Identify = Callable[[Setting[str]], Identity]


def applied_blocks(layers: Sequence[Layer], forge: str, matches: Callable[[Overlay], bool]) -> Iterator[Block]:
    """Yield the blocks to merge, weakest first, so that a child's plain value beats a base's conditional one."""
    for layer in reversed(layers):
        yield layer.top
        if forge in layer.forge:
            yield layer.forge[forge].value
        yield from (overlay.block for overlay in layer.overlays if matches(overlay))


def compose(layers: Sequence[Layer], forge: str, matches: Callable[[Overlay], bool], identify: Identify) -> Block:
    """The harness for one platform, or for none if `forge` is empty."""
    if forge and (own := own_file(layers).forge) and forge not in own:
        hint = f"use --forge {' or '.join(sorted(own))}, or add a {forge} block"
        raise error("forge-not-configured", f'forge platform "{forge}" not configured', own[min(own)].at, hint=hint)
    return reduce(lambda lower, upper: merge(lower, upper, identify), applied_blocks(layers, forge, matches))


def merge(lower: Block, upper: Block, identify: Identify) -> Block:
    return Block(
        values={**lower.values, **upper.values},
        maps={**lower.maps, **{name: {**lower.maps.get(name, {}), **keys} for name, keys in upper.maps.items()}},
        skills=merge_skills(lower.skills, upper.skills, identify),
        plugins=lower.plugins + upper.plugins,
        providers=lower.providers + upper.providers,
        profiles=lower.profiles + upper.profiles,
        host_files=_merge_host_files(lower.host_files, upper.host_files),
        api_servers=lower.api_servers + upper.api_servers,
    )


def _merge_host_files(lower: tuple[HostFile, ...], upper: tuple[HostFile, ...]) -> tuple[HostFile, ...]:
    merged = list(lower)
    slots = {file.dest.value: slot for slot, file in enumerate(lower)}
    for file in upper:
        slot = slots.setdefault(file.dest.value, len(merged))
        merged[slot : slot + 1] = [file]
    return tuple(merged)


def merge_skills(
    lower: tuple[SkillEntry, ...], upper: tuple[SkillEntry, ...], identify: Identify
) -> tuple[SkillEntry, ...]:
    """Merge two lists of skills. An upper skill replaces a lower one of the same name, never one of its own list."""
    if not lower or not upper:
        return lower + upper
    merged = list(lower)
    unclaimed: dict[str, list[int]] = {}
    for slot, entry in enumerate(lower):
        unclaimed.setdefault(identify(entry.source).name, []).append(slot)
    for entry in upper:
        identity = identify(entry.source)
        name, is_patch = identity.name, entry.overrides is not None and not identity.has_marker
        if is_patch and not unclaimed.get(name):
            free = sorted(slot for slots in unclaimed.values() for slot in slots)
            if url := _url_named(name, entry, [lower[slot].source for slot in free]):
                name = identify(url).name
        if not unclaimed.get(name):
            merged.append(entry)
            continue
        slot = unclaimed[name].pop()
        overrides = {**(lower[slot].overrides or {}), **(entry.overrides or {})}
        merged[slot] = SkillEntry((lower[slot] if is_patch else entry).source, dict(sorted(overrides.items())) or None)
    return tuple(merged)


def _url_named(name: str, patch: SkillEntry, sources: list[Setting[str]]) -> Setting[str] | None:
    found = [source for source in sources if is_url(source.value) and last_segment(source.value) == name]
    if len(found) > 1:
        urls = ", ".join(f'"{source.value}"' for source in found)
        message = (
            f'skill "{patch.source.value}" has no SKILL.md and its name "{name}" matches {len(found)} base skills '
            f"pinned by URL: {urls}"
        )
        hint = "write the full base URL as the map key instead of the short name"
        raise error("ambiguous-patch", message, patch.source.at, hint=hint)
    return found[0] if found else None
