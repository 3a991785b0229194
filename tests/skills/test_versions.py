import pytest

from tests.support import skill

from .conftest import source

TAGS = ["v0.1.0", "v0.1.4", "v0.2.0", "v1.0.0", "v1.2.0", "v1.2.9", "v1.10.1", "v2.0.0-rc.1", "v1"]


@pytest.mark.parametrize(
    ("wanted", "chosen"),
    [
        ("^1.2", "v1.10.1"),
        ("~1.2", "v1.2.9"),
        ("^0.1", "v0.1.4"),
        ("1.2.x", "v1.2.9"),
        (">=0.2 <1.2", "v1.0.0"),
        ("^0.1 || ~1.0", "v1.0.0"),
        ("0.1 - 1.2", "v1.2.9"),
        ("3 - 4 || 0.1.0 - 1.2.0", "v1.2.0"),
        ("*", "v1.10.1"),
        ("^2.0.0-rc.1", "v2.0.0-rc.1"),
        ("v1.2.0", "v1.2.0"),
        ("v1", "v1"),
        ("main", "main"),
        ("", "HEAD"),
    ],
)
def test_a_version_chooses_the_newest_tag_that_fits(skills, release, wanted, chosen):
    commit = release("a", TAGS[0])
    for tag in TAGS[1:]:
        commit.repo.tag(tag, commit)
    skills.lock(source("a", wanted))
    assert skills.versions == {"a": chosen}


@pytest.mark.parametrize(
    ("tags", "wanted", "chosen"),
    [
        *(
            (f"{prefix}1.0.0 {prefix}1.1.0 {prefix}2.0.0 other-v1.9.0 v1.5.0", "^1", f"{prefix}1.1.0")
            for prefix in ("maps-v", "maps--v", "maps@", "@acme/maps@", "maps/v", "Maps_v", "maps-", "land--v")
        ),
        ("plugins/land/v1.0.0 plugins/sea/v1.1.0", "*", "plugins/land/v1.0.0"),
        ("maps-v1.0.0 land-v1.1.0", "*", "maps-v1.0.0"),
        ("v1.0.0 kit-v1.1.0 release-1.2.0 cli-v1.3.0", "^1", "release-1.2.0"),
        ("v1.5.0 cli-v1.0.0 cli-v1.1.0", "^cli-v1.0", "cli-v1.1.0"),
        ("@acme/cli@1.0.0 @acme/cli@1.1.0", "^@acme/cli@1.0.0", "@acme/cli@1.1.0"),
        ("maps@1.0.0 maps@1.1.0", "maps@1.0.0", "maps@1.0.0"),
        ("v1.9 v1.10 v2.0", "^1.2", "v1.10"),
        ("v1.2.0 v1.2", "^1", "v1.2.0"),
        ("1.2.3 1.2.3.1 1.2.4rc1", "^1", "1.2.3.1"),
        ("2026.09.30 2026.10.01 2027.01.05", "2026.x", "2026.10.01"),
        ("2026-09-30 2026-10-01 2026-10-01-2 2027-01-05", "<2027-01-01", "2026-10-01-2"),
        ("v1.0.0 20270105", "*", "v1.0.0"),
    ],
)
def test_a_range_reads_tags_as_they_are_spelt(skills, forge, tags, wanted, chosen):
    kit = forge.repo("acme/kit")
    for tag in tags.split():
        kit.tag(tag, kit.commit({"plugins/land/skills/maps/SKILL.md": skill("maps", tag)}))
    skills.lock(f"acme/kit/plugins/land/skills/maps@{wanted}")
    assert kit.at(chosen).id in skills.text
    skills.run("lock", "--check")


def test_the_tags_of_another_package_fit_only_when_named(skills, release):
    commit = release("a", "cli-v1.0.0")
    skills.list(source("a", "^1"))
    [problem] = skills.errors()
    skills.lock(problem["hint"].split()[-1])
    assert commit.id in skills.text


@pytest.mark.parametrize("path", ["a", "*"])
def test_an_update_stays_in_the_locked_series(skills, release, path):
    commit = release("a", "v1.5.0")
    skills.lock(f"acme/a/skills/{path}@^1")
    commit.repo.tag("skills-v1.0.0", commit)
    release("a", "v1.6.0")
    skills.run("lock", "--update")
    assert skills.versions == {"a": "v1.6.0"}


def test_a_locked_version_stays_while_it_fits(skills, release, forge):
    release("a", "v1.0.0")
    release("b", "v1.0.0")
    skills.lock(source("a", "^1"))
    release("a", "v1.1.0")
    forge.clear_traffic()
    skills.lock(source("a", ">=1.0 <3"), source("b", "^1"))
    assert skills.versions == {"a": "v1.0.0", "b": "v1.0.0"}
    assert not [request for request in forge.requests if "/acme/a" in request.path]
    skills.lock(source("a", "^1.1"), source("b", "^1"))
    assert skills.versions == {"a": "v1.1.0", "b": "v1.0.0"}


