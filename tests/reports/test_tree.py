import shutil

import pytest

from tests.reports.locks import agent, ladder, url_of, write_lock
from tests.support import skill


def test_shows_each_field_and_names_a_repository_only_where_it_changes(forge, project, kit):
    assert project.run("tree", "Review").stdout == (
        "agent review (harness/review.yaml)\n"
        f"├── base: acme/agents@{kit.base.id[:7]} harness/base.yaml\n"
        "│   ├── agent: agents/base.md\n"
        "│   ├── post_script, pre_script: scripts/\n"
        "│   ├── skills[0]: skills/common/\n"
        "│   └── forge.gitlab.policy: policies/gitlab.yaml\n"
        f"└── skills[0]: acme/skills@{kit.skills.id[:7]} skills/audit/\n"
        f"    └── dependencies[0]: acme/skills@{kit.words.id[:7]} skills/words/\n"
    )


@pytest.mark.parametrize("command", [["tree"], ["graph"], ["why", "audit"], ["sbom", "--lock-only"]])
def test_needs_only_the_lock_however_it_was_saved(forge, project, kit, command):
    clone = project.clone()
    shutil.rmtree(clone.dir / "harness")
    clone.write({"sendlock.lock": "\ufeff" + project.read("sendlock.lock").replace("\n", "\r\n")})
    before = clone.snapshot()

    assert clone.run(*command).stdout == project.run(*command).stdout != ""
    assert (forge.connections, clone.snapshot()) == (0, before)


def test_covers_both_kinds_of_manifest(forge, project, kit):
    tools = forge.repo("acme/tools")
    commit = tools.commit(
        {
            "lint/SKILL.md": skill("lint", dependencies=["../base"]),
            "base/SKILL.md": skill("base"),
            "agents/scout.md": skill("scout"),
        }
    )
    tools.tag("v1.2.0")
    project.write({"../sendlock.yaml": "skills: [acme/tools/lint@^1]\nsubagents: [acme/tools/agents/scout.md@v1.2.0]"})
    project.run("lock")

    assert project.run("tree", "lint", "scout").stdout == (
        "skill lint (acme/tools/lint@^1)\n"
        f"└── source: acme/tools@v1.2.0={commit.id[:7]} lint/\n"
        "    └── dependencies[0]: base/\n"
        "\n"
        "subagent scout (acme/tools/agents/scout.md@v1.2.0)\n"
        f"└── source: acme/tools@v1.2.0={commit.id[:7]} agents/scout.md\n"
    )
    titles = [entry["id"] for entry in project.run("tree", "--json").json["entries"]]
    assert titles == ["agent review", "agent triage", "skill lint", "subagent scout"]
    assert project.run("why", "acme/tools", "--json").json["affected"] == ["skill lint", "subagent scout"]


def test_a_shared_skill_is_unfolded_once(project):
    write_lock(project, ladder(40))
    lines = project.run("tree").stdout.splitlines()

    assert sum("skills/" in line for line in lines) == 4 * 40
    assert sum(line.endswith("(*)") for line in lines) == 2 * 39
    assert lines[-1] == "(*) what this needs is shown above"


def test_a_depth_limit_hides_nothing_that_lies_within_it(project):
    write_lock(project, agent("a", ["x", "y"], {"x": ["y"], "y": ["z"], "z": ["end"], "end": []}))

    def shown(depth):
        rows = project.run("tree", "--depth", depth, "--json").json["entries"][0]["rows"]
        return " ".join(f"{row['depth']}{row['node'].rpartition('/')[2]}" for row in rows)

    assert [shown(depth) for depth in "0123"] == ["", "1x 1y", "1x 2y 1y 2z", "1x 2y 3z 1y 2z 3end"]
    assert project.run("tree", "--depth", "-1", expect=2).stdout == ""


def test_a_chain_deeper_than_the_stack(project):
    write_lock(project, agent("a", ["0"], {str(n): [str(n + 1)] if n < 1200 else [] for n in range(1201)}))

    assert project.run("tree", "--json").json["entries"][0]["rows"][-1]["depth"] == 1201
    assert len(project.run("why", "1200", "--json").json["matches"][0]["reasons"][0]["chains"][0]) == 1201


def test_lists_are_in_numeric_order_and_urls_can_be_whole(project):
    names = [f"s{number}" for number in range(12)]
    write_lock(project, agent("a", names, {name: [] for name in names}))

    lines = project.run("tree", "--urls").stdout.splitlines()[1:]
    assert [line[4:] for line in lines] == [f"skills[{n}]: {url_of(name)}" for n, name in enumerate(names)]


def test_no_lock_is_an_empty_graph_with_a_note(project):
    result = project.run("tree")

    assert result.stdout == ""
    assert result.stderr.startswith("note: .fullsend/sendlock.lock: nothing is locked\n")


def test_an_unknown_name_gets_a_suggestion(project):
    write_lock(project, agent("review", ["x"], {"x": []}))

    assert project.run("tree", "reveiw", expect=1).stderr == (
        'error: no agent, skill or subagent "reveiw" is in the lock\n  hint: did you mean "review"?\n'
    )


@pytest.mark.parametrize(
    ("needs", "code", "words"),
    [
        ({"x": ["y"], "y": ["x"]}, "cycle", "the lock holds a cycle"),
        ({"x": ["y"]}, "unreadable-lock", "which it does not lock"),
        ({"x": [], "y": []}, "unreadable-lock", "which nothing names"),
    ],
)
def test_a_lock_with_edited_edges_is_refused(project, needs, code, words):
    write_lock(project, agent("a", ["x"], needs))

    (problem,) = project.run("tree", "--json", expect=1).json["problems"]
    assert (problem["code"], problem["field"]) == (code, "agents.a")
    assert words in problem["message"]
