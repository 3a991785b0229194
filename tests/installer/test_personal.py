"""The user's own manifest, used from inside a team's project."""

import shlex

import pytest

import sendlock
from tests.installer.helpers import manifest, names, problems, put, refused
from tests.support import skill

DEPLOY = "acme/kit/skills/deploy"
INSTALLED = ".claude/skills/deploy/SKILL.md"


@pytest.fixture
def team(project, kit):
    """A project with a skill of its own, which no personal command may touch."""
    manifest(project, "acme/kit/skills/review")
    project.run("install")
    before = project.snapshot()
    yield project
    assert project.snapshot() == before


def follow(project, text):
    return project.run(*shlex.split(text.split("`")[1])[1:])


def test_add_update_install_and_remove(team, kit):
    team.run("skills", "add", "--user", DEPLOY)
    assert names(team.home / ".claude/skills") == ["deploy"]
    team.run("outdated", "--user")
    kit.commit({"skills/deploy/SKILL.md": skill("deploy", "Newer.\n")})
    assert "`sendlock update --personal`" in team.run("outdated", "--user", expect=1).stdout
    said = team.run("update", "--user").stdout
    assert "Newer" not in (team.home / INSTALLED).read_text()
    team.run("verify", "--user", expect=1)
    follow(team, said)
    assert "Newer" in (team.home / INSTALLED).read_text()
    team.run("verify", "--user", "--strict")
    assert "deploy" in team.run("tree", "--personal").stdout
    team.run("skills", "remove", "--user", "deploy")
    assert names(team.home / ".claude/skills") == []


@pytest.mark.parametrize("variables", [{}, {"PATH": ""}], ids=["with git", "without git"])
def test_diff_shows_what_an_install_would_bring(team, kit, variables):
    def diff(expect):
        return team.run("diff", "--user", "--exit-code", env=variables, expect=expect).stdout

    kit.commit({"skills/deploy/notes.md": "One.\nTwo.\n"})
    team.run("skills", "add", "--user", DEPLOY, env=variables)
    assert diff(0) == "The lock has not changed since the last install.\n"
    for text in ("One.\nThree.\n", "One.\nFour."):
        kit.commit({"skills/deploy/notes.md": text})
        team.run("update", "--user", env=variables)
    team.run("install", "--personal", "--target", "claude")
    assert "@@ -1,2 +1,2 @@\n One.\n-Two.\n+Four.\n\\ No newline at end of file\n" in diff(1)
    team.run("install", "--personal")
    diff(0)
    team.run("install", "--personal", "--remove")
    assert "+One." in diff(1)


def test_hints_stay_in_the_personal_scope(team):
    team.run("skills", "add", "--user", DEPLOY)
    put(team, {f"~/{INSTALLED}": "Edited.\n"})
    follow(team, problems(team, "verify", "--user")[0]["hint"])
    put(team, {"~/.config/sendlock/sendlock.yaml": "skills: []\n"})
    follow(team, problems(team, "verify", "--user")[0]["hint"])
    assert not (team.home / ".config/sendlock/sendlock.lock").exists()


def test_install_user_still_takes_the_projects_manifest(project, kit):
    manifest(project, "acme/kit/skills/review")
    project.run("skills", "add", "--user", DEPLOY)
    project.run("install", "--user")
    project.run("install", "--personal")
    assert names(project.home / ".claude/skills") == ["deploy", "review"]


@pytest.mark.parametrize("command", ["update", "outdated", "diff", "verify", "skills remove review"])
def test_with_no_personal_manifest_the_teams_is_not_used(team, command):
    (problem,) = refused(team, *command.split(), "--user")
    assert (problem["code"], problem["hint"]) == ("no-project", "start one with `sendlock skills add --user SOURCE`")


def test_the_api_and_a_local_skill(team):
    put(team, {"~/drafts/notes/SKILL.md": skill("notes")})
    with team.activated({"XDG_CONFIG_HOME": str(team.home / "xdg")}):
        report = sendlock.skills_add(sendlock.Project.find(personal=True), "../home/drafts/notes", targets="~/bot")
        assert report.manifest == "~/xdg/sendlock/sendlock.yaml"
        assert sendlock.verify(sendlock.Project.find(personal=True), strict=True).ok
    assert names(team.home / "bot") == ["notes"]
