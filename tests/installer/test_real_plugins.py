"""The real Claude Code loads installed plugins. Opt-in: see docs/how-to/plugins.md.

Its only way out is the test's own proxy, which shows that no model was asked.
"""

import json
import os
import subprocess

import pytest

from tests.installer.helpers import put, under
from tests.installer.test_plugins import PORTABLE, marketplace, plugin
from tests.installer.test_real_tools import PROGRAMS, ask
from tests.support import skill

pytestmark = pytest.mark.skipif(not PROGRAMS["claude"], reason="set SENDLOCK_TEST_CLAUDE")


@pytest.fixture(params=[[], ["--user"]], ids=["project", "user"])
def add(request, project):
    put(project, {".git": None, "sendlock.yaml": "skills: []\n"})
    subprocess.run(["git", "init", "-q"], cwd=project.root, env=project.environ(), check=True)
    # The user has said that they trust the folder, without which Claude Code loads no plugin from a project.
    put(project, {"~/.claude.json": json.dumps({"projects": {str(project.root): {"hasTrustDialogAccepted": True}}})})
    return lambda source, *names: project.run("skills", "add", source, *request.param, "--plugin", *names)


def session(project):
    """Start Claude Code. Return the names of its commands, and the output of the hooks that ran."""
    project.forge.clear_traffic()
    messages = [*map(json.loads, ask(project, "claude").splitlines())]
    reply = next(message for message in messages if message["type"] == "control_response")["response"]["response"]
    assert project.forge.requests == []
    hooks = [message["output"] for message in messages if message.get("subtype") == "hook_response"]
    return {command["name"] for command in reply["commands"]}, hooks


def serve_clone(forge, name, variable):
    if not (clone := os.environ.get(variable)):
        pytest.skip(f"set {variable}")
    forge.repo(name).git("fetch", "--quiet", "--update-shallow", "--update-head-ok", clone, "HEAD:refs/heads/main")


def test_superpowers_loads_and_its_hook_runs(project, forge, add):
    serve_clone(forge, "obra/superpowers", "SENDLOCK_TEST_SUPERPOWERS")
    add("obra/superpowers", "superpowers")
    commands, hooks = session(project)
    assert "superpowers:brainstorming" in commands
    assert any("You have superpowers" in output for output in hooks)


def test_a_plugin_of_trail_of_bits_loads(project, forge, add):
    serve_clone(forge, "trailofbits/skills", "SENDLOCK_TEST_TRAILOFBITS")
    add("trailofbits/skills", "static-analysis")
    assert {"static-analysis:semgrep", "static-analysis:codeql"} <= session(project)[0]


def test_dependencies_and_written_manifests_load(project, forge, add):
    shared = {"name": "one", "source": "./", "strict": False, "skills": ["./skills/a"]}
    needs = [{"name": "base", "version": "^1"}, {"name": "geo", "marketplace": "lark"}]
    forge.repo("wren/kit").commit(
        {"skills/a/SKILL.md": skill("a"), "skills/b/SKILL.md": skill("b")}
        | under("plugins/atlas", plugin("atlas", dependencies=needs))
        | under("plugins/base", plugin("base", version="1.2.0"))
        | marketplace("atlas", "base", listed=[shared])
    )
    portable = json.dumps({"$schema": PORTABLE, "name": "geo"})
    forge.repo("lark/geo").commit({"plugin.json": portable, "skills/c/SKILL.md": skill("c")})
    add("lark/geo", "geo")
    add("wren/kit", "atlas", "one")
    assert {name for name in session(project)[0] if ":" in name} == {"atlas:atlas", "base:base", "one:a", "geo:c"}
