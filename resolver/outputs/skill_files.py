"""Skills as the agent gets them: with their dependencies, and with per-file overrides applied."""

import os
import posixpath
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import TYPE_CHECKING, Literal, NamedTuple

from resolver.agents.inherited import url_of
from resolver.content import MAX_TREE_FILES, Blob, Content
from resolver.manifest.entries import Origin, Setting
from resolver.manifest.frontmatter import MARKERS, Frontmatter, is_valid_identity, parse_frontmatter
from resolver.manifest.urls import last_segment
from resolver.manifest.workspace import Workspace
from resolver.outputs.file_trees import File, checked, fetched_folder, read_folder, read_override
from resolver.problems import Position, Problem, Problems, error, likeliest

if TYPE_CHECKING:
    from resolver.agents.resolve import Agent, Variant

Change = Literal["override", "added", "removed"]


_Entry = tuple[Setting[str], dict[str, Setting[str]]]


class Override(NamedTuple):
    body: bytes | Blob | None
    """None removes the file."""
    at: Position
    label: str = ""
    """How messages name the file that `body` came from."""
    origins: tuple[str, ...] = ()


class Patched(NamedTuple):
    files: Mapping[str, File]
    changes: Mapping[str, Change]
    warnings: tuple[Problem, ...]


class StagedSkill(NamedTuple):
    name: str
    """The skill's identity, which is the name of its folder wherever it is put."""
    source: str
    """A URL without its pin, or a local path as messages show it."""
    at: Position
    """The entry, or the `dependencies:` item, that brought it in."""
    files: Mapping[str, File]
    changes: Mapping[str, Change] = {}
    warnings: tuple[Problem, ...] = ()


def apply_overrides(files: Mapping[str, File], overrides: Mapping[str, Override]) -> Patched:
    """Return a changed copy of a skill. A replaced file keeps its mode; an added one is not executable.

    The keys have passed `rules.check_overrides`. Raises SendlockError for all that cannot name a file of this skill.
    """
    if not overrides:
        return Patched(files, {}, ())
    patched, problems = dict(files), Problems()
    changes: dict[str, Change] = {}
    for key, (body, at, label, origins) in sorted(overrides.items()):
        if fault := _obstacle(key, patched):
            hint = "name one file; override each file of a directory separately"
            problems.append(Problem("invalid-override", f'override "{key}" {fault}', at, hint))
        elif body is not None:
            changes[key] = "override" if key in patched else "added"
            patched[key] = File(body, key in patched and patched[key].executable, label, origins)
        elif patched.pop(key, None):
            changes[key] = "removed"
        else:
            message = f'override "{key}" is null but the skill has no such file; nothing removed'
            problems.append(Problem("nothing-removed", message, at, _removal_hint(key, files), "warning"))
    problems.raise_errors()
    added = [key for key in changes if changes[key] == "added"]
    return Patched(checked(patched, overrides[added[-1]].at) if added else patched, changes, tuple(problems))


def marker_of(files: Mapping[str, File]) -> File | None:
    return next((files[name] for name in MARKERS if name in files), None)


@lru_cache(maxsize=1 << 12)
def frontmatter_in(marker: File) -> Frontmatter:
    return parse_frontmatter(marker.data, marker.label)


def stage_skills(agent: Agent, variant: Variant, problems: Problems) -> list[StagedSkill]:
    """Return the skills in their final order, dependencies last. A skill that fails only adds to `problems`."""
    staged: dict[str, StagedSkill] = {}
    for source, overrides in _distinct_entries(agent, variant, problems):
        with problems:
            skill = _stage(agent, source, overrides)
            if (first := staged.setdefault(skill.name, skill)) is not skill:
                message = f'"{first.source}" and "{skill.source}" both resolve to the sandbox name "{skill.name}"'
                hint = "keep one, or give one another name:; only a local skill can replace one that is inherited"
                problems.append(Problem("duplicate-skill", message, skill.at, hint, details=(f"first at {first.at}",)))
    return list(staged.values())


