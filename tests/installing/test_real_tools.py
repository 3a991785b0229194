"""The real tools list what was installed. Opt-in, since each takes hundreds of megabytes: see docs/skills.md.

Their only way out is the test's own proxy, which shows that no model was asked.
"""

import json
import os
import subprocess
from pathlib import Path

import pytest

from tests.installing.helpers import manifest, put
from tests.support import skill

PROGRAMS = {name: os.environ.get(f"SENDLOCK_TEST_{name.upper()}") for name in ("claude", "opencode", "vibe")}
QUIET = {
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "DISABLE_AUTOUPDATER": "1",
    "OPENCODE_DISABLE_AUTOUPDATE": "1",
    "OPENCODE_DISABLE_MODELS_FETCH": "1",
    "PYTHONPATH": None,
}
SUBAGENTS = {
    "reader.md": "---\nname: reader\ndescription: Use when: unsure\ntools: Read\nmodel: sonnet\ncolor: blue\n---\nRead.\n",
    "careful.md": "---\ndescription: Careful.\nmode: subagent\npermission:\n  bash: deny\n---\nTake care.\n",
    "cli.md": "\ufeff---\r\nname: cli\r\ndescription: Saved on Windows.\r\n---\r\nType.\r\n",
    "bare.md": "No frontmatter.\n",
}
NAMES = {"diff-reviewer", "reader", "careful", "cli", "bare"}
AWKWARD = {
    "long": skill("long", description="x" * 1025),
    "colon": "---\nname: colon\ndescription: Ship it: now\n---\nShip.\n",
    "outer": skill("outer"),
    "outer/inner": skill("inner"),
}
OURS = {"review", "deploy", "long", "colon", "outer", "inner"}


def needs(tool):
    return pytest.mark.skipif(not PROGRAMS[tool], reason=f"set SENDLOCK_TEST_{tool.upper()}")


@pytest.fixture(params=[[], ["--user"]], ids=["project", "user"])
def install(request, project, forge, kit):
    def install(tool):
        """Returns the skills that sendlock says the tool will load."""
        put(project, {".git": None})
        subprocess.run(["git", "init", "-q"], cwd=project.root, env=project.environ(), check=True)
        kit.commit({f"agents/{name}": text for name, text in SUBAGENTS.items()})
        kit.commit({f"skills/{name}/SKILL.md": text for name, text in AWKWARD.items()})
        manifest(project, "acme/kit/skills/*", subagents=["acme/kit/agents/*"], targets=[tool])
        project.run("install", *request.param)
        forge.clear_traffic()
        listing = project.run("skills", "list", "--target", tool, "--json").json
        assert {one["name"] for one in listing["subagents"]} == NAMES
        return {one["name"] for one in listing["skills"] if one["status"] == "loaded"}

    yield install
    assert [sent.url for sent in forge.requests if sent.method == "POST"] == []
    project.run("verify")


def ask(project, tool, *args, stdin=""):
    command, env = [PROGRAMS[tool], *args], project.environ(QUIET)
    done = subprocess.run(command, cwd=project.root, env=env, input=stdin, capture_output=True, text=True, timeout=180)
    assert done.returncode == 0, done.stderr
    return done.stdout


@needs("claude")
def test_claude_code(project, install):
    predicted = install("claude")
    request = {"type": "control_request", "request_id": "1", "request": {"subtype": "initialize"}}
    formats = ("--input-format", "stream-json", "--output-format", "stream-json")
    lines = ask(project, "claude", "-p", "--verbose", *formats, stdin=json.dumps(request) + "\n").splitlines()
    reply = next(m for m in map(json.loads, lines) if m["type"] == "control_response")["response"]["response"]
    assert {command["name"] for command in reply["commands"]} & OURS == predicted == OURS - {"inner"}
    assert any(command["description"].startswith("The review skill.") for command in reply["commands"])
    assert {agent["name"] for agent in reply["agents"]} >= NAMES


@needs("opencode")
def test_opencode(project, install):
    predicted = install("opencode")
    skills = json.loads(ask(project, "opencode", "debug", "skill", "--pure"))
    assert {found["name"] for found in skills} & OURS == predicted == OURS
    agents = {name: json.loads(ask(project, "opencode", "debug", "agent", name, "--pure")) for name in NAMES}
    assert {agent["mode"] for agent in agents.values()} == {"subagent"}
    assert agents["diff-reviewer"]["prompt"] == "Find the blockers."
    assert (agents["reader"]["tools"]["read"], agents["reader"]["tools"]["bash"]) == (True, False)
    assert (agents["diff-reviewer"]["tools"]["bash"], agents["careful"]["tools"]["bash"]) == (True, False)


@needs("vibe")
def test_vibe(project, install):
    predicted = install("vibe")
    found = json.loads(ask(project, "vibe", str(Path(__file__).with_name("ask_vibe.py"))))
    assert set(found["skills"]) & OURS == predicted == {"review", "deploy", "outer"}
    assert found["subagents"].keys() >= NAMES
    assert found["subagents"]["diff-reviewer"] == {"prompt": "Find the blockers.", "may_run_bash": True}
    assert found["subagents"]["reader"] == {"prompt": "Read.", "may_run_bash": False}
    assert found["subagents"]["cli"]["prompt"] == "Type." != found["main_prompt"]
