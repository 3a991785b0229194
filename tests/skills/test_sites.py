"""Skills that a site publishes: in a well-known index, as an archive, or as one SKILL.md."""

import gzip
import hashlib
import io
import json
import stat
import subprocess
import tarfile
import zipfile

import pytest

from tests.installer.helpers import as_tree, manifest, names, problems, put, refused, tree, under
from tests.support import Executable, Project, Reply, skill

HOST = "skills.example.com"
SITE = f"https://{HOST}"
WELL_KNOWN = "/.well-known/agent-skills"
SCHEMA = "https://schemas.agentskills.io/discovery/0.2.0/schema.json"
MAPS = {"SKILL.md": skill("maps"), "scripts/draw.sh": Executable("#!/bin/sh\n")}
NEW_MAPS = MAPS | {"legend.md": "North is up.\n"}
TIDES = {"SKILL.md": skill("tides")}


def tar(files, *links):
    with io.BytesIO() as packed:
        with tarfile.open(fileobj=packed, mode="w") as archive:
            for name, (data, is_executable) in as_tree(files).items():
                member = tarfile.TarInfo(name)
                member.size, member.mode = len(data), 0o755 if is_executable else 0o644
                archive.addfile(member, io.BytesIO(data))
            for name in links:
                member = tarfile.TarInfo(name)
                member.type, member.linkname = tarfile.SYMTYPE, "SKILL.md"
                archive.addfile(member)
        return packed.getvalue()


def tgz(files, *links):
    return gzip.compress(tar(files, *links), 1)


def zipped(files, *links):
    modes = {name: (data, 0o755 if is_executable else 0o644) for name, (data, is_executable) in as_tree(files).items()}
    with io.BytesIO() as packed:
        with zipfile.ZipFile(packed, "w") as archive:
            for name, (data, mode) in (modes | dict.fromkeys(links, (b"SKILL.md", stat.S_IFLNK))).items():
                member = zipfile.ZipInfo(name)
                member.external_attr = mode << 16
                archive.writestr(member, data, zipfile.ZIP_DEFLATED, 1)
        return packed.getvalue()


def sha256(data):
    return hashlib.sha256(data).hexdigest()


class Website(dict):
    """The pages of one host, by path."""

    def __call__(self, request):
        page = self.get(request.path, Reply(404))
        return page if isinstance(page, Reply) else Reply(200, page.encode() if isinstance(page, str) else page)

    def publish(self, base="", **downloads):
        entries = []
        for name, data in downloads.items():
            kind = "skill-md" if data.startswith(b"---") else "archive"
            entries.append({"name": name, "type": kind, "url": f"get/{name}", "digest": f"sha256:{sha256(data)}"})
            self[f"{base}{WELL_KNOWN}/get/{name}"] = data
        self[f"{base}{WELL_KNOWN}/index.json"] = json.dumps({"$schema": SCHEMA, "skills": entries})

    def edit_index(self, change):
        change(index := json.loads(self[f"{WELL_KNOWN}/index.json"]))
        self[f"{WELL_KNOWN}/index.json"] = json.dumps(index)


@pytest.fixture
def project(tmp_path, forge):
    project = Project(tmp_path, forge)
    put(project, {".fullsend": None, ".git/HEAD": ""})
    manifest(project, targets=["claude"])
    return project


@pytest.fixture
def site(forge):
    forge.route(HOST, site := Website())
    site.publish(maps=tgz(MAPS), tides=TIDES["SKILL.md"].encode())
    return site


@pytest.fixture
def added(project, site):
    project.run("skills", "add", SITE)
    return project


def shelf(project):
    return project.root / ".claude/skills"


def test_an_index_is_installed_with_one_request_for_each_file(added, forge):
    assert tree(shelf(added)) == as_tree(under("maps", MAPS) | under("tides", TIDES))
    assert len(forge.requests) == 3
    assert "version = 1\n" in (added.root / "sendlock.lock").read_text()
    for command in (["lock", "--check"], ["verify", "--strict"], ["lint"], ["pin"], ["tree"], ["skills", "list"]):
        added.run(*command)
    clone = added.clone()
    clone.run("install", "--frozen")
    assert tree(shelf(clone)) == tree(shelf(added))


