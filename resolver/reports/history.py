"""The user's files as they were: at a git revision, or when the personal manifest was last installed."""

import os
import posixpath
import subprocess
from bisect import bisect_left
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, NamedTuple, Protocol

from lockfiles import native
from resolver.files import shown
from resolver.manifest.workspace import Workspace
from resolver.problems import SendlockError, error
from resolver.project import SKILLS_MANIFEST
from resolver.store.checkout import run_git
from resolver.store.installed import FOLDER

_LINK, _EXECUTABLE = b"120000", b"100755"
_CHUNK_BYTES = 1 << 20


def git(
    folder: str, arguments: Sequence[str], environment: Mapping[str, str], stdout: IO[bytes] | None = None
) -> subprocess.CompletedProcess[bytes]:
    if done := run_git(folder, arguments, environment, stdout=stdout):
        return done
    raise error("no-git", "`diff` needs the git program", hint="install git, or put it on the PATH")


def complaint(done: subprocess.CompletedProcess[bytes]) -> str:
    return done.stderr.decode(errors="replace").partition("\n")[0].removeprefix("fatal: ").strip()


class Past(Protocol):
    """An earlier state of a manifest's folder."""

    folder: str
    revision: str
    commit: str
    copy_of_folder: str

    @property
    def changed_since(self) -> set[str]:
        """The files that may differ on disk now, by path from `folder`."""

    def has_links(self) -> bool: ...

    def copy(self, name: str) -> str:
        """Return the path at which the file or folder `name` can be read as it was."""


class LastInstall:
    """The personal manifest and lock as they were last installed. No other file has a past."""

    revision = "the last install"
    commit = ""

    def __init__(self, folder: str) -> None:
        self.folder = folder
        self.copy_of_folder = os.path.realpath(folder)

    @property
    def changed_since(self) -> set[str]:
        then, now = (Workspace(folder) for folder in (os.path.join(self.folder, FOLDER), self.folder))
        return {SKILLS_MANIFEST} if then.read(SKILLS_MANIFEST) != now.read(SKILLS_MANIFEST) else set()

    def has_links(self) -> bool:
        return False

    def copy(self, name: str) -> str:
        return os.path.join(self.folder, FOLDER if name in (SKILLS_MANIFEST, native.FILE_NAME) else "", name)


class _TreeEntry(NamedTuple):
    mode: bytes
    id: bytes


