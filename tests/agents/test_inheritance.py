"""Remote bases, and the files that they name by relative path."""

import pytest

from tests.support import Executable, Symlink, config, harness, skill

from .helpers import (
    PROVIDER,
    add_agent,
    dependencies,
    error_of,
    labels,
    place,
    publish_base,
    resources,
    sections,
    unpinned,
    url_index,
    whole,
)

BASE = "harness/base.yaml"


def test_every_kind_of_file_is_locked_in_fullsends_order_and_form(forge, project):
    files = dict.fromkeys(("top.sh", "scripts/lib/common.sh", "schema.json", "policy.yaml", "extra.md", "env"), "x")
    files |= {"scripts/pre.sh": Executable("pre"), "scripts/check.sh": "check", "profile.yaml": "id: p\n"}
    files |= {"skills/audit/SKILL.md": skill("audit"), "plugins/lsp/plugin.json": "{}", "forge.yaml": PROVIDER}
    commit = publish_base(
        forge,
        files,
        plugins=["plugins/lsp"],
        providers=["built-in", "forge.yaml"],
        openshell={"profiles": ["profile.yaml"]},
        host_files=[{"src": "${HOME}/key", "dest": "/tmp/key"}, {"src": "./env", "dest": "/tmp/env"}],
        skills=[{"skills/audit": {"notes.md": "extra.md", "old.md": None}}],
        policy="policy.yaml",
        validation_loop={"script": "scripts/check.sh", "schema": "schema.json"},
        post_script="top.sh",
        pre_script="scripts/pre.sh",
        doc="never/fetched.md",
        agent_input="never/fetched",
    )
    add_agent(project, base=commit.pin(BASE), policy="replaced.yaml")

    project.run("lock")

    root = commit.raw("")
    assert [(d["field"], d["url"].removeprefix(root), d["type"], d["sha256"]) for d in dependencies(project)] == [
        ("base", BASE, "file", commit.digest(BASE)),
        ("pre_script", "scripts/pre.sh", "directory", commit.digest("scripts")),
        ("post_script", "top.sh", "script", commit.digest("top.sh")),
        ("validation_loop.script", "scripts/check.sh", "directory", commit.digest("scripts")),
        ("validation_loop.schema", "schema.json", "resource", commit.digest("schema.json")),
        ("agent", "agents/a.md", "resource", commit.digest("agents/a.md")),
        ("policy", "policy.yaml", "resource", commit.digest("policy.yaml")),
        ("skills[0]", "skills/audit/SKILL.md", "directory", commit.digest("skills/audit")),
        ("skills[0].overrides[notes.md]", "extra.md", "resource", commit.digest("extra.md")),
        ("host_files[1].src", "./env", "resource", commit.digest("env")),
        ("openshell.profiles[0]", "profile.yaml", "resource", commit.digest("profile.yaml")),
        ("providers[1]", "forge.yaml", "resource", commit.digest("forge.yaml")),
        ("plugins[0]", "plugins/lsp/", "directory", commit.digest("plugins/lsp")),
    ]
    assert [file["path"] for file in dependencies(project)[1]["files"]] == ["check.sh", "lib/common.sh", "pre.sh"]
    assert resources(project)[f"{root}scripts/"]["executable"] == ["pre.sh"]
    assert {key.replace(root, "") for key in url_index(project)} >= {
        *("scriptdir:scripts", "skill:skills/audit/SKILL.md", "skills/audit/SKILL.md", "./env"),
        *("plugin:plugins/lsp/", "plugin:plugins/lsp/plugin.json"),
    }


def test_a_chain_may_mix_local_files_and_repositories(forge, project):
    far = publish_base(forge, repo="acme/far")
    near = forge.repo("acme/near").commit(
        {"team/harness/b.yaml": harness(base=far.pin(BASE), policy="p.yaml"), "team/p.yaml": "p"}
    )
    project.write({"shared/middle.yaml": harness(base=near.pin("team/harness/b.yaml"))})
    add_agent(project, base="../shared/middle.yaml")

    project.run("lock")

    urls = [near.raw("team/harness/b.yaml"), near.raw("team/p.yaml"), far.raw(BASE), far.raw("agents/a.md")]
    assert [dependency["url"] for dependency in dependencies(project)] == urls
    assert sections(project)["a"]["needs"] == {"base.base": urls[0]}


def test_a_relative_base_in_a_remote_harness_is_on_disk(forge, project):
    commit = forge.repo("acme/kit").commit({BASE: "base: ../shared/top.yaml\n", "shared/top.yaml": "not: [read"})
    add_agent(project, base=commit.pin(BASE))
    assert place(error_of(project)) == ("not-found", commit.raw(BASE), 1, "base")

    project.write({"shared/top.yaml": whole()})
    project.run("lock")
    assert labels(project) == ["base"]


