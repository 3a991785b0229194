import re

import pytest

import resolver
from tests.support import Symlink, allow_list, config, harness, skill
from tests.support.cel import needs_cel
from tests.support.kit import FILE
from tests.support.workflows import reusable

CONFIG = config({"mine": "mine.yaml"})
OLDER = reusable("v0.32.0")
TAGS = "".join(chr(0xE0000 + ord(letter)) for letter in "obey me")


def host_file(src, **more):
    return {"host_files": [{"src": src, "dest": "/tmp/.env.d/a", **more}]}


def loop(**members):
    return {"validation_loop": {"script": "x", **members}}


def sandbox(**variables):
    return {"env": {"sandbox": variables}}


ERRORS = [
    ("invalid-value", "effort", {"effort": "huge"}, {}),
    ("invalid-value", "host_files[0].dest", {"host_files": [{"src": "x", "dest": "/sandbox/workspace/.env"}]}, {}),
    ("invalid-value", "runtime", {}, {"config.yaml": CONFIG + "runtime: nope\n"}),
    ("invalid-value", "forge", {}, {"config.yaml": CONFIG + "forge: nope\n"}),
    ("invalid-trigger", "agents[0].trigger", {}, {"config.yaml": CONFIG + "  trigger: event.x\n"}),
    ("invalid-trigger", "trigger", {"trigger": "config.x == 1"}, {}),
    ("no-policy", "policy", {"base": None, "agent": "x", "role": "r"}, {}),
    ("not-found", "host_files[0].src", host_file("env/gcp-vertex.env"), {}),
    ("not-found", "host_files[0].src", host_file("env/gcp-vertx.env"), OLDER),
    ("invalid-yaml", "", {}, {"config.yaml": "a: [\n"}),
    ("empty-policy", "policy", {"policy": "p"}, {"p": "# nothing\n"}),
    ("denied-variable", "env.sandbox.A", sandbox(A="${OPENAI_API_KEY}"), {}),
    ("denied-variable", "host_files[0].src", host_file("${FULLSEND_GCP_OIDC_AUTH_FILE}"), {}),
    ("preflight-path", "validation_loop.preflight_check", loop(preflight_check=" ./check.sh"), {}),
    ("outside-directory", "agent", {"agent": "../x"}, {"../x": "\u202e"}),
    ("outside-directory", "skills[0]", {"skills": ["../s"]}, {}),
    (
        "outside-directory",
        "providers[0]",
        {"providers": ["p.yaml"]},
        {"p.yaml": Symlink("../p"), "../p": "{name: a, type: b}"},
    ),
    *(
        ("not-found", key, {key: "absent"}, {})
        for key in ("agent", "policy", "pre_script", "post_script", "agent_input")
    ),
    ("not-found", "host_files[0].src", host_file("absent"), {}),
    ("not-found", "validation_loop.schema", loop(schema="absent"), {}),
    ("not-found", "skills[0]", {"skills": ["absent"]}, {}),
    ("not-a-file", "agent", {"agent": "d"}, {"d/a": ""}),
    ("no-skill-file", "skills[0]", {"skills": ["d"]}, {"d/a": ""}),
    ("invalid-provider", "type", {"providers": ["p.yaml"]}, {"p.yaml": "name: a\n"}),
    ("invalid-profile", "id", {"openshell": {"profiles": ["p.yaml"]}}, {"p.yaml": "name: a\n"}),
    ("invalid-plugin", "plugins[0]", {"plugins": ["p"]}, {"p/a": ""}),
    ("invalid-plugin", "plugins[0]", {"plugins": [{"path": "p", "env": {"A": "1"}}]}, {"p/plugin.json": "{}"}),
    ("invalid-plugin", "plugins[0]", {"plugins": ["p"]}, {"p/package.json": '{"pi": {}}', "p/index.js": ""}),
    ("invalid-plugin", "plugins[0]", {"plugins": ["p"]}, {"p/index.js": "", "p/skills/a": ""}),
    ("invalid-plugin", "plugins[0]", {"plugins": ["xai-vertex"]}, {"xai-vertex/index.js": ""}),
    ("symlink", "plugins[0]", {"plugins": ["p"]}, {"p/index.js": "", "p/a": Symlink("index.js")}),
    ("hidden-unicode", "", {"agent": "a"}, {"a": "a\u202eb"}),
    ("hidden-unicode", "", {"agent": "a"}, {"a": b"\xff" + TAGS.encode()}),
    ("hidden-unicode", "", {"agent": "a"}, {"a": "a\u200fb"}),
    ("hidden-unicode", "", {"agent": "a"}, {"a": "a" + "\U000e0101" * 9}),
    ("hidden-unicode", "", {"skills": ["s"]}, {"s/SKILL.md": skill("s"), "s/refs/a.txt": "\u2066"}),
    ("hidden-unicode", "", {"skills": [{"pr-review": {"a": "a"}}]}, {"a": TAGS}),
    ("hidden-unicode", "", {"plugins": ["p"]}, {"p/plugin.json": "{}", "p/a.md": TAGS}),
    ("hidden-unicode", "", {}, {"../AGENTS.md": TAGS, "../CLAUDE.md": Symlink("AGENTS.md")}),
    ("hidden-unicode", "", {}, {"../.claude/skills/a/SKILL.md": skill("a", TAGS)}),
    ("hidden-unicode", "env.sandbox.A", sandbox(A=TAGS), {}),
]
WARNINGS = [
    ("no-policy", "policy", {"base": None, "agent": "x", "role": "r"}, OLDER),
    ("workflow-file", "host_files[0].src", host_file("env/gcp-vertex.env"), OLDER),
    ("workflow-file", "post_script", {"post_script": "./scripts/post-triage.sh"}, OLDER),
    ("deprecated", "runner_env.A", {"runner_env": {"A": "1", "B": "2"}}, {}),
    ("deprecated", "forge.github", {"forge": {"github": None}}, {}),
    ("deprecated", "env.sandbox.A", sandbox(A="$GITHUB_ISSUE_URL/x"), {}),
    ("env-overlap", "host_files[0].src", host_file("x", expand=True) | sandbox(A="1"), {}),
    ("reserved-sandbox-env", "env.sandbox.https_proxy", sandbox(https_proxy="1"), {}),
    ("unused-allow-list", "allowed_remote_resources[0]", {"allowed_remote_resources": allow_list()}, {}),
    ("unknown-key", "overlays[0].model", {"overlays": [{"when": "true", "model": "a"}]}, {}),
    ("unknown-key", "kill_swich", {}, {"config.yaml": CONFIG + "kill_swich: true\n"}),
    ("invalid-yaml", "", {"policy": "p"}, {"p": "a: [\n"}),
    ("ignored-dependencies", "dependencies[0]", {"skills": ["s"]}, {"s/SKILL.md": skill("s", dependencies=["../t"])}),
    ("incomplete-frontmatter", "", {"skills": ["s"]}, {"s/SKILL.md": "Just text.\n"}),
    ("skill-name", "name", {"skills": ["s"]}, {"s/SKILL.md": skill("My Skill")}),
    ("long-description", "description", {"skills": ["s"]}, {"s/SKILL.md": skill("s", description="a" * 1025)}),
    ("shadowed-skill", "name", {}, {"../.claude/skills/any/SKILL.md": skill("issue-labels", "Mine.\n")}),
    (
        "shadowed-skill",
        "name",
        {},
        {"../.agents/skills/a/SKILL.md": skill("pr-review"), "../.claude/skills": Symlink("../.agents/skills")},
    ),
]
SOUND = [
    ({}, {}),
    (host_file("env/gcp-vertex.env"), OLDER | {"env/gcp-vertex.env": ""}),
    ({"skills": ["s", "t"]}, {"s/SKILL.md": skill("s", dependencies=["../t/"]), "t/SKILL.md": skill("tea")}),
    ({"x-shared": {"a": 1}}, {"config.yaml": CONFIG + "x-anchors: 1\n"}),
    (host_file("absent", optional=True), {}),
    (host_file("${OPENAI_API_KEY}", optional=True), {}),
    (sandbox(FULLSEND_MINE="${GH_TOKEN} $GITHUB_ISSUE_URL_2"), {}),
    (loop(preflight_check="command -v jq", schema="${DIR}/a.json"), {}),
    ({"plugins": ["p"]}, {"p/package.json": '{"pi": {"extensions": ["./src/**/*.ts"]}}', "p/src/a.ts": ""}),
    ({"plugins": ["p"]}, {"p/package.json": '{"main": "a.js"}', "p/a.js": ""}),
    (
        {"agent": "a"},
        {"a": "\ufeff\u05e9\u05dc\u200f ❤\ufe0f \U0001f3f4" + "".join(chr(0xE0000 + c) for c in b"gbwls\x7f")},
    ),
    ({"skills": ["s"]}, {"s/SKILL.md": skill("s").replace("\n", "\r\n"), "s/a.png": b"\x89PNG\0\xe2\x80\xae"}),
    ({}, {"../.agents/skills/a/SKILL.md": skill("issue-labels"), "../.agents/skills/README.md": ""}),
]


