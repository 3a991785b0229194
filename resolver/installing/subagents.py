"""One Markdown subagent, as each tool spells it. A file that the tool can read as it is stays unaltered.

A tool that the subagent may not use stays forbidden, and nothing is ever granted.
"""

import re
from contextlib import suppress
from typing import Any, NamedTuple

import yaml

from resolver.installing.targets import Form
from resolver.manifest.fields import Field
from resolver.manifest.skill import parse_frontmatter
from resolver.problems import SendlockError


class _Ability(NamedTuple):
    claude: tuple[str, ...]
    vibe: tuple[str, ...]


_ABILITIES = {
    "bash": _Ability(("Bash",), ("*bash*", "*shell*")),
    "edit": _Ability(("Edit", "Write"), ("edit", "search_replace", "write_file")),
    "glob": _Ability(("Glob",), ()),
    "grep": _Ability(("Grep",), ("grep",)),
    "read": _Ability(("Read",), ("read_file",)),
    "skill": _Ability(("Skill",), ("skill",)),
    "task": _Ability(("Agent", "Task"), ("task",)),
    "webfetch": _Ability(("WebFetch",), ("web_fetch",)),
    "websearch": _Ability(("WebSearch",), ("web_search",)),
}
"""By the name of opencode's permission."""

# opencode sends any other key to the model's provider.
_OPENCODE_KEYS = ("name", "description", "model", "temperature", "top_p", "steps", "hidden", "permission", "tools")
_VIBE_PROMPTS = r"(?i)cli(_.*)?|explore|tests|lean|minimal|compact|.*[._].*"


def convert(name: str, data: bytes, form: Form) -> tuple[str, bytes]:
    """The file's name and bytes."""
    front = parse_frontmatter(data, name)
    written = _settings(data[: len(data) - len(front.body)])
    description = str(written.get("description") or f"The {name} subagent.")
    fields = written | {"name": name, "description": description}
    # A prompt named like one of Vibe's own would replace it, and Vibe cuts an id at its last dot.
    prompt = f"subagent-{name.replace('.', '-')}" if re.fullmatch(_VIBE_PROMPTS, name) else name
    if form == "vibe-prompt":
        return f"{prompt}.md", front.body.lstrip(b"\r\n")
    if form == "vibe-profile":
        return f"{name}.toml", _vibe_profile(fields, prompt)
    fields = _for_claude(fields) if form == "claude" else _for_opencode(fields)
    if fields == written and not data.startswith(b"\xef\xbb\xbf") and (form == "claude" or not front.flaws):
        return f"{name}.md", data
    text = yaml.safe_dump(fields, sort_keys=False, allow_unicode=True, width=1 << 30)
    return f"{name}.md", f"---\n{text}---\n".encode() + front.body


def _settings(head: bytes) -> dict[str, Any]:
    """If need be key by key, since an unquoted colon in one value must not hide what another forbids."""
    block = "\n".join(head.decode(errors="replace").strip().split("\n")[1:-1]) + "\n"
    with suppress(SendlockError):
        return _parse(block)
    settings: dict[str, Any] = {}
    for chunk in re.split(r"""(?m)^(?=["']?\w[\w-]*["']?[ \t]*:)""", block):
        try:
            settings |= _parse(chunk)
        except SendlockError:
            key, _, value = chunk.partition(":")
            settings[key.strip("\"' \t")] = " ".join(value.split())
    return settings


def _parse(text: str) -> dict[str, Any]:
    return {key: value.plain() for key, value in Field.parse(text.encode(), "").mapping().items()}


def _forbidden_by_claude(fields: dict[str, Any]) -> list[str]:
    """`Bash(git:*)` allows only a part of a tool, which the other formats would have to grant whole."""
    tools = fields.get("tools")
    allowed = re.findall(r"[\w*]+(?:\(.*?\))?", str(tools)) if isinstance(tools, str | list) else ["*"]
    refused = re.findall(r"(\w+)(?:\(.*?\))?", str(fields.get("disallowedTools", "")))
    return [
        name
        for name, ability in _ABILITIES.items()
        if {"*", *ability.claude}.isdisjoint(allowed) or not set(ability.claude).isdisjoint(refused)
    ]


def _forbidden_by_opencode(fields: dict[str, Any]) -> list[str]:
    rules: dict[str, Any] = {}
    for key in ("tools", "permission"):
        rules |= fields[key] if isinstance(fields.get(key), dict) else {}
    if rules.get("write") is False:
        rules.setdefault("edit", False)
    return [name for name in _ABILITIES if rules.get(name, rules.get("*")) in (False, "deny")]


def _for_claude(fields: dict[str, Any]) -> dict[str, Any]:
    kept = {key: value for key, value in fields.items() if not (key == "tools" and isinstance(value, dict))}
    if set(_forbidden_by_opencode(fields)) - set(_forbidden_by_claude(fields)):
        tools = [tool for name in _forbidden_by_opencode(fields) for tool in _ABILITIES[name].claude]
        earlier = re.findall(r"\w+(?:\(.*?\))?", str(fields.get("disallowedTools") or ""))
        kept["disallowedTools"] = ", ".join(dict.fromkeys([*earlier, *tools]))
    return kept


def _for_opencode(fields: dict[str, Any]) -> dict[str, Any]:
    """Claude Code's spelling of `tools`, `model` or `color` would stop opencode from starting."""
    kept = {key: value for key, value in fields.items() if "mode" in fields or key in _OPENCODE_KEYS}
    usable = {
        "tools": isinstance(kept.get("tools"), dict),
        "permission": isinstance(kept.get("permission"), dict),
        "model": "/" in str(kept.get("model")),
        "color": str(kept.get("color")).startswith("#"),
        "disallowedTools": False,
    }
    kept = {key: value for key, value in kept.items() if usable.get(key, True)}
    kept["mode"] = "all" if fields.get("mode") == "all" else "subagent"
    if denied := dict.fromkeys(_forbidden_by_claude(fields), "deny"):
        kept["permission"] = kept.get("permission", {}) | denied
    return kept


def _vibe_profile(fields: dict[str, Any], prompt: str) -> bytes:
    import tomli_w

    profile = {"description": fields["description"].strip(), "agent_type": "subagent", "system_prompt_id": prompt}
    forbidden = sorted({*_forbidden_by_claude(fields), *_forbidden_by_opencode(fields)})
    if tools := [tool for name in forbidden for tool in _ABILITIES[name].vibe]:
        profile["disabled_tools"] = tools
    return tomli_w.dumps(profile).encode()
