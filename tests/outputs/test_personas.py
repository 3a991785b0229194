import pytest

from tests.support import file_hash, skill
from tests.support.kit import persona


def alone(agent, personas):
    files = {"a.md": "", "own/SKILL.md": skill("own")} | {f"own/sub-agents/{name}": personas[name] for name in personas}
    return agent.write(files, base=None, agent="a.md", role="r", skills=["own"]).build()


def test_exact_bytes(agent):
    text = (
        "\ufeff---\r\nfailure_severity: high\r\nalways: false\r\ncategories: []\r\nwhen: ''\r\nrole:\r\n"
        'name: a\r\ndescription: " é <b> & \\u2028"\r\nmodel: opus\r\ntools: [Read]\r\n--- \r\nBody.\r\n'
    )
    assert alone(agent, {"a.md": text, "nested/b.md": persona("b"), "c.txt": persona("c")})["problems"] == []
    expected = f"""\
{{
  "version": 1,
  "personas": [
    {{
      "name": "a",
      "skill": "own",
      "path": "sub-agents/a.md",
      "origin": "upstream",
      "sha256": "{file_hash(text)}",
      "description": " é \\u003cb\\u003e \\u0026 \\u2028",
      "when": "",
      "categories": [],
      "always": false,
      "failure_severity": "high"
    }}
  ],
  "removed": []
}}
"""
    assert agent.read("personas.json") == expected


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("a", "---\nname: a\n", "never closed"),
        ("a", "---\nname: a\n ---\n", "never closed"),
        ("a", "No frontmatter.\n", "name: is required"),
        ("a", "---\nname: a\nwhen: x: y\n---\n", "invalid YAML"),
        ("a", persona("a", "model: [x]\n"), "expected a string"),
        ("a", persona("a", "tools: {x: 1}\n"), "expected a string"),
        ("A_b", persona("A_b"), "is not valid"),
        ("a" * 65, persona("a" * 65), "is not valid"),
        *((name, persona(name), "is reserved") for name in ("explore", "mine", "triage", "general-purpose")),
    ],
    ids=range(12),
)
def test_skipped(agent, name, text, words):
    (problem,) = alone(agent, {f"{name}.md": text})["problems"]
    assert (problem["code"], problem["file"]) == ("persona-skipped", f".fullsend/own/sub-agents/{name}.md")
    assert words in problem["message"]
    assert agent.personas == {"version": 1, "personas": [], "removed": []}


def test_sorted_by_skill_then_name(agent):
    files = {"z/SKILL.md": skill("early"), "z/sub-agents/z.md": persona("z"), "z/sub-agents/z-a.md": persona("z-a")}
    assert agent.write(files, skills=["z"]).build()["personas"] == ["z", "z-a", "security", "style"]
