"""What a skill's text refers to: siblings, other files, dead links and hidden characters."""

import re

import pytest

from tests.installer.helpers import manifest, names, problems, put, refused
from tests.support import skill


def publish(forge, more=(), owner="acme", **texts):
    files = {f"skills/{name}/SKILL.md": skill(name, text) for name, text in texts.items()}
    return forge.repo(f"{owner}/kit").commit(files | dict(more))


def shelf(project):
    return names(project.root / ".agents/skills")


def test_linked_siblings_are_dependencies_and_may_link_back(project, forge):
    texts = {"mail": "[b](../basics/SKILL.md#top) [x](../gone/SKILL.md)", "basics": "`../../skills/auth/`", "maps": ""}
    publish(forge, auth="[m](../mail/SKILL.md) [b](../basics/SKILL.md)", **texts)
    assert problems(project, "skills", "add", "acme/kit/skills/mail", expect=0) == []
    assert shelf(project) == ["auth", "basics", "mail"]
    project.run("skills", "add", "acme/kit/skills/auth")
    for command in (["verify"], ["lock", "--check"], ["tree"], ["graph"], ["sbom"], ["install", "--frozen"]):
        project.clone().run(*command)
    assert "links[basics]" in project.run("why", "basics").stdout
    assert [each["message"] for each in problems(project, "lint", expect=0)] == [
        "the link to ../gone/SKILL.md leads to nothing"
    ]


def test_the_manifest_may_exclude_a_sibling_or_give_it_another_version(project, forge):
    publish(forge, mail="[b](../basics/SKILL.md)", basics="old").repo.tag("v1.0.0")
    publish(forge, basics="new").repo.tag("v2.0.0")
    manifest(project, "acme/kit/skills/mail@v1.0.0", "acme/kit/skills/basics@v2.0.0")
    project.run("install")
    assert "new" in project.read("../.agents/skills/basics/SKILL.md")
    manifest(project, "acme/kit/skills/*")
    project.run("install")
    project.run("skills", "remove", "basics")
    assert shelf(project) == ["mail"]
    project.run("lock", "--check")
    project.run("verify")


def test_a_sibling_whose_name_is_taken_stays_out(project, forge):
    publish(forge, owner="other", basics="theirs")
    publish(forge, mail="[b](../basics/SKILL.md)", basics="ours")
    project.run("skills", "add", "other/kit/skills/basics")
    (warning,) = problems(project, "skills", "add", "acme/kit/skills/mail", expect=0)
    assert "acme/kit/skills/basics is left out" in warning["message"]
    assert "theirs" in project.read("../.agents/skills/basics/SKILL.md")
    project.run("lock", "--check")
    project.run("verify")


def test_a_lock_without_the_links_stays_until_it_is_updated(project, forge):
    publish(forge, mail="[b](../basics/SKILL.md)", basics="")
    manifest(project, {"source": "acme/kit/skills/*", "exclude": ["basics"]})
    project.run("install")
    lock = project.read("../sendlock.lock").replace("acme/kit/skills/*", "acme/kit/skills/mail")
    lock = re.sub(r"exclude = \[[^]]*\]\n", "", lock).replace("version = 2", "version = 1")
    manifest(project, "acme/kit/skills/mail")
    put(project, {"sendlock.lock": lock})
    for command in (["install"], ["verify"], ["lock", "--check"]):
        project.run(*command)
    assert project.read("../sendlock.lock") == lock
    (warning,) = problems(project, "lint", expect=0)
    assert warning["hint"].startswith("run `sendlock skills add acme/kit/skills/basics`")
    project.run("lock", "--update")
    project.run("install")
    assert shelf(project) == ["basics", "mail"]


