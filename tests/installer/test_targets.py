"""Targets by the npm tool's ids, and folders as targets."""

import pytest

from tests.installer.helpers import manifest, names, problems, put, refused
from tests.support import Symlink, skill

REVIEW = "acme/kit/skills/review"


@pytest.mark.parametrize(
    ("target", "in_project", "in_home", "variables"),
    [
        ("claude-code", ".claude/skills", ".claude/skills", {}),
        ("windsurf", ".windsurf/skills", ".codeium/windsurf/skills", {}),
        ("amp", ".agents/skills", "xdg/agents/skills", {"XDG_CONFIG_HOME": "~/xdg"}),
        ("grok", ".grok/skills", "elsewhere/skills", {"GROK_HOME": "~/elsewhere"}),
        ("openclaw", "skills", ".openclaw/skills", {}),
    ],
)
def test_an_id_of_the_npm_tool(project, kit, target, in_project, in_home, variables):
    manifest(project, REVIEW, targets=[target])
    for flags, folder in ([], project.root / in_project), (["--user"], project.home / in_home):
        project.run("install", *flags, env=variables)
        assert names(folder) == ["review"]
    assert problems(project, "verify", expect=0, env=variables) == []
    assert project.run("skills", "list", "-t", target, env=variables).stdout.startswith("review")
    manifest(project, REVIEW, targets=["vibe"])
    project.run("install")
    assert names(project.root / in_project) == []


def test_a_tool_with_no_folder_for_the_user(project, kit):
    manifest(project, REVIEW, targets=["eve"])
    assert [problem["code"] for problem in refused(project, "install", "--user")] == ["unknown-target"]


def test_a_projects_own_skills_folder_is_no_tools(project, kit):
    put(project, {"skills/review/SKILL.md": skill("review", "A draft.\n")})
    manifest(project, REVIEW)
    project.run("install")
    assert problems(project, "verify", "--strict", expect=0) == []
    assert " skills/review" not in project.run("skills", "list", "-v").stdout


def test_a_folder_as_a_target(project, kit):
    put(project, {"tools/bot/notes.md": ""})
    project.run("skills", "add", REVIEW, "-t", "./prompts", cwd=project.root / "tools/bot")
    assert "./tools/bot/prompts" in project.read("../sendlock.yaml")
    assert project.run("skills", "list", "-t", "tools/bot/prompts").stdout.startswith("review")
    put(project, {"tools/bot/prompts/review/SKILL.md": "Edited.\n"})
    assert [problem["code"] for problem in problems(project, "verify")] == ["installed-differs"]
    project.run("install", "--force")
    project.run("install", "--user")
    assert names(project.home / ".claude/skills") == ["review"]
    project.run("skills", "remove", "review")
    assert names(project.root / "tools/bot/prompts") == []


def test_only_the_command_line_names_a_folder_outside_the_project(project, kit):
    put(project, {"out": Symlink(str(project.home))})
    faults = {"~/bin": "outside-directory", "../x": "outside-directory", "./out/x": "symlink", ".git/x": "unsafe-path"}
    for folder, code in faults.items():
        manifest(project, REVIEW, targets=[folder])
        assert [problem["code"] for problem in refused(project, "install")] == [code]
    manifest(project, REVIEW)
    project.run("install", "--target", "~/bot")
    assert names(project.home / "bot") == ["review"]
    assert [each["code"] for each in refused(project, "install", "--user", "--exclusive", "-t", "~/bot")] == ["overlap"]
    project.run("install", "--remove", "--target", "~/bot")
    assert names(project.home / "bot") == []


def test_cursor_finds_nested_skills_and_names_them_by_folder(project):
    put(project, {".cursor/skills/land/atlas/SKILL.md": skill("maps")})
    assert [each["name"] for each in project.run("skills", "list", "-t", "cursor", "--json").json["skills"]] == [
        "atlas"
    ]


def test_a_folder_that_is_dropped_from_the_targets_is_emptied(project, kit):
    put(project, {"bot/mine/SKILL.md": skill("mine")})
    manifest(project, REVIEW, targets=["./bot"])
    project.run("install")
    manifest(project, REVIEW, targets=["./robot"])
    project.run("install", "--target", "./robot")
    assert [problem["code"] for problem in problems(project, "verify")] == ["not-locked"]
    project.run("install")
    assert (names(project.root / "bot"), names(project.root / "robot")) == (["mine"], ["review"])
    project.run("verify")


def test_a_folder_that_is_dropped_from_the_personal_targets_is_emptied(project, kit):
    project.run("skills", "add", "--user", REVIEW, "-t", "~/bot")
    assert names(project.home / "bot") == ["review"]
    put(project, {"~/.config/sendlock/sendlock.yaml": f"targets: [claude]\nskills: [{REVIEW}]\n"})
    project.run("install", "--personal")
    assert (names(project.home / "bot"), names(project.home / ".claude/skills")) == ([], ["review"])
