"""What git knows of the user's own checkout. The `git` program answers, so every kind of index and ignore file counts.

Where git is not installed, or cannot read the checkout, nothing is tracked or ignored.
"""

import os
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from resolver.files import read_bytes


class Checkout(NamedTuple):
    """Its methods take and return real, absolute paths."""

    root: str

    @classmethod
    def around(cls, folder: str) -> Checkout | None:
        """The innermost checkout that holds `folder`, which need not exist."""
        while not os.path.exists(os.path.join(folder, ".git")):
            if os.path.dirname(folder) == folder:
                return None
            folder = os.path.dirname(folder)
        return cls(folder)

    @property
    def git_folder(self) -> str:
        """In a worktree or a submodule, `.git` is a file that names the folder."""
        path = os.path.join(self.root, ".git")
        with suppress(OSError):
            return os.path.join(self.root, os.fsdecode(read_bytes(path).removeprefix(b"gitdir:").strip()))
        return path

    def exclude_file(self) -> str:
        """Where the ignore rules are that no commit carries. Empty if git cannot tell."""
        path = self._ask("rev-parse", "--git-path", "info/exclude")[0].rstrip("\n")
        return path and os.path.realpath(os.path.join(self.root, path))

    def relative(self, path: str) -> str:
        return os.path.relpath(path, self.root).replace(os.sep, "/")

    def tracked_in(self, folder: str) -> set[str]:
        return set(map(self._absolute, self._ask("--literal-pathspecs", "ls-files", "-z", "--", folder)[:-1]))

    def ignored(self, paths: Iterable[str]) -> set[str]:
        """A tracked file is never ignored."""
        return set(map(self._absolute, self._ask("check-ignore", "-z", "--stdin", paths=paths)[:-1]))

    def unignored(self, paths: Iterable[str]) -> set[str]:
        """The paths that a `!` rule keeps from being ignored."""
        fields = self._ask("check-ignore", "-z", "--stdin", "--verbose", paths=paths)[:-1]
        rules = zip(fields[2::4], fields[3::4], strict=True)
        return {self._absolute(path) for pattern, path in rules if pattern.startswith("!")}

    def _absolute(self, path: str) -> str:
        return os.path.normpath(os.path.join(self.root, path))

    def _ask(self, *arguments: str, paths: Iterable[str] = ()) -> list[str]:
        import subprocess

        # A checkout's own settings may name a file monitor, which is a program that git would run.
        command = ["git", "-c", "core.fsmonitor=false", "--git-dir=.git", "--work-tree=.", *arguments]
        # A git hook sets these for its own repository, which may be another.
        env = {key: value for key, value in os.environ.items() if key not in ("GIT_INDEX_FILE", "GIT_COMMON_DIR")}
        listed = b"".join(os.fsencode(f"./{self.relative(path)}\0") for path in paths)
        try:
            done = subprocess.run(command, cwd=self.root, env=env, input=listed, capture_output=True)
        except FileNotFoundError:
            return [""]
        return os.fsdecode(done.stdout).split("\0")
