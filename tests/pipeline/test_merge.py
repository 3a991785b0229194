"""Locks that git has merged."""

import re
import shlex
import shutil

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support import codes, harness, skill
from tests.support.checkout import git
from tests.support.world import edit, from_scratch, locks_of, skills_only, solo


def merge(project, ours, theirs, style="merge"):
    """Make each change on a branch, lock it, and merge. A change is files to write, or a function."""
    git(project, "init")
    for branch, change in (("main", {}), ("theirs", theirs), ("ours", ours)):
        if branch != "main":
            git(project, "checkout", "-b", branch, "main")
        change() if callable(change) else project.write(change)
        project.run("lock")
        git(project, "add", ".")
        git(project, "commit", "--allow-empty", "--message=Lock")
    try:
        git(project, "-c", f"merge.conflictStyle={style}", "merge", "--no-edit", "theirs")
    except AssertionError as failure:
        assert "CONFLICT" in str(failure)


def repair(project, cwd=None, *flags):
    """Run the command that the hint gives."""
    (problem,) = project.run("verify", "--json", *flags, cwd=cwd, expect=1).json["problems"]
    assert problem["code"] == "merge-conflict"
    project.run(*shlex.split(re.search("`sendlock (.*)`", problem["hint"])[1]), cwd=cwd)


@pytest.mark.parametrize("style", ["merge", "diff3"])
def test_markers_are_an_error_whose_hint_repairs_them_and_keeps_agreed_pins(world, project, style):
    world.fill(project, ref="main")
    merge(
        project, {"harness/p.yaml": world.child("notes", ref="main")}, {"harness/q.yaml": world.child("style")}, style
    )
    world.kit.repo.commit({"agents/worker.md": "Work harder.\n"})
    before = project.snapshot()

    for command in (
        ("lock",),
        ("lock", "alpha"),
        ("lock", "--check"),
        ("fetch",),
        ("cache", "key"),
        ("cache", "prune"),
    ):
        assert re.search(r"sendlock.lock:\d+: .*theirs", project.run(*command, expect=1).stderr)
    assert project.snapshot() == before

    repair(project)
    assert project.run("lock", "--check").stdout.startswith("Proved: 4 entries")
    assert world.kit.digest("agents/worker.md") in project.read("lock.yaml")
    assert project.run("verify").stderr == ""


def test_the_hint_works_from_outside_the_project(world, project):
    merge(world.fill(project), {"harness/p.yaml": world.child("notes")}, {"harness/q.yaml": world.child("style")})
    shutil.copytree(project.dir, project.home / "my agents")

    repair(project, project.home, "--fullsend-dir", "my agents")
    project.run("verify", "--fullsend-dir", project.home / "my agents")


def test_markers_in_lock_yaml_alone(locked):
    before = locks_of(locked)
    locked.write({"lock.yaml": f"<<<<<<< HEAD\n{before['lock.yaml']}=======\n>>>>>>> theirs\n"})

    assert set(codes(locked.run("lock", "--json", expect=1), "error")) == {"merge-conflict"}
    repair(locked)
    assert locks_of(locked) == before


def test_a_disputed_branch_goes_to_the_side_that_the_manifest_pins(world, project):
    commits = []

    def move():
        commits.append(world.library.repo.commit({"skills/notes/SKILL.md": skill("notes", f"{len(commits)}\n")}))
        project.write({"harness/one.yaml": solo(commits[-1].pin("skills/notes", "main"))})
        project.run("lock", "--update")

    move()
    merge(project, move, move)
    git(project, "checkout", "--theirs", ".fullsend/harness/one.yaml")  # the older of the two
    world.library.repo.commit({"skills/notes/SKILL.md": skill("notes", "Unreviewed.\n")})

    repair(project)
    assert commits[1].id in project.read("sendlock.lock")
    project.run("lock", "--check")


@pytest.mark.parametrize("flags", [(), ("--merge",)])
def test_a_branch_locked_at_two_commits_goes_to_the_newer_and_no_further(world, project, flags):
    project.write({"harness/a.yaml": world.child(ref="main"), "harness/z.yaml": world.child(ref="main")})
    project.run("lock")
    newer, unreviewed = (world.kit.repo.commit({"README.md": text}) for text in ("Newer.", "Unreviewed."))
    first, header, second = project.read("sendlock.lock").partition("[agents.z]")
    project.write({"sendlock.lock": first + header + second.replace(world.kit.id, newer.id)})

    project.run("lock", *flags)
    text = project.read("sendlock.lock")
    assert newer.id in text and world.kit.id not in text and unreviewed.id not in text


