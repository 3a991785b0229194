"""The container image that an agent runs in."""

from collections.abc import Iterable, Iterator, Sequence

from resolver.agents.harness import Layer
from resolver.agents.resolve import Agent
from resolver.manifest.entries import Setting
from resolver.manifest.image_names import is_pinned
from resolver.problems import Problem


def image_of(layers: Sequence[Layer]) -> Setting[str] | None:
    """Return the image in force. No conditional block can set one."""
    return next((layer.top.values["image"] for layer in layers if "image" in layer.top.values), None)


def floating_images(agents: Iterable[Agent]) -> Iterator[Problem]:
    """Warn of each image that has no digest. An inherited one is reported on the user's line that brings it in."""
    for agent in agents:
        if (image := image_of(agent.layers)) and not is_pinned(image.value):
            at = next(link.use.at for link in agent.chain if link.use) if image.origin.root else image.at
            message = f"the image {image.value} has no digest, so it can change between runs"
            yield Problem("floating-image", message, at, "run `sendlock pin`", "warning")
