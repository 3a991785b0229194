"""Commits, branches and tags, and how few requests they take."""

import random
import threading

import pytest

from tests.agents.helpers import WRONG_PIN, add_agent, error_of, lock_bytes, publish_base, resources, sections, unpinned
from tests.support import skill

BASE = "harness/base.yaml"


def commits(project, name="a"):
    return {resource["commit"] for resource in resources(project, name).values()}


@pytest.mark.parametrize("ref", ["light", "annotated", "refs/tags/annotated", "feature%2Fx", "refs/heads/old", "SHORT"])
def test_a_ref_resolves_as_what_it_is(forge, project, ref):
    repo, first = forge.repo("acme/kit"), publish_base(forge)
    repo.tag("light")
    repo.tag("annotated", annotated=True)
    for branch in ("feature/x", "old"):
        repo.git("branch", branch, first.id)
    repo.commit({"agents/a.md": "Newer.\n"})
    add_agent(project, base=first.pin(BASE, ref.replace("SHORT", first.id[:7])))
    project.run("lock")
    assert commits(project) == {first.id}


def test_a_tag_hides_a_branch_of_its_name(forge, project):
    tagged = publish_base(forge)
    forge.repo("acme/kit").tag("v1")
    branch = forge.repo("acme/kit").commit({"agents/a.md": "Other.\n"}, branch="v1")
    add_agent(project, "a", base=tagged.pin(BASE, "v1"))
    add_agent(project, "b", base=tagged.pin(BASE, "refs/heads/v1"))
    project.run("lock")
    assert (commits(project, "a"), commits(project, "b")) == ({tagged.id}, {branch.id})


@pytest.mark.parametrize("ref", ["gone", "abcdef1", "f" * 40])
def test_a_missing_ref_is_never_the_default_branch_and_is_not_retried(forge, project, waits, ref):
    add_agent(project, base=publish_base(forge).pin(BASE, ref))
    problem = error_of(project)
    assert (problem["code"], problem["field"], waits) == ("unknown-ref", "base", [])


def test_a_branch_has_one_commit_in_a_project_until_update(forge, project):
    first = publish_base(forge)
    add_agent(project, "a", base=first.pin(BASE, "main"))
    project.run("lock")
    second = forge.repo("acme/kit").commit({"agents/a.md": "Newer.\n"})
    add_agent(project, "b", base=first.pin(BASE, "main"))

    clone = project.clone()
    clone.run("lock")
    assert commits(clone, "a") | commits(clone, "b") == {first.id}

    clone.run("lock", "b", "--update")
    assert commits(clone, "a") | commits(clone, "b") == {second.id}


def test_many_skills_of_one_commit_take_four_requests_and_none_of_the_bulk(forge, project):
    files = {f"skills/s{n}/SKILL.md": skill(f"s{n}") for n in range(12)}
    kit = forge.repo("acme/kit").commit({**files, "bulk.bin": random.Random(1).randbytes(1 << 20)})
    for name in "ab":
        add_agent(project, name, skills=[kit.pin(f"skills/s{n}") for n in range(12)])

    project.run("lock")

    assert sorted(request.kind for request in forge.requests) == ["advertise", "fetch", "fetch", "ls-refs"]
    assert forge.bytes_sent < 10_000
    assert len(resources(project, "b")) == 12


def test_repositories_are_fetched_side_by_side(forge, project):
    add_agent(project, skills=[forge.repo(f"acme/r{n}").commit({"s/f": str(n)}).pin("s") for n in range(4)])
    all_have_asked = threading.Barrier(4, timeout=20)

    def once_all_have_asked(reply):
        all_have_asked.wait()
        return reply

    forge.inject(*[once_all_have_asked] * 4, when="advertise")
    project.run("lock")
    assert not all_have_asked.broken


def test_a_server_without_filters_gives_the_same_lock(forge, project):
    add_agent(project, base=publish_base(forge).pin(BASE))
    clone = project.clone()
    project.run("lock")
    forge.repo("acme/kit").filters = False
    clone.run("lock")
    assert lock_bytes(clone) == lock_bytes(project)


@pytest.mark.parametrize("is_tip", [True, False])
def test_a_server_that_gives_only_its_branches_and_tags_gives_the_same_lock(forge, project, is_tip):
    add_agent(project, base=publish_base(forge).pin(BASE))
    if not is_tip:
        forge.repo("acme/kit").commit({"agents/a.md": "Newer.\n"})
    clone = project.clone()
    project.run("lock")
    forge.repo("acme/kit").any_sha = False
    clone.run("lock")
    assert lock_bytes(clone) == lock_bytes(project)


def test_a_mistyped_commit_costs_no_clone(forge, project):
    kit = forge.repo("acme/kit").commit({"p": "p", "bulk.bin": random.Random(1).randbytes(1 << 20)})
    add_agent(project, policy=kit.pin("p", "f" * 40))
    assert (error_of(project)["code"], forge.bytes_sent < 10_000) == ("unknown-ref", True)


def test_a_server_without_protocol_2_gives_the_same_lock(forge, project):
    repo = forge.repo("acme/kit")
    add_agent(project, skills=[repo.commit({"s/f": "old"}).pin("s")])
    repo.commit({"s/f": "new"})
    other = project.clone()
    project.run("lock")

    repo.protocol2 = False
    other.run("lock")

    assert other.read("sendlock.lock") == project.read("sendlock.lock")


def test_offline_with_nothing_stored_makes_no_connection(forge, project):
    add_agent(project, base=publish_base(forge).pin(BASE))
    assert (error_of(project, "--offline")["code"], forge.connections) == ("unproved", 0)


def test_repinning_one_agent_asks_only_for_its_repository(forge, project):
    for name in "ab":
        add_agent(project, name, base=publish_base(forge, repo=f"acme/{name}").pin(BASE))
    project.run("lock")
    untouched = sections(project)["a"]
    add_agent(project, "b", base=publish_base(forge, repo="acme/b", model="opus").pin(BASE))
    forge.clear_traffic()

    project.run("lock")

    assert {request.path.split("/")[2] for request in forge.requests} == {"b.git"}
    assert sections(project)["a"] == untouched


def test_a_pin_at_a_moved_branch_points_to_update(forge, project):
    pin = forge.repo("acme/kit").commit({"p": "p"}).pin("p", "main")
    add_agent(project, policy=unpinned(pin) + WRONG_PIN)
    assert "sendlock lock --update" in error_of(project)["hint"]
