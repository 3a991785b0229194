"""The ways in which one agent can be composed: each platform, with each set of overlays that may match."""

from collections.abc import Sequence
from itertools import combinations

from resolver.agents.harness import Layer, Overlay, own_file
from resolver.agents.pinned import direct_uses

MAX_COMBINED_OVERLAYS = 6


def forges_of(layers: Sequence[Layer], only: str = "all") -> list[str]:
    """Return the platforms to compose for. "" means no platform, and is left out if the agent has `forge:` blocks."""
    if only != "all":
        return [only]
    return sorted(own_file(layers).forge) or ["", *sorted({name for layer in layers for name in layer.forge})]


def overlay_sets(layers: Sequence[Layer]) -> tuple[list[tuple[Overlay, ...]], bool]:
    """Return the sets of overlays that can differ in their pinned URLs, and whether that list is complete.

    Conditions are never evaluated. With too many overlays to combine, each is taken alone, which still reaches
    every URL, though not every position that a skill can have.
    """
    overlays = [overlay for layer in reversed(layers) for overlay in layer.overlays]
    if not overlays or not any(direct_uses(block) for layer in layers for block in layer.blocks()):
        return [()], True
    relevant = [overlay for overlay in overlays if overlay.block.skills or direct_uses(overlay.block)]
    complete = len(relevant) <= MAX_COMBINED_OVERLAYS
    sizes = range(len(relevant) + 1 if complete else 2)
    return [chosen for size in sizes for chosen in combinations(relevant, size)], complete