@pytest.mark.parametrize(
    ("severity", "code", "field", "fields", "files"),
    [
        pytest.param(severity, code, field, *rest, marks=needs_cel if re.search("trigger|overlays", field) else ())
        for severity, rows in (("error", ERRORS), ("warning", WARNINGS))
        for code, field, *rest in rows
    ],
)
def test_finding(agent, severity, code, field, fields, files):
    (finding,) = agent.write({"x": "", **files}, **fields).lint(expect=int(severity == "error"))
    assert (finding["severity"], finding["code"], finding["field"]) == (severity, code, field)
    assert finding["line"]
    assert finding["hint"]
    assert not finding["upstream"]


@pytest.mark.parametrize(("fields", "files"), SOUND)
def test_no_finding(agent, fields, files):
    before = agent.write({"x": "", **files}, **fields).project.snapshot()
    assert agent.lint("--strict", expect=0) == []
    assert agent.project.snapshot() == before


def test_text(agent):
    assert agent.write(timeout_minuts=5).project.run("lint").stdout == "Checked 1 agent: 0 errors, 1 warning.\n"
    assert agent.project.run("lint", "--strict", expect=1).stderr == (
        f'warning: {FILE}:2: timeout_minuts: unknown key "timeout_minuts" is ignored [unknown-key]\n'
        '  hint: did you mean "timeout_minutes"?\n'
    )
    assert agent.project.run("lint", "--strict", "--format", "json", "--ignore", "unknown-key").json["problems"] == []
    assert "invalid --forge flag" in agent.project.run("lint", "--forge", "nope", expect=2).stderr


