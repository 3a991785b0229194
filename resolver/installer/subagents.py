"""Converting a Markdown subagent into each tool's format, without letting it do more than the original may.

A file that the tool can read as it is stays unaltered.
"""

import re
from collections.abc import Mapping
from contextlib import suppress
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

import yaml

from resolver.installer.targets import Form
from resolver.manifest.frontmatter import Frontmatter, parse_frontmatter
from resolver.problems import SendlockError, error
from resolver.yamltext.fields import Field


class _Ability(NamedTuple):
    claude: tuple[str, ...]
    vibe: tuple[str, ...]
    claude_kin: tuple[str, ...] = ()
    """Tools that are denied along with the ability, though allowing one of them does not grant it."""


_ABILITIES = {
    "bash": _Ability(("Bash",), ("*bash*", "*shell*"), ("Monitor", "PowerShell")),
    "edit": _Ability(("Edit", "Write"), ("edit", "search_replace", "write_file"), ("NotebookEdit",)),
    "glob": _Ability(("Glob",), ()),
    "grep": _Ability(("Grep",), ("grep",)),
    "read": _Ability(("Read",), ("read_file",)),
    "skill": _Ability(("Skill",), ("skill",)),
    "task": _Ability(("Agent", "Task"), ("task",)),
    "webfetch": _Ability(("WebFetch",), ("web_fetch",)),
    "websearch": _Ability(("WebSearch",), ("web_search",)),
}
"""The main abilities, by the name of opencode's permission."""

_OPENCODE_EDITORS = ("write", "patch", "apply_patch", "multiedit")
_HELPERS = {
    "list": _Ability(("LS",), ()),
    "lsp": _Ability(("LSP",), ()),
    "question": _Ability(("AskUserQuestion",), ("ask_user_question",)),
    "todoread": _Ability(("TodoRead",), ("todo",)),
    "todowrite": _Ability(("TodoWrite",), ("todo",), ("TaskCreate", "TaskUpdate")),
}
"""Lesser tools, which are denied where a rule names them."""

_TOOLS = _ABILITIES | _HELPERS
_OPENCODE_GUARDS = ("doom_loop", "external_directory")
_REACH_FILES = frozenset({"bash", "edit", "glob", "grep", "read"})
_TURN_LIMITS = ("maxTurns", "steps", "maxSteps")
_UNRESTRICTED_MODES = (None, "default", "acceptEdits", "bypassPermissions")
_READ_HERE = ("tools", "disallowedTools", "permission", "permissionMode", "hooks", "isolation", "disable")
_NO_LIMITS = frozenset(
    {
        *("name", "description", "mode", "model", "color", "hidden", "prompt", "initialPrompt", "background"),
        *("temperature", "top_p", "variant", "effort", "reasoningEffort", "textVerbosity"),
        *("skills", "mcpServers", "memory", "dependencies"),
        *("author", "authors", "category", "displayName", "emoji", "examples", "homepage", "icon", "keywords"),
        *("license", "metadata", "repository", "source", "tags", "title", "version"),
    }
)
"""Settings that describe or equip a subagent, and forbid it nothing."""


class Limits(NamedTuple):
    """What a subagent may not do, in terms that no one tool owns."""

    denied: frozenset[str] = frozenset()
    narrowed: frozenset[str] = frozenset()
    """The denied abilities that the subagent was allowed in part."""
    denies_others: bool = False
    """Whether tools that only some setups have, such as an MCP server's, are all denied."""
    lost: frozenset[str] = frozenset()
    """Settings that restrict the subagent in a way that no other format can spell."""

    def plus(self, other: Limits) -> Limits:
        return Limits(
            self.denied | other.denied,
            self.narrowed | other.narrowed,
            self.denies_others or other.denies_others,
            self.lost | other.lost,
        )

    def for_claude(self) -> list[str]:
        """Return the value of `disallowedTools`."""
        abilities = (_TOOLS[name] for name in sorted(self.denied))
        tools = [tool for ability in abilities for tool in (*ability.claude, *ability.claude_kin)]
        return [*tools, "mcp__*"] if self.denies_others else tools

    def for_opencode(self) -> dict[str, str]:
        """Return the value of `permission`. opencode calls an MCP tool SERVER_TOOL."""
        return dict.fromkeys([*sorted(self.denied), *(["*_*"] if self.denies_others else [])], "deny")

    def for_vibe(self) -> list[str]:
        """Return the value of `disabled_tools`."""
        if not self.denies_others:
            return [tool for name in sorted(self.denied) for tool in _TOOLS[name].vibe]
        kept = "|".join(
            tool for name, ability in _ABILITIES.items() if name not in self.denied for tool in ability.vibe
        )
        return [f"re:(?!({kept.replace('*', '.*')})$).*" if kept else "*"]


