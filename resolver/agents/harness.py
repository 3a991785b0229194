"""One harness file, as written: a layer of a `base:` chain."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from resolver.manifest.entries import Origin, Setting, SkillEntry
from resolver.yamltext.fields import UnknownKey

SCRIPTS = ("pre_script", "post_script", "validation_loop.script")
FILE_FIELDS = {"agent", "policy", *SCRIPTS, "validation_loop.schema"}
CONDITIONAL_KEYS = (
    *("policy", "pre_script", "post_script", "validation_loop", "skills", "providers", "openshell", "host_files"),
    *("env", "runner_env"),
)
WORKFLOW_KEYS = ("runtime_workflow", "workflow")
OVERLAY_KEYS = (*CONDITIONAL_KEYS, "when")


class Plugin(NamedTuple):
    path: Setting[str]
    env: Mapping[str, str]
    pi_args: tuple[str, ...] | None


class HostFile(NamedTuple):
    src: Setting[str]
    dest: Setting[str]
    expand: bool
    optional: bool


class ApiServer(NamedTuple):
    name: str
    script: Setting[str]
    port: int
    env: Mapping[str, str]


class Block(NamedTuple):
    """Fields that merge: a layer's top level, a `forge:` block, an overlay, or the result of merging those."""

    values: Mapping[str, Setting[Any]]
    """Single values by dotted name. Values that do not override a base, such as `""` and 0, are left out."""
    maps: Mapping[str, Mapping[str, Setting[str]]]
    """`env.runner`, `env.sandbox`, `runner_env` and `privilege_levels`."""
    skills: tuple[SkillEntry, ...] = ()
    plugins: tuple[Plugin, ...] = ()
    providers: tuple[Setting[str], ...] = ()
    profiles: tuple[Setting[str], ...] = ()
    host_files: tuple[HostFile, ...] = ()
    api_servers: tuple[ApiServer, ...] = ()


class Overlay(NamedTuple):
    when: Setting[str]
    block: Block


class Layer(NamedTuple):
    origin: Origin
    file: str
    """The file's name in messages."""
    top: Block
    base: Setting[str] | None
    forge: Mapping[str, Setting[Block]]
    overlays: tuple[Overlay, ...]
    own: Mapping[str, Setting[Any]]
    """`allow_runtime_fetch`, `max_runtime_fetches` and `schema_version`, which are never inherited."""
    allowed: tuple[Setting[str], ...]
    """`allowed_remote_resources`, which is never inherited either."""
    unknown: tuple[UnknownKey, ...]
    is_in_config: bool = False
    """Whether it is the `harness:` of an entry in `agents:`, and not a file of its own."""

    def blocks(self) -> Iterator[Block]:
        """The top level and every conditional block, chosen or not."""
        yield self.top
        yield from (block.value for block in self.forge.values())
        yield from (overlay.block for overlay in self.overlays)


def own_file(layers: Sequence[Layer]) -> Layer:
    """Return the agent's own harness file, which any layers from the config precede."""
    return next(layer for layer in layers if not layer.is_in_config)
