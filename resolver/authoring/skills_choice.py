"""Which entries `skills add` writes for a source, and what it says about the rest of the repository."""

import os
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from resolver.authoring.plugin_choice import choose_plugins, enclosing_left_out, plugins_left_out, refuse_plugins_alone
from resolver.manifest.frontmatter import is_usable_name, name_on_disk
from resolver.problems import Problem, Problems, SendlockError, error, some_of
from resolver.skills.browsing import Browser, Offer
from resolver.skills.clashes import Slot, renaming_command
from resolver.skills.discovery import FoundItem, Omission, likely_members
from resolver.skills.sources import Item, SkillSource
from resolver.skills.typed import TypedSource

_MOST_PATHS_SHOWN = 4


class Wishes(NamedTuple):
    """The options of `skills add` that choose among a source's contents."""

    names: Sequence[str] = ()
    exclude: Sequence[str] = ()
    alias: str = ""
    subagent: bool = False
    full_depth: bool = False
    plugins: Sequence[str] = ()

    def check(self, sources: Sequence[str]) -> None:
        """Raise SendlockError if the options cannot be met for these sources, whatever they hold."""
        has_others = self.names or self.exclude or self.alias or self.subagent or self.full_depth
        if self.plugins and (len(sources) > 1 or has_others):
            message = "--plugin takes one source, and no other option that chooses"
            raise error("usage", message, hint="add the plugins by themselves")
        if len(sources) > 1 and (self.names or self.exclude or self.alias):
            raise error("usage", "--skill, --exclude and --as take one source", hint="add the sources one at a time")
        if self.exclude and (self.names or self.alias):
            raise error("usage", "--exclude takes no --skill or --as", hint="name what to add, or what to leave out")
        if self.alias and len(self.names) > 1:
            raise error("usage", "--as names one skill", hint="give --skill one name")
        if self.alias and not is_usable_name(self.alias):
            hint = "use letters, digits, `.`, `-` and `_`"
            raise error("invalid-name", f'"{self.alias}" is not a usable name', hint=hint)


class Addition(NamedTuple):
    """An entry to write."""

    written: str
    source: SkillSource
    exclude: Sequence[str] = ()
    alias: str = ""
    is_redundant: bool = False
    """Whether other entries give all that this pattern would."""
    marketplace: str = ""
    """The source of the marketplace that lists a plugin from another repository."""

    @classmethod
    def of(cls, source: SkillSource) -> Addition:
        return cls(source.spelling, source)


