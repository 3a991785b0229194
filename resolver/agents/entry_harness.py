"""The `harness:` of an entry in `agents:`, which is one more layer over the agent's harness."""

from collections.abc import Iterator, Sequence

from resolver.agents.harness import Layer
from resolver.agents.harness_reader import read_layer
from resolver.agents.value_rules import invalid
from resolver.manifest.entries import Origin
from resolver.problems import Problem, Problems, did_you_mean
from resolver.yamltext.fields import Field

_REFUSED = {
    "base": "remove it: the entry's source names the harness to build on",
    "forge": 'use overlays, with `when: runtime.forge == "NAME"`',
    "runner_env": "use env.runner",
}


def read_entry_harness(field: Field, origin: Origin, *, is_built_in: bool) -> tuple[Layer, ...]:
    """Return the layer that the field holds, or none if it is empty. Raises SendlockError."""
    # Fields are named from `harness` on, so that reordering the entries changes no lock.
    root = Field(field.node, field.at._replace(field="harness"), [])
    if not (members := root.mapping()):
        return ()
    written = [(key, members[key]) for key in _REFUSED if key in members]
    overlays = (overlay.mapping() for overlay in members["overlays"].items())
    written += [("runner_env", overlay["runner_env"]) for overlay in overlays if "runner_env" in overlay]
    Problems(
        Problem("invalid-config", f"{key} is not allowed in an entry's harness", value.at, _REFUSED[key])
        for key, value in written
    ).raise_errors()
    layer = read_layer(root, origin)
    # fullsend routes built-in agents itself, and ignores this trigger.
    values = {key: value for key, value in layer.top.values.items() if not (is_built_in and key == "trigger")}
    return (layer._replace(top=layer.top._replace(values=values), is_in_config=True),)


def check_entry_harnesses(layers: Sequence[Layer]) -> Iterator[Problem]:
    """Warn of what fullsend refuses in an entry's harness: an unknown key, or a variable that no file declares."""
    in_files = [block for layer in layers if not layer.is_in_config for block in layer.blocks()]
    for layer in (layer for layer in layers if layer.is_in_config):
        for unknown in layer.unknown:
            hint = did_you_mean(unknown.key, unknown.known, "remove it, or correct its indentation")
            yield invalid(f'fullsend refuses the unknown key "{unknown.key}" in an entry\'s harness', unknown.at, hint)
        for section, variables in (item for block in layer.blocks() for item in block.maps.items()):
            for name, setting in variables.items():
                if section.startswith("env.") and not any(name in block.maps.get(section, ()) for block in in_files):
                    message = f"the agent's harness does not declare {name} in {section}, so fullsend refuses it here"
                    yield invalid(message, setting.at, "add the variable in a harness file with a base:")
