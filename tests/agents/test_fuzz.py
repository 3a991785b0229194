"""Whatever a parser is given, the outcome is a result or our own error."""

from contextlib import suppress

import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from lockfiles import fullsend, native
from lockfiles.errors import UnreadableLock
from resolver import SendlockError
from resolver.manifest.allowlist import AllowList
from resolver.manifest.frontmatter import parse_frontmatter
from resolver.manifest.urls import is_url, locate
from resolver.sources.git import protocol
from resolver.sources.git.attributes import Attributes
from resolver.sources.git.objects import GitObject, by_id, dump_proof, load_proof
from resolver.sources.http.responses import Transient
from resolver.yamltext.fields import Field
from tests.support import as_reported

from . import packs
from .helpers import WRONG_PIN
from .test_formats import SAMPLE

cheap = settings(max_examples=settings().max_examples * 4)


def soup(words, max_size=14):
    return st.lists(st.sampled_from(words) | st.text(max_size=2), max_size=max_size).map("".join)


def mutations(sample, insertions):
    def apply(edits):
        text = sample
        for start, length, new in edits:
            text = text[:start] + new + text[start + length :]
        return text

    return st.lists(st.tuples(st.integers(0, len(sample)), st.integers(0, 30), insertions), max_size=3).map(apply)


YAML = [
    *"[]{},'\"#|>?~\t\n\r\0\x85\ufeff",
    ": ",
    "- ",
    "\n  ",
    "&a ",
    "*a",
    "<<: ",
    "!x ",
    "---\n",
    "%YAML ",
    "\\u",
    "0x",
]
yaml_texts = soup([*YAML, "name", "description", "dependencies", "policy"]).map(str.encode) | st.binary(max_size=12)
URL = [*"//////:@#?[]\\.-", "..", "%2F", "%2e", "%", "github.com", "acme", "tree", "raw", "src", "tag", "refs", "heads"]


@cheap
@given(yaml_texts)
def test_yaml(data):
    try:
        Field.parse(data, "f").plain()
    except SendlockError as failure:
        assert failure.problems and all(problem.hint and problem.at.line > 0 for problem in failure.problems)


@cheap
@given(yaml_texts)
def test_frontmatter(block):
    frontmatter = parse_frontmatter(b"---\n%s\n---\n" % block, "SKILL.md")
    assert frontmatter.needs_are_known or frontmatter.flaws


KEYS = (
    "agent role base policy skills plugins providers openshell profiles host_files src dest validation_loop script "
    "forge github overlays when env runner path pi args security api_servers schema_version timeout_minutes agents "
    "name source enabled subagents allowed_remote_resources max_runtime_fetches privilege_levels trigger"
)
VALUES = [None, True, 0, -1.5, "", ".", "..", "a.yaml", "a\0", "é" * 300, "${A}", "https://[", "harness"]
keys = st.sampled_from(KEYS.split())
scalars = st.sampled_from([*VALUES, f"https://github.com/acme/kit/tree/v1/s{WRONG_PIN}"])
values = st.recursive(scalars, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(keys, inner, max_size=2))


@cheap
@given(st.sampled_from(["config.base.yaml", "harness/a.yaml"]), st.dictionaries(keys, values, max_size=2))
def test_manifests_of_any_shape(project, name, fields):
    files = {"config.base.yaml": "", "harness/a.yaml": "base: ../b.yaml", "b.yaml": "{agent: a, role: a, skills: [s]}"}
    project.write(files | {name: yaml.safe_dump({"base": "../b.yaml", **fields})})
    result = project.run("lock", "--offline", "--json", expect=as_reported)
    assert result.json["ok"] == (result.status == 0)


@cheap
@given(mutations(SAMPLE, soup([*'[]{}="\n. ', '"""', "\n[agents.a]\n", "\n[[agents.a.resources]]\n", "needs"], 3)))
def test_our_lock_is_read_as_the_toml_parser_alone_would(text):
    def outcome(text):
        with suppress(UnreadableLock):
            return native.loads(text)

    assert outcome(text) == outcome(f"#\n{text}")


