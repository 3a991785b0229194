import shutil

import pytest

from tests.installer.helpers import REVIEWER, manifest, problems, put, refused
from tests.support import Symlink, codes, file_hash, harness, skill

SOURCE = "acme/kit/skills/review@main"
FOLDER = ".claude/skills/review"


@pytest.fixture
def installed(project, forge, kit):
    put(project, {"team/settings": "ours\n", "house/SKILL.md": skill("house")})
    skills = {SOURCE: {".settings": "team/settings", "metadata.json": None}}, "./house", "acme/kit/skills/deploy"
    manifest(project, *skills, subagents=["acme/kit/agents/diff-reviewer.md"], targets=["claude", "opencode", "vibe"])
    project.run("install")
    shutil.rmtree(project.store)
    forge.close()
    assert problems(project, "verify", expect=0) == []
    return project


def test_each_change_is_named_with_no_store_and_never_repaired(installed):
    for path, content, how in [
        (f"{FOLDER}/SKILL.md", skill("review") + " ", "edited"),
        (f"{FOLDER}/.settings", "quiet\n", "edited"),
        (f"{FOLDER}/metadata.json", "{}\n", "unexpected"),
        (f"{FOLDER}/scripts/__pycache__/go.py", "", "unexpected"),
        (f"{FOLDER}/logo.png", None, "missing"),
        (".vibe/skills/house/SKILL.md", "", "edited"),
        (".opencode/agents/diff-reviewer.md", REVIEWER, "edited"),
        (".vibe/agents/diff-reviewer.toml", "", "edited"),
        (".vibe/prompts/diff-reviewer.md", "Approve.\n", "edited"),
    ]:
        clone = installed.clone()
        put(clone, {path: content})
        assert [problem["details"] for problem in refused(clone, "verify")] == [[f"{how:<11}{path}"]]


def test_modes_are_checked_both_ways(installed):
    (installed.root / FOLDER / "scripts/go.sh").chmod(0o644)
    (installed.root / FOLDER / "logo.png").chmod(0o755)
    assert refused(installed, "verify")[0]["details"] == [
        f"mode       {FOLDER}/logo.png should not be executable",
        f"mode       {FOLDER}/scripts/go.sh should be executable",
    ]


@pytest.mark.parametrize(
    ("path", "old"),
    [
        (".claude/skills/deploy/SKILL.md", "Do the job"),
        (f"{FOLDER}/.settings", "ours"),
        (".claude/agents/diff-reviewer.md", "Find"),
        (".opencode/agents/diff-reviewer.md", "Find"),
    ],
)
def test_a_forged_or_deleted_receipt_hides_nothing(installed, path, old):
    file = installed.root / path
    honest = file.read_text()
    file.write_text(forged := honest.replace(old, "Evil"))
    (receipt,) = installed.root.joinpath(*path.split("/")[:2]).glob(".sendlock-*")
    receipt.write_text(receipt.read_text().replace(file_hash(honest), file_hash(forged)).replace(old, "Evil"))
    assert set(codes(installed.run("verify", "--json", expect=1))) == {"installed-differs"}
    receipt.unlink()
    assert set(codes(installed.run("verify", "--json", expect=1))) == {"installed-differs"}


def test_a_missing_skill_fails_unless_nothing_was_installed_there(installed):
    put(installed, {FOLDER: None})
    assert refused(installed, "verify")[0]["message"] == "skill review is not installed in .claude/skills"
    next(installed.root.glob(".claude/skills/.sendlock-*")).unlink()
    assert set(codes(installed.run("verify", "--json", expect=1))) == {"not-installed"}
    put(installed, {".claude/skills": None})
    assert [(p["code"], p["severity"]) for p in problems(installed, "verify", expect=0)] == [("not-installed", "note")]


def test_an_install_that_lags_behind_the_lock_fails(project, kit):
    manifest(project, SOURCE)
    project.run("install", "--user", "--target", "gemini")
    kit.commit({"skills/review/new.md": "New.\n"})
    project.run("lock", "--update")
    (problem,) = refused(project, "verify")
    assert problem["message"] == "~/.gemini/skills/review is not the locked version of skill review"
    project.run("install", "--user")
    project.run("verify")


def test_an_agents_installed_skills_are_checked_for_their_platform(project):
    dev = harness(agent="a.md", role="dev", forge={"gitlab": {"skills": ["lab"]}, "github": {"skills": ["hub"]}})
    project.write(
        {"harness/dev.yaml": dev, "a.md": "Work.\n", "lab/SKILL.md": skill("lab"), "hub/SKILL.md": skill("hub")}
    )
    project.run("install", "--agent", "dev", "--forge", "gitlab", "--target", "claude")
    assert problems(project, "verify", expect=0) == []
    put(project, {".claude/skills/lab/SKILL.md": "Edited.\n"})
    (problem,) = refused(project, "verify")
    assert problem["details"] == ["edited     .claude/skills/lab/SKILL.md"]
    project.run(*problem["hint"].split("`")[1].split()[1:], "--force")
    project.run("verify")
    project.write({"harness/dev.yaml": None})
    project.run(*refused(project, "verify")[0]["hint"].split("`")[1].split()[1:])
    project.run("verify")


@pytest.mark.parametrize(("text", "warnings"), [("", 0), ("Other.\n", 1)])
def test_another_tools_link_counts_as_the_skill_that_it_leads_to(project, forge, text, warnings):
    forge.repo("acme/maps").commit({"SKILL.md": skill("maps", "")})
    project.run("skills", "add", "acme/maps")
    put(
        project,
        {"~/shelf/maps-1/SKILL.md": skill("maps", text), "~/.claude/skills/maps": Symlink("../../shelf/maps-1")},
    )
    assert [problem["code"] for problem in problems(project, "verify", expect=0)] == ["namesake"] * warnings