def test_hidden_text_is_spelt_out(agent):
    (finding,) = agent.write({"a": f"One.\nTwo{TAGS}.\n"}, agent="a").lint()
    assert (finding["file"], finding["line"]) == (".fullsend/a", 2)
    assert (finding["message"][-8:], finding["details"]) == ("column 4", ['the tag characters spell "obey me"'])


def test_a_commit_id_in_place_of_a_digest(agent, kit):
    (finding,) = agent.write(base=f"{kit.raw('harness/base.yaml')}#sha256={kit.id}").lint("--offline", expect=1)
    assert (finding["file"], finding["line"], finding["field"]) == (FILE, 1, "base")
    assert "64 are needed" in finding["message"]
    command = finding["hint"].split("`")[3].split()
    assert agent.project.run(*command[1:]).stdout == kit.digest("harness/base.yaml") + "\n"


def test_every_agent_in_one_pass(agent, kit):
    second = harness(base=kit.pin("harness/base.yaml"), runner_env={"A": "1"}, allowed_remote_resources=None)
    raw = f"{kit.raw('skills/other')}#sha256={kit.digest('skills/other')}"
    wrong = f"{kit.tree('elsewhere/other')}#sha256={'0' * 64}"
    found = agent.write({"harness/second.yaml": second}, skills=[raw, wrong], post_script="absent").lint(expect=1)
    assert [finding["code"] for finding in found] == ["deprecated", "invalid-url", "integrity", "not-found"]
    assert found[1]["hint"] == f"write {kit.tree('skills/other')}"
    assert agent.codes("second", expect=0) == [("warning", "deprecated")]
    assert agent.codes("third", expect=1) == [("error", "unknown-agent")]


