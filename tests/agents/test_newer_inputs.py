"""What newer releases of fullsend read is composed and locked, or else refused. Nothing is dropped."""

import hashlib

import pytest
import yaml

from tests.pins.helpers import FILES, FIX, REVIEW
from tests.support import codes, config, harness

OWN = harness(agent="a.md", role="fix", policy="p.yaml", model="sonnet", env={"runner": {"A": "0", "B": "0"}})


@pytest.fixture(autouse=True)
def own_agent(project):
    project.write({FIX: OWN, "a.md": "A.\n", "p.yaml": "version: 1\n"})


def entry(**fields):
    return config() + yaml.safe_dump({"agents": [{"name": "fix", "source": FIX, **fields}]})


def explained(project, name="fix"):
    return {each["field"]: each for each in project.run("explain", name, "--json").json["fields"]}


def test_each_config_lays_its_harness_over_the_agent(project):
    project.write({"config.base.yaml": entry(harness={"env": {"runner": {"A": "1", "B": "1"}}, "model": "opus"})})
    project.write({"config.yaml": entry(harness={"env": {"runner": {"B": "2"}}, "trigger": "true"})})

    fields = explained(project)

    assert [fields[key]["value"] for key in ("env.runner.A", "env.runner.B", "model")] == ["1", "2", "opus"]
    assert [(each["layer"], each["value"]) for each in fields["env.runner.B"]["overrode"]] == [
        ("config", "1"),
        ("own", "0"),
    ]
    assert "trigger" not in fields, "fullsend routes its built-in agents itself"


def test_urls_in_an_entry_are_pinned_locked_and_moved(forge, project):
    kit = forge.repo("acme/kit")
    old = kit.commit(FILES)
    project.write({"config.yaml": entry(harness={"overlays": [{"when": "true", "skills": [old.tree("skills/tidy")]}]})})
    project.run("pin")
    project.run("lock")
    assert "harness.overlays[0].skills[0]" in project.run("why", "tidy").stdout

    new = kit.commit({"skills/tidy/more.md": "More.\n"})
    project.run("update")

    assert new.pin("skills/tidy") in project.read("config.yaml")
    assert new.id in project.read("sendlock.lock")
    project.run("lock", "--check")
    project.run("verify")


def test_an_edit_to_the_entry_alone_is_locked(forge, project):
    kit = forge.repo("acme/kit").commit(FILES)
    for name in ("lint", "tidy"):
        project.write({"config.yaml": entry(harness={"skills": [kit.pin(f"skills/{name}")]})})
        project.run("lock")
        assert f"skills/{name}" in project.read("sendlock.lock")


def test_a_built_in_agent_keeps_its_harness_when_it_is_pinned(forge, project):
    agents = forge.repo("fullsend-ai/agents")
    agents.tag("v1.0.0", agents.commit(FILES))
    project.write({"config.yaml": f"{config()}agents:\n  - name: review\n    harness: {{timeout_minutes: 90}}\n"})
    assert codes(project.run("lock", "--json"), "error", "warning") == []

    project.run("pin", "review", "--to", "v1.0.0")

    assert REVIEW in project.read("config.yaml")
    assert explained(project, "review")["timeout_minutes"]["value"] == 90


@pytest.mark.parametrize(
    "block", [{"base": "b.yaml"}, {"forge": {}}, {"overlays": [{"when": "true", "runner_env": {}}]}]
)
def test_keys_that_an_entry_may_not_have_are_refused(project, block):
    project.write({"config.yaml": entry(harness=block)})

    assert codes(project.run("lock", "--json", expect=1)) == ["invalid-config"]


@pytest.mark.parametrize(
    "block", [{"modle": "opus"}, {"env": {"runner": {"NEW": "1"}}}, {"env": {"sandbox": {"A": "1"}}}]
)
def test_what_only_fullsend_refuses_warns_in_lock_and_fails_lint(project, block):
    project.write({"config.yaml": entry(harness=block)})

    assert codes(project.run("lock", "--json"), "warning") == ["invalid-value"]
    assert codes(project.run("lint", "--json", expect=1), "error") == ["invalid-value"]


def test_lint_reports_every_unknown_key_of_the_config(project):
    project.write({"config.yaml": entry(colour="red") + "something_new: 1\n"})

    problems = project.run("lint", "--json").json["problems"]
    assert [each["field"] for each in problems if each["code"] == "unknown-key"] == [
        "agents[0].colour",
        "something_new",
    ]


REMOTE = f"https://github.com/acme/flow/tree/{'a' * 40}#sha256={'b' * 64}"


@pytest.mark.parametrize(
    "files",
    [
        {"config.yaml": f"{config()}imports: ['{REMOTE}']\n"},
        {"config.base.yaml": f"imports: ['{REMOTE}']\n"},
        {FIX: f"{OWN}runtime_workflow: {{source: '{REMOTE}'}}\n"},
        {FIX: f"{OWN}workflow: {{source: '{REMOTE}'}}\n"},
        {"config.yaml": entry(harness={"runtime_workflow": {"source": REMOTE}})},
        {"preset.lock.yaml": f"source: '{REMOTE}'\n"},
    ],
)
def test_what_cannot_be_locked_fails_as_not_covered(project, files):
    project.run("lock")
    project.write(files)

    for command in ("lock", "verify", "lint"):
        assert "not-covered" in codes(project.run(command, "--json", expect=1), "error")


def test_an_inherited_workflow_fails_until_a_local_one_replaces_it(forge, project):
    kit = forge.repo("acme/kit").commit(FILES | {FIX: FILES[FIX] + "runtime_workflow: {source: ., name: go}\n"})
    project.write({FIX: f"base: {kit.pin(FIX)}\n"})
    assert codes(project.run("lock", "--json", expect=1), "error") == ["not-covered"]

    project.write({FIX: f"base: {kit.pin(FIX)}\nruntime_workflow: {{source: flows/go}}\n"})
    project.run("lock")
    assert explained(project)["runtime_workflow"]["value"] == {"source": "flows/go"}
    assert "not-copied" in codes(project.run("build", "fix", "--out", project.folder / "out", "--json"), "warning")


def test_the_preset_must_be_the_one_that_its_lock_records(project):
    preset = "version: '1'\n"
    project.write({"preset.lock.yaml": f"sha256: {hashlib.sha256(preset.encode()).hexdigest()}\n"})
    project.write({"config.base.yaml": preset.replace("\n", "\r\n")})
    project.run("lock")

    project.write({"config.base.yaml": f"{preset}kill_switch: true\n"})
    assert codes(project.run("lock", "--json", expect=1), "error") == ["integrity"]
