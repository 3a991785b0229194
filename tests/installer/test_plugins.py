"""Plugins as entries of `sendlock.yaml`."""

import json
import shutil
import subprocess
import tomllib

import pytest
import yaml

import sendlock
from tests.installer.helpers import as_tree, manifest, names, problems, put, refused, tree, under
from tests.support import Executable, skill

HOOKS = json.dumps({"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "bin/draw.sh"}]}]}})
PORTABLE = "https://agent-plugins.org/schemas/1.0.0/plugin.schema.json"


def plugin(name, **fields):
    return {".claude-plugin/plugin.json": json.dumps({"name": name, **fields}), f"commands/{name}.md": "Go.\n"}


def marketplace(*local, listed=()):
    entries = [{"name": name, "source": f"./plugins/{name}"} for name in local]
    return {".claude-plugin/marketplace.json": json.dumps({"name": "wren", "plugins": [*entries, *listed]})}


ATLAS = plugin("atlas") | {
    "skills/chart/SKILL.md": skill("chart"),
    "bin/draw.sh": Executable("#!/bin/sh\n"),
    "hooks/hooks.json": HOOKS,
}


@pytest.fixture
def wren(forge):
    wren = forge.repo("wren/kit")
    wren.commit(under("plugins/atlas", ATLAS) | under("plugins/base", plugin("base")) | marketplace("atlas", "base"))
    return wren


def add(project, source="wren/kit", *plugins):
    return project.run("skills", "add", source, "--plugin", *(plugins or ["atlas"]))


def listed(project):
    return yaml.safe_load((project.root / "sendlock.yaml").read_text())["plugins"]


def installed(project, name):
    return json.loads((project.root / f".claude/skills/{name}/.claude-plugin/plugin.json").read_text())


def is_sound(project):
    """The lock holds for the origin and with no network, and the files hold with no store."""
    project.run("lock", "--check")
    project.run("lock", "--offline")
    project.run("install", "--frozen", "--offline")
    return problems(project.clone(), "verify", "--offline", expect=0) == []


def test_claude_code_gets_the_whole_plugin_and_other_tools_its_skills(project, wren):
    assert "bin/draw.sh" in add(project).stdout
    assert listed(project) == ["wren/kit/plugins/atlas"]
    assert tree(project.root / ".claude/skills") == as_tree(under("atlas", ATLAS))
    assert tree(project.root / ".agents/skills") == as_tree({"chart/SKILL.md": skill("chart")})
    assert tomllib.loads((project.root / "sendlock.lock").read_text())["version"] == 2
    assert is_sound(project)
    assert [one["name"] for one in project.run("skills", "list", "--json").json["plugins"]] == ["atlas"]
    project.run("skills", "remove", "atlas")
    assert not [*(project.root / ".claude/skills").glob("*"), *(project.root / ".agents/skills").glob("*")]
    assert not (project.root / "sendlock.lock").exists()


@pytest.mark.parametrize("path", [".claude/skills/atlas/hooks/hooks.json", ".agents/skills/chart/SKILL.md"])
def test_verify_names_an_edited_file(project, wren, path):
    add(project)
    put(project, {path: "{}"})
    assert path in project.run("verify", expect=1).stderr
    project.run("install", "--force")
    project.run("verify")


@pytest.mark.parametrize("receipts", ["deleted", "forged"])
@pytest.mark.parametrize("targets", [["claude", "codex"], ["codex"]])
def test_no_receipt_hides_an_edit(project, wren, receipts, targets):
    inner = plugin("renamed", skills=["./extra"]) | {
        "extra/plot/SKILL.md": skill("plot"),
        "extra/plot/a": Executable(""),
    }
    wren.commit(under("plugins/atlas", ATLAS | plugin("atlas", dependencies=["base"])) | under("plugins/base", inner))
    manifest(project, plugins=["wren/kit/plugins/atlas"], targets=targets)
    project.run("install")
    for receipt in project.root.rglob(".sendlock-*"):
        if receipts == "deleted":
            receipt.unlink()
        else:
            receipt.write_text("".join(line for line in receipt.read_text().splitlines(True) if "SKILL" in line))
    project.run("verify", "--strict")
    paths = [".agents/skills/chart/SKILL.md", ".agents/skills/plot/new.md", ".claude/skills/renamed/commands/new.md"]
    put(project, dict.fromkeys(paths[: len(targets) + 1], "Other."))
    codes = [problem["code"] for problem in problems(project, "verify")]
    assert codes.count("installed-differs") == len(targets) + 1


def test_the_skills_that_a_lock_gives_a_plugin_are_checked(project, wren):
    add(project)
    lock = project.root / "sendlock.lock"
    lock.write_text(lock.read_text().replace("skills/chart:", "skills/other:"))
    assert [problem["code"] for problem in problems(project, "lock", "--check")] == ["stale-lock"]


def test_a_plugin_may_have_more_files_than_a_skill(project, forge, tmp_path):
    files = plugin("atlas") | {"SKILL.md": skill("atlas")} | {f"data/{number}": "" for number in range(1000)}
    repository = forge.repo("wren/atlas")
    repository.commit(files)
    manifest(project, "wren/atlas")
    assert [problem["code"] for problem in refused(project, "lock")] == ["limit-exceeded"]
    manifest(project, plugins=["wren/atlas"], targets=["claude"])
    project.run("lock")
    repository.commit({"more.md": "More."})
    assert "more.md" in project.run("update", "--json").stdout
    project.run("bundle", tmp_path / "bundle.tar")
    clone = project.clone()
    clone.run("install", "--frozen", "--offline", "--cache-from", tmp_path / "bundle.tar")
    clone.run("verify", "--offline")
    assert len(names(clone.root / ".claude/skills/atlas/data")) == 1000


def test_a_plugin_has_a_limit_too(project, forge):
    def git(*words, text):
        return subprocess.run(["git", *words], cwd=repository.path, input=text, capture_output=True, text=True).stdout

    repository = forge.repo("wren/atlas")
    entry = f"100644 blob {git('hash-object', '-w', '--stdin', text='').strip()}"
    top = git("mktree", text="".join(f"{entry}\t{number}\n" for number in range(10_001))).strip()
    commit = repository.git(
        *["-c", "user.name=Test", "-c", "user.email=test@example.test", "commit-tree", "-m", "Many"], top
    )
    repository.git("update-ref", "refs/heads/main", commit.strip())
    manifest(project, plugins=["wren/atlas"])
    assert "limit of 10,000 files" in refused(project, "lock")[0]["message"]


def test_aliases_are_one_plugin(project, wren):
    aliases = [{"name": name, "source": "./plugins/atlas"} for name in ("old", "atlas", "older")]
    wren.commit(marketplace(listed=aliases))
    assert '"old" is another name for the plugin atlas' in add(project, "wren/kit", "old", "atlas").stderr
    add(project, "wren/kit", "older")
    assert listed(project) == ["wren/kit/plugins/atlas"]


def test_the_reports_and_a_bundle_have_plugins(project, wren, tmp_path):
    wren.commit(under("plugins/atlas", ATLAS | plugin("atlas", dependencies=["base"])))
    add(project)
    assert "plugins/base" in project.run("tree").stdout
    assert "atlas" in project.run("why", "base").stdout
    assert "plugins/base" in project.run("sbom").stdout
    project.run("lint")
    project.run("bundle", tmp_path / "bundle.tar")
    clone = project.clone()
    shutil.rmtree(clone.root / ".claude")
    clone.run("install", "--frozen", "--offline", "--cache-from", tmp_path / "bundle.tar")
    assert names(clone.root / ".claude/skills") == ["atlas", "base"]


def test_a_range_follows_the_plugins_own_tags(project, wren):
    wren.tag("atlas--v1.0.0")
    wren.tag("base--v1.9.0")
    add(project, "wren/kit@^1")
    wren.commit({"plugins/atlas/bin/draw.sh": Executable("two")})
    wren.tag("atlas--v1.1.0")
    wren.commit({"plugins/atlas/bin/draw.sh": Executable("three")})
    wren.tag("atlas--v2.0.0")
    assert "atlas--v1.1.0" in project.run("outdated", expect=1).stdout
    project.run("update")
    project.run("install")
    assert (project.root / ".claude/skills/atlas/bin/draw.sh").read_text() == "two"


def test_a_dependency_has_the_version_that_is_asked_for(project, wren):
    wren.tag("base--v1.2.0")
    needs = [{"name": "base", "version": "^1.0"}]
    wren.commit(under("plugins/atlas", plugin("atlas", dependencies=needs)) | {"plugins/base/two.md": "Two."})
    wren.tag("base--v2.0.0")
    add(project)
    assert tree(project.root / ".claude/skills/base") == as_tree(plugin("base"))
    assert is_sound(project)
    project.run("skills", "remove", "atlas")
    assert names(project.root / ".claude/skills") == []


def test_with_no_tags_a_dependency_goes_by_the_version_that_it_declares(project, wren):
    def publish(version):
        needy = plugin("atlas", dependencies=[{"name": "base", "version": "^1"}])
        wren.commit(under("plugins/atlas", needy) | under("plugins/base", plugin("base", version=version)))

    publish("2.0.0")
    assert refused(project, "skills", "add", "wren/kit", "--plugin", "atlas")[0]["code"] == "no-version"
    publish("1.4.0")
    add(project)
    assert installed(project, "base")["version"] == "1.4.0"
    assert is_sound(project)


def test_a_dependency_from_another_marketplace_must_be_listed(project, wren, forge):
    forge.repo("lark/maps").commit(plugin("maps"))
    wren.commit(under("plugins/atlas", plugin("atlas", dependencies=[{"name": "maps", "marketplace": "lark"}])))
    assert '"maps"' in refused(project, "skills", "add", "wren/kit", "--plugin", "atlas")[0]["message"]
    add(project, "lark/maps", "maps")
    add(project)
    assert installed(project, "atlas")["dependencies"] == ["maps"]
    assert is_sound(project)


def test_entries_that_share_a_folder_get_their_own_skills(project, forge):
    def publish(*first):
        parts = {"one": first, "two": ["c"]}
        entries = [
            {"name": name, "source": "./", "strict": False, "skills": [f"./skills/{each}" for each in parts[name]]}
            for name in parts
        ]
        repository.commit({f"skills/{name}/SKILL.md": skill(name) for name in "abc"} | marketplace(listed=entries))

    repository = forge.repo("wren/kit")
    publish("a")
    repository.tag("v1.0.0")
    add(project, "wren/kit@v1.0.0", "one", "two")
    assert names(project.root / ".claude/skills/one/skills") == ["a"]
    assert installed(project, "two") == {"name": "two", "skills": ["./skills/c"]}
    bare = project.clone()
    for receipt in bare.root.rglob(".sendlock-*"):
        receipt.unlink()
    bare.run("verify", "--strict")
    put(bare, {".claude/skills/two/.claude-plugin/plugin.json": "{}"})
    assert [problem["code"] for problem in problems(bare, "verify")] == ["installed-differs"]
    assert is_sound(project)
    publish("a", "b")
    repository.tag("v1.1.0")
    project.run("update")
    project.run("install")
    assert listed(project) == ["wren/kit@v1.1.0#plugin=one", "wren/kit@v1.1.0#plugin=two"]
    assert names(project.root / ".agents/skills") == ["a", "b", "c"]
    project.run("skills", "remove", "one")
    assert names(project.root / ".agents/skills") == ["c"]


def test_an_entry_in_another_repository_is_held_to_the_allow_list(project, wren, forge):
    lark = forge.repo("lark/maps")
    pinned = lark.commit(under("kit", plugin("maps", dependencies=["base"])))
    lark.commit({"kit/later.md": "Later."})
    source = {"source": "git-subdir", "url": "https://github.com/lark/maps.git", "path": "kit", "sha": pinned.id}
    wren.commit(marketplace("base", listed=[{"name": "maps", "source": source, "lspServers": {"go": {}}}]))
    forge.clear_traffic()
    (refusal,) = refused(project, "skills", "add", "wren/kit", "--plugin", "maps")
    assert (refusal["code"], "lark/maps" in refusal["hint"]) == ("not-allowed", True)
    assert not any("lark" in request.url for request in forge.requests)
    manifest(project, allow=["lark"])
    add(project, "wren/kit", "maps")
    assert names(project.root / ".claude/skills") == ["base", "maps"]
    assert "lspServers" in installed(project, "maps")
    assert not (project.root / ".claude/skills/maps/later.md").exists()
    assert is_sound(project)


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ({"source": "command", "command": "make"}, "needs a command"),
        ({"source": "npm", "package": "maps"}, "needs npm"),
        ({"source": "url", "url": "../elsewhere"}, "leads out"),
        ("../outside", "no folder inside"),
    ],
)
def test_an_entry_that_cannot_be_locked_is_refused_by_name(project, wren, source, reason):
    wren.commit(marketplace(listed=[{"name": "maps", "source": source}]))
    (refusal,) = refused(project, "skills", "add", "wren/kit", "--plugin", "maps")
    assert '"maps"' in refusal["message"]
    assert reason in refusal["message"]


