"""Merging a `base:` chain, field by field."""

import pytest
import yaml

from resolver import SendlockError
from resolver.agents.compose import Identity, compose
from resolver.agents.harness_reader import parse_layer
from resolver.manifest.entries import Origin

TEXTS = "agent doc description role slug image policy model effort pre_script post_script agent_input trigger"
PIN = "#sha256=" + "a" * 64
REVIEW = f"https://github.com/acme/kit/tree/v1/skills/review{PIN}"
DECLARED = {"up/review": "review", "mine/renamed": "review", "up/notes": "notes", "mine/notes": "notes"}


def identify(source):
    """Folders outside `DECLARED` have no SKILL.md."""
    if source.value in DECLARED:
        return Identity(DECLARED[source.value], has_marker=True)
    return Identity(source.value.rpartition("/")[2], has_marker="://" in source.value)


def merged(base, child, forge="", matches=lambda overlay: True):
    layers = [
        parse_layer(yaml.safe_dump(fields).encode(), Origin(name), name)
        for name, fields in (("child", child), ("base", base))
    ]
    return compose(layers, forge, matches, identify)


def values(settings):
    return {key: setting.value for key, setting in settings.items()}


def skills(base, child):
    entries = merged({"skills": base}, {"skills": child}).skills
    return [{e.source.value: values(e.overrides)} if e.overrides else e.source.value for e in entries]


@pytest.mark.parametrize(
    ("field", "low", "high", "empty"),
    [
        *((name, "low", "high", "") for name in TEXTS.split()),
        ("timeout_minutes", 5, 9, 0),
        ("sandbox_timeout_seconds", 30, 60, 0),
    ],
)
def test_the_childs_value_wins_unless_it_is_empty(field, low, high, empty):
    for child, expected in (({field: high}, high), ({field: empty}, low), ({field: None}, low), ({}, low)):
        assert values(merged({field: low}, child).values) == {field: expected}


def test_false_and_an_empty_security_block_do_replace():
    base = {"readonly_repo": True, "security": {"fail_mode": "open"}}
    assert values(merged(base, {}).values) == base
    off = {"readonly_repo": False, "security": {}}
    assert values(merged(base, off).values) == off


def test_a_validation_loop_merges_by_member():
    base = {"validation_loop": {"script": "check.sh", "schema": "old.json"}, "trigger": "true"}
    found = values(merged(base, {"validation_loop": {"schema": "new.json"}}).values)
    assert (found["validation_loop.script"], found["validation_loop.schema"]) == ("check.sh", "new.json")
    assert found["trigger"] == "true"


def test_maps_merge_by_key_and_null_empties_a_variable():
    base = {"env": {"runner": {"A": "1", "B": "1"}}, "runner_env": {"A": "old"}, "privilege_levels": {"default": "r"}}
    maps = merged(base, {"env": {"runner": {"B": None}, "sandbox": {"C": "2"}}}).maps
    assert {name: values(members) for name, members in maps.items()} == {
        "env.runner": {"A": "1", "B": ""},
        "env.sandbox": {"C": "2"},
        "runner_env": {"A": "old"},
        "privilege_levels": {"default": "r"},
    }


def test_lists_are_appended_with_their_repeats():
    def layer(*names):
        servers = [{"name": name} for name in names]
        return {"providers": names, "plugins": names, "openshell": {"profiles": names}, "api_servers": servers}

    harness = merged(layer("a", "b"), layer("a"))
    lists = harness.providers, harness.profiles, [plugin.path for plugin in harness.plugins]
    assert [[item.value for item in items] for items in lists] == [["a", "b", "a"]] * 3
    assert [server.name for server in harness.api_servers] == ["a", "b", "a"]


def test_a_host_file_replaces_the_one_with_its_dest_in_place():
    def layer(*pairs):
        return {"host_files": [{"src": src, "dest": dest} for src, dest in pairs]}

    harness = merged(layer(("1", "/a"), ("2", "/b")), layer(("3", "/c"), ("4", "/a"), ("5", "/c")))
    assert [file.src.value for file in harness.host_files] == ["4", "2", "5"]


def test_a_childs_plain_value_beats_a_bases_conditional_one_and_knows_its_layer():
    base = {"forge": {"github": {"pre_script": "a.sh", "post_script": "a.sh"}}}
    found = merged(base, {"pre_script": "b.sh"}, "github").values
    assert [(found[key].value, found[key].at) for key in ("pre_script", "post_script")] == [
        ("b.sh", ("child", 1, "pre_script")),
        ("a.sh", ("base", 3, "forge.github.post_script")),
    ]


def test_all_matching_overlays_apply_in_order():
    overlays = [{"when": name, "policy": name, "providers": [name]} for name in ("one", "two", "never")]
    harness = merged({}, {"overlays": overlays}, matches=lambda overlay: overlay.when.value != "never")
    assert (harness.values["policy"].value, [item.value for item in harness.providers]) == ("two", ["one", "two"])


def test_a_top_level_field_in_a_conditional_block_is_ignored():
    assert values(merged({"model": "a"}, {"forge": {"github": {"model": "b"}}}, "github").values) == {"model": "a"}


@pytest.mark.parametrize(
    ("base", "child", "expected"),
    [
        (["up/review", "up/notes"], ["mine/renamed"], ["mine/renamed", "up/notes"]),
        (["up/review", "up/review"], ["mine/renamed"], ["up/review", "mine/renamed"]),
        (["up/notes"], ["mine/notes", "mine/notes"], ["mine/notes", "mine/notes"]),
        ([], ["up/notes", "mine/notes"], ["up/notes", "mine/notes"]),
        (["up/review"], [REVIEW], ["up/review", REVIEW]),
        ([REVIEW], ["up/review"], [REVIEW, "up/review"]),
        (["up/review"], [{"patch/review": {"a": "x"}}], [{"up/review": {"a": "x"}}]),
        ([REVIEW], [{"patch/review": {"a": None}}], [{REVIEW: {"a": ""}}]),
        (["up/review"], [{"patch/other": {"a": "x"}}], ["up/review", {"patch/other": {"a": "x"}}]),
        ([{"up/notes": {"a": "1", "b": "1"}}], [{"mine/notes": {"b": "2"}}], [{"mine/notes": {"a": "1", "b": "2"}}]),
    ],
)
def test_skills_merge_by_identity(base, child, expected):
    assert skills(base, child) == expected


def test_a_patch_must_match_only_one_pinned_skill():
    with pytest.raises(SendlockError, match="matches 2 base skills pinned by URL"):
        skills([REVIEW, REVIEW.replace("v1", "v2")], [{"patch/review": {"a": "x"}}])