def read_skill(
    workspace: Workspace,
    contents: Mapping[str, Content],
    source: str,
    at: Position,
    written: Mapping[str, Setting[str]],
    max_files: int = MAX_TREE_FILES,
) -> tuple[Mapping[str, File], Patched]:
    """Return a skill's files before and after its overrides. `source` is a key of `contents`, or a local path.

    An override whose URL is not in `contents` is passed over: resolving has failed on it, and said why.
    """
    problems, overrides = Problems(), {}
    for key, value in written.items():
        with problems:
            if not value.value:
                overrides[key] = Override(None, value.at)
            elif not (url := url_of(value, "file")):
                file = read_override(workspace, value.value, key, value.at)
                overrides[key] = Override(file.body, value.at, file.label, file.origins)
            elif url in contents:
                overrides[key] = Override(contents[url].blob, value.at, url)
    with problems:
        if source in contents:
            files = fetched_folder(source, contents[source])
        else:
            files = read_folder(workspace, source, at, "overridden skill" if written else "plain", max_files)
        patched = apply_overrides(files, overrides)
    problems.raise_errors()
    return files, patched


def _obstacle(key: str, files: Mapping[str, File]) -> str | None:
    if any(path.startswith(f"{key}/") for path in files):
        return "names a directory"
    return next((f'lies below the file "{path}"' for path in files if key.startswith(f"{path}/")), None)


def _removal_hint(key: str, files: Iterable[str]) -> str:
    close = likeliest(key, files, 0.85)
    return f'did you mean "{close}"? If not, drop the key' if close else "fix the path, or drop the key"


def _distinct_entries(agent: Agent, variant: Variant, problems: Problems) -> Iterable[_Entry]:
    """The first entry for each skill, with the overrides of all. Equal bytes in folders of one name are one skill."""
    listed = [(entry.source, entry.overrides or {}) for entry in variant.harness.skills]
    listed += [(Setting(use.url, use.at, Origin(use.parent)), {}) for use in variant.direct if use.role == "dependency"]
    entries: dict[object, _Entry] = {}
    for source, overrides in listed:
        url = url_of(source, "skill")
        if url and url not in agent.contents:
            continue  # Resolving has said why.
        key = (agent.contents[url].digest, last_segment(url)) if url else posixpath.normpath(source.value)
        _, united = entries.setdefault(key, (source, {}))
        for path, value in overrides.items():
            other = united.setdefault(path, value)
            if _meaning(other) != _meaning(value):
                message = f'override for "{path}" is also set by another entry for the same skill'
                hint = f"set it in one entry only, or to the same value as at {other.at}"
                problems.append(Problem("override-conflict", message, value.at, hint))
    return entries.values()


def _meaning(value: Setting[str]) -> str:
    return value.value and (url_of(value, "file") or posixpath.normpath(value.value))


def _stage(agent: Agent, source: Setting[str], written: Mapping[str, Setting[str]]) -> StagedSkill:
    url = url_of(source, "skill")
    label = url or agent.workspace.label(posixpath.normpath(source.value))
    if written and not url and not os.path.lexists(agent.workspace.path(source.value)):
        message = f'skill "{source.value}" does not exist, and no inherited skill is named "{last_segment(label)}"'
        hint = "to patch a base's skill, end the path in the name: that its SKILL.md declares"
        raise error("not-found", message, source.at, hint=hint)
    files, patched = read_skill(agent.workspace, agent.contents, url or source.value, source.at, written)
    name = last_segment(label)
    for marker in filter(None, (marker_of(files), marker_of(patched.files))):
        name = frontmatter_in(marker).identity(name)
    if not is_valid_identity(name):
        hint = "declare a name: of letters, digits, `.`, `-` and `_` that does not start with a dot"
        raise error("invalid-skill-name", f'"{name}" is not a valid skill name', source.at, hint=hint)
    return StagedSkill(name, label, source.at, *patched)