DEPENDENCY = fullsend.Dependency("base", "https://h/a", "a" * 64, "directory", (("f", "b" * 64),))
RENDERED = fullsend.join({name: fullsend.render(name, fullsend.Entry("s", "c", (DEPENDENCY,))) for name in "ab"})


@cheap
@given(mutations(RENDERED, soup([*YAML, "\n    "], 3)))
def test_fullsends_lock(text):
    if pieces := fullsend.split(text.encode()):
        assert sorted(b"".join(fullsend.encode(pieces))) == sorted(text.encode())
    with suppress(SendlockError, UnreadableLock):
        entries = fullsend.entries(Field.parse(text.encode(), "f").plain(typed=False))
        assert all(fullsend.render(*item) for item in entries.items())


@cheap
@given(st.sampled_from(["", "github.com/", "github.com/acme/", "raw.githubusercontent.com/acme/"]), soup(URL))
def test_an_allowed_url_leads_to_an_allowed_repository(start, rest):
    url = f"https://{start}{rest}"
    location = locate(url)
    if AllowList(["https://github.com/acme/", "https://raw.githubusercontent.com/acme/"]).allows(url):
        assert is_url(url)
        assert location is None or location.repository.startswith("https://github.com/acme/")


LINES = [
    b"version 2\n",
    b"ERR ",
    b"\1",
    b"\2",
    b"\3",
    b"a" * 40,
    b" refs/heads/",
    b" HEAD",
    b" peeled:",
    b"not our ref",
]
payloads = st.lists(st.sampled_from(LINES) | st.binary(max_size=3), max_size=4).map(b"".join)
streams = st.lists(payloads.map(packs.packet) | st.sampled_from([b"0000", b"0001", b"0003", b"ffff", b"-001", b"0"]))


@cheap
@given(streams.map(b"".join))
def test_packet_lines(body):
    with suppress(Transient, SendlockError):
        protocol.read_greeting(body + b"0000")
    with suppress(Transient, SendlockError):
        assert all(len(commit) == 40 for commit in protocol.read_refs(body + b"0000").branches.values())


BASE = b"0123456789"
small = st.binary(max_size=6)
entries = st.one_of(
    st.builds(packs.entry, st.integers(0, 7), small, size=st.none() | st.integers(0, 1 << 70), base=small),
    st.builds(packs.entry, st.just(packs.OFFSET_DELTA), small, base=st.binary(min_size=1, max_size=1)),
    st.builds(packs.delta_entry, st.just(BASE), st.integers(0, 12), small),
)


@cheap
@given(st.lists(entries, max_size=2), st.none() | st.integers(0, 4))
def test_packs(more, count):
    with suppress(Transient, SendlockError):
        objects = protocol.read_pack(packs.reply(packs.pack(packs.entry(packs.BLOB, BASE), *more, count=count)))
        assert objects == by_id(objects.values())


def test_a_delta_may_come_before_its_base():
    data = packs.pack(packs.delta_entry(BASE, 5, b"\x91\x02\x03\x02ab"), packs.entry(packs.BLOB, BASE))
    assert {found.data for found in protocol.read_pack(packs.reply(data)).values()} == {BASE, b"234ab"}


PROOF = by_id(GitObject(b"blob", data) for data in (b"one", b"two"))


@given(mutations(dump_proof(PROOF), small))
def test_a_damaged_proof_never_gives_other_bytes_for_an_id(data):
    assert all(PROOF.get(key, found) == found for key, found in load_proof(data).items())


@cheap
@given(soup([*'*?[]!^-/\\"\n ', "**", "[:alpha:]", "[attr]", "a", "\\400", " eol=crlf", " binary"]))
def test_attributes(text):
    attributes = Attributes([("", f"{text} eol=crlf".encode())])
    assert attributes.check_out("a/a", "0" * 40, b"a\n") in (b"a\n", b"a\r\n")
