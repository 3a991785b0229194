"""Where a write lands when a manifest or a lock is a link. A checkout's links may be a stranger's work."""

import os
from pathlib import Path

from resolver.files import is_within, shown
from resolver.problems import Position, error
from resolver.transaction import held_folders


def destination(path: str, *, is_lock: bool) -> str:
    """The real path of the file to write. Raises SendlockError if the user cannot have meant it.

    In a git checkout a link must lead to a file of that checkout. Elsewhere, as in a folder of dotfiles, it must lead
    to an existing file or keep its name. A lock's link must also lead to a file that is named like a lock.
    """
    real = os.path.realpath(path)
    folder = next(parent for parent in Path(path).parents if os.path.realpath(parent) in held_folders())
    real_folder = Path(os.path.realpath(folder))
    if real == os.path.normpath(real_folder / os.path.relpath(path, folder)):
        return real
    root = next((str(each) for each in (real_folder, *real_folder.parents) if (each / ".git").exists()), None)
    name = os.path.basename(real)
    if ".git" in real.lower().split(os.sep):
        fault = "is git's own"
    elif root and not is_within(real, root):
        fault = "is outside the repository"
    elif is_lock and "lock" not in name.lower():
        fault = "is not named like a lock"
    elif not root and not os.path.exists(real) and name != os.path.basename(path):
        fault = "does not exist"
    else:
        return real
    hint = "replace the link with a copy of what it leads to"
    raise error("unsafe-path", f"a link leads to {shown(real)}, which {fault}", Position(shown(path)), hint=hint)
