import pytest

from tests.installer.helpers import REVIEWER, manifest, names, put, refused
from tests.support import codes, skill

SOURCE = "acme/kit/skills/review@main"


def test_add_starts_a_manifest_at_the_root_then_locks_and_installs(project, kit):
    put(project, {"docs/x": ""})
    project.run("skills", "add", SOURCE, "acme/kit/agents/diff-reviewer.md@main", cwd=project.root / "docs")
    expected = f"skills:\n  - {SOURCE}\nsubagents:\n  - acme/kit/agents/diff-reviewer.md@main\n"
    assert project.read("../sendlock.yaml") == expected
    assert names(project.root / ".claude/skills") == ["review"]
    assert names(project.root / ".claude/agents") == ["diff-reviewer.md"]
    project.run("lock", "--check")
    assert project.run("skills", "add", SOURCE).stdout.startswith(f"kept      sendlock.yaml: {SOURCE}\nUp to date")


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    "text", ["\ufeff# Ours\nskills:\n-\n- ./mine   # keep\n\ntargets: [claude]\n", "skills: [./mine]"]
)
def test_remove_undoes_add_byte_for_byte(project, kit, text, newline):
    put(project, {"sendlock.yaml": text.replace("\n", newline), "mine/SKILL.md": skill("mine")})
    project.run("install")
    before = project.snapshot()
    for source, name in ((SOURCE, "review"), (SOURCE, "acme/kit/skills/review"), ("acme/kit/skills/*",) * 2):
        project.run("skills", "add", source)
        assert "review" in names(project.root / ".claude/skills")
        project.run("skills", "remove", name)
        assert project.snapshot() == before


def test_another_version_replaces_the_entry_and_keeps_its_overrides(project, kit):
    kit.tag("v1.0.0")
    put(project, {"sendlock.yaml": f"skills:\n  - {SOURCE}:  # ours\n      logo.png: null\n"})
    project.run("skills", "add", "acme/kit/skills/review@^1")
    assert project.read("../sendlock.yaml") == "skills:\n  - acme/kit/skills/review@^1:  # ours\n      logo.png: null\n"


def test_a_local_skill_is_named_by_its_frontmatter_and_updated_in_place(project):
    put(project, {"my skills/é/SKILL.md": skill("triage"), "two/SKILL.md": skill("triage", "Second.\n")})
    project.run("skills", "add", "é/SKILL.md", cwd=project.root / "my skills")
    assert project.read("../.claude/skills/triage/SKILL.md") == skill("triage")
    report = project.run("skills", "add", project.root / "two", "--json").json
    assert report["edits"] == [{"action": "replaced", "source": "./two", "replaces": "./my skills/é"}]
    assert project.read("../.claude/skills/triage/SKILL.md") == skill("triage", "Second.\n")
    project.run("skills", "remove", "Triage")
    assert names(project.root / ".claude/skills") == []


def test_with_no_project_the_user_has_a_manifest(project, kit):
    put(project, {"helper.md": REVIEWER})
    project.run("skills", "add", "--user", "--target", "vibe", SOURCE, "helper.md")
    own = project.home / ".config/sendlock"
    assert str(project.root / "helper.md") in (own / "sendlock.yaml").read_text()
    assert names(project.root) == [".git", "helper.md"]
    put(project, {"~/.vibe": None})
    project.run("install", cwd=own)
    project.run("verify", cwd=own)
    assert names(own) == [".installed", "sendlock.lock", "sendlock.yaml"]
    assert names(project.home / ".vibe/skills") == ["review"]
    project.run("skills", "remove", "--user", "review")
    assert names(project.home / ".vibe/skills") == []


def test_a_new_target_joins_those_in_use(project, kit):
    project.run("skills", "add", SOURCE)
    project.run("skills", "add", "--target", "vibe", SOURCE)
    assert all(names(project.root / tool / "skills") == ["review"] for tool in (".agents", ".claude", ".vibe"))


@pytest.mark.parametrize(
    ("source", "code"),
    [
        ("acme/kit/skills/absent", "not-found"),
        ("./absent", "not-found"),
        ("./notes", "not-found"),
        ("nonsense", "invalid-source"),
        ("acme/kit/skills/deploy", "clash"),
    ],
)
def test_a_failed_add_leaves_nothing(project, kit, source, code):
    put(project, {".claude/skills/deploy/SKILL.md": "Mine.\n", "notes/todo.txt": ""})
    assert [problem["code"] for problem in refused(project, "skills", "add", SOURCE, source)] == [code]


def test_a_dry_run_leaves_nothing(project, kit):
    for flags in ([], ["--user"]):
        assert "skills: review" in project.run("skills", "add", SOURCE, "--dry-run", *flags).stdout
    assert (names(project.root), names(project.home)) == ([".git"], [])


def test_remove_says_what_to_name_instead(project, kit):
    assert set(codes(project.run("skills", "remove", "review", "--json", expect=1))) == {"no-project"}
    manifest(project, "acme/kit/skills/*")
    project.run("install")
    assert refused(project, "skills", "remove", "reveiw")[0]["hint"] == 'did you mean "review"?'


def test_a_broken_entry_can_be_removed(project):
    manifest(project, "./gone", "acme/absent/skills/lost")
    project.run("skills", "remove", "gone", "lost", "--offline")
    assert project.read("../sendlock.yaml") == "skills:\n"
