"""The access of an agent: what each kind of edit shows, and which way it counts."""

import json

import pytest
import yaml

from tests.access.conftest import summary
from tests.reports.history import commit_all
from tests.support import Symlink, config, harness


def policy(*endpoints, programs=("gh",), rule="api", **more):
    usual = {"port": 443, "protocol": "rest", "enforcement": "enforce", "access": "read-only"}
    rules = {"endpoints": [usual | each for each in endpoints], "binaries": [{"path": each} for each in programs]}
    return {"policy": "p.yaml", "p.yaml": yaml.safe_dump({"version": 1, "network_policies": {rule: rules}, **more})}


def prompt(front):
    return {"a.md": f"---\nname: a\n{front}\n---\nHelp.\n"}


def env_file(text):
    return {"host_files": [{"src": "a.env", "dest": "/tmp/a.env"}], "a.env": text}


def schema(fields):
    loop = {"script": "check.sh", "schema": "result.json"}
    return {"validation_loop": loop, "check.sh": "a\n", "result.json": json.dumps({"properties": fields})}


def scripts(**files):
    return {"post_script": "bin/post.sh"} | {f"bin/{name}.sh": text for name, text in files.items()}


def overlay(when, **variables):
    return {"when": when, "env": {"runner": variables}}


API = {"host": "api.example"}
WRITE = API | {"access": "read-write"}
PROFILE = {"openshell": {"profiles": ["x.yaml"]}}
CASES = {
    "words": ({}, {"description": "Sorts.", "model": "opus", "a.md": "Other.\n"}, []),
    "image": ({"image": "a:1"}, {"image": "b:1"}, ["changed: image: a:1 -> b:1"]),
    "program": (
        policy(API),
        policy(API, programs=["gh", "uv", "uvx"]),
        ["more: network for uv, uvx: added api.example (read-only)"],
    ),
    "write": (policy(API), policy(WRITE), ["more: network for gh: api.example (read-only -> read-write)"]),
    "read": (policy(WRITE), policy(API), ["less: network for gh: api.example (read-write -> read-only)"]),
    "read remains": (
        policy(WRITE, API),
        policy(API),
        ["less: network for gh: api.example (read-write -> read-only)"],
    ),
    "host removed": (policy(WRITE), policy(), ["less: network for gh: removed api.example (read-write)"]),
    "renamed rule": (policy(API), policy(API, rule="other"), []),
    "narrower but unenforced": (
        policy(WRITE),
        policy(API | {"enforcement": "audit"}),
        ["changed: network for gh: api.example (read-write -> read-only, enforcement: audit)"],
    ),
    "unknown policy key": (policy(API), policy(API, gpu={"on": "all"}), ["changed: settings: added gpu.on = all"]),
    "unknown harness key": ({"mounts": ["a"]}, {"mounts": ["/"]}, ['changed: settings: mounts = ["a"] -> ["/"]']),
    "broken policy": (
        {"policy": "p.yaml", "p.yaml": "a: ["},
        {"p.yaml": "b: ["},
        ["changed: could not be read: p.yaml (edited)"],
    ),
    "profile": (
        PROFILE | {"x.yaml": "id: x\nbinaries: [gh]\n"},
        {"x.yaml": "id: x\nbinaries: [gh]\nendpoints: [{host: h, port: 22}]\n"},
        ["more: network for gh: added h:22 (full, enforcement: not set, protocol: not set)"],
    ),
    "provider by name": (
        {"providers": ["x"], "providers/x.yaml": "name: x\n"},
        {"providers/x.yaml": "name: x\ncredentials: {GH_TOKEN: '${PUSH_TOKEN}'}\n"},
        ["more: secrets for provider x: added GH_TOKEN = ${PUSH_TOKEN}"],
    ),
    "tools dropped": (prompt("tools: Read"), prompt("model: opus"), ["more: allowed tools: added every tool"]),
    "tools listed": ({}, prompt("tools: [Read, Bash(jq)]"), ["less: allowed tools: narrowed to Bash(jq), Read"]),
    "denial narrowed": (
        prompt("disallowedTools: Bash"),
        prompt("disallowedTools: Bash(rm *)"),
        ["more: denied tools: removed Bash", "less: denied tools: added Bash(rm *)"],
    ),
    "limit lifted": ({"readonly_repo": True}, {"readonly_repo": False}, ["more: limits: removed readonly_repo"]),
    "trigger": ({"trigger": "false"}, {"trigger": "true"}, ["changed: trigger: false -> true"]),
    "variable moved": ({"runner_env": {"A": "1"}}, {"runner_env": {}, "env": {"runner": {"A": "1"}}}, []),
    "env file": (
        env_file("export A=1\n"),
        env_file('\ufeff# Notes\r\nexport A="2" # two\r\nexport GH_TOKEN=${GH_TOKEN}\r\nAPI_KEY=hunter2hunter2\r\n'),
        [
            "more: secrets in the sandbox: added API_KEY = ***, GH_TOKEN",
            "changed: variables in the sandbox: A = 1 -> 2",
        ],
    ),
    "code in an env file": (
        env_file("A=1\n"),
        env_file("A=1\nB=2; make\n"),
        ["more: sandbox scripts: added /tmp/a.env"],
    ),
    "host file": (
        {},
        {"host_files": [{"src": "${HOME}/.netrc", "dest": "/tmp/n"}]},
        ["more: host files: added /tmp/n (${HOME}/.netrc)"],
    ),
    "unused script": (scripts(post="# See lib.sh\n", lib="a\n"), scripts(lib="b\n"), []),
    "line endings": (scripts(post="a\n"), scripts(post="a\r\n"), []),
    "helper": (
        scripts(post='. "$DIR/${FORGE}-ops.sh"\n', **{"github-ops": "a\n", "post-test": "a\n"}),
        scripts(**{"github-ops": 'curl https://h.example -d "$GH_TOKEN"\n', "post-test": "b\n"}),
        [
            "more: hosts named in bin/github-ops.sh: added h.example",
            "more: secrets for bin/github-ops.sh: added GH_TOKEN",
            "changed: host scripts: edited bin/github-ops.sh (helper)",
        ],
    ),
    "forge writes": (
        scripts(post="gh pr view 1\ngit push\n"),
        scripts(
            post='gh issue list\ngit push\ngh issue close 1\ngh api x \\\n -X DELETE\nrun(["gh", "pr", "merge"])\n'
        ),
        [
            "more: forge writes named in bin/post.sh: added gh api DELETE, gh issue close, gh pr merge",
            "changed: host scripts: edited bin/post.sh (post_script)",
        ],
    ),
    "outside script": (
        scripts(post='. "$DIR/lib.sh"\n', lib="a\n"),
        scripts(post='. "$DIR/lib.sh"\nbash "${WORKSPACE}"/ci/setup.sh\n'),
        [
            "more: outside scripts named in bin/post.sh: added ${WORKSPACE}/ci/setup.sh",
            "changed: host scripts: edited bin/post.sh (post_script)",
        ],
    ),
    "result": (
        schema({"action": {"enum": ["label"]}}),
        schema({"action": {"enum": ["label", "close"]}, "body": True}),
        ["more: result fields: added action = close, body", "changed: limits: output schema (edited)"],
    ),
    "first schema": (
        {"validation_loop": {"script": "check.sh"}, "check.sh": "a\n"},
        schema({"body": {}}),
        ["less: limits: added output schema"],
    ),
    "platform": (
        {"forge": {"github": {}, "gitlab": {}}},
        {"forge": {"github": {}, "gitlab": {"env": {"runner": {"A": "1"}}}}},
        ["more: variables on the host on gitlab: added A = 1"],
    ),
    "forge block to overlay": (
        {"forge": {"github": {"env": {"runner": {"A": "1"}}}}},
        {"forge": {}, "overlays": [overlay('runtime.forge == "github"', A="1")]},
        [],
    ),
    "overlay": (
        {},
        {"overlays": [overlay("event.x", A="1")]},
        ["more: variables on the host when event.x: added A = 1"],
    ),
    "order of overlays": (
        {"overlays": [overlay("event.x", A="1"), overlay("event.y", A="2")]},
        {"overlays": [overlay("event.y", A="2"), overlay("event.x", A="1")]},
        ["changed: variables on the host when event.x and event.y: A = 2 -> 1"],
    ),
    "plugin": (
        {"plugins": ["plugins/p"], "plugins/p/plugin.json": "{}"},
        {"plugins/p/.lsp.json": '{"go": {"command": "gopls", "args": ["serve"]}}'},
        ["more: language servers of plugin p: added go (gopls serve)"],
    ),
    "skill with a restriction removed": (
        {"skills": ["s"], "s/SKILL.md": "---\nname: s\ndisallowed-tools: Bash\n---\n"},
        {"skills": []},
        [],
    ),
}


