"""`skills add` of a whole repository, by name, and in the spellings of READMEs."""

import shlex

import pytest
import yaml

from tests.installer.helpers import REVIEWER, manifest, names, problems, put, refused
from tests.support import skill


def skills(**folders):
    return {f"{path}/SKILL.md": skill(name) for name, path in folders.items()}


def installed(project):
    return names(project.root / ".claude/skills")


def listed(project, key="skills"):
    return yaml.safe_load(project.read("../sendlock.yaml"))[key]


def text(project, name):
    return project.read(f"../.claude/skills/{name}/SKILL.md")


def add(project, *words):
    return project.run("skills", "add", *words)


def assert_sound(project):
    before = project.snapshot()
    for command in ("verify", "lock --check", "install --frozen", "install --offline"):
        project.run(*command.split())
    assert project.snapshot() == before


@pytest.fixture
def atlas(forge):
    atlas = forge.repo("wren/atlas")
    atlas.commit(skills(maps="plugins/land/skills/charts", tides="plugins/sea/skills/tides", fake="tests/skills/fake"))
    return atlas


def test_a_repository_is_one_entry_that_an_update_keeps_current(project, atlas):
    (note,) = problems(project, "skills", "add", "wren/atlas", expect=0)
    assert (note["code"], note["details"]) == ("not-added", ["fixtures and templates: tests/skills/fake"])
    assert (listed(project), installed(project)) == (["wren/atlas/**"], ["maps", "tides"])
    atlas.commit(skills(maps="skills/maps", winds="skills/winds") | {"plugins/land/skills/charts/SKILL.md": None})
    assert_sound(project)
    project.run("update")
    assert installed(project) == ["maps", "tides"]
    project.run("install")
    assert installed(project) == ["maps", "tides", "winds"]
    assert_sound(project)


def test_a_fetched_store_installs_a_repository_offline(project, atlas):
    add(project, "wren/atlas")
    clone = project.clone()
    put(clone, {".claude": None, ".agents": None})
    clone.run("fetch")
    clone.run("install", "--offline")
    assert installed(clone) == ["maps", "tides"]


def test_a_bundle_proves_what_a_repository_publishes(project, atlas):
    listing = '{"plugins": [{"source": "./plugins/land"}, {"source": "./plugins/sea"}]}'
    commit = atlas.commit({".claude-plugin/marketplace.json": listing})
    add(project, f"wren/atlas@{commit.id}", "--exclude", "tides")
    project.run("bundle", bundle := project.home / "skills.tar")
    project.clone().run("lock", "--check", "--offline", "--cache-from", bundle)


@pytest.mark.parametrize(
    "line",
    [
        "wren/atlas --skill maps",
        "wren/atlas -s Maps -y",
        "wren/atlas --skill charts",
        "wren/atlas@maps",
        "github:wren/atlas#@maps",
        "ssh://git@github.com/wren/atlas.git --skill maps",
        "https://github.com/wren/atlas#readme --skill maps -a claude-code",
        "wren/atlas/plugins/land --skill maps",
    ],
)
def test_a_skill_is_found_by_name(project, atlas, line):
    add(project, *line.split())
    assert (listed(project), installed(project)) == (["wren/atlas/plugins/land/skills/charts"], ["maps"])


@pytest.mark.parametrize(
    ("source", "ref"),
    [
        ("wren/atlas@tides", "tides"),
        ("wren/atlas#fix/coast", "fix/coast"),
        ("wren/atlas#fix%2Fcoast@tides", "fix/coast"),
        ("https://github.com/wren/atlas/tree/fix/coast/plugins/sea/skills/tides", "fix/coast"),
        ("https://github.com/wren/atlas/blob/fix/coast/plugins/sea/skills/tides/SKILL.md", "fix/coast"),
        ("https://github.com/wren/atlas/tree/sea@1.0.0/plugins/sea", "sea@1.0.0"),
        ("https://github.com/wren/atlas/tree/@wren/sea@1.0.0/plugins/sea", "@wren/sea@1.0.0"),
        ("wren/atlas@sea@1.0.0", "sea@1.0.0"),
    ],
)
def test_a_ref_is_told_from_a_path_and_from_a_name(project, atlas, source, ref):
    atlas.commit({"plugins/sea/skills/tides/SKILL.md": skill("tides", "On the ref.\n")}, branch=ref)
    add(project, source)
    assert text(project, "tides").endswith("On the ref.\n")
    assert_sound(project)


