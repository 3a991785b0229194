"""The commands that users of `npx skills` type from habit."""

import pytest

from tests.installer.helpers import names, problems, put, tree
from tests.support import skill


def follow(project, *args, expect=0):
    """Run the commands that the hint of a usage error gives."""
    (problem,) = problems(project, "skills", *args, expect=2)
    return [project.run(*command.split()[1:], expect=expect) for command in problem["hint"].split("`")[1::2]]


def test_rm_and_ls_are_remove_and_list(project, kit):
    project.run("skills", "add", "acme/kit")
    project.run("skills", "rm", "deploy", "-y")
    assert project.run("skills", "ls", "-a", "claude-code").stdout.split() == [
        "review",
        "project",
        ".claude/skills/review",
    ]


def test_list_global_shows_the_home_folder_even_where_the_project_has_a_copy(project):
    put(project, {f"{path}/SKILL.md": skill("both") for path in (".agents/skills/both", "~/.agents/skills/both")})
    put(project, {".agents/skills/ours/SKILL.md": skill("ours")})
    rows = project.run("skills", "list", "-g").stdout.splitlines()
    assert [row.split()[:3] for row in rows] == [["both", "user", "~/.agents/skills/both"]]


@pytest.mark.parametrize("scope", [[], ["-g"]])
def test_the_hints_update_and_remove_all(project, kit, scope):
    shelf = (project.home if scope else project.root) / ".agents/skills"
    project.run("skills", "add", "acme/kit", *scope)
    kit.commit({"skills/deploy/SKILL.md": skill("deploy", "Newer.")})
    assert "deploy" in follow(project, "check", *scope, expect=1)[0].stdout
    follow(project, "update", "deploy", "-y", *scope)
    assert b"Newer." in tree(shelf)["deploy/SKILL.md"][0]
    follow(project, "remove", "--all", *scope)
    assert names(shelf) == []
