"""The one table of what is known about each agent tool. Tools change often, so only `other_tools` also names folders.

A relative folder lies in the project. `~` and `{name}` start one of the user's: see `HOMES`.
"""

import os
from typing import TYPE_CHECKING, Literal, NamedTuple

from resolver.installer.other_tools import ALIASES, FOLDERS
from resolver.problems import Position, Problem, did_you_mean

if TYPE_CHECKING:
    from resolver.skills.sources import ItemKind

Form = Literal["skill", "claude", "opencode", "vibe-profile", "vibe-prompt"]
"""What a folder holds: skills, or subagents as one tool spells them."""
KIND_HELD: dict[Form, ItemKind] = {
    "skill": "skill",
    "claude": "subagent",
    "opencode": "subagent",
    "vibe-profile": "subagent",
    "vibe-prompt": "subagent",
}
Twins = Literal["first", "any", "all"]
Demand = Literal[
    "no-byte-order-mark",
    "frontmatter",
    "yaml",
    "yaml-but-for-colons",
    "name",
    "plain-name",
    "description",
    "short-description",
]

HOMES = {
    "autohand": ("AUTOHAND_HOME", "~/.autohand"),
    "claude": ("CLAUDE_CONFIG_DIR", "~/.claude"),
    "codex": ("CODEX_HOME", "~/.codex"),
    "config": ("XDG_CONFIG_HOME", "~/.config"),
    "copilot": ("COPILOT_HOME", "~/.copilot"),
    "gemini": ("GEMINI_CLI_HOME", "~"),
    "grok": ("GROK_HOME", "~/.grok"),
    "hermes": ("HERMES_HOME", "~/.hermes"),
    "opencode": ("OPENCODE_CONFIG_DIR", ""),
    "reasonix": ("REASONIX_HOME", "~/.reasonix"),
    "vibe": ("VIBE_HOME", "~/.vibe"),
}
"""The variable that moves each folder, and where the folder is without it."""


class Shelf(NamedTuple):
    """A folder that `install` writes for a tool, in the project and in the user's home."""

    form: Form
    project: str
    user: str


class Target(NamedTuple):
    title: str
    shelves: tuple[Shelf, ...]
    skills: tuple[str, ...]
    """Where the tool looks for skills, in order of precedence."""
    subagents: tuple[str, ...] = ()
    subagent_ending: str = ".md"
    twins: Twins = "first"
    """Which of several skills with one name the tool loads."""
    demands: tuple[Demand, ...] = ()
    """The tool rejects a skill that fails one of these."""
    reserved: tuple[str, ...] = ()
    searches_upward: bool = False
    finds_nested: bool = False
    finds_hidden: bool = False
    naming: Literal["declared", "folder", "folder-if-odd", "hyphenated"] = "declared"
    dropped_by: tuple[str, tuple[str, ...]] = ("", ())
    """A variable that, when set, stops the tool from reading some of `skills`."""
    extra_paths_in: tuple[str, ...] = ()
    """TOML files whose `skill_paths` come before `skills`. The first that has the key counts."""
    home: str = ""
    """A folder that the tool makes when it runs, which shows that the user has it."""
    loads_plugins: bool = False
    """Whether the tool loads a plugin that lies among its skills."""

    def searched(self, kind: ItemKind) -> tuple[str, ...]:
        """Return the folders where the tool looks for that kind."""
        return {"skill": self.skills, "subagent": self.subagents}[kind]

    def form_for(self, kind: ItemKind) -> Form | None:
        """Return the form in which the tool reads that kind, or None if it takes none."""
        return next((shelf.form for shelf in self.shelves if KIND_HELD[shelf.form] == kind), None)


SHARED = Shelf("skill", ".agents/skills", "~/.agents/skills")
DEFAULT_TARGETS = ("agents", "claude")

_BORROWED_BY_OPENCODE = (".claude/skills", ".agents/skills", "~/.claude/skills", "~/.agents/skills")
_READ_BY_CURSOR = (".cursor/skills", ".agents/skills", ".claude/skills", ".codex/skills")

