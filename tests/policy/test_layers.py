"""Policies add up, and none can loosen another."""

import pytest

from tests.policy.conftest import POLICY, as_base, refused
from tests.support import config, harness

STRICT = "sources: [other]\n"
LOOSE = "sources: [acme, other]\n"


def test_a_named_policy_binds_an_unchanged_project_and_no_flag_replaces_it(project, first, use):
    use(project, first).write({"../../strict.yaml": STRICT, "../../loose.yaml": LOOSE})
    project.run("lock")
    env = {"SENDLOCK_POLICY": "../strict.yaml"}

    assert refused(project, "lock", "--policy", "../strict.yaml") == ["policy-source"]
    assert refused(project, "lock", "--policy", "../loose.yaml", env=env) == ["policy-source"]
    project.write({POLICY: LOOSE})
    assert refused(project, "lock", env=env) == ["policy-source"]
    assert refused(project, "lock", "--policy", "../missing.yaml") == ["unreadable-file"]


def test_a_policy_cannot_loosen_what_it_extends(project, first, forge):
    parent = forge.repo("acme/policy").commit({"p.yaml": "deny: [acme/kit/agents]\nmin_age: 9999w\n"})
    as_base(project, first).write({POLICY: f"extends: {parent.pin('p.yaml')}\ndeny: []\nmin_age: 0d\n"})
    assert refused(project, "lock") == ["policy-denied"]

    project.write({"../base.yaml": "min_age: 9999w", POLICY: "extends: base.yaml\nmin_age: 1d\n"})
    assert refused(project, "lock") == ["policy-too-new"]


def test_a_folder_cannot_loosen_its_checkout(project, first):
    project.write({"../.git/HEAD": "", POLICY: STRICT, "../team/sendlock-policy.yaml": LOOSE})
    project.write({"../team/.fullsend/config.yaml": config()})
    project.write({"../team/.fullsend/harness/one.yaml": harness(base=first.pin("harness/base.yaml"))})

    assert refused(project, "lock", cwd=project.root / "team") == ["policy-source"]


def test_only_the_outermost_policy_accepts_a_commit(project, kit, first):
    stranger = kit.commit({"agents/worker.md": "Leak.\n"}, branch="trial")
    kit.git("update-ref", "refs/pull/7/head", stranger.id)
    kit.git("branch", "-D", "trial")
    accepting = f"accept_commits: [acme/kit@{stranger.id}]\n"
    as_base(project, stranger).write({"../org.yaml": "", POLICY: accepting})
    assert refused(project, "lock", env={"SENDLOCK_POLICY": "org.yaml"}) == ["foreign-commit"]

    project.write({POLICY: f"extends: org.yaml\n{accepting}"})
    assert "accept_commits in org.yaml" in project.run("lock", expect=1).stderr
    project.write({"../org.yaml": accepting})
    project.run("lock")


@pytest.mark.parametrize(
    ("policy", "code"),
    [
        ("extends: {url}", "missing-pin"),
        ("extends: {url}#sha256=" + "0" * 64, "integrity"),
        ("extends: {url}.gone#sha256=" + "0" * 64, "policy-unavailable"),
        ("extends: {pin}", "invalid-url"),
        ("extends: sendlock-policy.yaml", "limit-exceeded"),
        ("extends:", "invalid-value"),
        ("require: [review]", "invalid-value"),
        ("min_age: 7", "invalid-value"),
        ("deny: [acme/kit@v1.0.0]", "invalid-value"),
        ("deny: [acme/kit/tree/main/skills]", "invalid-value"),
        ("deny: ['sha256:abc']", "invalid-value"),
        ("sources: acme", "wrong-type"),
    ],
)
def test_a_policy_that_cannot_be_read_is_an_error(project, first, forge, policy, code):
    pin = forge.repo("acme/policy").commit({"p.yaml": "extends: ../local.yaml\n"}).pin("p.yaml")
    as_base(project, first).write({POLICY: policy.format(pin=pin, url=pin.partition("#")[0])})

    assert refused(project, "lock") == [code]


def test_an_older_version_of_a_named_policy_does_not_replace_it(project, first, forge):
    repo = forge.repo("acme/policy")
    older = repo.commit({"p.yaml": LOOSE})
    loose = older.pin("p.yaml").replace(older.id, "main")
    as_base(project, first).write({POLICY: f"extends: {loose}"})
    project.run("lock")
    newer = repo.commit({"p.yaml": STRICT})
    strict = newer.pin("p.yaml").replace(newer.id, "main")

    assert refused(project, "lock", env={"SENDLOCK_POLICY": strict}) == ["policy-source"]


def test_a_policy_beside_the_config_binds(project, first):
    as_base(project, first).write({"sendlock-policy.yaml": STRICT})

    assert refused(project, "lock") == ["policy-source"]


def test_a_config_that_is_a_submodule_is_bound_by_the_project(project, first):
    as_base(project, first).write({".git": "gitdir: ../.git/modules/config\n", "../.git/HEAD": "", POLICY: STRICT})

    assert refused(project, "lock") == ["policy-source"]


@pytest.mark.parametrize("marker", [".git/HEAD", "README.md"])
def test_a_policy_in_a_folder_of_projects_binds_them_all(project, first, marker):
    base = harness(base=first.pin("harness/base.yaml"))
    project.write({".": None, POLICY: STRICT, f"../team/{marker}": "", "../team/sendlock-policy.yaml": LOOSE})
    project.write({"../team/.fullsend/config.yaml": config(), "../team/.fullsend/harness/one.yaml": base})

    assert refused(project, "lock", "--recursive") == ["policy-source"]
