"""A file as people and editors save it gives the same result as a clean one."""

import json
import re

import pytest
import yaml

from tests.support import skill

from .helpers import LOCKS, add_agent, error_of, labels, lock_bytes, publish_base, resources, warnings_of

ANY_TEXT = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "byte-order mark": lambda text: "\ufeff" + text,
    "both": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "no final newline": lambda text: text.rstrip("\n"),
    "trailing spaces": lambda text: text.replace("\n", "  \n"),
    "blank lines": lambda text: text.replace("\n", "\n\n"),
    "comments": lambda text: text.replace("\n", "\n# é\n"),
}
ANY_YAML = {
    **ANY_TEXT,
    "document marks": lambda text: f"%YAML 1.2\n---\n{text}...\n",
    "wider indents": lambda text: re.sub(r"(?m)^ ", "     ", text),
    "reindented": lambda text: yaml.safe_dump(yaml.safe_load(text), indent=4),
    "json with tabs": lambda text: json.dumps(yaml.safe_load(text), indent="\t"),
}
ANY_MANIFEST = {**ANY_YAML, "utf-16": lambda text: text.encode("utf-16")}


@pytest.fixture
def locked(forge, project):
    commit = publish_base(forge, {"s/SKILL.md": skill("s")})
    add_agent(project, base=commit.pin("harness/base.yaml"), skills=[commit.pin("s")])
    project.run("lock")
    return project


def test_config_and_harness(locked):
    clean = {name: locked.read(name) for name in ("config.yaml", "harness/a.yaml")}
    expected = locked.read("sendlock.lock")
    for how, resave in ANY_MANIFEST.items():
        locked.write({name: resave(text) for name, text in clean.items()} | dict.fromkeys(LOCKS))
        assert locked.run("lock").stderr == "", how
        assert locked.read("sendlock.lock") == expected, how


@pytest.mark.parametrize(("name", "ways"), [("sendlock.lock", ANY_TEXT), ("lock.yaml", ANY_YAML)])
def test_locks(locked, name, ways):
    clean = locked.read(name)
    for how, resave in ways.items():
        locked.write({name: resave(clean)})
        assert locked.run("lock", "--check").stderr == "", how
        assert locked.run("lock", "--offline", "--json").json["changes"] == [], how


def test_a_reindented_lock_yaml_loses_no_entry(locked):
    add_agent(locked, "b", base="a.yaml")
    locked.write({"lock.yaml": ANY_YAML["wider indents"](locked.read("lock.yaml"))})
    locked.run("lock", "b")
    assert labels(locked, "a") == labels(locked, "b")


def test_skill_frontmatter(forge, project):
    needed = forge.repo("acme/kit").commit({"needed/f": ""}).pin("needed")
    text = skill("s", body="", dependencies=[needed])
    commit = forge.repo("acme/kit").commit({f"{n}/SKILL.md": way(text) for n, way in enumerate(ANY_TEXT.values())})
    add_agent(project, skills=[commit.pin(str(n)) for n in range(len(ANY_TEXT))])

    assert project.run("lock").stderr == ""

    assert len(labels(project)) == len(ANY_TEXT) + 1
    assert sum("needs" in resource for resource in resources(project).values()) == len(ANY_TEXT)


def test_a_checkout_turned_to_crlf_passes_the_check_and_is_not_rewritten(locked):
    locked.write({name: ANY_TEXT["crlf"](locked.read(name)) for name in ("config.yaml", "harness/a.yaml", *LOCKS)})
    before = lock_bytes(locked)

    problems = locked.run("lock", "--check", "--json").json["problems"]
    locked.run("lock")

    assert [(problem["severity"], problem["code"]) for problem in problems] == [("warning", "line-endings")]
    assert lock_bytes(locked) == before


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("skills:\n\t- a\n", "tab on line 2"),
        ("a: b\nrole:\xa0c\nd: e\n", "non-breaking space on line 2"),
        ("role:\xa0c\n", "non-breaking space after the colon"),
        ("skills:\n- s:\n    a.md:\xa0b.md\n", "non-breaking space after the colon"),
    ],
)
def test_white_space_that_yaml_forbids_is_named(project, text, cause):
    project.write({"harness/a.yaml": text})
    assert error_of(project)["hint"].endswith(cause)


@pytest.mark.parametrize("text", [skill("s").replace("\n", "\r"), skill("s").encode("utf-16")], ids=["cr", "utf-16"])
def test_frontmatter_that_fullsend_would_not_see_gets_a_warning(forge, project, text):
    add_agent(project, skills=[forge.repo("acme/kit").commit({"s/SKILL.md": text}).pin("s")])
    assert [problem["code"] for problem in warnings_of(project)] == ["invalid-frontmatter"]
