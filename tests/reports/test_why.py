import networkx as nx
from hypothesis import given
from hypothesis import strategies as st

from tests.reports.locks import agent, ladder, url_of, write_lock
from tests.support import codes, harness, skill


def paths(result):
    return [(match["path"], *match["files"]) for match in result.json["matches"]]


def test_shows_the_chain_and_who_is_affected(project, kit):
    audit, words = (f"acme/skills@{commit.id[:7]}" for commit in (kit.skills, kit.words))

    assert project.run("why", "plain-words").stdout == (
        f"{words} skills/words/\n"
        f"  agent review -> skills[0]: {audit} skills/audit/ -> dependencies[0]: {words} skills/words/\n"
        "\n"
        "A change would reach 1 entry: agent review.\n"
    )
    assert project.run("why", "post.sh", "--json").json["affected"] == ["agent review", "agent triage"]


def test_every_way_to_name_something(forge, project, kit):
    audit, rules, prompt = [("skills/audit/",)], [("skills/audit/", "refs/rules.md")], [("agents/base.md",)]
    expected = {
        "audit": audit,
        "./skills/audit/": audit,
        "skills\\audit": audit,
        kit.skills.pin("skills/audit"): audit,
        kit.skills.raw("skills/audit", "main"): audit,
        "rules.md": rules,
        "skills/audit/refs": rules,
        "https://github.com/Acme/skills/blob/main/skills/audit/refs/rules.md": rules,
        "base.md": prompt,
        kit.base.raw("agents/base.md"): prompt,
        "https://github.com/acme/agents/blob/main/agents/base.md#L2": prompt,
        "acme/agents/agents/base.md": prompt,
        "acme/skills/skills/audit@^1": audit,
        "acme/skills/skills/audit/refs/rules.md": rules,
    }
    assert {subject: paths(project.run("why", subject, "--json")) for subject in expected} == expected
    for subject in ("ACME/skills", "https://github.com/acme/skills.git"):
        assert sorted(paths(project.run("why", subject, "--json"))) == [("skills/audit/",), ("skills/words/",)]
    assert forge.connections == 0


def test_a_url_at_a_locked_commit_matches_only_that_commit(forge, project, kit):
    later = forge.repo("acme/skills").commit({"skills/words/more.md": "More.\n"})
    kit.pin(kit.base, skills=[later.pin("skills/words")])
    project.write({"../sendlock.yaml": f"skills: [acme/skills/skills/words@{kit.words.id}]"})
    project.run("lock")

    def affected(url):
        return project.run("why", url, "--json").json["affected"]

    assert affected(later.tree("skills/words")) == ["agent review"]
    assert affected(later.tree("skills/words", "main")) == ["agent review", "skill plain-words"]


def test_a_miss_says_what_to_try(project, kit):
    hints = {
        "audot": 'did you mean "audit"?',
        "review": "`sendlock tree review` shows what it needs",
        "harness/review.yaml": "`sendlock tree review` shows what it needs",
        "udit": 'did you mean "audit"?',
        "": "give a skill, URL, path, commit id, digest or image; `sendlock tree` shows what is locked",
    }
    assert {x: project.run("why", x, "--json", expect=1).json["problems"][0]["hint"] for x in hints} == hints


def test_says_when_it_could_not_look_inside_folders(project, kit):
    problems = project.clone().run("why", "rules.md", "--json", expect=1).json["problems"]

    assert [problem["code"] for problem in problems] == ["not-cached", "not-locked"]
    assert project.clone(share_store=True).run("why", "rules.md").stderr == ""
    assert project.run("why", "plain-words", "--cache-dir", project.home / "empty").stderr == ""


def test_chains_beyond_the_limit_are_counted(project):
    write_lock(project, ladder(40))

    lines = project.run("why", "end", "--limit", "3", "-q").stdout.splitlines()
    assert len(lines) == 5
    assert lines[-1] == f"  agent deep: {2**40 - 3:,} chains not shown; raise --limit"


