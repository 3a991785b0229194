"""The editor against PyYAML's own reading, on well-formed files and on noise."""

from contextlib import suppress

import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from resolver import SendlockError
from resolver.yamltext.editor import Editor
from tests.support.yaml_forms import TEXTS, WORDS, documents, values

many = settings(max_examples=max(150, settings().max_examples))
ROOTS = st.dictionaries(WORDS, values(WORDS), min_size=1, max_size=4)
PIECES = [*"\n\n\n  :-#[]{},?'\"|>\t\r", "a", "a: ", "b:", "- ", "\n  ", "&x ", "*x", "<<: ", "!!str ", "|+\n", "---\n"]
PIECES += ["...\n", "~", "\r\n", "\x85", "\u2028", "\ufeff", "😀", "? ", "|2\n", "\\\n", "\0"]


def load(data):
    return next(yaml.load_all(data, yaml.CSafeLoader), None)


def walk(value, path=()):
    yield path, value
    members = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for key, member in members:
        yield from walk(member, (*path, key))


@st.composite
def places(draw):
    """A file, its values, a path into them, and the collection that holds that path."""
    data = draw(documents(draw(ROOTS)))
    root = load(data)
    found = dict(walk(root))
    path = draw(st.sampled_from(list(found)[1:]))
    return data, root, path, found[path[:-1]]


@many
@given(places(), values(TEXTS))
def test_set_changes_that_value_alone(place, value):
    data, root, path, parent = place
    editor = Editor(data, "f.yaml")
    editor.set(path, value)
    parent[path[-1]] = value
    assert load(editor.data) == root


@many
@given(places())
def test_remove_drops_that_entry_alone(place):
    data, root, path, parent = place
    editor = Editor(data, "f.yaml")
    editor.remove(path)
    del parent[path[-1]]
    assert _without_empties(load(editor.data)) == _without_empties(root)


@many
@given(places(), values(TEXTS))
def test_removing_what_was_added_restores_every_byte(place, value):
    data, root, path, parent = place
    editor = Editor(data, "f.yaml")
    if isinstance(parent, list):
        key = len(parent)
        editor.append(path[:-1], value)
        parent.append(value)
    else:
        editor.set([*path[:-1], key := "new"], value)
        parent[key] = value
    assert load(editor.data) == root
    editor.remove([*path[:-1], key])
    assert editor.data == data


@settings(max_examples=many.max_examples * 3)
@given(
    st.lists(st.sampled_from(PIECES), max_size=14).map("".join),
    st.lists(st.sampled_from(["a", "b", 0, 1]), max_size=3),
    values(TEXTS),
)
def test_noise_is_edited_or_refused(text, path, value):
    edits = [
        lambda editor: editor.set(path, value),
        lambda editor: editor.append(path, value),
        lambda editor: editor.remove(path),
        lambda editor: editor.clear(path, "null"),
        lambda editor: editor.wrap(path, "k"),
        lambda editor: editor.remark(path, lambda rest: rest + " # c"),
        lambda editor: editor.replace_text(1, "a", "z z", str.upper),
    ]
    with suppress(SendlockError):
        for edit in edits:
            editor = Editor(text.encode(), "f.yaml")
            assert editor.data == text.encode()
            try:
                edit(editor)
            except SendlockError:
                assert editor.data == text.encode()
            else:
                assert _reading(Editor(editor.data, "f.yaml")) == _reading(editor)


def _reading(editor):
    try:
        return editor.root.plain()
    except SendlockError as failure:
        return failure.problems[0].code


def _without_empties(value):
    """A block collection that loses its last entry is null."""
    if isinstance(value, dict):
        return {key: _without_empties(member) for key, member in value.items()} or None
    return [*map(_without_empties, value)] or None if isinstance(value, list) else value
