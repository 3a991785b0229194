"""What a bundle holds, and that it serves with no origin."""

import hashlib
import shutil
import tarfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import resolver
from tests.support import Project, codes, config, harness, skill

from .samples import KIT, LARGE, SKILLS_MANIFEST, Layout, stored, with_agent, with_both


@pytest.fixture(params=["archive", "folder", "registry"])
def place(request, tmp_path, repository):
    if request.param == "registry":
        return f"oci://{request.getfixturevalue('registry').host}/{repository}"
    return str(tmp_path / "für später" / ("kit.tar" if request.param == "archive" else "kit"))


def test_a_fresh_clone_needs_no_origin(both, forge, place):
    commands = [("lock", "--check"), ("fetch",), ("build", "notes", "--out", "out"), ("install", "--frozen")]
    both.run("bundle", place)
    clones = {command: both.clone() for command in commands}
    expected = {command: both.clone(share_store=True) for command in commands}
    for command, clone in expected.items():
        clone.run(*command)
    forge.close()
    for command, clone in clones.items():
        # Only an origin can say that a commit belongs to a branch or tag.
        assert set(codes(clone.run(*command, "--cache-from", place, "--json"))) <= {"unproved", "origin-not-asked"}
        assert clone.snapshot() == expected[command].snapshot()
    clones["fetch",].run("verify")
    checked = clones["lock", "--check"].run(
        "lock", "--check", "--offline", "--cache-from", place, "--json", expect=int(place.startswith("oci://"))
    )
    assert "unproved" in codes(checked)
    assert checked.json["ok"] != place.startswith("oci://")


def test_the_same_locks_give_the_same_bytes(both, kit, tmp_path):
    both.run("bundle", tmp_path / "first.tar")
    other = both.clone()
    # This store holds more of the same commit, and the bundle must not.
    with_agent(Project(tmp_path, both.forge), kit).run("hash", kit.pin("harness"), "--cache-dir", other.store)
    other.run("bundle", tmp_path / "second.tar", env={"LANG": "C", "TZ": "Asia/Tokyo"})
    both.clone().run("bundle", tmp_path / "third.tar", "--offline", "--cache-from", tmp_path / "first.tar")
    assert len({(tmp_path / f"{name}.tar").read_bytes() for name in ("first", "second", "third")}) == 1


def test_archive_and_folder_are_one_oci_layout(agent, tmp_path):
    report = agent.run("bundle", tmp_path / "kit", "--json").json
    agent.run("bundle", tmp_path / "kit.tar")
    with tarfile.open(tmp_path / "kit.tar") as archive:
        files = {entry.name: archive.extractfile(entry).read() for entry in archive}
    folder = tmp_path / "kit"
    assert files == {p.relative_to(folder).as_posix(): p.read_bytes() for p in folder.rglob("*") if p.is_file()}
    layout = Layout(folder)
    (entry,) = layout.index["manifests"]
    assert entry["digest"] == report["digest"]
    assert entry["annotations"]["org.opencontainers.image.ref.name"] == agent.run("cache", "key").stdout.strip()
    for descriptor in (entry, layout.manifest["config"], *layout.manifest["layers"]):
        data = layout.path(descriptor).read_bytes()
        assert (descriptor["digest"], descriptor["size"]) == (f"sha256:{hashlib.sha256(data).hexdigest()}", len(data))


def test_shared_content_is_stored_once(agent, kit, forge, place):
    assert agent.run("bundle", place, "--json").json["sent_bytes"] > len(LARGE)
    moved = forge.repo("acme/kit").commit({**KIT, "agents/writer.md": "Write well.\n"})
    other = with_agent(agent.sibling(), moved, "atlas")
    report = other.run("bundle", place, "--json").json
    is_replaced = place.endswith(".tar")
    assert (report["sent_bytes"] > len(LARGE)) == is_replaced
    forge.close()
    for project in [other] if is_replaced else [agent, other]:
        project.clone().run("lock", "--check", "--cache-from", place)


def test_one_bundle_serves_each_of_several_projects(agent, kit, forge, place):
    other = with_agent(agent.sibling(), kit)
    together = ("--fullsend-dir", agent.dir, "--fullsend-dir", other.dir)
    assert (
        agent.run("bundle", place, *together, "--json").json["tag"] == agent.run("cache", "key", *together).stdout[:-1]
    )
    forge.close()
    for project in (agent, other):
        assert codes(project.clone().run("fetch", "--cache-from", place, "--json")) == []


def test_bundles_of_single_projects_serve_them_together(agent, kit, forge, registry, repository):
    place = f"oci://{registry.host}/{repository}"
    moved = forge.repo("acme/kit").commit({**KIT, "agents/writer.md": "Write well.\n"})
    projects = [agent, with_agent(agent.sibling(), moved)]
    for project in projects:
        project.run("bundle", place)
    forge.close()
    first, second = (project.clone() for project in projects)
    first.run("fetch", "--cache-from", place, "--fullsend-dir", first.dir, "--fullsend-dir", second.dir)
    second.run("verify")


def test_locking_from_a_bundle_gives_the_same_lock(agent, tmp_path):
    agent.run("bundle", tmp_path / "kit.tar")
    clone = agent.clone()
    clone.write({"sendlock.lock": None, "lock.yaml": None})
    clone.run("lock", "--offline", "--cache-from", tmp_path / "kit.tar")
    assert clone.snapshot() == agent.snapshot()


