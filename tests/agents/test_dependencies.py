"""Pinned URLs, and the dependencies that their skills declare."""

import pytest

from resolver.manifest.frontmatter import parse_frontmatter
from tests.support import skill, tree_hash

from .helpers import (
    PROVIDER,
    WRONG_PIN,
    add_agent,
    dependencies,
    error_of,
    errors_of,
    labels,
    place,
    resources,
    sections,
    unpinned,
    warnings_of,
)


def publish(forge, name, **frontmatter):
    return forge.repo("acme/kit").commit({f"skills/{name}/SKILL.md": skill(name, **frontmatter)}).pin(f"skills/{name}")


def publish_chain(forge, length):
    """Siblings that each need the one before. Returns the last."""
    files, needs = {}, []
    for n in range(length):
        files[f"skills/s{n}/SKILL.md"] = text = skill(f"s{n}", dependencies=needs)
        needs = [f"s{n}#sha256={tree_hash({'SKILL.md': text})}"]
    return forge.repo("acme/kit").commit(files).pin(f"skills/s{length - 1}")


def test_every_field_that_takes_a_url_is_locked_in_fullsends_order(forge, project):
    files = {"a.md": "a", "p.yaml": "p", "o.md": "o", "profile.yaml": "id: x\n", "forge.yaml": PROVIDER}
    kit = forge.repo("acme/kit").commit({**files, "s/README.md": "no marker", "lsp/index.js": ""})
    add_agent(
        project,
        providers=["built-in", kit.pin("forge.yaml")],
        openshell={"profiles": [kit.pin("profile.yaml")]},
        plugins=[{"path": kit.pin("lsp"), "env": {"LEVEL": "1"}}],
        skills=[{"skills/local": {"o.md": kit.pin("o.md")}}, kit.pin("s")],
        policy=kit.pin("p.yaml"),
        agent=f"{kit.raw('a.md')}#sha256={kit.digest('a.md').upper()}",
    )
    project.run("lock")
    assert labels(project) == [
        *("agent", "policy", "skills[0].overrides[o.md]", "skills[1]"),
        *("plugins[0]", "openshell.profiles[0]", "providers[1]"),
    ]
    assert dependencies(project)[0]["sha256"] == kit.digest("a.md")


def test_a_diamond_is_recorded_once_and_after_what_it_needs(forge, project):
    policy = forge.file("https://github.com/acme/policy.yaml", "p")
    c = publish(forge, "c")
    b = publish(forge, "b", dependencies=[c])
    a = publish(forge, "a", dependencies=[b, c], policy=policy)
    add_agent(project, skills=[a, c])

    project.run("lock")

    a, b, c, policy = map(unpinned, (a, b, c, policy))
    assert [(d["field"], d["url"]) for d in dependencies(project)] == [
        (f"skills[{b}:dep0]", c),
        (f"skills[{a}:dep0]", b),
        (f"policy[{a}]", policy),
        ("skills[0]", a),
    ]
    assert sections(project)["a"]["needs"] == {"skills[0]": a, "skills[1]": c}
    assert resources(project)[a]["needs"] == {"dependencies[0]": b, "dependencies[1]": c, "policy": policy}


def test_a_relative_dependency_is_a_sibling(forge, project):
    top = publish_chain(forge, 2)
    add_agent(project, skills=[top])
    project.run("lock")
    assert list(resources(project)) == [unpinned(top).replace("s1", "s0"), unpinned(top)]


def test_depth_and_count_are_limited_and_the_limits_recorded(forge, project):
    add_agent(project, skills=[publish_chain(forge, 3)])

    assert error_of(project, "--max-depth", "1")["message"] == "exceeded maximum dependency depth of 1"
    assert error_of(project, "--max-resources", "2")["message"] == "exceeded maximum resource count of 2"

    project.run("lock", "--max-depth", "2", "--max-resources", "3")
    assert len(resources(project)) == 3
    project.run("lock", "--max-depth", "0")
    assert len(resources(project)) == 1
    assert [sections(project)["a"][key] for key in ("max_depth", "max_resources")] == [0, 3]


def test_the_deepest_chain_allowed_locks(forge, project):
    add_agent(project, skills=[publish_chain(forge, 201)])
    project.run("lock", "--max-depth", "200", "--max-resources", "201")
    assert len(resources(project)) == 201


