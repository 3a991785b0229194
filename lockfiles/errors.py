"""The exceptions for a lock that cannot be read."""

import re


class UnreadableLock(Exception):
    """The text is not a lock of a format that we know."""


class NewerLock(UnreadableLock):
    """The lock's format version is one that this release does not know."""

    def __init__(self, version: object, newest: int = 1) -> None:
        super().__init__(f"it has version {version}, and this sendlock reads version {newest} at most")
        self.version = version


def refuse_version(version: object, newest: int = 1) -> UnreadableLock:
    """Return the error for a format version that is not read: NewerLock if upgrading sendlock would help."""
    if re.fullmatch("[2-9]|[1-9][0-9]+", str(version)) and str(version) != str(newest):
        return NewerLock(version, newest)
    return UnreadableLock("it has no version" if version is None else f"it has the invalid version {version!r}")


class ConflictedLock(UnreadableLock):
    """The text holds git's merge-conflict markers."""

    def __init__(self, line: int, ours: str, theirs: str) -> None:
        super().__init__(f"it holds an unresolved merge of {theirs or 'another branch'} into {ours or 'this one'}")
        self.line = line
