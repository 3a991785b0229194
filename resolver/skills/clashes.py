"""Skills that would be installed under one name."""

from collections.abc import Callable, Iterable, Iterator

from lockfiles.model import is_link_field
from resolver.manifest.frontmatter import is_usable_name, name_on_disk
from resolver.problems import Position, Problem, Problems
from resolver.skills.sections import Skill
from resolver.skills.sources import Item, ItemKind, SkillSource

type Slot = tuple[ItemKind, str]


def slot_of(skill: Skill) -> Slot:
    """Return what two skills must not share: the kind, and the name as a disk compares it."""
    return skill.source.item.kind, name_on_disk(skill.name)


def latecomers(settled: Iterable[Skill], newcomers: Iterable[Skill]) -> dict[Item, Problem]:
    """Return a warning for each of the patterns' new members that must stay out because its name is taken."""
    holders = {slot_of(skill): skill for skill in settled if not (skill.is_local and skill.source.item.is_tree)}
    left_out = {}
    for skill in newcomers:
        if (holder := holders.setdefault(slot_of(skill), skill)).source.item != skill.source.item:
            message = f'{skill.source.item} is left out, because {holder.source.item} has the name "{skill.name}"'
            hint = f"add it to the entry's `exclude:`, or for both run `{_renaming(skill)}`"
            left_out[skill.source.item] = Problem("duplicate-skill", message, skill.at, hint, "warning")
    return left_out


def without_linked_namesakes(
    skills: dict[Item, Skill], is_locked: Callable[[Skill], bool], problems: Problems
) -> dict[Item, Skill]:
    """Drop each skill that only links ask for and whose name is taken, and add a warning for it to `problems`."""
    required = _reachable(skills, lambda item, at: not is_link_field(at.field))
    holders = {slot_of(skill): skill for item, skill in skills.items() if item in required}
    barred = set()
    for skill in sorted((skills[item] for item in skills if item not in required), key=is_locked, reverse=True):
        if (holder := holders.setdefault(slot_of(skill), skill)) is not skill:
            barred.add(skill.source.item)
            message = f'{skill.source.item} is left out, because {holder.source.item} has the name "{skill.name}"'
            hint = "the link leads to that other skill; if that will not do, give it another name with `as:`"
            problems.append(Problem("duplicate-skill", message, skill.at, hint, "warning"))
    if not barred:
        return skills

    def stays(item: Item, at: Position) -> bool:
        return not (item in barred and is_link_field(at.field))

    kept = _reachable(skills, stays)
    return {
        item: skill._replace(needs=[(needed, at) for needed, at in skill.needs if stays(needed.item, at)])
        for item, skill in skills.items()
        if item in kept
    }


def _reachable(skills: dict[Item, Skill], follows: Callable[[Item, Position], bool]) -> set[Item]:
    queue = [item for item, skill in skills.items() if skill.entry]
    reached = set(queue)
    for item in queue:
        new = {needed.item for needed, at in skills[item].needs if follows(needed.item, at)} - reached
        reached |= new
        queue += new
    return reached


def renaming_command(source: SkillSource, name: str) -> str:
    """Return the command that adds a skill under another name than the one that it has."""
    import shlex

    owner = "local" if source.is_local else "site"
    owner = source.location.project.partition("/")[0] if source.location else owner
    return shlex.join(["sendlock", "skills", "add", source.spelling, "--as", f"{owner}-{name}"])


def _renaming(skill: Skill) -> str:
    source = skill.entry.source.at_path(skill.source.item.path) if skill.entry else skill.source
    return renaming_command(source, skill.name)


def name_clashes(skills: Iterable[Skill]) -> Iterator[Problem]:
    """Yield an error for each skill whose name cannot be used, or is the name of an earlier one."""
    named: dict[Slot, list[Skill]] = {}
    for skill in skills:
        if not is_usable_name(skill.name):
            message = f'{skill.source} would be installed as "{skill.name}", which is not a usable name'
            hint = "give it a name: of letters, digits, `.`, `-` and `_`, or give its entry one with `as:`"
            yield Problem("invalid-name", message, skill.at, hint)
            continue
        namesakes = named.setdefault(slot_of(skill), [])
        if other := next((other for other in namesakes if not _one_covers(other, skill)), None):
            message = f'both {other.source} and {skill.source} are named "{skill.name}"'
            can_cover = skill.source.item.is_tree and skill.is_local != other.is_local
            way = "give the local files as overrides" if can_cover else f"run `{_renaming(skill)}`"
            way = "install the other in another project" if skill.source.item.kind == "plugin" else way
            details = (f"the first is from {other.at}",)
            yield Problem("duplicate-skill", message, skill.at, f"keep one of them, or {way}", details=details)
        namesakes.append(skill)


def _one_covers(one: Skill, other: Skill) -> bool:
    """Whether one is local, and its files are to be laid over the other's. Two that are named singly are a slip."""
    has_member = any(skill.entry and skill.entry.source.item.is_pattern for skill in (one, other))
    return one.source.item.kind == "skill" and one.is_local != other.is_local and has_member
