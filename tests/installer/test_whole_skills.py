"""Symlinks, Git LFS files and submodules in remote skills."""

import json

import pytest

from tests.installer.helpers import as_tree, manifest, names, problems, put, refused, tree, under
from tests.reports.test_sbom import components
from tests.support import Executable, Project, Submodule, Symlink, codes, file_hash, harness, skill, tree_hash
from tests.support.messages import Reply

THEME = b"PK\x03\x04" + bytes(4000)
RULE = "*.pptx filter=lfs diff=lfs merge=lfs -text\n"
STORAGE = "storage.example.test"
MAPS = "acme/kit/skills/maps"


def pointer(data, size=None):
    return f"version https://git-lfs.github.com/spec/v1\noid sha256:{file_hash(data)}\nsize {size or len(data)}\n"


def serve_lfs(forge, sent=THEME):
    forge.file(f"https://{STORAGE}/theme", sent)
    action = {"href": f"https://{STORAGE}/theme", "header": {"X-Ticket": "1"}}
    body = json.dumps({"objects": [{"oid": file_hash(THEME), "actions": {"download": action}}]}).encode()
    forge.inject(lambda reply: Reply(200, body), when="/objects/batch", forever=True)


def modules(path, url):
    return {".gitmodules": f'[submodule "m"]\r\n\tpath = {path}\r\n\turl = {url}\r\n'}


def maps(forge, files, more=(), **settings):
    return forge.repo("acme/kit", **settings).commit(
        under("skills/maps", {"SKILL.md": skill("maps")} | files) | dict(more)
    )


def installed(project, name="maps"):
    return tree(project.root / ".agents/skills" / name)


def shelf(project):
    return names(project.root / ".agents/skills")


@pytest.fixture
def everything(forge):
    """A skill with all three, whose submodule has a link and a file in LFS of its own."""
    serve_lfs(forge)
    inner = {".gitattributes": RULE, "a.pptx": pointer(THEME), "go.sh": Executable("go"), "run": Symlink("go.sh")}
    library = forge.repo("acme/library").commit(inner)
    files = {"theme.pptx": pointer(THEME), "lib": Submodule(library.id), "docs": Symlink("../../docs")}
    files |= {"go": Symlink("lib/go.sh"), "sample.txt": pointer(THEME)}
    top = {".gitattributes": RULE, "docs/api.md": "api", "docs/again.md": Symlink("api.md")}
    maps(forge, files, top | modules("skills/maps/lib", "../library.git"))
    go = Executable("go")
    expected = {"SKILL.md": skill("maps"), "theme.pptx": THEME, "sample.txt": pointer(THEME), "go": go}
    expected |= under("lib", {".gitattributes": RULE, "a.pptx": THEME, "go.sh": go, "run": go})
    return as_tree(expected | {"docs/api.md": "api", "docs/again.md": "api"})


def test_a_skill_is_installed_whole_and_proved_from_the_origin_the_store_or_a_bundle(project, forge, everything):
    pinned = f"{MAPS}@{forge.repo('acme/kit').at('main').id}"
    assert codes(project.run("skills", "add", pinned, "--json")) == []
    assert installed(project) == everything
    assert {request.headers["x-ticket"] for request in forge.requests if request.host == STORAGE} == {"1"}
    assert "version = 2\n" in project.read("../sendlock.lock")
    project.run("verify")
    project.run("lock", "--check", "--offline")
    project.clone().run("lock", "--check")
    bundle = str(project.folder / "all.tar")
    project.clone().run("bundle", bundle)
    forge.close()
    project.clone().run("lock", "--check", "--offline", "--cache-from", bundle)
    clone = project.clone()
    put(clone, {".agents": None})
    clone.run("install", "--frozen", "--offline", "--cache-from", bundle)
    assert installed(clone) == everything


def test_a_lock_cannot_hide_a_submodule_from_the_check(project, everything):
    project.run("skills", "add", MAPS)
    text = project.read("../sendlock.lock")
    put(project, {"sendlock.lock": text.replace("acme/library", "acme/other")})
    assert [each["code"] for each in refused(project, "lock", "--check")] == ["stale-lock"]


