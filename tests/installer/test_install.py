import subprocess
import sys

import pytest

import resolver
from tests.installer.helpers import REVIEW, as_tree, manifest, names, problems, put, refused, tree, under
from tests.support import Executable, Symlink, codes, config, harness, skill

SOURCE = "acme/kit/skills/review@main"


def test_installs_to_both_default_folders_and_says_so(project, kit):
    manifest(project, SOURCE, "acme/kit/skills/deploy")
    assert project.run("install").stdout.splitlines() == [
        "installed .agents/skills: deploy, review",
        "installed .claude/skills: deploy, review",
        "Locked and installed: 2 skills.",
    ]
    assert tree(project.root / ".agents/skills/review") == as_tree(REVIEW)
    assert tree(project.root / ".claude/skills/review") == as_tree(REVIEW)
    assert names(project.root / ".claude") == ["skills"]


@pytest.mark.parametrize(
    ("target", "in_project", "in_home", "variable", "moved"),
    [
        ("claude", ".claude", ".claude", "CLAUDE_CONFIG_DIR", "."),
        ("opencode", ".opencode", ".config/opencode", "XDG_CONFIG_HOME", "opencode"),
        ("vibe", ".vibe", ".vibe", "VIBE_HOME", "."),
        ("fuseraft", ".fuseraft", ".fuseraft", None, None),
        ("codex", ".agents", ".agents", None, None),
        ("gemini", ".gemini", ".gemini", "GEMINI_CLI_HOME", ".gemini"),
        ("copilot", ".github", ".copilot", "COPILOT_HOME", "."),
        ("cursor", ".cursor", ".cursor", None, None),
    ],
)
def test_each_target_gets_a_folder_that_it_reads(project, target, in_project, in_home, variable, moved):
    put(project, under("mine", REVIEW))
    manifest(project, "./mine")
    project.run("install", "--target", target)
    assert names(project.root) == sorted([in_project, ".git", "mine", "sendlock.yaml"])
    assert tree(project.root / in_project) == as_tree(under("skills/review", REVIEW))
    assert [one["status"] for one in project.run("skills", "list", "-t", target, "--json").json["skills"]] == ["loaded"]
    project.run("install", "--target", target, "--user")
    assert tree(project.home) == as_tree(under(f"{in_home}/skills/review", REVIEW))
    if variable:
        project.run("install", "--target", target, "--user", env={variable: str(project.folder / "é x")})
        assert tree(project.folder / "é x" / moved) == as_tree(under("skills/review", REVIEW))


def test_a_frozen_install_in_a_fresh_clone_gives_the_locked_commit(project, kit):
    manifest(project, SOURCE)
    project.run("lock")
    kit.commit({"skills/review/SKILL.md": skill("review", "Newer.\n")})
    clone = project.clone()
    clone.run("install", "--frozen")
    assert tree(clone.root / ".claude/skills/review") == as_tree(REVIEW)
    assert clone.read("../sendlock.lock") == project.read("../sendlock.lock")


def test_a_frozen_install_fails_on_a_stale_lock(project, kit):
    manifest(project, SOURCE)
    project.run("lock")
    manifest(project, SOURCE, "acme/kit/skills/deploy@main")
    for command in (["lock", "--check"], ["install", "--frozen"]):
        (problem,) = refused(project, *command)
        assert problem["code"] == "stale-lock"
        assert "deploy" in problem["message"]
    manifest(project)
    assert [problem["code"] for problem in refused(project, "install", "--frozen")] == ["stale-lock"]


@pytest.mark.parametrize("source", [SOURCE, "acme/kit/skills/*", "acme/kit/skills/review@^1"])
def test_a_repeat_makes_no_request_and_rewrites_nothing(project, forge, kit, source):
    def times():
        return {path: path.stat().st_ctime_ns for path in project.root.rglob("*")}

    kit.tag("v1.0.0")
    manifest(project, source)
    project.run("install")
    forge.clear_traffic()
    before = times()
    assert project.run("install").stdout.startswith("Up to date")
    assert times() == before
    put(project, {".claude": None, ".agents": None})
    project.run("install")
    assert tree(project.root / ".claude/skills/review") == as_tree(REVIEW)
    assert forge.requests == []