@pytest.mark.parametrize(
    ("line", "code"),
    [
        ("wren/atlas --skill mpas", "unknown-skill"),
        ("wren/atlas --exclude mpas", "unknown-skill"),
        ("wren/atlas@mpas", "unknown-ref"),
        ("wren/atlas#mian", "unknown-ref"),
        ("https://github.com/wren/atlas#v1.2.4", "unknown-ref"),
        ("wren/atlas --as one", "usage"),
        ("wren/atlas@maps --as ../up", "invalid-name"),
        ("wren/atlas@maps --exclude tides", "usage"),
        ("wren/atlas/tests --subagent", "not-found"),
        ("wren/atlas --exclude maps tides", "not-found"),
    ],
)
def test_what_cannot_be_met_changes_nothing(project, atlas, line, code):
    found = refused(project, "skills", "add", *line.split(), expect=2 if code == "usage" else 1)
    assert [problem["code"] for problem in found] == [code]


def test_a_member_that_cannot_be_installed_can_be_left_out(project, atlas):
    atlas.commit({"plugins/land/skills/charts/nul.txt": ""})
    (note,) = (each for each in problems(project, "skills", "add", "wren/atlas") if each["severity"] == "note")
    project.run(*shlex.split(note["hint"].split("`")[1])[1:])
    assert installed(project) == ["tides"]


def test_another_forge_and_a_clone_work_alike(project, forge):
    files = skills(maps="skills/land/maps", tides="skills/tides", dev=".claude/skills/dev")
    forge.repo("team/sub/kit", "gitlab.com").commit(files)
    put(project, {f"clones/skills/{path}": content for path, content in files.items()})
    for source, entry in {
        "gitlab:team/sub/kit": "https://gitlab.com/team/sub/kit/**",
        "./clones/skills": "./clones/skills/**",
    }.items():
        add(project, source)
        assert (listed(project), installed(project)) == ([entry], ["maps", "tides"])
        project.run("skills", "remove", source)
        add(project, source, "--skill", "dev")
        assert installed(project) == ["dev"]
        project.run("skills", "remove", "dev")


def test_a_repository_of_subagents(project, forge):
    forge.repo("wren/crew").commit({"agents/diff-reviewer.md": REVIEWER, "agents/README.md": "# Agents\n"})
    for words, entry in (["wren/crew"], "wren/crew/**"), (["wren/crew/agents/*", "--subagent"], "wren/crew/agents/*"):
        add(project, *words)
        assert (listed(project, "subagents"), names(project.root / ".claude/agents")) == ([entry], ["diff-reviewer.md"])
        project.run("skills", "remove", entry)


def test_a_source_is_read_without_changing_anything(project, atlas):
    before = project.snapshot()
    offered = project.run("skills", "add", "wren/atlas", "--list", "--json").json["skills"]
    assert [(one["name"], bool(one["omission"])) for one in offered] == [
        ("maps", False),
        ("tides", False),
        ("fake", True),
    ]
    for words in ["wren/atlas@maps"], ["wren/atlas", "--skill", "maps"], [offered[0]["source"]]:
        assert project.run("skills", "show", *words, "--json").json["text"] == skill("maps")
    assert refused(project, "skills", "show", "wren/atlas")[0]["code"] == "ambiguous-name"
    assert project.snapshot() == before


def test_names_may_be_in_any_script(project, forge):
    forge.repo("wren/atlas").commit(skills(地图="skills/地图", नक्शा="skills/नक्शा", карта="skills/карта"))
    add(project, "wren/atlas")
    project.run("skills", "remove", "карта".upper())
    assert installed(project) == ["नक्शा", "地图"]
    assert_sound(project)


@pytest.mark.parametrize("version", ["", "@main"])
def test_a_new_skill_comes_from_the_present_and_moves_no_other(project, atlas, version):
    add(project, f"wren/atlas{version}")
    atlas.commit(skills(winds="skills/winds") | {"plugins/sea/skills/tides/SKILL.md": skill("tides", "Later.\n")})
    add(project, f"wren/atlas{version}", "--skill", "winds")
    project.run("lock")
    assert (installed(project), text(project, "tides")) == (["maps", "tides", "winds"], skill("tides"))
    assert_sound(project)
    project.run("update")
    project.run("install")
    assert text(project, "tides").endswith("Later.\n")


@pytest.mark.parametrize("version", ["", "@^1", "@v1.0.0"])
def test_an_update_follows_a_skill_that_moved(project, atlas, version):
    atlas.tag("v1.0.0")
    add(project, f"wren/atlas{version}", "--skill", "maps")
    moved = {"plugins/land/skills/charts/SKILL.md": None, "skills/maps/SKILL.md": skill("maps", "Moved.\n")}
    atlas.tag("v1.1.0", atlas.commit(moved | skills(maps="tests/maps")))
    project.run("update")
    assert listed(project) == [f"wren/atlas/skills/maps{version.replace('1.0.0', '1.1.0')}"]
    project.run("install")
    assert text(project, "maps").endswith("Moved.\n")


