"""`outdated` and `update` on a sendlock.yaml."""

import tomllib

import pytest

from tests.support import codes, skill

from .helpers import FILES, FIX, changed, inherit, pins

TIDY, LINT = "skills/tidy/", "skills/lint/"


def release(repo, tag, branch="main", **frontmatter):
    commit = repo.commit({"skills/tidy/SKILL.md": skill("tidy", f"As of {tag}.\n", **frontmatter)}, branch=branch)
    repo.tag(tag, commit)
    return commit


def want(project, *entries, lock=True):
    project.write({"../sendlock.yaml": "skills:\n" + "".join(f"  - {entry}\n" for entry in entries)})
    if lock:
        project.run("lock")


def locked(project):
    """The commit of each locked folder, by its last segment."""
    sections = tomllib.loads(project.read("../sendlock.lock"))["skills"].values()
    return {r["url"].rpartition("/")[2]: r["commit"] for section in sections for r in section["resources"]}


@pytest.fixture
def first(kit):
    kit.tag("v1.0.0", commit := kit.commit(FILES))
    return commit


def test_range(project, kit, first):
    want(project, "acme/kit/skills/tidy@^1.0")
    assert project.run("outdated").stdout == "Up to date: 1 pin.\n"
    fitting = release(kit, "v1.2.0")
    release(kit, "v2.0.0")
    release(kit, "v3.0.0-rc.1")
    before = project.snapshot()
    row = project.run("outdated", expect=1).stdout.splitlines()[1]
    assert row == "acme/kit skills/tidy/  v1.0.0   v1.2.0 (newest: v2.0.0)  1 file changed  tidy"
    project.run("update", "--dry-run")
    assert project.snapshot() == before
    assert "sendlock install" in project.run("update").stdout
    assert locked(project) == {"tidy": fitting.id}
    assert project.snapshot()["sendlock.yaml"] == before["sendlock.yaml"]
    pin = pins(project, expect=0)[TIDY]
    assert (pin["status"], pin["newest"]) == ("held", "v2.0.0")
    project.run("lock", "--check")


@pytest.mark.parametrize("version", ["", "@main"])
def test_branch(project, kit, first, version):
    want(project, f"acme/kit/skills/tidy{version}")
    head = kit.commit({"skills/tidy/more.md": "More.\n"})
    assert changed(pins(project, expect=1)[TIDY]) == {"skills/tidy/more.md": "added"}
    project.run("update")
    assert locked(project) == {"tidy": head.id}
    project.run("outdated")


@pytest.mark.parametrize(
    "entry",
    [
        "acme/kit/skills/tidy@{tag}  # ours",
        "acme/kit/skills/tidy@{id} # {tag}",
        "https://github.com/acme/kit/tree/{tag}/skills/tidy",
        "https://github.com/acme/kit/tree/{id}/skills/tidy#sha256={digest}",
        "acme/kit/skills/*@{tag}",
        "acme/kit/skills/tidy@{tag}:\n      notes.md: {notes}",
    ],
)
def test_exact_version_follows_releases_by_an_edit(project, kit, first, entry):
    def written(commit, tag):
        return entry.format(tag=tag, id=commit.id, digest=commit.digest("skills/tidy"), notes=commit.pin("notes.md"))

    want(project, written(first, "v1.0.0"))
    second = release(kit, "v2.0.0")
    kit.commit({"README.md": "Unreleased.\n"})
    project.run("update")
    assert project.read("../sendlock.yaml") == f"skills:\n  - {written(second, 'v2.0.0')}\n"
    assert set(locked(project).values()) == {second.id}
    project.run("lock", "--check")


def test_named_skill_moves_alone(project, kit, first):
    want(project, "acme/kit/skills/tidy@^1", "acme/kit/skills/lint@^1")
    second = release(kit, "v1.1.0")
    project.run("update", "tidy")
    assert locked(project) == {"tidy": second.id, "lint": first.id}
    assert codes(project.run("update", "nope", "--json", expect=1), "error", "warning") == ["unknown-skill"]


def test_what_shares_a_branch_is_reported_as_moved(project, kit, first):
    want(project, "acme/kit/skills/tidy@main", "acme/kit/skills/lint@main")
    release(kit, "v1.1.0")
    moved = project.run("update", "tidy", "--json").json["pins"]
    assert [(pin["path"], pin["status"]) for pin in moved] == [(LINT, "outdated"), (TIDY, "outdated")]


