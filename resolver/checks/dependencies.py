"""`dependencies:` that fullsend does not follow: all but those that a skill listed by URL was published with."""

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
    """Nothing is lost if the agent has that skill anyway."""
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
    for text, at in declared:
        if text not in followed and not any(_supplies(other, text) for other in others):
            message = f"fullsend ignores dependencies: in {where}"
            yield warning("ignored-dependencies", message, at, "list this one under skills: in the harness")


def _supplies(skill: StagedSkill, dependency: str) -> bool:
    """A path is matched by its last segment, since fullsend never says where it would lead."""
    target = dependency.partition("#")[0]
    return (
        skill.source == target if is_url(target) else last_segment(target) in (skill.name, last_segment(skill.source))
    )
