"""Carrying out plans, so that a failed or killed `install` loses nothing and the next one finishes the job."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from resolver.files import create, draft_of, remove
from resolver.installing.plan import Plan
from resolver.store.receipts import Receipt

_DURING, _AFTER = ".receipt-during", ".receipt-after"


@contextmanager
def carrying_out(plans: Sequence[Plan]) -> Iterator[None]:
    """Every new file is ready before the body runs, and none is in place until it has succeeded.

    Drafts lie beside a tool's folder, because some tools would load them from within it.
    """
    busy = [plan for plan in plans if plan.writes or plan.deletions or plan.after.rows != plan.before.rows]
    try:
        for plan in busy:
            _prepare(plan, draft_of(plan.place.real))
        yield
        for plan in busy:
            _put_in_place(plan, draft_of(plan.place.real))
    finally:
        for plan in plans:
            with suppress(OSError):
                remove(draft_of(plan.place.real))


def _prepare(plan: Plan, draft: str) -> None:
    remove(draft)
    for folder in sorted({"", *map(os.path.dirname, plan.writes)}):
        os.makedirs(os.path.join(draft, folder), exist_ok=True)
    for path, (data, executable) in plan.writes.items():
        create(os.path.join(draft, path), data, 0o777 if executable else 0o666)
    # While files change, the old and the new are both ours.
    create(os.path.join(draft, _DURING), Receipt(plan.before.rows | plan.after.rows).dump())
    create(os.path.join(draft, _AFTER), plan.after.dump())


def _put_in_place(plan: Plan, draft: str) -> None:
    folder = plan.place.real
    receipt = os.path.join(folder, plan.receipt_name)
    os.makedirs(folder, exist_ok=True)
    _move(os.path.join(draft, _DURING), receipt)
    for path in plan.deletions:
        remove(os.path.join(folder, path))
        with suppress(OSError):
            while path := os.path.dirname(path):
                os.rmdir(os.path.join(folder, path))
    for name in dict.fromkeys(path.partition("/")[0] for path in plan.writes):
        _merge(os.path.join(draft, name), os.path.join(folder, name))
    if plan.after.rows:
        _move(os.path.join(draft, _AFTER), receipt)
    else:
        remove(receipt)


def _merge(draft: str, path: str) -> None:
    """A new folder appears in one step."""
    is_folder = os.path.isdir(path) and not os.path.islink(path)
    if is_folder and os.path.isdir(draft):
        for name in os.listdir(draft):
            _merge(os.path.join(draft, name), os.path.join(path, name))
        return
    if is_folder:
        remove(path)  # The plan has left only empty folders in it.
    _move(draft, path)


def _move(draft: str, path: str) -> None:
    try:
        os.replace(draft, path)
    except OSError as failure:
        import errno
        import shutil

        if failure.errno != errno.EXDEV:
            raise
        # The tool's folder is a mount point.
        remove(path)
        shutil.move(draft, path)
