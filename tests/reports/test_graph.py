import json
import re
import shutil
import subprocess
from xml.etree import ElementTree

import networkx as nx
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import resolver
from tests.reports.locks import agent, one_file, url_of, write_lock

AWKWARD = st.lists(st.sampled_from([*"\"\\<>&#;`|*_$%[]{}():é'a", "\\N", "&lt;", "#35;", "-->", "fa:fa-x"]), min_size=1)
needs_graphviz = pytest.mark.skipif(not shutil.which("dot"), reason="Graphviz is not installed")


def drawn_texts(source):
    svg = subprocess.run(["dot", "-Tsvg"], input=source.encode(), capture_output=True, check=True)
    assert svg.stderr == b""
    return sorted(text.text.replace("\xa0", " ") for text in ElementTree.fromstring(svg.stdout).findall(".//{*}text"))


def test_mermaid_is_the_default(project):
    write_lock(project, agent("a", ["x", "y"], {"x": ["y"], "y": []}))

    assert project.run("graph").stdout == (
        "flowchart LR\n"
        '  n0("agent a"):::entry\n'
        '  subgraph r1["acme/kit@c0ffee1"]\n'
        '    n1("skills[0]: skills/x/"):::skill\n'
        '    n2("skills/y/"):::skill\n'
        "  end\n"
        "  n0 --> n1\n"
        '  n0 -->|"skills[1]"| n2\n'
        '  n1 -->|"dependencies[0]"| n2\n'
        "  classDef entry fill:#ffe8a3,stroke:#57606a,color:#1f2328\n"
        "  classDef skill fill:#d1f0d5,stroke:#57606a,color:#1f2328\n"
    )


@needs_graphviz
def test_graphviz_draws_a_shared_base_once(project, kit):
    source = project.run("graph", "--format", "dot").stdout

    assert drawn_texts(source) == sorted(
        [
            *("agent review", "agent triage", f"acme/agents@{kit.base.id[:7]}", "base: harness/base.yaml"),
            *("agent: agents/base.md", "post_script, pre_script: scripts/", "skills[0]: skills/common/"),
            *("forge.gitlab.policy: policies/gitlab.yaml", "skills[0]: skills/audit/"),
            *(f"acme/skills@{kit.skills.id[:7]}", f"acme/skills@{kit.words.id[:7]}", "dependencies[0]: skills/words/"),
        ]
    )
    assert (source.count(" -> "), source.count("style=dashed")) == (8, 1)


def test_json_says_which_entries_have_each_edge(project):
    write_lock(project, agent("a", ["x"], {"x": ["y"], "y": []}), agent("b", ["x"], {"x": []}))
    graph = json.loads(project.run("graph", "--format", "json").stdout)

    assert [node["id"] for node in graph["nodes"]] == ["agent a", "agent b", url_of("x"), url_of("y")]
    assert graph["edges"][-1] == {"from": url_of("x"), "to": url_of("y"), "fields": {"agent a": ["dependencies[0]"]}}
    assert project.run("graph", "--json").json == {"ok": True, **graph, "problems": []}
    assert "  n2 -.-> n3\n" in project.run("graph").stdout


def test_one_url_with_two_digests_is_two_nodes(project):
    first, second = (one_file(name, "policy", "https://example.test/p.yaml") for name in "ab")
    write_lock(project, first, second._replace(resources=(second.resources[0]._replace(sha256="b" * 64),)))

    edges = project.run("graph", "--json").json["edges"]
    assert [edge["to"] for edge in edges] == [f"https://example.test/p.yaml#sha256={digit * 64}" for digit in "ab"]


def test_the_api_gives_a_networkx_graph(project, kit):
    with project.activated():
        dag = resolver.dependency_graph(resolver.Project.find()).dag

    assert nx.ancestors(dag, kit.words.tree("skills/words")) == {"agent review", kit.skills.tree("skills/audit")}


@needs_graphviz
@given(AWKWARD.map("".join))
@example('x"]; n0 -> n0 [label="y\\')
def test_any_name_is_drawn_by_graphviz_as_it_is(project, text):
    write_lock(project, one_file(text, text, f"https://example.test/{text}"))

    source = project.run("graph", "--format", "dot").stdout
    assert drawn_texts(source) == sorted([f"agent {text}", "example.test", f"{text}: {text}"])


@given(AWKWARD.map("".join))
@example('x")\nclick n0 "https://example.test"')
def test_any_name_stays_inside_its_mermaid_label(project, text):
    write_lock(project, one_file(text, "policy", "https://example.test/p"))

    lines = project.run("graph").stdout.splitlines()
    label = re.fullmatch(r'  n0\("((?:[\w ./@=,\[\]-]|: |#\d+;)*)"\):::entry', lines[1], re.ASCII)[1]
    assert re.sub(r"#(\d+);", lambda code: chr(int(code[1])), label) == "agent " + text.replace("\n", "\\n")
    assert len(lines) == 8


@pytest.mark.parametrize("command", ["tree", "why p", "graph", "graph --format dot", "sbom --lock-only"])
def test_no_escape_sequence_reaches_the_terminal(project, command):
    write_lock(project, one_file("a\x1b[2J", "policy\x07\u202e", "https://example.test/\x9b/p"))

    output = project.run(*command.split()).stdout
    assert "[2J" in output
    assert output.replace("\n", "").isprintable()