@pytest.mark.parametrize(
    ("links", "fault"),
    [
        ({"a": "../../../x"}, "leads out of the repository"),
        ({"a": "/x"}, "leads out of the repository"),
        ({"a": "gone"}, "leads to nothing in the commit"),
        ({"a": "b", "b": "a"}, "loops"),
        ({"a": ".."}, "loops"),
        ({"a": "../../other", "../../other/back": "../skills/maps"}, "loops"),
    ],
)
def test_a_link_that_leads_nowhere_is_refused_by_name(project, forge, links, fault):
    files = {f"skills/maps/{path}".replace("skills/maps/../../", ""): Symlink(to) for path, to in links.items()}
    maps(forge, {}, files)
    (problem,) = refused(project, "skills", "add", MAPS)
    assert f"skills/maps/a is a symlink that {fault}" in problem["message"]


@pytest.mark.parametrize(("size", "sent", "code"), [(None, b"other", "integrity"), (51 << 20, THEME, "limit-exceeded")])
def test_an_lfs_file_is_held_to_its_pointer_and_the_limit(project, forge, size, sent, code):
    serve_lfs(forge, sent)
    maps(forge, {"theme.pptx": pointer(THEME, size), ".gitattributes": RULE})
    assert [each["code"] for each in refused(project, "skills", "add", MAPS)] == [code]
    assert any(request.host == STORAGE for request in forge.requests) == (size is None)


def test_the_token_goes_to_the_lfs_server_and_not_to_its_storage(project, forge):
    serve_lfs(forge)
    maps(forge, {"theme.pptx": pointer(THEME), ".gitattributes": RULE}, token="secret")
    project.run("skills", "add", MAPS, env={"GH_TOKEN": "secret"})
    assert [(r.host, r.token) for r in forge.requests if r.kind == "file"] == [
        ("github.com", "secret"),
        (STORAGE, None),
    ]


def test_another_lfs_server_must_be_allowed(project, forge):
    serve_lfs(forge)
    settings = {".lfsconfig": "[lfs]\nurl = https://lfs.example.test/acme\n"}
    maps(forge, {"theme.pptx": pointer(THEME), ".gitattributes": RULE}, settings)
    assert [each["code"] for each in refused(project, "skills", "add", MAPS)] == ["not-allowed"]
    manifest(project, MAPS, allow=["lfs.example.test/acme"])
    project.run("install")
    assert installed(project)["theme.pptx"] == (THEME, False)


@pytest.mark.parametrize(
    "url", ["git@github.com:other/lib.git", "ssh://git@github.com:22/other/lib", "../../other/lib"]
)
def test_a_submodule_is_held_to_the_allow_list(project, forge, url):
    library = forge.repo("other/lib").commit({"a.md": "a"})
    maps(forge, {"lib": Submodule(library.id)}, modules("skills/maps/lib", url))
    assert [each["code"] for each in refused(project, "skills", "add", MAPS)] == ["not-allowed"]
    assert not [request for request in forge.requests if "other/lib" in request.path]
    manifest(project, MAPS, allow=["other"])
    project.run("install")
    assert "lib/a.md" in installed(project)
    manifest(project, MAPS)
    assert [each["code"] for each in refused(project, "verify")] == ["not-allowed"]


def test_a_submodules_commit_must_be_its_repositorys_own(project, forge):
    library = forge.repo("acme/lib")
    library.commit({"a.md": "a"})
    forked = library.commit({"a.md": "b"}, branch="fork")
    library.git("update-ref", "-m", "fork", "refs/pull/1/head", forked.id)
    library.git("update-ref", "-d", "refs/heads/fork")
    maps(forge, {"lib": Submodule(forked.id)}, modules("skills/maps/lib", library.url))
    assert [each["code"] for each in refused(project, "skills", "add", MAPS)] == ["foreign-commit"]
    put(project, {"sendlock-policy.yaml": f"accept_commits: [acme/lib@{forked.id}]\n"})
    project.run("skills", "add", MAPS)


