"""Findings about what a skill's text refers to: dead links, and files that are not installed with it."""

import os
import posixpath
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial

from resolver.checks.findings import warning
from resolver.manifest.frontmatter import MARKERS
from resolver.manifest.references import PLUGIN_ROOT, PathReference, is_instructions, references_in
from resolver.manifest.urls import short_repository
from resolver.outputs.file_trees import File
from resolver.problems import Position, Problem, SendlockError, did_you_mean, first_few
from resolver.skills.run import SkillsRun
from resolver.skills.sections import Skill
from resolver.sources.interface import Listing

_MOST_LISTED = 5

type SkillFiles = Mapping[str, File]


def references_of(files: SkillFiles) -> list[PathReference]:
    """Return each path that a skill refers to, at the first line of each file that does."""
    first: dict[object, PathReference] = {}
    for path in sorted(filter(is_instructions, files), key=lambda path: path not in MARKERS):
        for reference in references_in(path, files[path].data):
            first.setdefault((path, reference.path, reference.form), reference)
    return list(first.values())


def check_inner_links(files: SkillFiles) -> Iterator[Problem]:
    """Report the links that stay in the skill's folder and lead to nothing."""
    for link in references_of(files):
        # An agent also tries a path from the skill's own folder, which is how many are written.
        is_found = _holds(files, link.path) or _holds(files, posixpath.normpath(link.written))
        if link.form == "link" and not (link.leaves_the_skill or is_found):
            yield _dead_link(link, files)


def check_authored_links(folder: str, files: SkillFiles) -> Iterator[Problem]:
    """Report what a skill on disk refers to outside its folder, as those who install it will find it."""

    def is_in_sibling(reference: PathReference) -> bool:
        markers = (os.path.join(os.path.dirname(folder), reference.sibling, name) for name in MARKERS)
        return bool(reference.sibling) and any(map(os.path.isfile, markers))

    outward = [reference for reference in references_of(files) if reference.leaves_the_skill]
    paths = [reference for reference in outward if reference.form != "plugin"]
    real = [each for each in paths if os.path.exists(os.path.normpath(os.path.join(folder, each.path)))]
    yield from (_dead_link(each, files) for each in paths if each.form == "link" and each not in real)
    if lost := [reference for reference in real if not is_in_sibling(reference)]:
        hint = "move each into the skill's folder, or put a symlink to it there"
        yield _missing(os.path.basename(folder), lost, files, hint, lambda reference: reference.written)


def check_outer_references(
    run: SkillsRun, checked: Mapping[str, Skill], installed: Mapping[str, SkillFiles]
) -> Iterator[Problem]:
    """Report what the `checked` skills refer to and no installed skill has. Both mappings are by installed name."""
    lacking: dict[str, list[PathReference]] = {}
    broken: set[tuple[str, PathReference]] = set()
    for name, renamed, references in _links_to_renamed(run, installed):
        broken |= {(name, reference) for reference in references}
        if name in checked or renamed.name in checked:
            yield _renamed(name, renamed, references, installed[name])
    for name, skill in checked.items():
        outward = [
            each for each in references_of(installed[name]) if each.leaves_the_skill and (name, each) not in broken
        ]
        if in_plugin := [reference for reference in outward if reference.form == "plugin"]:
            yield _needs_plugin(name, skill, in_plugin, installed[name])
        if paths := [each for each in outward if each.form != "plugin" and not _is_installed(each, installed)]:
            lacking[name] = paths
    real = _in_their_sources(run, {name: (checked[name], references) for name, references in lacking.items()})
    for name, references in lacking.items():
        skill, files = checked[name], installed[name]
        yield from (_dead_link(each, files) for each in references if each.form == "link" and each not in real[name])
        if real[name]:
            yield _missing(
                name, real[name], files, _way_to_get(run, skill, real[name]), partial(_with_origin, run, skill)
            )


def _links_to_renamed(
    run: SkillsRun, installed: Mapping[str, SkillFiles]
) -> Iterator[tuple[str, Skill, list[PathReference]]]:
    """Yield each skill's name with a skill that `as:` has renamed, and its references to that skill's former folder."""
    skills = [skill for item, skill in run.skills.items() if item.kind == "skill" and skill.name in installed]
    for renamed in (skill for skill in skills if skill.alias not in ("", skill.source.item.folder_name)):
        item = renamed.source.item
        for skill in skills:
            own = skill.source.item
            if (own.repository, posixpath.dirname(own.path)) == (item.repository, posixpath.dirname(item.path)):
                references = [each for each in references_of(installed[skill.name]) if each.sibling == item.folder_name]
                if references:
                    yield skill.name, renamed, references


