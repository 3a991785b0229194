"""Whatever a config looks like, undoing a command gives back its bytes."""

import difflib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.yaml_forms import WORDS, documents, values

from .helpers import BLOB, KIT_PREFIX, loaded

COMMENTED = """\
# Our agents.
version: "1"   # never change this

roles: [triage, review]
x-team: {owner: docs}

agents:
    # The one that we rely on.
    -   name: review
        model: 'sonnet'

allowed_remote_resources: [ "https://github.com/acme/" , "https://raw.githubusercontent.com/acme/" ]
"""

ENTRIES = st.sampled_from([[], ["harness/local.yaml"], [{"name": "code", "model": "opus"}, "harness/local.yaml"]])
PREFIXES = st.sampled_from([[], ["https://example.com/"], [KIT_PREFIX], ["https://raw.githubusercontent.com/acme/"]])
CONFIGS = st.fixed_dictionaries(
    {"version": st.just("1")},
    optional={"agents": st.none() | ENTRIES, "allowed_remote_resources": st.none() | PREFIXES, "extra": values(WORDS)},
).flatmap(lambda config: st.permutations(list(config.items())).map(dict))


def test_each_command_touches_only_the_agents_own_lines(project, kit):
    project.write({"config.yaml": COMMENTED})

    def changed_by(*args):
        before = project.read("config.yaml").splitlines()
        project.run("agent", *args)
        return [line for line in difflib.ndiff(before, project.read("config.yaml").splitlines()) if line[0] in "+-"]

    entry = [f"    -   source: {kit.pin('harness/lint.yaml')}", "        ref: main", "        effort: low"]
    assert changed_by("add", BLOB) == [f"+ {line}" for line in entry[:2]]
    assert changed_by("set", "lint", "--effort", "low") == [f"+ {entry[2]}"]
    assert changed_by("remove", "lint") == [f"- {line}" for line in entry]
    assert project.read("config.yaml") == COMMENTED


@settings(max_examples=max(100, settings().max_examples))
@given(CONFIGS.flatmap(documents), st.booleans())
def test_add_set_and_remove_restore_every_byte(bare, kit, data, is_remote):
    bare.write({"config.yaml": data})
    before = loaded(bare)
    source = kit.pin("harness/lint.yaml") if is_remote else "harness/local.yaml"
    bare.run("agent", "add", source, "--name", "lint")
    bare.run("agent", "set", "lint", "--model", "sonnet", "--subagent", "style=")
    entry = {"name": "lint", "source": source, "model": "sonnet", "subagents": {"style": None}}
    allowed = before.get("allowed_remote_resources") or []
    needs_prefix = is_remote and not any(map(source.startswith, allowed))
    assert loaded(bare) == before | {
        "agents": [*(before.get("agents") or []), entry],
        **({"allowed_remote_resources": [*allowed, KIT_PREFIX]} if needs_prefix else {}),
    }
    bare.run("agent", "remove", "lint")
    assert bare.read("config.yaml").encode() == data


@pytest.mark.parametrize(
    "text", ["", "# Nothing yet.", "---\n", "version: 1\n", "agents:\n", "{}\n", "{agents: null}", None]
)
@pytest.mark.parametrize("order", [("local", "lint"), ("lint", "local")])
def test_agents_may_go_in_any_order(bare, kit, text, order):
    bare.write({"config.yaml": text} | ({"config.base.yaml": "version: 1\n"} if text is None else {}))
    before = bare.snapshot()
    bare.run("agent", "add", "harness/local.yaml")
    bare.run("agent", "add", BLOB)
    for name in order:
        bare.run("agent", "remove", name)
    assert bare.snapshot() == before


def test_opening_a_closed_allow_list_is_said_and_undone(bare, kit):
    bare.write({"config.yaml": "allowed_remote_resources: []\n"})
    assert "allows the defaults too" in bare.run("agent", "add", BLOB).stderr
    bare.run("agent", "remove", "lint")
    assert bare.read("config.yaml") == "allowed_remote_resources: []\n"
