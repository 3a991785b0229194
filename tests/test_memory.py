"""Memory follows the largest resource, and what is left on disk is hashed again when it is used."""

import random
import tracemalloc

import pytest

import resolver
from lockfiles import fullsend
from resolver import content
from resolver.agents import cache
from resolver.agents.resolve import Agent
from resolver.manifest import workspace
from resolver.skills import solver
from resolver.store import drift
from resolver.store.locks import FullsendLock
from tests.agents.helpers import add_agent
from tests.installer.helpers import manifest
from tests.reports.history import commit_all
from tests.support import allow_list, config, harness, skill
from tests.support.world import solo

SKILLS, SIZE = 24, 1 << 20


@pytest.fixture
def nothing_held(monkeypatch):
    monkeypatch.setattr(content, "MAX_HELD_BYTES", 0)


def publish(forge, project, count, size):
    files = {f"s{n}/SKILL.md": skill(f"s{n}") for n in range(count)}
    files |= {f"s{n}/data.bin": random.Random(n).randbytes(size) for n in range(count)}
    forge.repo("acme/kit").commit({f"skills/{path}": data for path, data in files.items()})
    manifest(project, "acme/kit/skills/*")
    return files


def peak_of(project, *command):
    tracemalloc.start()
    try:
        project.run(*command)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_no_command_holds_the_sum(forge, project, nothing_held):
    publish(forge, project, SKILLS, SIZE)
    project.run("lock")
    archive = project.folder / "all.tar"
    for command in (["lock", "--check"], ["fetch"], ["install"], ["verify"], ["bundle", archive]):
        assert peak_of(project, *command) < SKILLS * SIZE / 2, command


@pytest.fixture
def many_agents(forge, project, monkeypatch):
    """A project with agents that are yet to be locked, whose `lock.yaml` will be large."""
    monkeypatch.setattr(workspace, "MAX_MANIFEST_BYTES", SIZE // 2)
    files = {f"skills/wide/{'n' * 200}-{n}.md": "" for n in range(50)} | {"skills/wide/SKILL.md": skill("wide")}
    pin = forge.repo("acme/kit").commit(files).pin("skills/wide")
    project.write({"config.yaml": config({}, allow_list("acme")), "harness/first.yaml": solo(pin)})
    project.run("lock")
    project.write({f"harness/a{n}.yaml": solo(pin) for n in range(150)})
    return project


def test_a_large_lock_yaml_is_held_once(many_agents):
    assert peak_of(many_agents, "lock") < 3 * len(many_agents.read("lock.yaml"))


def test_lock_yaml_counts_against_the_limit_on_memory(many_agents, nothing_held):
    many_agents.run("lock")
    text = many_agents.read("lock.yaml")

    tracemalloc.start()
    stored = FullsendLock(workspace.Workspace(str(many_agents.dir)))
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()

    assert held < len(text) / 10
    assert b"".join(fullsend.encode(stored.pieces)).decode() == text


def test_diff_resolves_an_agent_once_on_each_side(forge, project, monkeypatch):
    kit = forge.repo("acme/kit")
    for text in ("One.\n", "Two.\n"):
        commit_all(project)
        pin = kit.commit({"skills/maps/SKILL.md": skill("maps", text)}).pin("skills/maps")
        project.write({"config.yaml": config({}, allow_list("acme")), "harness/first.yaml": solo(pin)})
        project.run("lock")
    resolved, resolve = [], Agent.resolve
    monkeypatch.setattr(Agent, "resolve", lambda agent: resolved.append(agent.target.name) or resolve(agent))

    assert "+Two." in project.run("diff").stdout
    assert resolved == ["first", "first"]


def test_looking_for_images_reads_no_skill(forge, project, monkeypatch):
    files = {"harness/base.yaml": harness(agent="agents/a.md", role="triage"), "agents/a.md": "Work.\n"}
    kit = forge.repo("acme/kit").commit(files | {"skills/maps/SKILL.md": skill("maps")})
    child = harness(base=kit.pin("harness/base.yaml"), skills=[kit.pin("skills/maps")])
    project.write({"config.yaml": config({}, allow_list("acme")), "harness/one.yaml": child})
    project.run("lock")
    read = []
    monkeypatch.setattr(cache, "read_folder", lambda folder: read.append(folder[-64:]) or drift.read_folder(folder))

    project.run("pin")

    assert read == [kit.digest("harness/base.yaml")]


def test_diff_does_not_hold_the_sum(forge, project, nothing_held):
    commit_all(project)
    files = {f"skills/s{n}/SKILL.md": skill(f"s{n}") for n in range(SKILLS)}
    files |= {f"skills/s{n}/notes.md": f"{n:1023}\n" * (SIZE >> 10) for n in range(SKILLS)}
    forge.repo("acme/kit").commit(files)
    manifest(project, "acme/kit/skills/*")
    project.run("lock")
    assert peak_of(project, "diff", "--format", "markdown") < SKILLS * SIZE / 2


def test_an_agent_with_local_skills_is_built_without_the_sum(project, nothing_held):
    for n in range(SKILLS):
        project.write({f"skills/s{n}/SKILL.md": skill(f"s{n}"), f"skills/s{n}/data.bin": bytes([n]) * SIZE})
    project.write({"prompt.md": "Help.\n"})
    add_agent(project, agent="prompt.md", role="triage", skills=[f"skills/s{n}" for n in range(SKILLS)])
    project.run("lock")
    assert peak_of(project, "build", "a", "--out", project.folder / "out") < SKILLS * SIZE / 2
    assert (project.folder / "out/skills/s7/data.bin").read_bytes() == bytes([7]) * SIZE


def test_content_that_is_left_on_disk_arrives_whole(forge, project, nothing_held):
    files = publish(forge, project, 3, 4096)
    project.run("lock")
    project.run("bundle", archive := project.folder / "all.tar")
    clone = project.clone()
    clone.run("install", "--frozen", "--offline", "--cache-from", archive)
    assert {path: (clone.root / ".agents/skills" / path).read_bytes() for path in files if path.endswith(".bin")} == {
        path: data for path, data in files.items() if path.endswith(".bin")
    }


def test_a_file_that_changes_after_its_first_reading_is_not_used(tmp_path, nothing_held):
    (path := tmp_path / "blob").write_bytes(b"a" * 1000)
    blob = content.Blob.of(path.read_bytes(), str(path))
    assert blob.data == b"a" * 1000
    path.write_bytes(b"b" * 1000)
    with pytest.raises(resolver.SendlockError, match="changed or deleted"):
        bytes(blob)


def test_a_pattern_holds_the_limit_on_skills(forge, project, monkeypatch):
    publish(forge, project, 4, 1)
    monkeypatch.setattr(solver, "MAX_ITEMS", 3)
    assert "exceed the limit of 3" in project.run("lock", expect=1).stderr
    monkeypatch.setattr(solver, "MAX_ITEMS", 4)
    project.run("lock")
