"""The platforms and overlays under which `lint` composes an agent. Overlays that exclude each other never meet."""

import re
from collections.abc import Iterator, Sequence

from lockfiles.model import FORGES
from resolver.graph.agent import Agent, Variant
from resolver.graph.compose import compose
from resolver.manifest.conditions import overlay_matcher
from resolver.manifest.config import Config
from resolver.manifest.harness import Layer, Overlay, SkillEntry
from resolver.pipeline.running import platforms_in, platforms_named
from resolver.problems import Position, SendlockError


def platforms_of(agent: Agent) -> list[str]:
    locked = agent.target.scope.forge
    return (_platforms_meant(agent.layers) or [""]) if locked == "all" else [locked]


def own_platforms(agent: Agent) -> list[str]:
    """Return the platforms that the user's own files name, which are therefore known to be in use."""
    return _platforms_meant([layer for layer in agent.layers if not layer.origin.root])


def _platforms_meant(layers: Sequence[Layer]) -> list[str]:
    """Return the platforms that the layers name, and one more if a condition rules a platform out."""
    named = platforms_named(layers)
    if any("!" in each.when.value and platforms_in(each) for each in _overlays(layers)) and not layers[0].forge:
        named += [name for name in FORGES if name not in named][:1]
    return named


def overlays_on(agent: Agent, forge: str, config: Config) -> Iterator[list[Overlay]]:
    """Yield the overlays that match an empty event, then those plus the overlays of each condition that could hold."""
    matches = overlay_matcher(forge, {}, config)
    certain: list[Overlay] = []
    possible: dict[str, list[Overlay]] = {}
    for overlay in _overlays(agent.layers):
        try:
            if matches(overlay):
                certain.append(overlay)
                continue
            is_open = bool(re.search(r"\b(event|config)\b", overlay.when.value))
        except SendlockError:
            is_open = True  # check_layer reports a condition that does not compile.
        if is_open and forge in (platforms_in(overlay) or [forge]):
            possible.setdefault(overlay.when.value, []).append(overlay)
    yield certain
    yield from (certain + overlays for overlays in possible.values())


def variant_with(agent: Agent, forge: str, overlays: list[Overlay]) -> Variant:
    """Compose the agent with these overlays, less the skills and overrides that were refused. Raises SendlockError."""
    harness = compose(agent.layers, forge, overlays.__contains__, agent.identify)
    variant = next((variant for variant in agent.variants if variant.harness == harness), None)
    if not agent.problems.failed:
        return variant or agent.variant(forge, overlays.__contains__)
    refused = refused_positions(agent)
    skills = tuple(
        SkillEntry(e.source, e.overrides and {key: own for key, own in e.overrides.items() if own.at not in refused})
        for e in harness.skills
        if e.source.at not in refused
    )
    return Variant(forge, harness._replace(skills=skills), (), variant.direct if variant else ())


def refused_positions(agent: Agent) -> set[Position | None]:
    return {problem.at for problem in agent.problems if problem.severity == "error"}


def _overlays(layers: Sequence[Layer]) -> list[Overlay]:
    return [overlay for layer in layers for overlay in layer.overlays]