@pytest.mark.parametrize("damage", ["commit of another repository", "repeated key"])
def test_what_a_merge_by_lines_breaks_without_a_conflict_is_repaired(world, project, damage):
    world.fill(project, ref="main").run("lock")
    before = locks_of(project)
    world.kit.repo.commit({"README.md": "Unreviewed."})
    if damage == "repeated key":
        edit(project, "sendlock.lock", 'kind = "scripts"\n', 'kind = "scripts"\n' * 2)
        edit(project, "lock.yaml", "    omega:", "    alpha:")
        assert "sendlock lock --merge" in project.run("lock", expect=1).stderr
    else:
        project.write({"sendlock.lock": before["sendlock.lock"].replace(f'"{world.kit.id}', f'"{world.library.id}', 1)})

    project.run("lock", "--merge")
    assert locks_of(project) == before


def test_the_lock_of_skills_is_repaired_too(world, project):
    def listing(*names):
        return {"../sendlock.yaml": f"skills: [{', '.join(f'acme/library/skills/{n}@main' for n in names)}]\n"}

    merge(skills_only(project, "acme/library/skills/notes@main"), listing("notes", "review"), listing("notes", "style"))
    project.write(listing("notes", "review"))
    moved = world.library.repo.commit({"README.md": "New.\n"})

    repair(project)
    project.run("lock", "--check")
    assert moved.id not in project.read("../sendlock.lock")


AGENT = st.tuples(st.booleans(), st.lists(st.sampled_from(["review", "notes"]), unique=True))
AGENTS = st.dictionaries(st.sampled_from("abcd"), AGENT, min_size=1)


@settings(max_examples=settings().max_examples // 2)
@given(AGENTS, AGENTS, AGENTS)
def test_any_merge_is_repaired_to_the_lock_from_scratch(world, project, start, ours, theirs):
    def files(agents):
        return {
            f"harness/{name}.yaml": world.child(*skills)
            if inherits
            else harness(agent="own.md", role="triage", skills=[world.library.pin(f"skills/{s}") for s in skills])
            for name, (inherits, skills) in agents.items()
        }

    def become(agents):
        shutil.rmtree(project.dir / "harness", ignore_errors=True)
        project.write(files(agents))

    store, project = project.store, project.sibling()
    project.store = store
    project.write(files(start))
    merge(project, lambda: become(ours), lambda: become(theirs))
    become(ours | theirs)

    project.run("lock", "--merge")
    assert locks_of(project) == locks_of(from_scratch(project, "--cache-dir", store))


@pytest.mark.parametrize("name", ["config.yaml", "harness/omega.yaml"])
def test_a_conflict_in_a_manifest_is_named_as_one(locked, name):
    locked.write({name: "# Ours.\n<<<<<<< HEAD\nrole: a\n=======\nrole: b\n>>>>>>> other\n"})

    (problem,) = locked.run("lock", "--merge", "--json", expect=1).json["problems"]
    assert (problem["code"], problem["file"], problem["line"]) == ("merge-conflict", f".fullsend/{name}", 2)


def test_a_merge_does_not_follow_a_branch_that_has_lost_both_commits(forge, project):
    kit = forge.repo("acme/kit")
    kit.commit({"maps/SKILL.md": skill("maps")})
    rewritten = kit.commit({"maps/more.md": "Rewritten."}, branch="other")
    kit.commit({"maps/more.md": "Zero."})
    skills_only(project, "acme/kit/maps@main")

    def move(text):
        return lambda: (kit.commit({"maps/more.md": text}), project.run("update"))

    merge(project, move("Ours."), move("Theirs."))
    kit.git("update-ref", "refs/heads/main", rewritten.id)

    (problem,) = project.run("lock", "--merge", "--json", expect=1).json["problems"]
    assert problem["code"] == "diverged" and rewritten.id not in project.read("../sendlock.lock")
    take_side, update = (command.split()[1:] for command in problem["hint"].split("`")[1::2])
    git(project, *take_side)
    project.run(*update)
    assert rewritten.id in project.read("../sendlock.lock")
