"""`skills new` and `lint PATH`, for authors who have no manifest."""

import pytest
import yaml

import sendlock
from tests.support import Project, Symlink, codes, skill


@pytest.fixture
def author(tmp_path, forge):
    project = Project(tmp_path, forge)
    project.write({".": None, "../.git/HEAD": ""})
    return project


def write(project, files):
    project.write({f"../{path}": content for path, content in files.items()})


def findings(project, *args, expect):
    problems = project.run("lint", "--json", *args, expect=expect).json["problems"]
    return [(problem["code"], problem["file"], problem["line"]) for problem in problems]


def test_the_printed_steps_lint_and_install_a_new_skill(author):
    said = author.run("skills", "new", "tide-tables").stdout
    lint, add = (command.split()[1:] for command in said.split("`")[1::2])
    assert author.run(*lint, "--strict").stdout == "Checked 1 skill: 0 errors, 0 warnings.\n"
    assert sorted(author.snapshot()) == [".git/HEAD", "skills/tide-tables/SKILL.md"]
    author.run(*add)
    assert author.read("../.claude/skills/tide-tables/SKILL.md") == author.read("../skills/tide-tables/SKILL.md")


@pytest.mark.parametrize("name", ["潮汐表", "приливы-2", "marées", "ज्वार"])
def test_a_name_may_be_in_any_script(author, name):
    author.run("skills", "new", name)
    author.run("skills", "add", f"./skills/{name}")
    assert f"name: {name}\n" in author.read(f"../.claude/skills/{name}/SKILL.md")


def test_the_hint_for_a_name_keeps_its_script(author):
    assert "name it таблица-приливов\n" in author.run("skills", "new", "Таблица приливов", expect=1).stderr


@pytest.mark.parametrize(("name", "description"), [("null", "Ship it: #1, 'now'"), ("2048", "--- 地图"), ("on", "yes")])
def test_frontmatter_holds_the_text_as_given(author, name, description):
    with author.activated():
        made = sendlock.skills_new(sendlock.Project.find(), f"drafts/{name}/", description=description)
    assert made.folder == str(author.root / "drafts" / name)
    front = next(yaml.safe_load_all(author.read(f"../drafts/{name}/SKILL.md").partition("\n---\n")[0]))
    assert front == {"name": name, "description": description}


@pytest.mark.parametrize(
    ("args", "code", "status"),
    [
        (["Tide Tables"], "invalid-skill-name", 1),
        (["地\u202e图"], "invalid-skill-name", 1),
        ([".."], "invalid-skill-name", 1),
        (["maps"], "files-exist", 1),
        (["skills/maps/SKILL.md/inner"], "disk", 1),
        (["tides", "--description", "x" * 1025], "usage", 2),
        (["tides", "--dry-run"], None, 0),
    ],
)
def test_new_changes_nothing_when_it_refuses(author, args, code, status):
    write(author, {"skills/maps/SKILL.md": skill("maps")})
    before = author.snapshot()
    assert codes(author.run("skills", "new", *args, "--json", expect=status)) == [code] * bool(code)
    assert author.snapshot() == before


def test_lint_finds_every_fault_below_a_folder(author):
    write(
        author,
        {
            "docs/api.md": "Shared.\n",
            "skills/good/SKILL.md": skill("good", dependencies=["../hidden", "acme/kit/skills/x@^1"]),
            "skills/good/docs": Symlink("../../docs"),
            "skills/good/agents/notes.md": "No subagent.\n",
            "skills/hidden/SKILL.md": skill("hidden"),
            "skills/hidden/notes.md": "One.\nTwo\u202e.\n",
            "skills/loop/SKILL.md": skill("loop"),
            "skills/loop/self": Symlink("self"),
            "skills/twin/SKILL.md": "---\nname: good\ndescription: Again.\ndependencies: [../gone]\n---\n",
            "plugins/sea/agents/README.md": "No subagent.\n",
            "plugins/sea/agents/pilot.md": "---\nname: pilot\n---\n",
            "node_modules/other/SKILL.md": "Not ours.\n",
        },
    )
    assert findings(author, ".", expect=1) == [
        ("incomplete-frontmatter", "plugins/sea/agents/pilot.md", 1),
        ("skill-name", "skills/twin/SKILL.md", 2),
        ("hidden-unicode", "skills/hidden/notes.md", 2),
        ("not-found", "skills/loop", 0),
        ("duplicate-skill", "skills/twin/SKILL.md", 2),
        ("not-found", "skills/twin/SKILL.md", 4),
    ]
    assert (
        "::error file=skills/hidden/notes.md,line=2" in author.run("lint", "skills", "--format=github", expect=1).stdout
    )
    assert author.forge.requests == []


def test_a_root_skill_need_not_be_named_as_its_clone_is(author):
    write(author, {"SKILL.md": skill("maps")})
    for path in (".", "SKILL.md", author.root):
        assert findings(author, path, "--strict", expect=0) == []


def test_a_path_with_nothing_to_check_fails(author):
    write(author, {"docs/notes.txt": ""})
    assert codes(author.run("lint", "docs", "./gone", "--json", expect=1)) == ["no-skill-file", "not-found"]


def test_a_path_leaves_the_manifest_unread_and_a_name_does_not(author):
    write(author, {"sendlock.yaml": "skills: [\n", "maps/SKILL.md": skill("maps")})
    assert findings(author, "./maps", expect=0) == []
    assert [code for code, *_ in findings(author, "maps", expect=1)] == ["invalid-yaml"]
