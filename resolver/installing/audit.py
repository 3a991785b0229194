"""How installed files differ from the lock, with no store and no network.

The lock has one digest for a whole skill. A list of files, from the receipt or from the disk, counts only if it
hashes to that digest, so a forged receipt proves nothing.
"""

import os
from collections import ChainMap
from collections.abc import Iterator, Mapping
from contextlib import suppress

from lockfiles.digests import tree_digest
from resolver.content import MAX_FILE_BYTES, Blob, Content
from resolver.files import read_bytes
from resolver.graph.skills import Skill
from resolver.installing.choosing import choose, targets_of
from resolver.installing.packages import Recipe, pack, recipes_of
from resolver.installing.places import Place, Scope
from resolver.installing.survey import Mark, digests, survey, without_litter
from resolver.installing.units import Unit, unit_of
from resolver.pipeline.skills import SkillsRun
from resolver.problems import Position, Problem, Problems
from resolver.store.receipts import ABSENT, receipt_in


def check_installed(run: SkillsRun) -> Iterator[Problem]:
    """The manifest's targets in the project, and every other folder that it was installed to."""
    problems = Problems()
    own = Scope.of_manifest(run.workspace.folder, user=False)
    seen: set[str] = set()
    for scope in () if run.problems.failed else dict.fromkeys([own, own._replace(user=True)]):
        with problems:
            wanted, _, abandoned = choose(scope, targets_of(run.manifest))
            for place in (*wanted, *abandoned):
                audit = _Audit(run, place, scope)
                if place.real not in seen and (scope is own or audit.receipt.rows):
                    seen.add(place.real)
                    problems += audit.check(is_wanted=place in wanted)
    return iter(problems)


class _Audit:
    def __init__(self, run: SkillsRun, place: Place, scope: Scope) -> None:
        self.receipt = receipt_in(place.real, scope.owner)
        self._run = run
        self._place = place
        self._command = scope.command
        self._names = {source: name for name in self.receipt.units for _, source in self.receipt.of(name, "source")}
        self._checked: set[str] = set()
        self._is_untouched = not self.receipt.rows

    def check(self, *, is_wanted: bool) -> Problems:
        problems = Problems()
        is_for_skills = self._place.form == "skill"
        skills = [self._named(skill) for item, skill in self._run.skills.items() if item.is_skill == is_for_skills]
        for recipe in recipes_of(skills) if is_wanted else ():
            with problems:
                problems += self._check(recipe)
        for name in sorted(self.receipt.units.keys() - self._checked):
            if self.receipt.of(name, "file") and self._holds(name):
                at, hint = Position(self._place.label(name)), f"run `{self._command}`; if it was edited, move it away"
                problems.append(Problem("not-locked", "it is installed, but no longer in the manifest", at, hint))
        if self._is_untouched and any(problem.code == "not-installed" for problem in problems):
            # A fresh clone that ignores its installed skills is in order.
            at, hint = Position(self._place.label()), f"run `{self._command}`"
            note = Problem("not-installed", "nothing is installed", at, hint, "note")
            return Problems([note, *(problem for problem in problems if problem.code != "not-installed")])
        return problems

    def _holds(self, name: str) -> bool:
        return any(os.path.lexists(os.path.join(self._place.real, path)) for path, _ in self.receipt.of(name, "file"))

    def _named(self, skill: Skill) -> Skill:
        """The lock has no name for a dependency, or for a skill that an override renames."""
        name = self._names.get(str(skill.source.item))
        is_open = skill.source.item.is_skill and not skill.is_local and (not skill.entry or skill.overrides)
        return skill._replace(name=name) if name and is_open else skill

    def _check(self, recipe: Recipe) -> Iterator[Problem]:
        skill, folder = recipe.skill, self._place.real
        name = skill.name if skill.source.item.is_skill else self._unit(recipe, {}).name
        found = survey(folder, name)
        content = None if skill.is_local else self._proved(skill, name, found)
        unit = self._unit(recipe, {skill.url: content} if content else {})
        if unit.name != name and (content or skill.is_local):
            name, found = unit.name, survey(folder, unit.name)
        self._checked.add(name)
        title, label = unit.package.title, self._place.label(name)
        if unit.is_in_place(self._place):
            return
        self._is_untouched &= not found
        if not found:
            message = f"{title} is not installed in {self._place.label()}"
            yield Problem("not-installed", message, skill.at, f"run `{self._command}`")
        elif not content and not skill.is_local:
            hint = f"run `{self._command}`; if it finds edits, add --force to discard them"
            yield Problem("installed-differs", f"{label} is not the locked version of {title}", skill.at, hint)
        elif details := unit.differences(found, self._place):
            message = f"{title} differs from {'its source' if skill.is_local else 'the lock'}"
            hint = f"run `{self._command} --force` to restore it, or keep the edit as an override"
            yield Problem("installed-differs", message, Position(label), hint, details=details)

    def _unit(self, recipe: Recipe, contents: dict[str, Content]) -> Unit:
        return unit_of(pack(recipe, self._run.workspace, ChainMap(contents, self._run.contents)), self._place.form)

    def _proved(self, skill: Skill, name: str, found: Mapping[str, Mark]) -> Content | None:
        """The locked content: a subagent's bytes, or a skill's digests without them."""
        locked = self._run.contents[skill.url]
        if not skill.source.item.is_skill:
            texts = list(self.receipt.originals(name))
            with suppress(OSError):
                texts.append(read_bytes(os.path.join(self._place.real, name), MAX_FILE_BYTES))
            return next((content for content in map(Content.of_file, texts) if content.digest == locked.digest), None)
        upstream = dict(self.receipt.of(name, "upstream"))
        for listed in (dict(self.receipt.of(name, "file")), digests(without_litter(found))):
            files = {path.partition("/")[2]: digest for path, digest in (listed | upstream).items() if digest != ABSENT}
            if tree_digest(files) == locked.digest:
                return locked._replace(files={path: Blob(files[path], b"") for path in sorted(files)})
        return None
