"""Each kind of file, with one value replaced or its end cut off. The outcome is a result or our own error."""

import json
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lockfiles import native
from lockfiles.errors import UnreadableLock
from resolver import SendlockError
from resolver.jsontext import parse_json
from resolver.manifest.policy import parse_policy
from resolver.policy.reviews import dump_reviews, parse_reviews
from resolver.sources.archives import unpack
from resolver.sources.git import protocol, submodules
from resolver.sources.http.responses import Transient
from resolver.sources.oci.manifests import layers_of
from resolver.tomltext import parse_toml
from tests.agents.test_fuzz import mutations
from tests.authoring.foreign import hash_v1, notes, under
from tests.installer.helpers import put, refused
from tests.installer.test_whole_skills import RULE, STORAGE, THEME, maps, pointer
from tests.skills.test_sites import HOST, MAPS, SCHEMA, SITE, WELL_KNOWN, Website, sha256, tar, tgz, zipped
from tests.support import Reply, as_reported, skill
from tests.support.workflows import REUSABLE

DIGEST, COMMIT = "1" * 64, "2" * 40
URL = f"https://github.com/acme/kit/tree/{COMMIT}/skills/notes"
ODD = [
    *(None, True, -1, 1e308, "", [], {}, [[None]], {"a": {"b": 1}}, "HUGE", "DEEP"),
    *("\ud800", "a\0b", "..", "/absent", "a\nb", "é" * 5000, "https://", "*", "a@#:"),
]
_SPELT = {"HUGE": "9" * 5000, "DEEP": "[" * 3000 + "]" * 3000}


def changed(value, new):
    """Yield the value with each of its parts and keys replaced in turn."""
    yield new
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        for member in changed(value[key], new):
            yield {**value, key: member} if isinstance(value, dict) else [*value[:key], member, *value[key + 1 :]]
        if isinstance(value, dict) and isinstance(new, str):
            yield {new if name == key else name: member for name, member in value.items()}


def _toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(key)} = {_toml(member)}" for key, member in value.items()) + "}"
    return f"[{', '.join(map(_toml, value))}]" if isinstance(value, list) else json.dumps(value)


def spelt(name, value):
    """JSON serves as YAML too."""
    text = json.dumps(value)
    if name.endswith((".toml", ".lock")) and isinstance(value, dict):
        text = "".join(f"{json.dumps(key)} = {_toml(member)}\n" for key, member in value.items())
    for word, spelling in _SPELT.items():
        text = text.replace(f'"{word}"', spelling)
    return (f"---\n{text}\n---\n" if name.endswith(".md") else text).encode()


