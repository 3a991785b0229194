"""`images`: the container images that the agents run in."""

from typing import NamedTuple

from resolver.agents.effective import runnable
from resolver.agents.images import floating_images, image_of
from resolver.manifest.image_names import ImageName
from resolver.pipeline.context import Context
from resolver.problems import Problem, distinct
from resolver.project import Project
from resolver.sources.trust import LOCKED


class AgentImage(NamedTuple):
    written: str
    used_by: tuple[str, ...]

    @property
    def reference(self) -> str:
        """The form to copy it by. A pinned image loses its tag, since skopeo refuses a tag beside a digest."""
        image = ImageName.parse(self.written)
        return str(image._replace(tag="")) if image and image.digest else self.written


class ImageList(NamedTuple):
    images: tuple[AgentImage, ...]
    warnings: tuple[Problem, ...]


def images(project: Project) -> ImageList:
    """List the images of the agents that can run. It needs no lock and no registry. Raises SendlockError."""
    with Context(project, only="agents", enforcement=None) as context:
        context.resolve(run := context.open_agents(LOCKED))
    agents = runnable(run)
    users: dict[str, list[str]] = {}
    for name, agent in sorted(agents.items()):
        if image := image_of(agent.layers):
            users.setdefault(image.value, []).append(name)
    found = tuple(AgentImage(image, tuple(names)) for image, names in sorted(users.items()))
    return ImageList(found, distinct([*run.problems, *floating_images(agents.values()), *context.warnings]))
