"""`init` on the files of apm, dotagents, `gh skill` and Claude Code, and on the user's own lock."""

import json

import pytest
import tomli_w
import yaml

from tests.authoring.foreign import files_in, hash_v1, installed, marker, notes, refusal, skills_lock, under
from tests.installer.test_plugins import marketplace, plugin
from tests.skills.test_sites import HOST, SITE, Website, tgz, zipped
from tests.support import Symlink


@pytest.fixture
def kit(forge):
    return forge.repo("acme/kit")


@pytest.fixture
def old(kit, project):
    """The first of two releases."""
    project.write({".": None})
    first = kit.commit({**under("skills/notes", notes(0)), "skills/maps/SKILL.md": marker("maps")})
    kit.tag("v1.0.0")
    kit.commit(under("skills/notes", notes(1)))
    kit.tag("v1.1.0")
    return first


def tree_id(commit):
    return commit.repo.read("rev-parse", f"{commit.id}:skills/notes").decode().strip()


def manifest(project):
    return yaml.safe_load(project.read("../sendlock.yaml"))


def test_apm_keeps_its_range_and_its_commit_and_names_the_rest(project, old):
    package = {"repo_url": "acme/kit", "resolved_commit": old.id, "constraint": "^1.0.0", "resolved_tag": "v1.0.0"}
    package["deployed_files"] = [".claude/skills/notes/SKILL.md", ".claude/rules/tone.md"]
    listed = {"targets": ["claude"], "dependencies": {"apm": ["Acme/kit#^1.0.0"], "mcp": ["io.github/server"]}}
    project.write({"../apm.yml": yaml.dump(listed)})
    project.write({"../apm.lock.yaml": yaml.dump({"lockfile_version": "1", "dependencies": [package]})})
    said = project.run("init").stderr
    assert ".claude/rules/tone.md" in said and "the MCP servers are not imported" in said
    assert manifest(project) == {"targets": ["claude"], "skills": ["acme/kit/skills/notes@^1.0.0"]}
    assert files_in(project) == notes(0)
    project.run("lock", "--check")


@pytest.mark.parametrize("fields", [{"virtual_path": "skills/notes"}, {"skill_subset": ["notes"]}])
def test_apm_with_nothing_deployed_keeps_its_commit(project, old, fields):
    package = {"repo_url": "acme/kit", "resolved_commit": old.id, **fields}
    project.write({"../apm.lock.yaml": yaml.dump({"lockfile_version": "1", "dependencies": [package]})})
    project.run("init")
    assert files_in(project) == notes(0)


def test_a_source_that_sendlock_cannot_use_is_named(project, old):
    project.write({"../sendlock.yaml": "skills: []\n", **skills_lock("", source="http://example.com/kit.git")})
    assert '"notes" is not imported: a source URL must start with' in project.run("init").stderr


def test_apm_with_no_lock_takes_what_it_would_take(project, old):
    listed = ["acme/kit/skills/notes#v1.0.0", {"git": "https://github.com/acme/kit.git", "skills": ["maps"]}]
    project.write({"../apm.yml": yaml.dump({"dependencies": {"apm": listed}})})
    project.run("init")
    assert manifest(project)["skills"] == ["acme/kit/skills/notes@v1.0.0", "acme/kit/skills/maps"]
    assert project.run("init").stdout.startswith("Nothing to change")


def test_dotagents_with_a_wildcard_a_local_skill_and_hooks(project, old):
    skills = [{"name": "*", "source": "acme/kit"}, {"name": "own", "source": "path:./mine/own"}]
    pin = {"source": "acme/kit", "resolved_path": "skills/notes", "resolved_commit": old.id}
    project.write(
        {
            "../agents.toml": tomli_w.dumps({"version": 1, "skills": skills, "hooks": [{"event": "Stop"}]}),
            "../agents.lock": tomli_w.dumps({"version": 1, "skills": {"notes": pin}}),
            "../mine/own/SKILL.md": marker("own"),
            "../.agents/skills/own/SKILL.md": marker("own"),
            **installed(notes(0)),
        }
    )
    assert "the hooks are not imported" in project.run("init").stderr
    assert manifest(project)["skills"] == ["./mine/own", "acme/kit/skills/notes"]
    assert files_in(project) == notes(0)
    project.run("verify")


def test_dotagents_with_no_lock_goes_by_the_copy(project, old):
    listed = tomli_w.dumps({"version": 1, "skills": [{"name": "notes", "source": "acme/kit"}]})
    project.write({"../agents.toml": listed, **installed(notes(0))})
    assert project.run("init", "--json").json["imported"][0]["commit"] == old.id


@pytest.mark.parametrize(("body", "overrides"), [("0", []), ("mine", ["SKILL.md"])])
def test_gh_skill_is_found_by_its_tree_and_its_frontmatter_is_no_edit(project, old, body, overrides):
    metadata = {"github-repo": "https://github.com/acme/kit", "github-path": "skills/notes"}
    metadata |= {"github-ref": "refs/heads/main", "github-tree-sha": tree_id(old)}
    front = yaml.dump({"name": "notes", "description": "Helps.", "metadata": metadata}, indent=4)
    project.write(under("../.github/skills/notes", notes(0) | {"SKILL.md": f"---\n{front}---\n{body}\n"}))
    (skill,) = project.run("init", "--json").json["imported"]
    assert (skill["commit"], skill["overrides"]) == (old.id, overrides)
    assert manifest(project)["targets"] == ["copilot"]
    project.run("verify")


