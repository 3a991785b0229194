"""A project's `--user` skills follow it when it moves, and follow no other."""

import shutil

import pytest

from tests.installer.helpers import manifest, names, put, tree
from tests.support import codes, config, harness, skill

DEPLOY, REVIEW = "acme/kit/skills/deploy", "acme/kit/skills/review"


def move(project):
    project.root = project.root.rename(project.folder / "moved")
    project.dir = project.root / ".fullsend"


def beside(project):
    other = project.clone()
    other.home = project.home
    return other


def forget_identity(folder):
    """Leaves the rows that 0.1.0 wrote."""
    (receipt,) = folder.glob(".sendlock-*")
    lines = receipt.read_text().splitlines(keepends=True)
    receipt.write_text("".join(line for line in lines if not line.startswith((".\tcheckout", ".\twithin", ".\tinode"))))


@pytest.fixture(params=["checkout", "plain folder", "older receipt"])
def shelf(request, project, kit):
    put(project, {".git": None} if request.param == "plain folder" else {})
    manifest(project, DEPLOY, REVIEW, targets=["claude"])
    project.run("install", "--user")
    if request.param == "older receipt":
        forget_identity(project.home / ".claude/skills")
    return project.home / ".claude/skills"


def test_a_moved_projects_skills_are_verified_updated_and_removed(project, kit, shelf):
    move(project)
    (shelf / "deploy/extra.md").write_text("More.\n")
    assert "installed-differs" in sorted(set(codes(project.run("verify", "--json", expect=1))))
    (shelf / "deploy/extra.md").unlink()
    kit.commit({"skills/deploy/new.md": "New.\n"})
    project.run("lock", "--update")
    manifest(project, DEPLOY, targets=["claude"])
    project.run("install", "--user")
    assert sorted(tree(shelf)) == ["deploy/SKILL.md", "deploy/new.md"]
    project.run("install", "--user", "--remove")
    assert list(shelf.iterdir()) == []


def test_neither_a_copy_nor_another_project_takes_them(project, shelf):
    copy = beside(project)
    copy.run("install", "--user", "--remove")
    move(project)
    other = project.sibling()
    other.home = project.home
    manifest(other, DEPLOY, targets=["claude"])
    other.run("install", "--user")
    other.run("install", "--user", "--remove")
    assert names(shelf) == ["deploy", "review"]


def test_a_second_clone_does_not_take_those_of_a_moved_checkout(project, kit):
    manifest(project, DEPLOY, targets=["claude"])
    clone = beside(project)
    project.run("install", "--user")
    move(project)
    clone.run("install", "--user")
    clone.run("install", "--user", "--remove")
    assert names(project.home / ".claude/skills") == ["deploy"]


def test_an_agents_skills_follow_a_move_to_another_disk(project):
    dev = harness(agent="a.md", role="dev", skills=["own"])
    project.write({"config.yaml": config(), "harness/dev.yaml": dev, "a.md": "A.\n", "own/SKILL.md": skill("own")})
    project.run("install", "--agent", "dev", "--user", "--target", "claude")
    moved = beside(project)
    shutil.rmtree(project.root)
    put(moved, {"~/.claude/skills/own/SKILL.md": "Edited.\n"})
    assert "installed-differs" in sorted(set(codes(moved.run("verify", "--json", expect=1))))
    moved.run("install", "--agent", "dev", "--user", "--remove", "--force")
    assert list((moved.home / ".claude/skills").iterdir()) == []
