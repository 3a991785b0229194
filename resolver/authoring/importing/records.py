"""What other tools' files say, in one form for all of them."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

from resolver.installer.places import InstallScope
from resolver.jsontext import parse_json
from resolver.manifest.urls import Publication
from resolver.manifest.workspace import Workspace
from resolver.problems import Position, Problem, SendlockError, error
from resolver.skills.typed import tidy_paste
from resolver.tomltext import parse_toml
from resolver.yamltext.fields import Field

_RAW_ONLY_IN_JSON = r"[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]"
"""The characters that YAML refuses, or takes for a line break, unless they are escaped."""
_REPAIR = "restore the file or write it again with its own tool, or pass --no-import"


class ForeignSkill(NamedTuple):
    """One skill or subagent of another tool, with whatever that tool has recorded about its version."""

    name: str
    at: Position
    repository: str
    """As that tool spells it. Empty for a local skill."""
    path: str = ""
    """The skill's folder or, with `is_sought_by_name`, a folder above it."""
    is_sought_by_name: bool = False
    ref: str = ""
    version_range: str = ""
    """The range that `ref` was chosen from."""
    commit: str = ""
    digest: str = ""
    """A git tree id, or one of the hashes in `folder_hashes.py`."""
    is_unlocked: bool = False
    """Whether the tool has no lock for the skill, and so would itself install the newest version."""
    is_renamed: bool = False


class ForeignSource(NamedTuple):
    """A source that another tool lists and has not locked. It is added as `skills add` would add it."""

    written: str
    at: Position
    names: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()


class ForeignPlugin(NamedTuple):
    name: str
    marketplace: str
    """As `skills add` takes it."""
    at: Position
    commit: str = ""
    """The commit that Claude Code has installed, if it has recorded one."""
    version: str = ""
    """The version that it has recorded beside that."""


@dataclass
class ForeignProject:
    """All that other tools list for one folder. `scope` is that of the manifest which is to list it."""

    scope: InstallScope
    skills: list[ForeignSkill] = field(default_factory=list)
    subagents: list[ForeignSkill] = field(default_factory=list)
    sources: list[ForeignSource] = field(default_factory=list)
    plugins: list[ForeignPlugin] = field(default_factory=list)
    targets: list[str] = field(default_factory=list)
    remarks: list[Problem] = field(default_factory=list)

    @property
    def is_empty(self) -> bool:
        return not (self.skills or self.subagents or self.sources or self.plugins or self.remarks)

    @property
    def folder(self) -> str:
        """The folder that the other tools' relative paths start at."""
        return os.path.expanduser("~") if self.scope.user else self.scope.base

    def leave_out(self, what: str, at: Position, hint: str, details: tuple[str, ...] = ()) -> None:
        self.remarks.append(Problem("not-imported", f"{what} not imported", at, hint, "warning", details=details))


@contextmanager
def reading_foreign() -> Iterator[None]:
    """Report a fault in another tool's file as that, since the usual hints are about files that people write."""
    try:
        yield
    except SendlockError as failure:
        problems = (
            problem if problem.code == "foreign-file" else problem._replace(code="foreign-file", hint=_REPAIR)
            for problem in failure.problems
        )
        raise SendlockError(*problems) from None


def read_document(workspace: Workspace, name: str) -> Field | None:
    """Read a YAML, JSON or TOML file, or return None if it is absent. Only YAML gives line numbers."""
    data, label = workspace.read(name), workspace.label(name)
    if data is None:
        return None
    if name.endswith((".yml", ".yaml")):
        return Field.parse(data, label)
    try:
        is_blank = not data.decode("utf-8-sig").strip()
        values = {} if is_blank else parse_json(data) if name.endswith(".json") else parse_toml(data)
        flow = json.dumps(values, ensure_ascii=False, default=str)
    except (ValueError, RecursionError) as failure:
        raise broken(f"the file cannot be read: {failure}", Position(label)) from None
    flow = re.sub(_RAW_ONLY_IN_JSON, lambda found: f"\\u{ord(found[0]):04x}", flow)
    return Field.parse(flow.encode(), label, first_line=0)


def published_skill(url: str, path: str) -> str:
    """Spell the source of a site's skill, by its name, or of a folder in a download."""
    return Publication(url.partition("/.well-known/")[0], path).url


def spell_source(repository: str, path: str, ref: str) -> str:
    """Spell a folder of a repository as `skills add` takes it."""
    repository = tidy_paste(repository).removeprefix("https://github.com/")
    separator = "//" if ":" in repository and not repository.endswith(".git") else "/"
    return f"{repository}{separator}{path}".rstrip("/") + (f"@{ref}" if ref else "")


def broken(message: str, at: Position) -> SendlockError:
    return error("foreign-file", message, at, hint=_REPAIR)


def require_version(version: Field, known: range) -> None:
    if not version:
        raise broken("the file gives no version of its format", version.at)
    if version.text() not in map(str, known):
        message = f"the format has version {version.text()}, and sendlock reads {' and '.join(map(str, known))}"
        raise error("foreign-file", message, version.at, hint="upgrade sendlock, or pass --no-import")


def required(value: Field) -> str:
    if not value.text():
        raise broken("the value is missing", value.at)
    return value.text()


def hex_digits(value: Field, *lengths: int) -> str:
    """Read a digest or a commit id, which may be absent."""
    text = value.text().lower()
    if text and (len(text) not in lengths or text.strip("0123456789abcdef")):
        raise broken(f"expected {' or '.join(map(str, lengths))} hex digits", value.at)
    return text
