"""Seeded projects that use only what fullsend of August 2026 understands. Some have a mistake."""

import random
from collections.abc import Callable
from typing import Any

from tests.support import Executable, Project, allow_list, config, harness, skill
from tests.support.commit import Content

FORGES = ("github", "gitlab")
EXTRA_FILES = ("notes", "notes.md", "Zed.md", "é.md", "a b.txt", "ref/deep/x.bin", ".settings", "metadata.json")
Fields = dict[str, Any]
Namer = Callable[[str], str]


class Generator(random.Random):
    """Three repositories that build on one another, and up to three agents that use them."""

    def __init__(self, seed: int, project: Project) -> None:
        super().__init__(seed)
        self._project = project
        self._owner = f"team{seed}"
        self._pins: dict[str, list[str]] = {}
        self._serial = 0

    def write(self) -> None:
        for number in range(3):
            self._publish(f"kit{number}")
        agents = {f"agent{number}": self._agent(f"agent{number}") for number in range(self.randint(1, 3))}
        self._project.write({"config.yaml": config(agents, allow_list(self._owner))})

    def _publish(self, name: str) -> None:
        files: dict[str, Content] = {}
        offered = {kind: [self._add(kind, files) for _ in range(2)] for kind in _FOLDERS if kind != "script"}
        for number in range(2):
            fields = self._layer(lambda kind: self._add(kind, files), is_whole=True)
            files[f"harness/base{number}.yaml"] = harness(**fields, allowed_remote_resources=allow_list(self._owner))
        offered["base"] = ["harness/base0.yaml", "harness/base1.yaml"]
        repo = self._project.forge.repo(f"{self._owner}/{name}")
        commit = repo.commit(files)
        repo.tag("v1", commit)
        for kind, paths in offered.items():
            self._pins.setdefault(kind, []).extend(
                commit.pin(path, self.choice([None, None, "main"])) for path in paths
            )

    def _agent(self, name: str) -> str:
        if self._chance(0.1):
            return self._pinned("base")
        files: dict[str, Content] = {}
        fields = self._layer(lambda kind: self._add(kind, files, is_local=True), is_whole=self._chance(0.3))
        allowed = allow_list(self._owner)
        if self._chance(0.25):
            files[f"bases/{name}.yaml"] = harness(**fields, allowed_remote_resources=allowed)
            fields = self._layer(lambda kind: self._add(kind, files, is_local=True), is_whole=False)
            fields["base"] = f"../bases/{name}.yaml"
        self._project.write(files | {f"harness/{name}.yaml": harness(**fields, allowed_remote_resources=allowed)})
        return f"harness/{name}.yaml"

    def _layer(self, new: Namer, *, is_whole: bool) -> Fields:
        def either(kind: str) -> str:
            return self._pinned(kind) if kind in self._pins and self._chance(0.4) else new(kind)

        fields = self._block(new, either)
        if is_whole or self._chance(0.2):
            fields |= {"agent": either("agent"), "role": "triage"}
        if "base" in self._pins and (not is_whole or self._chance(0.3)):
            fields["base"] = self._pinned("base")
        if self._chance(0.25):
            fields["plugins"] = [either("plugin")]
        if self._chance(0.3):
            fields["forge"] = {forge: self._block(new, either) for forge in FORGES}
        return fields

    def _block(self, new: Namer, either: Namer) -> Fields:
        def skills() -> list[str | Fields]:
            # fullsend has since changed what it does with a skill that one list names twice.
            sources = dict.fromkeys(either("skill") for _ in range(self.randint(1, 3)))
            return [{source: {"extra.md": either("text")}} if self._chance(0.15) else source for source in sources]

        makers: dict[str, Callable[[], Any]] = {
            "policy": lambda: either("policy"),
            "skills": skills,
            "pre_script": lambda: new("script"),
            "post_script": lambda: new("script"),
            "validation_loop": lambda: {"script": new("script"), "schema": new("text"), "max_iterations": 2},
            "host_files": lambda: [{"src": new("text"), "dest": f"/tmp/file{self.randrange(3)}"}],
            "providers": lambda: [either("provider")],
            "openshell": lambda: {"profiles": [either("profile")]},
        }
        return {key: make() for key, make in makers.items() if self._chance(0.6 if key == "skills" else 0.2)}

    def _add(self, kind: str, files: dict[str, Content], *, is_local: bool = False) -> str:
        self._serial += 1
        name = f"{kind}{self._serial}"
        path = _FOLDERS[kind].format(name)
        if kind == "skill":
            needs = [self._pinned(kind) for _ in range(self.choice([0, 0, 1, 2])) if kind in self._pins]
            files[f"{path}/SKILL.md"] = skill(name, dependencies=None if is_local else needs)
            files |= {f"{path}/{extra}": self.randbytes(9) for extra in self.sample(EXTRA_FILES, self.randrange(4))}
        elif kind == "plugin":
            files[f"{path}/plugin.json"] = f'{{"name": "{name}"}}\n'
        elif is_local or kind != "script" or not self._chance(0.01):
            text = f"id: {name}\nname: {name}\ntype: {name}\n"
            files[path] = Executable(text) if kind == "script" else text
        else:
            files[f"{path}.moved"] = "Not where the harness says.\n"
        return path

    def _pinned(self, kind: str) -> str:
        pin = self.choice(self._pins[kind])
        mistakes = (f"{pin[:-8]}00000000", pin.partition("#")[0], pin.replace(self._owner, "stranger"))
        return self.choice(mistakes) if self._chance(0.012) else pin

    def _chance(self, probability: float) -> bool:
        return self.random() < probability


_FOLDERS = {
    "agent": "agents/{}.md",
    "plugin": "plugins/{}",
    "policy": "policies/{}.yaml",
    "profile": "profiles/{}.yaml",
    "provider": "providers/{}.yaml",
    "script": "scripts/{}.sh",
    "skill": "skills/{}",
    "text": "texts/{}.json",
}