MAIN_TARGETS = {
    "agents": Target("the shared folder", (SHARED,), (SHARED.project, SHARED.user)),
    "claude": Target(
        "Claude Code",
        (Shelf("skill", ".claude/skills", "{claude}/skills"), Shelf("claude", ".claude/agents", "{claude}/agents")),
        skills=("{claude}/skills", ".claude/skills"),
        subagents=(".claude/agents", "{claude}/agents"),
        naming="folder-if-odd",
        home="{claude}",
        loads_plugins=True,
        searches_upward=True,
        finds_hidden=True,
    ),
    "opencode": Target(
        "opencode",
        (
            Shelf("skill", ".opencode/skills", "{config}/opencode/skills"),
            Shelf("opencode", ".opencode/agents", "{config}/opencode/agents"),
        ),
        skills=(".opencode/skills", "{config}/opencode/skills", "{opencode}/skills", *_BORROWED_BY_OPENCODE),
        subagents=("{opencode}/agents", ".opencode/agents", "{config}/opencode/agents"),
        twins="any",
        demands=("yaml-but-for-colons", "name"),
        searches_upward=True,
        finds_nested=True,
        finds_hidden=True,
        dropped_by=("OPENCODE_DISABLE_EXTERNAL_SKILLS", _BORROWED_BY_OPENCODE),
        home="{config}/opencode",
    ),
    "vibe": Target(
        "Vibe",
        (
            Shelf("skill", ".vibe/skills", "{vibe}/skills"),
            Shelf("vibe-profile", ".vibe/agents", "{vibe}/agents"),
            Shelf("vibe-prompt", ".vibe/prompts", "{vibe}/prompts"),
        ),
        skills=(".vibe/skills", ".agents/skills", "{vibe}/skills", "~/.agents/skills"),
        subagents=(".vibe/agents", "{vibe}/agents"),
        subagent_ending=".toml",
        demands=("yaml", "name", "plain-name", "description", "short-description"),
        reserved=("vibe", "skill-creator"),
        finds_hidden=True,
        extra_paths_in=(".vibe/config.toml", "{vibe}/config.toml"),
        home="{vibe}",
    ),
    "fuseraft": Target(
        "fuseraft",
        (Shelf("skill", ".fuseraft/skills", "~/.fuseraft/skills"),),
        skills=(".fuseraft/skills", ".agents/skills", "~/.fuseraft/skills", "~/.agents/skills"),
        naming="folder",
        home="~/.fuseraft",
    ),
    "codex": Target(
        "Codex",
        (SHARED,),
        skills=(".agents/skills", ".codex/skills", "~/.agents/skills", "{codex}/skills"),
        twins="all",
        home="{codex}",
        demands=("no-byte-order-mark", "description"),
        searches_upward=True,
        finds_nested=True,
    ),
    "gemini": Target(
        "Gemini CLI",
        (Shelf("skill", ".gemini/skills", "{gemini}/.gemini/skills"),),
        skills=(".agents/skills", ".gemini/skills", "{gemini}/.agents/skills", "{gemini}/.gemini/skills"),
        demands=("name", "description"),
        home="{gemini}/.gemini",
    ),
    "copilot": Target(
        "Copilot CLI",
        (Shelf("skill", ".github/skills", "{copilot}/skills"),),
        skills=(".github/skills", ".agents/skills", ".claude/skills", "{copilot}/skills", "~/.agents/skills"),
        demands=("frontmatter", "yaml", "short-description"),
        naming="hyphenated",
        home="{copilot}",
        dropped_by=("COPILOT_HOME", ("~/.agents/skills",)),
    ),
    "cursor": Target(
        "Cursor",
        (Shelf("skill", ".cursor/skills", "~/.cursor/skills"),),
        skills=(*_READ_BY_CURSOR, *(f"~/{folder}" for folder in _READ_BY_CURSOR)),
        twins="any",
        finds_nested=True,
        naming="folder",
        home="~/.cursor",
    ),
}
TARGETS = MAIN_TARGETS | {
    name: Target(name, (Shelf("skill", project, user),), (project, user) if user else (project,))
    for name, (project, user) in FOLDERS.items()
}


def is_users(folder: str) -> bool:
    return folder.startswith(("~", "{"))


def is_folder_target(name: str) -> bool:
    """Whether a target is a path, and not the name of a tool."""
    return "/" in name or "\\" in name or name in (".", "..", "~")


def is_reserved_for_tools(folder: str) -> bool:
    """Whether a folder in the table holds only what is installed. A project's plain `skills` often holds sources."""
    return is_users(folder) or folder.startswith(".")


def target_named(name: str) -> Target:
    """Return the target for a name that `unknown_target` has passed."""
    if is_folder_target(name):
        folder = name if name.startswith("~") or os.path.isabs(name) else os.path.join(".", name)
        return Target(f"a tool that reads {name}", (Shelf("skill", folder, folder),), (folder,))
    return TARGETS[main_name(name)]


def main_name(name: str) -> str:
    return ALIASES.get(name, name)


def any_tool() -> Target:
    """Return a made-up tool that reads every tool's folders, the project's first."""
    folders = {folder: None for target in TARGETS.values() for folder in target.skills if is_reserved_for_tools(folder)}
    return Target("any tool", (), tuple(sorted(folders, key=is_users)), searches_upward=True, loads_plugins=True)


def unknown_target(name: str, at: Position | None = None) -> Problem | None:
    """Return an error unless `name` is a tool or a folder. Without `at`, it came from the command line."""
    if main_name(name) in TARGETS or (is_folder_target(name) and name.isprintable()):
        return None
    otherwise = f"use one of {', '.join(MAIN_TARGETS)}, an id of the npm tool `skills`, or a folder such as ./skills"
    hint = did_you_mean(name, [*TARGETS, *ALIASES], otherwise)
    return Problem("unknown-target" if at else "usage", f'unknown target "{name}"', at, hint)