@pytest.mark.parametrize("start", ["", "maps/"])
def test_the_first_version_of_the_index_behind_a_page_for_every_path(project, site, start):
    listed = {"skills": [{"name": "maps", "files": [f"{start}SKILL.md", f"{start}a b/c.md"]}]}
    site[f"{WELL_KNOWN}/index.json"] = "<!doctype html>"
    site["/.well-known/skills/index.json"] = json.dumps(listed)
    site |= under("/.well-known/skills/maps", {"SKILL.md": skill("maps"), "a%20b/c.md": "C\n"})
    project.run("skills", "add", SITE)
    assert tree(shelf(project)) == as_tree(under("maps", {"SKILL.md": skill("maps"), "a b/c.md": "C\n"}))


@pytest.mark.parametrize("base", ["/docs", "/docs/en"])
def test_an_index_below_a_path(project, site, base):
    site.publish(base, maps=zipped(NEW_MAPS))
    project.run("skills", "add", SITE + base)
    assert tree(shelf(project)) == as_tree(under("maps", NEW_MAPS))
    project.run("lock", "--check")


def test_a_broken_skill_holds_up_no_other(project, site):
    site[f"{WELL_KNOWN}/get/tides"] = "changed"
    project.run("skills", "add", SITE, "--skill", "maps")
    assert f"{SITE}#skill=maps" in (project.root / "sendlock.yaml").read_text()
    assert names(shelf(project)) == ["maps"]


def test_a_member_is_removed_and_then_the_site(added):
    added.run("skills", "remove", "tides")
    assert names(shelf(added)) == ["maps"]
    added.run("skills", "remove", SITE)
    assert names(shelf(added)) == []


@pytest.mark.parametrize(
    ("path", "data", "files"),
    [
        ("/maps.zip", zipped(under("maps", MAPS) | {"__MACOSX/maps/._SKILL.md": "x"}), MAPS),
        ("/a/b/maps.tar", tar(under(".", MAPS)), MAPS),
        ("/kit.tar.gz?v=1", tgz(under("kit-1.0/skills/maps", MAPS) | {"kit-1.0/README.md": ""}), MAPS),
        ("/download", zipped(MAPS), MAPS),
        ("/maps/SKILL.md", skill("maps"), {"SKILL.md": skill("maps")}),
    ],
    ids=["zip", "tar", "repository", "no ending", "one file"],
)
def test_a_download(project, site, path, data, files):
    site[path] = data
    project.run("skills", "add", SITE + path)
    assert tree(shelf(project)) == as_tree(under("maps", files))
    project.clone().run("lock", "--check")


def test_a_downloads_digest_is_checked_before_it_is_unpacked(project, site):
    site["/maps.zip"] = b"PK\3\4 damaged"
    source = f"{SITE}/maps.zip#sha256={sha256(data := zipped(MAPS))}"
    assert [problem["code"] for problem in refused(project, "skills", "add", source)] == ["integrity"]
    site["/maps.zip"] = data
    project.run("skills", "add", source)
    assert names(shelf(project)) == ["maps"]


def test_only_a_digest_lets_a_download_come_from_another_host(project, site, forge):
    forge.file("https://cdn.example.net/maps", site[f"{WELL_KNOWN}/get/maps"])
    site["/maps.tgz"] = site[f"{WELL_KNOWN}/get/maps"] = Reply(302, b"", {"Location": "https://cdn.example.net/maps"})
    assert [problem["code"] for problem in refused(project, "skills", "add", f"{SITE}/maps.tgz")] == ["not-allowed"]
    project.run("skills", "add", SITE, env={"GH_TOKEN": "secret"})
    assert not any(request.token for request in forge.requests)