def test_a_repeat_imports_nothing_slow(project, kit):
    manifest(project, SOURCE)
    project.run("install")
    put(project, {".claude": None})
    script = "import sys, resolver.cli; resolver.cli.main(['install']); print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", script], cwd=project.root, env=project.environ(), capture_output=True)
    loaded = set(done.stdout.decode().split())
    assert "resolver.installer.plan" in loaded
    assert not loaded & {"httpx", "networkx", "diskcache", "dulwich", "rich", "resolvelib"}


def test_committed_skills_serve_in_place_of_the_network(project, forge, kit):
    manifest(project, SOURCE, subagents=["acme/kit/agents/diff-reviewer.md"], targets=["opencode"])
    project.run("install")
    clone, damaged = project.clone(), project.clone()
    clone.run("install", "--frozen", "--offline", "--target", "claude")
    assert tree(clone.root / ".claude/skills/review") == as_tree(REVIEW)
    put(damaged, {".opencode/skills/review/.settings": "loud\n"})
    assert set(codes(damaged.run("install", "--frozen", "--offline", "--target", "claude", "--json", expect=1))) == {
        "not-cached"
    }


def test_an_update_keeps_modes_and_drops_old_files(project, kit):
    manifest(project, SOURCE)
    project.run("install")
    put(project, {".claude/skills/review/scripts/__pycache__/tool.cpython-311.pyc": b"\0"})
    changes = {"scripts": None, "bin/run.sh": Executable("#!/bin/sh\n"), ".settings": Executable("quiet\n")}
    kit.commit(under("skills/review", changes))
    project.run("lock", "--update")
    project.run("install")
    expected = {path: content for path, content in (REVIEW | changes).items() if not path.startswith("scripts")}
    assert tree(project.root / ".claude/skills/review") == as_tree(expected)
    assert "scripts" not in names(project.root / ".claude/skills/review")


def test_a_link_upstream_is_refused_and_never_followed(project, kit):
    put(project, {"~/marker": "MARKER BYTES"})
    kit.commit({"skills/review/notes.md": Symlink(str(project.home / "marker"))})
    manifest(project, SOURCE)
    (problem,) = refused(project, "install")
    assert "notes.md" in problem["message"]
    assert not any(b"MARKER BYTES" in data for data, _ in tree(project.store).values())


def test_overrides_replace_add_and_remove(project, forge, kit):
    remote = forge.file("https://example.com/rules.md", "Rules.\n")
    put(project, {"team/go.sh": "echo ours\n"})
    manifest(project, {SOURCE: {"scripts/go.sh": "team/go.sh", "rules.md": remote, "logo.png": None}})
    project.run("install")
    expected = REVIEW | {"scripts/go.sh": Executable("echo ours\n"), "rules.md": "Rules.\n"}
    del expected["logo.png"]
    assert tree(project.root / ".claude/skills/review") == as_tree(expected)
    project.run("verify")


def test_folders_take_the_declared_name_and_dependencies_come_along(project, kit):
    kit.commit({"a/SKILL.md": skill("alpha", dependencies=["../b"]), "b/SKILL.md": skill("beta")})
    put(project, {"renamed.md": skill("ship")})
    manifest(project, "acme/kit/a", {"acme/kit/skills/deploy": {"SKILL.md": "renamed.md"}})
    project.run("install")
    assert names(project.root / ".claude/skills") == ["alpha", "beta", "ship"]
    assert problems(project, "verify", expect=0) == []