class Chooser:
    """Chooses for the sources of one command, in turn. `holders` says which item has each name that is in use."""

    def __init__(self, browser: Browser, folder: str, holders: Mapping[Slot, Item], wishes: Wishes) -> None:
        self.remarks = Problems()
        self._browser = browser
        self._folder = folder
        self._holders = dict(holders)
        self._wishes = wishes

    def choose(self, typed: TypedSource) -> list[Addition]:
        """Raises SendlockError."""
        if self._wishes.plugins:
            if typed.skill:
                message = f'{typed.source} has no branch, tag or commit "{typed.skill}"'
                raise error("unknown-ref", message, hint="name the plugin after --plugin, and only a version after `@`")
            plugins = choose_plugins(self._browser, typed.source, self._wishes.plugins)
            self.remarks += (remark for plugin in plugins for remark in plugin.remarks)
            distinct = {plugin.source: plugin.marketplace for plugin in plugins}
            return [Addition.of(source)._replace(marketplace=lister) for source, lister in distinct.items()]
        names = [name for name in (typed.skill, *self._wishes.names) if name]
        additions = self._by_name(typed, names) if names else self._all_of(typed)
        if self._wishes.exclude and not additions[0].source.item.is_pattern:
            raise error("usage", f"{typed.written} gives nothing to exclude from", hint="drop --exclude")
        if self._wishes.alias and (len(additions) > 1 or additions[0].source.item.is_pattern):
            raise error("usage", f"--as names one skill, and {typed.written} has more", hint="choose with --skill NAME")
        if all(addition.source.item.kind == "skill" for addition in additions):
            added = [addition.source.item.folder for addition in additions]
            self.remarks += enclosing_left_out(self._browser, typed.source, added)
        return [addition._replace(alias=self._wishes.alias) for addition in additions]

    def _by_name(self, typed: TypedSource, names: Sequence[str]) -> list[Addition]:
        offer, problems, found = self._browser.offer_of(typed.source, self._wishes.subagent), Problems(), []
        for name in names:
            with problems:
                found.append(offer.require(name, may_be_ref=name == typed.skill))
        problems.raise_errors()
        self.remarks += plugins_left_out(offer, [finding.item.path for finding in found])
        return [Addition.of(offer.pattern.at_path(finding.item.path)) for finding in dict.fromkeys(found)]

    def _all_of(self, typed: TypedSource) -> list[Addition]:
        source = typed.source
        if source.item.is_pattern and self._wishes.subagent:
            source = source.at_path(source.item.path, "subagent")
        as_typed = Addition(typed.written, source)
        if source.pin or not (source.item.is_tree or source.item.is_pattern):
            return [as_typed]
        try:
            if not self._wishes.subagent and not self._is_repository(source) and self._browser.has_skill(source):
                return [as_typed]
            offer = self._browser.offer_of(source, self._wishes.subagent, whole=not self._wishes.exclude)
        except SendlockError:
            # Resolving will fail in the same way and explain it better, unless the lock and the store suffice.
            return [as_typed._replace(exclude=self._wishes.exclude)]
        extras = self._extras(offer)
        self.remarks += plugins_left_out(offer)
        if not extras:
            self.remarks += _what_else(offer)
        paths = [finding.item.path for finding in offer.published]
        if offer.is_skill and not self._wishes.subagent and paths in ([], [source.item.folder]):
            return [as_typed, *extras]
        if not paths:
            return extras or [self._nothing_published(offer, as_typed)]
        if self._wishes.alias and len(paths) == 1:
            return [Addition.of(offer.pattern.at_path(paths[0]))]
        written = typed.written if source.item.is_pattern else offer.pattern.spelling
        return [self._pack(offer, written), *extras]

    def _is_repository(self, source: SkillSource) -> bool:
        """Whether the source is a repository's top, where a SKILL.md does not hide the skills below it."""
        if source.is_local:
            return os.path.exists(os.path.join(self._folder, source.item.folder, ".git"))
        return not source.item.path

    def _extras(self, offer: Offer) -> list[Addition]:
        """Return an entry for each skill that only `--full-depth` asks for."""
        extras: dict[str, FoundItem] = {}
        for finding in offer.named_findings if self._wishes.full_depth else ():
            if finding.omission in (None, Omission.UNLISTED, Omission.NESTED):
                extras.setdefault(name_on_disk(finding.name), finding)
        wanted = (f for f in extras.values() if f.omission and not any(map(f.answers_to, self._wishes.exclude)))
        return [Addition.of(offer.pattern.at_path(finding.item.path)) for finding in wanted]

    def _nothing_published(self, offer: Offer, as_typed: Addition) -> Addition:
        if not offer.findings and not self._wishes.subagent:
            refuse_plugins_alone(offer)
        if offer.findings:
            hint = f"if you want one all the same, run `{offer.command('--skill', offer.named_findings[0].name)}`"
            details = tuple(_omitted(offer.findings))
            raise SendlockError(Problem("not-found", f"{offer.top} publishes no skill", hint=hint, details=details))
        if self._wishes.subagent and not as_typed.source.item.is_pattern:
            raise error("not-found", f"{offer.top} publishes no subagent", hint="name its .md file, or drop --subagent")
        return as_typed

    def _pack(self, offer: Offer, written: str) -> Addition:
        """Return the pattern's entry. It excludes the names that are taken, so that what is installed stays."""
        exclude = [offer.require(name).name for name in self._wishes.exclude]
        clashes, is_redundant = [], True
        # A skill with an entry of its own is that entry's, under whatever name.
        for finding in (f for f in offer.published if f.name not in exclude and not self._browser.lists(f.item)):
            slot = finding.item.kind, name_on_disk(finding.name)
            holder = self._holders.get(slot)
            if holder and holder != finding.item and not self._may_share(offer.pattern.item, holder):
                message = f'"{finding.name}" stays {holder}, so {finding.item} is not added'
                hint = f"for both, run `{renaming_command(offer.pattern.at_path(finding.item.path), finding.name)}`"
                clashes.append(Problem("duplicate-skill", message, None, hint, "warning"))
                exclude.append(finding.name)
            elif holder != finding.item:
                self._holders[slot], is_redundant = finding.item, False
        if clashes and {finding.name for finding in offer.published} <= set(exclude):
            raise SendlockError(*(clash._replace(severity="error") for clash in clashes))
        self.remarks += clashes
        return Addition(written, offer.pattern, exclude, is_redundant=is_redundant and not self._wishes.exclude)

    def _may_share(self, pattern: Item, holder: Item) -> bool:
        """Whether the holder is the pattern's own at a former path, or one of the two is laid over the other."""
        is_layered = pattern.is_tree and pattern.is_local != holder.is_local
        return is_layered or (pattern.covers(holder) and self._browser.lists(pattern))


def _what_else(offer: Offer) -> Iterator[Problem]:
    if lines := tuple(_omitted(offer.findings)) if offer.published else ():
        hint = f"`{offer.command('--list')}` lists them, and `--skill NAME` adds one"
        yield Problem("not-added", f"{offer.top} holds more than was added", None, hint, "note", details=lines)
    if offer.pattern.item.is_tree and offer.pattern.item.is_deep and offer.published:
        subagents = likely_members(offer.pattern.everything("subagent").item, offer.files)
        if count := sum("agents" in path.split("/") and not path.startswith(".") for path in subagents):
            message = f"{offer.top} also has {count} subagent{'s' * (count > 1)}"
            yield Problem("not-added", message, None, f"`{offer.command('--subagent')}` adds subagents", "note")


def _omitted(findings: Sequence[FoundItem]) -> Iterator[str]:
    for omission in Omission:
        if paths := [finding.item.path or "." for finding in findings if finding.omission == omission]:
            yield f"{omission}: {some_of(paths, _MOST_PATHS_SHOWN)}"
