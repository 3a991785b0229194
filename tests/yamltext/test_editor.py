import pytest

from resolver import SendlockError
from resolver.yamltext.editor import Editor
from resolver.yamltext.replacing import Replacement


def edited(text, method, *args):
    editor = Editor(text.encode(), "f.yaml")
    getattr(editor, method)(*args)
    return editor.data.decode()


@pytest.mark.parametrize(
    ("before", "path", "item", "after"),
    [
        ("", ["l"], "x", "l:\n  - x\n"),
        ("# only a comment", ["l"], "x", "# only a comment\nl:\n  - x"),
        ("l:\n- a\n\n# next\nk: v\n", ["l"], "x", "l:\n- a\n- x\n\n# next\nk: v\n"),
        ("l:\n  - a\n    # about a\nk: v\n", ["l"], "x", "l:\n  - a\n    # about a\n  - x\nk: v\n"),
        ('\ufeffl:\r\n    - "é😀"', ["l"], "x", '\ufeffl:\r\n    - "é😀"\r\n    - "x"'),
        ("l: [a, b]  # two\n", ["l"], "x", "l: [a, b, x]  # two\n"),
        ("l: [\n  a,  # one\n]\n", ["l"], "x", "l: [\n  a,  # one\n  x,\n]\n"),
        ("l:\n  - {k: a}\n", ["l"], {"k": "no"}, 'l:\n  - {k: a}\n  - {k: "no"}\n'),
        ("l:\n-   k: a\n", ["l"], {"k": "b", "m": 1}, "l:\n-   k: a\n-   k: b\n    m: 1\n"),
        ("r:\n    - a\nl:  # none yet\n", ["l"], "x", "r:\n    - a\nl:  # none yet\n    - x\n"),
        ("l:\n      # - old\nk: v\n", ["l"], "x", "l:\n      # - old\n  - x\nk: v\n"),
        ("t: |+\n  text\n\n", ["l"], "x", "t: |+\n  text\n\nl:\n  - x\n"),
        ("l: &all\n  - a\n", ["l"], "x", "l: &all\n  - a\n  - x\n"),
    ],
)
def test_append_follows_the_style_of_the_file(before, path, item, after):
    assert edited(before, "append", path, item) == after


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("k: old  # why\n", "k: new  # why\n"),
        ("k: 'old'\n", "k: 'new'\n"),
        ("k: &a !!str old\n", "k: &a !!str new\n"),
        ("k: >-\n  old\n", "k: >-\n  new\n"),
        ("a: &a old\nk: *a\n", "a: &a old\nk: new\n"),
        ("a: &a {k: old}\n<<: *a\n", "a: &a {k: old}\n<<: *a\nk: new\n"),
    ],
)
def test_set_keeps_quotes_anchors_and_comments(before, after):
    assert edited(before, "set", ["k"], "new") == after


@pytest.mark.parametrize(
    ("text", "method", "args", "reason"),
    [
        ("k: &a old\nother: *a\n", "set", (["k"], "new"), "other values would change too"),
        ("a: &a [x]\nl: *a\n", "append", (["l"], "y"), "shared through the alias *a"),
        ("a: &a {l: [x]}\n<<: *a\n", "append", (["l"], "y"), '"l" is shared through `<<`'),
        ("l: [&a x]\nother: *a\n", "remove", (["l", 0],), "other values would change too"),
        ("l: text\n", "append", (["l"], "y"), "expected a list"),
        ("k: v\n", "remove", (["l"],), "it is not there"),
        ("k: v\n", "replace_text", (2, "v", "w"), 'cannot find "v"'),
    ],
)
def test_an_edit_that_would_change_more_is_refused(text, method, args, reason):
    editor = Editor(text.encode(), "f.yaml")
    with pytest.raises(SendlockError) as failure:
        getattr(editor, method)(*args)
    (problem,) = failure.value.problems
    assert (problem.code, problem.at.file, editor.data) == ("cannot-edit", "f.yaml", text.encode())
    assert reason in problem.message


def test_a_file_that_is_not_utf_8_is_refused():
    with pytest.raises(SendlockError, match=r"f\.yaml:2: the file is not UTF-8"):
        Editor("a: b\n# café\n".encode("cp1252"), "f.yaml")


@pytest.mark.parametrize(
    ("before", "line", "after"),
    [
        ("# u/old\nbase: u/old  # v1\n", 2, "# u/old\nbase: u/new  # v2\n"),
        ("a: u/old # v1\nb: u/old # v1\n", 2, "a: u/old # v1\nb: u/new # v2\n"),
        ("- u/old:  # v1\n    f: g\n", 1, "- u/new:  # v2\n    f: g\n"),
        ("a: [u/old, 'x # v1'] # v1\n", 1, "a: [u/new, 'x # v1'] # v2\n"),
        ("a: >- # v1\n  u/old\n", 1, "a: >- # v2\n  u/new\n"),
        ('a: "u/\\\n  old"\n', 1, 'a: "u/\\\n  new"\n'),
        ("a: &p u/old # v1\nb: *p # v1\n", 2, "a: &p u/new # v2\nb: *p # v2\n"),
    ],
)
def test_replace_text_moves_the_trailing_comment_too(before, line, after):
    assert edited(before, "replace_text", line, "u/old", "u/new", lambda text: text.replace("v1", "v2")) == after


def test_replace_texts_takes_repeats_and_aliases_together():
    changes = [Replacement(line, "old", "new", str.upper) for line in (1, 1, 2, 3)]
    before = "a: [old, old] # x\nb: &p old # y\nc: *p\nd: old\n"
    assert edited(before, "replace_texts", changes) == "a: [new, new] # X\nb: &p new # Y\nc: *p\nd: old\n"


def test_replace_texts_refuses_two_texts_for_one_anchor():
    with pytest.raises(SendlockError, match="an alias shares this value"):
        edited("a: &p old\nb: *p\n", "replace_texts", [Replacement(1, "old", "x"), Replacement(2, "old", "y")])


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("a: old\r\nb: c", "a: new  # ref: x\r\nb: c"),
        ("- old:\n    f: g\n", "- new:  # ref: x\n    f: g\n"),
        ("a: [old, b]\n", "a: [new, b]  # ref: x\n"),
        ("a: >-\n  old\n", "a: >-  # ref: x\n  new\n"),
        ("a: [old, 'two\n  lines']\n", "a: [new, 'two\n  lines']\n"),
    ],
)
def test_replace_text_adds_a_comment_where_one_can_stand(before, after):
    assert edited(before, "replace_text", 1, "old", "new", lambda text: text or " ref: x") == after


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("k:\n- z # c\n", "k:\n- z # c\n- b\n- a\n"),
        ("k: []\n", "k: [b, a]\n"),
        ("k: [z]\n", "k: [z, b, a]\n"),
        ("k: [\n z\n]\n", "k: [\n z,\n b,\n a\n]\n"),
        ("k: [\n z,\n]\n", "k: [\n z,\n b,\n a,\n]\n"),
        ("", "k:\n  - b\n  - a\n"),
    ],
)
def test_append_keeps_several_items_in_order(before, after):
    assert edited(before, "append", ["k"], "b", "a") == after


def test_edits_made_together_are_all_refused_if_one_is():
    editor = Editor(before := b"a: {k: v}\nb: &shared {k: v}\nc: *shared\n", "f.yaml")
    with pytest.raises(SendlockError, match="other values would change"), editor.together():
        editor.set(["a", "new"], "x")
        editor.set(["b", "new"], "x")
    assert editor.data == before
