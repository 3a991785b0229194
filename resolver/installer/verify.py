"""How installed files differ from the lock, with no store and no network.

The lock has one digest for a whole skill, and no name for a dependency. A list of files, from the receipt or from the
disk, counts only if it hashes to that digest, and a name only if a SKILL.md in such a list declares it. So a forged
receipt proves nothing.
"""

import os
from collections import ChainMap
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from functools import cache, partial

from lockfiles.digests import file_digest, tree_digest
from resolver.content import MAX_FILE_BYTES, Blob, Content
from resolver.files import read_bytes
from resolver.installer.copies import Copy, digests, scan, scan_through_link, without_litter
from resolver.installer.kinds import KINDS, pack
from resolver.installer.ownership import choose_places, own_receipt
from resolver.installer.packages import Package, Recipe, recipes_of
from resolver.installer.places import InstallPlace, InstallScope
from resolver.installer.plugins import outline_of, plugin_copies, proved_contents
from resolver.installer.targets import TARGETS, is_reserved_for_tools, target_named
from resolver.manifest.frontmatter import MARKERS, Frontmatter, is_usable_name, is_valid_identity, parse_frontmatter
from resolver.problems import Position, Problem, Problems, Severity
from resolver.skills.marketplace import PLUGIN_FILE
from resolver.skills.run import SkillsRun
from resolver.skills.sections import Skill
from resolver.store.drift import Drift, conversions
from resolver.store.litter import check_bytecode
from resolver.store.receipts import ABSENT


def check_installed(run: SkillsRun, *, strict: bool) -> Iterator[Problem]:
    """Check every tool's folder, in the project and in the user's home."""
    problems = Problems()
    own = InstallScope.of_manifest(run.workspace.folder, user=False)
    seen: set[str] = set()
    for scope in () if run.problems.failed else dict.fromkeys([own, own._replace(user=True)]):
        with problems:
            chosen = choose_places(scope, scope.targets_of(run.manifest))
            wanted = chosen.wanted
            for place in (*wanted, *scope.places(TARGETS), *chosen.abandoned):
                if place.real in seen or not ((scope is own and place in wanted) or os.path.isdir(place.real)):
                    continue
                seen.add(place.real)
                audit = _Audit(run, place, scope, strict=strict)
                if place in wanted and (scope is own or audit.receipt.rows):
                    problems += audit.check_wanted()
                elif audit.receipt.rows or scope.user or is_reserved_for_tools(os.path.relpath(place.path, scope.base)):
                    problems += audit.check_namesakes()
    return iter(problems)


