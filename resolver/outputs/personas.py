"""The personas in staged skills' `sub-agents/` folders, and `personas.json` in fullsend's shape."""

import codecs
import json
import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from resolver.agents.config import BUILT_IN_AGENTS
from resolver.manifest.frontmatter import is_plain_name
from resolver.outputs.file_trees import File
from resolver.outputs.skill_files import StagedSkill
from resolver.problems import Position, Problem, SendlockError, error
from resolver.yamltext.fields import Field, Fields

_PATH = r"sub-agents/([^/]*)\.md"
_RESERVED = ("agent", "default", "explore", "claude", "general-purpose", "plan", "statusline-setup", *BUILT_IN_AGENTS)
_COPIED = {"description": str, "role": str, "when": str, "categories": list, "always": bool, "failure_severity": str}
_TYPE_NAMES = {str: "a string", list: "a list of strings", bool: "a bool"}


class Personas(NamedTuple):
    personas: list[dict[str, Any]]
    removed: list[dict[str, str]]
    warnings: list[Problem]

    def as_json(self) -> bytes:
        """Return `personas.json`, escaped as Go's encoder does, so that the bytes are fullsend's."""
        document = {"version": 1, "personas": self.personas, "removed": self.removed}
        text = json.dumps(document, indent=2, ensure_ascii=False)
        return re.sub("[<>&\u2028\u2029]", lambda found: f"\\u{ord(found[0]):04x}", f"{text}\n").encode()


class _Persona(NamedTuple):
    at: Position
    copied: Mapping[str, Any]
    warnings: tuple[Problem, ...]


def find_personas(skills: Iterable[StagedSkill], agent: str) -> Personas:
    """Collect the personas of `skills`, which must be in their final order: the first to supply a name keeps it."""
    found, suppliers = Personas([], [], []), dict[str, str]()
    for skill in skills:
        gone = (path for path, change in skill.changes.items() if change == "removed" and re.fullmatch(_PATH, path))
        found.removed.extend({"skill": skill.name, "path": path} for path in gone)
        for path, file in skill.files.items():
            if not (path.startswith("sub-agents/") and (match := re.fullmatch(_PATH, path))):
                continue
            name = match[1]
            try:
                persona = _read(file, name)
                _require_free(name, persona.at, agent, suppliers)
            except SendlockError as failure:
                cause = failure.problems[0]
                message = f"persona {skill.name}/{path} skipped: {cause.message}"
                found.warnings.append(cause._replace(code="persona-skipped", message=message, severity="warning"))
                continue
            suppliers[name] = skill.name
            identity = {"name": name, "skill": skill.name, "path": path, "origin": skill.changes.get(path, "upstream")}
            found.personas.append({**identity, "sha256": file.digest, **persona.copied})
            found.warnings.extend(persona.warnings)
    found.personas.sort(key=lambda persona: (persona["skill"], persona["name"]))
    found.removed.sort(key=lambda entry: (entry["skill"], entry["path"]))
    return found


def _refusal(message: str, at: Position, hint: str) -> SendlockError:
    return error("persona-skipped", message, at, hint=hint)


def _require_free(name: str, at: Position, agent: str, suppliers: Mapping[str, str]) -> None:
    if name in _RESERVED or name == agent.lower():
        raise _refusal(f'the name "{name}" is reserved', at, "rename the persona and its file")
    if name in suppliers:
        hint = "rename one persona, or remove one with a null override"
        raise _refusal(f'name already declared by skill "{suppliers[name]}"', at, hint)


@lru_cache(maxsize=1 << 12)
def _read(file: File, stem: str) -> _Persona:
    fields = _frontmatter(file)
    # These three fields are read only to raise an error if they have the wrong type.
    for key in ("description", "model"):
        fields[key].text()
    (fields["tools"].texts if fields["tools"].is_list else fields["tools"].text)()
    name, at = fields["name"].text().strip(), fields["name"].at
    if not name:
        raise _refusal("frontmatter name: is required", at, f"add `name: {stem}` to its frontmatter")
    if name != stem:
        hint = f"write `name: {stem}`, or call the file {name}.md"
        raise _refusal(f'frontmatter name "{name}" must equal file basename "{stem}"', at, hint)
    if not is_plain_name(name):
        hint = "use lower-case words joined by `-`, 64 characters at most"
        raise _refusal(f'the name "{name}" is not valid', at, hint)
    copied, warnings = {}, []
    for key, kind in _COPIED.items():
        value = fields[key].plain()
        if type(value) is kind and not (isinstance(value, list) and any(type(item) is not str for item in value)):
            copied[key] = value
        elif value is not None:
            message = f'personas.json: {stem}.md: frontmatter field "{key}" is not {_TYPE_NAMES[kind]}; omitted'
            warnings.append(Problem("persona-field", message, fields[key].at, f"write {_TYPE_NAMES[kind]}", "warning"))
    return _Persona(at, copied, tuple(warnings))


def _frontmatter(file: File) -> Fields:
    """Parse a persona's frontmatter. Unlike a SKILL.md's, its `---` lines must be unindented, and both present."""
    first, *parts = re.split(rb"(?m)^---[ \t\r]*$\n?", file.data.removeprefix(codecs.BOM_UTF8), maxsplit=2)
    if first or not parts:
        return Field(None, Position(file.label, 1), []).mapping()
    if len(parts) == 1:
        raise _refusal("the frontmatter is never closed", Position(file.label, 1), "end it with a `---` line")
    return Field.parse(parts[0], file.label, first_line=2).mapping()
