"""`sendlock.yaml`: the skills and subagents that a project wants in its agent tools."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from resolver.manifest.allowlist import AllowList, prefix_for
from resolver.manifest.entries import Origin, Setting, check_overrides, read_skill_entry
from resolver.manifest.urls import RAW_HOST, is_url, url_problem
from resolver.manifest.workspace import Workspace
from resolver.problems import Position, Problem, Problems, SendlockError, error, likeliest
from resolver.project import SKILLS_MANIFEST
from resolver.skills.sources import GROUPS, ItemKind, SkillSource, parse_source
from resolver.yamltext.fields import Field, UnknownKey

_DECISIVE_KEYS = ("targets", *GROUPS.values())
_KEYS = (*_DECISIVE_KEYS, "allow")
_ORIGIN = Origin(SKILLS_MANIFEST)


class SkillSetEntry(NamedTuple):
    """One item of a list in `sendlock.yaml`."""

    written: str
    source: SkillSource
    at: Position
    overrides: Mapping[str, Setting[str]]


class SkillSet(NamedTuple):
    targets: tuple[Setting[str], ...]
    entries: tuple[SkillSetEntry, ...]
    """The entries of `skills:`, then those of `subagents:`."""
    allow: tuple[str, ...]
    unknown: tuple[UnknownKey, ...]

    def allowed(self) -> AllowList:
        """Return the allow-list: the owners of the manifest's repositories, and the entries of its `allow:`."""
        refusal = "is from an owner that the manifest neither names nor allows"
        return AllowList(self._prefixes(), refusal=refusal, fix="if you trust it, add {} to `allow:` in sendlock.yaml")

    def _prefixes(self) -> Iterator[str]:
        places = filter(None, (entry.source.location for entry in self.entries))
        for owner in (*self.allow, *(f"{place.host}/{place.project.partition('/')[0]}" for place in places)):
            owner = owner.removeprefix("https://").strip("/")
            owner = owner if "." in owner.partition("/")[0] or ":" in owner else f"github.com/{owner}"
            yield f"https://{owner}/"
            if owner.startswith("github.com/"):
                yield f"https://{RAW_HOST}/{owner.removeprefix('github.com/')}/"
        values = (value.value for entry in self.entries for value in entry.overrides.values())
        yield from map(prefix_for, filter(is_url, values))


def load_skillset(workspace: Workspace) -> SkillSet:
    """Read `sendlock.yaml`, taking a missing file as empty. Raises SendlockError with every problem in it."""
    root = Field.parse(workspace.read(SKILLS_MANIFEST) or b"", workspace.label(SKILLS_MANIFEST))
    fields = root.mapping(_KEYS)
    problems = Problems(_misspelt(root.unknown, absent=[key for key in _DECISIVE_KEYS if key not in fields]))
    entries: list[SkillSetEntry] = []
    targets: list[Setting[str]] = []
    allow: list[str] = []
    for kind, key in GROUPS.items():
        with problems:
            for item in fields[key].items():
                with problems:
                    entries.append(_entry(item, kind))
    with problems:
        targets += (Setting(item.text(), item.at, _ORIGIN) for item in fields["targets"].items())
    with problems:
        allow += map(_owner, fields["allow"].items())
    problems.raise_errors()
    return SkillSet(tuple(targets), tuple(entries), tuple(allow), tuple(root.unknown))


def _misspelt(unknown: Iterable[UnknownKey], absent: Sequence[str]) -> Iterator[Problem]:
    """Refuse keys that look misspelt, because ignoring `skils:` would uninstall every skill."""
    for found in unknown:
        if not found.is_for_anchors and (meant := likeliest(found.key, absent, 0.75)):
            yield Problem("unknown-key", f'unknown key "{found.key}"', found.at, f'did you mean "{meant}"?')


def _entry(item: Field, kind: ItemKind) -> SkillSetEntry:
    if kind != "skill":
        return SkillSetEntry(item.text(), parse_source(item.text(), item.at, kind), item.at, {})
    entry = read_skill_entry(item, _ORIGIN)
    source, overrides = parse_source(entry.source.value, item.at), entry.overrides or {}
    urls = (url_problem(value.value, "file", value.at) for value in overrides.values() if "://" in value.value)
    if problems := [*check_overrides(entry), *filter(None, urls)]:
        raise SendlockError(*problems)
    if overrides and source.item.is_pattern:
        hint = "list the one skill beside the pattern, and put the overrides on that entry"
        raise error("invalid-override", "overrides apply to one skill, not to a folder of them", item.at, hint=hint)
    return SkillSetEntry(entry.source.value, source, item.at, overrides)


def _owner(item: Field) -> str:
    if not item.text().removeprefix("https://").strip("/ ") or "*" in item.text():
        hint = "write a GitHub owner, HOST/OWNER, or a URL prefix"
        raise error("invalid-allow-list", f'"{item.text()}" names no owner', item.at, hint=hint)
    return item.text()
