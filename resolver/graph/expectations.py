"""Checks that a fetched skill, plugin, script folder, provider or profile has its required files and keys."""

import re

from resolver.content import Content
from resolver.graph.wants import Use
from resolver.manifest.urls import last_segment
from resolver.problems import Position, error
from resolver.yamltext.fields import Field

CLAUDE_MARKERS = ("plugin.json", ".claude-plugin/plugin.json")
PLUGIN_INDEXES = tuple(f"index.{ending}" for ending in ("js", "ts", "mjs", "cjs"))


def check_content(use: Use, content: Content) -> None:
    if use.kind == "plugin":
        if not any(name in content.files for name in (*CLAUDE_MARKERS, "package.json", *PLUGIN_INDEXES)):
            message = f"{use.want.url} is not a plugin: it has no plugin.json, package.json or index script"
            raise error("invalid-plugin", message, use.at, hint="name the plugin's own folder")
    elif use.want.pin:
        if use.role in ("provider", "profile"):
            check_definition(content.data, use.url, is_provider=use.role == "provider")
    elif use.kind in ("skill", "scripts"):
        needed = "SKILL.md" if use.kind == "skill" else last_segment(use.url)
        if needed not in content.files:
            message = f"the folder {use.want.url} has no {needed}"
            raise error("not-found", message, use.at, hint="check the path and its case, or pin a commit that has it")


def check_definition(data: bytes, file: str, *, is_provider: bool) -> None:
    """A provider needs a usable `name` and `type`, and a profile an `id`."""
    fields = Field.parse(data, file).mapping()
    for key in ("name", "type") if is_provider else ("id",):
        text = fields[key].text()
        if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]*", text):
            what = "provider" if is_provider else "profile"
            message = f'the {what} {key} "{text}" is not valid' if text else f"the {what} has no {key}"
            at = Position(file, fields[key].at.line, key)
            raise error(f"invalid-{what}", message, at, hint=f"give it a {key} of letters, digits, `-` and `_`")