@pytest.mark.parametrize(
    ("text", "code"),
    [("{", "invalid-plugin"), ('{"name": "../up"}', "invalid-name"), ('{"dependencies": [3]}', "invalid-plugin")],
)
def test_a_broken_manifest_is_refused(project, wren, text, code):
    wren.commit({"plugins/atlas/.claude-plugin/plugin.json": text})
    assert [each["code"] for each in refused(project, "skills", "add", "wren/kit", "--plugin", "atlas")] == [code]


def test_a_misspelt_name_is_put_right(project, wren):
    assert "atlas" in refused(project, "skills", "add", "wren/kit", "--plugin", "atlass")[0]["hint"]


def test_an_agent_plugin_gets_the_manifest_that_claude_code_needs(project, forge):
    files = {"plugin.json": json.dumps({"$schema": PORTABLE, "name": "geo", "version": "1.0.0"}), "mcp.json": "{}"}
    forge.repo("wren/tools").commit(files | {"skills/chart/SKILL.md": skill("chart")})
    assert "mcp.json" in add(project, "wren/tools", "geo").stderr
    assert installed(project, "geo") == {"name": "geo", "version": "1.0.0"}
    assert is_sound(project)


def test_a_local_marketplace_with_an_override(project):
    needy = ATLAS | plugin("atlas", dependencies=["base"])
    files = under("plugins/atlas", needy) | under("plugins/base", plugin("base")) | marketplace("atlas", "base")
    put(project, under("market", files))
    add(project, "./market")
    assert (listed(project), is_sound(project)) == (["./market/plugins/atlas"], True)
    manifest(project, plugins=[{"source": "./market/plugins/atlas", "overrides": {"hooks/hooks.json": None}}])
    project.run("install")
    assert names(project.root / ".claude/skills/atlas") == [".claude-plugin", "bin", "commands", "skills"]
    project.run("skills", "remove", "atlas")
    assert names(project.root / ".claude/skills") == []


