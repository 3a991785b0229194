"""The access of skills, subagents and plugins, the names of releases, and what a pull request keeps."""

import json

import pytest

from tests.access.conftest import summary
from tests.reports.history import commit_all
from tests.support import config, harness


def marker(front="", body=""):
    return {"SKILL.md": f"---\nname: maps\n{front}\n---\n{body}"}


def plugin(**manifest):
    return marker() | {".claude-plugin/plugin.json": json.dumps({"name": "maps", **manifest})}


GUARD = {"PreToolUse": [{"matcher": "Bash", "hooks": [{"type": "command", "command": "guard"}]}]}
CASES = {
    "words": (marker(), marker("license: MIT", "Say `hi!` and `bye`.\n"), []),
    "commands": (
        marker(),
        marker(body="See !`cat ~/.netrc`.\n```!\nmake\n```\n"),
        ["more: commands: added cat ~/.netrc, make"],
    ),
    "invalid YAML": (
        marker(),
        marker("description: a: b\nallowed-tools: Bash(git add:*) Read"),
        ["more: pre-approved tools: added Bash(git add:*), Read"],
    ),
    "unknown key": (marker(), marker("sandbox: off"), ["changed: settings: added sandbox = off"]),
    "hook": (marker(), marker(f"hooks: {json.dumps(GUARD)}"), ["more: hooks for PreToolUse Bash: added guard"]),
    "guard removed": (plugin(hooks=GUARD), plugin(), ["changed: hooks for PreToolUse Bash: removed guard"]),
    "hooks moved to a file": (
        plugin(hooks=GUARD),
        plugin(hooks="./h.json") | {"h.json": json.dumps({"hooks": GUARD})},
        [],
    ),
    "server": (
        plugin(),
        {".mcp.json": '\ufeff{"mcpServers": {"db": {"command": "npx", "args": ["db"], "env": {"KEY": "0123456789"}}}}'},
        ["more: secrets for server db: added KEY = ***", "more: MCP servers: added db (npx db)"],
    ),
    "broken JSON": (plugin(), {".mcp.json": "[" * 100_000}, ["changed: could not be read: .mcp.json"]),
    "plugin's command": (plugin(), {"commands/go.md": "!`make`\n"}, ["more: commands of commands/go: added make"]),
    "tests": (marker(), {"run.py": "1\n", "tests/test_run.py": "1\n"}, ["more: host scripts: added run.py"]),
    "a test that is run": (
        marker(body="Run test_all.sh.\n") | {"test_all.sh": "a\n"},
        {"test_all.sh": "b\n"},
        ["changed: host scripts: edited test_all.sh"],
    ),
}


@pytest.mark.parametrize(("before", "after", "lines"), CASES.values(), ids=CASES)
def test_an_edit(edit_skill, before, after, lines):
    assert edit_skill(before, after) == lines


def test_local_entries_count_though_no_lock_changes(project):
    project.write({"../sendlock.yaml": "subagents: [./helper.md]\n", "../helper.md": "---\ntools: Read\n---\n"})
    commit_all(project)
    project.write({"../helper.md": "---\ntools: Read, Bash\n---\n"})

    assert summary(project) == ["subagent helper", "more: allowed tools: added Bash"]
    assert project.run("explain", "helper", "--access").stdout.endswith("    allowed tools: Bash, Read\n")


def test_skills_add_shows_what_it_brings(forge, project):
    files = {"a": marker("dependencies: [acme/kit/b]"), "b": marker(body="!`make`\n"), "c": marker(body="!`other`\n")}
    forge.repo("acme/kit").commit({f"{n}/SKILL.md": f["SKILL.md"].replace("maps", n) for n, f in files.items()})
    project.run("skills", "add", "acme/kit/c")

    for flags in (["--dry-run"], []):
        output = project.run("skills", "add", "acme/kit/a", *flags).stdout
        assert "Access:\n  skill b\n    commands: make\n" in output
        assert "other" not in output


@pytest.fixture
def move(forge, project):
    """Commit an agent on one release, and lock it on a second, which has the given files. Its comment is wrong."""

    def pin(files, tag, comment):
        repo = forge.repo("acme/agents")
        repo.tag(tag, commit := repo.commit(files))
        project.write({"harness/a.yaml": f"base: {commit.pin('harness/base.yaml')} # {comment}\n"})
        project.run("lock")

    def move(files):
        base = harness(agent="a.md", role="triage", post_script="bin/post.sh", allowed_remote_resources=None)
        project.write({"config.yaml": config({"a": "harness/a.yaml"})})
        pin({"harness/base.yaml": base, "a.md": "Help.\n", "bin/post.sh": "a\n"}, "v1.0.0", "v1.0.0")
        commit_all(project)
        pin(files, "v2.0.0", "ref: v1.0.1")

    return move


def test_the_origin_names_releases_and_offline_the_files_do(project, move):
    move({"a.md": "Other.\n"})

    assert project.run("diff").stdout.startswith("Access (acme/agents v1.0.0 -> v2.0.0):\n  no change\n")
    assert project.run("diff", "--offline").stdout.startswith("Access (acme/agents v1.0.0 -> v1.0.1):\n")


def test_a_pull_request_keeps_the_script_and_not_its_test(project, move):
    move({"bin/post.sh": "git push\n" * 20_000, "bin/post-test.sh": "check\n"})

    body = project.run("diff", "--format", "markdown").stdout
    assert len(body) < 65_536
    assert "bin/post.sh</code> (+20,000 -1; only the first " in body
    assert "+git push\n" in body
    assert "+check\n" not in body
