"""Why a lock cannot be read."""


class UnreadableLock(Exception):
    """The text is not a lock of a format that we know."""


class NewerLock(UnreadableLock):
    """The lock's format version is one that this release does not know."""

    def __init__(self, version: object) -> None:
        super().__init__(f"it has version {version}, and this sendlock reads version 1")
        self.version = version


class ConflictedLock(UnreadableLock):
    """The text holds git's merge-conflict markers."""

    def __init__(self, line: int, ours: str, theirs: str) -> None:
        super().__init__(f"it holds an unresolved merge of {theirs or 'another branch'} into {ours or 'this one'}")
        self.line = line
