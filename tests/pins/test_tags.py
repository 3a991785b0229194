"""Releases as they are really tagged, for agents' pins and skills alike."""

from urllib.parse import quote

import pytest

from tests.support import skill

from .helpers import FILES, FIX, inherit, pins, register, reword
from .test_skills import TIDY, locked, want


def release(kit, tag, branch="main"):
    commit = kit.commit(FILES | {"agents/fix.md": tag, "skills/tidy/SKILL.md": skill("tidy", tag)}, branch=branch)
    kit.tag(tag, commit)
    return commit


SERIES = [
    *(
        (f"{prefix}1.9.0", f"{prefix}1.10.0")
        for prefix in ("kit-v", "kit--v", "kit@", "@acme/kit@", "kit/v", "kit_", "release-")
    ),
    ("v1.9", "v1.10"),
    ("v1.9", "v1.10.1"),
    ("v2.42.0", "kit-v2.43.0"),
    ("2026.09.30", "2027.01.05"),
    ("2026-09-30", "2027-01-05"),
    ("20260930", "20270105"),
]


@pytest.mark.parametrize(("old", "new"), SERIES)
def test_a_pin_and_a_skill_follow_their_series(project, kit, old, new):
    first, second = release(kit, old), release(kit, new)
    release(kit, "other-v99.0.0")
    inherit(project, first, f"  # {old}, by hand", lock=False)
    want(project, f"acme/kit/skills/tidy@{old}")
    project.run("update")
    assert project.read(FIX) == f"base: {second.pin(FIX)}  # {new}, by hand\n"
    assert project.read("../sendlock.yaml") == f"skills:\n  - acme/kit/skills/tidy@{new}\n"
    assert project.run("outdated").stdout == "Up to date: 3 pins.\n"


@pytest.mark.parametrize("prefix", ["kit@", "@acme/kit@", "kit/v"])
def test_a_tag_in_a_url_is_replaced_where_it_stands(project, kit, prefix):
    old, new = (f"{kit.url}/tree/{quote(prefix, safe='@')}{version}/skills/tidy" for version in ("1.0.0", "1.1.0"))
    release(kit, f"{prefix}1.0.0")
    second = release(kit, f"{prefix}1.1.0")
    want(project, old)
    project.run("update")
    assert (project.read("../sendlock.yaml"), locked(project)) == (f"skills:\n  - {new}\n", {"tidy": second.id})


def test_pins_at_one_commit_follow_each_its_own_package(project, kit):
    first = release(kit, "tidy-v1.0.0")
    kit.tag("lint--v3.0.0", first)
    tidy, lint = release(kit, "tidy-v1.1.0"), release(kit, "lint--v3.1.0")
    reword(kit, "Unreleased.")
    want(project, f"acme/kit/skills/tidy@{first.id}", f"acme/kit/skills/lint@{first.id}")
    project.run("update")
    assert locked(project) == {"tidy": tidy.id, "lint": lint.id}


def test_the_only_prefix_of_a_repository_releases_all_of_it(project, kit):
    register(project, release(kit, "toolbox-v1.0.0").pin(FIX))
    release(kit, "toolbox-v1.1.0")
    reword(kit, "Unreleased.")
    assert pins(project)[FIX]["target"]["name"] == "toolbox-v1.1.0"


def test_a_tag_of_two_numbers_that_floats_is_followed_by_name(project, kit):
    kit.tag("v1.2", release(kit, "v1.2.3"))
    want(project, "acme/kit/skills/tidy@v1.2")
    kit.tag("v1.2", patch := release(kit, "v1.2.4"))
    release(kit, "v1.3.0")
    project.run("update")
    assert (locked(project), project.read("../sendlock.yaml")[-6:]) == ({"tidy": patch.id}, "@v1.2\n")
    assert pins(project)[TIDY]["newest"] == "v1.3.0"


@pytest.mark.parametrize(("keeps_branches", "chosen"), [(False, "v2.0.0"), (True, "v1.1.0")])
def test_releases_tagged_beside_the_branch(project, kit, keeps_branches, chosen):
    for tag in ("v1.0.0", "v1.1.0", "v2.0.0"):
        reword(kit, f"Before {tag}.")
        release(kit, tag, branch=f"release/{tag}")
        if not keeps_branches:
            kit.git("branch", "-D", f"release/{tag}")
    register(project, kit.at("v1.0.0").pin(FIX))
    want(project, "acme/kit/skills/tidy@v1.0.0")
    project.run("update")
    assert locked(project) == {"tidy": kit.at(chosen).id}
    assert kit.at(chosen).id in project.read("config.yaml")


def test_a_release_that_lacks_part_of_the_pins_history_is_not_followed(project, kit):
    kit.commit(FILES)
    release(kit, "v1.1.0", branch="stale")
    register(project, release(kit, "v1.0.0").pin(FIX))
    assert pins(project)[FIX]["status"] == "diverged"


@pytest.mark.parametrize(("time", "status"), [(1600000000, "current"), (1800000000, "diverged")])
def test_a_higher_number_from_an_earlier_project_is_not_newer(project, kit, time, status):
    kit.git("fast-import", stdin=b"commit refs/tags/v0.180.0\ncommitter T <t@example.test> %d +0000\ndata 0\n" % time)
    register(project, release(kit, "v0.1.1").pin(FIX))
    want(project, "acme/kit/skills/tidy@v0.1.1")
    assert [pin["status"] for pin in pins(project).values()] == [status, status]
