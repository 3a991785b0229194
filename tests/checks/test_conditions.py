import sys
from unittest import mock

import pytest

from resolver.agents import conditions
from tests.support import config, skill
from tests.support.cel import needs_cel

CONFIG = config({"mine": "mine.yaml"})


def overlay(when, name="HIT"):
    return {"when": when, "env": {"sandbox": {name: "1"}}}


@pytest.mark.parametrize(
    ("when", "event", "matches"),
    [
        ('runtime.forge == "github"', "{}", True),
        ('runtime.forge == "gitlab"', "{}", False),
        ('event.source.system == "jira"', '{"source": {"system": "jira"}}', True),
        ('event.source.system == "jira"', "{}", False),
        ('event.source.system != "jira"', "{}", False),
        ("!has(event.source)", "{}", True),
        ('event.x == 1 || runtime.forge == "github"', "{}", True),
        ('event.labels.exists(l, l.startsWith("bug")) && event.n > 2', '\ufeff{"labels": ["bug/a"], "n": 3}', True),
        ("event.a == null && event.b == 1", '{"a": null, "b": 1.0}', True),
        ("event.a in [1, 2] && event.a <= 1", '{"a": 1}', True),
        ("event.a == 1", '{"a": 1, "big": 123456789012345678901234567890, "odd": "\\ud800"}', True),
        ('config.runtime == "claude" && "coder" in config.roles && config.version == "1"', "{}", True),
        ('config.agents[0].name == "mine" && !has(config.kill_switch)', "{}", True),
    ],
)
@needs_cel
def test_overlay(agent, when, event, matches):
    agent.write({"../event.json": event}, overlays=[overlay(when)]).build("--forge", "github", "--event", "event.json")
    assert ("sandbox" in agent.harness["env"]) is matches


@needs_cel
def test_all_matching_overlays_apply_in_order(agent):
    overlays = [{"when": "true", "env": {"runner": {"LEVEL": level, level: "1"}}} for level in ("A", "B")]
    agent.write(overlays=overlays).build()
    assert agent.harness["env"]["runner"] == {"LEVEL": "B", "A": "1", "B": "1"}


@pytest.mark.parametrize("when", ["config.kill_switch", "nope == 1", "1 +"])
@needs_cel
def test_bad_condition(agent, when):
    agent.write(overlays=[overlay(when)])
    assert agent.codes(expect=1) == [("error", "invalid-condition")]
    assert [(p["code"], p["line"]) for p in agent.build(expect=1)["problems"]] == [("invalid-condition", 3)]


@pytest.mark.parametrize(
    "event", ["[]", "{", "[" * 100_000, '{"a":' * 700 + "1" + "}" * 700, b"\xff\xff"], ids=range(5)
)
def test_bad_event(agent, event):
    (problem,) = agent.write({"../e.json": event}).build("--event", "e.json", expect=1)["problems"]
    assert (problem["code"], problem["file"]) == ("invalid-event", "e.json")


def test_without_the_library(agent):
    agent.write(overlays=[{"when": "runtime.forge == 'only here'", "post_script": "absent.sh"}])
    with mock.patch.dict(sys.modules, cel_expr_python=None):
        assert [(p["severity"], p["code"]) for p in agent.build(expect=1)["problems"]] == [("error", "cel-missing")]
        assert agent.codes() == [("warning", "cel-missing"), ("error", "not-found")]


@pytest.mark.parametrize(
    ("version", "libc", "advice"),
    [((3, 14), "gnu", "pip install cel-expr-python"), ((3, 15), "gnu", "Python 3.14"), ((3, 14), "musl", "3.14-slim")],
)
def test_the_advice_suits_the_python_in_use(agent, monkeypatch, version, libc, advice):
    monkeypatch.setattr(conditions, "sys", mock.Mock(version_info=version))
    monkeypatch.setattr(conditions, "EXTENSION_SUFFIXES", [f".cpython-x86_64-linux-{libc}.so"])
    with mock.patch.dict(sys.modules, cel_expr_python=None):
        (problem,) = agent.write(trigger="event.only == 'for advice'").lint(expect=0)
    assert problem["hint"].endswith(advice)


