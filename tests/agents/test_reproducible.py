"""The same inputs give the same bytes, and branches that touch different agents merge."""

import pytest

from tests.support import Executable, skill, tree_hash
from tests.support.checkout import git

from .helpers import add_agent, lock_bytes, publish_base, resources, unpinned

BASE = "harness/base.yaml"


def test_another_folder_home_locale_and_git_setting_give_the_same_bytes(forge, project):
    files = {"Zed.md": "z\n", "apple.md": "a\n", "é.md": "e\n", "SKILL.md": skill("s"), "run.sh": "run\n"}
    upstream = {f"s/{name}": Executable(text) if name == "run.sh" else text for name, text in files.items()}
    commit = publish_base(forge, upstream, skills=["s"])
    add_agent(project, "ünïcode name", base=commit.pin(BASE))
    add_agent(project, "b", skills=[commit.pin("s", "main")])
    elsewhere = project.clone()
    (elsewhere.home / ".gitconfig").write_text("[core]\nautocrlf = true\n")
    elsewhere.root = elsewhere.root.rename(elsewhere.folder / "my prøject")
    elsewhere.dir = elsewhere.root / ".fullsend"

    project.run("lock")
    elsewhere.spawn("lock", env={"LC_ALL": "C", "TZ": "Pacific/Auckland", "PYTHONHASHSEED": "7"}).finish()

    assert elsewhere.snapshot() == project.snapshot()
    assert resources(project, "b")[commit.tree("s", "main")]["sha256"] == tree_hash(files)


def test_the_order_in_which_agents_are_locked_leaves_no_trace(forge, project):
    for name in ("a10", "a2", "B"):
        add_agent(project, name, base=publish_base(forge, model=name).pin(BASE))
    piecemeal = project.clone()
    project.run("lock")
    for name in ("a2", "a10", "B"):
        piecemeal.run("lock", name)
    assert lock_bytes(piecemeal) == lock_bytes(project)
    assert project.run("lock", "--update", "--json").json["written"] == []


def test_export_attributes_and_filters_do_not_touch_a_digest(forge, project):
    attributes = "*.md export-subst filter=lfs\nnotes.txt export-ignore\n"
    commit = forge.repo("acme/kit").commit(
        {".gitattributes": attributes, "s/a.md": "$Format:%H$\n", "s/notes.txt": "n"}
    )
    add_agent(project, skills=[commit.pin("s")], policy=commit.pin("s/a.md"))
    project.run("lock")
    assert [found["sha256"] for found in resources(project).values()] == [commit.digest("s"), commit.digest("s/a.md")]


@pytest.mark.parametrize("other", ["beta", "omega"])
def test_branches_that_repin_different_agents_merge_cleanly(forge, project, other):
    old, new = (publish_base(forge, {"agents/a.md": text}, model=text).pin(BASE) for text in ("old", "new"))

    def commit(base, *names):
        for name in names:
            add_agent(project, name, base=base)
        project.run("lock")
        git(project, "add", ".")
        git(project, "commit", "--message=Pin")

    git(project, "init")
    commit(old, "alpha", "beta", "omega")
    git(project, "switch", "--create", "topic")
    commit(new, "alpha")
    git(project, "switch", "main")
    commit(new, other)

    git(project, "merge", "topic")

    project.run("lock", "--check")
    assert unpinned(new) in resources(project, "alpha").keys() & resources(project, other).keys()
