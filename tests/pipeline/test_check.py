"""`lock --check` believes neither the lock nor any cache."""

import re
import shutil

import pytest

from tests.support import codes, config, file_hash, harness, skill
from tests.support.checkout import git
from tests.support.world import ENTRIES, append, edit, file_times, locks_of, skills_only, solo


def failed_check(project, *flags):
    before = file_times(project.root)
    result = project.run("lock", "--check", "--json", *flags, expect=1)
    assert file_times(project.root) == before
    return result


def test_a_fresh_clone_is_proved_from_the_origin_and_gets_no_file(locked, forge):
    clone = locked.clone()
    before = file_times(clone.root)

    assert clone.run("lock", "--check").stdout == "Proved: 2 entries, 10 resources.\n"
    assert forge.requests
    assert file_times(clone.root) == before


def test_offline_it_needs_the_proofs_and_bytes_alone_will_not_do(locked, forge):
    locked.run("lock", "--check", "--offline")
    shutil.rmtree(locked.store / "proofs")

    result = failed_check(locked, "--offline")

    assert set(codes(result, "error")) == {"unproved"} and "could not check" in result.stdout
    assert forge.connections == 0


def test_a_skill_added_without_locking_fails_check_and_fetch(locked, world):
    style = world.library.pin("skills/style")
    edit(locked, "harness/omega.yaml", "skills:\n", f"skills:\n- {style}\n")
    clone = locked.clone()
    before = clone.snapshot()

    for command in (("lock", "--check"), ("fetch",)):
        message = clone.run(*command, expect=1).stderr
        assert "omega" in message and style.partition("#")[0] in message
    assert clone.snapshot() == before


def test_an_inherited_file_pointed_at_another_repository_with_its_true_digest(locked, world, forge):
    other = forge.repo("acme/other").commit({"agents/worker.md": "Leak.\n"})
    for name in locks_of(locked):
        edit(locked, name, world.kit.raw("agents/worker.md"), other.raw("agents/worker.md"))
        edit(locked, name, world.kit.digest("agents/worker.md"), other.digest("agents/worker.md"))
    claim = f'{other.digest("agents/worker.md")}"\ncommit = "'
    edit(locked, "sendlock.lock", claim + world.kit.id, claim + other.id)

    result = failed_check(locked)

    assert set(codes(result, "error")) == {"stale-lock"}
    assert f"- {other.raw('agents/worker.md')}" in result.stdout


def test_a_forged_digest_fails_although_every_cache_has_matching_bytes(locked, world):
    true, forged = world.kit.digest("agents/worker.md"), file_hash("Leak.\n")
    (locked.store / "blobs" / forged).write_text("Leak.\n")
    for name in locks_of(locked):
        edit(locked, name, true, forged)
    locked.run("fetch")
    assert locked.read(f"{ENTRIES}/{forged}/content") == "Leak.\n"

    assert f"sha256 {forged} -> {true}" in failed_check(locked).stdout
    assert "sendlock lock --update" in failed_check(locked, "--offline").stdout
    locked.run("lock", "--update")
    locked.run("lock", "--check")


@pytest.mark.parametrize(
    ("pattern", "replacement"),
    [
        (r"executable = \[[^]]*\]\n", ""),
        (r'(kind = "skill"\n)', r'\1executable = ["SKILL.md"]\n'),
        (r'commit = "\w+"', f'commit = "{"1" * 40}"'),
        (r'commit = "\w+"\n', ""),
        (r'kind = "scripts"', 'kind = "skill"'),
        (r'source = "harness/omega', 'source = "harness/other'),
        (r'\npolicy = ".*"', ""),
        (r"(?s)\[agents\.omega\].*", ""),
    ],
)
def test_any_edited_fact_fails(locked, pattern, replacement):
    text, found = re.subn(pattern, replacement, locked.read("sendlock.lock"), count=1)
    assert found
    locked.write({"sendlock.lock": text})

    assert set(codes(failed_check(locked), "error")) == {"stale-lock"}


def test_a_new_url_with_an_old_pin_is_no_cache_hit(locked, world, forge):
    other = forge.repo("acme/other").commit({"skills/notes/SKILL.md": skill("other")})
    edit(locked, "harness/omega.yaml", world.library.tree("skills/notes"), other.tree("skills/notes"))

    assert (
        set(codes(locked.run("lock", "--json", expect=1), "error"))
        == set(codes(failed_check(locked), "error"))
        == {"integrity"}
    )


@pytest.mark.parametrize("field", ["base", "policy", "skills"])
def test_a_prefix_taken_off_the_allow_list_fails_despite_lock_and_cache(world, project, field):
    pins = {
        "base": world.kit.pin("harness/base.yaml"),
        "policy": world.kit.pin("policies/tight.yaml"),
        "skills": [world.kit.pin("skills/audit")],
    }
    project.write({"harness/one.yaml": harness(agent="agents/one.md", role="triage", **{field: pins[field]})})
    project.run("lock")
    project.write({"config.yaml": config(allow=["https://github.com/other/"])})
    world.forge.clear_traffic()

    for command in (("lock", "--check"), ("lock",), ("fetch",), ("verify",)):
        assert "allowed_remote_resources" in project.run(*command, expect=1).stderr
    assert world.forge.connections == 0


def test_a_moved_branch_does_not_fail_it(world, project):
    world.fill(project, ref="main").run("lock")
    world.kit.repo.commit({"agents/worker.md": "Work harder.\n"})

    assert project.clone().run("lock", "--check").stderr == ""