@pytest.mark.parametrize("served", ["old", "new"])
def test_a_sites_skill_comes_over_only_while_it_is_served_unchanged(project, forge, served):
    folder = "https://skills.example.com/.well-known/skills"
    index = {"skills": [{"name": "notes", "description": "Helps.", "files": ["SKILL.md"]}]}
    forge.file(f"{folder}/index.json", json.dumps(index))
    forge.file(f"{folder}/notes/SKILL.md", marker("notes", served))
    files = {"SKILL.md": marker("notes", "old")}
    lock = skills_lock(hash_v1(files), source="skills.example.com", sourceType="well-known", skillPath=None)
    project.write({".": None, **lock})
    if served == "new":
        assert "keeps no history" in refusal(project)["details"][0]
    else:
        assert "skills.example.com#skill=notes, found by its hash" in project.run("init").stdout
        assert files_in(project) == files


def test_each_enabled_plugin_is_named(project, old):
    settings = json.dumps({"enabledPlugins": {"tools@acme": True, "off@acme": False}})
    project.write({"../.claude/settings.json": settings, **skills_lock(hash_v1(notes(0)))})
    problems = project.run("init", "--json").json["problems"]
    assert [problem["message"] for problem in problems] == ["the plugin tools@acme is not imported"]


def test_the_users_lock_goes_to_the_personal_manifest(project, old):
    entry = {"source": "acme/kit", "skillPath": "skills/notes/SKILL.md", "skillFolderHash": tree_id(old)}
    lock = json.dumps({"version": 3, "skills": {"notes": entry}})
    project.write(under("../../home/.agents", {".skill-lock.json": lock, **under("skills/notes", notes(0))}))
    assert project.run("init", "--user", "--json").json["imported"][0]["commit"] == old.id
    assert not (project.root / "sendlock.yaml").exists()
    project.run("verify", "--user")


def test_an_existing_manifest_keeps_its_entries_and_comments(project, old):
    project.write({"../sendlock.yaml": "# Ours.\nskills:\n  - acme/kit/skills/maps\n"})
    project.run("install")
    project.write(skills_lock(hash_v1(notes(0))))
    project.run("init", "--no-import")
    assert manifest(project)["skills"] == ["acme/kit/skills/maps"]
    project.run("init")
    assert project.read("../sendlock.yaml") == "# Ours.\nskills:\n  - acme/kit/skills/maps\n  - acme/kit/skills/notes\n"
    assert files_in(project) == notes(0)


@pytest.mark.parametrize(
    "files",
    [
        {"apm.lock.yaml": "lockfile_version: '3'\n"},
        {"apm.lock.yaml": "lockfile_version: '1'\ndependencies: [{name: x}]\n"},
        {"apm.yml": "dependencies: [\n"},
        {"agents.toml": "version = 2\n"},
        {"agents.toml": "version = 1\n", "agents.lock": "version = \n"},
        {".claude/settings.json": "{,}"},
    ],
)
def test_a_newer_or_broken_file_is_named(project, files):
    project.write({".": None, **under("..", files)})
    problem = refusal(project)
    assert (problem["code"], problem["file"]) == ("foreign-file", [*files][-1])


@pytest.mark.parametrize("text", ["", '{"env": {"A": "\\ud83d \x7f \x85 \uffff"}}', "\ufeff{\r\n\t}"])
def test_settings_that_enable_nothing_hold_up_nothing(project, old, text):
    project.write({"../.claude/settings.json": text, **skills_lock(hash_v1(notes(0)))})
    assert project.run("init", "--json").json["problems"] == []


@pytest.mark.parametrize(
    ("source", "entry"),
    [
        ({"source": "github", "repo": "acme/kit", "ref": "main"}, "acme/kit/shop/plugins/atlas@main"),
        ({"source": "git", "url": "https://github.com/acme/kit.git"}, "acme/kit/shop/plugins/atlas"),
        ({"source": "file"}, "./shop/plugins/atlas"),
    ],
)
def test_a_marketplace_is_read_at_the_path_that_the_settings_give(project, kit, source, entry):
    files = under("shop", under("plugins/atlas", plugin("atlas")) | marketplace("atlas")) | under("a", plugin("atlas"))
    kit.commit(files)
    known = {"wren": {"source": source | {"path": "shop/.claude-plugin/marketplace.json"}}}
    settings = json.dumps({"extraKnownMarketplaces": known, "enabledPlugins": {"atlas@wren": True}})
    project.write({".": None, **under("..", files), "../.claude/settings.json": settings})
    project.run("init")
    assert manifest(project)["plugins"] == [entry]


