"""A throwaway checkout, on a machine of its own, and ways to run sendlock in it."""

import io
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import chdir, contextmanager, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self
from unittest import mock

from .commit import Content, Executable, Symlink, as_bytes
from .forge import Forge
from .texts import config

SOURCE_ROOT = Path(__file__).resolve().parents[2]
INHERITED_ENV = {name: os.environ[name] for name in ("PATH", "SYSTEMROOT", "TMPDIR", "TEMP") if name in os.environ}
PROCESS_TIMEOUT_SECONDS = 120

EnvChanges = Mapping[str, str | None] | None
"""Variables to set, or with None to unset."""


@dataclass(frozen=True)
class Result:
    status: int
    stdout: str
    stderr: str

    @property
    def json(self) -> Any:
        return json.loads(self.stdout)

    def checked(self, expect: Expected) -> Self:
        __tracebackhide__ = True
        output = f"\n--- stdout\n{self.stdout}\n--- stderr\n{self.stderr}"
        assert "Traceback (most recent call last)" not in output, output
        status = expect(self) if callable(expect) else expect
        assert self.status == status, f"exit status {self.status}, expected {status}{output}"
        return self


type Expected = int | Callable[[Result], int]
"""An exit status, or a function that works it out from the output."""


def codes(result: Result, *severities: str) -> list[str]:
    """The codes of the problems in a `--json` result, in order. With no `severities`, of all of them."""
    return [each["code"] for each in result.json["problems"] if not severities or each["severity"] in severities]


def as_reported(result: Result) -> int:
    """The exit status of a `--json` run that may rightly end either way: 1 with an error, and 0 with none."""
    return int(bool(codes(result, "error")))


class Process(subprocess.Popen[str]):
    def finish(self, expect: Expected = 0) -> Result:
        """Wait for the end and check it as `Project.run` does."""
        __tracebackhide__ = True
        with self:
            try:
                stdout, stderr = self.communicate(timeout=PROCESS_TIMEOUT_SECONDS)
            finally:
                self.kill()
        return Result(self.returncode, stdout, stderr).checked(expect)


class Project:
    """`root` holds `dir`, the .fullsend folder. `home` and `store` lie outside it."""

    def __init__(self, parent: Path, forge: Forge) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="project-", dir=parent)).resolve()
        self.forge = forge
        self.root = self.folder / "checkout"
        self.dir = self.root / ".fullsend"
        self.home = self.folder / "home"
        self.store = self.folder / "store"
        self.home.mkdir()
        self.write({"config.yaml": config()})

    def write(self, files: Mapping[str, Content]) -> None:
        """Paths are relative to .fullsend, so `../sendlock.yaml` is in the root. None deletes."""
        for name, content in files.items():
            _put(Path(os.path.normpath(self.dir / name)), content)

    def read(self, path: str) -> str:
        return Path(os.path.normpath(self.dir / path)).read_bytes().decode()

    def snapshot(self) -> dict[str, bytes]:
        """Every file's bytes, and every link's target, by its path from the root."""
        return {
            path.relative_to(self.root).as_posix(): os.fsencode(path.readlink())
            if path.is_symlink()
            else path.read_bytes()
            for path in sorted(self.root.rglob("*"))
            if path.is_symlink() or path.is_file()
        }

    def sibling(self) -> Project:
        """A new, empty project on the same forge."""
        return Project(self.folder.parent, self.forge)

    def clone(self, *, share_store: bool = False) -> Project:
        """A fresh checkout elsewhere: no .fullsend-cache, and an empty store unless this one's is shared."""
        clone = self.sibling()
        shutil.rmtree(clone.root)
        shutil.copytree(self.root, clone.root, symlinks=True, ignore=shutil.ignore_patterns(".fullsend-cache"))
        if share_store:
            clone.store = self.store
        return clone

    def environ(self, changes: EnvChanges = None) -> dict[str, str]:
        """The whole environment of a command: none of the developer's tokens, proxies or settings."""
        variables = {
            **INHERITED_ENV,
            **self.forge.env,
            "HOME": str(self.home),
            "USERPROFILE": str(self.home),
            "SENDLOCK_CACHE_DIR": str(self.store),
            "PYTHONPATH": str(SOURCE_ROOT),
            "GIT_CONFIG_NOSYSTEM": "1",
            "GIT_TERMINAL_PROMPT": "0",
            "LANG": "C.UTF-8",
            **(changes or {}),
        }
        return {name: value for name, value in variables.items() if value is not None}

    @contextmanager
    def activated(self, env: EnvChanges = None, cwd: Path | None = None) -> Iterator[None]:
        """Put this process in the project's folder and environment, for calls to the API."""
        with mock.patch.dict(os.environ, self.environ(env), clear=True), chdir(cwd or self.root):
            yield

    def run(self, *args: str | Path, env: EnvChanges = None, cwd: Path | None = None, expect: Expected = 0) -> Result:
        """Run sendlock in this process. Fails on a traceback, or on a status other than `expect`."""
        __tracebackhide__ = True
        from resolver.cli import main  # late, so that the benchmarks can time a peer without it

        stdout, stderr = _Capture(), _Capture()
        with self.activated(env, cwd), redirect_stdout(stdout), redirect_stderr(stderr):
            try:
                status = main([str(arg) for arg in args])
            except SystemExit as stop:
                status = stop.code or 0
        return Result(status, stdout.text(), stderr.text()).checked(expect)

    def spawn(self, *args: str | Path, env: EnvChanges = None, cwd: Path | None = None, **popen: Any) -> Process:
        """Start sendlock as a real process. Always call `finish` on it, even after killing it."""
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        command = [sys.executable, "-m", "resolver", *args]
        return Process(
            command, cwd=cwd or self.root, env=self.environ(env), encoding="utf-8", errors="replace", **pipes | popen
        )


class _Capture(io.TextIOWrapper):
    """Unlike StringIO, has a `buffer` and an encoding, as the real streams do."""

    def __init__(self) -> None:
        super().__init__(io.BytesIO(), encoding="utf-8", newline="", write_through=True)

    def text(self) -> str:
        return self.buffer.getvalue().decode(errors="replace")


def _put(path: Path, content: Content) -> None:
    if content is None:
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink()
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    match content:
        case Symlink(target):
            path.symlink_to(target)
        case Executable(script):
            path.write_bytes(as_bytes(script))
            path.chmod(0o755)
        case _:
            path.write_bytes(as_bytes(content))
