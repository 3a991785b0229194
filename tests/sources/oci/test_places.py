"""How a name becomes a file, a folder or a registry."""

import pytest

from tests.support import codes


@pytest.mark.parametrize("name", ["notes.tar", "notes.txt", "docs", "."])
def test_other_files_are_not_overwritten(agent, name):
    agent.write({"../notes.tar": "mine", "../notes.txt": "mine", "../docs/index.json": "{}"})
    before = agent.snapshot()
    (problem,) = agent.run("bundle", name, "--json", expect=1).json["problems"]
    assert (problem["code"], problem["hint"]) == ("bundle-destination", "name a new FILE.tar, or a new or empty folder")
    assert agent.snapshot() == before


@pytest.mark.parametrize(
    "name",
    [
        "oci://example.com",
        "oci://example.com/Upper",
        "oci://example.com/a/../b",
        "oci://example.com/a:-tag",
        "oci://example.com:99999/a",
        "oci://me:hunter2@example.com/a",
        "oci://me:hunter2/x@example.com/a",
        "https://me:hunter2@example.com/kit.tar",
        "docker://example.com/a",
        "kit.tar.gz",
        "kit.tar.zst",
        "kit.ZIP",
        "-",
    ],
)
def test_a_name_that_is_no_place(project, forge, name):
    for command in (("bundle", name), ("fetch", "--cache-from", name)):
        assert "hunter2" not in project.run(*command, expect=2).stderr
    assert forge.requests == []


@pytest.mark.parametrize("name", ["registry.example.com/acme/cache:v1", "localhost:5000/cache"])
def test_a_registry_without_its_scheme_does_not_become_a_folder(agent, name):
    before = agent.snapshot()
    assert f"hint: write oci://{name} or ./{name}" in agent.run("bundle", name, expect=2).stderr
    assert agent.snapshot() == before


@pytest.mark.parametrize("name", ["./out.d/kit", "out.d/kit.tar", "vendor/kit", "kit.v2", "there.d/kit"])
def test_paths_with_dots(agent, name):
    (agent.root / "there.d").mkdir()
    agent.run("bundle", name)
    agent.clone().run("fetch", "--offline", "--cache-from", name)


def test_a_renamed_archive_serves(agent):
    agent.run("bundle", "kit.tar")
    (agent.root / "kit.tar").rename(agent.root / "artifact.1")
    agent.clone().run("fetch", "--offline", "--cache-from", "artifact.1")


@pytest.mark.parametrize(
    "files", [{"../kit/.keep": ""}, {"../kit/index.json": '{"manifests": []}'}, {"../kit": bytes(1024)}]
)
def test_what_is_no_bundle_is_not_called_damaged(agent, files):
    agent.write(files)
    assert codes(agent.clone().run("fetch", "--cache-from", "kit", "--json")) == ["bundle-missing"]


def test_a_tilde_in_a_setting_is_the_home_folder(agent):
    clone = agent.clone()
    agent.run("bundle", clone.home / "kit.tar")
    clone.run("fetch", "--offline", env={"SENDLOCK_CACHE_FROM": "~/kit.tar", "SENDLOCK_CACHE_DIR": "~/store"})
    assert (clone.home / "store" / "blobs").is_dir()
    assert clone.snapshot() == agent.snapshot()


def test_a_repository_that_is_itself_named_fullsend(agent):
    (agent.dir / ".git").mkdir()
    for folder in (agent.dir, agent.dir / "harness"):
        assert agent.run("bundle", agent.root / "kit.tar", "--json", cwd=folder).json["resources"] == 6