def test_a_folder_of_skills_is_listed_from_the_bundle(project, kit):
    project.write({"../sendlock.yaml": "skills: [acme/tools/more/*@main]\n"})
    project.run("lock")
    project.run("bundle", "kit.tar")
    for command in (["lock", "--check"], ["install"]):
        project.clone().run(*command, "--offline", "--cache-from", "kit.tar")


def test_a_commit_that_was_squashed_away(agent, forge, tmp_path):
    repo = forge.repo("acme/kit")
    shutil.rmtree(repo.path)
    repo.create()
    agent.run("bundle", tmp_path / "kit.tar")
    assert "--cache-from" in agent.clone().run("fetch", expect=1).stderr
    agent.clone().run("lock", "--check", "--cache-from", tmp_path / "kit.tar")


def test_a_file_outside_git_is_carried_but_not_proved(project, forge, tmp_path):
    pin = forge.file("https://example.com/agent.md", "Write.\n")
    allow = ["https://example.com/"]
    text = harness(agent=pin, role="triage", image="example.com/sandbox:1", allowed_remote_resources=allow)
    project.write({"config.yaml": config({"a": "harness/a.yaml"}, allow), "harness/a.yaml": text})
    project.run("lock")
    assert "not carried: image example.com/sandbox:1" in project.run("bundle", "--offline", tmp_path / "a.tar").stdout
    clone = project.clone()
    clone.run("fetch", "--offline", "--cache-from", tmp_path / "a.tar")
    checked = clone.run("lock", "--check", "--offline", "--cache-from", tmp_path / "a.tar", "--json", expect=1)
    assert codes(checked) == ["unproved"]


def test_order_of_sources(both, forge, tmp_path):
    both.run("bundle", tmp_path / "agents.tar", "--fullsend-dir", both.dir)
    both.run("bundle", tmp_path / "all.tar")
    assert codes(both.run("fetch", "--cache-from", "never-opened", "--json")) == []
    forge.clear_traffic()
    listed = f"{tmp_path / 'agents.tar'},\n {tmp_path / 'all.tar'}\nnever-opened\n"
    assert codes(both.clone().run("fetch", "--json", env={"SENDLOCK_CACHE_FROM": listed})) == []
    assert forge.requests == []
    partial = both.clone().run("fetch", "--json", "--cache-from", tmp_path / "agents.tar")
    assert codes(partial) == ["bundle-incomplete"]
    assert {request.path.split("/")[2] for request in forge.requests} == {"tools.git"}


def test_offline_lists_all_that_is_missing(agent, registry, tmp_path):
    urls = [line.split('"')[1] for line in agent.read("sendlock.lock").splitlines() if line.startswith("url = ")]
    sources = ("--cache-from", tmp_path / "gone.tar", "--cache-from", f"oci://{registry.host}/acme/cache")
    errors = agent.clone().run("fetch", "--offline", *sources, expect=1).stderr
    assert len(urls) == 6
    assert [errors.count(f"{url} ") + errors.count(f"{url}\n") for url in urls] == [1] * 6
    assert "gone.tar: there is no such file or folder" in errors
    assert "acme/cache: the network is needed" in errors


def test_a_stale_lock_is_not_bundled(both, kit, tmp_path):
    both.write({"../sendlock.yaml": SKILLS_MANIFEST + "  - acme/kit/skills/style@main\n"})
    assert codes(both.run("bundle", tmp_path / "kit.tar", "--json", expect=1)) == ["stale-lock"]
    assert not (tmp_path / "kit.tar").exists()


def test_nothing_remote(project):
    assert "nothing to bundle" in project.run("bundle", "kit.tar").stdout
    assert not (project.root / "kit.tar").exists()


def test_the_api(project, kit):
    with_both(project, kit)
    with project.activated():
        report = resolver.bundle(resolver.Project.find(), project.root / "kit.tar")
    clone = project.clone()
    with clone.activated():
        fetched = resolver.fetch(resolver.Project.find(offline=True, cache_from=clone.root / "kit.tar"))
    assert report.resources == fetched.resources == 8


def test_no_source_loads_no_bundle_code(agent, tmp_path):
    agent.run("bundle", tmp_path / "kit.tar")
    imports = {"PYTHONPROFILEIMPORTTIME": "1"}
    assert "resolver.sources.oci" not in agent.clone().spawn("fetch", env=imports).finish().stderr
    loaded = agent.clone().spawn("fetch", "--cache-from", tmp_path / "kit.tar", env=imports).finish().stderr
    assert "resolver.sources.oci" in loaded
    assert "httpx" not in loaded
    assert "httpx" not in agent.spawn("fetch", "--cache-from", "oci://example.com/a", env=imports).finish().stderr


@settings(max_examples=8)
@given(st.dictionaries(st.text("az.é ", min_size=1, max_size=4).map("f{}x".format), st.binary(max_size=1100)))
def test_any_folder_comes_back(project, forge, files):
    project = project.sibling()
    files = {"SKILL.md": skill("any"), "empty": b"", **files}
    commit = forge.repo(f"acme/{project.folder.name}").commit({f"any/{name}": data for name, data in files.items()})
    project.write({"../sendlock.yaml": f"skills: [{commit.repo.name}/any@{commit.id}]\n"})
    project.run("lock")
    project.run("bundle", "kit.tar")
    clone = project.clone()
    clone.run("lock", "--check", "--offline", "--cache-from", "kit.tar")
    assert stored(clone) == stored(project)
