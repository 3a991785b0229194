"""Findings about the repository's own skills and instructions, which every agent is given."""

import os
from collections.abc import Iterator, Mapping
from contextlib import suppress

from resolver.checks.findings import warning
from resolver.checks.skills import key_position
from resolver.manifest.workspace import Workspace
from resolver.outputs.file_trees import File, checkout_of, read_file, read_folder
from resolver.outputs.hidden_text import check_file, check_files
from resolver.outputs.skill_files import StagedSkill, frontmatter_in, marker_of
from resolver.problems import Position, Problem, SendlockError

_SKILL_FOLDERS = (".agents/skills", ".claude/skills")


class Repository:
    """The checkout's skills and instruction files. No manifest names them, so an unreadable one is passed over."""

    def __init__(self, folder: str) -> None:
        workspace = Workspace(checkout_of(folder))
        at = Position("")
        self._instructions: list[File] = []
        self._skills: dict[str, list[tuple[File, dict[str, File]]]] = {}
        instructions = ["AGENTS.md", "CLAUDE.md", os.path.relpath(os.path.join(folder, "AGENTS.md"), workspace.folder)]
        paths = [*instructions, *(f"{home}/{name}" for home in _SKILL_FOLDERS for name in workspace.names(home))]
        # The two skill folders are often links to each other, as are AGENTS.md and CLAUDE.md. Each is read once.
        for path in {os.path.realpath(workspace.path(path)): path for path in reversed(paths)}.values():
            with suppress(SendlockError):
                if path in instructions:
                    self._instructions.append(read_file(workspace, path, at))
                elif marker := marker_of(files := read_folder(workspace, path, at, "repository skill")):
                    name = frontmatter_in(marker).identity(path.rpartition("/")[2])
                    self._skills.setdefault(name, []).append((marker, files))

    def check(self) -> Iterator[Problem]:
        yield from (problem for file in self._instructions for problem in check_file(file))
        yield from (problem for found in self._skills.values() for _, files in found for problem in check_files(files))

    def shadowed_by(self, skill: StagedSkill) -> Iterator[Problem]:
        """Warn of each repository skill that has the name of `skill` and differs from it."""
        for marker, files in self._skills.get(skill.name, ()):
            if _bytes_of(files) != _bytes_of(skill.files):
                message = f'the repository skill "{skill.name}" is shadowed by an agent\'s own, {skill.source}'
                hint = "rename it, or list it under skills: in the agent's harness to replace the other"
                yield warning("shadowed-skill", message, key_position(marker, "name"), hint)


def _bytes_of(files: Mapping[str, File]) -> dict[str, bytes]:
    return {path: file.data for path, file in files.items()}
