import tomllib

import pytest
import yaml

from tests.installing.helpers import REVIEWER, codes, manifest, problems, put, tree

TOOLS = ["claude", "opencode", "vibe"]


def install(project, text, name="helper"):
    put(project, {f"{name}.md": text})
    manifest(project, subagents=[f"./{name}.md"], targets=TOOLS)
    project.run("install")
    claude, opencode = (project.read(f"../.{tool}/agents/{name}.md") for tool in TOOLS[:2])
    return claude, opencode, tomllib.loads(project.read(f"../.vibe/agents/{name}.toml"))


def frontmatter(text):
    return yaml.safe_load(text.split("---")[1])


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
    denied = dict.fromkeys(["bash", "edit", "glob", "skill", "task", "webfetch", "websearch"], "deny")
    expected = {"name": "helper", "description": "Use when: stuck", "mode": "subagent", "permission": denied}
    assert frontmatter(opencode) == expected
    assert {"*bash*", "edit", "write_file"} <= set(vibe["disabled_tools"])
    assert {"read_file", "grep"}.isdisjoint(vibe["disabled_tools"])


def test_what_opencode_forbids_stays_forbidden(project):
    text = "---\ndescription: Helps.\nmode: subagent\ntools: {write: false}\npermission:\n  bash: deny\n---\nHelp.\n"
    claude, _, vibe = install(project, text)
    assert frontmatter(claude)["name"] == "helper"
    assert frontmatter(claude)["disallowedTools"] == "Bash, Edit, Write"
    assert "tools" not in frontmatter(claude)
    assert "write_file" in vibe["disabled_tools"]


@pytest.mark.parametrize(("name", "prompt"), [("cli", "subagent-cli"), ("v1.2", "subagent-v1-2")])
def test_no_prompt_replaces_one_of_vibes_own(project, name, prompt):
    assert install(project, "Just text.\n", name)[2]["system_prompt_id"] == prompt
    assert tree(project.root / ".vibe/prompts") == {f"{prompt}.md": (b"Just text.\n", False)}


def test_a_hand_written_subagent_is_not_replaced(project):
    put(project, {"a.md": REVIEWER, ".claude/agents/diff-reviewer.md": "Mine.\n"})
    manifest(project, subagents=["./a.md"])
    assert codes(project, "install") == ["clash"]


@pytest.mark.parametrize(("targets", "skipped"), [([], []), (["claude", "codex"], ["codex"]), (["agents"], ["agents"])])
def test_a_target_that_takes_no_subagents_is_reported(project, targets, skipped):
    put(project, {"a.md": REVIEWER})
    manifest(project, subagents=["./a.md"], targets=targets)
    messages = [problem["message"] for problem in problems(project, "install", expect=0)]
    assert messages == [f"subagents are not installed for {name}" for name in skipped]
