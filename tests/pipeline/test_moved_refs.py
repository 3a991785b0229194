"""A release tag and a short id name one commit. A branch moves only forward, unless the user says otherwise."""

import pytest

from tests.support import codes, harness, skill
from tests.support.world import edit, skills_only

LOCK = "../sendlock.lock"


@pytest.fixture
def kit(forge):
    return forge.repo("acme/kit")


def publish(kit, text, branch="main"):
    files = {"skills/maps/SKILL.md": skill("maps", text), "agents/worker.md": text}
    return kit.commit(files | {"harness/base.yaml": harness(agent="agents/worker.md", role="triage")}, branch=branch)


@pytest.fixture
def rewrite(kit):
    """Gives main a second commit, and returns it with a function that force-pushes another over it."""
    publish(kit, "0")
    other = publish(kit, "rewritten", branch="other")
    locked = publish(kit, "1")

    def force_push():
        kit.git("update-ref", "refs/heads/main", other.id)
        kit.git("branch", "-D", "other")
        return other

    return locked, force_push


@pytest.mark.parametrize("tag", ["v2.0.0", "2.0.0-rc.1", "maps-v2.0.0", "2026-01-05"])
def test_a_release_cannot_hold_an_earlier_commit(project, kit, tag):
    kit.tag("v1.0.0", publish(kit, "flawed"))
    skills_only(project, "acme/kit/skills/maps@v1.0.0").run("lock")
    kit.tag(tag, publish(kit, "mended"), annotated=True)
    for name in ("../sendlock.yaml", LOCK):
        edit(project, name, "v1.0.0", tag)

    for command in (("lock", "--check"), ("lock", "--merge"), ("bundle", "out.tar")):
        assert codes(project.run(*command, "--json", expect=1)) == ["lock-mismatch"]
    project.run("lock", "--update")
    project.run("lock", "--check")


@pytest.mark.parametrize("tag", ["v1", "v1.2", "latest", "maps-v1"])
def test_a_floating_tag_may_have_moved_on(project, kit, tag):
    kit.tag(tag, publish(kit, "0"))
    skills_only(project, f"acme/kit/skills/maps@{tag}").run("lock")
    kit.tag(tag, publish(kit, "1"))

    assert project.run("lock", "--check").stderr == ""


@pytest.mark.parametrize("path", ["maps", "*"])
@pytest.mark.parametrize("namespace", ["heads", "tags"])
def test_a_ref_does_not_take_over_a_short_id(project, kit, namespace, path):
    reviewed = publish(kit, "reviewed")
    fresh = skills_only(project, f"acme/kit/skills/{path}@{reviewed.id[:7]}").clone()
    project.run("lock")
    expected = project.read(LOCK)
    kit.git("update-ref", f"refs/{namespace}/{reviewed.id[:7]}", publish(kit, "other").id)

    for command in (("lock", "--update"), ("update",), ("lock", "--check")):
        project.run(*command)
    fresh.run("lock")
    assert project.read(LOCK) == fresh.read(LOCK) == expected


def test_pin_takes_a_short_id_for_the_commit(project, kit):
    reviewed = publish(kit, "reviewed")
    kit.git("branch", reviewed.id[:7], publish(kit, "other").id)
    project.write({"harness/one.yaml": harness(base=reviewed.raw("harness/base.yaml", reviewed.id[:7]))})

    project.run("pin")
    assert project.read("harness/one.yaml") == harness(base=reviewed.pin("harness/base.yaml"))


def test_a_branch_in_hex_digits_that_is_no_commit_is_a_branch(project, kit):
    publish(kit, "0", branch="20260105")
    skills_only(project, "acme/kit/skills/maps@20260105").run("lock")
    newer = publish(kit, "1", branch="20260105")

    project.run("lock", "--update")
    assert newer.id in project.read(LOCK)


@pytest.mark.parametrize("source", ["maps@main", "maps", "*@main"])
def test_a_skill_on_a_rewritten_branch_moves_only_with_to(project, rewrite, source):
    locked, force_push = rewrite
    skills_only(project, f"acme/kit/skills/{source}").run("lock")
    other = force_push()

    (pin,) = project.run("outdated", "--json").json["pins"]
    assert (pin["status"], pin["target"]["commit"]) == ("diverged", other.id)
    for command in (("update",), ("lock", "--update")):
        (warning,) = project.run(*command, "--json").json["problems"]
        assert warning["code"] == "diverged" and locked.id in project.read(LOCK)
    project.run(*warning["hint"].split("`")[1].split()[1:])
    assert other.id in project.read(LOCK)
    project.run("lock", "--check")


def test_an_agent_on_a_rewritten_branch_moves_only_with_to(project, rewrite):
    locked, force_push = rewrite
    project.write({"harness/one.yaml": harness(base=locked.pin("harness/base.yaml", "main"))})
    project.run("lock")
    other = force_push()

    assert [pin["status"] for pin in project.run("outdated", "--json").json["pins"]] == ["diverged"]
    for command in (("update",), ("lock", "--update")):
        assert codes(project.run(*command, "--json"), "warning") == ["diverged"]
        assert locked.id in project.read("sendlock.lock")
    (hint,) = {
        p["hint"] for p in project.run("lock", "--check", "--json", expect=1).json["problems"] if "--to" in p["hint"]
    }
    project.run(*hint.split("`")[1].split()[1:])
    assert other.id in project.read("sendlock.lock")


def test_to_reaches_a_rewritten_branch_that_only_a_dependency_uses(project, forge, rewrite):
    locked, force_push = rewrite
    needs = ["https://github.com/acme/kit/tree/main/skills/maps"]
    own = forge.repo("acme/own").commit({"trips/SKILL.md": skill("trips", dependencies=needs)})
    manifest = "allowed_remote_resources: [https://github.com/acme/]\nskills: [acme/own/trips@main]\n"
    project.write({".": None, "../sendlock.yaml": manifest})
    project.run("lock")
    other = force_push()

    (warning,) = project.run("update", "--json").json["problems"]
    assert warning["code"] == "diverged" and locked.id in project.read(LOCK)
    own.repo.commit({"trips/more.md": "Unasked for."})
    project.run(*warning["hint"].split("`")[1].split()[1:])
    assert other.id in project.read(LOCK) and own.id in project.read(LOCK)
    assert project.read("../sendlock.yaml") == manifest
    project.run("lock", "--check")
