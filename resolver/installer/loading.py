"""What a tool finds in its folders, and which of that it loads."""

import codecs
import os
import tomllib
from collections.abc import Container, Iterator, Sequence
from contextlib import suppress
from typing import Literal, NamedTuple

from resolver.content import MAX_FILE_BYTES
from resolver.files import read_bytes, read_if_possible
from resolver.installer.copies import Mark, scan, without_litter
from resolver.installer.places import expand_folder, label_of
from resolver.installer.targets import Demand, Target, Twins, is_users
from resolver.manifest.frontmatter import (
    MAX_DESCRIPTION,
    Frontmatter,
    is_plain_name,
    is_valid_identity,
    parse_frontmatter,
)
from resolver.project import SKILLS_MANIFEST
from resolver.skills.marketplace import PLUGIN_FILE, json_object
from resolver.skills.sources import ItemKind

MARKER = "SKILL.md"
_MAX_NESTING = 6

Level = Literal["project", "user", "built-in"]
Status = Literal["loaded", "shadowed", "contested", "rejected"]

_OBJECTIONS: dict[Demand, str] = {
    "no-byte-order-mark": "its SKILL.md starts with a byte-order mark",
    "frontmatter": "it has no frontmatter",
    "yaml": "its frontmatter is not valid YAML",
    "yaml-but-for-colons": "its frontmatter is not valid YAML",
    "name": "it declares no name",
    "plain-name": "its name is not up to 64 lowercase letters, digits and single hyphens",
    "description": "it has no description",
    "short-description": f"its description has more than {MAX_DESCRIPTION:,} characters",
}


def name_in(target: Target, folder: str, front: Frontmatter) -> str:
    if target.naming == "folder" or (target.naming == "folder-if-odd" and not is_valid_identity(front.name)):
        return folder
    return ("-".join(front.name.split()) if target.naming == "hyphenated" else front.name) or folder


def objection(target: Target, marker: bytes, front: Frontmatter) -> str:
    """Why the tool rejects the skill, if it does."""
    if front.name in target.reserved:
        return "a built-in skill has that name"
    return next((_OBJECTIONS[demand] for demand in target.demands if not _meets(demand, marker, front)), "")


def _meets(demand: Demand, marker: bytes, front: Frontmatter) -> bool:
    match demand:
        case "no-byte-order-mark":
            return not marker.startswith(codecs.BOM_UTF8)
        case "frontmatter":
            return front.body != marker.removeprefix(codecs.BOM_UTF8)
        case "yaml":
            return not front.flaws
        case "yaml-but-for-colons":
            lines = dict(enumerate(marker.split(b"\n"), 1)) if front.flaws else {}
            return all(flaw.at and lines.get(flaw.at.line, b"").count(b":") > 1 for flaw in front.flaws)
        case "name":
            return bool(front.name)
        case "plain-name":
            return is_plain_name(front.name)
        case "description":
            return bool(front.description)
        case "short-description":
            return len(front.description) <= MAX_DESCRIPTION


class Root(NamedTuple):
    """A folder that a tool searches."""

    path: str
    level: Level


class Sighting(NamedTuple):
    """A skill or subagent that a tool finds on the disk."""

    name: str
    path: str
    """A skill's folder, or a subagent's file."""
    root: Root
    frontmatter: Frontmatter
    status: Status = "loaded"
    reason: str = ""
    is_copy: bool = False
    """Whether the namesake that shadows it has the same files."""

    def marks(self) -> dict[str, Mark]:
        """Return the digest of each file by its path inside, to compare with another copy."""
        folder, name = os.path.split(os.path.realpath(self.path))
        with suppress(OSError):
            return {path[len(name) + 1 :]: mark for path, mark in without_litter(folder, scan(folder, name)).items()}
        return {}


