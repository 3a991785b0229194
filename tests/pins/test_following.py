"""Where a pin goes."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import codes

from .helpers import FILES, FIX, inherit, pins, register, reword


def course(project):
    pin = pins(project)[FIX]
    return pin["status"], pin["target"]["commit"]


def test_release_follows_releases_only(project, kit):
    kit.tag("v1.9.0", first := kit.commit(FILES))
    release = reword(kit, "Release.", "v1.10.0")
    reword(kit, "Candidate.", "v2.0.0-rc.1")
    reword(kit, "Floating.", "v3")
    register(project, first.pin(FIX))
    assert course(project) == ("outdated", release.id)
    register(project, release.pin(FIX))
    assert course(project) == ("current", release.id)


@pytest.mark.parametrize("tag", [None, "v1", "v1.0.0-rc.1"])
def test_any_other_commit_follows_the_default_branch(project, kit, tag):
    kit.commit(FILES)
    register(project, reword(kit, "Pinned.", tag).pin(FIX))
    reword(kit, "Release.", "v1.0.0")
    head = reword(kit, "Head.")
    assert course(project) == ("outdated", head.id)


def test_recorded_branch(project, kit):
    first = kit.commit(FILES)
    ahead = reword(kit, "Next.", branch="team/next")
    reword(kit, "Main.")
    register(project, first.pin(FIX), ref="team/next")
    assert course(project) == ("outdated", ahead.id)
    project.write({"config.yaml": project.read("config.yaml").replace("team/next", "gone")})
    assert course(project) == ("unchecked", "")
    inherit(project, first, "  # ref: team/next", lock=False)
    assert course(project) == ("outdated", ahead.id)


def test_recorded_branch_admits_only_its_own_releases(project, kit):
    kit.tag("v1.0.0", first := kit.commit(FILES))
    patch = reword(kit, "Patch.", "v1.0.1", branch="one")
    reword(kit, "Major.", "v2.0.0")
    register(project, first.pin(FIX), ref="one")
    assert course(project) == ("outdated", patch.id)
    assert pins(project)[FIX]["newest"] == "v2.0.0"


def test_release_is_not_up_to_date_while_its_recorded_branch_is_ahead(project, kit):
    kit.tag("v1.0.0", first := kit.commit(FILES))
    register(project, first.pin(FIX), ref="main")
    assert course(project) == ("current", first.id)
    head = reword(kit, "Unreleased.")
    assert (course(project), pins(project)[FIX]["newest"]) == (("held", first.id), f"main={head.id[:7]}")
    (note,) = project.run("update", "--json").json["problems"]
    project.run(*note["hint"].split("`")[1].split()[1:])
    assert course(project) == ("current", head.id)


def test_backport_takes_the_newest_release_that_descends_from_it(project, kit):
    kit.commit(FILES)
    first = reword(kit, "Backport.", "v1.0.1", branch="one")
    second = reword(kit, "Another.", "v1.0.2", branch="one")
    major = reword(kit, "Major.", "v2.0.0")
    register(project, first.pin(FIX))
    assert course(project) == ("outdated", second.id)
    register(project, second.pin(FIX))
    assert course(project) == ("diverged", major.id)


@pytest.mark.parametrize("main_moves", [False, True])
def test_unmerged_commit_is_reported_and_left(project, kit, main_moves):
    head = kit.commit(FILES)
    inherit(project, reword(kit, "Ours.", branch="proposal"))
    head = reword(kit, "Theirs.") if main_moves else head
    before = project.snapshot()
    result = project.run("update", "--json", "fix")
    assert (codes(result, "error", "warning"), project.snapshot()) == (["diverged"], before)
    project.run(*result.json["problems"][0]["hint"].split("`")[1].split()[1:])
    assert project.read(FIX) == f"base: {head.pin(FIX)}\n"


def test_server_without_filters(project, forge):
    plain = forge.repo("acme/plain", filters=False)
    register(project, plain.commit(FILES).pin(FIX))
    head = reword(plain, "Better.")
    assert course(project) == ("outdated", head.id)


@given(st.lists(st.sets(st.integers(0, 5), min_size=1, max_size=2), min_size=1, max_size=6), st.data())
def test_ancestry_agrees_with_git(project, kit, parents, data):
    root = kit.at("root") if b"root" in kit.read("tag") else kit.commit(FILES)
    kit.tag("root", root)
    ids = [root.id]
    for number, picks in enumerate(parents):
        links = [word for parent in sorted({ids[pick % len(ids)] for pick in picks}) for word in ("-p", parent)]
        who = ("-c", "user.name=T", "-c", "user.email=t@example.test")
        ids.append(kit.git(*who, "commit-tree", f"{root.id}^{{tree}}", "-m", str(number), *links).decode().strip())
    pinned = data.draw(st.sampled_from(ids[:-1]))
    kit.git("update-ref", "refs/heads/main", ids[-1])
    register(project, root.pin(FIX, pinned))
    descends = pinned.encode() in kit.read("rev-list", ids[-1])
    assert course(project) == ("outdated" if descends else "diverged", ids[-1])
