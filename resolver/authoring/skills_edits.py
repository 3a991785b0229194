"""Changes to `sendlock.yaml`."""

import posixpath
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Literal, NamedTuple

from resolver.authoring.skills_choice import Addition, Chooser, Wishes
from resolver.installer.targets import DEFAULT_TARGETS
from resolver.manifest.frontmatter import MARKERS, name_key, name_on_disk, parse_frontmatter
from resolver.manifest.urls import is_url, locate
from resolver.manifest.workspace import Workspace
from resolver.problems import Position, Problems, SendlockError, did_you_mean, error
from resolver.project import SKILLS_MANIFEST
from resolver.request import Request
from resolver.skills.browsing import Browser
from resolver.skills.catalog import source_of
from resolver.skills.clashes import Slot
from resolver.skills.folders import local_members
from resolver.skills.manifest import SkillSet, SkillSetEntry, has_named_fields, load_skillset
from resolver.skills.marketplace import json_object
from resolver.skills.plugin_definition import MANIFEST_FILES
from resolver.skills.run import SkillsRun
from resolver.skills.sources import GROUPS, Item, SkillSource, parse_source
from resolver.skills.typed import path_on_disk, read_typed, tidy_paste
from resolver.sources.origins import Origins
from resolver.sources.trust import LOCKED
from resolver.store.locks import read_lock
from resolver.yamltext.editor import Editor, Path
from resolver.yamltext.fields import Field
from resolver.yamltext.nodes import Collection


class Edit(NamedTuple):
    action: Literal["added", "replaced", "removed", "kept", "excluded", "named"]
    source: str
    """The entry as it is written or, for `excluded` and `named`, the skill's name."""
    replaces: str = ""


