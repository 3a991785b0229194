"""`lint PATH`: an author's own skills and subagents, which no manifest need list."""

import os
import posixpath
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from resolver.checks.findings import warning
from resolver.checks.references import check_authored_links
from resolver.checks.skills import check_skill, check_subagent, key_position
from resolver.files import is_within, shown
from resolver.manifest.frontmatter import MARKERS, is_plain_name
from resolver.manifest.workspace import Workspace
from resolver.outputs.file_trees import File, read_file, read_folder
from resolver.outputs.skill_files import StagedSkill, frontmatter_in, marker_of
from resolver.problems import Position, Problem, Problems, error
from resolver.project import Project
from resolver.skills.sources import ItemKind, SkillSource, parse_dependency
from resolver.store.checkout import Checkout

_NOT_SEARCHED = frozenset({".git", ".fullsend-cache", ".venv", "__pycache__", "node_modules"})


class AuthoredItem(NamedTuple):
    kind: ItemKind
    path: str
    """The absolute path of a skill's folder, or of a subagent's file."""


def is_path(argument: str, project: Project) -> bool:
    """Whether an argument of `lint` is a path. Where there is a manifest, a bare word names one of its entries."""
    if "/" in argument or os.sep in argument or argument in (".", ".."):
        return True
    has_manifest = bool(project.fullsend_dir or project.skills_dir)
    return os.path.isfile(argument) and argument.endswith(".md") if has_manifest else os.path.lexists(argument)


def check_paths(paths: Iterable[str], problems: Problems) -> list[AuthoredItem]:
    """Add the findings for all that lies at these paths to `problems`, and return what was checked."""
    items: dict[AuthoredItem, None] = {}
    for given in paths:
        with problems:
            items |= dict.fromkeys(_items_at(given))
    names_by_folder: dict[str, dict[str, str]] = {}
    for kind, path in items:
        parent, name = os.path.split(path)
        with problems:
            if kind == "skill":
                problems.extend(_check_skill(path, names_by_folder.setdefault(parent, {})))
            else:
                problems.extend(check_subagent(read_file(Workspace(parent), name, _at(path))))
    return list(items)


def _items_at(given: str) -> list[AuthoredItem]:
    """Return the skill or subagent at a path, or all that lie below it. Raises SendlockError if there is none."""
    path = os.path.abspath(os.path.expanduser(given))
    hint = "name a skill's folder, a folder above skills, or a subagent's .md file"
    if not os.path.exists(path):
        raise error("not-found", f"{given} does not exist", hint=hint)
    if os.path.isdir(path):
        items = list(_items_below(path))
    elif os.path.basename(path) in MARKERS:
        items = [AuthoredItem("skill", os.path.dirname(path))]
    else:
        items = [AuthoredItem("subagent", path)] if path.endswith(".md") else []
    if not items:
        raise error("no-skill-file", f"there is no SKILL.md or subagent in {given}", hint=hint)
    return items


def _items_below(top: str) -> Iterator[AuthoredItem]:
    def refuse(failure: OSError) -> None:
        message = f"cannot read {shown(failure.filename)}: {failure.strerror}"
        raise error("unreadable-file", message, hint="make it readable, or name the skills one by one")

    in_skills: set[str] = set()
    for folder, folders, files in os.walk(top, onerror=refuse):
        folders[:] = sorted(set(folders) - _NOT_SEARCHED)
        if not set(MARKERS).isdisjoint(files):
            yield AuthoredItem("skill", folder)
            in_skills.add(folder)
        elif os.path.dirname(folder) in in_skills:
            in_skills.add(folder)
        elif os.path.basename(folder) == "agents":
            names = (name for name in sorted(files) if name.endswith(".md") and not name.partition(".")[0].isupper())
            yield from (AuthoredItem("subagent", os.path.join(folder, name)) for name in names)
        # The walk follows no link, but a folder of skills may hold links to them.
        links = filter(os.path.islink, (os.path.join(folder, name) for name in folders))
        yield from (AuthoredItem("skill", link) for link in links if _has_marker(link))


def _has_marker(folder: str) -> bool:
    return any(os.path.isfile(os.path.join(folder, marker)) for marker in MARKERS)


def _check_skill(path: str, first_named: dict[str, str]) -> Iterator[Problem]:
    """`first_named` has the path of the first skill of each name in the same folder, and gains this one."""
    folder, files = os.path.basename(path), _read_skill(path)
    yield from check_skill(StagedSkill(folder, shown(path), _at(path), files))
    yield from check_authored_links(path, files)
    if marker := marker_of(files):
        yield from _check_names(path, marker)
        name = frontmatter_in(marker).name or folder
        if (first := first_named.setdefault(name, path)) != path:
            message = f'{shown(first)} has the name "{name}" too'
            yield Problem("duplicate-skill", message, key_position(marker, "name"), "rename one of them")
        yield from _check_dependencies(path, marker)


def _at(path: str) -> Position:
    return Position(shown(path))


def _read_skill(path: str) -> dict[str, File]:
    """Read a skill as it would be published: a link may lead anywhere in its repository."""
    checkout = Checkout.around(path)
    root = checkout.root if checkout else os.getcwd() if is_within(path, os.getcwd()) else path
    files = read_folder(Workspace(root), os.path.relpath(path, root).replace(os.sep, "/"), _at(path), "scripts")
    return {name: file._replace(label=shown(os.path.join(path, name))) for name, file in files.items()}


def _check_names(path: str, marker: File) -> Iterator[Problem]:
    """Find what only the author can mend: the names of the file and of the folder."""
    front, folder = frontmatter_in(marker), os.path.basename(path)
    if (spelling := posixpath.basename(marker.label)) != MARKERS[0]:
        message = f"agent tools look for {MARKERS[0]}, and may not find {spelling}"
        yield warning("rejected", message, Position(marker.label), f"rename it to {MARKERS[0]}")
    # A skill at the root of its repository lies in a folder that whoever clones it may name.
    if is_plain_name(front.name) and front.name != folder and not os.path.exists(os.path.join(path, ".git")):
        message = f'the name "{front.name}" is not the folder\'s, "{folder}": agent tools differ in which they go by'
        yield warning("skill-name", message, key_position(marker, "name"), f"rename the folder to {front.name}")


def _check_dependencies(path: str, marker: File) -> Problems:
    source = SkillSource.local(path.replace(os.sep, "/"), "skill")
    problems = Problems()
    for text, at in frontmatter_in(marker).dependencies:
        with problems:
            needed = parse_dependency(text, at, source, "")
            if needed is None:
                message = f'"{text}" does not name a skill, so it is passed over'
                problems.append(warning("invalid-source", message, at, "write OWNER/REPO/PATH or ../NAME"))
            elif needed.is_local and not _has_marker(needed.item.path):
                hint = "name a skill's folder, starting from this skill's"
                problems.append(Problem("not-found", f'the dependency "{text}" leads to no skill', at, hint))
    return problems
