"""The plan for one folder: what must change there, what may not, and the transaction that carries it out.

A file is ours while the receipt lists it with the digest that it has now. Only such a file is replaced or deleted.
"""

import os
import posixpath
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from resolver.content import Blob
from resolver.files import folders_of, is_within
from resolver.installer.copies import Copy, Mark, digests, scan, without_litter
from resolver.installer.ownership import own_among, owner_rows
from resolver.installer.places import InstallPlace, InstallScope, label_of
from resolver.installer.report import Action, Step
from resolver.problems import Position, Problem, Problems
from resolver.store.drift import Drift, is_converted
from resolver.store.litter import is_bytecode
from resolver.store.receipts import PREFIX, PRIVATE_SUFFIX, Receipt, Row, name_for, receipts_in
from resolver.transaction import Transaction


class Permission(NamedTuple):
    force: bool = False
    exclusive: bool = False
    """Whether all else in a folder of skills goes."""
    sources: Collection[str] | None = None
    """If given, `force` holds for these sources alone. A source that ends in `*` stands for its members."""
    adopted: Collection[str] = ()
    """The paths of copies and links that another tool made, and that are to be ours. Their edits are kept elsewhere."""

    def forces(self, source: str) -> bool:
        names = source, f"{posixpath.dirname(source)}/*"
        return self.force and (self.sources is None or any(name in self.sources for name in names))


