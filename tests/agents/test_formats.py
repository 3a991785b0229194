"""Both lock formats: what is written reads back the same, with our readers and with stock ones."""

import tomllib

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from lockfiles import fullsend, native
from lockfiles.conflicts import sides
from lockfiles.digests import file_digest, listing, parse_listing, tree_digest
from lockfiles.errors import ConflictedLock, NewerLock, UnreadableLock
from lockfiles.model import Edge, Lock, Resource, Scope, Section
from resolver.yamltext.fields import Field

from .helpers import LOCKS, add_agent, error_of, publish_base

AWKWARD = [
    "no",
    "1.0",
    "~",
    "a: b",
    "a #b",
    "@x",
    "'",
    '"',
    "\\",
    " a",
    "-",
    "<<",
    "\n[agents.a]\n",
    "<<<<<<< a",
    "\x85",
]
texts = st.sampled_from(AWKWARD) | st.text(min_size=1, max_size=8)
names = st.sampled_from(["a", "a2", "a10", "B", "needs"]) | texts
digests = st.sampled_from(["0" * 64, "1e" + "2" * 62]) | st.binary(max_size=2).map(file_digest)
urls = st.lists(st.sampled_from(["a", "b", "https:", ""]) | texts, max_size=4).map(
    lambda p: "/".join(["https://h", *p])
)
edges = st.dictionaries(names, urls, max_size=3).map(lambda table: tuple(map(Edge._make, sorted(table.items()))))


def tuples(items, min_size=0):
    return st.lists(items, min_size=min_size, max_size=3).map(tuple)


kinds, commits = st.sampled_from(["harness", "file", "skill"]), st.sampled_from(["", "c" * 40])
defaults = {field: st.just(Resource._field_defaults[field]) for field in Resource._fields[6:]}
resources = st.builds(Resource, urls, kinds, digests, commits, tuples(texts), edges, **defaults)
scopes = st.sampled_from([Scope(), Scope("gitlab", 0, 7)])
sections = st.builds(Section, st.sampled_from(["agents", "skills"]), names, texts, edges, tuples(resources, 1), scopes)
locks = st.lists(sections, max_size=3, unique_by=lambda section: section[:2]).map(Lock.of)
dependencies = st.builds(fullsend.Dependency, texts, urls, digests, texts, tuples(st.tuples(texts, digests)))
entries = st.dictionaries(names, st.builds(fullsend.Entry, texts, digests, tuples(dependencies, 1)), max_size=3)

SAMPLE = f"""# Written by sendlock. Do not edit.
version = 1

[agents.a]
source = "harness/a.yaml"

[agents.a.needs]
base = "https://h/kit/harness/b.yaml"

[[agents.a.resources]]
url = "https://h/kit/harness/b.yaml"
kind = "harness"
sha256 = "{"a" * 64}"

[agents.a.resources.needs]
agent = "agents/b.md"
"""


def test_the_tree_digest_sorts_whole_lines_as_fullsend_does():
    files = {"SKILL.md": b"# Demo\n", "notes": b"one\n", "notes.md": b"two\n", "ref/a.txt": b""}
    by_path = {path: file_digest(data) for path, data in files.items()}
    assert tree_digest(by_path) == "03c4d90eb36eecf7afef08e73318584c978d1b7f62a9d05570b364293914b026"


@given(st.dictionaries(st.text("a:/.é ", min_size=1), digests, min_size=1))
def test_a_listing_reads_back(files):
    assert parse_listing(listing(files)) == files


@given(locks)
def test_our_lock_reads_back_by_either_route(lock):
    text = native.dumps(lock)
    assert native.loads(text) == lock
    assert native.loads(f"# Any other layout goes to the TOML parser whole.\n{text}") == lock
    assert sum(len(group) for key, group in tomllib.loads(text).items() if key != "version") == len(lock.sections)


@pytest.mark.parametrize("written", ['"a\\tb"', '"it\'s"', "'\"a\"'", '"""a"b"""', '"""\n[agents.a.needs]\n"""'])
def test_every_way_to_quote_keeps_its_meaning(written):
    text = SAMPLE.replace('"harness/a.yaml"', written)
    assert native.loads(text).sections[0].source == tomllib.loads(text)["agents"]["a"]["source"]


def test_a_section_has_its_text_only_if_all_of_it_lies_there():
    other = SAMPLE[SAMPLE.index("\n[agents.a]") :].replace("agents.a", "agents.b")
    assert all(text == native.dump_section(each) for each, text in native.read_sections(SAMPLE + other).items())

    stray = SAMPLE[SAMPLE.index("\n[[agents.a") :]
    assert list(native.read_sections(SAMPLE + other + stray).values()) == ["", ""]


