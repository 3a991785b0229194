"""One command's change to a `.fullsend` directory: prepared in memory, checked, then written whole."""

import os
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from resolver.agents.config import TOP_FILE, Config, load_config
from resolver.agents.config_edits import open_config
from resolver.agents.config_rules import check_registrations
from resolver.authoring.entries import require_config
from resolver.manifest.workspace import Workspace
from resolver.pipeline.context import Context, is_locked
from resolver.problems import Problems
from resolver.project import Project
from resolver.request import LockReport
from resolver.transaction import Transaction


class Draft:
    """`workspace` and `config` are as the command found them. `editor` holds the config's top layer."""

    def __init__(self, context: Context) -> None:
        self.context = context
        self.workspace = Workspace(context.project.require_fullsend_dir())
        self.config = require_config(self.workspace)
        self.editor = open_config(self.workspace)
        self.files: dict[str, bytes] = {}
        self.warnings = Problems()
        self._configs = {self.editor.data: self.config}

    def changes(self) -> dict[str, bytes]:
        """Return the new bytes of each file, by its path from the `.fullsend` directory."""
        is_changed = self.editor.data != (self.workspace.read(TOP_FILE) or b"")
        return self.files | ({TOP_FILE: self.editor.data} if is_changed else {})

    def edits(self) -> dict[str, bytes]:
        """Return the new bytes of each file, by its absolute path."""
        return {self.workspace.path(name): data for name, data in self.changes().items()}

    def drafted_config(self) -> Config:
        data = self.editor.data
        if data not in self._configs:
            self._configs[data] = load_config(Workspace(self.workspace.folder, {TOP_FILE: data}))
        return self._configs[data]

    def check(self) -> None:
        """Refuse to bring a mistake into the config. One that was there must not stop the command that mends it."""
        found = check_registrations(self.drafted_config())
        surplus = Counter(p.fault for p in found) - Counter(p.fault for p in check_registrations(self.config))
        new = (problem for problem in found if problem.fault in surplus)
        # The lines are those of a file that will never be written.
        Problems(problem._replace(severity="error", at=None) for problem in new).raise_errors()

    def commit(self, *, affects_lock: bool = True, transaction: Transaction | None = None) -> LockReport | None:
        """Write the change. The result is None if there was no lock to keep in step."""
        self.check()
        relocks = affects_lock and is_locked(self.workspace.folder)
        runs = self.context.resolve_edits(self.edits()) if affects_lock else []
        edits: dict[str, bytes | None] = {**self.edits()}
        top = self.workspace.path(TOP_FILE)
        if self.config.base and edits.get(top) == b"" and not os.path.islink(top):
            edits[top] = None
        report = self.context.write(runs, edits, transaction)
        self.warnings += () if relocks else report.warnings
        return report if relocks else None


@contextmanager
def drafting(project: Project) -> Iterator[Draft]:
    with Context(project, only="agents", enforcement="new") as context:
        draft = Draft(context)
        yield draft
    draft.warnings += context.warnings