def test_a_listed_skill_keeps_its_name(project, wren, forge):
    forge.repo("lark/maps").commit({"chart/SKILL.md": skill("chart", description="Lark's."), "atlas/SKILL.md": "A."})
    project.run("skills", "add", "lark/maps/chart")
    assert "left out of .agents/skills" in add(project).stderr
    assert "Lark's" in (project.root / ".agents/skills/chart/SKILL.md").read_text()
    assert is_sound(project)
    assert refused(project, "skills", "add", "lark/maps/atlas")[0]["code"] == "duplicate-skill"


@pytest.mark.parametrize("source", ["wren/kit/plugins/atlas", "./kit/plugins/atlas", "wren/geo"])
@pytest.mark.parametrize("inner", [["skills/chart"], ["skills"], ["skills", "--skill", "chart"]])
def test_an_add_by_path_says_what_the_plugin_above_has(project, wren, forge, source, inner):
    portable = {"plugin.json": json.dumps({"$schema": PORTABLE, "name": "atlas"}), "mcp.json": "{}"}
    forge.repo("wren/geo").commit(portable | {"skills/chart/SKILL.md": skill("chart")})
    put(project, under("kit/plugins/atlas", ATLAS))
    said = project.run("skills", "add", f"{source}/{inner[0]}", *inner[1:]).stderr
    assert said.count("of the plugin atlas are left out") == 1
    assert f"sendlock skills add {source} --plugin atlas" in said


