import re
import tomllib
from fnmatch import fnmatch

import pytest
import yaml

from resolver.installer.subagents import convert
from tests.installer.helpers import REVIEWER, manifest, problems, put, tree
from tests.support import codes

TOOLS = ["claude", "opencode", "vibe"]
VIBE_TOOLS = {"bash", "edit", "read_file", "grep", "db_drop"}


def install(project, text, name="helper"):
    put(project, {f"{name}.md": text})
    manifest(project, subagents=[f"./{name}.md"], targets=TOOLS)
    project.run("install")
    claude, opencode = (project.read(f"../.{tool}/agents/{name}.md") for tool in TOOLS[:2])
    return claude, opencode, tomllib.loads(project.read(f"../.vibe/agents/{name}.toml"))


def frontmatter(text):
    return yaml.safe_load(text.split("---")[1])


def usable_in_vibe(profile):
    def matches(tool, rule):
        return re.fullmatch(rule[3:], tool) if rule.startswith("re:") else fnmatch(tool, rule)

    return {tool for tool in VIBE_TOOLS if not any(matches(tool, rule) for rule in profile.get("disabled_tools", []))}


def test_each_tool_gets_its_own_format_and_all_go_together(project, kit):
    manifest(project, subagents=["acme/kit/agents/diff-reviewer.md"], targets=TOOLS)
    assert project.run("install").stdout.endswith("0 skills, 1 subagent.\n")
    assert project.read("../.claude/agents/diff-reviewer.md") == REVIEWER
    assert project.read("../.opencode/agents/diff-reviewer.md") == REVIEWER.replace(".\n---", ".\nmode: subagent\n---")
    assert project.read("../.vibe/prompts/diff-reviewer.md") == "Find the blockers.\n"
    assert tomllib.loads(project.read("../.vibe/agents/diff-reviewer.toml")) == {
        "description": "Argues against a change.",
        "agent_type": "subagent",
        "system_prompt_id": "diff-reviewer",
    }
    project.run("skills", "remove", "diff-reviewer")
    assert sorted(project.snapshot()) == [".git/HEAD", "sendlock.yaml"]


def test_a_file_that_suits_a_tool_is_not_altered(project):
    text = "---\r\nname: helper  # short\r\ndescription: >\r\n  Helps.\r\nmode: subagent\r\n---\r\nHelp.\r\n"
    assert install(project, text)[:2] == (text, text)


@pytest.mark.parametrize("tools", ["tools: Read, Grep, Bash(git:*)", "tools:\n- Read\n- Grep", '"tools": [Read, Grep]'])
@pytest.mark.parametrize("mark", ["", "\ufeff"])
def test_what_claude_code_forbids_stays_forbidden(project, tools, mark):
    text = f"---\nname: helper\ndescription: Use when: stuck\n{tools}\nmodel: sonnet\ncolor: blue\n---\nHelp.\n"
    _, opencode, vibe = install(project, mark + text)
    denied = dict.fromkeys(["bash", "edit", "glob", "skill", "task", "webfetch", "websearch", "*_*"], "deny")
    expected = {"name": "helper", "description": "Use when: stuck", "mode": "subagent", "permission": denied}
    assert frontmatter(opencode) == expected
    assert usable_in_vibe(vibe) == {"read_file", "grep"}


def test_what_opencode_forbids_stays_forbidden(project):
    text = "---\ndescription: Helps.\nmode: subagent\ntools: {write: false}\npermission:\n  bash: deny\n---\nHelp.\n"
    claude, _, vibe = install(project, text)
    assert frontmatter(claude)["name"] == "helper"
    assert frontmatter(claude)["disallowedTools"] == "Bash, Monitor, PowerShell, Edit, Write, NotebookEdit"
    assert "tools" not in frontmatter(claude)
    assert "write_file" in vibe["disabled_tools"]


@pytest.mark.parametrize(
    ("limits", "usable"),
    [
        ("tools: '*'", "bash edit read_file grep db_drop"),
        ("tools: Read, Bash(*)", "read_file bash"),
        ("tools: Read, mcp__db-*", "read_file"),
        ("tools: Read, Bash(echo $(date) *)", "read_file"),
        ("tools: []", ""),
        ("disallowedTools: '*'", ""),
        ("disallowedTools: [mcp__db__drop]", "bash edit read_file grep"),
        ("disallowedTools: Bash(rm:*)", "edit read_file grep db_drop"),
        ("permissionMode: plan", "read_file grep db_drop"),
        ("permission: deny", ""),
        ("permission: {bash: [}", ""),
        ("permission: {edit: ask}", "bash read_file grep db_drop"),
        ("permission: {bash: {'*': deny, 'git *': allow}}", "edit read_file grep db_drop"),
        ("permission: {bash: {'rm *': deny}}", "edit read_file grep db_drop"),
        ("permission: {'*': deny, read: allow, external_directory: allow, bash: {'git *': allow}}", "read_file"),
        ("tools: {'db_*': false}", "bash edit read_file grep"),
        ("tools: {write: false, edit: true}", "bash read_file grep db_drop"),
    ],
)
def test_no_tool_lets_a_subagent_do_more_than_it_was_allowed(limits, usable):
    text = f"---\ndescription: Helps.\n{limits}\n---\nHelp.\n".encode()
    claude, opencode, vibe = (convert("a", text, form)[1].decode() for form in ("claude", "opencode", "vibe-profile"))
    assert usable_in_vibe(tomllib.loads(vibe)) == set(usable.split())
    if limits.startswith(("permission:", "tools: {")):
        refused = frontmatter(claude)["disallowedTools"].split(", ")
        spelling = {"bash": "Bash", "edit": "Edit", "read_file": "Read", "grep": "Grep", "db_drop": "mcp__db__drop"}
    else:
        refused = [key for key, action in frontmatter(opencode).get("permission", {}).items() if action == "deny"]
        spelling = {tool: tool.removesuffix("_file") for tool in VIBE_TOOLS}
    left = {tool for tool, name in spelling.items() if not any(fnmatch(name, rule) for rule in refused)}
    assert left == set(usable.split())