def test_a_marketplace_lists_a_plugin_as_an_archive(project, site, forge):
    files = under("skills/maps", MAPS) | {".claude-plugin/plugin.json": '{"name": "atlas"}'}
    site["/v1.zip"] = data = zipped(under("atlas", files))
    source = {"source": "archive", "url": f"{SITE}/v1.zip", "sha256": sha256(data).upper()}
    listing = {"name": "wren", "owner": {"name": "Wren"}, "plugins": [{"name": "atlas", "source": source}]}
    listing["plugins"].append({"name": "guide", "source": "./guide"})
    guide = {"guide/.claude-plugin/plugin.json": '{"name": "guide", "dependencies": ["atlas"]}'}
    forge.repo("wren/kit").commit(guide | {".claude-plugin/marketplace.json": json.dumps(listing)})
    manifest(project, plugins=["wren/kit/guide"], targets=["claude"])
    assert [problem["code"] for problem in refused(project, "lock")] == ["not-allowed"]
    manifest(project, plugins=["wren/kit/guide"], allow=[HOST], targets=["claude"])
    site["/v1.zip"] = zipped(files)
    assert [problem["code"] for problem in refused(project, "lock")] == ["integrity"]
    site["/v1.zip"] = data
    project.run("lock")
    assert f"{SITE}/v1.zip#sha256={sha256(data)}&skill=." in (project.root / "sendlock.lock").read_text()
    for command in (["lock", "--check"], ["verify"], ["outdated"]):
        project.run(*command)


def test_a_dependency_on_a_site_is_held_to_the_allow_list(project, site, forge):
    text = f"---\nname: trip\ndescription: Plans.\ndependencies: ['{SITE}#skill=maps']\n---\n"
    forge.repo("acme/kit").commit({"trip/SKILL.md": text})
    assert [problem["code"] for problem in refused(project, "skills", "add", "acme/kit/trip")] == ["not-allowed"]
    manifest(project, "acme/kit/trip", allow=[HOST], targets=["claude"])
    project.run("install")
    assert names(shelf(project)) == ["maps", "trip"]


@pytest.mark.parametrize(
    ("make", "code", "words"),
    [
        (lambda: tgz(MAPS | {"../up.md": "x"}), "unsafe-path", "../up.md"),
        (lambda: zipped(MAPS | {"..\\up.md": "x"}), "unsafe-path", "../up.md"),
        (lambda: zipped(MAPS | {"/top.md": "x"}), "unsafe-path", "/top.md"),
        (lambda: tgz(MAPS | {"skill.MD": "x"}), "name-collision", "skill.MD"),
        (lambda: tgz(MAPS, "link"), "symlink", "'link'"),
        (lambda: zipped(MAPS, "link"), "symlink", "'link'"),
        (lambda: gzip.compress(bytes(1 << 20)) * 2000, "limit-exceeded", "50 MiB"),
        (lambda: zipped(MAPS | {"big": bytes(51 << 20)}), "limit-exceeded", "50 MiB"),
        (lambda: zipped(MAPS | {f"{n}.md": "" for n in range(999)}), "limit-exceeded", "1,000 files"),
        (lambda: tar(MAPS)[:1024], "invalid-archive", "breaks off"),
        (lambda: tgz(MAPS)[:-20], "invalid-archive", "damaged"),
        (lambda: b"<html>", "invalid-archive", "not a zip"),
    ],
)
def test_a_bad_archive(project, site, make, code, words):
    site.publish(maps=make())
    (problem,) = refused(project, "skills", "add", SITE)
    assert (problem["code"], words in problem["message"]) == (code, True)


@pytest.mark.parametrize(
    ("change", "code", "words"),
    [
        (lambda index: index["skills"][0].update(digest="sha256:" + "0" * 64), "integrity", "0" * 64),
        (lambda index: index["skills"][0].pop("digest"), "invalid-index", "no `digest`"),
        (lambda index: index["skills"][0].update(url="file:maps"), "invalid-index", "no https `url`"),
        (lambda index: index["skills"].append(index["skills"][0]), "invalid-index", "maps twice"),
        (lambda index: index.update({"$schema": "0.3.0"}), "invalid-index", "unknown $schema"),
        (lambda index: index.update(skills=None), "invalid-index", "no list of `skills`"),
        (
            lambda index: index.update({"$schema": None, "skills": [{"name": "a", "files": ["../b"]}]}),
            "unsafe-path",
            "../b",
        ),
    ],
)
def test_a_bad_index(project, site, change, code, words):
    site.publish(maps=tgz(MAPS))
    site.edit_index(change)
    (problem,) = refused(project, "skills", "add", SITE)
    assert (problem["code"], words in problem["message"]) == (code, True)


def test_an_entry_of_another_type_is_passed_over_with_a_warning(project, site):
    site.edit_index(lambda index: index["skills"][1].update(type="wheel"))
    (warning,) = problems(project, "skills", "add", SITE, expect=0)
    assert warning["details"] == ["tides is of the unknown type 'wheel'"]
    assert names(shelf(project)) == ["maps"]


