import pytest

from tests.installer.helpers import REVIEWER, manifest, problems, put
from tests.support import as_reported, skill

AWKWARD = "---\nname: ship\ndescription: Ship it: build, tag, push\nargument-hint: [env] or [all]\n---\nShip.\n"


def warnings(project, *flags):
    return [problem["message"] for problem in problems(project, "install", *flags, expect=0)]


def test_only_tools_that_the_user_names_or_has_are_warned_of(project):
    put(project, {"s/SKILL.md": AWKWARD, "s/in/SKILL.md": skill("in")})
    manifest(project, "./s")
    assert warnings(project) == []
    put(project, {"~/.vibe/config.toml": "", "~/.cursor/argv.json": ""})
    assert warnings(project) == [
        "Vibe will reject skill ship: its frontmatter is not valid YAML",
        "Cursor will load in/SKILL.md in skill ship as a skill of its own",
    ]
    assert warnings(project, "--target", "claude") == []


def test_broken_frontmatter_installs_unaltered_and_never_in_silence(project, kit):
    put(project, {f"~/{home}/settings": "" for home in (".config/opencode", ".vibe", ".copilot")})
    kit.commit({"skills/odd/SKILL.md": AWKWARD})
    manifest(project, "acme/kit/skills/odd")
    (problem,) = problems(project, "install", expect=0)
    assert (
        problem["message"] == "opencode, Vibe and Copilot CLI will reject skill ship: its frontmatter is not valid YAML"
    )
    assert 'description: "Ship it: build, tag, push"' in problem["hint"]
    assert project.read("../.claude/skills/ship/SKILL.md") == AWKWARD
    assert warnings(project, "--target", "claude") == []
    findings = problems(project, "lint", expect=as_reported)
    assert any(finding["line"] == 3 and finding["hint"].startswith(problem["hint"]) for finding in findings)


@pytest.mark.parametrize(
    ("files", "target", "start"),
    [
        ({"s/SKILL.md": skill("s", description="x" * 1024)}, "vibe", None),
        ({"s/SKILL.md": skill("s", description="x" * 1025)}, "copilot", "Copilot CLI will reject skill s: its desc"),
        ({"s/SKILL.md": skill("My Skill")}, "vibe", "Vibe will reject skill s: its name is not"),
        (
            {"s/SKILL.md": "---\ndescription: Unnamed.\n---\n"},
            "gemini",
            "Gemini CLI will reject skill s: it declares no",
        ),
        ({"s/SKILL.md": "---\nname: s\ndescription: Ship: now\n---\n"}, "opencode", None),
        ({"s/SKILL.md": "\ufeff" + skill("s")}, "codex", "Codex will reject skill s: its SKILL.md starts with a byte"),
        ({"s/SKILL.md": "---\nname: s\n---\n"}, "codex", "Codex will reject skill s: it has no description"),
        ({"s/SKILL.md": "Text.\n"}, "copilot", "Copilot CLI will reject skill s: it has no frontmatter"),
        ({"s/SKILL.md": skill("skill-creator")}, "vibe", "Vibe will reject skill skill-creator: a built-in"),
        ({"s/skill.md": skill("s")}, "claude", "skill s has no file named SKILL.md"),
        ({"s/SKILL.md": skill("s"), "s/in/SKILL.md": skill("in")}, "codex", "Codex will load in/SKILL.md"),
        ({"s/SKILL.md": skill("s"), "s/in/SKILL.md": skill("in")}, "claude", None),
    ],
)
def test_a_tool_that_will_reject_a_skill_is_named(project, files, target, start):
    put(project, files)
    manifest(project, "./s")
    assert [message[: len(start or "")] for message in warnings(project, "-t", target)] == ([start] if start else [])


@pytest.mark.parametrize(
    ("target", "rival", "message"),
    [
        ("claude", "~/.claude/skills/x", "Claude Code will load ~/.claude/skills/x in place of .claude/skills/s"),
        ("vibe", "~/.agents/skills/s", "Vibe will load .vibe/skills/s in place of ~/.agents/skills/s"),
        ("opencode", ".agents/skills/s", "opencode will load either .opencode/skills/s or .agents/skills/s"),
        ("codex", ".codex/skills/s", "Codex will load both .agents/skills/s and .codex/skills/s"),
    ],
)
def test_a_namesake_is_reported_only_if_it_differs(project, target, rival, message):
    put(project, {"s/SKILL.md": skill("s"), f"{rival}/SKILL.md": skill("s")})
    manifest(project, "./s", targets=[target])
    assert warnings(project) == []
    put(project, {f"{rival}/more.md": ""})
    assert warnings(project) == [message]


def test_a_projects_subagent_shadows_the_users(project):
    put(project, {"a.md": REVIEWER, ".claude/agents/other.md": REVIEWER + "More.\n"})
    manifest(project, subagents=["./a.md"])
    expected = "Claude Code will load .claude/agents/other.md in place of ~/.claude/agents/diff-reviewer.md"
    assert warnings(project, "--user") == [expected]
