"""Telling the memos and stamps of this very checkout from any other.

A store may be restored from a CI artifact that a stranger wrote. Who cannot look at the checkout cannot know the inode
and change time of a file in it, and no program can set them, so they serve as the key.
"""

import json
import os
from typing import Any

from lockfiles.digests import file_digest


def seal(record: object, witness: str) -> dict[str, str]:
    """Empty if there is nothing at the path `witness`."""
    text = json.dumps(record)
    mark = _mark(text, witness)
    return {"text": text, "seal": mark} if mark else {}


def unseal(sealed: object, witness: str) -> Any:
    """The record, or None if it or `witness` has changed since `seal`."""
    if not isinstance(sealed, dict) or not isinstance(text := sealed.get("text"), str):
        return None
    mark = _mark(text, witness)
    return json.loads(text) if mark and mark == sealed.get("seal") else None


def _mark(text: str, witness: str) -> str | None:
    try:
        status = os.lstat(witness)
    except OSError:
        return None
    return file_digest(ascii((text, status.st_ino, status.st_ctime_ns)).encode())
