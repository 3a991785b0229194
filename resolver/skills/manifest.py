"""`sendlock.yaml`: the skills, subagents and plugins that a project wants in its agent tools."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from resolver.manifest.allowlist import AllowList, prefix_for
from resolver.manifest.entries import Origin, Setting, SkillEntry, check_overrides, read_overrides, read_skill_entry
from resolver.manifest.frontmatter import MARKERS, is_usable_name, name_key
from resolver.manifest.urls import RAW_HOST, Publication, is_url, url_problem
from resolver.manifest.workspace import Workspace
from resolver.problems import Position, Problem, Problems, SendlockError, did_you_mean, error, likeliest
from resolver.project import SKILLS_MANIFEST
from resolver.skills.sources import GROUPS, ItemKind, SkillSource, parse_source
from resolver.yamltext.fields import Field, UnknownKey

_DECISIVE_KEYS = ("targets", *GROUPS.values())
_KEYS = (*_DECISIVE_KEYS, "allow")
_ENTRY_KEYS = ("source", "exclude", "as", "overrides", "marketplace")
_ORIGIN = Origin(SKILLS_MANIFEST)


class SkillSetEntry(NamedTuple):
    """One item of a list in `sendlock.yaml`."""

    written: str
    source: SkillSource
    at: Position
    overrides: Mapping[str, Setting[str]] = {}
    exclude: tuple[str, ...] = ()
    """The names that a pattern leaves out."""
    alias: str = ""
    """The name that `as:` gives in place of the skill's own."""
    marketplace: SkillSource | None = None
    """The marketplace that lists a plugin which lies in another repository."""

    def excludes(self, name: str) -> bool:
        return name_key(name) in map(name_key, self.exclude)


class SkillSet(NamedTuple):
    targets: tuple[Setting[str], ...]
    entries: tuple[SkillSetEntry, ...]
    """The entries of `skills:`, then those of `subagents:` and of `plugins:`."""
    allow: tuple[str, ...]
    unknown: tuple[UnknownKey, ...]

    def sources(self) -> list[SkillSource]:
        """Return the source of each entry, and of each marketplace that an entry names."""
        return [source for entry in self.entries for source in (entry.source, entry.marketplace) if source]

    def allowed(self) -> AllowList:
        """Return the allow-list: the owners of the manifest's repositories, and the entries of its `allow:`."""
        refusal = "is from an owner that the manifest neither names nor allows"
        fix = "if you trust it, add {} to `allow:` in sendlock.yaml"
        sources = (source for source in self.sources() if source.clone_url)
        clone_urls = {source.item.repository: source.clone_url for source in sources}
        return AllowList(self._prefixes(), refusal=refusal, fix=fix, clone_urls=clone_urls)

    def _prefixes(self) -> Iterator[str]:
        places = filter(None, (source.location for source in self.sources()))
        for owner in (*self.allow, *(f"{place.host}/{place.project.partition('/')[0]}" for place in places)):
            owner = owner.removeprefix("https://").strip("/")
            owner = owner if "." in owner.partition("/")[0] or ":" in owner else f"github.com/{owner}"
            yield f"https://{owner}/"
            if owner.startswith("github.com/"):
                yield f"https://{RAW_HOST}/{owner.removeprefix('github.com/')}/"
        for site in (entry.source.address for entry in self.entries):
            if isinstance(site, Publication):
                # As with a repository, the first folder of a URL is taken for its owner's.
                yield from (f"{site.origin}#", "/".join(site.origin.partition("?")[0].split("/")[:4]) + "/")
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


def read_entry(item: Field) -> SkillEntry:
    """Read an entry's source and overrides, in any of its forms, without judging them."""
    if not has_named_fields(item):
        return read_skill_entry(item, _ORIGIN)
    fields = item.mapping()
    at = item.at._replace(line=fields["source"].at.line)
    return SkillEntry(Setting(fields["source"].text(), at, _ORIGIN), read_overrides(fields["overrides"], at, _ORIGIN))


