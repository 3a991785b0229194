"""What people type or paste when they mean a skill."""

import pytest

from tests.installer.helpers import names, put, refused
from tests.support import Symlink, skill

BOTH = ["deploy", "review"]


@pytest.mark.parametrize(
    ("given", "written", "installed"),
    [
        ("acme/kit", "acme/kit/**", BOTH),
        ("git@github.com:acme/kit.git", "acme/kit/**", BOTH),
        ("https://github.com/acme/kit/tree/main/skills?tab=readme#top", "acme/kit/skills/**@main", BOTH),
        ("github.com/acme/kit/skills/deploy", "acme/kit/skills/deploy", ["deploy"]),
        ("drafts", "./drafts/**", ["mine"]),
    ],
)
def test_a_repository_or_folder_stands_for_its_skills(project, kit, given, written, installed):
    kit.commit({"AGENTS.md": Symlink("README.md"), "template/SKILL.md": skill("template")})
    put(project, {"drafts/mine/SKILL.md": skill("mine")})
    for action in ("added", "kept"):
        edits = project.run("skills", "add", given, "--json").json["edits"]
        assert edits == [{"action": action, "source": written, "replaces": ""}]
    assert names(project.root / ".claude/skills") == installed


def test_an_entry_for_a_folder_of_skills_gets_its_pattern_as_a_hint(project, kit):
    kit.commit({f"plugins/{name}/skills/{name}/SKILL.md": skill(name) for name in "ab"})
    put(project, {"sendlock.yaml": "skills: [acme/kit/plugins@main]\n"})
    (problem,) = refused(project, "install")
    put(project, {"sendlock.yaml": f"skills: ['{problem['hint'].split()[-1]}']\n"})
    project.run("install")
    assert names(project.root / ".claude/skills") == ["a", "b"]


@pytest.mark.parametrize("given", ["acme/kit/deploy", "acme/kit/skills/delpoy", "acme/kit/skills/deploy/*"])
def test_a_wrong_path_gets_the_right_one_as_a_hint(project, kit, given):
    (problem,) = refused(project, "skills", "add", given)
    assert problem["hint"].rstrip("?").endswith(" acme/kit/skills/deploy")


@pytest.mark.parametrize("key", ["skils", "skill", "Skills"])
def test_a_misspelt_key_uninstalls_nothing(project, kit, key):
    project.run("skills", "add", "acme/kit/skills/deploy")
    put(project, {"sendlock.yaml": f"{key}: [acme/kit/skills/deploy]\n"})
    assert [problem["hint"] for problem in refused(project, "install")] == ['did you mean "skills"?']