def test_an_edge_below_the_root_is_written_short():
    lock = native.loads(SAMPLE)
    assert lock.sections[0].resources[0].needs == (("agent", "https://h/kit/agents/b.md"),)
    assert native.dumps(lock) == SAMPLE


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("version = 1\n", "", "it has no version"),
        ("version = 1", "version = true", "invalid version True"),
        ("version = 1", "version = 0", "invalid version 0"),
        ("kind = ", "kind ", "not valid TOML"),
        ('kind = "harness"', 'kind = ["harness"]', r"resources\[0\].kind is not one of"),
        ("a" * 64, "a" * 40, "sha256 is not 64 hex digits"),
        ("kind", 'commit = "main"\nkind', "commit is not 40 hex digits"),
        ("kind", "extra = 1\nkind", "unknown key 'extra'"),
        ('url = "https', 'url = "http', "url is not an https URL"),
        ("source =", "max_depth = -1\nsource =", "a limit that is out of range"),
        ("source =", 'forge = "gitea"\nsource =', "an unknown forge"),
        ("[agents.a.needs]", "[agents.a]", "not valid TOML"),
        ("[agents.a.needs]", " [needs]", "unknown key 'needs'"),
    ],
)
def test_a_damaged_lock_says_what_is_wrong(old, new, complaint):
    with pytest.raises(UnreadableLock, match=complaint) as raised:
        native.loads(SAMPLE.replace(old, new))
    assert not isinstance(raised.value, NewerLock)


def test_a_conflicted_lock_gives_its_line_and_both_sides():
    line = 'source = "harness/a.yaml"\n'
    theirs = line.replace("a.yaml", "b.yaml")
    text = SAMPLE.replace(line, f"<<<<<<< HEAD\n{line}||||||| old\nx\n=======\n{theirs}>>>>>>> topic\n")
    with pytest.raises(ConflictedLock, match="merge of topic into HEAD") as raised:
        native.loads(text)
    assert (raised.value.line, sides(text)) == (5, (SAMPLE, SAMPLE.replace(line, theirs)))


@given(entries)
def test_fullsends_lock_reads_back_and_no_text_changes_type(by_name):
    pieces = {name: fullsend.render(name, entry) for name, entry in by_name.items()}
    text = fullsend.join(pieces)
    assert fullsend.entries(Field.parse(text.encode(), "lock.yaml").plain(typed=False)) == by_name
    assert fullsend.entries({**yaml.safe_load(text), "version": "1"}) == by_name
    assert fullsend.split(text.encode()) in ({name: piece.encode() for name, piece in pieces.items()}, None)


def test_fullsends_lock_has_its_columns_and_its_order():
    dependency = fullsend.Dependency("skills[0]", "https://h/s", "0" * 64, "directory", (("no", "b" * 64),))
    assert fullsend.join({"a": fullsend.render("a", fullsend.Entry("harness/a.yaml", "a" * 64, (dependency,)))}) == (
        "# Generated by fullsend lock — DO NOT EDIT\nversion: 1\nharnesses:\n"
        f"    a:\n        source: harness/a.yaml\n        sha256: {'a' * 64}\n        dependencies:\n"
        "            - field: skills[0]\n              url: https://h/s\n"
        f'              sha256: "{"0" * 64}"\n              type: directory\n              files:\n'
        f'                - path: "no"\n                  sha256: {"b" * 64}\n'
    )
    order = ["B", "a-b", "a_b", "a2", "a10", "ab"]
    assert fullsend.join({name: f"{name} " for name in sorted(order)}).split()[-6:] == order


@pytest.mark.parametrize("name", LOCKS)
def test_an_unreadable_lock_is_never_taken_for_an_empty_one(forge, project, name):
    for agent in ("alpha", "omega"):
        add_agent(project, agent, base=publish_base(forge).pin("harness/base.yaml"))
    project.run("lock")
    text = project.read(name)

    project.write({name: text.replace("version = 1", "version = 99").replace("version: 1", "version: 99")})
    problem = error_of(project, "alpha")
    assert (problem["code"], problem["file"]) == ("newer-lock", f".fullsend/{name}")
    assert "version 99" in problem["message"]

    for damaged in ("", b"\xff", text + "]["):
        project.write({name: damaged})
        assert error_of(project, "alpha")["code"] == "unreadable-lock"
