"""What a case works with: copies of one workload's project, and commands to run in them."""

import shutil
import sys
import sysconfig
from collections.abc import Callable
from pathlib import Path

from tests.support import Forge, Project

from .command import Command
from .options import Options
from .workloads import Builder

SCRIPT = shutil.which("sendlock", path=sysconfig.get_path("scripts"))
SENDLOCK = (SCRIPT,) if SCRIPT else (sys.executable, "-m", "resolver")
# `main` only parses arguments, calls one function of the API and prints the result.
EMBEDDED = (sys.executable, "-c", "import sys; from resolver.cli import main; sys.exit(main(sys.argv[1:]))")


class Unavailable(Exception):
    """A tool to compare with was not supplied, so the comparison is left out."""


class Bench:
    def __init__(self, build: Builder, forge: Forge, folder: Path, options: Options) -> None:
        self.forge = forge
        self.options = options
        self._original = Project(folder, forge)
        self.workload = build(self._original, options)
        self._locked: dict[object, Project] = {}
        self._copies: list[Project] = []

    def fresh(self) -> Project:
        """The project as it was written: no lock, no cache, an empty store."""
        return self.clone(self._original)

    def clone(self, project: Project, *, share_store: bool = False) -> Project:
        """`Project.clone`, deleted once the command has been timed."""
        self._copies.append(project.clone(share_store=share_store))
        return self._copies[-1]

    def locked(self, lock: Callable[[Project], Command] | None = None) -> Project:
        """A copy to use freely, with its own cache and store, as `lock` (by default sendlock's) leaves it."""
        lock = lock or self.lock
        if lock not in self._locked:
            project = self._original.clone()
            lock(project).run()
            self._locked[lock] = project
        copy = self.fresh()
        shutil.copytree(self._locked[lock].folder, copy.folder, symlinks=True, dirs_exist_ok=True)
        lock(copy).run()  # lets the tool take note of the new location
        return copy

    def discard_copies(self) -> None:
        while self._copies:
            shutil.rmtree(self._copies.pop().folder)

    def sendlock(self, project: Project, *args: str | Path) -> Command:
        return Command("sendlock", project, (*(EMBEDDED if self.options.api else SENDLOCK), *args))

    def lock(self, project: Project, *flags: str) -> Command:
        return self.sendlock(project, "lock", "--all", *self.workload.lock_flags, *flags)

    def fullsend_lock(self, project: Project, *flags: str) -> Command:
        if not self.options.fullsend:
            raise Unavailable
        args = ("lock", "--all", *self.workload.lock_flags, *flags)
        label = " ".join(("fullsend lock", *flags))
        return Command(label, project, (self.options.fullsend, *args, "--fullsend-dir", project.dir))
