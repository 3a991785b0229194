"""The real tools list what was installed. Opt-in, since each takes hundreds of megabytes.

See docs/reference/targets.md.
Their only way out is the test's own proxy, which shows that no model was asked.
"""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from tests.installer.helpers import manifest, put
from tests.support import skill

QUIET = {
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "COPILOT_OFFLINE": "true",
    "DISABLE_AUTOUPDATER": "1",
    "GEMINI_CLI_TRUST_WORKSPACE": "true",
    "OPENCODE_DISABLE_AUTOUPDATE": "1",
    "OPENCODE_DISABLE_MODELS_FETCH": "1",
    "PYTHONPATH": None,
}
SUBAGENTS = {
    "reader.md": "---\nname: reader\ndescription: Use: now\ntools: Read\nmodel: sonnet\ncolor: blue\n---\nRead.\n",
    "careful.md": "---\ndescription: Careful.\nmode: subagent\npermission:\n  bash: deny\n---\nTake care.\n",
    "cli.md": "\ufeff---\r\nname: cli\r\ndescription: Saved on Windows.\r\n---\r\nType.\r\n",
    "bare.md": "No frontmatter.\n",
}
NAMES = {"diff-reviewer", "reader", "careful", "cli", "bare"}
AWKWARD = {
    "zq-plain": skill("zq-plain"),
    "zq-plain/inner": skill("zq-inner"),
    "zq-long": skill("zq-long", description="x" * 1025),
    "zq-colon": "---\nname: zq-colon\ndescription: Ship it: now\n---\nShip.\n",
    "zq-hint": "---\nname: zq-hint\ndescription: Hints.\nargument-hint: [a] or [b]\n---\nHint.\n",
    "zq-mute": "---\nname: zq-mute\n---\nNo description.\n",
    "zq-unnamed": "---\ndescription: No name.\n---\nText.\n",
    "zq-bare": "No frontmatter.\n",
    "zq-capitals": skill("Zq Two Words"),
    "zq-underscore": skill("zq_underscore"),
    "zq-marked": "\ufeff" + skill("zq-marked"),
    "zq-windows": skill("zq-windows").replace("\n", "\r\n"),
}
QUESTIONS = {
    "claude": ["-p", "--verbose", "--input-format", "stream-json", "--output-format", "stream-json"],
    "opencode": ["debug", "skill", "--pure"],
    "vibe": [str(Path(__file__).with_name("ask_vibe.py"))],
    "codex": ["debug", "prompt-input"],
    "gemini": ["skills", "list"],
    "copilot": ["skill", "list", "--json"],
}
PROGRAMS = {tool: os.environ.get(f"SENDLOCK_TEST_{tool.upper()}") for tool in QUESTIONS}
NAME_PATTERNS = {"codex": r"- (zq[^:]*):", "gemini": r"^(zq.*?) \[", "vibe": r'"(zq[^"]*)"'}
INITIALIZE = json.dumps({"type": "control_request", "request_id": "1", "request": {"subtype": "initialize"}}) + "\n"


@pytest.fixture(params=[[], ["--user"]], ids=["project", "user"])
def install(request, project, forge, kit):
    def install(tool):
        """Returns what sendlock says the tool finds."""
        if not PROGRAMS[tool]:
            pytest.skip(f"set SENDLOCK_TEST_{tool.upper()}")
        put(project, {".git": None})
        subprocess.run(["git", "init", "-q"], cwd=project.root, env=project.environ(), check=True)
        kit.commit({f"agents/{name}": text for name, text in SUBAGENTS.items()})
        kit.commit({f"odd/{name}/SKILL.md": text for name, text in AWKWARD.items()})
        manifest(project, "acme/kit/odd/*", subagents=["acme/kit/agents/*"], targets=[tool])
        project.run("install", *request.param)
        forge.clear_traffic()
        return project.run("skills", "list", "--target", tool, "--json").json

    return install


def ask(project, tool, *args):
    done = subprocess.run(
        [PROGRAMS[tool], *(args or QUESTIONS[tool])],
        cwd=project.root,
        env=project.environ(QUIET),
        input=INITIALIZE if tool == "claude" else "",
        capture_output=True,
        text=True,
        timeout=180,
    )
    assert done.returncode == 0, done.stderr
    assert [sent.url for sent in project.forge.requests if sent.method == "POST"] == []
    project.run("verify")
    return done.stdout


@pytest.mark.parametrize("tool", QUESTIONS)
def test_a_tool_loads_exactly_the_skills_that_sendlock_says(project, install, tool):
    predicted = {one["name"] for one in install(tool)["skills"] if one["status"] == "loaded"}
    pattern = NAME_PATTERNS.get(tool, r'"name": ?"(zq[^"]*)"')
    assert set(re.findall(pattern, ask(project, tool), re.IGNORECASE | re.MULTILINE)) == predicted
    assert {"zq-plain", "zq-windows"} <= predicted


def test_claude_code_has_the_subagents(project, install):
    assert {one["name"] for one in install("claude")["subagents"]} == NAMES
    messages = map(json.loads, ask(project, "claude").splitlines())
    reply = next(message for message in messages if message["type"] == "control_response")["response"]["response"]
    assert {agent["name"] for agent in reply["agents"]} >= NAMES


def test_opencode_has_the_subagents(project, install):
    assert {one["name"] for one in install("opencode")["subagents"]} == NAMES
    agents = {name: json.loads(ask(project, "opencode", "debug", "agent", name, "--pure")) for name in NAMES}
    assert {agent["mode"] for agent in agents.values()} == {"subagent"}
    assert agents["diff-reviewer"]["prompt"] == "Find the blockers."
    assert (agents["reader"]["tools"]["read"], agents["reader"]["tools"]["bash"]) == (True, False)
    assert (agents["diff-reviewer"]["tools"]["bash"], agents["careful"]["tools"]["bash"]) == (True, False)


def test_vibe_has_the_subagents(project, install):
    assert {one["name"] for one in install("vibe")["subagents"]} == NAMES
    found = json.loads(ask(project, "vibe"))
    assert found["subagents"].keys() >= NAMES
    assert found["subagents"]["diff-reviewer"] == {
        "prompt": "Find the blockers.",
        "tools": ["bash", "db_drop", "read_file"],
    }
    assert found["subagents"]["reader"] == {"prompt": "Read.", "tools": ["read_file"]}
    assert found["subagents"]["cli"]["prompt"] == "Type." != found["main_prompt"]
