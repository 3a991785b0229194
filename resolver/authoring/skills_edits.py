"""Changes to `sendlock.yaml`."""

import os
import posixpath
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from glob import glob
from typing import Literal, NamedTuple

from resolver.installer.targets import DEFAULT_TARGETS
from resolver.manifest.frontmatter import MARKERS, is_valid_identity, parse_frontmatter
from resolver.manifest.workspace import Workspace
from resolver.problems import Position, Problem, SendlockError, did_you_mean, error
from resolver.project import SKILLS_MANIFEST
from resolver.skills.folders import local_members
from resolver.skills.manifest import SkillSet, SkillSetEntry, load_skillset
from resolver.skills.sources import GROUPS, Item, is_local, parse_source
from resolver.store.locks import read_lock
from resolver.yamltext.editor import Editor
from resolver.yamltext.fields import Field
from resolver.yamltext.nodes import Collection


class Edit(NamedTuple):
    action: Literal["added", "replaced", "removed", "kept"]
    source: str
    replaces: str = ""


class SkillSetEditor:
    def __init__(self, folder: str, meant: Mapping[str, str], *, absolute_paths: bool) -> None:
        """`meant` gives a source to write in place of another."""
        self.named: set[str] = set()
        """The items that were added or removed."""
        self._meant = meant
        self._workspace = Workspace(folder)
        self._absolute_paths = absolute_paths
        self._original = self._workspace.read(SKILLS_MANIFEST)
        self._editor = Editor(self._original or b"", self._workspace.label(SKILLS_MANIFEST))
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

    def add(self, given: str, *, subagent: bool) -> Edit:
        written = self._spelling(given)
        item = parse_source(written, None).item
        if subagent or (item.path.endswith(".md") and not os.path.isdir(self._workspace.path(item.path))):
            item = parse_source(written, None, "subagent").item
        if item.is_local:
            written = str(item) if not os.path.isabs(item.path) else item.path
            self._require(item, given)
        if written in self._meant:
            written = self._meant[written]
            item = parse_source(written, None).item
        self.named.add(str(item))
        entries = [entry for entry in self._manifest().entries if entry.source.item.kind == item.kind]
        earlier = next((entry for entry in entries if entry.source.item == item), None)
        if not earlier and item.is_local and not item.is_pattern:
            (name,) = self._local_names(item)
            earlier = next((e for e in entries if not e.source.item.is_pattern and name in self._names(e)), None)
        if not earlier:
            self._editor.append([GROUPS[item.kind]], written)
            return Edit("added", written)
        if earlier.written == written:
            return Edit("kept", written)
        self._editor.replace_text(earlier.at.line, earlier.written, written)
        return Edit("replaced", written, earlier.written)

    def remove(self, given: str) -> Edit:
        entries = self._manifest().entries
        found = [entry for entry in entries if entry.written == given]
        named = [entry for entry in entries if given.lower() in self._names(entry)]
        found = found or [entry for entry in named if not entry.source.item.is_pattern]
        found = found or [entry for entry in entries if self._is_source_of(given, entry)]
        if len(found) != 1:
            raise self._not_one(given, found, named)
        self.named.add(str(found[0].source.item))
        key = GROUPS[found[0].source.item.kind]
        listed = self._editor.root.mapping()[key]
        assert isinstance(listed.node, Collection)
        # The editor counts null items too.
        indexes = [index for index, node in enumerate(listed.node.children) if Field(node, listed.at, [])]
        siblings = [entry for entry in entries if GROUPS[entry.source.item.kind] == key]
        self._editor.remove([key, indexes[siblings.index(found[0])]])
        return Edit("removed", found[0].written)

    def folders_meant(self, problems: Iterable[Problem], edits: Iterable[Edit]) -> dict[str, str]:
        """The `*` for each added source that turned out to hold one folder of skills."""
        stars = {p.at: p.details[0] for p in problems if p.code == "folder-of-skills" and len(p.details) == 1}
        added = {edit.source for edit in edits}
        entries = self._manifest().entries if stars else ()
        return {entry.written: stars[entry.at] for entry in entries if entry.at in stars and entry.written in added}

    def _not_one(self, given: str, found: Sequence[SkillSetEntry], named: Sequence[SkillSetEntry]) -> SendlockError:
        if found:
            hint = f"name its source: {' or '.join(entry.written for entry in found)}"
            return error("ambiguous-name", f'"{given}" fits {len(found)} entries', found[0].at, hint=hint)
        if named:
            hint = f"run `sendlock skills remove '{named[0].written}'`, and add the others one by one"
            return error("unknown-skill", f'"{given}" is one of {named[0].written}', named[0].at, hint=hint)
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

    def _spelling(self, given: str) -> str:
        """Spell a source for the manifest. A bare `a/b` is a path only if it is a file, or holds skills."""
        path = os.path.expanduser(given)
        markers = (f"{depth}{marker}" for depth in ("", "*/") for marker in MARKERS)
        is_on_disk = os.path.isfile(path) or any(glob(marker, root_dir=path.removesuffix("*")) for marker in markers)
        if not is_local(path) and not is_on_disk:
            return _tidy_paste(given)
        path = os.path.abspath(path)
        if not self._absolute_paths:
            with suppress(ValueError):  # They are on different drives.
                path = os.path.join(".", os.path.relpath(path, self._workspace.folder))
        return path.replace(os.sep, "/")

    def _require(self, item: Item, given: str) -> None:
        if not item.is_pattern and not os.path.exists(self._workspace.path(item.path)):
            raise error("not-found", f"{given} does not exist", hint="name a skill's folder or SKILL.md, or a subagent")

    def _is_source_of(self, given: str, entry: SkillSetEntry) -> bool:
        with suppress(SendlockError):
            item = entry.source.item
            return parse_source(self._spelling(given), None, item.kind).item == item
        return False

    def _names(self, entry: SkillSetEntry) -> list[str]:
        """Return the entry's names in lower case. An entry that is not locked yet goes by its folder."""
        item = entry.source.item
        if item.is_local:
            return self._local_names(item)
        return [s.name.lower() for s in self._lock.sections if s.source == entry.written] or [item.folder_name.lower()]

    def _local_names(self, item: Item) -> list[str]:
        names = []
        for path in local_members(item, self._workspace) if item.is_pattern else [item.path]:
            files = [posixpath.join(path, marker) for marker in MARKERS] if item.kind == "skill" else [path]
            declared = parse_frontmatter(next(filter(None, map(self._workspace.read, files)), b""), path).name
            names.append((declared if is_valid_identity(declared) else item._replace(path=path).folder_name).lower())
        return names


def _tidy_paste(given: str) -> str:
    """Return the source in a URL that a browser or `git remote` shows."""
    text = re.sub(r"^git@([\w.-]+):|^(?:https://)?(?:www\.)?(git(?:hub|lab)\.com)/", r"https://\1\2/", given)
    text = re.sub(r"[?#](?!sha256)[^@#]*", "", text) if text.startswith("https://") else text
    return re.sub(r"^https://github\.com/(?![^/]+/[^/]+/(tree|blob|raw)/)", "", text)