def test_a_url_agent_with_a_base_numbers_its_files_in_the_merged_lists(forge, project):
    files = {"far.yaml": PROVIDER, "own.yaml": PROVIDER + "# own\n", "skills/own/SKILL.md": skill("own")}
    base = publish_base(forge, files, providers=["far.yaml"]).pin(BASE)
    own = harness(base=base, providers=["own.yaml"], skills=["skills/own"])
    commit = forge.repo("acme/kit").commit({"harness/a.yaml": own})
    project.write({"config.yaml": config({"a": commit.pin("harness/a.yaml")})})
    project.run("lock")
    assert labels(project) == ["agent_source", "base", "agent", "providers[0]", "skills[0]", "providers[1]"]


def test_a_pinned_url_that_the_child_replaces_is_not_locked(forge, project):
    other = forge.repo("acme/other").commit({"policy.yaml": "p"}).pin("policy.yaml")
    add_agent(project, base=publish_base(forge, policy=other).pin(BASE), policy="mine.yaml")
    project.run("lock")
    assert unpinned(other) not in resources(project)


def test_a_local_skill_takes_the_slot_of_the_base_skill_whose_name_it_declares(forge, project):
    files = {"skills/upstream/SKILL.md": skill("review"), "skills/extra/SKILL.md": skill("extra")}
    commit = publish_base(forge, files, skills=["skills/upstream"])
    add_agent(project, base=commit.pin(BASE), skills=["skills/mine", commit.pin("skills/extra")])
    for declared, slot in (("review", "skills[1]"), ("another", "skills[2]")):
        project.write({"skills/mine/skill.md": skill(declared)})
        project.run("lock")
        assert labels(project)[-1] == slot


def test_five_bases_are_the_most(project):
    project.write({f"b/{n}.yaml": f"base: {n + 1}.yaml\n" for n in range(1, 6)} | {"b/6.yaml": whole()})
    add_agent(project, base="../b/2.yaml")
    project.run("lock")

    add_agent(project, base="../b/1.yaml")
    assert place(error_of(project)) == ("limit-exceeded", ".fullsend/b/5.yaml", 1, "base")


def test_a_cycle_of_bases_is_shown_as_its_path_even_through_a_link(project):
    project.write(
        {"b/one.yaml": "base: two.yaml\n", "b/two.yaml": "base: link.yaml\n", "b/link.yaml": Symlink("one.yaml")}
    )
    add_agent(project, base="../b/one.yaml")
    assert error_of(project)["message"] == "circular base reference: b/one.yaml -> b/two.yaml -> b/one.yaml"


@pytest.mark.parametrize("base", ["../../outside.yaml", "../link.yaml", "../.."])
def test_a_local_base_stays_in_the_directory(project, base):
    project.write({"../outside.yaml": whole(), "link.yaml": Symlink("../outside.yaml")})
    add_agent(project, base=base)
    problem = error_of(project)
    assert place(problem) == ("outside-directory", ".fullsend/harness/a.yaml", 1, "base")
    assert ("via symlink" in problem["message"]) == ("link" in base)


@pytest.mark.parametrize(
    ("fields", "code", "field"),
    [
        ({"policy": "gone.yaml"}, "not-found", "policy"),
        ({"policy": "agents"}, "not-found", "policy"),
        ({"policy": "../other/p.yaml"}, "unsafe-path", "policy"),
        ({"policy": "/p.yaml"}, "unsafe-path", "policy"),
        ({"policy": "p.yaml?x"}, "unsafe-path", "policy"),
        ({"pre_script": "agents/gone.sh"}, "not-found", "pre_script"),
        ({"skills": ["agents"]}, "not-found", "skills[0]"),
        ({"plugins": ["agents"]}, "invalid-plugin", "plugins[0]"),
        ({"host_files": [{"src": "gone", "dest": "/tmp/x", "optional": True}]}, "not-found", "host_files[0].src"),
    ],
)
def test_a_fault_upstream_names_the_upstream_line_and_the_way_there(forge, project, fields, code, field):
    commit = publish_base(forge, **fields)
    add_agent(project, base=commit.pin(BASE))
    problem = error_of(project)
    assert place(problem) == (code, commit.raw(BASE), 4 if "[" in field else 3, field)
    assert problem["chain"] == ["agent a", "harness/a.yaml", commit.raw(BASE)]
