"""A real git repository on the forge."""

import os
import shutil
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from .commit import Commit, Content, Executable, Submodule, Symlink, as_bytes

# Fixed at import, because tests replace os.environ while the forge is serving.
GIT = shutil.which("git") or "git"
GIT_ENV = {name: os.environ[name] for name in ("PATH", "SYSTEMROOT") if name in os.environ} | {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
}
SIGNATURE = b"Test <test@example.test> 1750000000 +0000"


@dataclass(eq=False)
class Repository:
    """The settings may be changed at any time. With a `token`, the repository is private."""

    host: str
    name: str
    path: Path = field(repr=False)
    layout: Literal["github", "gitlab"] = "github"
    token: str | None = None
    protocol2: bool = True
    filters: bool = True
    any_sha: bool = True
    _tips: dict[str, Commit] = field(default_factory=dict, init=False, repr=False)
    _outputs: dict[object, subprocess.CompletedProcess[bytes]] = field(default_factory=dict, init=False, repr=False)

    @property
    def url(self) -> str:
        return f"https://{self.host}/{self.name}"

    def create(self) -> None:
        """Lay out an empty bare repository, at a fraction of the cost of `git init`."""
        for folder in ("objects", "refs"):
            (self.path / folder).mkdir(parents=True)
        (self.path / "HEAD").write_bytes(b"ref: refs/heads/main\n")
        (self.path / "config").write_bytes(b"[core]\nbare = true\n[fastimport]\nunpackLimit = 0\n")

    def commit(self, changes: Mapping[str, Content], branch: str = "main", message: str | None = None) -> Commit:
        """Apply `changes` to the branch's tip. A new branch starts from main. Ids are the same on every run."""
        parent = self._tips.get(branch) or self._tips.get("main")
        script = [
            b"commit refs/heads/%s\nmark :1\ncommitter %s\n" % (branch.encode(), SIGNATURE),
            _data(message or f"Change {self.name}"),
            b"from %s\n" % parent.id.encode() if parent else b"",
            *(_change(path, content) for path, content in changes.items()),
            b"\nget-mark :1\n",
        ]
        self._tips[branch] = Commit(self, self._import(b"".join(script)).decode().strip())
        return self._tips[branch]

    def tag(self, name: str, commit: Commit | None = None, *, annotated: bool = False) -> None:
        """Create or move a tag; by default at the tip of main."""
        target = (name.encode(), (commit or self._tips["main"]).id.encode())
        if annotated:
            self._import(b"tag %s\nfrom %s\ntagger %s\n%s" % (*target, SIGNATURE, _data(name)))
        else:
            self._import(b"reset refs/tags/%s\nfrom %s\n" % target)

    def at(self, revision: str) -> Commit:
        return Commit(self, self.read("rev-parse", "--verify", f"{revision}^{{commit}}").decode().strip())

    def git(self, *args: str, stdin: bytes = b"") -> bytes:
        """Run a git command that may change the repository."""
        done = self._run(args, stdin)
        self._outputs.clear()
        return _stdout(done)

    def read(self, *args: str, stdin: bytes = b"") -> bytes:
        """Run a git command that changes nothing."""
        return _stdout(self._run(args, stdin))

    def recall(self, *args: str, stdin: bytes = b"", protocol: str = "") -> subprocess.CompletedProcess[bytes]:
        """Run a command once until the repository changes, which keeps the server's work out of timings."""
        key = (args, stdin, protocol)
        if (done := self._outputs.get(key)) is None:
            done = self._outputs[key] = self._run(args, stdin, protocol)
        return done

    def _import(self, script: bytes) -> bytes:
        return self.git("fast-import", "--quiet", "--force", stdin=script)

    def _run(self, args: tuple[str, ...], stdin: bytes, protocol: str = "") -> subprocess.CompletedProcess[bytes]:
        env = GIT_ENV | {"GIT_PROTOCOL": protocol}
        return subprocess.run([GIT, *args], cwd=self.path, env=env, input=stdin, capture_output=True)


def _stdout(done: subprocess.CompletedProcess[bytes]) -> bytes:
    if done.returncode:
        raise RuntimeError(f"{' '.join(done.args)}: {done.stderr.decode(errors='replace')}")
    return done.stdout


def _data(content: str | bytes) -> bytes:
    content = as_bytes(content)
    return b"data %d\n%s\n" % (len(content), content)


def _change(path: str, content: Content) -> bytes:
    quoted = b'"%s"' % path.encode().replace(b"\\", b"\\\\").replace(b'"', b'\\"').replace(b"\n", b"\\n")
    match content:
        case None:
            return b"D %s\n" % quoted
        case Submodule(commit_id):
            return b"M 160000 %s %s\n" % (commit_id.encode(), quoted)
        case Symlink(target):
            return b"M 120000 inline %s\n%s" % (quoted, _data(target))
        case Executable(script):
            return b"M 100755 inline %s\n%s" % (quoted, _data(script))
    return b"M 100644 inline %s\n%s" % (quoted, _data(content))
