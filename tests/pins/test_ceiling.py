"""`update` takes a stock agent no further than the release of fullsend that the workflow runs."""

import pytest

from tests.support import codes, config
from tests.support.workflows import WORKFLOW, action, publish_release, reusable

from .helpers import as_listed

REVIEW = "harness/review.yaml"


@pytest.fixture
def releases(forge):
    return {tag: publish_release(forge, tag) for tag in ("v0.34.0", "v0.35.0", "v0.36.0")}


def pin_at(project, commit, workflow):
    project.write({"config.yaml": config({"review": commit.pin(REVIEW)}), **workflow})


def updated_to(project, releases, *args):
    project.run("update", *args)
    return [tag for tag, (_, agents) in releases.items() if agents.id in project.read("config.yaml")]


def test_each_way_to_name_a_release(project, releases):
    runner = releases["v0.35.0"][0]
    runner.repo.tag("v0", runner)
    local_copy = "jobs:\n  a:\n    uses: ./.github/workflows/reusable-dispatch.yml\n"
    workflows = [
        reusable("v0.35.0"),
        reusable("v0"),
        reusable(runner.id),
        reusable(f"{runner.id} # v0.36.0"),
        reusable(f"{'a' * 40} # tag=v0.35.0"),
        reusable("v0.36.0", fullsend_version="0.35.0"),
        reusable("v0.35.0", fullsend_version='""'),
        {WORKFLOW: "\ufeff" + reusable(f"{'a' * 40} # v0.35.0")[WORKFLOW].replace("\n", "\r\n")},
        reusable("main") | {"../.github/workflows/other.yml": reusable("v0.35.0")[WORKFLOW]},
        action("version: v0.35.0, fullsend-dir: .fullsend"),
        {WORKFLOW: local_copy, "vendor-manifest.yaml": "cli_version: 0.35.0\n"},
        {"../.gitlab/ci/fullsend-agent.yml": 'job:\n  script:\n    - |\n      FULLSEND_VERSION="v0.35.0"\n'},
    ]
    for workflow in workflows:
        pin_at(copy := project.sibling(), releases["v0.34.0"][1], workflow)
        assert updated_to(copy, releases) == ["v0.35.0"], workflow


@pytest.mark.parametrize(
    "workflow",
    [{}, reusable("v0.34.0", fullsend_version="latest"), action("version: v0.34.0, fullsend-dir: elsewhere")],
)
def test_nothing_holds_it_back(project, releases, workflow):
    pin_at(project, releases["v0.34.0"][1], workflow)
    assert updated_to(project, releases) == ["v0.36.0"]


def test_outdated_says_why_a_pin_is_held(project, releases):
    pin_at(project, releases["v0.35.0"][1], reusable("v0.35.0"))
    result = project.run("outdated", "--json")
    (pin,), (note,) = result.json["pins"], result.json["problems"]
    assert (pin["status"], pin["newest"]) == ("held", "v0.36.0")
    assert (note["code"], note["file"], note["line"]) == ("held-by-runner", ".github/workflows/fullsend.yaml", 4)
    assert updated_to(project, releases) == ["v0.35.0"]
    assert updated_to(project, releases, "--to", "v0.36.0") == ["v0.36.0"]
    assert codes(project.run("outdated", "--json")) == ["ahead-of-runner"]


def test_a_pin_between_releases_stops_at_the_runner_s(project, forge):
    agents = publish_release(forge, "v0.34.0")[1].repo
    between = agents.commit({"notes.md": "One.\n"})
    released = publish_release(forge, "v0.35.0")[1]
    beyond = agents.commit({"notes.md": "Two.\n"})
    agents.commit({"notes.md": "Three.\n"})
    for start, end in (between, released), (beyond, beyond):
        pin_at(project, start, reusable("v0.35.0"))
        assert codes(project.run("update", "--json")) == ["held-by-runner"]
        assert end.id in project.read("config.yaml")


@pytest.mark.parametrize("ref", ["no-such-branch", "${{ vars.VERSION }}"])
def test_a_release_that_cannot_be_told_moves_nothing(project, releases, ref):
    pin_at(project, releases["v0.34.0"][1], reusable("v0", fullsend_version=ref))
    assert codes(project.run("update", "--json", expect=1)) == ["unknown-release"]
    assert project.run("outdated", "--json", expect=as_listed).json["pins"][0]["status"] == "unchecked"
    assert updated_to(project, releases, "--to", "v0.35.0") == ["v0.35.0"]


def test_other_repositories_are_not_held(project, forge, kit):
    old = kit.commit({REVIEW: "role: review\nagent: a.md\n", "a.md": "One.\n"})
    new = kit.commit({"a.md": "Two.\n"})
    pin_at(project, old, reusable("v0"))
    project.run("update")
    assert new.id in project.read("config.yaml")
    assert not [request for request in forge.requests if "fullsend-ai" in request.path]


@pytest.mark.parametrize("start", ["v0.34.0", "v0.35.0"])
def test_agent_update_stops_at_the_runner_s_release(project, releases, start):
    pin_at(project, releases[start][1], reusable("v0.35.0"))
    assert "held-by-runner" in codes(project.run("agent", "update", "review", "--json"))
    assert releases["v0.35.0"][1].id in project.read("config.yaml")
    project.run("agent", "update", "review", newest := releases["v0.36.0"][1].id)
    assert newest in project.read("config.yaml")


@pytest.mark.parametrize("command", [["update"], ["agent", "update", "review"]])
def test_a_branch_that_no_lock_records_stops_at_the_runner_s_release(project, forge, command):
    old, released, _ = (publish_release(forge, f"v0.3{n}.0", model=f"m{n}")[1] for n in (4, 5, 6))
    project.write({"config.yaml": config({"review": old.pin(REVIEW, "main")}), **reusable("v0.35.0")})
    project.run(*command)
    assert released.pin(REVIEW) in project.read("config.yaml")
