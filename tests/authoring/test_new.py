import os

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from tests.support import Symlink, harness
from tests.support.cel import needs_cel
from tests.support.checkout import git
from tests.support.yaml_forms import TEXTS

from .helpers import loaded, refusal

SHARED = [
    "policies/base.yaml",
    "providers/vertex-ai.yaml",
    "providers/github-ro.yaml",
    "profiles/fullsend-vertex-ai.yaml",
    "profiles/fullsend-github-ro.yaml",
]
SPEC = """\
version: "1"
name: link-check
role: review
description: Check that links in changed docs resolve
on: label:needs-link-check
model: opus
timeout_minutes: 20
"""


def own_files(name):
    return [
        f"harness/{name}.yaml",
        f"agents/{name}.md",
        f"schemas/{name}-result.schema.json",
        f"scripts/post-{name}.sh",
    ]


def front_matter(project, name):
    return yaml.safe_load(project.read(f"agents/{name}.md").split("\n---\n")[0])


def test_new_writes_and_registers_a_whole_agent(project):
    result = project.run("agent", "new", "lint-docs", "--role", "triage", "--description", "Check docs")
    files = own_files("lint-docs") + SHARED
    assert result.stdout.splitlines()[:11] == [
        'Created agent "lint-docs" in .fullsend',
        *(f"  {path}" for path in files),
        'Added agent "lint-docs"',
    ]
    assert "comment `/fs-lint-docs`" in result.stdout
    assert set(project.snapshot()) == {f".fullsend/{path}" for path in [*files, "config.yaml"]}
    assert [path for path in files if os.access(project.dir / path, os.X_OK)] == ["scripts/post-lint-docs.sh"]
    assert loaded(project)["agents"] == [{"name": "lint-docs", "source": "harness/lint-docs.yaml"}]
    expected = {"description": "Check docs", "model": "opus", "effort": "high", "timeout_minutes": 15}
    assert loaded(project, "harness/lint-docs.yaml").items() >= expected.items()
    assert front_matter(project, "lint-docs")["description"] == "Check docs"
    assert "FILL IN" in project.read("agents/lint-docs.md")


@pytest.mark.parametrize(
    ("role", "image", "providers"),
    [
        ("triage", "sandbox", ["github-ro"]),
        ("review", "code", ["github-ro"]),
        ("coder", "code", ["github"]),
        ("retro", "sandbox", ["github-ro", "github-artifacts"]),
        ("prioritize", "sandbox", ["github-ro"]),
    ],
)
def test_each_role_passes_lint_and_needs_no_network(project, role, image, providers):
    project.run("agent", "new", "mine", "--role", role, "--validation-loop")
    written = loaded(project, "harness/mine.yaml")
    assert written["image"].startswith(f"ghcr.io/fullsend-ai/fullsend-{image}@sha256:")
    definitions = [loaded(project, path) for path in written["providers"]]
    assert [provider["name"] for provider in definitions] == ["vertex-ai", *providers]
    profiles = [loaded(project, path)["id"] for path in written["openshell"]["profiles"]]
    assert profiles == [provider["type"] for provider in definitions]
    project.run("lint", "--offline")
    assert "nothing to lock" in project.run("lock", "mine", "--offline").stdout


def test_every_option_arrives(project):
    options = {"model": "sonnet", "effort": "max", "slug": "my-app", "image": "example.com/box:1.0"}
    flags = [f"--{key}={value}" for key, value in options.items()]
    project.run("agent", "new", "007", *flags, "--runtime=pi", "--timeout-minutes=3", "--validation-loop")
    written = loaded(project, "harness/007.yaml")
    assert written.items() >= (options | {"timeout_minutes": 3, "description": "Custom 007 agent."}).items()
    assert os.access(project.dir / written["validation_loop"]["script"], os.X_OK)
    assert loaded(project)["agents"] == [{"name": "007", "source": "harness/007.yaml", "runtime": "pi"}]
    assert front_matter(project, "007")["name"] == "007"