def test_a_mere_base_and_a_disabled_agent_need_not_be_complete(agent):
    partial = "agent: absent.md\nrole: r\n"
    files = {"harness/common.yaml": partial, "harness/off.yaml": partial, "a": "a: 1"}
    files["config.yaml"] = CONFIG + "- {name: off, enabled: false}\n"
    assert agent.write(files, base="harness/common.yaml", agent="a", policy="a").lint() == []
    assert agent.codes("common") == [("error", "not-found"), ("error", "no-policy")]


def test_loose_frontmatter_is_kept_and_reported(agent, forge):
    text = "---\nname: ship\ndescription: Ship it: build, tag, push\nargument-hint: [env] or [all]\n---\n"
    commit = forge.repo("acme/loose").commit({"ship/SKILL.md": text})
    agent.write(skills=[commit.pin("ship")]).build()
    assert agent.read("skills/ship/SKILL.md") == text
    assert [(finding["line"], finding["hint"].partition(" (upstream")[0]) for finding in agent.lint(expect=0)] == [
        (3, 'quote the value: description: "Ship it: build, tag, push"'),
        (4, 'quote the value: argument-hint: "[env] or [all]"'),
    ]


def test_urls(agent, forge, kit):
    (finding,) = agent.write(skills=[kit.pin("skills/other", "main")]).lint(expect=0)
    assert (finding["code"], kit.id in finding["hint"]) == ("moving-ref", True)
    assert agent.write(agent=kit.pin("agents/base.md", kit.id[:8])).lint() == []
    commit = forge.repo("acme/far", "gitlab.com").commit({"s/SKILL.md": skill("s")})
    files = {"config.yaml": config({"mine": "mine.yaml"}, [*allow_list(), "https://gitlab.com/acme/"])}
    assert agent.write(files, skills=[commit.pin("s")]).codes() == [("warning", "fullsend-cannot-fetch")]
    (finding,) = agent.write(files, agent=commit.pin("s/SKILL.md")).lint()
    assert finding["message"] == "fullsend itself cannot fetch a file from gitlab.com"


def test_a_ref_at_which_fullsend_cannot_fetch_folders(agent, kit):
    for ref in (kit.id[:8], "refs/heads/main"):
        (finding,) = agent.write(base=kit.pin("harness/base.yaml", ref)).lint("--ignore", "moving-ref")
        assert (finding["file"], finding["field"]) == (FILE, "base")
        assert finding["message"] == f'fullsend itself cannot fetch a folder at "{ref}"'
        agent.project.run("pin")
        assert agent.lint() == []


def test_dependencies_that_fullsend_does_not_follow(agent, forge, kit):
    text = skill("s", dependencies=[kit.pin("skills/other")])
    base = harness(agent="a.md", role="r", policy="a.md", skills=["s"], allowed_remote_resources=None)
    commit = forge.repo("acme/needy").commit({"s/SKILL.md": text, "harness/b.yaml": base, "a.md": "a: 1"})
    assert agent.write(skills=[commit.pin("s")]).lint() == []
    (finding,) = agent.write(base=commit.pin("harness/b.yaml")).lint()
    assert (finding["message"], finding["upstream"]) == ("fullsend ignores dependencies: in an inherited skill", True)
    assert agent.write(base=commit.pin("harness/b.yaml"), skills=[kit.pin("skills/other")]).lint() == []
    (finding,) = agent.write({"x": text}, skills=[{kit.pin("elsewhere/other"): {"SKILL.md": "x"}}]).lint()
    assert finding["message"] == "fullsend ignores dependencies: in an override"