def test_a_broken_entry_is_passed_over_unless_it_is_asked_for(project, site):
    site.edit_index(lambda index: index["skills"][1].pop("digest"))
    assert "gives tides no `digest`" in project.run("skills", "add", SITE).stderr
    assert names(shelf(project)) == ["maps"]
    assert "no `digest`" in project.run("skills", "add", f"{SITE}#skill=tides", expect=1).stderr


@pytest.mark.parametrize("first", ["{", '{"$schema": "x"}', '{"skills": []}', '{"skills": [{"name": "maps"}]}'])
def test_the_second_index_is_read_if_the_first_is_of_no_use(project, site, first):
    site[f"{WELL_KNOWN}/index.json"] = first
    site["/.well-known/skills/index.json"] = json.dumps({"skills": [{"name": "tides", "files": ["SKILL.md"]}]})
    site |= under("/.well-known/skills/tides", TIDES)
    project.run("skills", "add", SITE)
    assert names(shelf(project)) == ["tides"]


def test_a_site_with_no_index(project, site):
    site.clear()
    (problem,) = refused(project, "skills", "add", SITE)
    assert "publishes no index of skills" in problem["message"]


def test_locked_files_that_are_gone_upstream_survive_in_the_store_and_in_a_bundle(added, site, tmp_path):
    site.publish(maps=tgz(NEW_MAPS))
    added.run("install", "--frozen")
    added.run("bundle", tmp_path / "kit.tar")
    clone = added.clone()
    for found in (refused(clone, "lock", "--check"), problems(added, "lock", "--check"), problems(clone, "fetch")):
        assert [problem["code"] for problem in found] == ["gone-upstream"] * 2
        assert "bundle" in found[0]["hint"]
    clone.run("install", "--frozen", "--offline", "--cache-from", tmp_path / "kit.tar")
    assert tree(shelf(clone)) == as_tree(under("maps", MAPS) | under("tides", TIDES))


def test_outdated_update_and_diff(added, site):
    assert {pin["status"] for pin in added.run("outdated", "--json").json["pins"]} == {"current"}
    git = ["git", "-c", "user.name=A", "-c", "user.email=a@example.com"]
    put(added, {".git": None})
    for words in (["init", "-q"], ["add", "."], ["commit", "-qm", "Start"]):
        subprocess.run([*git, *words], cwd=added.root, env=added.environ(), check=True)
    site.publish(maps=tgz(NEW_MAPS), winds=skill("winds").encode())
    pins = added.run("outdated", "--json", expect=1).json["pins"]
    assert [(pin["status"], *pin["changes"]) for pin in pins] == [
        ("outdated", {"path": "maps/legend.md", "action": "added"}),
        ("outdated", {"path": "tides/SKILL.md", "action": "removed"}),
        ("outdated", {"path": "winds/SKILL.md", "action": "added"}),
    ]
    added.run("update")
    added.run("install", "--frozen")
    assert names(shelf(added)) == ["maps", "winds"]
    assert "North is up." in added.run("diff").stdout


def test_an_update_moves_only_what_it_names(project, site):
    project.run("skills", "add", f"{SITE}#skill=maps", f"{SITE}#skill=tides")
    site.publish(maps=tgz(NEW_MAPS), tides=zipped(TIDES | {"new.md": ""}))
    project.run("update", "maps")
    project.run("install", "--frozen")
    assert tree(shelf(project)) == as_tree(under("maps", NEW_MAPS) | under("tides", TIDES))


def test_why_and_sbom(added):
    assert "maps" in added.run("why", f"{SITE}#skill=maps").stdout
    components = added.run("sbom").json["components"]
    assert [(each["group"], each["name"]) for each in components if "group" in each] == [
        (HOST, "maps"),
        (HOST, "tides"),
    ]


@pytest.mark.parametrize("rule", ["sources: [github.com/acme]", f"deny: [{HOST}/maps]"])
def test_the_policy_applies(project, site, rule):
    put(project, {"sendlock-policy.yaml": rule})
    assert all(problem["code"].startswith("policy") for problem in refused(project, "skills", "add", SITE))