class Plan:
    def __init__(
        self, place: InstallPlace, scope: InstallScope, permission: Permission, inputs: Collection[str]
    ) -> None:
        """`inputs` are the real paths of the user's own sources, which no permission lets us change."""
        self.place = place
        self.steps: list[Step] = []
        self.problems = Problems()
        self.deletions: list[str] = []
        self.writes: dict[str, tuple[bytes | Blob, int]] = {}
        """Bytes, and the mode to create them with. These paths and `deletions` start at the folder."""
        self.receipt_name = name_for(place.real, scope.owner)
        self._neighbours = receipts_in(place.real)
        own = own_among(self._neighbours, place.real, scope)
        self.before = self.after = Receipt.merged(map(self._neighbours.pop, own))
        # A project that has moved left its receipts under other names.
        former = (name + suffix for name in own.keys() - {self.receipt_name} for suffix in ("", PRIVATE_SUFFIX))
        self.deletions += (name for name in former if os.path.lexists(os.path.join(place.real, name)))
        self._scope = scope
        self._owns_folder = permission.exclusive and place.kind == "skill"
        self._permission = permission
        self._inputs = [path for path in inputs if is_within(path, place.real)]
        self._rows: list[Row] = []

    def make(self, copies: Iterable[Copy], *, is_extra: bool) -> None:
        wanted = {copy.name: copy for copy in copies}
        present = os.listdir(self.place.real) if self._owns_folder and os.path.isdir(self.place.real) else []
        settled = {self.receipt_name, self.receipt_name + PRIVATE_SUFFIX, *self.deletions}
        for name in sorted({*self.before.entries, *present} - wanted.keys() - settled):
            self._drop(name)
        for name in sorted(wanted):
            self._place(wanted[name])
        if self._rows:
            self._rows += owner_rows(self.place.real, self._scope)
            self._rows += [Row(".", "extra", "")] if is_extra else []
        self.after = Receipt(self._rows)

    def add_to(self, transaction: Transaction) -> None:
        """Put the writes, the deletions and the new receipt into the transaction."""
        if not self.writes and not self.deletions and self.after.rows == self.before.rows:
            return
        folder = self.place.real
        transaction.keep_drafts_out_of(folder)
        for path in self._with_emptied_folders():
            transaction.delete(os.path.join(folder, path))
        for path, (data, mode) in self.writes.items():
            transaction.write(os.path.join(folder, path), data, mode)
        for suffix, mode in (("", 0o666), (PRIVATE_SUFFIX, 0o600)):
            receipt = os.path.join(folder, self.receipt_name + suffix)
            if text := self.after.dump(private=bool(suffix)):
                transaction.write(receipt, text, mode)
            elif os.path.lexists(receipt):
                transaction.delete(receipt)

    def _with_emptied_folders(self) -> list[str]:
        gone, needed = set(self.deletions), set(folders_of(self.writes))
        for folder in reversed(folders_of(self.deletions)):
            names = os.listdir(os.path.join(self.place.real, folder))
            if folder not in needed and all(f"{folder}/{name}" in gone for name in names):
                gone.add(folder)
        return sorted(gone)

    def _drop(self, name: str) -> None:
        path = os.path.join(self.place.real, name)
        if self._holds_input(name) or not os.path.lexists(path):
            return
        if self._owns_folder:
            self.deletions.append(name)
            self.steps += [] if name.startswith(PREFIX) else [self._step("removed", name)]
            return
        claims = self.before.of(name, "file")
        everything = scan(self.place.real, name)
        if not claims or self._other_owner(name, everything):
            return
        found = without_litter(self.place.real, everything, dict(claims))
        strangers = _strangers(self.place.real, found, claims)
        if not strangers or any(self._permission.forces(source) for _, source in self.before.of(name, "source")):
            self.deletions.append(name)
        elif edited := sorted(path for path in strangers if _obstructs(path, dict(claims))):
            self._rows += self.before.entries[name]
            hint = "move it elsewhere, or delete it"
            self._warn("edited", name, "is no longer wanted, but was edited, so it stays", hint, Drift(tuple(edited)))
            return
        else:
            self.deletions += everything.keys() - strangers
        self.steps.append(self._step("removed", name))

    def _place(self, copy: Copy) -> None:
        name, package = copy.name, copy.package
        if self._is_in_place(copy):
            self.steps.append(self._step("unchanged", name))
            return
        if self._holds_input(name):
            message = f"{package.title} would be installed over {self.place.label(name)}, which holds a source"
            self.problems.append(Problem("overlap", message, package.at, "move that source out of the tool's folder"))
            return
        entry = os.path.join(self.place.real, name)
        is_adopted = entry in self._permission.adopted
        force = self._owns_folder or self._permission.forces(package.source) or (is_adopted and os.path.islink(entry))
        everything = scan(self.place.real, name)
        found = everything if force else without_litter(self.place.real, everything, copy.marks)
        if is_adopted and not force:
            found = {p: m for p, m in found.items() if os.path.join(self.place.real, p) not in self._permission.adopted}
        claims, other = self.before.of(name, "file"), self._other_owner(name, everything)
        if is_adopted and not claims:
            claims = [(path, found[path].digest if path in found else "") for path in copy.marks]
        strangers = _strangers(self.place.real, found, [*claims, *digests(copy.marks).items()])
        stale = [path for path, mark in copy.marks.items() if found.get(path) != mark]
        stale += [] if found and not claims and not force else copy.exposed(found, self.place)
        is_foreign = bool(found) and not claims and not other and not force
        if not force and not self._may_change(copy, found, strangers, other, is_foreign):
            return
        kept = set() if force else strangers
        # Python would run bytecode in place of a module, and no digest covers it.
        obsolete = {*found, *filter(is_bytecode, everything)} - copy.marks.keys() - kept
        if kept:
            hint = f"keep them as overrides, or delete them with `{self._scope.command} --force`"
            what = "holds files that are not part of it"
            self._warn("extra-files", name, what, hint, Drift(unexpected=tuple(sorted(kept))))
        if stale or obsolete:
            self.deletions += obsolete | (everything.keys() - found.keys())
            self.writes |= {path: (copy.files[path].body, copy.mode_of(path, self.place)) for path in stale}
        self._rows += [*copy.notes, *([] if is_foreign else copy.claims())]
        self.steps.append(
            self._step("installed" if not found else "updated" if stale or obsolete else "unchanged", name)
        )

    def _may_change(
        self, copy: Copy, found: Mapping[str, Mark], strangers: set[str], other: Receipt | None, is_foreign: bool
    ) -> bool:
        label = self.place.label(copy.name)
        mine = {*copy.marks, *dict(self.before.of(copy.name, "file"))}
        edited = sorted(path for path in strangers if _obstructs(path, mine))
        if other and dict(other.of(copy.name, "file")) != digests(copy.marks):
            owner = label_of(other.owner_path(self.place.real))
            message = f"{label} holds another {copy.package.title}, installed for {owner}"
            problem = Problem("clash", message, copy.package.at, "remove it there, or add --force to replace it")
        elif is_foreign and found != copy.marks:
            message = f"{copy.package.title} would replace {label}, which sendlock did not write"
            problem = Problem("clash", message, copy.package.at, "rename one of them, or add --force to replace it")
        elif edited:
            hint = f"keep the edit as an override, or discard it with `{self._scope.command} --force`"
            details = Drift(tuple(edited)).lines(self.place.label())
            problem = Problem("edited", f"{label} was edited after it was installed", None, hint, details=details)
        else:
            return True
        self.problems.append(problem)
        return False

    def _is_in_place(self, copy: Copy) -> bool:
        """Whether the tool already reads the local source itself."""
        if not copy.is_in_place(self.place):
            return False
        if copy.package.kind == "skill" and len(copy.package.inputs) > 1:
            message = f"{copy.package.title} is read where it lies, so its overrides do not apply there"
            hint = f"move it out of {self.place.label()}"
            self.problems.append(Problem("overlap", message, copy.package.at, hint, "warning"))
        return True

    def _holds_input(self, name: str) -> bool:
        return any(is_within(path, os.path.join(self.place.real, name)) for path in self._inputs)

    def _other_owner(self, name: str, found: Mapping[str, Mark]) -> Receipt | None:
        """Return another owner's receipt for the entry, if all the files that it lists are still there."""
        for receipt in self._neighbours.values():
            claims = receipt.of(name, "file")
            if claims and all(path in found and found[path].digest == digest for path, digest in claims):
                return receipt
        return None

    def _step(self, action: Action, name: str) -> Step:
        return Step(action, self.place.label(name), self.place.targets)

    def _warn(self, code: str, name: str, message: str, hint: str, drift: Drift) -> None:
        at, details = Position(self.place.label(name)), drift.lines(self.place.label())
        self.problems.append(Problem(code, f"it {message}", at, hint, "warning", details=details))


def _strangers(folder: str, found: Mapping[str, Mark], known: Iterable[tuple[str, str]]) -> set[str]:
    """Return the found files that match none of the `known` pairs of path and digest, even with other line endings."""
    versions: dict[str, set[str]] = {}
    for path, digest in known:
        versions.setdefault(path, set()).update([digest] if digest else ())
    others = (path for path, mark in found.items() if mark.digest not in versions.get(path, ()))
    return {
        path for path in others if path not in versions or not is_converted(os.path.join(folder, path), versions[path])
    }


def _obstructs(path: str, others: Iterable[str]) -> bool:
    """Whether the file is one of `others`, or stands in the way of one, on any disk."""
    own = f"{path.lower()}/"
    return any(own.startswith(other := f"{name.lower()}/") or other.startswith(own) for name in others)
