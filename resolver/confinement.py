"""The limits of a remote project: its files may name only each other, and never a path of this machine."""

from collections.abc import Callable
from contextvars import ContextVar

remote_files: ContextVar[Callable[[str], None] | None] = ContextVar("remote_files", default=None)
"""While a remote project is open, a function that puts a path of its repository on disk and refuses any other path."""


def is_remote() -> bool:
    return remote_files.get() is not None


def admit(path: str) -> str:
    """Return a path that a project's files have named. Raises SendlockError if it leaves a remote project."""
    if provide := remote_files.get():
        provide(path)
    return path