def test_dependency_of_a_local_skill(project, kit, first):
    project.write({"../own/SKILL.md": skill("own", dependencies=["acme/kit/skills/tidy@^1"])})
    project.write({"../sendlock.yaml": "allow: [acme]\nskills: [./own]\n"})
    assert pins(project, expect=0)[TIDY]["current"]["name"] == "v1.0.0"
    project.run("lock")
    second = release(kit, "v1.1.0")
    assert pins(project, expect=1)[TIDY]["used_by"] == ["own"]
    project.run("update")
    assert locked(project) == {"tidy": second.id}


def test_another_skill_holds_a_range_back(project, forge, kit, first):
    forge.repo("acme/other").commit({"top/SKILL.md": skill("top", dependencies=["acme/kit/skills/tidy@~1.0"])})
    want(project, "acme/kit/skills/tidy@^1", "acme/other/top")
    release(kit, "v1.1.0")
    assert pins(project, expect=0)[TIDY]["status"] == "held"


def test_folder_gains_and_loses_skills(project, kit, first):
    want(project, "acme/kit/skills/*@main")
    head = kit.commit({"skills/lint": None, "skills/new/SKILL.md": skill("new")})
    found = pins(project, expect=1)
    assert changed(found[LINT]) | changed(found["skills/new/"]) == {
        "skills/lint/SKILL.md": "removed",
        "skills/new/SKILL.md": "added",
    }
    project.run("update")
    assert locked(project) == {"new": head.id, "tidy": head.id}


@pytest.mark.parametrize("to", ["^2", "v2.0.0", "main"])
def test_to(project, kit, first, to):
    want(project, "acme/kit/skills/tidy@^1")
    second = release(kit, "v2.0.0")
    project.run("update", "tidy", "--to", to)
    assert project.read("../sendlock.yaml") == f"skills:\n  - acme/kit/skills/tidy@{to}\n"
    assert locked(project) == {"tidy": second.id}


def test_moved_release_tag_is_not_followed(project, kit, first):
    want(project, "acme/kit/skills/tidy@^1")
    second = release(kit, "v1.0.0")
    result = project.run("update", "--json")
    assert (codes(result, "error", "warning"), locked(project)) == (["diverged"], {"tidy": first.id})
    project.run(*result.json["problems"][-1]["hint"].split("`")[1].split()[1:])
    assert locked(project) == {"tidy": second.id}


def test_release_on_another_line_is_not_followed(project, kit, first):
    backport = release(kit, "v1.0.1", branch="one")
    want(project, "acme/kit/skills/tidy@v1.0.1")
    release(kit, "v2.0.0")
    assert (codes(project.run("update", "--json"), "error", "warning"), locked(project)) == (
        ["diverged"],
        {"tidy": backport.id},
    )


def test_private_repository(project, forge, kit, first):
    forge.repo("acme/private", token="secret").commit(FILES)
    want(project, "acme/kit/skills/tidy@^1", "acme/private/skills/lint", lock=False)
    project.run("lock", env={"GH_TOKEN": "secret"})
    release(kit, "v1.1.0")
    assert {path: pin["status"] for path, pin in pins(project, expect=1).items()} == {
        TIDY: "outdated",
        LINT: "unchecked",
    }
    assert "could not check acme/private" in project.run("update", expect=1).stderr
    assert locked(project)["tidy"] == first.id


def test_manifest_that_is_not_locked_yet(project, kit, first):
    want(project, "acme/kit/skills/tidy@v1.0.0", "acme/kit/skills/lint@^1", lock=False)
    second = release(kit, "v1.1.0")
    assert {path: pin["status"] for path, pin in pins(project).items()} == {TIDY: "outdated", LINT: "current"}
    assert pins(project, "--offline", expect=1)[TIDY]["status"] == "unchecked"
    project.run("update")
    assert locked(project) == {"tidy": second.id, "lint": second.id}


def test_both_manifests_move_together_or_not_at_all(project, kit, first):
    want(project, "acme/kit/skills/tidy@v1.0.0", lock=False)
    inherit(project, first)
    kit.tag("v1.1.0", kit.commit({FIX: "role: fix\n"}))
    before = project.snapshot()
    project.run("update", expect=1)
    assert project.snapshot() == before
    kit.tag("v1.2.0", third := kit.commit({FIX: FILES[FIX]}))
    project.run("update")
    assert (locked(project), project.read(FIX)) == ({"tidy": third.id}, f"base: {third.pin(FIX)}\n")
    project.run("lock", "--check")