def test_an_update_moves_only_the_skill_that_it_names(skills, release):
    for name in "ab":
        release(name, "v1.0.0")
    skills.lock(source("a", "^1"), source("b", "^1"))
    for name in "ab":
        release(name, "v1.1.0")
    skills.run("lock", "a", "--update")
    assert skills.versions == {"a": "v1.1.0", "b": "v1.0.0"}
    skills.run("lock", "--update")
    assert skills.versions == {"a": "v1.1.0", "b": "v1.1.0"}


def test_a_branch_keeps_its_commit_until_an_update(skills, release):
    first = release("a", "v1.0.0")
    skills.lock(source("a", "main"))
    second = release("a", "v1.1.0")
    clone = skills.clone()
    for command in (["lock"], ["lock", "--check"], ["fetch"], ["verify"]):
        clone.run(*command)
    assert first.id in clone.text
    clone.run("lock", "--update")
    assert second.id in clone.text
    assert first.id not in clone.text


def test_a_branch_may_have_a_slash(skills, forge):
    kit = forge.repo("acme/kit")
    kit.commit({"README.md": "Nothing yet.\n"})
    commit = kit.commit(
        {"skills/a/SKILL.md": skill("a", dependencies=["../b"]), "skills/b/SKILL.md": skill("b")}, "x/y"
    )
    skills.lock("acme/kit/skills/a@x/y")
    assert commit.digest("skills/b") in skills.text
    skills.clone().run("lock", "--check")


def test_an_older_version_is_chosen_when_the_newest_clashes(skills, release):
    release("c", "v1.0.0")
    release("c", "v2.0.0")
    release("a", "v1.0.0", source("c", "^1"))
    release("a", "v1.1.0", source("c", "^2"))
    release("b", "v1.0.0", source("c", "^1"))
    skills.lock(source("a", "^1"), source("b", "^1"))
    assert skills.versions == {"a": "v1.0.0", "b": "v1.0.0", "c": "v1.0.0"}
    skills.clone().run("lock", "--check")
    skills.clone().run("verify")


def test_a_tag_from_before_the_skill_existed_is_passed_over(skills, release):
    commit = release("a", "v1.0.0")
    commit.repo.tag("v1.1.0", commit.repo.commit({"skills/a": None, "README.md": "Moved.\n"}))
    skills.lock(source("a", "^1"))
    assert skills.versions == {"a": "v1.0.0"}


def test_a_commit_and_a_range_agree_when_the_tag_is_that_commit(skills, release):
    commit = release("c", "v1.0.0")
    release("c", "v1.1.0")
    release("a", "v1.0.0", source("c", "^1"))
    skills.lock(source("a", "^1"), source("c", commit.id))
    assert skills.versions == {"a": "v1.0.0", "c": "v1.0.0"}


def test_a_conflict_shows_both_chains(skills, release):
    release("c", "v1.0.0")
    release("c", "v2.0.0")
    release("a", "v1.0.0", source("c", "^1"))
    release("b", "v1.0.0", source("c", "^2"))
    skills.list(source("a", "^1"), source("b", "^1"))
    [problem] = skills.errors()
    assert problem["code"] == "conflict"
    assert sorted(detail.partition(" (")[0] for detail in problem["details"]) == [
        "acme/a/skills/a@v1.0.0 -> acme/c/skills/c@^1",
        "acme/b/skills/b@v1.0.0 -> acme/c/skills/c@^2",
    ]
    assert not (skills.project.root / "sendlock.lock").exists()


def test_a_range_that_nothing_fits_names_the_newest_tags(skills, release):
    release("a", "v1.0.0")
    release("a", "v1.1.0")
    skills.list(source("a", "^2"))
    [problem] = skills.errors()
    assert (problem["code"], problem["line"], problem["hint"]) == ("no-version", 2, "the newest are v1.1.0, v1.0.0")


def test_a_cycle_is_shown_as_its_path(skills, release):
    release("a", "v1.0.0", source("b", "^1"))
    release("b", "v1.0.0", source("a", "^1"))
    skills.list(source("a", "^1"))
    [problem] = skills.errors()
    assert problem["message"] == "circular dependency detected: acme/a/skills/a -> acme/b/skills/b -> acme/a/skills/a"


def test_a_dependency_needs_an_owner_that_the_manifest_names_or_allows(skills, release, forge):
    release("b", "v1.0.0", owner="other")
    release("a", "v1.0.0", source("b", "^1", owner="other"))
    skills.list(source("a", "^1"))
    [problem] = skills.errors()
    assert problem["message"].endswith("is from an owner that the manifest neither names nor allows")
    assert "`allow:`" in problem["hint"]
    assert not [request for request in forge.requests if "/other/" in request.path]

    skills.lock(source("a", "^1"), allow=["other"])
    assert skills.versions == {"a": "v1.0.0", "b": "v1.0.0"}
    skills.list(source("a", "^1"))
    for command in (["lock"], ["lock", "--check"], ["fetch"], ["verify"]):
        assert problem["code"] in {found["code"] for found in skills.errors(*command)}