def test_without_the_library_an_overlay_may_supply_what_is_missing(agent):
    overlays = [{"when": "runtime.forge != 'nowhere'", "policy": "p"}, overlay("event.only == 'here'")]
    agent.write({"p": "a: 1"}, base=None, agent="p", role="r", post_script="absent", overlays=overlays)
    with mock.patch.dict(sys.modules, cel_expr_python=None):
        assert agent.codes() == [("warning", "cel-missing"), ("error", "not-found")]


def test_without_the_library_a_trigger_only_warns(agent):
    agent.write(trigger="event.only == 'in this test'")
    with mock.patch.dict(sys.modules, cel_expr_python=None):
        assert agent.build()["problems"] == []
        assert agent.codes(expect=0) == [("warning", "cel-missing")]


def test_the_platform_of_a_build(agent, kit):
    base = kit.pin("harness/platforms.yaml")
    agent.write(base=base).project.run("lock")
    built = agent.project.run("build", "mine", "--out", "out", "--json", env={"GITHUB_ACTIONS": "true"}).json
    assert (built["skills"], [problem["code"] for problem in built["problems"]]) == ([], ["no-platform"])
    assert agent.write({"config.yaml": CONFIG + "forge: gitlab\n"}, base=base).build()["skills"] == ["other"]
    assert agent.build("--forge", "github")["skills"] == ["issue-labels"]
    agent.build("--forge", "gitea", expect=2)
    agent.project.run("lock", "--forge", "github")
    assert agent.build()["forge"] == "github"
    assert agent.build("--forge", "gitlab", expect=1)["problems"][0]["code"] == "forge-not-locked"


def test_no_platform_for_an_agent_that_replaces_a_pin_on_each(agent, kit):
    agent.write({"p.yaml": "a: 1"}, policy=kit.pin("skills/other/notes.md"), forge={"github": {"policy": "p.yaml"}})
    assert agent.build(expect=1)["problems"][0]["hint"] == "pass --forge github"
    assert agent.build("--forge", "jira", expect=1)["problems"][0]["code"] == "forge-not-configured"


@needs_cel
def test_lint_never_joins_overlays_that_exclude_each_other(agent, kit):
    overlays = [
        {"when": 'runtime.forge == "github"', "skills": [kit.pin("skills/other")]},
        {"when": 'runtime.forge != "github"', "skills": [kit.pin("elsewhere/other")]},
    ]
    assert agent.write(overlays=overlays).codes("--strict", expect=0) == []


@pytest.mark.parametrize(
    "when", ['event.kind == "x"', 'runtime.forge != "github"', "runtime.forge == 'jira' && event.a"]
)
@needs_cel
def test_lint_looks_into_overlays_that_do_not_match(agent, when):
    (problem,) = agent.write(overlays=[{"when": when, "pre_script": "absent.sh"}]).lint()
    assert (problem["code"], problem["field"], problem["severity"]) == ("not-found", "overlays[0].pre_script", "error")


def test_lint_on_a_platform_that_may_not_be_in_use(agent, kit):
    files = {"x.md": skill("issue-labels")}
    agent.write(files, base=kit.pin("harness/platforms.yaml"), skills=[{"skills/issue-labels": {"SKILL.md": "x.md"}}])
    (problem,) = agent.lint("--ignore", "upstream", expect=0)
    assert (problem["severity"], problem["details"]) == ("warning", ["only on gitlab"])
    assert agent.codes("--ignore", "upstream", "--forge", "gitlab", expect=1) == [("error", "not-found")]
    assert agent.codes("--ignore", "upstream", env={"GITLAB_CI": "true"}) == [("error", "not-found")]
    assert agent.codes("--ignore", "upstream", env={"GITHUB_ACTIONS": "true"}) == []