class _Audit:
    """The comparison of one folder with the lock."""

    def __init__(self, run: SkillsRun, place: InstallPlace, scope: InstallScope, *, strict: bool) -> None:
        self.receipt = own_receipt(place.real, scope)
        self._run = run
        self._place = place
        self._kind = KINDS[place.kind]
        self._scope = scope
        self._command = scope.command
        self._strict = strict
        self._hints = self.receipt.sources()
        self._scan = cache(partial(scan, place.real))
        self._checked: set[str] = set()
        self._is_untouched = not self.receipt.rows

    def check_wanted(self) -> Problems:
        """Check a folder that must hold all that the manifest lists."""
        problems = self._check_all(is_required=True)
        problems += self._leftovers(self._checked)
        if self._is_untouched and any(problem.code == "not-installed" for problem in problems):
            # A fresh clone that ignores its installed skills is no error.
            at, hint = Position(self._place.label()), f"run `{self._command}`"
            note = Problem("not-installed", "nothing is installed", at, hint, "note")
            return Problems([note, *(problem for problem in problems if problem.code != "not-installed")])
        return problems

    def check_namesakes(self) -> list[Problem]:
        """Check any other folder. An entry with a locked name is compared, since a receipt can be deleted."""
        if not self.receipt.rows:
            self._scan = cache(partial(scan_through_link, self._place.real))
        problems = self._check_all(is_required=False)
        if self.receipt.rows:
            return [*problems, *self._leftovers(())]
        severity: Severity = "error" if self._strict else "warning"
        hint = f"if it is not meant to differ, run `{self._command} --force --target {self._place.targets[0]}`"
        return [
            problem._replace(code="namesake", hint=hint, severity=severity)
            if problem.code == "installed-differs"
            else problem
            for problem in problems
        ]

    def _check_all(self, *, is_required: bool) -> Problems:
        problems = Problems()
        skills = [skill for item, skill in self._run.skills.items() if item.kind == self._place.kind]
        for recipe in recipes_of([self._named(skill, may_search=is_required) for skill in skills]):
            with problems:
                problems += self._check(recipe, is_required=is_required)
        if self._place.kind == "skill":
            with problems:
                problems += self._check_plugins(is_required=is_required)
        return problems

    def _check_plugins(self, *, is_required: bool) -> Iterator[Problem]:
        """Check the plugins' entries. The lock names them, and texts that count only by digest give their files."""
        plugins = [skill for item, skill in self._run.skills.items() if item.kind == "plugin"]
        if not plugins:
            return
        # A plugin with no skills has its texts only in the receipt of a folder that holds it whole.
        receipts = [self.receipt, *(own_receipt(place.real, self._scope) for place in self._scope.places(["claude"]))]
        originals = (text for receipt in receipts for entry in receipt.entries for text in receipt.originals(entry))
        texts = {blob.digest: blob for blob in map(Blob.of, originals)}
        packages, outlined = list[Package](), set[str]()
        for plugin in plugins:
            if (contents := proved_contents(plugin, self._run.contents, texts)) is not None:
                packages.append(pack(Recipe(plugin), self._run.workspace, contents))
            else:
                packages.append(outline_of(plugin, self._run.contents.get(plugin.url), self._digests))
                outlined.add(packages[-1].source)
        has_loader = any(target_named(name).loads_plugins for name in self._place.targets)
        for copy in plugin_copies(packages, self._place, dict.fromkeys(self._checked, "a skill"), Problems()):
            # An outline has a manifest only if the whole plugin is intact, and a skill's files only if that is.
            is_whole = has_loader and copy.name == copy.package.name
            is_intact = PLUGIN_FILE in copy.package.files if is_whole else bool(copy.files)
            is_proved = is_intact or copy.package.source not in outlined
            yield from self._compare(copy, is_proved=is_proved, is_required=is_required)

    def _digests(self, entry: str) -> dict[str, str]:
        """Return the digest of each file in an entry, by its path inside."""
        found = without_litter(self._place.real, self._scan(entry)) if is_usable_name(entry) else {}
        return {path.partition("/")[2]: mark.digest for path, mark in found.items()}

    def _other_version(self, name: str, title: str, at: Position) -> Problem:
        hint = f"run `{self._command}`; if it finds edits, add --force to discard them"
        return Problem("installed-differs", f"{self._place.label(name)} is not the locked version of {title}", at, hint)

    def _leftovers(self, wanted: Collection[str]) -> Iterator[Problem]:
        for name in sorted(self.receipt.entries.keys() - set(wanted)):
            paths = (os.path.join(self._place.real, path) for path, _ in self.receipt.of(name, "file"))
            if any(map(os.path.lexists, paths)):
                at, hint = Position(self._place.label(name)), f"run `{self._command}`; if it was edited, move it away"
                yield Problem("not-locked", "it is installed, but no longer in the manifest", at, hint)

    def _named(self, skill: Skill, *, may_search: bool) -> Skill:
        """Give a dependency the name that its locked SKILL.md declares. The receipt only says where to look first."""
        if skill.is_local or skill.entry or skill.source.item.kind != "skill":
            return skill
        for entry in self._candidates(skill, may_search=may_search):
            content = self._proved(skill, entry)
            if content and (marker := self._marker(entry, {path: blob.digest for path, blob in content.files.items()})):
                return skill._replace(name=marker.installed_name(skill.name))
        # The SKILL.md is damaged or gone. Report that under the receipt's name, unless a local skill has that name.
        hint = self._hints.get(str(skill.source.item), skill.name)
        is_local_name = any(each.is_local and each.name.lower() == hint.lower() for each in self._run.skills.values())
        return skill if is_local_name else skill._replace(name=hint)

    def _candidates(self, skill: Skill, *, may_search: bool) -> Iterator[str]:
        """The entries of the folder that may hold a copy of the skill, likeliest first."""
        yield from filter(None, (self._hints.get(str(skill.source.item)), skill.name))
        if may_search and os.path.isdir(self._place.real):
            yield from sorted(filter(is_usable_name, os.listdir(self._place.real)))

    def _marker(self, entry: str, listing: Mapping[str, str]) -> Frontmatter | None:
        """The frontmatter of the listing's SKILL.md, if bytes with its digest are at hand."""
        name = next((name for name in MARKERS if name in listing), "")
        texts = (text for text in self._texts(entry, f"{entry}/{name}") if file_digest(text) == listing.get(name))
        return next((parse_frontmatter(text, name) for text in texts), None)

    def _texts(self, entry: str, path: str) -> Iterator[bytes]:
        yield from self.receipt.originals(entry)
        with suppress(OSError):
            yield (data := read_bytes(os.path.join(self._place.real, path), MAX_FILE_BYTES))
            yield from conversions(data)

    def _check(self, recipe: Recipe, *, is_required: bool) -> Iterator[Problem]:
        skill = recipe.skill
        if not is_required and self._kind.is_folder and not skill.overrides and not self._scan(skill.name):
            return
        copy, is_proved = self._expected(recipe)
        yield from self._compare(copy, is_proved=is_proved, is_required=is_required)

    def _compare(self, copy: Copy, *, is_proved: bool, is_required: bool) -> Iterator[Problem]:
        place, at = self._place, copy.package.at
        self._checked.add(copy.name)
        if copy.is_in_place(place):
            return
        found, title, label = self._scan(copy.name), copy.package.title, place.label(copy.name)
        self._is_untouched &= not found
        if not found:
            if is_required:
                message = f"{title} is not installed in {place.label()}"
                yield Problem("not-installed", message, at, f"run `{self._command}`")
        elif not is_proved:
            yield self._other_version(copy.name, title, at)
        elif details := copy.differences(found, place):
            message = f"{title} differs from {'its source' if copy.package.origin else 'the lock'}"
            hint = self._remedy(copy.drift(found, place))
            yield Problem("installed-differs", message, Position(label), hint, details=details)
        if is_proved:
            command = self._command + ("" if is_required else f" --target {place.targets[0]}")
            extra = found.keys() - copy.marks.keys()
            yield from check_bytecode(place.real, extra, place.label(), command, strict=self._strict)

    def _remedy(self, drift: Drift) -> str:
        if drift.edited or drift.unexpected or drift.missing:
            return f"run `{self._command} --force` to restore it, or keep the edit as an override"
        rule = f"; to keep git from changing line endings, add `{self._place.label()}/** -text` to .gitattributes"
        return f"nothing was edited: run `{self._command}` to restore it{rule if drift.converted else ''}"

    def _expected(self, recipe: Recipe) -> tuple[Copy, bool]:
        """What should be installed, and whether its files are known. If they are not, only its name counts."""
        skill = recipe.skill
        if skill.is_local:
            return self._copy(recipe, {}), True
        if not self._kind.is_folder:
            bare = self._copy(recipe, {})
            content = self._proved(skill, bare.name)
            return (self._copy(recipe, {skill.url: content}), True) if content else (bare, False)
        for name in self._candidates(skill, may_search=bool(skill.overrides)):
            if content := self._proved(skill, name):
                copy = self._copy(recipe, {skill.url: content})
                if not skill.overrides:
                    return copy, True
                # An override by URL may rename the skill, and only the installed copy has its bytes.
                if (marker := self._marker(name, copy.package.digests)) and is_valid_identity(marker.name):
                    copy = self._kind.copy(copy.package._replace(name=marker.name), self._place.form)
                # Without those bytes the name is a guess, and an intact copy under it would prove nothing.
                if marker or not any(path in copy.package.digests for path in MARKERS) or copy.name == name:
                    return copy, True
        return self._copy(recipe, {}), False

    def _copy(self, recipe: Recipe, contents: dict[str, Content]) -> Copy:
        return self._kind.copy(
            pack(recipe, self._run.workspace, ChainMap(contents, self._run.contents)), self._place.form
        )

    def _proved(self, skill: Skill, name: str) -> Content | None:
        """The locked content, if the entry `name` yields it: a subagent's bytes, or a skill's digests without them."""
        locked = self._run.contents[skill.url]
        if not self._kind.is_folder:
            contents = map(Content.of_file, self._texts(name, name))
            return next((content for content in contents if content.digest == locked.digest), None)
        upstream = dict(self.receipt.of(name, "upstream"))
        for listed in self._listings(name):
            files = {path.partition("/")[2]: digest for path, digest in (listed | upstream).items() if digest != ABSENT}
            # A line break in a file's name could spell the listing's line for another file.
            if tree_digest(files) == locked.digest and not any("\n" in path for path in files):
                blobs = {path: Blob(files[path], b"") for path in sorted(files)}
                # What a renamed skill's SKILL.md must hold follows from the text of the locked one.
                for path in blobs.keys() & MARKERS if skill.alias else ():
                    texts = map(Blob.of, self._texts(name, f"{name}/{path}"))
                    blobs[path] = next((text for text in texts if text == blobs[path]), blobs[path])
                return locked._replace(files=blobs)
        return None

    def _listings(self, name: str) -> Iterator[dict[str, str]]:
        yield dict(self.receipt.of(name, "file"))
        yield digests(without_litter(self._place.real, self._scan(name)))
        yield digests(self._scan(name))
