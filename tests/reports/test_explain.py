# ruff: noqa: F811
from tests.checks.conftest import agent, forge, kit  # noqa: F401
from tests.support import config, skill
from tests.support.cel import needs_cel
from tests.support.kit import FILE


def history(agent, field, *flags):
    return {
        entry["field"]: [(value["value"], value["layer"], value["line"]) for value in (entry, *entry["overrode"])]
        for entry in agent.project.run("explain", "mine", field, "--json", *flags).json["fields"]
    }


def test_each_layer_that_set_a_value(agent, kit):
    middle = f"base: {kit.pin('harness/base.yaml')}\nmodel: sonnet\n"
    files = {"middle.yaml": middle, "config.yaml": config({"mine": "mine.yaml"}) + "  model: haiku\n"}
    agent.write(files, base="middle.yaml", model="fable")
    assert history(agent, "model") == {
        "model": [("haiku", "config", 8), ("fable", "own", 2), ("sonnet", "base", 2), ("opus", "base.base", 3)]
    }
    assert history(agent, "role") == {"role": [("review", "base.base", 2)]}


@needs_cel
def test_conditional_blocks(agent):
    agent.write(overlays=[{"when": 'runtime.forge == "github"', "env": {"runner": {"LEVEL": "high"}}}])
    assert history(agent, "env") == {"env.runner.LEVEL": [("low", "base", 11)]}
    assert agent.project.run("explain", "mine", "env.runner", "--forge", "github").stdout.splitlines() == [
        f"# own: {FILE}",
        f"# base: {agent.kit.raw('harness/base.yaml')}",
        "env.runner.LEVEL: high  # own mine.yaml:6 overlays[0].env.runner.LEVEL",
        "  overrides low         # base base.yaml:11",
    ]


def test_skills(agent):
    agent.write({"s/SKILL.md": skill("issue-labels")}, skills=["s", {"pr-review": {"run.sh": None}}])
    assert history(agent, "skills") == {
        "skills[0]": [("skills/pr-review", "base", 7)],
        "skills[0].overrides[run.sh]": [(None, "own", 5)],
        "skills[1]": [("s", "own", 3), ("skills/labels/github", "base", 8)],
    }


def test_unset_field(agent):
    assert 'did you mean "model"?' in agent.write().project.run("explain", "mine", "mode", expect=1).stderr


def test_remote_text_stays_text(agent):
    output = agent.write(description="a\x1b[2J\nb\u202e").project.run("explain", "mine", "description").stdout
    assert output.splitlines()[-1] == r'description: "a\u001b[2J\nb\u202e"  # own mine.yaml:2'