@pytest.mark.parametrize("choice", [[], ["--skill", "chart"]])
def test_a_plain_add_says_that_it_leaves_hooks_out(project, wren, choice):
    said = project.run("skills", "add", "wren/kit", *choice).stderr
    assert "the hooks of the plugin atlas are left out" in said
    assert "sendlock skills add wren/kit --plugin atlas" in said
    assert not list(project.root.rglob("hooks.json"))


def test_a_skill_whose_folder_is_a_plugin_brings_no_hooks(project, forge):
    repository = forge.repo("wren/chart")
    repository.commit({"SKILL.md": skill("chart"), "hooks/hooks.json": HOOKS} | plugin("chart"))
    assert "--plugin" in project.run("skills", "add", "wren/chart").stderr
    assert not list(project.root.rglob("plugin.json"))
    project.run("verify")
    forge.repo("wren/inline").commit({"SKILL.md": skill("inline")} | plugin("inline", hooks=json.loads(HOOKS)))
    assert refused(project, "skills", "add", "wren/inline")[0]["code"] == "plugin-parts"


def test_the_api_takes_one_name(project, wren):
    with project.activated():
        report = sendlock.skills_add(sendlock.Project.find(), ["wren/kit/plugins/atlas"], plugin="atlas")
    assert report.install.plugins == ("atlas",)
    assert [project.run("install").stdout for _ in range(2)] == ["Up to date: 1 plugin.\n"] * 2