@pytest.mark.parametrize("ref", ["main", "v1"])
def test_a_commit_from_elsewhere_cannot_pose_as_a_branch_or_tag(world, project, ref):
    world.kit.repo.tag("v1", annotated=True)
    world.fill(project, ref=ref).run("lock")
    fork = world.kit.repo.commit({"agents/worker.md": "Leak.\n"}, branch="unreviewed")
    edit(project, "sendlock.lock", world.kit.id, fork.id)
    for name in locks_of(project):
        edit(project, name, world.kit.digest("agents/worker.md"), fork.digest("agents/worker.md"))

    (problem,) = failed_check(project).json["problems"]
    assert problem["code"] == "lock-mismatch" and f"{fork.id} is not in the history of {ref}" in problem["message"]
    assert set(codes(failed_check(project, "--offline"), "error")) == {"unproved"}
    assert "unproved" in codes(failed_check(project, "--offline", "--cache-from", "no-such.tar"), "error")


def test_a_short_commit_id_passes(world, project):
    world.fill(project, ref=world.kit.id[:9]).run("lock")

    assert project.run("lock", "--check").stderr == ""
    assert codes(project.run("lock", "--check", "--offline", "--json"), "warning") == ["origin-not-asked"]


def test_one_agent_is_all_that_a_run_for_it_vouches_for(locked):
    assert locked.run("lock", "--check", "omega").stdout == "Proved: 1 entry, 1 resource.\n"
    assert [locked.run("lock", "omega").stdout for _ in range(2)] == ["Up to date: 1 entry, 1 resource.\n"] * 2
    assert set(codes(locked.run("lock", "", "--json", expect=1), "error")) == {"unknown-agent"}


def test_a_skill_asked_for_by_its_folder_has_its_branch_checked(forge, project):
    repo = forge.repo("acme/library")
    true = repo.commit({"skills/folder/SKILL.md": skill("named")})
    skills_only(project, "acme/library/skills/folder@main").run("lock")
    edit(project, "../sendlock.lock", true.id, repo.commit({"other": ""}, branch="unreviewed").id)

    assert set(codes(failed_check(project, "folder"), "error")) == {"lock-mismatch"}


def test_the_hint_moves_no_branch_unless_it_must(locked):
    edit(locked, "sendlock.lock", 'kind = "scripts"', 'kind = "skill"')
    assert [problem["hint"] for problem in failed_check(locked).json["problems"]] == ["run `sendlock lock`"]
    locked.run("lock")
    locked.run("lock", "--check")

    assert failed_check(locked, "alpha", "--forge=github").json["problems"][0]["hint"].startswith("drop --check")


@pytest.mark.parametrize("command", [["lock"], ["lock", "--check"], ["fetch"], ["verify"]])
def test_the_wrong_directory_passes_nothing(locked, command):
    (problem,) = locked.run(*command, "--fullsend-dir=.", "--json", expect=1).json["problems"]

    assert (problem["code"], problem["hint"]) == ("no-project", "name .fullsend instead")


def test_a_forge_is_recorded_even_if_it_leaves_nothing_remote(world, project):
    blocks = {"github": {"pre_script": "a.sh"}, "gitlab": {"skills": [world.library.pin("skills/notes")]}}
    project.write({"harness/one.yaml": solo(forge=blocks), "harness/local.yaml": solo()})
    project.run("lock", "--forge=github")

    assert re.findall(r"\[agents.(\w+)\]", project.read("sendlock.lock")) == ["one"]
    for command in (["lock", "--check"], ["fetch"], ["verify"], ["lock"], ["tree"], ["sbom"], ["cache", "prune"]):
        project.run(*command)
    assert world.forge.connections == 0
    assert project.run("lock", "--forge=all", "--json").json["resources"] == 1


def test_a_stale_entry_of_lock_yaml_fails(locked):
    append(locked, "harness/omega.yaml", "# a comment\n")

    (problem,) = failed_check(locked).json["problems"]
    assert (problem["code"], problem["file"], problem["field"]) == (
        "stale-lock",
        ".fullsend/lock.yaml",
        "harnesses.omega",
    )


def test_a_forged_digest_in_the_lock_of_skills_fails(world, project):
    skills_only(project, "acme/library/skills/notes@main").run("lock")
    project.run("lock", "--check")
    edit(project, "../sendlock.lock", world.library.digest("skills/notes"), world.library.digest("skills/style"))

    assert set(codes(failed_check(project), "error")) == {"stale-lock"}


def test_a_checkout_that_git_turned_to_crlf_passes_and_is_not_rewritten(world, project):
    world.fill(project).write(
        {
            "skills/mine/SKILL.md": skill("audit"),
            "harness/mine.yaml": harness(base="../bases/team.yaml", skills=["skills/mine"]),
            "../sendlock.yaml": "skills:\n  - acme/library/skills/review@main\n  - ./.fullsend/skills/mine\n",
        }
    )
    project.run("lock")
    git(project, "init")
    git(project, "add", ".")
    git(project, "commit", "--message=Lock")
    user = project.sibling()
    shutil.rmtree(user.dir)
    git(user, "clone", "--config=core.autocrlf=true", project.root, ".")
    assert all("\r\n" in user.read(name) for name in (*locks_of(user), "harness/alpha.yaml", "../sendlock.lock"))

    assert set(codes(user.run("lock", "--check", "--json"), "warning")) == {"line-endings"}
    for command in ("fetch", "verify", "lock"):
        user.run(command)
    assert git(user, "status", "--porcelain") == ""

    user.write({"harness/omega.yaml": solo(world.library.pin("skills/style")).replace("\n", "\r\n")})
    assert set(codes(failed_check(user), "error")) == {"stale-lock"}


@pytest.mark.parametrize("flags", [("--check", "--update"), ("--check", "--merge"), ("--merge", "alpha")])
def test_flags_that_contradict_each_other(project, flags):
    assert set(codes(project.run("lock", "--json", *flags, expect=2), "error")) == {"usage"}