class PastCheckout(ExitStack):
    """The checkout around `folder` at one commit. Each file is copied to a temporary folder when it is first asked for.

    The `git` program reads them, so any revision syntax works. Raises SendlockError if `revision` names no commit.
    """

    def __init__(self, folder: str, revision: str, *, offline: bool) -> None:
        super().__init__()
        self.folder = folder
        self.revision = revision
        # Hooks are given a GIT_DIR, with which git would take `folder` for the top of the checkout.
        self._environment = {name: os.environ[name] for name in os.environ.keys() - {"GIT_DIR", "GIT_WORK_TREE"}}
        self._environment |= {"GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": ""} if offline else {}
        # The revision is resolved first, since `:/words` would take `^{commit}` for more words to search for.
        self.commit = self._verified(self._verified(revision) + "^{commit}")
        top = os.fsdecode(self._output("rev-parse", "--show-toplevel")).removesuffix("\n")
        self._prefix = Path(os.path.relpath(os.path.realpath(folder), top)).as_posix()
        rows = (row.partition(b"\t") for row in self._rows("ls-tree", "-rz", "--full-tree", self.commit))
        self._files = {
            path: _TreeEntry(facts.split()[0], facts.split()[2])
            for facts, _, name in rows
            if b" blob " in facts and _stays_inside(path := os.fsdecode(name))
        }
        self._paths = sorted(self._files)
        self._asked: set[str] = set()
        self._copied: set[str] = set()
        self._root = Path(self.enter_context(TemporaryDirectory(prefix="sendlock-")), os.path.basename(top)).resolve()
        self.copy_of_folder = str(self._root / self._prefix)

    @cached_property
    def changed_since(self) -> set[str]:
        """The files that may differ on disk now, by path from `folder`. Ignored files are left out."""
        edited = self._rows("diff-index", "-z", "--name-only", self.commit, "--", ":/")
        added = self._rows("ls-files", "-z", "--others", "--exclude-standard", "--full-name", "--", ":/")
        return {posixpath.relpath(f"/{os.fsdecode(name)}", f"/{self._prefix}") for name in (*edited, *added)}

    def has_links(self) -> bool:
        return any(self._files[path].mode == _LINK for path in self._below(self._prefix))

    def copy(self, name: str) -> str:
        """Return the path of a copy of the file or folder `name`. One outside the checkout has no past."""
        path = posixpath.normpath(posixpath.join(self._prefix, name))
        if not _stays_inside(path):
            return os.path.join(self.folder, name)
        if path not in self._asked:
            self._asked.add(path)
            parents = (parent.as_posix() for parent in Path(path).parents)
            for file in (*(each for each in (*parents, path) if each in self._files), *self._below(path)):
                if file not in self._copied:
                    self._copied.add(file)
                    self._write(file)
        return str(self._root / path)

    def _below(self, folder: str) -> list[str]:
        # "0" is the character after "/".
        start, end = (bisect_left(self._paths, folder + mark) for mark in "/0")
        return self._paths if folder == "." else self._paths[start:end]

    def _write(self, path: str) -> None:
        entry, copy = self._files[path], self._root / path
        # Only a disk that ignores case can put a link where another file's folder should be.
        if copy.resolve() != copy:
            return
        copy.parent.mkdir(parents=True, exist_ok=True)
        with copy.open("wb") as file:
            self._read_blob(entry.id, file)
        copy.chmod(0o700 if entry.mode == _EXECUTABLE else 0o600)
        if entry.mode == _LINK:
            target = posixpath.normpath(posixpath.join(posixpath.dirname(path), os.fsdecode(copy.read_bytes())))
            copy.unlink()
            if _stays_inside(target):
                with suppress(OSError, ValueError):
                    copy.symlink_to(self._root / target)
                self.copy(posixpath.relpath(f"/{target}", f"/{self._prefix}"))

    @cached_property
    def _reader(self) -> subprocess.Popen[bytes]:
        command, pipe = ["git", "-C", self.folder, "cat-file", "--batch"], subprocess.PIPE
        return self.enter_context(
            subprocess.Popen(command, env=self._environment, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL)
        )

    def _read_blob(self, blob: bytes, file: IO[bytes]) -> None:
        requests, replies = self._reader.stdin, self._reader.stdout
        assert requests
        assert replies
        with suppress(BrokenPipeError):
            os.write(requests.fileno(), blob + b"\n")
        if not (size := replies.readline().rpartition(b" ")[2].strip()).isdigit():
            raise self._unreadable(f"the object {blob.decode()} is missing")
        for start in range(0, int(size), _CHUNK_BYTES):
            file.write(replies.read(min(_CHUNK_BYTES, int(size) - start)))
        replies.read(1)

    def _verified(self, revision: str) -> str:
        done = git(self.folder, ["rev-parse", "--verify", "--quiet", "--end-of-options", revision], self._environment)
        if done.returncode == 0 and done.stdout.strip().isalnum():
            return done.stdout.decode().strip()
        if git(self.folder, ["rev-parse", "--git-dir"], self._environment).returncode:
            hint = "`diff` compares the lock with a committed one, so run it in a git checkout"
            raise error("no-checkout", f"git cannot read {shown(self.folder)}: {complaint(done)}", hint=hint)
        hint = "name one branch, tag or commit; a shallow clone may need `git fetch` first"
        hint = "make a first commit to compare with" if self.revision == "HEAD" else hint
        raise error("unknown-revision", f'"{self.revision}" is not a commit of this checkout', hint=hint)

    def _rows(self, *arguments: str) -> list[bytes]:
        return self._output(*arguments).split(b"\0")[:-1]

    def _output(self, *arguments: str) -> bytes:
        done = git(self.folder, arguments, self._environment)
        if done.returncode:
            raise self._unreadable(complaint(done))
        return done.stdout

    def _unreadable(self, cause: str) -> SendlockError:
        hint = "a partial clone needs the network for this; otherwise run `git fsck`"
        return error("unreadable-revision", f"git cannot read {self.revision}: {cause}", hint=hint)


def _stays_inside(path: str) -> bool:
    return not Path(path).anchor and ".." not in Path(path).parts


class PastWorkspace(Workspace):
    """A manifest's folder in the past. `folder` stays the present one, whose cache may hold the old resources."""

    is_committed = True

    def __init__(self, checkout: Past) -> None:
        super().__init__(checkout.folder)
        self._checkout = checkout
        self._real_folder = os.path.join(checkout.copy_of_folder, "")

    def path(self, name: str) -> str:
        return self._checkout.copy(name)

    def label(self, name: str) -> str:
        return f"{self._checkout.revision}:{super().label(name)}"
