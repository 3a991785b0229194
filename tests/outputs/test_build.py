import errno
import os
from unittest import mock

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from tests.support import Executable, Symlink, codes, config, file_hash, skill
from tests.support.kit import Agent, tree
from tests.support.workflows import reusable


def test_everything_named_is_in_the_build(agent, kit):
    files = {"scripts/post.sh": Executable("mine\n"), "scripts/lib.sh": "lib\n", "in/a.txt": "a", "x.env": "A=1"}
    host_files = [
        {"src": "x.env", "dest": "/tmp/x.env", "expand": True},
        {"src": "${CREDENTIALS}", "dest": "/tmp/c"},
        {"src": "absent", "dest": "/tmp/a", "optional": True},
    ]
    agent.write(
        files,
        post_script="./scripts/post.sh",
        agent_input="in",
        plugins=[kit.pin("plugins/tool")],
        host_files=host_files,
        api_servers=[{"name": "api", "script": "scripts/lib.sh", "port": 80}],
        security={},
        readonly_repo=False,
    )
    built = agent.build()
    assert agent.harness == {
        "agent": "agents/base.md",
        "role": "review",
        "model": "opus",
        "policy": "policies/base.yaml",
        "skills": ["skills/pr-review", "skills/issue-labels"],
        "pre_script": "source-2/scripts/pre.sh",
        "post_script": "scripts/post.sh",
        "agent_input": "in",
        "plugins": ["plugins/tool"],
        "host_files": host_files,
        "api_servers": [{"name": "api", "script": "scripts/lib.sh", "port": 80}],
        "env": {"runner": {"LEVEL": "low"}},
        "security": {},
        "readonly_repo": False,
    }
    assert {path: agent.mode(path) for path in built["files"] if "scripts/" in path} == {
        "scripts/lib.sh": 0o644,
        "scripts/post.sh": 0o755,
        "source-2/scripts/lib/shared.sh": 0o644,
        "source-2/scripts/pre.sh": 0o755,
        "source-2/scripts/tool.sh": 0o755,
    }
    assert {"in/a.txt", "x.env", "plugins/tool/plugin.json", "agents/base.md"} < set(built["files"])
    record = "".join(f"{file_hash(agent.read(path))} {agent.mode(path):o} {path}\n" for path in built["files"])
    assert built["digest"] == file_hash(record) == file_hash(agent.read(".sendlock-build"))


def test_a_build_builds_to_itself(agent):
    first = agent.patch({"run.sh": None}).build()
    (agent.out / "config.yaml").write_text(config({"mine": "harness.yaml"}))
    again = agent.project.run("build", "mine", "--fullsend-dir", "out", "--out", "again", "--json").json
    assert again["digest"] == first["digest"]


def test_identical_elsewhere_and_offline_after_fetch(agent, forge):
    agent.patch({"é.md": "mine.md"}, {"mine.md": "é\n"}).project.run("lock")
    other = agent.project.clone()
    other.run("fetch")
    before = other.snapshot()
    forge.clear_traffic()
    out = other.folder / "my büild"
    there = other.spawn("build", "mine", "-q", "--offline", "--out", out, env={"LC_ALL": "C"}, umask=0o077).finish()
    assert (forge.connections, other.snapshot()) == (0, before)
    assert there.stdout == f"sha256:{agent.build()['digest']}\n"
    assert tree(out) == tree(agent.out)


@given(st.dictionaries(st.text(min_size=1, max_size=8), st.text(max_size=20), min_size=1, max_size=4))
def test_any_text_survives(project, kit, variables):
    agent = Agent(project.sibling(), kit)
    agent.write(
        {"a.md": "", "mine.yaml": yaml.safe_dump({"agent": "a.md", "role": "r", "env": {"sandbox": variables}})}
    )
    agent.project.run("build", "mine", "--out", "out")
    assert agent.harness["env"] == {"sandbox": variables}


def test_needs_a_current_lock(agent, kit):
    project = agent.write().project
    assert codes(project.run("build", "mine", "--out", "out", "--json", expect=1)) == ["stale-lock"]
    agent.write(skills=[kit.pin("skills/other")]).project.run("lock")
    agent.write()
    assert codes(project.run("build", "mine", "--out", "out", "--json", expect=1)) == ["stale-lock"]
    assert not agent.out.exists()


@pytest.mark.parametrize(("name", "code"), [("mien", "unknown-agent"), ("triage", "built-in-agent")])
def test_no_such_agent(agent, name, code):
    assert codes(agent.write().project.run("build", name, "--out", "out", "--json", expect=1)) == [code]


def test_replaces_an_earlier_build(agent):
    agent.out.mkdir()
    agent.write().build()
    agent.project.write({"../out/scripts/__pycache__/x.pyc": "", "../out/harness.yaml": None})
    agent.patch({"run.sh": None}).build()
    assert not (agent.out / "skills/pr-review/run.sh").exists()
    assert agent.harness["role"] == "review"


@pytest.mark.parametrize("path", ["notes.md", "skills/pr-review/SKILL.md", "skills/.git/HEAD"])
def test_keeps_changes_to_an_earlier_build(agent, path):
    agent.write().build()
    agent.project.write({f"../out/{path}": "mine"})
    before = tree(agent.out)
    (problem,) = agent.build(expect=1)["problems"]
    assert (problem["code"], problem["details"][0].split()[1]) == ("build-edited", f"out/{path}")
    assert tree(agent.out) == before


