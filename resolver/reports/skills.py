"""The skills that a tool will really load, whoever put them there. None of this uses the network."""

import os
import re
from collections.abc import Sequence
from html import escape
from operator import attrgetter
from typing import NamedTuple

from resolver.content import MAX_FILE_BYTES
from resolver.files import is_within, read_bytes, walk
from resolver.installer.loading import (
    MARKER,
    Level,
    Sighting,
    Status,
    plugins_among_skills,
    roots_of,
    settle,
    skills_in,
    subagents_in,
)
from resolver.installer.places import checked_targets
from resolver.installer.targets import any_tool, target_named
from resolver.outputs.file_trees import checkout_of
from resolver.problems import did_you_mean, error
from resolver.project import PathArgument, Project
from resolver.skills.sources import ItemKind
from resolver.store.receipts import receipts_in


class ListedSkill(NamedTuple):
    name: str
    kind: ItemKind
    description: str
    path: str
    """The absolute path of a skill's folder, or of a subagent's file."""
    scope: Level
    status: Status
    reason: str
    """The reason for a status other than `loaded`."""
    source: str
    """Where sendlock got it. Empty if sendlock did not install it."""
    is_copy: bool = False
    """Whether the namesake that shadows it has the same files."""


class ShownSkill(NamedTuple):
    skill: ListedSkill
    text: str
    """The whole SKILL.md."""
    files: tuple[str, ...]


def skills_list(
    project: Project, target: str | None = None, *, built_in: PathArgument | None = None
) -> list[ListedSkill]:
    """List the skills, plugins and subagents that `target` finds, by name and precedence. Raises SendlockError.

    With no target, list the skills in any tool's folders. `built_in` is the folder of the skills that ship with the
    tool, which comes last.
    """
    return [listed for listed, _ in _discover(project, target, built_in)]


def skills_show(
    project: Project, name: str, target: str | None = None, *, built_in: PathArgument | None = None
) -> ShownSkill:
    """The skill of that name that the tool loads. Raises SendlockError."""
    skills = [listed for listed in skills_list(project, target, built_in=built_in) if listed.kind == "skill"]
    found = sorted((s for s in skills if s.name.lower() == name.lower()), key=lambda s: (not _loads(s), s.name != name))
    if not found:
        hint = did_you_mean(name, [skill.name for skill in skills], "`sendlock skills list` shows those that are")
        raise error("unknown-skill", f'no skill "{name}" is installed', hint=hint)
    text = read_bytes(os.path.join(found[0].path, MARKER), MAX_FILE_BYTES).decode("utf-8-sig", "replace")
    return ShownSkill(found[0], text, tuple(sorted(path for path, _ in walk(found[0].path))))


def skills_search(
    project: Project, words: Sequence[str], target: str | None = None, *, built_in: PathArgument | None = None
) -> list[ListedSkill]:
    """The loaded skills that have every word, best first: a name counts most, then a description, then the body.

    A word matches the start of a word, in any case.
    """
    terms = (words if isinstance(words, str) else " ".join(words)).casefold().split()
    patterns = [re.compile(rf"(?<![a-z0-9]){re.escape(term)}") for term in terms]
    ranked = []
    for listed, sighting in _loaded(project, target, built_in):
        body = sighting.frontmatter.body.decode(errors="replace")
        parts = {9: listed.name.casefold(), 3: listed.description.casefold(), 1: body.casefold()}
        scores = [sum(weight for weight, text in parts.items() if pattern.search(text)) for pattern in patterns]
        if all(scores):
            ranked.append((-sum(scores), listed))
    return [listed for _, listed in sorted(ranked)]


def skills_catalog(
    project: Project, target: str | None = None, *, built_in: PathArgument | None = None, xml: bool = False
) -> str:
    """The name and description of each loaded skill, for a system prompt. No description can pose as another entry."""
    skills = [listed for listed, _ in _loaded(project, target, built_in)]
    if not xml:
        return "".join(f"- {one_line(f'{skill.name}: {skill.description}')}\n" for skill in skills)
    lines = []
    for skill in skills:
        fields = {"name": skill.name, "description": skill.description, "location": os.path.join(skill.path, MARKER)}
        tags = (f"    <{tag}>{escape(one_line(text), quote=False)}</{tag}>" for tag, text in fields.items())
        lines += ["  <skill>", *tags, "  </skill>"]
    return "\n".join(["<available_skills>", *lines, "</available_skills>", ""])


def one_line(text: str) -> str:
    return "".join(filter(str.isprintable, " ".join(text.split())))


def _loads(listed: ListedSkill) -> bool:
    return listed.status in ("loaded", "contested")


def _loaded(project: Project, target: str | None, built_in: PathArgument | None) -> list[tuple[ListedSkill, Sighting]]:
    """Return the skills that the tool loads, one for each name."""
    first: dict[str, tuple[ListedSkill, Sighting]] = {}
    for listed, sighting in _discover(project, target, built_in):
        if listed.kind == "skill" and _loads(listed):
            first.setdefault(listed.name, (listed, sighting))
    return list(first.values())


def _discover(project: Project, name: str | None, built_in: PathArgument | None) -> list[tuple[ListedSkill, Sighting]]:
    target = any_tool() if name is None else target_named(*checked_targets([name]))
    if built_in is not None and not os.path.isdir(built_in):
        raise error("not-found", f"{os.fspath(built_in)} is not a folder", hint="correct --built-in")
    folders = _folders(project)
    skill_roots = roots_of(target, folders, "skill", built_in=os.fspath(built_in or ""))
    subagent_roots = roots_of(target, folders, "subagent")
    skills = settle([one for root in skill_roots for one in skills_in(root, target)], target.twins)
    subagents = settle([one for root in subagent_roots for one in subagents_in(root, target)], "first")
    sources = {
        os.path.join(root.path, entry): source
        for root in (*skill_roots, *subagent_roots)
        for receipt in receipts_in(root.path).values()
        for entry in receipt.entries
        for _, source in receipt.of(entry, "source")
    }

    def listed(kind: ItemKind, seen: Sighting) -> ListedSkill:
        description, source = seen.frontmatter.description, sources.get(seen.path, "")
        return ListedSkill(
            seen.name, kind, description, seen.path, seen.root.level, seen.status, seen.reason, source, seen.is_copy
        )

    by_name = attrgetter("name")
    found = [(listed("skill", seen), seen) for seen in sorted(skills, key=by_name)]
    plugins = settle([one for root in skill_roots for one in plugins_among_skills(root, target)], "first")
    found += [(listed("plugin", seen), seen) for seen in sorted(plugins, key=by_name)]
    return found + [(listed("subagent", seen), seen) for seen in sorted(subagents, key=by_name)]


def _folders(project: Project) -> list[str]:
    """Return the folders from the one where a tool would start up to the root of the checkout."""
    here = os.getcwd()
    base = project.skills_dir or checkout_of(project.fullsend_dir or here)
    folders, top = [here if is_within(here, base) else base], checkout_of(base)
    while folders[-1] != top and os.path.dirname(folders[-1]) != folders[-1]:
        folders.append(os.path.dirname(folders[-1]))
    return folders
