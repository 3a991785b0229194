"""Finding what `why` can name but no lock lists: container images and local skills."""

import posixpath
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Literal, NamedTuple

from resolver.agents.bases import BaseWalk
from resolver.agents.harness import Layer
from resolver.agents.images import image_of
from resolver.graph.builder import Trail
from resolver.graph.wants import Steps
from resolver.manifest.frontmatter import MARKERS, parse_frontmatter
from resolver.manifest.image_names import ImageName
from resolver.manifest.workspace import Workspace
from resolver.pipeline.context import Context
from resolver.problems import Position, Problem, Problems
from resolver.project import Project
from resolver.reports.addresses import abbreviated_id
from resolver.skills.manifest import load_skillset
from resolver.skills.sources import Item
from resolver.sources.trust import FROZEN

if TYPE_CHECKING:
    from resolver.agents.run import AgentsRun


class LocalUse(NamedTuple):
    """One entry's use of an image or of a local skill."""

    kind: Literal["image", "skill"]
    name: str
    """The image, or the skill's path, as it is written."""
    entry: str
    at: Position


def local_uses(project: Project, subject: str, *, with_images: bool) -> tuple[list[LocalUse], list[Problem]]:
    """Return the uses of `subject`, and a warning for each file that could not be searched. No network is used."""
    uses, problems = list[LocalUse](), Problems()
    if project.fullsend_dir:
        with problems, Context(project._replace(offline=True, cache_from=()), hold=()) as context:
            run = context.open_agents(FROZEN)
            names = [name for name in run.roster.sources if name.lower() not in run.roster.disabled]
            walks = [_layers(run, name, problems, with_bases=with_images) for name in names]
            for name, layers in zip(names, run.fetcher.run(walks), strict=True):
                uses += _of_agent(run.workspace, f"agent {name}", layers, subject, with_images=with_images)
    if project.skills_dir:
        with problems:
            workspace = Workspace(project.skills_dir)
            for entry in load_skillset(workspace).entries:
                uses += _of_entry(workspace, entry.source.item, entry.at, subject) if entry.source.is_local else ()
    return uses, [problem._replace(severity="warning") for problem in problems]


def _layers(run: AgentsRun, name: str, problems: Problems, *, with_bases: bool) -> Steps[list[Layer]]:
    """Return the agent's local layers and, if those name no image, its remote ones too."""
    layers = list(run.config.harnesses_of(name))
    walk = BaseWalk(run.roster.sources[name], run.workspace, Trail(f"agent {name}", run.allowed))
    with problems:
        layers += (link.layer for link in walk.follow_local())
        if with_bases and not image_of(layers):
            layers += (link.layer for link in (yield from walk.follow_all()) if link.layer not in layers)
    return layers


def _of_agent(
    workspace: Workspace, entry: str, layers: Sequence[Layer], subject: str, *, with_images: bool
) -> Iterator[LocalUse]:
    if with_images and (image := image_of(layers)) and _names_image(subject, image.value):
        yield LocalUse("image", image.value, entry, image.at)
    blocks = (block for layer in layers if not layer.origin.root for block in layer.blocks())
    for source in (skill.source for block in blocks for skill in block.skills):
        if "://" not in source.value and _names_skill(subject, workspace, source.value):
            yield LocalUse("skill", source.value, entry, source.at)


def _of_entry(workspace: Workspace, item: Item, at: Position, subject: str) -> Iterator[LocalUse]:
    folder = posixpath.dirname(item.path)
    for path in [posixpath.join(folder, name) for name in workspace.names(folder)] if item.is_pattern else [item.path]:
        if item.kind == "skill" and _names_skill(subject, workspace, path):
            yield LocalUse("skill", path, f"skill {_name_of(workspace, path)}", at)


def _names_image(subject: str, written: str) -> bool:
    """Whether `subject` is the image's digest, or the end of its name with any tag and digest that it has."""
    image, asked = ImageName.parse(written), ImageName.parse(subject)
    if image and (start := abbreviated_id(subject)) and image.digest.startswith(start):
        return True
    if not (image and asked):
        return subject == written
    tag = image.tag or ("" if image.digest else "latest")
    return f"/{image.name}".endswith(f"/{asked.name}") and asked.tag in ("", tag) and asked.digest in ("", image.digest)


def _names_skill(subject: str, workspace: Workspace, path: str) -> bool:
    """Whether `subject` is the skill's name or the end of its path. A folder with no SKILL.md is no skill."""
    name = _name_of(workspace, path)
    wanted = posixpath.normpath(subject.replace("\\", "/")).removesuffix("/SKILL.md")
    return bool(name) and (subject == name or f"/{workspace.label(posixpath.normpath(path))}".endswith(f"/{wanted}"))


def _name_of(workspace: Workspace, path: str) -> str:
    for file in (posixpath.join(path, marker) for marker in MARKERS):
        if (data := workspace.read(file)) is not None:
            return parse_frontmatter(data, workspace.label(file)).identity(posixpath.basename(posixpath.normpath(path)))
    return ""
