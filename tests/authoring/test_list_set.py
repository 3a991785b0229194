import pytest

from .helpers import loaded, refusal


def test_list(bare, kit):
    assert bare.run("agent", "list").stdout == "No agents registered in config\n"
    bare.write({"config.base.yaml": "agents: [harness/local.yaml]\n"})
    bare.write(
        {
            "config.yaml": f"""\
allowed_remote_resources: [https://raw.githubusercontent.com/acme/]
agents:
  - {{name: my-lint, source: "{kit.pin("harness/lint.yaml")}"}}
  - {{name: local, effort: low}}
  - {{name: review, runtime: pi, model: opus, subagents: {{b: ~, a: haiku}}}}
  - {{name: fix, enabled: false}}
"""
        }
    )
    assert bare.run("agent", "list", "-q").stdout.splitlines() == [
        "NAME     SOURCE",
        "local    harness/local.yaml  [effort=low]",
        f"my-lint  {kit.raw('harness/lint.yaml')}",
        "review   (built-in)  [runtime=pi model=opus subagents: a=haiku b=cleared]",
        "fix      (built-in)  (disabled)",
    ]
    agents = bare.run("agent", "list", "--json").json["agents"]
    assert (agents[1]["source"], agents[3]["enabled"]) == (kit.pin("harness/lint.yaml"), False)
    assert bare.forge.requests == []


def test_list_shows_a_bad_entry_as_text_and_warns(bare):
    bare.write({"config.yaml": 'agents: [{name: "a\\e[2J", source: x.yaml}]\n'})
    result = bare.run("agent", "list")
    assert "a\\x1b[2J" in result.stdout
    assert "invalid agent name" in result.stderr
    assert "\x1b" not in result.stdout + result.stderr


def test_set_gives_built_in_agents_an_entry(bare):
    result = bare.run("agent", "set", "code", "--runtime", "claude", "--model", "sonnet", "--effort", "high")
    assert result.stdout == 'Set agent "code": runtime="claude" model="sonnet" effort="high" (empty = inherit)\n'
    bare.run("agent", "set", "triage", "--model", "xai-vertex/xai/grok-4.6")
    bare.run("agent", "set", "review", "--subagent", "correctness=opus", "--subagent", " default = haiku")
    result = bare.run("agent", "set", "Review", "--subagent", "correctness=")
    assert result.stdout.endswith(" subagents: correctness=cleared default=haiku\n")
    assert "      correctness: ~\n" in bare.read("config.yaml")
    assert loaded(bare)["agents"] == [
        {"name": "code", "runtime": "claude", "model": "sonnet", "effort": "high"},
        {"name": "triage", "model": "xai-vertex/xai/grok-4.6"},
        {"name": "review", "subagents": {"correctness": None, "default": "haiku"}},
    ]


def test_clearing_the_last_setting_drops_a_name_only_entry(bare):
    bare.run("agent", "set", "code", "--model", "4.10", "--effort", "low")
    bare.run("agent", "set", "code", "--effort", "")
    assert loaded(bare)["agents"] == [{"name": "code", "model": "4.10"}]
    for _ in range(2):
        bare.run("agent", "set", "code", "--model", "")
        assert bare.read("config.yaml") == 'version: "1"\n'


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("\n  - harness/local.yaml  # ours\n", "\n  - source: harness/local.yaml  # ours\n    model: opus\n"),
        (" [harness/local.yaml]\n", " [{source: harness/local.yaml, model: opus}]\n"),
        ("\n- model: 'x'  # cheap\n  source: local.yml\n", "\n- model: 'opus'  # cheap\n  source: local.yml\n"),
    ],
)
def test_settings_land_on_the_agents_own_entry(bare, before, after):
    bare.write({"config.yaml": f"agents:{before}"})
    bare.run("agent", "set", "local", "--model", "opus")
    assert bare.read("config.yaml") == f"agents:{after}"


def test_an_agent_of_the_base_file_gets_an_overlay_that_copies_nothing(bare):
    bare.write({"config.base.yaml": "agents: [{source: harness/local.yaml, model: haiku}]\n"})
    assert 'model="haiku" effort="low"' in bare.run("agent", "set", "local", "--effort", "low").stdout
    assert (
        'config.base.yaml:1: agents[0].model: model is still "haiku"'
        in bare.run("agent", "set", "local", "--model", "").stderr
    )
    assert loaded(bare)["agents"] == [{"name": "local", "effort": "low"}]


@pytest.mark.parametrize(
    ("args", "status", "text"),
    [
        (["code"], 2, "nothing to set"),
        (["code", "--subagent", "style"], 2, "must be key=value"),
        (["coder", "--model", "opus"], 1, 'agent "coder" not found in config'),
        (["code", "--runtime", "vim"], 1, 'invalid runtime "vim"'),
        (["code", "--effort", "huge"], 1, 'invalid effort "huge"'),
        (["code", "--model", "a\nb: c"], 1, "invalid model"),
        (["code", "--subagent", "Big=opus"], 1, 'invalid subagent key "Big"'),
        (["code", "--subagent", "a=b c"], 1, 'invalid model "b c"'),
    ],
)
def test_set_refuses(bare, args, status, text):
    assert text in refusal(bare, "set", *args, expect=status)["message"]


def test_a_mistake_that_another_entry_has_is_still_refused(bare):
    bare.write({"config.yaml": "agents: [{name: fix, effort: huge}]\n"})
    assert refusal(bare, "set", "code", "--effort", "huge")["message"] == 'invalid effort "huge"'
