"""Findings about a skill's files, whichever manifest lists it."""

import re
from collections.abc import Iterator

from resolver.checks.findings import warning
from resolver.checks.references import check_inner_links
from resolver.manifest.frontmatter import (
    MARKERS,
    MAX_DESCRIPTION,
    PLAIN_NAME_RULE,
    is_plain_name,
    is_valid_identity,
    nearest_plain_name,
)
from resolver.outputs.file_trees import File
from resolver.outputs.hidden_text import check_file, check_files
from resolver.outputs.skill_files import StagedSkill, frontmatter_in, marker_of
from resolver.problems import Position, Problem


def check_skill(skill: StagedSkill) -> Iterator[Problem]:
    yield from skill.warnings
    yield from check_files(skill.files)
    yield from check_inner_links(skill.files)
    if marker := marker_of(skill.files):
        yield from check_frontmatter(marker)
    else:
        how = "is left without a" if "removed" in map(skill.changes.get, MARKERS) else "has no"
        message = f"the skill {skill.source} {how} SKILL.md, so no agent will load it"
        yield Problem("no-skill-file", message, skill.at, "give it a SKILL.md with a name: and a description:")


def check_subagent(file: File) -> list[Problem]:
    # A subagent's description often holds examples, and no tool bounds it.
    return [*check_file(file), *(problem for problem in check_frontmatter(file) if problem.code != "long-description")]


def check_frontmatter(marker: File) -> Iterator[Problem]:
    """Check a SKILL.md against the Agent Skills specification. A subagent's file has the same two required keys."""
    front = frontmatter_in(marker)
    yield from front.flaws
    if missing := [f"{key}:" for key in ("name", "description") if not getattr(front, key) and not front.flaws]:
        message = f"the frontmatter has no {' or '.join(missing)}"
        hint = "start the file with `---`, a name:, a description: that says when to use it, and `---`"
        yield warning("incomplete-frontmatter", message, Position(marker.label, 1), hint)
    if front.name and not is_plain_name(front.name):
        effect = "some agent tools refuse it" if is_valid_identity(front.name) else "it is ignored"
        message = f'the name "{front.name}" is not {PLAIN_NAME_RULE}: {effect}'
        yield warning(
            "skill-name", message, key_position(marker, "name"), f"write `name: {nearest_plain_name(front.name)}`"
        )
    if len(front.description) > MAX_DESCRIPTION:
        message = f"the description has {len(front.description):,} characters, and some agent tools stop at 1,024"
        yield warning("long-description", message, key_position(marker, "description"), "move the detail to the body")


def key_position(marker: File, key: str) -> Position:
    found = re.search(rb"(?m)^[ \t\"']*%s[\"' \t]*:" % key.encode(), marker.data)
    return Position(marker.label, marker.data.count(b"\n", 0, found.start() if found else 0) + 1, key)