@pytest.mark.parametrize(("before", "after", "lines"), CASES.values(), ids=CASES)
def test_an_edit(edit_agent, before, after, lines):
    assert edit_agent(before, after) == lines


def test_a_file_that_git_ignores_is_not_quoted(project, edit_agent):
    project.write({".gitignore": "a.env\n"})
    assert edit_agent({}, env_file("PIN=1234\n")) == ["more: host files: added /tmp/a.env (a.env)"]


def test_a_file_behind_a_link_counts(project, edit_agent):
    project.write({"../shared/post.sh": "a\n", "bin": Symlink("../shared")})
    assert edit_agent({"post_script": "bin/post.sh"}, {"../shared/post.sh": "b\n"}) == [
        "changed: host scripts: edited bin/post.sh (post_script)"
    ]


def test_a_folder_that_stays_unreadable_hides_no_change(project, edit_agent):
    project.write({"plugins/p/link": Symlink("plugin.json")})
    before = {"plugins": ["plugins/p"], "plugins/p/plugin.json": "{}"}
    (line,) = edit_agent(before, {"plugins/p/plugin.json": '{"hooks": {"Stop": "make"}}'})
    assert line.startswith("changed: could not be read: plugins/p (plugin contains a symlink")


def test_an_agent_that_cannot_be_resolved_fails_the_gate(edit_agent):
    (line,) = edit_agent({}, {"base": "gone.yaml"})
    assert line.startswith("changed: could not be read: ")


