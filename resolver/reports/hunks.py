"""Unified diffs, by one run of git. difflib takes quadratic time on some texts, and upstream chooses the texts."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory

from resolver.problems import error
from resolver.reports.history import complaint, git

Texts = tuple[bytes, bytes]

_NO_SETTINGS = {"GIT_DIR": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "GIT_ATTR_NOSYSTEM": "1", "LC_ALL": "C"}


def hunks_of(pairs: Iterable[Texts]) -> dict[Texts, tuple[str, ...]]:
    """Return the unified diff, from its first `@@` on, of each pair that differs. No git setting affects it."""
    differing = [(old, new) for old, new in dict.fromkeys(pairs) if old != new]
    if not differing:
        return {}
    with TemporaryDirectory(prefix="sendlock-") as folder:
        for side, texts in zip(("old", "new"), zip(*differing, strict=True), strict=True):
            Path(folder, side).mkdir()
            for number, data in enumerate(texts):
                Path(folder, side, str(number)).write_bytes(data)
        environment = {name: os.environ[name] for name in ("PATH", "SYSTEMROOT") if name in os.environ} | _NO_SETTINGS
        done = git(folder, ["diff", "--no-index", "--no-renames", "--text", "old", "new"], environment)
    # Every line of a hunk has a prefix, so no content can pass for a header.
    _, *parts = re.split(r"\ndiff --git a/old/([0-9]+) .*", "\n" + done.stdout.decode(errors="backslashreplace")[:-1])
    if done.returncode != 1 or len(parts) != 2 * len(differing):
        raise error("no-git", f"git could not compare the files: {complaint(done)}", hint="check that git works")
    return {
        differing[int(number)]: tuple(text[text.index("\n@@") + 1 :].split("\n"))
        for number, text in zip(parts[::2], parts[1::2], strict=True)
    }
