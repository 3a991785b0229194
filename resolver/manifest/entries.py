"""What a harness and a `sendlock.yaml` have in common: values with their origin, and skills with overrides."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from resolver.problems import Position, Problem, error
from resolver.yamltext.fields import Field


class Origin(NamedTuple):
    """The file that a layer was read from."""

    name: str
    """A path relative to the fullsend directory, or a URL without its pin."""
    root: str = ""
    """The URL that a remote layer's relative paths are appended to. Empty for a local layer."""

    @classmethod
    def remote(cls, url: str) -> Origin:
        host_end = url.find("/", len("https://"))
        return cls(url, url[:host_end] + url[host_end:].partition("?")[0].rsplit("/", 2)[0] + "/")


class Setting[T](NamedTuple):
    """A value, where it stands, and the layer that it came from."""

    value: T
    at: Position
    origin: Origin


class SkillEntry(NamedTuple):
    source: Setting[str]
    overrides: Mapping[str, Setting[str]] | None = None
    """Replacement files by path, or None if the entry is a plain string. An empty value removes the file."""


class OverriddenFile(NamedTuple):
    """An upstream file that the user has replaced or removed."""

    entry: str
    url: str
    file: str
    """The path inside the resource. Empty if the whole resource is overridden."""
    by: str
    """The path or URL that is used instead. Empty if the file is removed."""
    at: Position


def read_skill_entry(field: Field, origin: Origin) -> SkillEntry:
    """Read a skill's entry: a source, or a mapping from one source to its file overrides."""
    if not field.is_mapping:
        return SkillEntry(Setting(field.text(), field.at, origin))
    members = field.mapping()
    if len(members) != 1:
        hint = "indent the overrides below the skill's source"
        raise error("invalid-skill-entry", "a skill in map form has exactly one key, its source", field.at, hint=hint)
    ((source, files),) = members.items()
    files.at = field.at
    if not files.is_mapping:
        message = f'the value of "{source}" must be a map of file overrides'
        hint = files.hint("list the files below it, or drop the colon")
        raise error("invalid-skill-entry", message, field.at, hint=hint)
    return SkillEntry(Setting(source, field.at, origin), read_overrides(files, field.at, origin))


def read_overrides(files: Field, at: Position, origin: Origin) -> dict[str, Setting[str]]:
    """Read the file overrides of the skill's entry that stands `at` a position."""
    overrides = {}
    for key, value in sorted(files.mapping(repeats=True).items()):
        value.at = value.at._replace(field=f"{at.field}.overrides[{key}]")
        if value and not value.text():
            raise error("invalid-override", "the value is empty", value.at, hint="write null to remove the file")
        overrides[key] = Setting(value.text(), value.at, origin)
    return overrides


def check_overrides(entry: SkillEntry) -> Iterator[Problem]:
    for key, value in (entry.overrides or {}).items():
        hint = "name one file, by its path from the skill's root"
        if not key or "\0" in key or "\\" in key:
            fault = "must not be empty, or contain NUL or a backslash"
        elif key.startswith("/"):
            fault = "must be relative (no leading /)"
        elif ".." in key.split("/"):
            fault = "must not contain path traversal segments"
        elif posixpath.normpath(key) != key or key == ".":
            fault, hint = f'must be in clean form ("{posixpath.normpath(key)}")', "use the form shown"
        elif "://" not in value.value and re.search(r"[\0?#]|(^|/)\.\.(/|$)", value.value):
            fault, hint = (
                f'has the value "{value.value}", which must not contain `..`, `?` or `#`',
                "name a file of yours",
            )
        else:
            continue
        yield Problem("invalid-override", f'override file path "{key}" {fault}', value.at, hint)
