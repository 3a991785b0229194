"""What git knows of the user's own checkout. The `git` program answers, so every kind of index and ignore file counts.

Where git is not installed, or cannot read the checkout, nothing is tracked or ignored.
"""

import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import batched
from typing import IO, TYPE_CHECKING, NamedTuple

from resolver.files import read_bytes

if TYPE_CHECKING:
    from subprocess import CompletedProcess


def run_git(
    folder: str, arguments: Sequence[str], env: Mapping[str, str], stdin: bytes = b"", stdout: IO[bytes] | None = None
) -> CompletedProcess[bytes] | None:
    """Run git in a folder, or return None if git is not installed. The output is captured unless `stdout` takes it."""
    from subprocess import PIPE, run

    # A checkout's own settings may name a file monitor, which is a program that git would run.
    command = ["git", "-c", "core.fsmonitor=false", "-C", folder, *arguments]
    try:
        return run(command, env=env, input=stdin, stdout=stdout or PIPE, stderr=PIPE)
    except FileNotFoundError:
        return None


class IgnoreRule(NamedTuple):
    file: str
    line: int
    pattern: str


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
        return self.own_file("info/exclude")

    def own_file(self, name: str) -> str:
        """Where one of git's own files is. Empty if git cannot tell."""
        path = self._ask("rev-parse", "--git-path", name)[0].rstrip("\n")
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
        return {path for path, rule in self._deciding_rules(paths).items() if rule.pattern.startswith("!")}

    def ignoring_rules(self, paths: Iterable[str]) -> dict[str, IgnoreRule]:
        """The rule that ignores each ignored path. A path that ends in a separator is taken for a folder."""
        return {path: rule for path, rule in self._deciding_rules(paths).items() if not rule.pattern.startswith("!")}

    def attributes(self, paths: Iterable[str], names: Iterable[str]) -> dict[str, dict[str, str]]:
        """Which of these attributes each path has: `set`, `unset`, or the value."""
        found: dict[str, dict[str, str]] = {}
        fields = self._ask("check-attr", "-z", "--stdin", *names, paths=paths)[:-1]
        for path, name, value in batched(fields, 3, strict=True):
            if value != "unspecified":
                found.setdefault(self._absolute(path), {})[name] = value
        return found

    def untrack(self, *paths: str) -> None:
        """Stage the removal of all that is tracked at or below these paths. The files stay."""
        self._ask("--literal-pathspecs", "rm", "-r", "--cached", "--force", "--ignore-unmatch", "--", *paths)

    def _deciding_rules(self, paths: Iterable[str]) -> dict[str, IgnoreRule]:
        fields = self._ask("check-ignore", "-z", "--stdin", "--verbose", paths=paths)[:-1]
        return {
            self._absolute(path): IgnoreRule(self._absolute(file), int(line), pattern)
            for file, line, pattern, path in batched(fields, 4, strict=True)
        }

    def _absolute(self, path: str) -> str:
        return os.path.normpath(os.path.join(self.root, path))

    def _ask(self, *arguments: str, paths: Iterable[str] = ()) -> list[str]:
        # A git hook sets these for its own repository, which may be another.
        env = {key: value for key, value in os.environ.items() if key not in ("GIT_INDEX_FILE", "GIT_COMMON_DIR")}
        listed = b"".join(os.fsencode(f"./{self.relative(path)}{'/' * path.endswith(os.sep)}\0") for path in paths)
        done = run_git(self.root, ["--git-dir=.git", "--work-tree=.", *arguments], env, listed)
        return os.fsdecode(done.stdout if done else b"").split("\0")