def damaged(name, sample):
    whole = spelt(name, sample)
    return [spelt(name, value) for new in ODD for value in changed(sample, new)] + [
        whole[: len(whole) * part // 8] for part in range(8)
    ]


RESOURCE = {"url": URL, "kind": "plugin", "sha256": DIGEST, "whole": True, "submodules": [f"https://a.b/c/{COMMIT}"]}
PARSERS = {
    "policy.yaml": (
        lambda data: parse_policy(data, "f"),
        {"extends": "a", "sources": ["a"], "deny": [f"a/b@{COMMIT}"], "require": ["reviews"], "min_age": "7d"}
        | {"reviews": ["b"], "accept_commits": [f"a/b@{COMMIT}"]},
    ),
    "reviews.toml": (
        lambda data: dump_reviews(parse_reviews(data, "f")),
        {"version": 1, "approvals": [{"url": URL, "folder": DIGEST, "executable": ["a"], "exempt": True, "note": "b"}]},
    ),
    "sendlock.lock": (
        lambda data: native.dumps(native.loads(data.decode())),
        {"version": 2, "plugins": {"a": {"source": "a/b", "needs": {"source": URL}, "resources": [RESOURCE]}}},
    ),
    "bundle.json": (
        layers_of,
        {"config": {"mediaType": "a"}, "layers": [{"digest": f"sha256:{DIGEST}", "size": 1}]}
        | {"annotations": {"sendlock.bundle": "2", "sendlock.holds.0": "a b"}},
    ),
}


@pytest.mark.parametrize("name", PARSERS)
def test_a_parser(name):
    parse, sample = PARSERS[name]
    assert parse(spelt(name, sample))
    for data in damaged(name, sample):
        with suppress(SendlockError, UnreadableLock):
            parse(data)


GREETING = b"".join(
    b"%04x%s" % (len(line) + 4, line)
    for line in (f"{COMMIT} HEAD\0shallow symref=HEAD:refs/heads/main\n".encode(), f"{COMMIT} refs/tags/v1\n".encode())
)
BINARIES = {
    "zip": (unpack, zipped(MAPS)),
    "tar": (unpack, tar(MAPS | {"é" * 80: "a"})[:4608]),
    "tar.gz": (unpack, tgz(MAPS)),
    "greeting": (protocol.read_greeting, GREETING + b"0000"),
    ".gitmodules": (submodules.clone_urls, b'[submodule "a"]\n\tpath = a\n\turl = "../b" # c\n'),
}


@pytest.mark.parametrize("name", BINARIES)
@settings(max_examples=settings().max_examples * 4)
@given(data=st.data())
def test_damaged_bytes(name, data):
    parse, sample = BINARIES[name]
    start, new = data.draw(st.integers(0, len(sample))), data.draw(st.binary(max_size=4))
    overwritten = sample[:start] + new + sample[start + len(new) :]
    for each in (overwritten, sample[:start], data.draw(mutations(sample, st.binary(max_size=4)))):
        with suppress(SendlockError, Transient):
            parse(each)


HOOKS = {"hooks": {"Stop": [{"matcher": "a", "hooks": [{"type": "command", "command": "b"}]}]}}
SERVERS = {"mcpServers": {"a": {"command": "b", "args": ["c"], "env": {"D": "e"}}}}
LISTINGS = [
    {"name": "atlas", "source": "./atlas", "skills": ["./skills"], "strict": True, "commands": ["./go.md"]},
    {"name": "base", "source": {"source": "git-subdir", "url": "acme/kit", "path": "skills/notes", "ref": "main"}},
]
MARKETPLACE = "shop/.claude-plugin/marketplace.json"
SHOP = {
    MARKETPLACE: {"name": "wren", "metadata": {"pluginRoot": "."}, "plugins": LISTINGS},
    "shop/atlas/.claude-plugin/plugin.json": {"name": "atlas", "version": "1.0.0", "description": "Maps."}
    | {"skills": "./skills", "dependencies": [{"name": "base", "marketplace": "wren"}]},
    "shop/atlas/hooks/hooks.json": HOOKS,
    "shop/atlas/.mcp.json": SERVERS,
}
NPM = {"source": "acme/kit", "sourceType": "github", "ref": "main", "skillPath": "skills/notes/SKILL.md"}
APM = {"repo_url": "acme/kit", "virtual_path": "skills/notes", "resolved_ref": "main"}
APM |= {"constraint": "^1", "alias": "a", "deployed_files": [".claude/skills/notes"]}
GH = {"github-repo": "acme/kit", "github-path": "skills/notes", "github-ref": "main", "github-tree-sha": COMMIT}
DOTAGENTS = [{"name": "notes", "source": "acme/kit", "ref": "main", "path": "skills/notes"}]
JOBS = {
    "a": {"uses": f"{REUSABLE}@v0.1.0", "with": {"fullsend_version": "v0.1.0"}},
    "b": {"steps": [{"uses": "fullsend-ai/fullsend@v0", "with": {"version": "v0.1.0", "fullsend-dir": "."}}]},
}
ENTRIES = {
    "skills": [{"source": "acme/kit/skills/notes", "as": "a"}, {"source": f"{SITE}#skill=**", "exclude": ["b"]}],
    "plugins": [{"source": "./shop/atlas#plugin=atlas", "marketplace": "./shop"}],
}
INDEX = {"name": "maps", "type": "skill-md", "url": "maps.md", "digest": f"sha256:{sha256(skill('maps').encode())}"}
SETTINGS = {
    "enabledPlugins": {"atlas@wren": True},
    "extraKnownMarketplaces": {"wren": {"source": {"source": "directory", "path": "shop"}}},
}
ADD_PLUGIN, IMPORT = ("skills", "add", "./shop", "--plugin", "atlas"), ("init", "--unmatched", "latest")
FILES = {
    **{name: (ADD_PLUGIN, sample) for name, sample in SHOP.items()},
    "skills-lock.json": (IMPORT, {"version": 1, "skills": {"notes": NPM | {"computedHash": hash_v1(notes(0))}}}),
    "apm.lock.yaml": (IMPORT, {"lockfile_version": "1", "dependencies": [APM]}),
    "apm.yml": (IMPORT, {"targets": ["claude"], "dependencies": {"apm": [{"git": "acme/kit", "skills": ["notes"]}]}}),
    "agents.toml": (IMPORT, {"version": 1, "skills": DOTAGENTS, "subagents": [{"name": "a", "source": "path:shop"}]}),
    ".claude/skills/notes/SKILL.md": (IMPORT, {"name": "notes", "metadata": GH}),
    ".claude/settings.json": (IMPORT, SETTINGS),
    "sendlock.yaml": (("install",), ENTRIES),
    "index.json": (("skills", "add", SITE), {"$schema": SCHEMA, "skills": [INDEX]}),
    ".github/workflows/a.yml": (("lint",), {"jobs": JOBS}),
    ".fullsend/preset.lock.yaml": (("lock",), {"sha256": sha256(b"")}),
    "repos.yaml": (
        ("verify", "--repos", "repos.yaml"),
        {"github": {"url": "https://github.com", "repos": [{"name": "acme/app"}]}},
    ),
}


@pytest.fixture
def run_on(project, forge):
    """Run a file's command in a new project that has these bytes in the file."""
    forge.repo("acme/kit").commit(under("skills/notes", notes(0)))
    forge.repo("acme/app").commit({"sendlock.yaml": "skills: []\n"})
    forge.route(HOST, site := Website({f"{WELL_KNOWN}/maps.md": skill("maps")}))

    def run_on(name, data, expect=as_reported):
        each = project.sibling()
        each.store = project.store
        site[f"{WELL_KNOWN}/index.json"] = data if name == "index.json" else spelt("", FILES["index.json"][1])
        put(each, {path: spelt(path, sample) for path, sample in SHOP.items()} | {"shop/atlas/go.md": "Go.\n"})
        put(each, {"sendlock.yaml": "allow: [acme]\n", name: data})
        put(each, {".fullsend": None} if FILES[name][0] == IMPORT else {})
        return each.run(*FILES[name][0], "--json", expect=expect, env={"GIT_SSH_COMMAND": "false"})

    return run_on


@pytest.mark.parametrize("name", FILES)
def test_a_command(run_on, name):
    run_on(name, spelt(name, FILES[name][1]), expect=0)

    @settings(max_examples=settings().max_examples // 4)
    @given(st.sampled_from(damaged(name, FILES[name][1])))
    def attempt(data):
        result = run_on(name, data, expect=lambda result: min(result.status, 1))
        assert all(problem["hint"] for problem in result.json["problems"] if problem["severity"] == "error")

    attempt()


@pytest.mark.parametrize(
    ("text", "cause"),
    [("[" * 65 + "]" * 65, "64 levels"), ("[" * 100_000, "64 levels"), ("[" + "0," * 200_001, "200,000 values")],
    ids=range(3),
)
def test_json_past_a_limit(text, cause):
    with pytest.raises(ValueError, match=cause):
        parse_json(text.encode())


@pytest.mark.parametrize(
    ("name", "make", "cause"),
    [
        ("agents.toml", lambda: b"[a.b]\n" * 12_501, "25,000 tables"),
        ("index.json", lambda: spelt("", {"skills": [0] * 5001}), "5,000 skills"),
        ("index.json", lambda: spelt("", {"skills": [{"name": "b", "files": ["a/" * 65 + "b"]}]}), "64 nested folders"),
        ("repos.yaml", lambda: b"github:\n  repos:\n" + b"  - a\n" * 50_001, "50,000 repositories"),
        (
            MARKETPLACE,
            lambda: spelt("", {"plugins": [LISTINGS[0], {"name": "base", "source": "*"}], "name": "wren"}),
            "pattern",
        ),
    ],
)
def test_a_file_past_a_limit_or_with_an_odd_path(run_on, name, make, cause):
    assert cause in run_on(name, make(), expect=1).json["problems"][-1]["message"]


def test_a_nul_in_a_marketplaces_path(run_on):
    result = run_on(".claude/settings.json", spelt("", SETTINGS).replace(b"shop", b"a\\u0000"))
    assert "control characters" in result.json["problems"][0]["message"]


def test_the_reply_of_a_git_lfs_server(project, forge):
    action = {"href": f"https://{STORAGE}/theme", "header": {"X-Ticket": "1"}}
    sample, reply = {"objects": [{"oid": sha256(THEME), "actions": {"download": action}}]}, []
    forge.file(action["href"], THEME)
    forge.inject(lambda _: Reply(200, reply[-1]), when="/objects/batch", forever=True)
    maps(forge, {"theme.pptx": pointer(THEME), ".gitattributes": RULE})

    def add(data, expect):
        reply.append(data)
        project.sibling().run("skills", "add", "acme/kit/skills/maps", "--json", expect=expect)

    add(spelt("", sample), 0)
    forge.clear_traffic()
    add(spelt("", sample).replace(b'"1"', b'"1\\n"'), 1)
    assert all(request.host != STORAGE for request in forge.requests)

    @settings(max_examples=settings().max_examples // 2)
    @given(st.sampled_from(damaged("", sample)))
    def attempt(data):
        add(data, as_reported)

    attempt()


def test_a_zip_of_countless_members():
    with pytest.raises(SendlockError, match="1,000 files"):
        unpack(zipped(MAPS) + b"PK\1\2" * 100_001)


def test_dots_in_text_are_no_tables():
    dots = "." * 30_000
    assert parse_toml(f'a = \'{dots}\' # {dots}\nb = """\n{dots}"""'.encode()) == {"a": dots, "b": dots}


def test_commas_in_text_are_no_values():
    assert parse_json(json.dumps(["," * 300_000, "\ud800"]).encode()) == ["," * 300_000, "\ufffd"]


def test_a_manifest_past_a_limit_hides_no_hooks(project, forge):
    manifest = spelt("", {"name": "maps", "a": "DEEP", **HOOKS})
    forge.repo("acme/maps").commit({"SKILL.md": skill("maps"), ".claude-plugin/plugin.json": manifest})
    assert [problem["code"] for problem in refused(project, "skills", "add", "acme/maps")] == ["plugin-parts"]
