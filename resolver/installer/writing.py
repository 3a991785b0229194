"""From the plans of an install to changes in a transaction."""

import os
from collections.abc import Iterable

from resolver.files import folders_of
from resolver.installer.plan import Plan
from resolver.transaction import Transaction


def transaction_for(plans: Iterable[Plan]) -> Transaction:
    transaction = Transaction()
    for plan in plans:
        if plan.writes or plan.deletions or plan.after.rows != plan.before.rows:
            _add(plan, transaction)
    return transaction


def _add(plan: Plan, transaction: Transaction) -> None:
    folder = plan.place.real
    transaction.keep_drafts_out_of(folder)
    for path in _with_emptied_folders(plan):
        transaction.delete(os.path.join(folder, path))
    for path, (data, mode) in plan.writes.items():
        transaction.write(os.path.join(folder, path), data, mode)
    receipt = os.path.join(folder, plan.receipt_name)
    if plan.after.rows:
        transaction.write(receipt, plan.after.dump(), 0o666)
    else:
        transaction.delete(receipt)


def _with_emptied_folders(plan: Plan) -> list[str]:
    gone, needed = set(plan.deletions), set(folders_of(plan.writes))
    for folder in reversed(folders_of(plan.deletions)):
        names = os.listdir(os.path.join(plan.place.real, folder))
        if folder not in needed and all(f"{folder}/{name}" in gone for name in names):
            gone.add(folder)
    return sorted(gone)