def roots_of(target: Target, folders: Sequence[str], kind: ItemKind, *, built_in: str = "") -> list[Root]:
    """Return the tool's folders in order of precedence. `folders` lead from where it starts to the project's root."""
    variable, dropped = target.dropped_by
    table = tuple(
        name
        for name in target.searched(kind)
        if name not in dropped or os.environ.get(variable, "0") in ("", "0", "false")
    )
    if not target.searches_upward:
        signs = [SKILLS_MANIFEST, *(name for name in target.skills if not is_users(name))]
        nearest = (folder for folder in folders if any(os.path.exists(os.path.join(folder, sign)) for sign in signs))
        folders = [next(nearest, folders[-1])]
    roots = [Root(path, "user") for path in _configured(target, folders[0])] if kind == "skill" else []
    for name in table:
        level: Level = "user" if is_users(name) else "project"
        roots += (Root(path, level) for folder in folders if (path := expand_folder(name, folder)))
    roots += [Root(os.path.abspath(built_in), "built-in")] if built_in and kind == "skill" else []
    distinct: dict[str, Root] = {}
    for root in roots:
        distinct.setdefault(os.path.realpath(root.path), root)
    return list(distinct.values())


def _configured(target: Target, base: str) -> list[str]:
    for name in target.extra_paths_in:
        with suppress(OSError, ValueError, KeyError, TypeError):
            settings = tomllib.loads(read_bytes(expand_folder(name, base), MAX_FILE_BYTES).decode("utf-8-sig"))
            return [os.path.join(base, os.path.expanduser(path)) for path in settings["skill_paths"]]
    return []


def skills_in(root: Root, target: Target, passing_over: Container[str] = ()) -> Iterator[Sighting]:
    """Yield the skills in one folder, except the entries at its top that `passing_over` names."""
    seen = set()
    pending = [(path, 1) for path in _entries(root.path, target) if os.path.basename(path) not in passing_over]
    for path, depth in pending:
        if not os.path.isdir(path) or (real := os.path.realpath(path)) in seen:
            continue
        seen.add(real)
        if (marker := read_if_possible(os.path.join(path, MARKER), MAX_FILE_BYTES)) is not None:
            front = parse_frontmatter(marker, MARKER)
            name, reason = name_in(target, os.path.basename(path), front), objection(target, marker, front)
            yield Sighting(name, path, root, front, "rejected" if reason else "loaded", reason)
        if target.finds_nested and depth < _MAX_NESTING:
            pending += ((inner, depth + 1) for inner in _entries(path, target))


def plugins_among_skills(root: Root, target: Target) -> Iterator[Sighting]:
    for path in _entries(root.path, target) if target.loads_plugins else ():
        if manifest := json_object(read_if_possible(os.path.join(path, PLUGIN_FILE), MAX_FILE_BYTES) or b""):
            front = Frontmatter(str(manifest.get("name") or ""), str(manifest.get("description") or ""))
            yield Sighting(front.name or os.path.basename(path), path, root, front)


def subagents_in(root: Root, target: Target, passing_over: Container[str] = ()) -> Iterator[Sighting]:
    for path in _entries(root.path, target):
        stem, ending = os.path.splitext(os.path.basename(path))
        if ending == target.subagent_ending and stem + ending not in passing_over:
            text = read_if_possible(path, MAX_FILE_BYTES)
            front = None if text is None else _profile(text) if ending == ".toml" else parse_frontmatter(text, path)
            yield from [Sighting(front.name or stem, path, root, front)] if front else []


def settle(sightings: Sequence[Sighting], twins: Twins) -> list[Sighting]:
    """Mark each sighting that loses to a namesake. `sightings` are in order of precedence."""
    namesakes: dict[str, list[Sighting]] = {}
    for sighting in sightings:
        if sighting.status == "loaded":
            namesakes.setdefault(sighting.name, []).append(sighting)
    losers: dict[str, Sighting] = {}
    for first, *others in namesakes.values() if twins != "all" else ():
        differing = [other for other in others if other.marks() != first.marks()]
        for other in others:
            reason = f"{'by' if other in differing else 'a copy of'} {label_of(first.path)}"
            losers[other.path] = other._replace(status="shadowed", reason=reason, is_copy=other not in differing)
        for one in (first, *others) if differing and twins == "any" else ():
            losers[one.path] = one._replace(status="contested", reason="any one of this name may load")
    return [losers.get(one.path, one) for one in sightings]


def _entries(folder: str, target: Target) -> list[str]:
    try:
        names = sorted(os.listdir(folder))
    except OSError:
        return []
    return [os.path.join(folder, name) for name in names if target.finds_hidden or not name.startswith(".")]


def _profile(text: bytes) -> Frontmatter | None:
    with suppress(ValueError):
        profile = tomllib.loads(text.decode())
        if profile.get("agent_type") == "subagent":
            return Frontmatter(description=str(profile.get("description", "")))
    return None