def _in_their_sources(
    run: SkillsRun, skills: Mapping[str, tuple[Skill, list[PathReference]]]
) -> dict[str, list[PathReference]]:
    """Return the references that lead to something where each skill comes from. Out of reach, all links count."""
    real, looks = {}, {}
    for name, (skill, references) in skills.items():
        if skill.is_local:
            paths = {
                each: os.path.normpath(run.workspace.path(each.target(skill.source.item.path))) for each in references
            }
            real[name] = [each for each in references if os.path.exists(paths[each])]
        else:
            address = skill.source.address.at(run.contents[skill.url].commit)
            looks[name] = address, partial(_in_commit, skill, references)
    for name, found in zip(looks, run.fetcher.list_trees(list(looks.values())), strict=True):
        real[name] = [each for each in skills[name][1] if each.form == "link"] if isinstance(found, Problem) else found
    return real


def _in_commit(skill: Skill, references: Sequence[PathReference], listing: Listing) -> list[PathReference]:
    found = []
    for reference in references:
        folder, name = posixpath.split(reference.target(skill.source.item.path))
        with suppress(SendlockError):
            found += [reference] if name in listing.entries(folder) else []
    return found


def _holds(paths: Collection[str], path: str) -> bool:
    return path == "." or path in paths or any(each.startswith(f"{path}/") for each in paths)


def _is_installed(reference: PathReference, installed: Mapping[str, SkillFiles]) -> bool:
    if reference.sibling not in installed:
        return reference.path == ".."
    return _holds(installed[reference.sibling], reference.on_shelf.partition("/")[2] or ".")


def _with_origin(run: SkillsRun, skill: Skill, reference: PathReference) -> str:
    if place := skill.source.location:
        place = place._replace(
            ref=run.contents[skill.url].commit, path=reference.target(skill.source.item.path), view="blob"
        )
        return f"{reference.written} is {place.url}"
    return reference.written


def _way_to_get(run: SkillsRun, skill: Skill, references: Sequence[PathReference]) -> str:
    import shlex

    parent = posixpath.dirname(skill.source.item.path)
    names = (
        each.sibling for each in references if posixpath.basename(each.path) in MARKERS and each.path.count("/") == 2
    )
    # The entry's source has the version as the user wrote it.
    origin = skill.entry.source if skill.entry else skill.source
    siblings = [origin.at_path(posixpath.join(parent, name)) for name in dict.fromkeys(names)]
    if absent := [sibling.spelling for sibling in siblings if sibling.item not in run.skills]:
        return f"run `{shlex.join(['sendlock', 'skills', 'add', *absent])}`"
    return "to have one, add it to the skill with `overrides:`, and override the file that refers to it"


def _at(reference: PathReference, files: SkillFiles) -> Position:
    return Position(files[reference.file].label, reference.line)


def _listed(lines: Sequence[str]) -> tuple[str, ...]:
    return first_few(list(dict.fromkeys(lines)), _MOST_LISTED)


def _dead_link(link: PathReference, files: SkillFiles) -> Problem:
    hint = "correct the path, or add the file"
    hint = hint if link.leaves_the_skill else did_you_mean(link.path, _namesakes(link, files), hint)
    return warning("dead-link", f"the link to {link.written} leads to nothing", _at(link, files), hint)


def _namesakes(link: PathReference, files: SkillFiles) -> list[str]:
    name = posixpath.basename(link.path).lower()
    start = posixpath.join("/", posixpath.dirname(link.file))
    return [posixpath.relpath(f"/{path}", start) for path in files if posixpath.basename(path).lower() == name]


def _missing(
    name: str,
    references: Sequence[PathReference],
    files: SkillFiles,
    hint: str,
    describe: Callable[[PathReference], str],
) -> Problem:
    message = f"skill {name} refers to files outside its folder, which will be missing where it is installed"
    details = _listed([describe(reference) for reference in references])
    return warning("missing-reference", message, _at(references[0], files), hint)._replace(details=details)


def _renamed(name: str, renamed: Skill, references: Sequence[PathReference], files: SkillFiles) -> Problem:
    message = f"skill {name} refers to {renamed.source.item.folder_name}, which is installed as {renamed.name}"
    hint = f"delete `as: {renamed.alias}` from sendlock.yaml, or override the file with one that has the new name"
    details = _listed([reference.written for reference in references])
    return warning("missing-reference", message, _at(references[0], files), hint)._replace(details=details)


def _needs_plugin(name: str, skill: Skill, references: Sequence[PathReference], files: SkillFiles) -> Problem:
    message = f"skill {name} uses {PLUGIN_ROOT}, which is set only for a plugin, so these will be missing"
    home = f" of {short_repository(skill.source.item.repository)}" if not skill.is_local else ""
    hint = f"add the whole plugin{home} with `skills add --plugin`, or give the skill its own copies with `overrides:`"
    details = _listed([f"{PLUGIN_ROOT}/{reference.written}" for reference in references])
    return warning("missing-reference", message, _at(references[0], files), hint)._replace(details=details)