def test_a_submodule_that_no_file_explains_is_named(project, forge):
    maps(forge, {"lib": Submodule()})
    (warning,) = problems(project, "skills", "add", MAPS, expect=0)
    assert (warning["code"], warning["message"].endswith(": lib")) == ("incomplete-skill", True)


def test_a_submodule_or_a_link_may_be_a_member_of_a_pattern(project, forge):
    tides = forge.repo("acme/tides").commit({"SKILL.md": skill("tides")})
    more = {"skills/tides": Submodule(tides.id), "skills/wind": Symlink("../wind"), "wind/SKILL.md": skill("wind")}
    commit = maps(
        forge, {}, more | {"skills/notes.md": Symlink("../wind/SKILL.md")} | modules("skills/tides", tides.repo.url)
    )
    for source in ("acme/kit/skills/*", "acme/kit"):
        manifest(project)
        project.run("skills", "add", f"{source}@{commit.id}")
        assert shelf(project) == ["maps", "tides", "wind"]
        project.clone().run("lock", "--check")
        project.run("lock", "--check", "--offline")


def test_the_policy_judges_a_submodule_too(project, everything):
    put(project, {"sendlock-policy.yaml": "sources: [acme/kit]\n"})
    (problem,) = refused(project, "skills", "add", MAPS)
    assert (problem["code"], "acme/library" in problem["message"]) == ("policy-source", True)


def test_a_member_of_another_owner_can_be_excluded(project, forge):
    tides = forge.repo("other/tides").commit({"SKILL.md": skill("tides")})
    maps(forge, {}, {"skills/tides": Submodule(tides.id)} | modules("skills/tides", tides.repo.url))
    assert {each["code"] for each in refused(project, "skills", "add", "acme/kit")} == {"not-allowed"}
    project.run("skills", "add", "acme/kit", "--exclude", "tides")
    assert shelf(project) == ["maps"]


def test_a_lock_of_pointers_still_installs_and_says_how_to_get_the_rest(project, forge):
    serve_lfs(forge)
    library = forge.repo("acme/lib").commit({"a.md": "a"})
    files = {"SKILL.md": skill("maps"), "theme.pptx": pointer(THEME)}
    commit = maps(
        forge, files | {"lib": Submodule(library.id)}, {".gitattributes": RULE} | modules("skills/maps/lib", "../lib")
    )
    url = "https://github.com/acme/kit/tree/HEAD/skills/maps"
    lock = (
        f'version = 1\n[skills.maps]\nsource = "{MAPS}"\nneeds = {{source = "{url}"}}\n[[skills.maps.resources]]\n'
        f'url = "{url}"\nkind = "skill"\nsha256 = "{tree_hash(files)}"\ncommit = "{commit.id}"\n'
    )
    manifest(project, MAPS)
    put(project, {"sendlock.lock": lock})
    for command in (["install", "--frozen"], ["install"], ["lock", "--check"]):
        warnings = problems(project, *command, expect=0)
        assert [each["message"].rpartition(": ")[2] for each in warnings] == ["theme.pptx", "lib"]
    assert (installed(project), project.read("../sendlock.lock")) == (as_tree(files), lock)
    project.run("verify")
    assert "`sendlock lock maps --update`" in warnings[0]["hint"]
    project.run("lock", "maps", "--update")
    assert problems(project, "install", expect=0) == []
    assert installed(project) == as_tree(files | {"theme.pptx": THEME, "lib/a.md": "a"})


def test_an_update_reads_both_ends_whole(project, forge):
    maps(forge, {"api.md": Symlink("../../api.md")}, {"api.md": "old"}).repo.tag("v1.0.0")
    project.run("skills", "add", f"{MAPS}@v1.0.0")
    forge.repo("acme/kit").commit({"api.md": "new"}).repo.tag("v1.1.0")
    assert "api.md" in project.run("update", "--json").stdout
    project.run("install")
    assert installed(project)["api.md"] == (b"new", False)


