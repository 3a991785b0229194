"""`explain`: each value of a composed harness, where it was set, and what it overrode."""

import re
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import Any, NamedTuple

from resolver.agents.compose import merge
from resolver.agents.effective import Running, document_of, flattened, running
from resolver.agents.harness import Block, Layer
from resolver.manifest.entries import Setting
from resolver.pipeline.context import Context
from resolver.problems import Position, Problem, did_you_mean, distinct, error
from resolver.project import Project
from resolver.request import Request
from resolver.sources.trust import LOCKED


class LayerValue(NamedTuple):
    value: Any
    """None for an override that removes its file."""
    layer: str
    """`own`, `base`, `base.base` and so on, or `config`."""
    at: Position


class Explained(NamedTuple):
    field: str
    current: LayerValue
    overrode: tuple[LayerValue, ...]
    """The values that `current` replaced, strongest first."""


class Explanation(NamedTuple):
    agent: str
    forge: str
    layers: dict[str, str]
    """The file of each layer, the agent's own first."""
    fields: tuple[Explained, ...]
    warnings: tuple[Problem, ...]


def explain(
    project: Project, name: str, field: str = "", *, forge: str | None = None, event: dict[str, Any] | None = None
) -> Explanation:
    """Trace each value of the agent, or those at or below `field`. It needs no lock. Raises SendlockError."""
    with Context(project, only="agents", enforcement=None) as context:
        run = context.open_agents(LOCKED, Request((name,)))
        context.resolve(run)
        chosen = running(run, name, forge, event)
    layers = {".".join(["base"] * depth) or "own": link.layer for depth, link in enumerate(chosen.agent.chain)}
    labels = {layer.origin: label for label, layer in layers.items()}
    fields = []
    for key, settings in _histories(chosen).items():
        current, *overrode = (LayerValue(s.value, labels.get(s.origin, "config"), s.at) for s in settings)
        fields.append(Explained(key, current, tuple(overrode)))
    return Explanation(
        chosen.agent.target.name,
        chosen.variant.forge,
        {label: layer.file for label, layer in layers.items()},
        _select(fields, field, name) if field else tuple(fields),
        distinct([*run.problems, *context.warnings, *chosen.notes()]),
    )


def _histories(chosen: Running) -> dict[str, list[Setting[Any]]]:
    """Return each field's settings, latest first. Merging moves no list item, so a field keeps its name throughout."""
    agent = chosen.agent
    histories: dict[str, list[Setting[Any]]] = {}
    for harness in accumulate(chosen.blocks, lambda lower, upper: merge(lower, upper, agent.identify)):
        histories = {
            key: earlier if (earlier := histories.get(key, []))[:1] == [setting] else [setting, *earlier]
            for key, setting in _settings(harness, agent.layers[0])
        }
    return histories


def _settings(harness: Block, own: Layer) -> Iterator[tuple[str, Setting[Any]]]:
    skills = {f"skills[{slot}]": entry for slot, entry in enumerate(harness.skills)}
    for key, setting in flattened(document_of(harness, own)).items():
        yield key, setting
        for path, value in (skills[key].overrides or {}).items() if key in skills else ():
            yield f"{key}.overrides[{path}]", Setting(value.value or None, value.at, value.origin)


def _select(fields: Sequence[Explained], wanted: str, agent: str) -> tuple[Explained, ...]:
    if found := tuple(each for each in fields if re.match(rf"{re.escape(wanted)}($|[.\[])", each.field)):
        return found
    known = {name for each in fields for name in (each.field, re.split(r"[.\[]", each.field)[0])}
    hint = did_you_mean(wanted, known, f"`sendlock explain {agent}` lists those that are set")
    raise error("unknown-field", f'no layer of agent {agent} sets "{wanted}"', hint=hint)