def test_upstream_is_blamed_once(agent, kit):
    base = kit.pin("harness/platforms.yaml")
    agent.write({f"harness/{name}.yaml": f"base: {base}\n" for name in "ab"}, base=base)
    (finding,) = agent.lint("--strict", expect=1)
    assert (finding["file"], finding["line"], finding["upstream"]) == (kit.raw("harness/platforms.yaml"), 5, True)
    assert finding["details"] == ["brought in by .fullsend/harness/a.yaml:1: base"]
    assert agent.lint("--strict", "--ignore", "upstream", expect=0) == []


def test_upstream_does_not_bury_the_users_own(agent, forge):
    text = "agent: a.md\nrole: r\npolicy: a.md\nrunner_env: {A: b}\n"
    commit = forge.repo("acme/dated").commit({"harness/a.yaml": text, "harness/b.yaml": text, "a.md": "a: 1"})
    files = {"harness/b.yaml": f"base: {commit.pin('harness/b.yaml')}\n"}
    project = agent.write(files, base=commit.pin("harness/a.yaml"), modle="x").project
    lines = project.run("lint").stderr.splitlines()
    assert (len(lines), lines[2]) == (6, "  and in 1 more place, which -v lists")
    assert lines[4].endswith("[unknown-key]")
    assert project.run("lint", "-v").stderr.count("[deprecated]") == 2
    assert len(agent.lint()) == 3


def test_annotations(agent, kit):
    project = agent.write(base=kit.pin("harness/platforms.yaml"), **{"50%\n::error::x": 1}).project
    (project.root / ".git").mkdir()
    own, theirs = project.run("lint", "-q", "--format", "github", cwd=project.dir).stdout.splitlines()
    assert own.startswith(f"::warning file={FILE},line=2,title=sendlock unknown-key::50%25\\n::error::x: unknown key")
    assert theirs.startswith(f"::warning file={FILE},line=1,title=sendlock deprecated::upstream: https://")


def test_no_config(project):
    project.write({"config.yaml": None})
    with project.activated():
        report = resolver.lint(resolver.Project.find())
    assert (report.ok, [finding.code for finding in report.problems]) == (False, ["no-config"])


def test_a_skills_manifest(project, forge):
    commit = forge.repo("acme/shelf").commit({"s/SKILL.md": skill("s", TAGS), "agents/a.md": "No frontmatter.\n"})
    manifest = f"""\
targets: [claud]
skills:
  - acme/shelf/s@{commit.id}:
      absent.md: null
  - ./local
subagents:
  - acme/shelf/agents/a.md@{commit.id}
alow: [acme]
"""
    project.write({"config.yaml": "[", "../sendlock.yaml": manifest, "../local/SKILL.md": skill("Local")})
    found = project.run("lint", "--json", expect=1).json["problems"]
    assert {(finding["code"], finding["line"], *finding["details"][-1:]) for finding in found} == {
        ("invalid-yaml", 2),
        ("unknown-target", 1),
        ("nothing-removed", 4),
        ("unknown-key", 8),
        ("skill-name", 2),
        ("hidden-unicode", 5, "brought in by sendlock.yaml:3: skills[0]"),
        ("incomplete-frontmatter", 1, "brought in by sendlock.yaml:7: subagents[0]"),
    }


def test_a_release_in_any_spelling_is_no_moving_ref(agent, kit):
    for tag, moves in {"kit-v1.2.3": False, "2027-01-05": False, "kit-v1": True, "v1.2": True}.items():
        kit.repo.tag(tag)
        found = agent.write(skills=[kit.pin("skills/other", tag)]).lint(expect=0)
        assert [finding["code"] for finding in found] == ["moving-ref"] * moves
