import pytest

import resolver
from tests.support import codes, config, faults, harness

from .helpers import FILES, FIX, REVIEW, inherit, register, reword


def test_base_of_a_local_harness(project, kit):
    first = kit.commit(FILES)
    inherit(project, first)
    second = kit.commit({FIX: FILES[FIX] + "model: opus\n", "agents/fix.md": "Better.\n"})
    before = project.snapshot()
    output = project.run("agent", "update", "fix").stdout
    assert "  modified agents/fix.md\n  modified harness/fix.yaml\n" in output
    assert f'Updated agent "fix" to {second.id[:12]}\n' in output
    assert project.read(FIX) == f"base: {second.pin(FIX)}\n"
    assert all(
        project.snapshot()[f".fullsend/{name}"] == before[f".fullsend/{name}"] for name in ("config.yaml", REVIEW)
    )
    for lock in ("sendlock.lock", "lock.yaml"):
        assert (second.raw(FIX) in project.read(lock), first.raw(FIX) in project.read(lock)) == (True, False)
        assert first.raw(REVIEW) in project.read(lock)
    project.clone().run("lock", "--check")


@pytest.mark.parametrize("fault", ["network", "invalid"])
def test_together_or_not_at_all(project, forge, kit, fault):
    inherit(project, kit.commit(FILES))
    kit.commit({FIX: "role: fix\n"} if fault == "invalid" else {"agents/fix.md": "Better.\n"})
    if fault == "network":
        forge.inject(faults.status(403), when="fetch", forever=True)
    before = project.snapshot()
    project.run("agent", "update", "fix", expect=1)
    assert project.snapshot() == before


def test_other_pins_and_an_earlier_comment_stay(project, kit):
    first = kit.commit(FILES)
    text = f"# {first.pin(FIX)}\nbase: {{}}\nskills: [{first.pin('skills/tidy')}]\n"
    project.write({FIX: text.format(first.pin(FIX)), "config.yaml": config({"fix": FIX})})
    second = reword(kit, "Better.")
    project.run("agent", "update", "FIX")
    assert project.read(FIX) == text.format(second.pin(FIX))


def test_target_is_the_recorded_branch_else_the_default(project, kit):
    kit.tag("v1.0.0", first := kit.commit(FILES))
    ahead = reword(kit, "Next.", branch="next")
    reword(kit, "Release.", "v1.1.0")
    head = reword(kit, "Head.")
    register(project, first.pin(FIX), ref="next")
    project.run("agent", "update", "fix")
    assert project.read("config.yaml").endswith(f"{ahead.pin(FIX)}\n    ref: next\n")
    register(project, first.pin(FIX))
    project.run("agent", "update", "fix")
    assert project.read("config.yaml").endswith(f"{head.pin(FIX)}\n")
    register(project, first.pin(FIX), ref="gone")
    assert codes(project.run("agent", "update", "fix", "--json", expect=1), "error", "warning") == ["unknown-ref"]


@pytest.mark.parametrize("written", [None, "main"], ids=["commit", "branch"])
def test_a_rewritten_branch_is_followed_only_to_a_given_commit(project, kit, written):
    kit.commit(FILES)
    other = reword(kit, "Rewritten.", branch="other")
    register(project, reword(kit, "Reviewed.").pin(FIX, written))
    project.run("lock")
    kit.git("update-ref", "refs/heads/main", other.id)
    before = project.snapshot()

    (problem,) = project.run("agent", "update", "fix", "--json", expect=1).json["problems"]
    assert problem["code"] == "diverged" and project.snapshot() == before
    project.run(*problem["hint"].split("`")[1].split()[1:])
    assert other.pin(FIX) in project.read("config.yaml")


def test_branch_in_the_url_is_recorded(project, kit):
    register(project, kit.commit(FILES).pin(FIX, "next"))
    ahead = reword(kit, "Next.", branch="next")
    project.run("agent", "update", "fix")
    assert project.read("config.yaml").endswith(f"{ahead.pin(FIX)}\n    ref: next\n")


def test_given_commit_rebuilds_the_url_and_keeps_the_ref(project, kit):
    first = kit.commit(FILES)
    register(project, f"{kit.url}/blob/{first.id}/{FIX}#sha256={'1' * 64}", ref="gone", name="fix", enabled="false")
    with project.activated():
        report = resolver.agent_update(resolver.Project.find(), "fix", first.id)
    assert [pin.target.commit for pin in report.moved] == [first.id]
    assert f"source: {first.pin(FIX)}\n    ref: gone\n" in project.read("config.yaml")


def test_url_outside_a_forge(project, forge):
    old, new = (forge.file(f"https://example.com/a/b/{digit * 40}/fix.yaml", f"role: r{digit}\n") for digit in "12")
    project.write({"config.yaml": config({"fix": old}, ["https://example.com/"])})
    assert "needs a commit SHA" in project.run("agent", "update", "fix", expect=1).stderr
    project.run("agent", "update", "fix", "2" * 40)
    assert project.read("config.yaml") == config({"fix": new}, ["https://example.com/"])


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["nope"], 'agent "nope" not found in config'),
        (["own"], "is a local path — nothing to update"),
        (["child"], "is a local path — nothing to update"),
        (["fix", "main"], "invalid commit SHA"),
        (["fix", "A" * 40], "invalid commit SHA"),
        (["fix", "a" * 40], "has no commit"),
        (["foreign"], "is not in allowed_remote_resources"),
    ],
)
def test_refusals(project, forge, kit, args, message):
    inherit(project, kit.commit(FILES), lock=False)
    project.write({"harness/own.yaml": harness(role="fix"), "harness/child.yaml": "base: fix.yaml\n"})
    project.write({"harness/foreign.yaml": f"base: {forge.repo('other/kit').commit(FILES).pin(FIX)}\n"})
    before = project.snapshot()
    assert message in project.run("agent", "update", *args, expect=1).stderr
    assert project.snapshot() == before
    assert not any("other/kit" in request.url for request in forge.requests)
