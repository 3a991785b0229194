"""A skill's, command's or subagent's Markdown: its frontmatter, and the commands that run when it is loaded."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from resolver.access.documents import as_text, settings, without
from resolver.access.facts import Fact, Topic, stated_in, text_digest
from resolver.access.hooks import hook_facts, server_facts
from resolver.installer.subagents import claude_tools
from resolver.manifest.frontmatter import parse_frontmatter
from resolver.outputs.file_trees import File
from resolver.problems import SendlockError
from resolver.yamltext.fields import Field

_DESCRIPTIVE = frozenset(
    {
        *("name", "description", "when_to_use", "argument-hint", "arguments", "examples", "user-invocable"),
        *("model", "effort", "temperature", "top_p", "background", "color", "skills", "dependencies"),
        *("author", "authors", "category", "compatibility", "displayName", "emoji", "homepage", "icon", "keywords"),
        *("license", "metadata", "repository", "source", "tags", "title", "version"),
    }
)
"""Keys that neither allow nor forbid anything. A dependency is read for itself."""

_COMMAND = r"(?<!\S)!`([^`]+)`|```!(.*?)```"


@lru_cache(maxsize=1 << 12)
def prompt_facts(file: File, *, is_agent: bool) -> tuple[Fact, ...]:
    """Return the facts of one file. An agent or subagent has every tool unless its `tools` lists some."""
    data = file.data
    front = parse_frontmatter(data, file.label)
    fields = _fields(data[: len(data) - len(front.body)])
    facts = [fact for key, value in without(fields, _DESCRIPTIVE).items() for fact in _field_facts(key, value)]
    if is_agent and not _tools(fields.get("tools")):
        facts.append(Fact(Topic.ALLOWED_TOOL, "*"))
    if front.flaws and not fields:
        facts.append(Fact(Topic.UNREAD, "the frontmatter", effect="either", digest=text_digest(data)))
    body = front.body.decode(errors="backslashreplace").replace("\r\n", "\n")
    commands = ("".join(found).strip() for found in re.findall(_COMMAND, body, re.DOTALL))
    return stated_in(file.label, [*facts, *(Fact(Topic.COMMAND, command) for command in commands if command)])


def _fields(header: bytes) -> dict[str, Any]:
    """Return the frontmatter's keys. Agent tools forgive invalid YAML, so a value that does not parse is text."""
    block = b"".join(header.strip().splitlines(keepends=True)[1:-1])
    if (whole := _mapping(block)) is not None:
        return whole
    fields: dict[str, Any] = {}
    for chunk in re.split(rb"""(?m)^(?=[\w"'-][^\s:]*[ \t]*:)""", block, maxsplit=200):
        key, _, text = chunk.decode(errors="backslashreplace").partition(":")
        members = _mapping(chunk)
        for name, value in ({key.strip("\"' "): " ".join(text.split())} if members is None else members).items():
            # Tools differ on which of two equal keys counts, so both are kept.
            fields[f"{name} (again)" if name in fields else name] = value
    return fields


def _mapping(block: bytes) -> dict[str, Any] | None:
    try:
        return {key: value.plain(typed=False) for key, value in Field.parse(block, "").mapping().items()}
    except SendlockError:
        return None


def _tools(value: Any) -> list[str]:
    return [] if isinstance(value, dict) else claude_tools(value)


def _field_facts(key: str, value: Any) -> Iterator[Fact]:
    match key:
        case "tools" if _tools(value):
            yield from (Fact(Topic.ALLOWED_TOOL, tool) for tool in _tools(value))
        case "allowed-tools" if not isinstance(value, dict):
            yield from (Fact(Topic.APPROVED_TOOL, tool) for tool in _tools(value))
        case "disallowedTools" | "disallowed-tools" if not isinstance(value, dict):
            yield from (Fact(Topic.DENIED_TOOL, tool, effect="restricts") for tool in _tools(value))
        case "disable-model-invocation" if as_text(value) in ("true", "false"):
            yield from [Fact(Topic.LIMIT, key, effect="restricts")] if value == "true" else ()
        case "hooks":
            yield from hook_facts(value)
        case "mcpServers":
            yield from server_facts(value, key)
        case "permission" | "tools":
            # The order of opencode's rules matters, so they are one value.
            yield Fact(Topic.SETTING, key, str(value), "either")
        case _:
            yield from settings(key, value)