def test_an_agents_digests_stay_fullsends_and_lint_fails(tmp_path, forge):
    files = {"SKILL.md": skill("maps"), "theme.pptx": pointer(THEME), ".gitattributes": RULE}
    commit = maps(forge, files | {"lib": Submodule()}, modules("skills/maps/lib", "../lib"))
    project = Project(tmp_path, forge)
    own = harness(agent="a.md", role="triage", skills=[commit.pin("skills/maps")])
    project.write({"harness/a.yaml": own, "a.md": "Work.\n"})
    for command, status, severity in (("lock", 0, "warning"), ("lock", 0, "warning"), ("lint", 1, "error")):
        found = [each for each in problems(project, command, expect=status) if each["code"] == "incomplete-skill"]
        assert [(each["severity"], each["message"].rpartition(": ")[2]) for each in found] == [
            (severity, "theme.pptx"),
            (severity, "lib"),
        ]
    assert tree_hash(files) in project.read("sendlock.lock")


def test_the_digest_that_hash_prints_is_a_pin_that_every_command_accepts(project, forge, everything):
    manifest(project)
    pin = project.run("hash", "--url", "https://github.com/acme/kit/tree/main/skills/maps").stdout.strip()
    manifest(project, pin)
    for command in ("install", "pin", "outdated"):
        project.run(command)
    assert installed(project) == everything
    manifest(project, pin[:-64] + "1" * 64)
    project.run("pin", "--rehash")
    assert pin[-64:] in project.read("../sendlock.yaml")


def test_hash_gives_the_pin_for_the_other_kind_of_manifest_in_a_note(project, forge):
    serve_lfs(forge)
    commit = maps(forge, {"theme.pptx": pointer(THEME)}, {".gitattributes": RULE})
    plain, whole = (tree_hash({"SKILL.md": skill("maps"), "theme.pptx": each}) for each in (pointer(THEME), THEME))
    hashed = project.run("hash", commit.tree("skills/maps"))
    assert (hashed.stdout.strip(), f"sendlock.yaml is #sha256={whole}" in hashed.stderr) == (plain, True)
    manifest(project)
    hashed = project.run("hash", commit.tree("skills/maps"))
    assert (hashed.stdout.strip(), f"a harness is #sha256={plain}" in hashed.stderr) == (whole, True)


def test_the_bill_of_materials_lists_submodules(project, forge, everything):
    project.run("skills", "add", MAPS)
    found = components(project.run("sbom"))
    (needed,) = found["https://github.com/acme/kit/tree/HEAD/skills/maps"]["needs"]
    assert found[needed]["purl"] == f"pkg:github/acme/library@{forge.repo('acme/library').at('main').id}"


def test_a_limit_names_a_skill_that_is_the_whole_repository(project, forge):
    forge.repo("acme/huge").commit({"SKILL.md": skill("huge")} | {f"data/{number}": "" for number in range(1000)})
    (problem,) = refused(project, "skills", "add", "acme/huge")
    assert "the repository exceeds the limit of 1,000 files" in problem["message"]


def test_a_pattern_that_was_locked_without_a_submodule_says_so(project, forge):
    tides = forge.repo("acme/tides").commit({"SKILL.md": skill("tides")})
    more = {"skills/tides": Submodule(tides.id), "skills/notes.md": Symlink("maps/SKILL.md")}
    maps(forge, {}, more | modules("skills/tides", tides.repo.url))
    project.run("skills", "add", MAPS)
    manifest(project, "acme/kit/skills/*")
    put(project, {"sendlock.lock": project.read("../sendlock.lock").replace(f'"{MAPS}"', '"acme/kit/skills/*"')})
    (warning,) = problems(project, "install", expect=0)
    assert ("without acme/kit/skills/tides" in warning["message"], shelf(project)) == (True, ["maps"])
    project.run(*warning["hint"].split("`")[1].split()[1:])
    assert (problems(project, "install", expect=0), shelf(project)) == ([], ["maps", "tides"])