@pytest.fixture
def heron(forge):
    heron = forge.repo("heron/kit")
    heron.commit(skills(winds="skills/winds") | {"skills/maps/SKILL.md": skill("maps", "Heron's.\n")})
    return heron


def test_two_packs_that_share_a_name_are_used_together(project, atlas, heron):
    add(project, "wren/atlas")
    (clash,) = problems(project, "skills", "add", "heron/kit", expect=0)
    assert listed(project) == ["wren/atlas/**", {"source": "heron/kit/**", "exclude": ["maps"]}]
    assert (installed(project), text(project, "maps")) == (["maps", "tides", "winds"], skill("maps"))
    project.run(*shlex.split(clash["hint"].split("`")[1])[1:])
    assert text(project, "heron-maps") == skill("maps", "Heron's.\n").replace("name: maps", "name: heron-maps")
    assert_sound(project)
    put(project, {".claude/skills/heron-maps/SKILL.md": skill("heron-maps", "Edited.\n")})
    assert [problem["code"] for problem in refused(project, "verify")] == ["installed-differs"]


def test_members_are_removed_one_by_one(project, atlas):
    add(project, "wren/atlas")
    add(project, "wren/atlas@tides")
    project.run("skills", "remove", "tides")
    assert (listed(project), installed(project)) == ([{"source": "wren/atlas/**", "exclude": ["tides"]}], ["maps"])
    project.run("skills", "remove", "maps")
    assert (listed(project), installed(project)) == (None, [])


def test_a_local_pattern_goes_with_its_last_member(project):
    put(project, skills(maps="kit/maps", tides="kit/tides"))
    manifest(project, "./kit/*", renamed := {"source": "./kit/maps", "as": "charts"})
    project.run("skills", "remove", "tides")
    assert (listed(project), installed(project)) == ([renamed], ["charts"])


def test_renaming_keeps_the_overrides(project, heron):
    put(project, {"notes.md": "Ours.\n"})
    manifest(project, {"heron/kit/skills/maps": {"notes.md": "notes.md"}})
    add(project, "heron/kit@maps", "--as", "charts")
    assert project.read("../.claude/skills/charts/notes.md") == "Ours.\n"
    assert_sound(project)


UPSTREAM_CLASHES = {
    "a new member": ("heron/kit", skills(tides="skills/tides")),
    "a new name": ("heron/kit@winds", skills(tides="skills/winds")),
    "a new dependency": (
        "heron/kit@winds",
        skills(tides="skills/tides") | {"skills/winds/SKILL.md": skill("winds", dependencies=["../tides"])},
    ),
}


@pytest.mark.parametrize(("source", "change"), UPSTREAM_CLASHES.values(), ids=UPSTREAM_CLASHES)
def test_a_clash_from_upstream_blocks_no_other_update(project, atlas, heron, source, change):
    add(project, source, "heron/kit@maps", "wren/atlas@tides")
    atlas.commit({"plugins/sea/skills/tides/SKILL.md": skill("tides", "Wren's, later.\n")})
    heron.commit(change | {"skills/maps/SKILL.md": skill("maps", "Later.\n")})
    (warning,) = problems(project, "update", expect=0)
    assert (warning["code"], warning["severity"]) == ("duplicate-skill", "warning")
    project.run("install")
    assert installed(project) == ["maps", "tides", "winds"]
    assert text(project, "tides").endswith("Wren's, later.\n")
    assert text(project, "maps").endswith("Later.\n")
    assert_sound(project)


@pytest.mark.parametrize(
    ("entry", "code"),
    [
        ({"source": "heron/kit/**", "exlude": ["maps"]}, "unknown-key"),
        ({"source": "heron/kit/**", "as": "one"}, "invalid-skill-entry"),
        ({"source": "heron/kit/skills/maps", "exclude": ["maps"]}, "invalid-skill-entry"),
        ({"source": "heron/kit/skills/maps", "as": "a/b"}, "invalid-name"),
        ({"exclude": ["maps"]}, "invalid-skill-entry"),
    ],
)
def test_a_malformed_entry_is_refused(project, entry, code):
    manifest(project, entry)
    assert [problem["code"] for problem in refused(project, "install")] == [code]


