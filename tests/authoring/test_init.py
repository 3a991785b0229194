"""`init`, and the commands that point to it."""

import pytest
import yaml

import sendlock
from tests.support import codes
from tests.support.checkout import git
from tests.support.workflows import STOCK, WORKFLOW, action, publish_release, reusable

CONFIG = '# Ours.\nversion: "1"\nroles: [triage, coder]\n'


@pytest.fixture
def released(forge):
    """The agents' commit for v0.35.0, which is not the newest."""
    _, agents = publish_release(forge, "v0.35.0")
    publish_release(forge, "v0.36.0")
    return agents


@pytest.fixture
def stock(project, released):
    project.write({"config.yaml": CONFIG, "../.gitignore": "lib/\nenv/\n", **reusable("v0.35.0")})
    git(project, "init")
    return project


def refused(project, *args):
    before = project.snapshot()
    (problem,) = project.run("init", "--json", *args, expect=1).json["problems"]
    assert project.snapshot() == before
    return problem


def test_a_stock_project_is_pinned_locked_and_vendored(stock, released, forge):
    assert stock.run("init").stdout.splitlines() == [
        "Pinned 3 built-in agents at v0.35.0, as .github/workflows/fullsend.yaml runs:",
        "  triage, code, fix",
        "Locked 3 entries, 10 resources.",
        "Vendored the cache, since the workflow reads only what is committed.",
        "Commit these:",
        "  .fullsend/config.yaml .fullsend/sendlock.lock .fullsend/lock.yaml .fullsend/.fullsend-cache .fullsend-cache",
    ]
    assert stock.read("config.yaml").startswith(CONFIG)
    sources = [entry["source"] for entry in yaml.safe_load(stock.read("config.yaml"))["agents"]]
    assert sources == [released.pin(f"harness/{name}.yaml") for name in ("triage", "code", "fix")]
    before = stock.snapshot()
    forge.close()
    stock.run("verify", "--strict")
    assert stock.run("init").stdout == "Nothing to change: 3 entries, 10 resources.\n"
    assert stock.snapshot() == before


def test_a_dry_run_names_what_a_real_one_writes(stock):
    before = stock.snapshot()
    planned = stock.run("init", "--dry-run", "--json").json
    assert stock.snapshot() == before
    assert stock.run("init", "--json").json == planned | {"dry_run": False}


@pytest.mark.parametrize(
    ("text", "agents"),
    [
        ("version: 1\n", STOCK),
        ("roles: []\n", STOCK),
        ("roles: [fullsend, e2e]\n", ("retro", "prioritize")),
        ("roles: [coder]\nagents: [{name: fix, enabled: false}]\n", ("code",)),
    ],
)
def test_only_agents_that_can_run_are_asked_for(stock, text, agents):
    stock.write({"config.yaml": text})
    assert len(codes(stock.run("verify", "--strict", "--json", expect=1), "error")) == len(agents)
    with stock.activated():
        assert sendlock.init(sendlock.Project.find()).agents == agents
    stock.run("verify", "--strict")


def test_an_entry_keeps_its_settings_and_an_older_pin_stays(stock, released):
    stock.write({"config.yaml": "roles: [review]\nagents:\n  - name: review\n    model: opus\n"})
    stock.run("init")
    stock.write({"config.yaml": stock.read("config.yaml").replace("[review]", "[review, retro]"), **reusable("v0")})
    assert stock.run("init", "--json").json["ref"] == "v0.36.0"
    review, retro = yaml.safe_load(stock.read("config.yaml"))["agents"]
    assert review == {"name": "review", "model": "opus", "source": released.pin("harness/review.yaml")}
    assert released.id not in retro["source"]


def test_a_build_with_no_tag_takes_its_agents_from_main(stock, forge):
    forge.repo("fullsend-ai/fullsend").commit({"VERSION": "next"})
    head = forge.repo("fullsend-ai/agents").commit({"notes.md": "Unreleased.\n"})
    stock.write(reusable("main"))
    stock.run("init")
    assert head.id in stock.read("config.yaml")


def test_a_job_that_can_fetch_is_not_vendored(stock):
    stock.write(action("version: v0.35.0"))
    assert not stock.run("init", "--json").json["is_vendored"]
    assert ".fullsend-cache" not in git(stock, "status", "--porcelain", "--untracked-files=all")


@pytest.mark.parametrize(
    ("files", "code"),
    [
        ({WORKFLOW: None}, "no-workflow"),
        (reusable("v0.35.7"), "unknown-release"),
        (reusable("v0", fullsend_version="${{ vars.VERSION }}"), "unknown-release"),
    ],
)
def test_without_a_known_release_it_takes_to(stock, released, files, code):
    stock.write(files)
    problem = refused(stock)
    assert (problem["code"], "--to" in problem["hint"]) == (code, True)
    stock.run("init", "--to", "v0.35.0")
    assert released.id in stock.read("config.yaml")


def test_a_cache_that_git_ignores_stops_every_step(stock):
    stock.write({"../.gitignore": ".fullsend-cache/\n"})
    assert refused(stock)["code"] == "git-ignores"


def test_a_registry_out_of_reach_stops_every_step(stock, forge):
    publish_release(forge, "v0.37.0", image="registry.example.com/team/box:latest")
    stock.write(reusable("v0.37.0"))
    before = stock.snapshot()
    assert "--no-images" in stock.run("init", expect=1).stderr
    assert stock.snapshot() == before
    stock.run("init", "--no-images")


def test_lock_points_to_it_until_it_has_run(stock):
    for _ in range(2):
        assert "triage, code, fix" in (notes := stock.run("lock").stderr)
        assert "`sendlock init`" in notes
    stock.run("init")
    assert stock.run("lock").stderr == ""


def test_an_unregistered_harness_is_not_passed_over_in_silence(stock):
    stock.write({"harness/code.yaml": "role: coder\nagent: a.md\n"})
    assert codes(stock.run("init", "--json")) == ["shadowed-harness"]


@pytest.mark.parametrize(
    "command", [["init"], ["pin", "review", "--to", "v0.35.0"], ["agent", "set", "code", "--model", "opus"]]
)
def test_an_edit_to_a_managed_config_says_what_repos_yaml_needs(stock, command):
    stock.write({"config.yaml": f"# This file is managed by 'fullsend repos': repos-config-v1\n{CONFIG}"})
    problems = stock.run(*command, "--json").json["problems"]
    (warning,) = (problem for problem in problems if problem["code"] == "managed-config")
    agents = yaml.safe_load(stock.read("config.yaml"))["agents"]
    assert yaml.safe_load("\n".join(warning["details"])) == {"config": {"agents": agents}}


def test_an_empty_directory_gets_a_config(project, released):
    project.write({"config.yaml": None})
    assert project.run("init", "--to", "v0.35.0", "--json").json["agents"] == list(STOCK)
    project.run("verify", "--strict")


def test_a_project_of_skills_alone_is_locked(project, released):
    project.write({".": None, "../sendlock.yaml": "skills: [fullsend-ai/agents/skills/look@v0.35.0]\n"})
    assert project.run("init", "--json").json["written"] == ["sendlock.lock"]