class SkillSetEditor:
    def __init__(self, folder: str, origins: Origins, *, absolute_paths: bool, data: bytes | None = None) -> None:
        """`data` is the text to edit, if that is not the one on the disk."""
        self.named: set[str] = set()
        """The items that were added or removed."""
        self.remarks = Problems()
        """What was left out of the added sources, and why."""
        self._origins = origins
        self._workspace = Workspace(folder)
        self._absolute_paths = absolute_paths
        self._original = self._workspace.read(SKILLS_MANIFEST)
        self._editor = Editor(data or self._original or b"", self._workspace.label(SKILLS_MANIFEST))
        self._lock = read_lock(self._workspace)

    @property
    def data(self) -> bytes:
        return self._editor.data

    @property
    def has_changed(self) -> bool:
        return self.data != self._original

    def add_targets(self, names: Sequence[str]) -> None:
        """Add targets. A manifest that has relied on the default targets keeps them."""
        manifest = self._manifest()
        listed = [target.value for target in manifest.targets]
        if names and not listed:
            self._editor.set(["targets"], list(dict.fromkeys([*(DEFAULT_TARGETS if manifest.entries else ()), *names])))
        for name in dict.fromkeys(names) if listed else ():
            if name not in listed:
                self._editor.append(["targets"], name)

    def ensure_target(self, name: str) -> None:
        """Add one of the default targets, if the manifest lists targets of its own."""
        if self._manifest().targets:
            self.add_targets([name])

    def add(self, sources: Sequence[str], wishes: Wishes) -> list[Edit]:
        """Add what each source gives. Raises SendlockError."""
        folder, edits = self._workspace.folder, []
        browser = Browser(self._manifest(), self._workspace, self._origins)
        chooser = Chooser(browser, folder, self._holders(), wishes)
        for given in sources:
            for addition in chooser.choose(read_typed(given, folder, browser, absolute_paths=self._absolute_paths)):
                edits += self._add(addition)
        self.remarks += chooser.remarks
        return edits

    def respell(self, source: SkillSource) -> None:
        """Give a listed item another version."""
        self._add(Addition.of(source))

    def _add(self, addition: Addition) -> list[Edit]:
        written, item = addition.written, addition.source.item
        self.named.add(str(item))
        earlier = self._earlier(item, addition.alias)
        if not earlier and addition.is_redundant:
            return [Edit("kept", written)]
        if not earlier:
            self._editor.append([GROUPS[item.kind]], written)
            edits = [Edit("added", written)]
        elif earlier.written != written:
            self._editor.replace_text(earlier.at.line, earlier.written, written)
            edits = [Edit("replaced", written, earlier.written)]
        else:
            edits = []
        edits += self._exclude(item, addition.exclude)
        if addition.alias and not (earlier and earlier.alias == addition.alias):
            self._editor.set([*self._with_named_fields(self._entry(item)), "as"], addition.alias)
            edits.append(Edit("named", addition.alias))
        if addition.marketplace:
            before = self.data
            self._editor.set([*self._with_named_fields(self._entry(item)), "marketplace"], addition.marketplace)
            edits = edits or ([Edit("replaced", written)] if self.data != before else [])
        return edits or [Edit("kept", written)]

    def _earlier(self, item: Item, alias: str) -> SkillSetEntry | None:
        """Return the entry that a new one replaces: the same item's or, for a local one, that of the same name."""
        entries = [entry for entry in self._manifest().entries if entry.source.item.kind == item.kind]
        earlier = next((entry for entry in entries if entry.source.item == item), None)
        if earlier or not item.is_local or item.is_pattern or alias:
            return earlier
        (name,) = self._local_names(item)
        return next((e for e in entries if not e.source.item.is_pattern and _has(self._names(e), name)), None)

    def remove(self, given: str) -> list[Edit]:
        """Drop an entry, or exclude one member of a pattern. Raises SendlockError."""
        return [*self._drop(given), *self._exclude_successors(given)]

    def _exclude_successors(self, name: str) -> list[Edit]:
        """Exclude each pattern's member that stayed out only because the name was taken, and would now come in."""
        patterns = [e for e in self._manifest().entries if e.source.item.is_pattern and e.written in self._locked]
        if all(entry.excludes(name) for entry in patterns):
            return []
        run = SkillsRun(
            Workspace(self._workspace.folder, {SKILLS_MANIFEST: self.data}), self._origins, LOCKED, Request()
        )
        # The install that follows reports whatever fails here.
        with suppress(SendlockError):
            run.resolve()
        for item, skill in run.skills.items():
            entry = skill.entry
            is_new = entry and entry in patterns and item not in self._locked[entry.written].values()
            if entry and is_new and _has([skill.name], name):
                return [*self._exclude(entry.source.item, [skill.name]), *self._exclude_successors(name)]
        return []

    def _drop(self, given: str) -> list[Edit]:
        entries = self._manifest().entries
        named = [entry for entry in entries if _has(self._names(entry), given)]
        singly = [entry for entry in named if not entry.source.item.is_pattern]
        found = [entry for entry in entries if entry.written == given] or singly
        found = found or [entry for entry in entries if self._is_source_of(given, entry)] or named
        if len(found) != 1:
            raise self._not_one(given, found)
        entry, item = found[0], found[0].source.item
        singles = {other.source.item for other in entries}
        members = {name: member for name, member in self._names(entry).items() if member not in singles}
        if len(members) > 1 and (name := next((name for name in members if _has([name], given)), None)):
            self.named.add(str(members[name]))
            return self._exclude(item, [name])
        self.named.add(str(item))
        self._editor.remove(self._path(entry))
        edits = [Edit("removed", entry.written)]
        # Without its own entry, the skill would come back as a pattern's member.
        for pattern in (other.source.item for other in entries if entry in singly and not entry.alias):
            edits += self._exclude(pattern, list(self._names(entry))) if pattern.covers(item) else []
        return edits

    def _exclude(self, pattern: Item, names: Sequence[str]) -> list[Edit]:
        entry = self._entry(pattern) if names else None
        if not entry or not (fresh := [name for name in dict.fromkeys(names) if not entry.excludes(name)]):
            return []
        self._editor.append([*self._with_named_fields(entry), "exclude"], *fresh)
        return [Edit("excluded", name) for name in fresh]

    def _entry(self, item: Item) -> SkillSetEntry:
        return next(entry for entry in self._manifest().entries if entry.source.item == item)

    def _path(self, entry: SkillSetEntry) -> Path:
        key = GROUPS[entry.source.item.kind]
        listed = self._editor.root.mapping()[key]
        assert isinstance(listed.node, Collection)
        # The editor counts null items too.
        indexes = [index for index, node in enumerate(listed.node.children) if Field(node, listed.at, [])]
        siblings = [other.at for other in self._manifest().entries if GROUPS[other.source.item.kind] == key]
        return [key, indexes[siblings.index(entry.at)]]

    def _with_named_fields(self, entry: SkillSetEntry) -> Path:
        """Rewrite the entry with `source:` if it has another form, and return its path in the document."""
        path = self._path(entry)
        items = self._editor.root.mapping()[GROUPS[entry.source.item.kind]].items()
        field = next(item for item in items if item.at.field == entry.at.field)
        if not field.is_mapping:
            self._editor.wrap(path, "source")
        elif not has_named_fields(field):
            overrides = {file: setting.value or None for file, setting in entry.overrides.items()}
            self._editor.set(path, {"source": entry.written, "overrides": overrides})
        return path

    def _holders(self) -> dict[Slot, Item]:
        """Return the item that has each name now. The lock has no names for dependencies, so those are missing."""
        entries = (e for e in self._manifest().entries if e.source.is_local or e.written in self._locked)
        return {(item.kind, name_on_disk(name)): item for e in entries for name, item in self._names(e).items()}

    def _not_one(self, given: str, found: Sequence[SkillSetEntry]) -> SendlockError:
        if found:
            hint = f"name its source: {' or '.join(entry.written for entry in found)}"
            return error("ambiguous-name", f'"{given}" fits {len(found)} entries', found[0].at, hint=hint)
        hint = did_you_mean(
            given,
            [name for entry in self._manifest().entries for name in self._names(entry)],
            f"if it is a dependency, `sendlock why {given}` says whose",
        )
        return error(
            "unknown-skill", f'no skill or subagent "{given}" is listed', Position(self._editor.file), hint=hint
        )

    def _manifest(self) -> SkillSet:
        return load_skillset(Workspace(self._workspace.folder, {SKILLS_MANIFEST: self.data}))

    def _is_source_of(self, given: str, entry: SkillSetEntry) -> bool:
        """Whether `given` names the entry's item, or the folder of its pattern."""
        item = entry.source.item
        with suppress(SendlockError):
            text = path_on_disk(given, self._workspace.folder, absolute=self._absolute_paths) or tidy_paste(given)
            text = text if is_url(text) and locate(text) else text.removeprefix("https://github.com/")
            meant = parse_source(text.partition("#")[0], None).item._replace(kind=item.kind, listed=item.listed)
            return meant == item or (
                item.is_pattern and (meant.repository, meant.path) == (item.repository, item.folder)
            )
        return False

    def _names(self, entry: SkillSetEntry) -> dict[str, Item]:
        """Return what the entry installs, by name. An entry that is not locked yet goes by its folder."""
        item = entry.source.item
        if entry.alias:
            return {entry.alias: item}
        names = self._local_names(item) if item.is_local else self._locked.get(entry.written, {item.folder_name: item})
        return {name: each for name, each in names.items() if each.kind == item.kind and not entry.excludes(name)}

    @cached_property
    def _locked(self) -> dict[str, dict[str, Item]]:
        """What each entry has in the lock: by the entry as it is written, and then by name."""
        locked: dict[str, dict[str, Item]] = {}
        resources = self._lock.resources()
        for section in self._lock.sections:
            if section.source_url in resources and (source := source_of(resources[section.source_url])):
                locked.setdefault(section.source, {})[section.name] = source.item
        return locked

    def _local_names(self, item: Item) -> dict[str, Item]:
        if item.kind == "plugin":
            texts = (self._workspace.read(posixpath.normpath(f"{item.path}/{name}")) for name in MANIFEST_FILES)
            return {str(json_object(next(filter(None, texts), b"")).get("name") or item.folder_name): item}
        names = {}
        for path in local_members(item, self._workspace) if item.is_pattern else [item.path]:
            files = [posixpath.join(path, marker) for marker in MARKERS] if item.kind == "skill" else [path]
            front = parse_frontmatter(next(filter(None, map(self._workspace.read, files)), b""), path)
            member = item._replace(path=path)
            names[front.installed_name(member.folder_name)] = member
        return names


def _has(names: Iterable[str], name: str) -> bool:
    return name_key(name) in map(name_key, names)
