"""YAML is decoded by the type of the field, as fullsend does."""

import pytest

from resolver import SendlockError
from resolver.yamltext.fields import Field


def field(text):
    return Field.parse(f"key: {text}\n".encode(), "f.yaml").mapping()["key"]


def plain(text):
    return Field.parse(text.encode(), "f.yaml").plain(typed=False)


@pytest.mark.parametrize("text", ["yes", "on", "True", "010", "1.10", "0x1F", "2026-01-01", "=", "1e3"])
def test_a_string_keeps_its_spelling_as_value_and_as_key(text):
    assert field(text).text() == text
    assert field(f"{{{text}: x}}").text_map() == {text: "x"}


@pytest.mark.parametrize(
    ("text", "value"),
    [("true", True), ("TRUE", True), ("y", True), ('"on"', True), ("False", False), ("'No'", False), ("~", False)],
)
def test_flags(text, value):
    assert field(text).flag() is value


@pytest.mark.parametrize(
    ("text", "value"),
    {"010": 8, "0o10": 8, "08": 8, "0x10": 16, "0b11": 3, "1_000": 1000, "+5": 5, "1.9": 1, "1e2": 100}.items(),
)
def test_integers(text, value):
    assert field(text).integer() == value


@pytest.mark.parametrize(
    ("read", "text"),
    [
        *((Field.flag, text) for text in ('"true"', "1", "tRue", "[]")),
        *((Field.integer, text) for text in ('"10"', "1:30", "true", "{}", "9" * 5000)),
        (Field.text, "[a]"),
        (Field.items, "a"),
        (Field.mapping, "[a]"),
        (Field.mapping, "{[a]: b}"),
    ],
    ids=lambda value: str(getattr(value, "__name__", value))[:10],
)
def test_a_value_of_another_type_is_refused_at_its_place(read, text):
    with pytest.raises(SendlockError) as raised:
        read(field(text))
    assert [(problem.code, problem.at) for problem in raised.value.problems] == [("wrong-type", ("f.yaml", 1, "key"))]


def test_null_items_are_dropped_and_shift_the_rest():
    assert [(item.at.field, item.text()) for item in field("[~, a, null, 'null']").items()] == [
        ("key[0]", "a"),
        ("key[1]", "null"),
    ]


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("<<: [{a: x, b: x}, {b: y, c: y}]\na: own", {"a": "own", "b": "x", "c": "y"}),
        ("a: &n one\nb: &n two\nc: *n", {"a": "one", "b": "two", "c": "two"}),
        ("a: !foo bar", {"a": "bar"}),
        ("a: !!str null", {"a": "null"}),
        ("a:\tb\t# note", {"a": "b"}),
        ("a: b\n---\n[unclosed", {"a": "b"}),
        ("# only a comment", None),
    ],
)
def test_documents(text, value):
    assert plain(text) == value


@pytest.mark.parametrize(
    ("data", "code", "line"),
    [
        (b"a: 1\nb: 2\na: 3\n", "duplicate-key", 3),
        (b"a: 1\nb: c: d\n", "invalid-yaml", 2),
        (b"a: 1\nb: *nowhere\n", "invalid-yaml", 2),
        (b"a: &self [*self]\n", "invalid-yaml", 1),
        (b"a: 1\nb: caf\xe9\n", "invalid-yaml", 2),
        (b"a:\n\t- b\n", "invalid-yaml", 2),
    ],
)
def test_broken_text_is_refused_at_its_line(data, code, line):
    with pytest.raises(SendlockError) as raised:
        Field.parse(data, "f.yaml").plain()
    assert [(problem.code, problem.at.line) for problem in raised.value.problems] == [(code, line)]