@pytest.mark.parametrize(
    ("fields", "entry"),
    [
        ({"sourceType": "well-known", "sourceUrl": f"{SITE}/docs", "skillPath": None}, f"{SITE}/docs#skill=notes"),
        ({"sourceType": "download", "sourceUrl": f"{SITE}/kit.zip"}, f"{SITE}/kit.zip#skill=skills/notes"),
        ({"sourceType": "git", "sourceUrl": "git@github.com:acme/kit.git"}, "acme/kit/skills/notes"),
        ({"sourceType": "git", "source": "ssh://git@github.com/acme/kit.git"}, "acme/kit/skills/notes"),
    ],
)
def test_each_kind_of_source_comes_over(project, forge, old, fields, entry):
    forge.route(HOST, site := Website({"/kit.zip": zipped(under("kit-1/skills/notes", notes(0)))}))
    site.publish("/docs", notes=tgz(notes(0)))
    project.write(skills_lock(hash_v1(notes(0)), **fields) | installed(notes(0)))
    project.run("init", env={"GIT_SSH_COMMAND": "false"})
    assert (manifest(project)["skills"], files_in(project)) == ([entry], notes(0))
    project.run("verify", "--strict")


@pytest.mark.parametrize(
    ("link", "target", "files"),
    [
        ("AGENTS.md", "SKILL.md", {"AGENTS.md": notes(0)["SKILL.md"]}),
        ("more", "docs", {"more/b.md": "b0\n"}),
        ("LICENSE", "../../LICENSE", {"LICENSE": "Free.\n"}),
    ],
)
def test_a_copy_that_still_holds_a_link_of_upstream(project, kit, link, target, files):
    with_link = notes(0) | {link: Symlink(target)}
    kit.commit(under("skills/notes", with_link) | {"LICENSE": "Free.\n"})
    project.write({".": None, **skills_lock(hash_v1(notes(0))), **installed(with_link)})
    project.run("init")
    assert files_in(project, ".agents/skills/notes") == notes(0) | files
    project.run("verify", "--strict")


def test_a_link_of_the_users_own_is_not_replaced(project, old):
    files = notes(0) | {"docs/b.md": Symlink("../../../../mine.md")}
    project.write({"../mine.md": "Mine.\n", **skills_lock(hash_v1(notes(0))), **installed(files)})
    assert refusal(project)["file"] == ".agents/skills/notes/docs/b.md"


def critic(edition, settings="tools: Read\n"):
    return f"---\nname: critic\ndescription: Objects.\n{settings}---\nObject {edition}.\n"


def with_subagent(tool, commit, copy):
    if tool == "apm":
        package = {"repo_url": "acme/kit", "resolved_commit": commit.id, "deployed_files": [".claude/agents/critic.md"]}
        files = {"apm.lock.yaml": yaml.dump({"lockfile_version": "1", "dependencies": [package]})}
    else:
        pin = {"source": "acme/kit", "resolved_path": ".apm/agents/critic.agent.md", "resolved_commit": commit.id}
        listed = {"version": 1, "agents": ["claude"], "subagents": [{"name": "critic", "source": "acme/kit"}]}
        locked = {"version": 1, "subagents": {"critic": pin}}
        files = {"agents.toml": tomli_w.dumps(listed), "agents.lock": tomli_w.dumps(locked)}
    return {".": None, **under("..", files | {".claude/agents/critic.md": copy})}


@pytest.mark.parametrize(("tool", "copy"), [("apm", critic(0)), ("dotagents", critic(0, "# Generated.\n"))])
def test_a_subagent_keeps_its_commit_and_update_follows_the_branch(project, kit, tool, copy):
    first, _ = (kit.commit({".apm/agents/critic.agent.md": critic(edition)}) for edition in range(2))
    project.write(with_subagent(tool, first, copy))
    assert project.run("init", "--json").json["problems"] == []
    assert manifest(project)["subagents"] == ["acme/kit/.apm/agents/critic.agent.md"]
    assert project.read("../.claude/agents/critic.md") == critic(0)
    assert project.run("init").stdout.startswith("Nothing to change")
    for command in (["lock", "--check"], ["verify", "--strict"], ["update"], ["install"]):
        project.run(*command)
    assert project.read("../.claude/agents/critic.md") == critic(1)


@pytest.mark.parametrize("copy", [critic("more"), critic(0, "tools: Grep\n")])
def test_an_edited_subagent_is_named_and_left_alone(project, kit, copy):
    project.write(with_subagent("apm", kit.commit({"agents/critic.md": critic(0)}), copy))
    project.write({"../sendlock.yaml": "skills: []\n"})
    assert ".claude/agents/critic.md differs from its source" in project.run("init").stderr
    assert project.read("../.claude/agents/critic.md") == copy


def test_a_local_subagent(project):
    listed = {"version": 1, "subagents": [{"name": "critic", "source": "path:./mine"}]}
    project.write({".": None, "../agents.toml": tomli_w.dumps(listed), "../mine/agents/critic.md": critic(0)})
    project.run("init")
    assert manifest(project)["subagents"] == ["./mine/agents/critic.md"]
    assert project.read("../.claude/agents/critic.md") == critic(0)
