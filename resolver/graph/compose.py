"""Merging a `base:` chain into the one harness that runs."""

from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from typing import NamedTuple

from resolver.manifest.harness import Block, HostFile, Layer, Overlay, Setting, SkillEntry
from resolver.problems import error
from resolver.sources.urls import is_url, last_segment


class Identity(NamedTuple):
    name: str
    has_marker: bool


Identify = Callable[[Setting[str]], Identity]


def applied_blocks(layers: Sequence[Layer], forge: str, matches: Callable[[Overlay], bool]) -> Iterator[Block]:
    """Weakest first. `layers` starts with the agent's own file, so a child's plain value beats a base's conditional."""
    for layer in reversed(layers):
        yield layer.top
        if forge in layer.forge:
            yield layer.forge[forge].value
        yield from (overlay.block for overlay in layer.overlays if matches(overlay))


def compose(layers: Sequence[Layer], forge: str, matches: Callable[[Overlay], bool], identify: Identify) -> Block:
    """The harness for one platform, or for none if `forge` is empty."""
    if forge and (own := layers[0].forge) and forge not in own:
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
    """An upper entry takes the slot of a lower one of its identity. Entries of one list never replace each other."""
    if not lower or not upper:
        return lower + upper
    merged = list(lower)
    unclaimed = {slot: identify(entry.source).name for slot, entry in enumerate(lower)}
    for entry in upper:
        name, has_marker = identify(entry.source)
        is_patch = entry.overrides is not None and not has_marker
        slots = [slot for slot, other in unclaimed.items() if other == name]
        if is_patch and not slots:
            slots = _urls_named(name, entry, {slot: lower[slot].source.value for slot in unclaimed})
        if not slots:
            merged.append(entry)
            continue
        under = lower[slots[-1]]
        del unclaimed[slots[-1]]
        overrides = {**(under.overrides or {}), **(entry.overrides or {})}
        merged[slots[-1]] = SkillEntry(
            under.source if is_patch else entry.source, dict(sorted(overrides.items())) or None
        )
    return tuple(merged)


def _urls_named(name: str, patch: SkillEntry, sources: dict[int, str]) -> list[int]:
    slots = [slot for slot, source in sources.items() if is_url(source) and last_segment(source) == name]
    if len(slots) > 1:
        urls = ", ".join(f'"{sources[slot]}"' for slot in slots)
        message = (
            f'skill "{patch.source.value}" has no SKILL.md and its name "{name}" matches {len(slots)} base skills '
            f"pinned by URL: {urls}"
        )
        hint = "write the full base URL as the map key instead of the short name"
        raise error("ambiguous-patch", message, patch.source.at, hint=hint)
    return slots
