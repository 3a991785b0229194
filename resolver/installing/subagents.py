"""One Markdown subagent, as each tool spells it. A file that the tool can read as it is stays unaltered."""

import re
from contextlib import suppress
from typing import Any

import yaml

from resolver.installing.limits import (
    Limits,
    claude_limits,
    claude_tools,
    opencode_limits,
    opencode_permission,
    turn_limits,
    unknown_settings,
)
from resolver.installing.targets import Form
from resolver.manifest.fields import Field
from resolver.manifest.skill import Frontmatter, parse_frontmatter
from resolver.problems import SendlockError, error

# opencode sends any other key to the model's provider.
_OPENCODE_KEYS = (
    "name",
    "description",
    "model",
    "temperature",
    "top_p",
    "steps",
    "hidden",
    "disable",
    "permission",
    "tools",
)
_TOOL_TITLES = {"claude": "Claude Code", "opencode": "opencode"}
_VIBE_PROMPTS = r"(?i)cli(_.*)?|explore|tests|lean|minimal|compact|.*[._].*"


def convert(name: str, data: bytes, form: Form) -> tuple[str, bytes]:
    """The file's name and bytes. Raises SendlockError if the result could do more than the original."""
    front = parse_frontmatter(data, name)
    written = _settings(data, front)
    if lost := ", ".join(sorted(_lost_settings(written, form))):
        tool = _TOOL_TITLES.get(form, "Vibe")
        message = f"subagent {name} could do more in {tool}, where its {lost} cannot be carried over"
        hint = "leave that tool out of `targets:`, or list a local copy of the subagent without that setting"
        raise error("limits-lost", message, hint=hint)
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


def carried_limits(data: bytes, form: Form) -> Limits:
    """Those that are written for another tool than the one that reads `form`."""
    return _foreign_limits(_settings(data, parse_frontmatter(data, "")), form)


def _foreign_limits(fields: dict[str, Any], form: Form) -> Limits:
    by_claude = Limits() if form == "claude" else claude_limits(fields)
    return by_claude if form == "opencode" else by_claude.plus(opencode_limits(fields))


def _lost_settings(fields: dict[str, Any], form: Form) -> set[str]:
    """The restrictions that `form` cannot spell. An unknown setting is safe only in the tool that it is written for."""
    is_for_opencode = "mode" in fields or "permission" in fields or isinstance(fields.get("tools"), dict)
    is_own_tool = "mode" in fields if form == "opencode" else form == "claude" and not is_for_opencode
    lost = set(_foreign_limits(fields, form).lost) | (set() if is_own_tool else unknown_settings(fields))
    counts_turns = form in ("claude", "opencode")
    return lost | {key for key, turns in turn_limits(fields).items() if not (counts_turns and type(turns) is int)}


def _turns(fields: dict[str, Any], key: str) -> dict[str, int]:
    """The tightest limit on turns, under the name that a tool gives it."""
    return {key: min(limits.values())} if (limits := turn_limits(fields)) else {}


def _settings(data: bytes, front: Frontmatter) -> dict[str, Any]:
    """If need be key by key, since an unquoted colon in one value must not hide what another forbids."""
    head = data[: len(data) - len(front.body)]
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


def _for_claude(fields: dict[str, Any]) -> dict[str, Any]:
    kept = {key: value for key, value in fields.items() if not (key == "tools" and isinstance(value, dict))}
    wanted, own = opencode_limits(fields), claude_limits(fields)
    if wanted.denied - own.denied or wanted.denies_others > own.denies_others:
        tools = [*claude_tools(fields.get("disallowedTools")), *wanted.for_claude()]
        kept["disallowedTools"] = ", ".join(dict.fromkeys(tools))
    return kept | _turns(fields, "maxTurns")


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
    denials = claude_limits(fields).for_opencode()
    # The last rule that matches wins.
    if rules := {key: rule for key, rule in opencode_permission(fields).items() if key not in denials} | denials:
        kept["permission"] = rules
    return kept | _turns(fields, "steps")


def _vibe_profile(fields: dict[str, Any], prompt: str) -> bytes:
    import tomli_w

    profile = {"description": fields["description"].strip(), "agent_type": "subagent", "system_prompt_id": prompt}
    if tools := _foreign_limits(fields, "vibe-profile").for_vibe():
        profile["disabled_tools"] = tools
    return tomli_w.dumps(profile).encode()
