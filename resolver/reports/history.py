"""The user's files as they were at a git revision. The `git` program reads them, so any revision syntax works."""

import os
import subprocess
from collections.abc import Mapping, Sequence

from resolver.content import limit_exceeded
from resolver.files import shown
from resolver.manifest.workspace import Workspace
from resolver.problems import SendlockError, error


def git(folder: str, arguments: Sequence[str], environment: Mapping[str, str]) -> subprocess.CompletedProcess[bytes]:
    try:
        command = ["git", "-C", folder, *arguments]
        return subprocess.run(command, env=environment, stdin=subprocess.DEVNULL, capture_output=True)
    except FileNotFoundError:
        raise error("no-git", "`diff` needs the git program", hint="install git, or put it on the PATH") from None


def complaint(done: subprocess.CompletedProcess[bytes]) -> str:
    return done.stderr.decode(errors="replace").partition("\n")[0].removeprefix("fatal: ").strip()


class PastWorkspace(Workspace):
    """The files directly in a folder, at one commit. Raises SendlockError if `revision` names none."""

    def __init__(self, folder: str, revision: str, *, offline: bool) -> None:
        super().__init__(folder)
        self._revision = revision
        # Hooks are given a GIT_DIR, with which git would take `folder` for the top of the checkout.
        self._environment = {name: os.environ[name] for name in os.environ.keys() - {"GIT_DIR", "GIT_WORK_TREE"}}
        self._environment |= {"GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": ""} if offline else {}
        # The revision is resolved first, since `:/words` would take `^{commit}` for more words to search for.
        self.commit = self._verified(self._verified(revision) + "^{commit}")
        rows = (row.partition(b"\t") for row in self._output("ls-tree", "-z", self.commit).split(b"\0") if row)
        self._blobs = {os.fsdecode(name): facts.split()[2].decode() for facts, _, name in rows if b" blob " in facts}

    def label(self, name: str) -> str:
        return f"{self._revision}:{super().label(name)}"

    def _read(self, name: str, limit: int) -> bytes | None:
        if name not in self._blobs:
            return None
        if int(self._output("cat-file", "-s", self._blobs[name])) > limit:
            raise limit_exceeded(self.label(name), f"{limit >> 20} MiB")
        return self._output("cat-file", "blob", self._blobs[name])

    def _verified(self, revision: str) -> str:
        done = git(self.folder, ["rev-parse", "--verify", "--quiet", "--end-of-options", revision], self._environment)
        if done.returncode == 0 and done.stdout.strip().isalnum():
            return done.stdout.decode().strip()
        if git(self.folder, ["rev-parse", "--git-dir"], self._environment).returncode:
            hint = "`diff` compares the lock with a committed one, so run it in a git checkout"
            raise error("no-checkout", f"git cannot read {shown(self.folder)}: {complaint(done)}", hint=hint)
        raise self._unknown()

    def _unknown(self) -> SendlockError:
        hint = "name one branch, tag or commit; a shallow clone may need `git fetch` first"
        hint = "make a first commit to compare with" if self._revision == "HEAD" else hint
        return error("unknown-revision", f'"{self._revision}" is not a commit of this checkout', hint=hint)

    def _output(self, *arguments: str) -> bytes:
        done = git(self.folder, arguments, self._environment)
        if done.returncode:
            hint = "a partial clone needs the network for this; otherwise run `git fsck`"
            raise error("unreadable-revision", f"git cannot read {self._revision}: {complaint(done)}", hint=hint)
        return done.stdout