@pytest.mark.parametrize(
    "out",
    [".", "docs", "docs/a.md", ".fullsend", ".fullsend/.fullsend-cache/x", ".fullsend/own/x", ".fullsend/skills/x"],
)
def test_refuses_other_folders(agent, out):
    project = agent.write({"../docs/a.md": "a", "own/SKILL.md": skill("own")}, skills=["own"]).project
    project.run("lock")
    before = tree(project.root)
    assert codes(project.run("build", "mine", "--out", out, "--json", expect=1)) == ["not-a-build"]
    assert tree(project.root) == before


def test_a_full_disk_leaves_the_earlier_build(agent):
    agent.write().build()
    before = tree(agent.out)
    with mock.patch("resolver.transaction.create", side_effect=OSError(errno.ENOSPC, "No space left")):
        assert [p["code"] for p in agent.patch({"run.sh": None}).build(expect=1)["problems"]] == ["disk"]
    assert tree(agent.out) == before


@pytest.mark.parametrize("moves", [0, 1, 3])
def test_an_interrupted_build_does_not_block_the_next(agent, moves):
    agent.write().build()
    project, remaining, replace = agent.patch({"run.sh": "x"}, {"x": "x"}).project, iter(range(moves)), os.replace

    def interrupting(source, target):
        if next(remaining, None) is None:
            raise KeyboardInterrupt
        replace(source, target)

    with mock.patch("os.replace", interrupting):
        project.run("build", "mine", "--out", "out", expect=130)
    agent.build()
    assert agent.read("skills/pr-review/run.sh") == "x"


def test_a_file_outside_the_project_is_not_copied(agent):
    secret = agent.project.home / "token"
    secret.write_text("s3cret")
    built = agent.write(host_files=[{"src": str(secret), "dest": "/tmp/t"}]).build()
    assert ([p["code"] for p in built["problems"]], agent.harness["host_files"][0]["src"]) == (
        ["not-copied"],
        str(secret),
    )
    assert built["files"] and not any("s3cret" in agent.read(path) for path in built["files"])


@pytest.mark.parametrize("link", ["own/notes.md", "scripts/lib.sh", "a.md"])
def test_a_link_out_of_the_repository_is_refused(agent, link):
    (agent.project.home / "marker").write_text("marker")
    files = {"own/SKILL.md": skill("own"), "scripts/go.sh": "", "a.md": ""}
    agent.write(
        files | {link: Symlink(str(agent.project.home / "marker"))},
        agent="a.md",
        skills=["own"],
        post_script="scripts/go.sh",
    )
    (problem,) = agent.build(expect=1)["problems"]
    assert (problem["code"], link in problem["message"], agent.out.exists()) == ("symlink", True, False)


def test_links_inside_become_files(agent):
    files = {"own/SKILL.md": skill("own"), "own/again.md": Symlink("SKILL.md"), "../hack/lib.sh": "lib"}
    files |= {"tools/go.sh": "", "tools/lib.sh": Symlink("../../hack/lib.sh")}
    agent.write(files, skills=["own"], post_script="tools/go.sh").build()
    assert (agent.read("skills/own/again.md"), agent.read("tools/lib.sh")) == (skill("own"), "lib")
    assert not any(path.is_symlink() for path in agent.out.rglob("*"))


def test_a_script_at_the_top_takes_only_its_likely_neighbours(agent):
    built = agent.write({"go.sh": "", "lib.sh": "", ".env": "", "docs/a": ""}, post_script="go.sh").build()
    assert [path for path in built["files"] if "/" not in path] == ["go.sh", "harness.yaml", "lib.sh", "personas.json"]
    assert "docs/a" not in built["files"]


def test_a_bare_provider_brings_its_definition(agent):
    built = agent.write({"providers/v.yaml": "name: v\n", "profiles/p.yaml": "id: p\n"}, providers=["v"]).build()
    assert {"providers/v.yaml", "profiles/p.yaml"} < set(built["files"])


def test_the_config_overrules_the_model(agent):
    agent.write({"config.yaml": config({"mine": "mine.yaml"}) + "  model: haiku\n"}, model="sonnet").build()
    assert agent.harness["model"] == "haiku"


def test_an_absent_file_never_comes_to_name_a_bases(agent):
    agent.write(host_files=[{"src": "scripts/tool.sh", "dest": "/tmp/a", "optional": True}]).build()
    assert not (agent.out / agent.harness["host_files"][0]["src"]).exists()
    assert agent.read(agent.harness["pre_script"]) == "true\n"


def test_a_file_that_an_older_workflow_supplies(agent):
    built = agent.write(reusable("v0.32.0"), policy="policies/base.yaml").build()
    assert [(problem["severity"], problem["code"]) for problem in built["problems"]] == [("warning", "workflow-file")]
    assert agent.harness["policy"] == "policies/base.yaml"
    assert not (agent.out / "policies").exists()


@pytest.mark.parametrize(("target", "status"), [("../../shared", 0), (".", 1), ("../../..", 1), ("absent", 1)])
def test_a_linked_folder_among_scripts(agent, target, status):
    files = {"bin/post.sh": "", "bin/lib": Symlink(target), "../shared/a.sh": "a"}
    built = agent.write(files, post_script="bin/post.sh").build(expect=status)
    assert ("bin/lib/a.sh" in built.get("files", ())) is (status == 0)