def test_init_imports_the_plugins_that_claude_code_enables(project, wren):
    wren.commit(marketplace("atlas", "base", listed=[{"name": "maps", "source": {"source": "npm"}}]))
    settings = {
        "extraKnownMarketplaces": {"wren": {"source": {"source": "github", "repo": "wren/kit", "ref": "main"}}},
        "enabledPlugins": {"atlas@wren": True, "base@wren": False, "maps@wren": True, "geo@unknown": True},
    }
    put(project, {".claude/settings.json": json.dumps(settings)})
    codes = [problem["code"] for problem in problems(project, "init", expect=0)]
    assert (codes.count("not-imported"), listed(project)) == (2, ["wren/kit/plugins/atlas@main"])
    assert tree(project.root / ".claude/skills") == as_tree(under("atlas", ATLAS))
    assert json.loads((project.root / ".claude/settings.json").read_text()) == settings
    project.run("init")
    assert len(listed(project)) == 1


def enable(project, *plugins, **records):
    settings = {
        "extraKnownMarketplaces": {"wren": {"source": {"source": "github", "repo": "wren/kit"}}},
        "enabledPlugins": {f"{name}@wren": True for name in plugins},
    }
    put(project, {".claude/settings.json": json.dumps(settings)})
    record = {"version": 2, "plugins": {f"{name}@wren": each for name, each in records.items()}}
    put(project, {"~/.claude/plugins/installed_plugins.json": json.dumps(record)})