def test_an_agent_is_not_given_the_edges_of_another(project):
    write_lock(project, agent("a", ["x"], {"x": ["y"], "y": []}), agent("b", ["x"], {"x": []}))

    assert project.run("why", "y", "--json").json["affected"] == ["agent a"]


@given(st.sets(st.tuples(st.integers(0, 6), st.integers(1, 7)).filter(lambda edge: edge[0] < edge[1]), min_size=8))
def test_the_chains_are_exactly_the_paths(project, edges):
    dag = nx.from_edgelist([("0", "1"), *((str(a), str(b)) for a, b in sorted(edges))], nx.DiGraph)
    reached = nx.descendants(dag, "0")
    target = max(reached)
    write_lock(project, agent("a", list(dag["0"]), {node: list(dag[node]) for node in reached}))

    (reason,) = project.run("why", target, "--limit", "999", "--json").json["matches"][0]["reasons"]
    chains = sorted([step["node"] for step in chain] for chain in reason["chains"])
    assert chains == sorted([*map(url_of, path[1:])] for path in nx.all_simple_paths(dag, "0", target))
    assert project.run("why", target, "--limit", "0", "--json").json["matches"][0]["reasons"][0]["total"] == len(chains)


def test_a_commit_id_matches_what_is_locked_at_it_and_nothing_else(forge, project, kit):
    unused = forge.repo("acme/skills").commit({"notes.md": "Later.\n"})

    for subject in (kit.words.id, kit.words.id[:7].upper(), f"acme/skills@{kit.words.id[:9]}"):
        assert paths(project.run("why", subject, "--json")) == [("skills/words/",)]
    for subject in (unused.id, f"acme/skills@{unused.id[:7]}", unused.tree("skills/words")):
        assert codes(project.run("why", subject, "--json", expect=1)) == ["not-locked"]


def test_a_digest_matches_a_folder_or_a_file_in_one(project, kit):
    folder, file = (kit.skills.pin(path).partition("#")[2] for path in ("skills/audit", "skills/audit/refs/rules.md"))

    assert paths(project.run("why", folder, "--json")) == [("skills/audit/",)]
    assert paths(project.run("why", file.removeprefix("sha256=")[:12], "--json")) == [
        ("skills/audit/", "refs/rules.md")
    ]


def test_an_image_is_found_by_name_tag_or_digest_also_where_it_is_inherited(forge, project):
    pinned = f"images.test/team/box:2@sha256:{'ab' * 32}"
    base = forge.repo("acme/kit").commit(
        {"harness/a.yaml": harness(agent="a.md", role="fix", image="images.test/team/box"), "a.md": "A.\n"}
    )
    inherits = f"base: {base.pin('harness/a.yaml')}\n"
    project.write({"harness/heir.yaml": inherits, "harness/own.yaml": f"{inherits}image: {pinned}\n"})
    project.run("lock")

    both, own = ["agent heir", "agent own"], ["agent own"]
    expected = {
        "box": both,
        "images.test/team/box": both,
        "team/box:latest": ["agent heir"],
        pinned: own,
        "abababab": own,
    }
    assert {x: project.run("why", x, "--json").json["affected"] for x in expected} == expected
    assert (
        project.run("why", "box:2", "-q").stdout
        == f"image {pinned}\n  agent own -> .fullsend/harness/own.yaml:2: image\n"
    )
    project.run("why", "box:3", expect=1)
    project.run("why", "ox", expect=1)


def test_a_local_skill_is_found_by_name_or_path_in_both_manifests(project):
    project.write({"harness/a.yaml": harness(agent="a.md", role="fix", skills=["skills/neat"])})
    project.write({"skills/neat/SKILL.md": skill("tidy"), "../mine/tidy/SKILL.md": skill("tidy")})
    project.write({"../sendlock.yaml": "skills: [./mine/*]\n"})

    expected = {"tidy": ["agent a", "skill tidy"], ".fullsend/skills/neat/": ["agent a"], "./mine/tidy": ["skill tidy"]}
    assert {x: project.run("why", x, "--json").json["affected"] for x in expected} == expected
