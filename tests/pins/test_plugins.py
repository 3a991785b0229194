"""`update` of plugins that a marketplace lists."""

import pytest

from tests.installer.helpers import manifest, names, refused, under
from tests.installer.test_plugins import add, is_sound, listed, marketplace, plugin
from tests.skills.test_sites import HOST, SITE, sha256, site, zipped  # noqa: F401


def listing(repository, path, commit, **parts):
    source = {"source": "git-subdir", "url": repository, "path": path, "sha": commit.id}
    return marketplace(listed=[{"name": "maps", "source": source, **parts}])


@pytest.mark.parametrize("parts", [{}, {"lspServers": {"go": {}}}])
@pytest.mark.parametrize("version", ["", "@main"])
def test_update_takes_the_commit_and_the_folder_that_the_marketplace_names(project, forge, parts, version):
    wren, lark = forge.repo("wren/kit"), forge.repo("lark/maps")
    first = lark.commit(under("maps", plugin("maps")))
    second = lark.commit({"maps/two.md": "Two."})
    third = lark.commit(under("kit", plugin("maps")) | {"kit/three.md": "Three."})
    lark.commit({"kit/four.md": "Four."})
    wren.commit(listing("lark/maps", "maps", first, **parts))
    manifest(project, allow=["lark"])
    add(project, f"wren/kit{version}", "maps")
    project.run("outdated")
    for path, commit, file in (("maps", second, "two.md"), ("kit", third, "three.md")):
        tip = wren.commit(listing("lark/maps", path, commit, **parts))
        project.run("outdated", expect=1)
        project.run("update")
        project.run("install")
        assert names(project.root / ".claude/skills/maps") == [".claude-plugin", "commands", file]
        assert listed(project)[0]["marketplace"] == "wren/kit" + (version or f"@{tip.id}")
    assert is_sound(project)


def test_a_marketplace_leads_no_update_to_an_owner_who_is_not_allowed(project, forge):
    wren = forge.repo("wren/kit")
    wren.commit(listing("wren/maps", "maps", forge.repo("wren/maps").commit(under("maps", plugin("maps")))))
    add(project, "wren/kit", "maps")
    wren.commit(listing("lark/maps", "maps", forge.repo("lark/maps").commit(under("maps", plugin("maps")))))
    forge.clear_traffic()
    assert [problem["code"] for problem in refused(project, "update")] == ["not-allowed"]
    assert not any("lark" in request.url for request in forge.requests)
    wren.commit(marketplace())
    assert 'no longer lists "maps"' in project.run("update").stderr


@pytest.mark.parametrize("version", ["", "@^1"])
@pytest.mark.parametrize("is_listed", [True, False])
def test_update_follows_a_plugin_whose_folder_has_moved(project, forge, version, is_listed):
    def publish(folder, tag):
        entries = [{"name": "maps", "source": f"./{folder}"}] if is_listed else []
        gone = dict.fromkeys(under("plugins/maps", plugin("maps"))) if folder != "plugins/maps" else {}
        wren.commit(gone | under(folder, plugin("maps")) | marketplace(listed=entries))
        wren.tag(tag)

    wren = forge.repo("wren/kit")
    publish("plugins/maps", "maps--v1.0.0")
    add(project, f"wren/kit{version}", "maps")
    publish("tools/maps", "maps--v1.1.0")
    assert "has moved" in project.run("update").stderr
    assert listed(project) == [f"wren/kit/tools/maps{version}"]
    project.run("lock", "--check")


@pytest.mark.parametrize("has_digest", [True, False])
def test_an_archive_is_added_and_follows_its_marketplace(project, forge, site, has_digest):  # noqa: F811
    def publish(version):
        site[f"/{version}.zip"] = data = zipped(under("top", plugin("maps") | {f"{version}.md": "Text."}))
        source = {"source": "archive", "url": f"{SITE}/{version}.zip", "sha256": sha256(data) * has_digest}
        wren.commit(marketplace(listed=[{"name": "maps", "source": source}]))

    wren = forge.repo("wren/kit")
    publish("v1")
    (refusal,) = refused(project, "skills", "add", "wren/kit", "--plugin", "maps")
    assert refusal["code"] == "not-allowed"
    manifest(project, allow=[HOST])
    add(project, "wren/kit", "maps")
    project.run("outdated")
    publish("v2")
    project.run("update")
    project.run("install")
    assert names(project.root / ".claude/skills/maps") == [".claude-plugin", "commands", "v2.md"]
    assert is_sound(project)
    project.run("skills", "remove", "maps")
    assert names(project.root / ".claude/skills") == []