def claude_tools(value: Any) -> list[str]:
    """The items of a list, or of a string of them. A rule such as `Bash(git add, git log)` is one item."""
    text = ",".join(map(str, value)) if isinstance(value, list) else str(value or "")
    items, depth = [""], 0
    for character in text:
        depth = max(0, depth + (character == "(") - (character == ")"))
        if depth == 0 and character in ", \t\n[]\"'":
            items.append("")
        else:
            items[-1] += character
    return [item for item in items if item]


def claude_limits(fields: Mapping[str, Any]) -> Limits:
    allowed = claude_tools(fields["tools"]) if isinstance(fields.get("tools"), str | list) else ["*"]
    refused = claude_tools(fields.get("disallowedTools"))
    refused += ["Bash", "Edit"] if fields.get("permissionMode") == "plan" else []
    denied, narrowed = set(), set()
    for name, ability in _ABILITIES.items():
        grants = [rule for rule in allowed if rule.partition("(")[0] in ("*", *ability.claude)]
        bans = [rule for rule in refused if any(fnmatchcase(tool, rule.partition("(")[0]) for tool in ability.claude)]
        if bans or not any(map(_is_whole, grants)):
            denied.add(name)
            narrowed.update([name] if grants and not any(map(_is_whole, bans)) else [])
    denies_others = "*" not in allowed or any(rule.startswith(("mcp__", "*")) for rule in refused)
    banned = {rule.partition("(")[0] for rule in refused}
    denied.update(name for name, tool in _TOOLS.items() if banned.intersection(tool.claude + tool.claude_kin))
    lost = {key for key in ("hooks", "isolation") if fields.get(key)}
    lost.update([] if fields.get("permissionMode") in (*_UNRESTRICTED_MODES, "plan") else ["permissionMode"])
    known = {tool for each in _TOOLS.values() for tool in each.claude + each.claude_kin}
    denies_others |= not banned <= known
    return Limits(frozenset(denied), frozenset(narrowed), denies_others, frozenset(lost))


def _is_whole(rule: str) -> bool:
    return re.fullmatch(r"[^(]*(\(\*\))?", rule) is not None


def opencode_permission(fields: Mapping[str, Any]) -> dict[str, Any]:
    """Return `permission` as a mapping. One word applies to all tools, and unreadable text denies them all."""
    value = fields.get("permission") or {}
    return value if isinstance(value, dict) else {"*": value if value in ("allow", "ask") else "deny"}


def opencode_limits(fields: Mapping[str, Any]) -> Limits:
    tools = fields["tools"] if isinstance(fields.get("tools"), dict) else {}
    rules = [
        ("edit" if key in _OPENCODE_EDITORS else key, pattern, action in (True, "allow"), action in (False, "deny"))
        for key, value in (*tools.items(), *opencode_permission(fields).items())
        for pattern, action in (value if isinstance(value, dict) else {"*": value}).items()
    ]
    limiting = {key for key, _, allows, _ in rules if not allows}
    denied, narrowed = set(limiting & _TOOLS.keys()), set()
    # A rule such as `"*": deny` covers the folders outside the project too.
    for name in (*_ABILITIES, "external_directory"):
        # Later rules win, so one for the whole tool settles all that came before it.
        for _, pattern, allows, denies in reversed([rule for rule in rules if fnmatchcase(name, rule[0])]):
            denied.update([] if allows else [name])
            narrowed.update([] if denies else [name])
            if pattern == "*":
                break
        else:
            narrowed.add(name)
    others = limiting - {*_TOOLS, *_OPENCODE_GUARDS}
    lost = {"disable"} if fields.get("disable") else set()
    lost.update(limiting & {"doom_loop"})
    # A subagent that can reach no file loses nothing with a rule about folders.
    if "external_directory" in denied and not denied >= _REACH_FILES:
        lost.add("external_directory")
    denied.discard("external_directory")
    return Limits(frozenset(denied), frozenset(narrowed & denied), bool(others), frozenset(lost))


def turn_limits(fields: Mapping[str, Any]) -> dict[str, Any]:
    """The settings that bound how many turns the subagent may take."""
    return {key: fields[key] for key in _TURN_LIMITS if fields.get(key) is not None}


def unknown_settings(fields: Mapping[str, Any]) -> set[str]:
    """The settings that may restrict the subagent, since we do not know what they mean."""
    known = {*_NO_LIMITS, *_READ_HERE, *_TURN_LIMITS}
    return {key for key, value in fields.items() if key not in known and not key.startswith("x-") and value is not None}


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
    """Return the subagent's limits that are written for another tool than the one that reads `form`."""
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
    """Parse the frontmatter, key by key if need be, so that one bad value does not hide what another forbids."""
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