def test_a_cycle_is_shown_as_its_path(forge, project):
    b = skill("b", dependencies=[f"a{WRONG_PIN}"])
    a = skill("a", dependencies=[f"b#sha256={tree_hash({'SKILL.md': b})}"])
    kit = forge.repo("acme/kit").commit({"a/SKILL.md": a, "b/SKILL.md": b})
    add_agent(project, skills=[kit.pin("a")])

    problem = error_of(project)

    assert place(problem) == ("cycle", f"{kit.tree('b')}/SKILL.md", 5, "dependencies[0]")
    assert problem["message"] == "circular dependency detected: " + " -> ".join(map(kit.tree, "aba"))


def test_a_conflict_shows_both_chains(forge, project):
    shared = publish(forge, "shared")
    left = publish(forge, "left", dependencies=[shared])
    right = publish(forge, "right", dependencies=[unpinned(shared) + WRONG_PIN])
    add_agent(project, skills=[left, right])

    problem = error_of(project)

    assert problem["message"] == f"conflicting integrity hashes for {unpinned(shared)}"
    assert problem["details"] == [
        f"{pin[-64:]} via agent a -> harness/a.yaml -> {unpinned(holder)} (dependencies[0])"
        for pin, holder in ((shared, left), (WRONG_PIN, right))
    ]


def test_each_bad_dependency_is_reported_at_its_line(forge, project):
    written = ["sibling", f"https://github.com/other/x/tree/v1/s{WRONG_PIN}", "a-long-scheme://[x", "//[x"]
    top = publish(forge, "top", dependencies=written)
    add_agent(project, skills=[top])
    forge.clear_traffic()

    assert sorted((problem["line"], problem["code"]) for problem in errors_of(project)) == [
        (5, "missing-pin"),
        (6, "not-allowed"),
        (7, "invalid-url"),
        (8, "invalid-url"),
    ]
    assert not any("other" in request.url for request in forge.requests)


def test_sloppy_frontmatter_locks_with_a_warning_unless_it_may_hide_a_dependency(forge, project):
    needed = publish(forge, "needed")
    sloppy = f"---\ndescription: Ship it: build, tag\ndependencies: ['{needed}']\n---\n"
    kit = forge.repo("acme/kit").commit({"ok/SKILL.md": sloppy, "bad/SKILL.md": "---\ndependencies: [a\n---\n"})

    add_agent(project, skills=[kit.pin("ok")])
    assert [p["hint"] for p in warnings_of(project)] == ['quote the value: description: "Ship it: build, tag"']
    assert unpinned(needed) in resources(project)

    add_agent(project, skills=[kit.pin("bad")])
    assert place(error_of(project)) == ("invalid-frontmatter", f"{kit.tree('bad')}/SKILL.md", 2, "dependencies")


@pytest.mark.parametrize(
    ("text", "identity"),
    [
        ("---\nname: ' charts '\n---\n", "charts"),
        (" --- \nname: charts\n  ---", "charts"),
        ("---\nname: 010\n---\n", "010"),
        ("---\nname: .hidden\n---\n", "folder"),
        ("---\nname: two words\n---\n", "folder"),
        ("---\nname: charts\n", "folder"),
        ("\n---\nname: charts\n---\n", "folder"),
        ("---\nname: charts\ndescription: a: b\n---\n", "folder"),
    ],
)
def test_identity_is_the_declared_name_if_fullsend_would_accept_it(text, identity):
    assert parse_frontmatter(text.encode(), "SKILL.md").identity("folder") == identity


@pytest.mark.parametrize(("unrelated_files", "fetches"), [(0, 5), (400, 8)])
def test_a_chain_of_commits_costs_one_request_each_if_the_repository_is_small(forge, project, unrelated_files, fetches):
    forge.repo("acme/kit").commit({f"docs/{number}.md": f"{number}\n" for number in range(unrelated_files)})
    pins = []
    for name in "abcd":
        pins = [publish(forge, name, dependencies=pins)]
    add_agent(project, skills=pins)

    project.run("lock")

    assert len(resources(project)) == 4
    assert sum(request.kind == "fetch" for request in forge.requests) == fetches + 1  # One asks whose the commits are.


def test_the_summary_tells_a_moved_resource_from_a_new_one(forge, project):
    kit = forge.repo("acme/kit")
    first = kit.commit({f"skills/{name}/SKILL.md": skill(name) for name in "abc"})
    add_agent(project, skills=[first.pin(f"skills/{name}", "main") for name in "ab"])
    project.run("lock")
    second = kit.commit({"skills/a/notes.md": "More.\n"})
    add_agent(project, skills=[second.pin(f"skills/{name}", "main") for name in "ac"])

    assert project.run("lock", "--update").stdout.splitlines()[0] == "updated agent a (+1 ~1 -1)"