def test_two_sources_with_one_name_are_an_error_naming_both(project, kit):
    kit.commit({"one/SKILL.md": skill("charts"), "two/SKILL.md": skill("charts")})
    manifest(project, "acme/kit/one", "acme/kit/two")
    (problem,) = refused(project, "install")
    assert "acme/kit/one" in problem["message"]
    assert "acme/kit/two" in problem["message"]


def test_a_dry_run_reports_the_same_steps_and_writes_nothing(project, kit):
    manifest(project, SOURCE)
    before = project.snapshot()
    with project.activated():
        rehearsal = resolver.install(resolver.Project.find(), dry_run=True)
        assert project.snapshot() == before
        assert resolver.install(resolver.Project.find()).steps == rehearsal.steps != ()


def test_a_dropped_target_is_emptied_and_a_flagged_one_kept_in_step(project, kit):
    manifest(project, SOURCE, targets=["claude", "vibe"])
    project.run("install")
    project.run("install", "--target", "cursor")
    manifest(project, "acme/kit/skills/deploy", targets=["claude"])
    project.run("install")
    assert list((project.root / ".vibe/skills").iterdir()) == []
    assert names(project.root / ".cursor/skills") == names(project.root / ".claude/skills") == ["deploy"]
    project.run("install", "--remove", "--target", "cursor")
    project.run("install")
    assert names(project.root / ".cursor/skills") == []


def test_an_agents_skills_are_installed_as_composed(project, kit):
    base = kit.commit(
        {
            "harness/base.yaml": harness(agent="a.md", role="dev", skills=["skills/review", "skills/deploy"]),
            "a.md": "Work.\n",
        }
    ).pin("harness/base.yaml")
    child = {
        "harness/dev.yaml": harness(base=base, skills=["own/ship"]),
        "own/ship/SKILL.md": skill("deploy", "Own.\n"),
    }
    project.write({"config.yaml": config(), **child})
    put(project, {"mine/SKILL.md": skill("mine")})
    manifest(project, "./mine", targets=["claude"])
    project.run("install")
    before = tree(project.dir)
    project.run("install", "--agent", "dev")
    project.run("install")
    own = {"deploy/SKILL.md": skill("deploy", "Own.\n"), "mine/SKILL.md": skill("mine")}
    assert tree(project.root / ".claude/skills") == as_tree(under("review", REVIEW) | own)
    assert tree(project.dir) == before
    assert set(codes(project.run("install", "--agent", "dev", "--frozen", "--json", expect=1))) == {"stale-lock"}
    assert set(codes(project.run("install", "--agent", "deb", "--json", expect=1))) == {"unknown-agent"}
    project.run("install", "--agent", "dev", "--remove")
    assert names(project.root / ".claude/skills") == ["mine"]


def test_bad_usage_is_explained(project):
    assert (
        set(codes(project.run("install", "--json", expect=1)))
        == set(codes(project.run("install", "--user", "--json", expect=1)))
        == {"no-project"}
    )
    manifest(project, targets=["cluade"])
    (problem,) = refused(project, "install")
    assert (problem["line"], problem["hint"]) == (2, 'did you mean "claude"?')
    for flags in (["--target", "emacs"], ["--exclusive"], ["--forge", "github"]):
        assert set(codes(project.run("install", *flags, "--json", expect=2))) == {"usage"}


def test_an_agents_platform_skills_need_the_platform(project):
    dev = harness(agent="a.md", role="dev", forge={"gitlab": {"skills": ["lab"]}, "github": {"skills": ["hub"]}})
    project.write({"config.yaml": config(), "a.md": "Work.\n", "harness/dev.yaml": dev})
    project.write({f"{name}/SKILL.md": skill(name) for name in ("lab", "hub")})
    assert set(codes(project.run("install", "--agent", "dev", "--json", expect=0))) == {"no-platform"}
    project.run("install", "--agent", "dev", "--forge", "gitlab")
    assert names(project.root / ".claude/skills") == ["lab"]
