"""Which receipts in a tool's folder are a project's own, also after the project has moved.

A receipt is named after the path from its folder to the manifest. A move changes that path for the user's folders,
so a receipt there also holds the id of the git checkout. The id lies in `.git`: it moves along, and no clone has it.
"""

import os
import posixpath
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from resolver.files import create, read_bytes, remove
from resolver.installer.folder_targets import former_folders
from resolver.installer.places import InstallPlace, InstallScope
from resolver.installer.targets import TARGETS
from resolver.manifest.workspace import Workspace
from resolver.problems import SendlockError
from resolver.project import SKILLS_MANIFEST, Project
from resolver.store.checkout import Checkout
from resolver.store.receipts import Receipt, Row, name_for, owner_from, receipt_in, receipts_in

_ID_FILE = "sendlock-id"


class ChosenPlaces(NamedTuple):
    wanted: list[InstallPlace]
    extra: list[InstallPlace]
    """The wanted folders that the manifest does not ask for."""
    abandoned: list[InstallPlace]
    """The folders that were filled earlier for a target that the manifest no longer has."""


def choose_places(scope: InstallScope, usual: Sequence[str], asked: Sequence[str] = ()) -> ChosenPlaces:
    """Return the folders to install in. If no target is `asked`, those that an earlier `--target` filled count too."""
    wanted = scope.places(asked or usual)
    abandoned: list[InstallPlace] = []
    taken = {place.real for place in wanted}
    for place in () if asked else scope.places([*TARGETS, *former_folders(scope)]):
        if place.real not in taken and (receipt := own_receipt(place.real, scope)).rows:
            taken.add(place.real)
            (wanted if receipt.is_extra else abandoned).append(place._replace(targets=place.targets[:1]))
    own = {place.real for place in scope.places(usual)}
    return ChosenPlaces(wanted, [place for place in wanted if place.real not in own], abandoned)


def installed_agents(project: Project) -> Iterator[tuple[InstallPlace, InstallScope]]:
    """Yield each folder that `install --agent` may have written to, with the scope of that agent."""
    for user in (False, True):
        for place in InstallScope.of_agent(project, "", user=user).existing_places():
            owners = {os.path.basename(receipt.owner) for receipt in receipts_in(place.real).values()}
            for agent in sorted(owners - {SKILLS_MANIFEST, ""}):
                yield place, InstallScope.of_agent(project, agent, user=user)


def own_receipt(folder: str, scope: InstallScope) -> Receipt:
    if not _can_move(scope):
        return receipt_in(folder, scope.owner)
    return Receipt.merged(own_among(receipts_in(folder), folder, scope).values())


def own_among(receipts: Mapping[str, Receipt], folder: str, scope: InstallScope) -> dict[str, Receipt]:
    """Return the receipts of `folder` that belong to the scope, by file name."""
    usual = name_for(folder, scope.owner)
    return {
        name: receipt
        for name, receipt in receipts.items()
        if name == usual or (_can_move(scope) and _has_moved_here(receipt, receipt.owner_path(folder), scope))
    }


def owner_rows(folder: str, scope: InstallScope) -> list[Row]:
    """What a receipt in `folder` says about who wrote it."""
    rows = [Row(".", "owner", owner_from(folder, scope.owner))]
    rows += [Row(".", "forge", scope.forge)] if scope.agent else []
    if scope.checkout_id:
        rows += [Row(".", "checkout", scope.checkout_id), Row(".", "within", _within_checkout(scope))]
    elif _can_move(scope):
        rows.append(Row(".", "inode", _inode(scope)))
    return rows


def with_checkout_id(scope: InstallScope) -> InstallScope:
    """A checkout that has no id is given one, which `save_checkout_id` writes."""
    checkout = Checkout.around(scope.home) if _can_move(scope) else None
    if not checkout:
        return scope
    fresh = os.urandom(16).hex() if os.access(checkout.git_folder, os.W_OK) else ""
    return scope._replace(checkout_id=_checkout_id(scope.home) or fresh)


def save_checkout_id(scope: InstallScope) -> None:
    if scope.checkout_id and not _checkout_id(scope.home) and (checkout := Checkout.around(scope.home)):
        remove(path := os.path.join(checkout.git_folder, _ID_FILE))
        create(path, f"{scope.checkout_id}\n".encode())


def _can_move(scope: InstallScope) -> bool:
    """A project's own folders move with it, and the user's own manifest stays where it is."""
    return scope.user and not scope.is_personal


def _has_moved_here(receipt: Receipt, former: str, scope: InstallScope) -> bool:
    """Whether the receipt's owner, once at `former`, is this project after a move."""
    home, name = os.path.split(former)
    if name != os.path.basename(scope.owner) or (receipt.checkout and receipt.checkout != _checkout_id(scope.home)):
        return False
    is_still_there = os.path.exists(home if scope.agent else former)
    if receipt.checkout and receipt.within == _within_checkout(scope):
        # A copy of a checkout has its id too, so the original must have left.
        return not is_still_there or _checkout_id(home) != receipt.checkout
    if is_still_there:
        return False
    if scope.agent:
        return receipt.inode == _inode(scope)
    # With no id to go by, what is installed must be what this project lists. A new folder may reuse an inode.
    listed = _listed_sources(scope)
    known = [source in listed or f"{posixpath.dirname(source)}/*" in listed for source in receipt.sources()]
    return any(known) and (all(known) or receipt.inode == _inode(scope))


def _listed_sources(scope: InstallScope) -> set[str]:
    """The manifest's entries, and everything in the lock."""
    from resolver.skills.catalog import source_of
    from resolver.skills.manifest import load_skillset
    from resolver.store.locks import read_lock

    workspace, listed = Workspace(scope.base), set[str]()
    with suppress(SendlockError):
        listed.update(str(entry.source.item) for entry in load_skillset(workspace).entries)
        resources = read_lock(workspace).resources().values()
        listed.update(str(source.item) for source in map(source_of, resources) if source)
    return listed


def _checkout_id(folder: str) -> str:
    if checkout := Checkout.around(folder):
        with suppress(OSError):
            return read_bytes(os.path.join(checkout.git_folder, _ID_FILE)).decode(errors="replace").strip()
    return ""


def _within_checkout(scope: InstallScope) -> str:
    checkout = Checkout.around(scope.home)
    return owner_from(checkout.root, scope.owner) if checkout else ""


def _inode(scope: InstallScope) -> str:
    return str(os.stat(scope.home).st_ino)