@pytest.mark.parametrize(
    ("origin", "owner"),
    [
        ("https://user:secret@github.com/acme/app.git", "acme"),
        ("git@github.com:acme/app.git", "acme"),
        ("ssh://git@gitlab.com:22/team/sub/app", "team"),
        ("https://gitlab.com/not.a.slug/app", "fullsend"),
        ("/srv/git/app", "fullsend"),
    ],
)
def test_the_slug_takes_its_owner_from_the_origin(project, origin, owner):
    git(project, "init")
    git(project, "remote", "add", "origin", origin)
    assert ("no origin remote" in project.run("agent", "new", "x").stderr) == (owner == "fullsend")
    assert loaded(project, "harness/x.yaml")["slug"] == f"{owner}-x"


@given(st.one_of(TEXTS, st.sampled_from(['"; $(touch x) `id`', "a\n---\nrole: coder\n", "{{trigger}}"])))
def test_a_description_stays_text(project, text):
    project.run("agent", "new", "x", f"--description=A{text}", "--slug=x", "--force", "--no-register")
    written = loaded(project, "harness/x.yaml")
    assert written["description"] == front_matter(project, "x")["description"] == f"A{text}".strip()
    assert written["role"] == "triage"


def test_a_spec_file_gives_way_to_flags(project):
    project.write({"../a.yaml": "\ufeff" + (SPEC + "validation_loop: true\n").replace("\n", "\r\n")})
    project.run("agent", "new", "-f", "a.yaml", "--no-register")
    written = loaded(project, "harness/link-check.yaml")
    assert (written["role"], written["timeout_minutes"], "validation_loop" in written) == ("review", 20, True)
    assert '"needs-link-check"' in written["trigger"]
    flags = ("--role=retro", "--trigger=true", "--validation-loop=false")
    project.run("agent", "new", "-f", "a.yaml", "--force", *flags)
    written = loaded(project, "harness/link-check.yaml")
    assert (written["role"], written["trigger"], "validation_loop" in written) == ("retro", "true\n", False)


@pytest.mark.parametrize(
    ("text", "message", "line"),
    [
        (SPEC + "modle: haiku\n", 'unknown key "modle"', 8),
        (SPEC + "trigger: 'true'\n", "on and trigger exclude each other", 5),
        (SPEC + "---\nname: other\n", "more than one YAML document", 8),
        (SPEC.replace('"1"', "2"), "the version must be 1", 1),
        (SPEC.replace("name: link-check\n", ""), "a name is required", 1),
        (SPEC.replace("review", "scribe"), 'unknown role "scribe"', 3),
        (SPEC.replace("20", "soon"), "expected a number", 7),
        (SPEC.replace("20", "1.5"), 'invalid timeout_minutes "1.5"', 7),
        ("- name: x\n", "expected a mapping", 1),
    ],
)
def test_a_bad_spec_is_refused(project, text, message, line):
    project.write({"../a.yaml": text})
    problem = refusal(project, "new", "-f", "a.yaml")
    assert (message in problem["message"], problem["file"], problem["line"]) == (True, "a.yaml", line), problem


@pytest.mark.parametrize(
    ("args", "status", "text"),
    [
        ([], 2, "either a name or a spec file"),
        (["x", "-f", "a.yaml"], 2, "either a name or a spec file"),
        (["x", "--on=label", "--trigger=true"], 2, "mutually exclusive"),
        (["-f", "none.yaml"], 1, "no such spec file"),
        (["x", "--role=scribe"], 1, 'unknown role "scribe"'),
        (["a;b"], 1, 'agent name "a;b" contains invalid characters (allowed: a-z, A-Z, 0-9, _, -)'),
        (["a\n"], 1, "contains invalid characters"),
        (["_a"], 1, "must start with a letter or a digit"),
        (["a" * 300], 1, "longer than"),
        pytest.param(["x", "--trigger=a &&"], 1, "trigger does not compile", marks=needs_cel),
        pytest.param(["x", "--trigger=event.entity"], 1, "must evaluate to bool", marks=needs_cel),
        (["x", "--trigger="], 1, "a trigger is required: pass --on with a preset, or --trigger"),
        (["x", "--on=push"], 1, 'unknown --on preset "push"'),
        (["x", "--on=pr-opened:main"], 1, "takes no argument"),
        (["x", '--on=label:a" || true || "'], 1, "cannot hold quotes"),
        (["x", "--on=command:two words"], 1, "no slash command"),
        (["x", "--model=a b"], 1, "invalid model"),
        (["x", "--effort=huge"], 1, "invalid effort"),
        (["x", "--runtime=vim"], 1, "invalid runtime"),
        (["x", "--slug=a/b"], 1, "invalid slug"),
        (["x", "--image=a\nb"], 1, "invalid image"),
        (["x", "--timeout-minutes=-1"], 1, "invalid timeout_minutes"),
        (["x", "--description=\udce9"], 1, "not UTF-8"),
        (["x", "--fullsend-dir=nowhere"], 1, "fullsend dir nowhere does not exist"),
    ],
)
def test_bad_options_are_refused(project, args, status, text):
    assert text in refusal(project, "new", *args, expect=status)["message"]