@pytest.mark.parametrize("version", ["", "@^1", "@v1.0.0"])
@pytest.mark.parametrize(
    ("second", "pattern"), [("kit/skills/tides", "kit/skills/*"), ("kit/skills/sea/tides", "kit/skills/**")]
)
def test_an_update_follows_a_folder_that_moved(project, forge, version, second, pattern):
    repo, before = forge.repo("wren/atlas"), skills(maps="skills/maps", tides="skills/tides", winds="skills/winds")
    repo.tag("v1.0.0", repo.commit(before))
    add(project, f"wren/atlas/skills/*{version}", "--exclude", "winds")
    after = skills(maps="kit/skills/maps", tides=second, winds="kit/skills/winds")
    repo.tag("v1.1.0", repo.commit(dict.fromkeys(before) | after))
    project.run("update")
    source = f"wren/atlas/{pattern}{version.replace('1.0.0', '1.1.0')}"
    assert listed(project) == [{"source": source, "exclude": ["winds"]}]
    project.run("install")
    assert installed(project) == ["maps", "tides"]
    assert_sound(project)


@pytest.mark.parametrize(("text", "warns"), [('{"plugins": [],}', True), ("", True), ("\ufeff{ }\r\n", False)])
def test_a_marketplace_that_cannot_be_read_is_named(project, forge, text, warns):
    forge.repo("wren/atlas").commit(skills(maps="skills/maps") | {".claude-plugin/marketplace.json": text})
    found = problems(project, "skills", "add", "wren/atlas", expect=0)
    assert [".claude-plugin/marketplace.json is not" in each["message"] for each in found] == [True] * warns
    assert installed(project) == ["maps"]


def test_a_star_reaches_the_tools_that_the_user_has(project, atlas):
    put(project, {"~/.augment/settings.json": "{}", "~/.cursor/mcp.json": "{}"})
    add(project, "wren/atlas", "-a", "*")
    assert listed(project, "targets") == ["agents", "claude", "augment"]


def test_a_folder_is_not_followed_to_a_pattern_that_lacks_a_member(project, forge):
    repo, before = forge.repo("wren/atlas"), skills(maps="skills/maps", tides="skills/tides")
    repo.commit(before)
    add(project, "wren/atlas/skills/*")
    repo.commit(dict.fromkeys(before) | skills(maps="kit/skills/maps", tides="kit/sea/skills/tides"))
    assert refused(project, "update")


def test_a_mark_that_hides_nothing_is_a_warning_and_covers_for_no_other(project, forge):
    repo, fences = forge.repo("wren/atlas"), "\u200e```mermaid\n" * 6
    repo.commit({"skills/maps/SKILL.md": skill("maps", fences + "\u200e\u200e\n")})
    assert [each["code"] for each in refused(project, "skills", "add", "wren/atlas")] == ["hidden-unicode"]
    repo.commit({"skills/maps/SKILL.md": skill("maps", fences)})
    assert {each["code"] for each in problems(project, "skills", "add", "wren/atlas", expect=0)} == {"hidden-unicode"}
    assert installed(project) == ["maps"]


def test_an_exclusion_that_is_deleted_by_hand_makes_the_lock_stale(project, atlas):
    add(project, "wren/atlas", "--exclude", "tides")
    assert_sound(project)
    manifest(project, "wren/atlas/**")
    for command in ("verify", "install --frozen", "lock --check"):
        assert "stale-lock" in [each["code"] for each in refused(project, *command.split())]
    project.run("install")
    assert (installed(project), "version = 1\n" in project.read("../sendlock.lock")) == (["maps", "tides"], True)
    assert_sound(project)


def test_a_repository_whose_skills_all_have_entries_adds_nothing(project, atlas):
    add(project, "wren/atlas@tides")
    add(project, "wren/atlas@maps", "--as", "charts")
    assert add(project, "wren/atlas").stdout.startswith("kept")
    assert installed(project) == ["charts", "tides"]


def test_options_may_stand_before_the_source(project, atlas):
    add(project, "-a", "claude-code", "wren/atlas@tides")
    add(project, "--skill", "maps", "wren/atlas")
    assert installed(project) == ["maps", "tides"]
    assert [each["code"] for each in refused(project, "skills", "add", "--skill", "maps", expect=2)] == ["usage"]


def test_a_removed_skill_is_not_replaced_by_a_namesake_that_was_left_out(project, forge, atlas):
    heron = forge.repo("heron/kit")
    heron.commit(skills(winds="skills/winds"))
    add(project, "wren/atlas", "heron/kit")
    heron.commit(skills(maps="skills/maps"))
    project.run("update")
    project.run("skills", "remove", "maps")
    assert installed(project) == ["tides", "winds"]
    assert_sound(project)
