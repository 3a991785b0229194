"""Every platform and every overlay is locked, and none leaks into another."""

import pytest

from tests.support import skill

from .helpers import (
    PROVIDER,
    add_agent,
    dependencies,
    error_of,
    is_cached,
    labels,
    publish_base,
    resources,
    sections,
    unpinned,
    warnings_of,
)

FILES = {
    **{f"skills/{name}/SKILL.md": skill(name) for name in ("audit", "hub", "lab", *"01234567")},
    "skills/audit/scripts/run.sh": "run",
    "skills/audit/refs/a.md": "a",
    "lab.yaml": "lab",
    "forge.yaml": PROVIDER,
}


@pytest.fixture
def kit(forge):
    return forge.repo("acme/skills").commit(FILES)


def inherit(forge, project, /, own=None, **fields):
    commit = publish_base(forge, FILES, **fields)
    add_agent(project, base=commit.pin("harness/base.yaml"), **own or {})
    return commit


def test_a_forge_block_that_only_the_base_has_is_locked_with_whole_folders(forge, project):
    lab = {"skills": ["skills/lab"], "policy": "lab.yaml"}
    inherit(forge, project, skills=["skills/audit"], forge={"gitlab": lab})

    project.run("lock")

    assert labels(project) == ["base", "agent", "skills[0]", "forge.gitlab.policy", "forge.gitlab.skills[0]"]
    assert [file["path"] for file in dependencies(project)[2]["files"]] == ["SKILL.md", "refs/a.md", "scripts/run.sh"]


def test_the_files_of_an_overlay_that_cannot_match_are_locked(forge, project):
    inherit(forge, project, overlays=[{"when": "false", "skills": ["skills/lab"]}])
    project.run("lock")
    assert labels(project)[-1] == "overlays[0].skills[0]"


def test_the_forge_flag_narrows_until_it_is_widened(project, kit):
    hub, lab = kit.pin("skills/hub"), kit.pin("skills/lab")
    add_agent(project, forge={"github": {"skills": [hub]}, "gitlab": {"skills": [lab]}})

    for args in (["--forge", "gitlab"], [], ["--update"]):
        project.run("lock", *args)
        assert (sections(project)["a"]["forge"], list(resources(project))) == ("gitlab", [unpinned(lab)])

    project.run("lock", "--forge", "all")
    assert list(resources(project)) == [unpinned(hub), unpinned(lab)]
    assert error_of(project, "--forge", "jira")["message"] == 'forge platform "jira" not configured'


def test_a_pinned_skill_has_an_entry_for_each_position_that_it_can_have(project, kit):
    project.write({"shared/base.yaml": "agent: a.md\nrole: triage\nforge: {github: {skills: [skills/local]}}\n"})
    add_agent(project, base="../shared/base.yaml", skills=[kit.pin("skills/audit")])
    project.run("lock")
    assert labels(project) == ["skills[0]", "skills[1]"]


def test_overlays_are_locked_in_every_combination(project, kit):
    add_agent(project, overlays=[{"when": "false", "skills": [kit.pin(f"skills/{n}")]} for n in "01"])
    project.run("lock")
    assert [(d["field"], d["url"][-1]) for d in dependencies(project)] == [
        ("skills[0]", "0"),
        ("skills[0]", "1"),
        ("skills[1]", "1"),
    ]


def test_an_inherited_provider_of_one_forge_is_not_replayed_on_the_others(forge, project, kit):
    own = {"skills": [kit.pin("skills/audit")]}
    commit = inherit(forge, project, own, forge={"gitlab": {"providers": ["forge.yaml"]}})

    project.run("lock")

    assert labels(project) == ["base", "agent", "skills[0]"]
    assert commit.raw("forge.yaml") in resources(project)


def test_an_agent_whose_variants_would_leak_is_left_out_of_fullsends_lock_only(project, kit):
    provider = kit.pin("forge.yaml")
    add_agent(project, forge={"github": {"providers": [provider]}, "gitlab": None})

    assert [problem["code"] for problem in warnings_of(project)] == ["left-out"]

    assert not (project.dir / "lock.yaml").exists()
    assert list(resources(project)) == [unpinned(provider)]
    assert is_cached(project, provider)


def test_an_entry_that_fullsend_wrote_for_a_left_out_agent_passes_the_check(project, kit):
    add_agent(project, forge={"github": {"providers": [kit.pin("forge.yaml")]}, "gitlab": None})
    project.run("lock", "--forge", "github")
    theirs = project.read("lock.yaml")
    project.run("lock", "--forge", "all")
    project.write({"lock.yaml": theirs})

    project.run("lock", "--check")

    assert project.read("lock.yaml") == theirs


def test_overlays_too_many_to_combine_are_still_all_locked(project, kit):
    pins = [kit.pin(f"skills/{n}") for n in "01234567"]
    add_agent(project, overlays=[{"when": "true", "skills": [pin]} for pin in pins])
    assert [problem["code"] for problem in warnings_of(project)] == ["left-out"]
    assert list(resources(project)) == [unpinned(pin) for pin in pins]