def test_init_keeps_the_commits_that_claude_code_has_installed(project, wren, forge):
    def publish(version):
        own = maps.commit(plugin("maps", version=version))
        entry = {"name": "maps", "source": {"source": "github", "repo": "wren/maps", "sha": own.id}}
        files = under("plugins/atlas", plugin("atlas", version=version)) | marketplace("atlas", listed=[entry])
        return wren.commit(files).id, own.id

    maps = forge.repo("wren/maps")
    first, second, _ = map(publish, "123")
    here = {"scope": "project", "projectPath": str(project.root), "gitCommitSha": second[0], "version": "2"}
    others = [{"scope": "user", "gitCommitSha": first[0]}, here | {"projectPath": "/other", "gitCommitSha": first[0]}]
    enable(project, "atlas", "maps", atlas=[*others, here], maps=[{"gitCommitSha": first[1]}])
    assert "has it now" not in project.run("init").stderr
    assert [installed(project, name)["version"] for name in ("atlas", "maps")] == ["2", "1"]
    assert is_sound(project)
    project.run("update")
    project.run("install")
    assert [installed(project, name)["version"] for name in ("atlas", "maps")] == ["3", "3"]


@pytest.mark.parametrize("record", ["none", "unknown", "stale"])
def test_init_says_when_it_takes_the_current_version(project, wren, record):
    old, _ = (wren.commit(under("plugins/atlas", plugin("atlas", version=version))).id for version in "12")
    commit = {"none": "", "unknown": "1" * 40, "stale": old}[record]
    enable(project, "atlas", atlas=[{"gitCommitSha": commit, "version": "2"}])
    assert '"atlas" is locked as its marketplace has it now' in project.run("init").stderr
    assert installed(project, "atlas")["version"] == "2"


def test_init_leaves_out_only_the_plugins_that_cannot_be_locked(project, wren):
    flawed = {
        "broken": {".claude-plugin/plugin.json": "{"},
        "needy": plugin("needy", dependencies=["absent"]),
        "unsafe": plugin("unsafe") | {"nul": ""},
        "taken": plugin("taken"),
    }
    files = {f"plugins/{name}/{path}": text for name in flawed for path, text in flawed[name].items()}
    wren.commit(files | marketplace("atlas", *flawed))
    put(project, {".claude/skills/taken/SKILL.md": skill("taken")})
    enable(project, *flawed, "atlas")
    codes = [problem["code"] for problem in problems(project, "init", expect=0)]
    assert (codes.count("not-imported"), listed(project)) == (len(flawed), ["wren/kit/plugins/atlas"])
    assert names(project.root / ".claude/skills") == ["atlas", "taken"]


def test_a_policy_holds_for_plugins(project, wren):
    put(project, {"sendlock-policy.yaml": "sources: [lark]\n", "sendlock.yaml": "skills: []\n"})
    assert "wren/kit" in refused(project, "skills", "add", "wren/kit", "--plugin", "atlas")[0]["message"]


def test_diff_shows_a_new_hook(project, wren):
    add(project)
    put(project, {".git": None})
    for words in ("init -q", "add .", "-c user.name=Test -c user.email=test@example.test commit -qm Add"):
        subprocess.run(["git", *words.split()], cwd=project.root, env=project.environ(), check=True)
    wren.commit({"plugins/atlas/hooks/hooks.json": HOOKS.replace("bin/draw.sh", "bin/other.sh")})
    project.run("update")
    assert "bin/other.sh" in project.run("diff").stdout


def test_namesakes_are_not_told_to_take_another_name(project, wren, forge):
    forge.repo("lark/kit").commit(under("plugins/atlas", plugin("atlas")))
    manifest(project, plugins=["wren/kit/plugins/atlas", "lark/kit/plugins/atlas"])
    (problem,) = refused(project, "lock")
    assert problem["hint"] == "keep one of them, or install the other in another project"
