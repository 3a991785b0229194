"""Findings about `dependencies:` that fullsend ignores. It follows only those published with a skill listed by URL."""

from collections.abc import Iterator, Sequence

from resolver.checks.findings import warning
from resolver.graph.agent import Agent, Variant
from resolver.graph.direct import frontmatter_of
from resolver.manifest.urls import is_url, last_segment
from resolver.outputs.staging import StagedSkill, frontmatter_in, marker_of
from resolver.problems import Problem


def check_dependencies(
    agent: Agent, variant: Variant, skill: StagedSkill, staged: Sequence[StagedSkill]
) -> Iterator[Problem]:
    """Warn of each dependency of `skill` that fullsend ignores, unless the agent has that skill anyway."""
    marker = marker_of(skill.files)
    if marker is None or not (declared := frontmatter_in(marker).dependencies):
        return
    where, followed = "an inherited skill" if skill.source in agent.contents else "a local skill", set()
    if any(use.url == skill.source for use in variant.direct):
        published = agent.contents[skill.source].files.get("SKILL.md")
        where = "an override" if published else "a file that is not spelt SKILL.md"
        if published:
            followed = {each.text for each in frontmatter_of(skill.source, published.data).dependencies}
    others = [other for other in staged if other is not skill]
    for dependency in declared:
        if dependency.text not in followed and not any(_supplies(other, dependency.text) for other in others):
            message = f"fullsend ignores dependencies: in {where}"
            yield warning("ignored-dependencies", message, dependency.at, "list this one under skills: in the harness")


def _supplies(skill: StagedSkill, dependency: str) -> bool:
    """Whether `skill` is the dependency. fullsend never resolves a path, so only its last segment is compared."""
    target = dependency.partition("#")[0]
    return (
        skill.source == target if is_url(target) else last_segment(target) in (skill.name, last_segment(skill.source))
    )
