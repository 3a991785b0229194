"""`--force` reaches no further than what the command names."""

import pytest

from tests.installer.helpers import manifest, names, put, refused
from tests.support import harness, skill

DEPLOY, REVIEW = (f".claude/skills/{name}/SKILL.md" for name in ("deploy", "review"))


def test_adding_by_force_keeps_the_edits_of_other_skills(project, kit):
    project.run("skills", "add", "acme/kit/skills/deploy")
    put(project, {DEPLOY: "Edited.\n", REVIEW: "Mine.\n"})
    (problem,) = refused(project, "skills", "add", "acme/kit/skills/review", "--force")
    assert problem["message"] == ".claude/skills/deploy was edited after it was installed"


def test_adding_by_force_reaches_members_and_dependencies(project, kit):
    kit.commit({"more/top/SKILL.md": skill("top", dependencies=["../../skills/deploy"])})
    put(project, {DEPLOY: "Mine.\n", ".claude/skills/top/SKILL.md": "Mine.\n"})
    project.run("skills", "add", "acme/kit/more/*", "--force")
    assert project.read(f"../{DEPLOY}") == skill("deploy")


@pytest.mark.parametrize("source", ["acme/kit/skills/review", "acme/kit/skills/*"])
def test_removing_by_force_keeps_an_edit_that_an_earlier_removal_kept(project, kit, source):
    put(project, {"house/SKILL.md": skill("house")})
    project.run("skills", "add", source, "./house")
    put(project, {".claude/skills/house/SKILL.md": "Edited.\n"})
    project.run("skills", "remove", "house")
    put(project, {REVIEW: "Edited.\n"})
    project.run("skills", "remove", source, "--force")
    assert names(project.root / ".claude/skills") == ["house"]


@pytest.mark.parametrize("source", ["./.claude/skills/deploy", "./.claude/skills/*"])
def test_an_agents_skill_never_replaces_a_source_of_the_manifest(project, source):
    dev = harness(agent="a.md", role="dev", skills=["deploy"])
    project.write({"harness/dev.yaml": dev, "a.md": "Work.\n", "deploy/SKILL.md": skill("deploy")})
    put(project, {DEPLOY: skill("deploy", "The only copy.\n")})
    manifest(project, source)
    assert [problem["code"] for problem in refused(project, "install", "--agent", "dev", "--force")] == ["overlap"]
