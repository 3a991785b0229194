"""Which skills and subagents a repository publishes, judged from its files alone."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from resolver.skills.discovery import FileList, Omission, discover
from resolver.skills.marketplace import plugins_in
from resolver.skills.sources import Item
from tests.support import skill


def skills(*folders):
    """A skill in each folder, named after it. `FOLDER=NAME` gives it another name."""
    named = (folder.partition("=") for folder in folders)
    return {f"{path}/SKILL.md".lstrip("/"): skill(name or path.rpartition("/")[2]) for path, _, name in named}


def marketplace(*plugins, **fields):
    return {".claude-plugin/marketplace.json": json.dumps({"plugins": list(plugins), **fields})}


def found(files, path="**", kind="skill", reads=None):
    def read(paths):
        (reads if reads is not None else []).extend(paths)
        return {path: files[path].encode() for path in paths}

    findings = discover(Item("https://example.com/acme/kit", path, kind), FileList(list(files), read))
    return {finding.item.path: finding.omission for finding in findings}


def published(files, *args):
    return sorted(path for path, omission in found(files, *args).items() if not omission)


LAYOUTS = {
    "categories": (["skills/a", "skills/land/b", "skills/test/deep/c", "skills/.curated/d"], []),
    "at the top": (["a", "b"], ["more/c", "template", ".hidden"]),
    "plugins": (["plugins/x/skills/a", "plugins/y/skills/b", "skills/c"], ["packages/z/skills/d"]),
    "packages": (["packages/z/skills/d"], [".claude/skills/release", "docs/old/e"]),
    "tooling": (["skills/a"], [".claude/skills/release", ".agents/skills/triage"]),
    "a copy for each tool": ([".claude/skills/a"], [".codex/skills/a", "cli/assets/.claude/skills/a"]),
    "fixtures": (["skills/a"], ["tests/skills/b", "skills/fixtures/c", "examples/d", "skills/_template"]),
    "a root skill with others": (["=top", "skills/a"], ["skills/a/inner"]),
    "a root skill and its copy": (["skills/a"], ["=a"]),
    "anywhere": (["land/maps/a", "sea/b"], ["tests/data/c"]),
}


@pytest.mark.parametrize(("wanted", "others"), LAYOUTS.values(), ids=LAYOUTS)
def test_each_layout_gives_what_it_publishes_and_names_the_rest(wanted, others):
    files = skills(*wanted, *others)
    assert published(files) == sorted(folder.partition("=")[0] for folder in wanted)
    assert len(found(files)) == len(files)


def test_a_marketplace_says_where_skills_lie():
    listed = [{"source": "./land"}, {"source": "./", "skills": ["./examples/b"]}, {"source": "./.claude/skills/c"}]
    files = skills("land/skills/a", "examples/b", ".claude/skills/c", ".claude/skills/dev", "plugins/draft/skills/d")
    files |= marketplace(*listed, {"source": {"source": "github", "repo": "acme/far"}})
    assert published(files) == [".claude/skills/c", "examples/b", "land/skills/a"]


@pytest.mark.parametrize("source", ["land", "./land"])
def test_a_plugin_lies_below_the_plugin_root(source):
    files = marketplace({"name": "land", "source": source}, metadata={"pluginRoot": "./packs"})
    files["packs/land/.claude-plugin/plugin.json"] = '{"skills": "./more"}'
    (plugin,) = plugins_in("", {path: text.encode() for path, text in files.items()})
    assert (plugin.folder, plugin.paths("skills")) == ("packs/land", ["packs/land/more"])


JSON = st.recursive(
    st.none() | st.integers() | st.sampled_from(["", ".", "./", "../x", "/etc", "skills"]),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["plugins", "source", "skills", "metadata", "pluginRoot", "paths"]), inner)
    ),
)


@given(JSON.map(json.dumps) | st.text())
def test_no_declaration_hides_the_usual_folder(text):
    names = (".claude-plugin/marketplace.json", ".claude-plugin/plugin.json", "skills.sh.json", "skills-lock.json")
    assert published(skills("skills/a") | dict.fromkeys(names, text)) == ["skills/a"]


def test_each_omission_has_its_reason():
    files = skills("skills/a", "skills/b=a", "skills/a/c", "tests/d", ".claude/skills/e", "old/f", "skills/{{name}}")
    files["skills/g/SKILL.md"] = skill("g", metadata={"internal": True})
    files |= skills("=top") | {f"src/{number}.py": "" for number in range(1000)}
    assert set(found(files).values()) == {None, *Omission}


def test_skills_that_the_repository_installed_are_not_its_own():
    files = skills(".agents/skills/own", ".agents/skills/borrowed") | {
        "skills-lock.json": '{"skills": {"borrowed": {}}}'
    }
    assert published(files) == [".agents/skills/own"]


def test_only_the_files_of_published_skills_are_read():
    found(skills("skills/a", "tests/b", ".claude/skills/c") | {"skills/a/notes.md": ""}, reads=(reads := []))
    assert reads == ["skills/a/SKILL.md"]


def test_a_star_leaves_out_documentation_alone():
    files = dict.fromkeys(["a/README.md", "a/readme.md", "a/README.zh-CN.md", "a/CHANGELOG.md", "a/changelog.md"], "")
    assert published(files, "a/*", "subagent") == ["a/changelog.md"]


@pytest.mark.parametrize("folder", ["", "agents/", "categories/core/", "plugins/x/agents/", ".claude/agents/"])
def test_subagents_are_told_from_other_markdown(folder):
    files = {f"{folder}critic.md": skill("critic"), f"{folder}README.md": skill("readme"), f"{folder}notes.md": "Hi\n"}
    files |= {"commands/go.md": skill("go"), ".github/ISSUE_TEMPLATE/bug.md": skill("bug")}
    assert published(files, "**", "subagent") == [f"{folder}critic.md"]