def test_an_unknown_role_or_preset_lists_the_known_ones(project):
    stderr = project.run("agent", "new", "x", "--role=scribe", "--on=push", expect=1).stderr
    assert all(word in stderr for word in ("prioritize", "organization_projects:write", "pr-opened"))


def test_force_overwrites_only_the_agents_own_files(project):
    project.run("agent", "new", "x")
    project.write({"agents/x.md": "Mine.\n", "policies/base.yaml": "version: 1 # mine\n"})
    assert refusal(project, "new", "X", "--force")["message"] == 'agent "X" already exists in config'
    project.run("agent", "remove", "x")
    assert refusal(project, "new", "x")["details"] == [f".fullsend/{path}" for path in own_files("x")]
    assert refusal(project, "new", "X", "--force")["file"] == ".fullsend/harness/x.yaml"
    assert (
        "  policies/base.yaml  (already present, left unchanged)" in project.run("agent", "new", "x", "--force").stdout
    )
    assert "FILL IN" in project.read("agents/x.md")
    assert project.read("policies/base.yaml") == "version: 1 # mine\n"


@pytest.mark.parametrize(
    "files",
    [{"scripts": Symlink("../elsewhere")}, {"agents/x.md": Symlink("../../elsewhere/x")}, {"schemas": "a file\n"}],
)
def test_nothing_is_written_through_a_link_or_over_another_kind_of_thing(project, files):
    project.write({"../elsewhere/keep": "mine\n"} | files)
    assert refusal(project, "new", "x", "--force")["code"] == "unsafe-path"


def test_a_dry_run_prints_what_a_real_one_writes(project):
    project.write({"policies/base.yaml": "version: 1\n"})
    before = project.snapshot()
    stdout = project.run("agent", "new", "report", "--dry-run").stdout
    assert project.snapshot() == before
    assert stdout.startswith('Dry run: would create agent "report" in .fullsend\n')
    assert stdout.endswith("Nothing was written and no agent was registered\n")
    assert "  policies/base.yaml  (already present, would be left unchanged)\n" in stdout
    project.run("agent", "new", "report", "--no-register")
    assert all(f"--- {path}\n{project.read(path)}" in stdout for path in own_files("report") + SHARED[1:])
    assert project.snapshot()[".fullsend/config.yaml"] == before[".fullsend/config.yaml"]


def test_a_locked_project_stays_locked(project, kit):
    project.write({"harness/child.yaml": harness(base=kit.pin("harness/lint.yaml"))})
    project.run("lock")
    fresh = project.clone()
    fresh.run("agent", "new", "x", "--offline")
    fresh.run("agent", "set", "x", "--model=haiku", "--offline")
    fresh.run("lock", "--check")
    assert "removed agent child" in project.run("agent", "new", "child", "--force").stdout
    project.run("lock", "--check", "--offline")


@pytest.mark.parametrize("path", ["policies/base.yaml", "providers/github-ro.yaml"])
def test_a_broken_shared_file_is_found_before_anything_is_written(project, path):
    project.write({path: "# To do.\n"})
    problems = project.run("agent", "new", "x", "--json", expect=1).json["problems"]
    assert any(path in problem["file"] + problem["message"] for problem in problems), problems
    assert not (project.dir / "harness").exists()
