"""Every file of a build, by its path in the build. Large files stay on the disk until they are written."""

import os
import posixpath
from collections.abc import Mapping
from itertools import count
from typing import Any

from resolver.agents.effective import Running, document_of, mapped
from resolver.agents.harness import WORKFLOW_KEYS, Block
from resolver.agents.rules import is_provider_file
from resolver.manifest.entries import Setting
from resolver.manifest.urls import is_url, last_segment, locate
from resolver.outputs.agent_files import Named, named_in, read_named
from resolver.outputs.file_trees import File, checked, fetched_folder, read_file, read_folder
from resolver.outputs.personas import find_personas
from resolver.outputs.skill_files import stage_skills
from resolver.problems import Position, Problem, Problems
from resolver.yamltext import spelling

HARNESS, PERSONAS, SKILLS, RECORD = "harness.yaml", "personas.json", "skills", ".sendlock-build"


class Assembly:
    """The files of one agent's build. Construction raises SendlockError for every file that cannot be read."""

    def __init__(self, running: Running) -> None:
        self.problems = Problems()
        self.files: dict[str, File] = {}
        self.sources: set[str] = set()
        """The local files and folders that were read, with links resolved."""
        self._agent, variant = running.agent, running.variant
        self._owners: dict[str, str | None] = dict.fromkeys((HARNESS, PERSONAS, SKILLS, RECORD))
        self._paths: dict[tuple[str, Position], str] = {}

        self.skills = stage_skills(self._agent, variant, self.problems)
        for skill in self.skills:
            self._add_folder(f"{SKILLS}/{skill.name}", skill.files)
            self.problems += skill.warnings
            if not is_url(skill.source):
                self.sources.add(os.path.realpath(skill.source))
        with self.problems:
            self._add_definitions(variant.harness)
        # The user's own files come first, so that they keep their paths, and with them their way to one another.
        for named in sorted(named_in(variant.harness), key=lambda named: named.url is not None):
            with self.problems:
                self._add(named)
        for workflow in filter(None, map(variant.harness.values.get, WORKFLOW_KEYS)):
            message = "the runtime workflow is read from the repository, so it is named as written and not copied"
            hint = "run the build inside this repository"
            self.problems.append(Problem("not-copied", message, workflow.at, hint, "warning"))
        self.problems.raise_errors()

        self.personas = find_personas(self.skills, self._agent.target.name)
        self.problems += self.personas.warnings
        harness = mapped(document_of(variant.harness, self._agent.layers[0]), self._value_of)
        if self.skills:
            harness["skills"] = [f"{SKILLS}/{skill.name}" for skill in self.skills]
        text = "".join(f"{line}\n" for line in spelling.block(harness, spelling.Indents()))
        layers = (layer.origin for layer in self._agent.layers if not layer.origin.root)
        harnesses = tuple(os.path.realpath(self._agent.workspace.path(origin.name)) for origin in layers)
        personas = (file for skill in self.skills for path, file in skill.files.items() if "sub-agents/" in path)
        self.files |= {
            HARNESS: File(text.encode(), origins=harnesses),
            PERSONAS: File(self.personas.as_json(), origins=tuple(path for file in personas for path in file.origins)),
        }
        self.files = checked(self.files, self._agent.target.source.at)

    def _add_definitions(self, harness: Block) -> None:
        """Add `providers/` and `profiles/`, where fullsend looks up a provider's bare name."""
        if bare := next((each for each in harness.providers if not is_provider_file(each.value)), None):
            for folder in ("providers", "profiles"):
                if os.path.isdir(path := self._agent.workspace.path(folder)):
                    self.sources.add(os.path.realpath(path))
                    self._add_folder(self._claim(folder, ""), read_folder(self._agent.workspace, folder, bare.at))

    def _value_of(self, setting: Setting[Any]) -> Any:
        return (
            self._paths.get((setting.value, setting.at), setting.value)
            if isinstance(setting.value, str)
            else setting.value
        )

    def _add(self, named: Named) -> None:
        owner, path = self._home(named)
        if path.startswith("../"):
            message = f"{named.setting.value} is a path on this machine, so it is named as written and not copied"
            self.problems.append(Problem("not-copied", message, named.setting.at, "move it into .fullsend", "note"))
            return
        # Even an absent file keeps its place, or its path could come to name another owner's file.
        place = self._paths[named.setting.value, named.setting.at] = self._claim(path, owner)
        if warning := named.left_to_workflow(self._agent):
            self.problems.append(warning)
            return
        content = read_named(self._agent, named)
        if content is None:
            return
        if not owner:
            self.sources.add(os.path.realpath(self._agent.workspace.path(path)))
        if not isinstance(content, File):
            self._add_folder(place, content)
            return
        if named.role in ("script", "server"):
            self._add_folder(posixpath.dirname(place), self._neighbours(named, path))
        # fullsend makes an inherited script executable, whatever its mode upstream.
        if owner and named.role == "script":
            self.files[place] = content._replace(executable=True)
        self.files.setdefault(place, content)

    def _home(self, named: Named) -> tuple[str, str]:
        """Return the source that owns the file, which is empty for the user's own, and the file's path in it."""
        written, origin = named.setting.value, named.setting.origin
        if not (url := named.url):
            if os.path.isabs(written):
                written = os.path.relpath(written, self._agent.workspace.folder).replace(os.sep, "/")
            return "", posixpath.normpath(written)
        if not is_url(written):
            return origin.root, posixpath.normpath(written)
        location = locate(url)
        if location and location.path:
            return location._replace(view="raw", path="").url + "/", location.path
        return url, f"downloads/{last_segment(url) or named.role}"

    def _claim(self, path: str, owner: str) -> str:
        """Return a path in the build. Each top-level name has one owner, so that no two `scripts/` are mixed."""
        places = (f"source-{number}/{path}" if number > 1 else path for number in count(1))
        return next(
            place for place in places if self._owners.setdefault(place.partition("/")[0].lower(), owner) == owner
        )

    def _neighbours(self, script: Named, path: str) -> Mapping[str, File]:
        """Return the files that a script may load from its own folder."""
        if script.url:
            return fetched_folder(script.url, self._agent.contents[script.url])
        workspace, at = self._agent.workspace, script.setting.at
        if folder := posixpath.dirname(path):
            self.sources.add(os.path.realpath(workspace.path(folder)))
            return read_folder(workspace, folder, at, "scripts")
        # At the top of .fullsend, the folders, manifests and hidden files are not the script's.
        names = (name for name in workspace.names("") if not name.endswith((".yaml", ".yml", ".lock", PERSONAS)))
        files = {name: read_file(workspace, name, at) for name in names if os.path.isfile(workspace.path(name))}
        return {name: file for name, file in files.items() if self._claim(name, "") == name}

    def _add_folder(self, place: str, files: Mapping[str, File]) -> None:
        for path, file in files.items():
            self.files.setdefault(posixpath.join(place, path), file)