def test_add_says_what_will_be_missing(project, forge):
    text = "[a](../../docs/a.md), `../../bin/go.sh`, `../src/theirs.ts`, `../../..`, ${CLAUDE_PLUGIN_ROOT}/bin/go.sh."
    commit = publish(forge, {"docs/a.md": "", "bin/go.sh": ""}, mail=text)
    plugin, files = problems(project, "skills", "add", "acme/kit/skills/mail", expect=0)
    assert plugin["details"] == ["${CLAUDE_PLUGIN_ROOT}/bin/go.sh"]
    home = f"https://github.com/acme/kit/blob/{commit.id}"
    assert files["details"] == [f"../../{path} is {home}/{path}" for path in ("docs/a.md", "bin/go.sh")]


@pytest.mark.parametrize(
    ("text", "is_dead"),
    [
        ("[a](refs/b.md)", True),
        ("![a](<no such.png>)", True),
        ("[a]: refs/b.md\r\n", True),
        ("[a](../../gone.md)", True),
        ('[a](refs/a%20b.md#top "title") [d](refs/) [s](./SKILL.md)', False),
        ("[a](url) [b](https://example.test/a.md) [c](#top) [d]({name}.md) [e](/docs/a.md) a[0](b.c)", False),
        ("`[a](b.md)`\n````md\n```\n[a](b.md)\n```\n````", False),
    ],
)
def test_lint_reports_dead_links(project, text, is_dead):
    put(project, {"own/SKILL.md": skill("own", text), "own/refs/a b.md": "[s](../SKILL.md) [r](refs/)"})
    manifest(project, "./own")
    for path in ([], [str(project.root / "own")]):
        assert [each["code"] for each in problems(project, "lint", *path, expect=0)] == ["dead-link"] * is_dead


def test_add_refuses_hidden_characters_even_in_a_dependency(project, forge):
    publish(forge, mail="[b](../basics/SKILL.md)", basics="a\U000e0041", maps="")
    (problem,) = refused(project, "skills", "add", "acme/kit/skills/mail")
    assert (problem["code"], "--exclude basics" in problem["hint"]) == ("hidden-unicode", True)
    project.run("skills", "add", "acme/kit", "--exclude", "basics")
    assert shelf(project) == ["mail", "maps"]


@pytest.mark.parametrize("order", [1, -1])
def test_a_link_to_a_renamed_sibling_is_reported(project, forge, order):
    publish(forge, mail="[b](../basics/SKILL.md)", basics="", maps="")
    first, second = [["acme/kit/skills/mail"], ["acme/kit/skills/basics", "--as", "kit-basics"]][::order]
    project.run("skills", "add", *first)
    (warning,) = problems(project, "skills", "add", *second, expect=0)
    assert warning["message"] == "skill mail refers to basics, which is installed as kit-basics"
    assert problems(project, "lint", expect=0)[0]["message"] == warning["message"]
    assert problems(project, "skills", "add", "acme/kit/skills/maps", expect=0) == []


def test_a_namesake_does_not_stand_in_for_a_renamed_sibling(project, forge):
    publish(forge, owner="other", basics="theirs")
    publish(forge, mail="[b](../basics/SKILL.md)", basics="ours")
    project.run("skills", "add", "other/kit/skills/basics", "acme/kit/skills/mail")
    found = problems(project, "skills", "add", "acme/kit/skills/basics", "--as", "kit-basics", expect=0)
    assert [each["details"] for each in found] == [["../basics/SKILL.md"]]


def test_update_refuses_hidden_characters_until_they_are_trusted(project, forge):
    publish(forge, mail="[b](../basics/SKILL.md)", basics="")
    publish(forge, owner="other", maps="")
    project.run("skills", "add", "acme/kit/skills/mail", "other/kit/skills/maps")
    publish(forge, basics="a\U000e0041")
    publish(forge, owner="other", maps="new")
    assert [each["code"] for each in refused(project, "update")] == ["hidden-unicode"]
    project.run("update", "maps")
    project.run("lock", "--update")
    assert [each["code"] for each in problems(project, "install", expect=0)] == ["hidden-unicode"]
    assert problems(project, "install", expect=0) == []
    publish(forge, mail="[again](../basics/SKILL.md)")
    project.run("update")