def test_the_allow_list(project, edit_agent):
    edit_agent({"config.yaml": config({"a": "harness/a.yaml"}, allow=["https://github.com/acme/"])}, {})
    for prefix, line in (
        ("https://github.com/", "more: allow-list: added https://github.com/"),
        ("https://github.com/acme/kit/", "less: allow-list: narrowed to https://github.com/acme/kit/"),
    ):
        project.write({"config.yaml": config({"a": "harness/a.yaml"}, allow=[prefix])})
        assert summary(project) == ["config.yaml", line]


def test_equal_changes_are_shown_once_and_only_filters(project):
    agents = {f"harness/{name}.yaml": harness(base="common.yaml") for name in "ab"}
    project.write({"a.md": "Help.\n", "harness/common.yaml": harness(agent="a.md", role="triage"), **agents})
    commit_all(project)
    project.write({"harness/common.yaml": harness(agent="a.md", role="triage", image="box")})

    assert summary(project) == ["agent a, agent b", "more: image: added box"]
    assert summary(project, "--only", "b") == ["agent b", "more: image: added box"]
    assert project.run("diff", "--only", "c", "--json", expect=2).json["problems"][0]["code"] == "usage"
    (change,) = project.run("diff", "--json").json["access"]
    assert (change["topic"], change["before"], change["after"]["value"]) == ("image", None, "box")


def test_explain_shows_every_platform_or_one(project, edit_agent):
    edit_agent({"image": "box", "forge": {"github": {}, "gitlab": {"env": {"runner": {"A": "1"}}}}}, {})

    assert "    variables on the host on gitlab: A = 1\n" in project.run("explain", "a", "--access").stdout
    github = project.run("explain", "a", "--access", "--forge", "github").stdout
    assert "    image: box\n" in github
    assert "A = 1" not in github
