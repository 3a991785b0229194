"""A folder's digest is that of git's own checkout, and its names are safe on every disk."""

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from resolver import SendlockError
from resolver.content import check_paths
from resolver.sources.git.attributes import Attributes
from resolver.sources.git.objects import GitObject, by_id
from resolver.sources.git.snapshot import Snapshot
from tests.agents.helpers import WRONG_PIN, add_agent, error_of, resources
from tests.support import tree_hash

FILES = {
    "s/a.txt": "one\ntwo $Id$\n",
    "s/a b.txt": "é\n",
    "s/mixed.md": "one\r\ntwo\n$Id: old $\n",
    "s/empty.txt": "",
    "s/d/a.txt": "control\x01\n",
    "s/d/e/*.bin": "\0\n",
}
PATTERNS = r'* *.txt *.* a* /a.txt /s/* s/** **/d/* s/**/a.txt d/ d e/* "a\040b.txt" [a-m]*.?? \*.bin !a.txt [ **.md'
SETTINGS = "text -text !text text=auto text=odd eol=crlf eol=crlf eol=lf !eol crlf -crlf binary -binary ident dos -dos"
ENCODINGS = [f"working-tree-encoding={name}" for name in ("UTF-16LE", "utf-16be", "UTF-16LE-BOM", "UTF-32BE", "UTF-8")]

settings = st.lists(st.sampled_from([*SETTINGS.split(), *ENCODINGS]), min_size=1, max_size=3).map(" ".join)
lines = st.tuples(st.sampled_from([*PATTERNS.split(), "[attr]dos"]), settings).map(" ".join)
attribute_files = st.lists(lines, max_size=5).map("\n".join)


@given(attribute_files, attribute_files)
@example("* eol=crlf", "*.md -text")
@example("* text=auto eol=crlf ident", "")
@example("[attr]dos eol=crlf\r\n*.txt dos\r\n", "[attr]dos -text\nd/** binary text")
@example('"a b.txt" eol=crlf', "*.txt working-tree-encoding=UTF-16LE-BOM")
def test_attributes_convert_as_git_does(forge, project, top, inner):
    repo = forge.repo("acme/kit")
    # Git would encode an attributes file too, and then read its own checkout back.
    inner += "\n.gitattributes !working-tree-encoding\n"
    commit = repo.commit({**FILES, ".gitattributes": top, "s/.gitattributes": inner})
    checkout = project.sibling().root
    repo.git("read-tree", commit.id)
    repo.git("--work-tree", str(checkout), "checkout-index", *FILES)

    attributes = Attributes([("", top.encode()), ("s", inner.encode())])

    for path, text in FILES.items():
        blob = GitObject(b"blob", text.encode())
        assert attributes.check_out(path, blob.id, blob.data) == (checkout / path).read_bytes(), path


def test_a_folder_is_converted_and_a_single_file_is_not(forge, project):
    commit = forge.repo("acme/kit").commit(
        {".gitattributes": "*.ps1 eol=crlf working-tree-encoding=UTF-16", "s/a.ps1": "a\n"}
    )
    digest = tree_hash({"a.ps1": b"\xff\xfea\0\r\0\n\0"})
    add_agent(project, skills=[f"{commit.tree('s')}#sha256={digest}"], policy=commit.pin("s/a.ps1"))

    project.run("lock")

    assert [found["sha256"] for found in resources(project).values()] == [digest, commit.digest("s/a.ps1")]
    project.run("lock", "--check", "--offline")


def test_an_encoding_that_depends_on_the_machine_is_refused_by_name(forge, project):
    commit = forge.repo("acme/kit").commit({"s/.gitattributes": "*.txt working-tree-encoding=SJIS", "s/a.txt": "a"})
    add_agent(project, skills=[commit.tree("s") + WRONG_PIN])
    assert "s/a.txt has the attribute working-tree-encoding=SJIS" in error_of(project)["message"]


@pytest.mark.parametrize(
    "path",
    [
        "..",
        "a/../b",
        "/a",
        "a//b",
        ".",
        ".. /a",
        ".git/x",
        "a/.GIT.",
        "git~1/x",
        ".git:x",
        ".g\u200cit",
        "c:a",
        "\udcff",
    ],
    ids=ascii,
)
def test_a_path_that_could_leave_its_folder_or_enter_git(path):
    with pytest.raises(SendlockError, match="unsafe path"):
        check_paths(["SKILL.md", path])


@pytest.mark.parametrize(
    "pair",
    [("a", "A"), ("a", "A/b"), ("d/x/a", "d/X/b"), ("\xe9", "e\u0301"), ("\u03c3", "\u03c2"), ("ab", "a\u200cb")],
)
def test_names_that_a_disk_may_take_for_one(pair):
    with pytest.raises(SendlockError, match="would collide"):
        check_paths(pair)


def test_ordinary_names_pass():
    assert check_paths([".gitignore", ".github/a", "a b/é.md", "a b/ü.md", "..a", "null", "com10", "a.nul"]) is None


@pytest.mark.parametrize("path", ["nul", "a/NUL.txt", "com1/a", "aux .py", "ab:c", "x.", "x /a", "...", "a?", "a|b"])
def test_a_name_that_windows_cannot_hold_is_refused(path):
    with pytest.raises(SendlockError, match="unsafe path"):
        check_paths([path])


def tree(*entries):
    return GitObject(b"tree", b"".join(b"%s %s\0%s" % (mode, name, bytes.fromhex(o.id)) for mode, name, o in entries))


def derive(top, *others):
    commit = GitObject(b"commit", b"tree %s\n\n" % top.id.encode())
    snapshot = Snapshot(commit.id, by_id([commit, top, *others]))
    return snapshot.content(snapshot.select("", is_tree=True))


BLOB = GitObject(b"blob", b"")


@pytest.mark.parametrize(
    "entries",
    [
        [(b"100644", b"..", BLOB)],
        [(b"100644", b"a/b", BLOB)],
        [(b"100644", b"a", BLOB), (b"100755", b"a", BLOB)],
        [(b"40000", b"a", BLOB), (b"100644", b"b", BLOB)],
        [(b"100644", b"a", tree())],
        [(b"mode", b"a", BLOB)],
    ],
)
def test_a_tree_that_git_would_not_write_is_refused(entries):
    with pytest.raises(SendlockError) as raised:
        derive(tree(*entries), BLOB, tree())
    assert raised.value.problems[0].code == "unsafe-path"


def test_a_few_shared_trees_cannot_spell_out_billions_of_folders():
    trees = [tree()]
    for _ in range(9):
        trees.append(tree(*((b"40000", b"%d" % n, trees[-1]) for n in range(10))))
    with pytest.raises(SendlockError, match="exceeds the limit"):
        derive(*reversed(trees))