def has_named_fields(item: Field) -> bool:
    """Whether the entry is written with `source:`. No source is spelt like a field, since a source has a slash."""
    return item.is_mapping and not item.mapping().keys().isdisjoint(_ENTRY_KEYS)


def _entry(item: Field, kind: ItemKind) -> SkillSetEntry:
    exclude, alias = _exclusions_and_alias(item) if has_named_fields(item) else ((), "")
    listed = read_entry(item)
    written, at, overrides = listed.source.value, listed.source.at, listed.overrides or {}
    source = parse_source(written, at, kind)
    urls = (url_problem(value.value, "file", value.at) for value in overrides.values() if "://" in value.value)
    if problems := [*check_overrides(listed), *filter(None, urls)]:
        raise SendlockError(*problems)
    if alias and kind == "plugin":
        hint = "drop `as:`; the name is part of each of the plugin's commands"
        raise error("invalid-skill-entry", "a plugin cannot be renamed", at, hint=hint)
    if overrides and kind == "subagent":
        raise error("invalid-override", "a subagent takes no overrides", at, hint="list a local copy in its place")
    if overrides and source.item.is_pattern:
        hint = "list the one skill beside the pattern, and put the overrides on that entry"
        raise error("invalid-override", "overrides apply to one skill, not to a folder of them", at, hint=hint)
    if alias and source.item.is_pattern:
        hint = "list the one skill beside the pattern, and put `as:` on that entry"
        raise error("invalid-skill-entry", "`as:` names one skill, not a folder of them", at, hint=hint)
    if alias and not overrides.keys().isdisjoint(MARKERS):
        hint = "drop `as:`, and write the name in your SKILL.md"
        raise error("invalid-skill-entry", "both `as:` and an override of SKILL.md name the skill", at, hint=hint)
    if exclude and not source.item.is_pattern:
        hint = f"drop it, or write {source.everything().spelling}"
        raise error("invalid-skill-entry", "`exclude:` needs a source that ends in `*` or `**`", at, hint=hint)
    return SkillSetEntry(written, source, at, overrides, exclude, alias, _marketplace(item, kind))


def _marketplace(item: Field, kind: ItemKind) -> SkillSource | None:
    if not has_named_fields(item) or not (field := item.mapping()["marketplace"]):
        return None
    source = parse_source(field.text(), field.at, "plugin")
    if kind != "plugin" or source.range:
        message = "`marketplace:` is for a plugin, and takes no range of versions"
        raise error("invalid-skill-entry", message, field.at, hint="drop it, or write OWNER/REPO@COMMIT")
    return source


def _exclusions_and_alias(item: Field) -> tuple[tuple[str, ...], str]:
    """An unknown key is refused here, since ignoring `exlude:` would install what it bars."""
    fields = item.mapping()
    for key in (key for key in fields if key not in _ENTRY_KEYS):
        hint = did_you_mean(key, _ENTRY_KEYS, "write the source after `source:`, beside `exclude`, `as` or `overrides`")
        raise error("unknown-key", f'unknown key "{key}"', fields[key].at, hint=hint)
    if not fields["source"]:
        raise error("invalid-skill-entry", "the entry has no source", item.at, hint="write it after `source:`")
    if (alias := fields["as"]) and not is_usable_name(alias.text()):
        hint = "use letters, digits, `.`, `-` and `_`"
        raise error("invalid-name", f'"{alias.text()}" is not a usable name', alias.at, hint=hint)
    return fields["exclude"].texts(), alias.text()


def _owner(item: Field) -> str:
    if not item.text().removeprefix("https://").strip("/ ") or "*" in item.text():
        hint = "write a GitHub owner, HOST/OWNER, or a URL prefix"
        raise error("invalid-allow-list", f'"{item.text()}" names no owner', item.at, hint=hint)
    return item.text()
