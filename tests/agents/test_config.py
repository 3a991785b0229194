"""The layered config, and which agents a directory has."""

import pytest

from resolver.agents.config import load_config
from resolver.manifest.workspace import Workspace
from tests.support import config

from .helpers import add_agent, error_of, labels, place, publish_base, sections, warnings_of, whole

DEFAULTS = [f"https://raw.githubusercontent.com/fullsend-ai/{name}/" for name in ("fullsend", "agents")]


def load(project, top, base, env=None):
    project.write({"config.yaml": top, "config.base.yaml": base})
    with project.activated(env):
        return load_config(Workspace(str(project.dir)))


@pytest.fixture
def policy(forge):
    return forge.repo("acme/kit").commit({"policy.yaml": "version: 1\n"}).pin("policy.yaml")


@pytest.mark.parametrize(
    ("top", "base", "effective"),
    [
        ("null", "null", DEFAULTS),
        ("null", "[]", []),
        ("null", "[b]", ["b", *DEFAULTS]),
        ("[]", "[b]", []),
        ("[t]", "[]", ["t", *DEFAULTS]),
        ("[t, b]", "[b, c]", ["t", "b", "c", *DEFAULTS]),
    ],
)
def test_allow_lists_are_layered(project, top, base, effective):
    loaded = load(project, *(f"allowed_remote_resources: {value}\n" for value in (top, base)))
    assert [entry.value for entry in loaded.allowed] == effective


def test_an_enterprise_server_adds_its_own_defaults(project):
    loaded = load(project, "", "", {"GITHUB_SERVER_URL": "https://ghe.example.test"})
    assert loaded.allowed[-1].value == "https://ghe.example.test/fullsend-ai/agents/raw/"


def test_agents_merge_by_name_and_keep_their_layer(project):
    top = "agents:\n  - {name: DOCS, model: opus}\n  - {name: old, enabled: false}\n  - harness/new.yaml\n"
    docs, old, new = load(project, top, "agents: [team/docs.yaml, team/old.yaml]\n").agents

    assert (docs.name, docs.get("model"), docs.source.value) == ("DOCS", "opus", "team/docs.yaml")
    assert (docs.source.origin.name, docs.fields["model"].origin.name) == ("config.base.yaml", "config.yaml")
    assert (old.enabled, new.name) == (False, "new")


def test_the_org_form_is_read_and_has_no_base_layer(project):
    loaded = load(project, "dispatch: {}\ntracker: github\nagents: [a.yaml]\n", "agents: [b.yaml]\n")
    assert [entry.name for entry in loaded.agents] == ["a"]


def test_the_configs_source_is_locked_in_place_of_the_file_of_that_name(project, policy):
    project.write({"config.yaml": config({"a": "team/mine.yaml"}), "team/mine.yaml": whole(policy=policy)})
    project.write({"harness/a.yaml": "not: [read"})
    project.run("lock")
    assert sections(project)["a"]["source"] == "team/mine.yaml"


def test_an_agent_registered_by_url_is_locked_with_its_files(forge, project):
    commit = publish_base(forge, {"policy.yaml": "p"}, policy="policy.yaml")
    project.write({"config.yaml": config({"scan": commit.pin("harness/base.yaml")})})
    project.run("lock", "--all")
    assert labels(project, "scan") == ["agent_source", "agent", "policy"]


def test_a_disabled_agent_is_passed_over_unless_it_is_asked_for(project, policy):
    off = "agents:\n  - team/off.yaml\n  - {name: off, enabled: false}\n"
    project.write({"config.yaml": config() + off, "team/off.yaml": whole(policy=policy)})
    add_agent(project, policy=policy)
    project.run("lock")
    assert list(sections(project)) == ["a"]
    assert error_of(project, "off")["code"] == "agent-disabled"


def test_yaml_wins_over_yml(project, policy):
    project.write({"harness/a.yml": "not: [read", "harness/b.yml": whole(policy=policy)})
    add_agent(project, policy=policy)
    assert [problem["code"] for problem in warnings_of(project)] == ["shadowed-harness"]
    assert list(sections(project)) == ["a", "b"]


def test_a_named_agent_leaves_the_others_unread(project, policy):
    add_agent(project, policy=policy)
    project.write({"harness/b.yaml": "not: [read"})
    project.run("lock", "a")
    assert list(sections(project)) == ["a"]


def test_a_project_with_nothing_remote_gets_no_lock(forge, project):
    add_agent(project, skills=["skills/local"])
    before = project.snapshot()
    project.run("lock")
    assert (project.snapshot(), forge.connections) == (before, 0)


def test_a_url_needs_a_config(project, policy):
    add_agent(project, policy=policy, allowed_remote_resources=None)
    project.write({"config.yaml": None})
    assert "create config.yaml" in error_of(project)["hint"]


@pytest.mark.parametrize(
    ("entry", "code", "field"),
    [
        ("[a, b]", "wrong-type", "agents[0]"),
        ("{role: triage, name: bot}", "invalid-config", "agents[0]"),
        ("{name: a, source: a.yaml, enabled: maybe}", "wrong-type", "agents[0].enabled"),
        ("../a.yaml", "outside-directory", "agents[0]"),
        ("/a.yaml", "outside-directory", "agents[0]"),
        ("harness\\a.yaml", "outside-directory", "agents[0]"),
        ("missing.yaml", "not-found", "agents[0]"),
        ("http://example.test/a.yaml", "invalid-url", "agents[0]"),
        ("https://example.test/a.yaml", "missing-pin", "agents[0]"),
        (f"https://example.test/a.yaml#sha256={'0' * 64}", "not-allowed", "agents[0]"),
    ],
)
def test_a_bad_entry_is_refused_at_its_place(project, entry, code, field):
    project.write({"config.yaml": f"agents:\n  - {entry}\n"})
    assert place(error_of(project)) == (code, ".fullsend/config.yaml", 2, field)