def test_one_word_of_permission_still_binds_in_opencode(project):
    assert frontmatter(install(project, "---\npermission: ask\n---\nHelp.\n")[1])["permission"] == {"*": "ask"}


@pytest.mark.parametrize(
    ("limits", "warning"),
    [
        ("tools: Read", None),
        ("permission: {bash: deny}", None),
        ("tools: Bash(git:*)", "in opencode and Vibe, subagent helper may not use bash at all"),
        ("permission: {edit: ask}", "in Claude Code and Vibe, subagent helper may not use edit at all"),
    ],
)
def test_a_limit_that_cannot_be_carried_over_as_it_is_gets_a_warning(project, limits, warning):
    put(project, {"helper.md": f"---\ndescription: Helps.\n{limits}\n---\nHelp.\n"})
    manifest(project, subagents=["./helper.md"], targets=TOOLS)
    messages = [problem["message"] for problem in problems(project, "install", expect=0)]
    assert [message[: len(warning)] for message in messages] == ([warning] if warning else [])


@pytest.mark.parametrize(
    ("limit", "own_tool"),
    [
        ("hooks: {PreToolUse: [guard]}", "claude"),
        ("isolation: worktree", "claude"),
        ("permissionMode: dontAsk", "claude"),
        ("sandbox: strict", "claude"),
        ("permission: {external_directory: deny}", "opencode"),
        ("permission: {'*': deny, read: allow}", "opencode"),
        ("permission: {'external_*': ask}", "opencode"),
        ("tools: {'*': false, grep: true}", "opencode"),
        ("disable: true", "opencode"),
        ("mode: subagent\nnetwork: false", "opencode"),
    ],
)
def test_a_restriction_that_a_tool_cannot_spell_stops_the_install(project, limit, own_tool):
    put(project, {"helper.md": f"---\ndescription: Helps.\n{limit}\n---\nHelp.\n"})
    manifest(project, subagents=["./helper.md"])
    before = project.snapshot()
    for tool in {*TOOLS} - {own_tool}:
        assert set(codes(project.run("install", "--target", tool, "--json", expect=1))) == {"limits-lost"}
    assert project.snapshot() == before
    project.run("install", "--target", own_tool)


@pytest.mark.parametrize(
    ("limit", "tool", "written"),
    [
        ("maxTurns: 3", "opencode", "steps: 3"),
        ("steps: 3", "claude", "maxTurns: 3"),
        ("disallowedTools: NotebookEdit", "opencode", "edit: deny"),
        ("permission: {lsp: deny}", "claude", "disallowedTools: LSP"),
    ],
)
def test_a_lesser_limit_is_carried_over(project, limit, tool, written):
    put(project, {"helper.md": f"---\ndescription: Helps.\nversion: 2\n{limit}\n---\nHelp.\n"})
    manifest(project, subagents=["./helper.md"], targets=[tool])
    project.run("install")
    assert written in (project.root / f".{tool}/agents/helper.md").read_text()


@pytest.mark.parametrize(("name", "prompt"), [("cli", "subagent-cli"), ("v1.2", "subagent-v1-2")])
def test_no_prompt_replaces_one_of_vibes_own(project, name, prompt):
    assert install(project, "Just text.\n", name)[2]["system_prompt_id"] == prompt
    assert tree(project.root / ".vibe/prompts") == {f"{prompt}.md": (b"Just text.\n", False)}


def test_a_hand_written_subagent_is_not_replaced(project):
    put(project, {"a.md": REVIEWER, ".claude/agents/diff-reviewer.md": "Mine.\n"})
    manifest(project, subagents=["./a.md"])
    assert set(codes(project.run("install", "--json", expect=1))) == {"clash"}


@pytest.mark.parametrize(("targets", "skipped"), [([], []), (["claude", "codex"], ["codex"]), (["agents"], ["agents"])])
def test_a_target_that_takes_no_subagents_is_reported(project, targets, skipped):
    put(project, {"a.md": REVIEWER})
    manifest(project, subagents=["./a.md"], targets=targets)
    messages = [problem["message"] for problem in problems(project, "install", expect=0)]
    assert messages == [f"subagents are not installed for {name}" for name in skipped]
