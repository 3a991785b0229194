import pytest

from tests.support import Symlink, config, harness, skill

from .conftest import HARNESS
from .helpers import BLOB, KIT_PREFIX, loaded, refusal


def test_add_pins_a_browser_url_and_allows_its_repository(bare, kit):
    assert bare.run("agent", "add", BLOB, "--fullsend-dir", ".fullsend").stdout.splitlines()[:2] == [
        f"Added {KIT_PREFIX} to allowed_remote_resources",
        'Added agent "lint"',
    ]
    assert bare.read("config.yaml") == (
        f'version: "1"\nagents:\n  - source: {kit.pin("harness/lint.yaml")}\n    ref: main\n'
        f"allowed_remote_resources:\n  - {KIT_PREFIX}\n"
    )
    assert not (bare.dir / "sendlock.lock").exists()
    bare.run("lock")


@pytest.mark.parametrize("ref", ["v3", "1.10", "feature/x"])
def test_an_annotated_tag_pins_the_commit_that_it_points_to(bare, kit, ref):
    kit.repo.tag(ref, kit, annotated=True)
    kit.repo.commit({"harness/lint.yaml": HARNESS + "model: opus\n"})
    bare.run("agent", "add", kit.raw("harness/lint.yaml", ref))
    assert kit.repo.read("rev-parse", ref).decode().strip() != kit.id
    assert loaded(bare)["agents"] == [{"source": kit.pin("harness/lint.yaml"), "ref": ref}]


def test_a_commit_stores_no_ref_and_a_broader_prefix_suffices(project, kit):
    allowed = loaded(project)["allowed_remote_resources"]
    assert project.run("agent", "add", kit.pin("harness/lint.yaml"), "--name", "mine", "--json").json["prefixes"] == []
    assert loaded(project)["agents"] == [{"name": "mine", "source": kit.pin("harness/lint.yaml")}]
    assert loaded(project)["allowed_remote_resources"] == allowed


def test_add_from_gitlab_and_from_a_plain_server(bare, forge):
    commit = forge.repo("team/sub/kit", "gitlab.com").commit({"harness/lab.yaml": HARNESS})
    plain = forge.file(f"https://example.com/o/r/{'a' * 40}/harness/web.yaml", HARNESS)
    bare.run("agent", "add", "https://gitlab.com/team/sub/kit/-/blob/main/harness/lab.yaml")
    bare.run("agent", "add", plain.partition("#")[0])
    assert [entry["source"] for entry in loaded(bare)["agents"]] == [commit.pin("harness/lab.yaml"), plain]
    assert loaded(bare)["allowed_remote_resources"] == ["https://gitlab.com/team/sub/kit/", "https://example.com/o/r/"]


@pytest.mark.parametrize(
    ("args", "code", "text"),
    [
        (["harness/none.yaml"], "not-found", "local path does not exist"),
        (["harness"], "not-found", "is no file"),
        (["../x.yaml"], "outside-directory", "path traversal"),
        (["/harness/local.yaml"], "outside-directory", "relative path"),
        (["harness/link.yaml"], "outside-directory", "via symlink"),
        (["harness/a.b.yaml"], "invalid-name", '"a.b" contains invalid characters'),
        (["harness/local.yaml", "--name", "Taken"], "agent-exists", 'agent "Taken" already exists in config'),
        ([BLOB.replace("main", "gone")], "unknown-ref", "gone"),
        ([BLOB.replace("lint", "none")], "not-found", "none.yaml"),
        ([BLOB + "#sha256=" + "0" * 64], "integrity", "integrity hash mismatch"),
        (["https://github.com/acme/kit"], "invalid-url", "names no file"),
        ([BLOB.replace("https", "http")], "invalid-url", "not an https URL"),
        (["https://example.com/o/r/main/lint.yaml"], "unpinned-url", "must use a pinned commit SHA"),
        ([BLOB, "--offline"], "offline", "network"),
    ],
)
def test_add_refuses(bare, kit, args, code, text):
    bare.write({"config.yaml": "agents: [{name: taken, enabled: false}]\n", "../x.yaml": HARNESS})
    bare.write({"harness/link.yaml": Symlink("../../x.yaml"), "harness/a.b.yaml": HARNESS})
    problem = refusal(bare, "add", *args)
    assert (problem["code"], text in problem["message"]) == (code, True), problem


@pytest.mark.parametrize("args", [["list"], ["add", "harness/local.yaml"], ["remove", "x"], ["new", "x"]])
def test_a_config_must_exist(bare, args):
    bare.write({"config.yaml": None})
    assert refusal(bare, *args)["code"] == "no-config"


def test_a_locked_project_stays_locked(project, kit):
    project.write({"harness/child.yaml": harness(base=kit.pin("harness/lint.yaml"))})
    project.run("lock")
    before = {name: project.read(name) for name in ("config.yaml", "sendlock.lock", "lock.yaml")}
    assert "added   agent lint" in project.run("agent", "add", BLOB).stdout
    project.run("lock", "--check")
    project.run("agent", "remove", "LINT")
    assert {name: project.read(name) for name in before} == before


def test_an_agent_that_cannot_be_locked_is_not_added_to_a_locked_project(project, kit):
    project.write({"harness/child.yaml": harness(base=kit.pin("harness/lint.yaml"))})
    project.run("lock")
    kit.repo.commit({"agents/lint.md": None})
    assert refusal(project, "add", BLOB)["code"] == "not-found"


def test_update_follows_the_ref_that_add_recorded(bare, kit):
    kit.repo.commit({"agents/lint.md": "Lint more.\n"}, branch="next")
    bare.run("agent", "add", BLOB.replace("main", "next"))
    newer = kit.repo.commit({"harness/lint.yaml": HARNESS + "model: opus\n"}, branch="next")
    assert f'Updated agent "lint" to {newer.id[:12]}' in bare.run("agent", "update", "lint").stdout
    assert loaded(bare)["agents"] == [{"source": newer.pin("harness/lint.yaml"), "ref": "next"}]
    bare.run("agent", "update", "lint", kit.id)
    assert loaded(bare)["agents"] == [{"source": kit.pin("harness/lint.yaml"), "ref": "next"}]


def test_parallel_commands_lose_no_entry(bare):
    for process in [bare.spawn("agent", "add", "harness/local.yaml", "--name", name) for name in "abc"]:
        process.finish()
    assert sorted(entry["name"] for entry in loaded(bare)["agents"]) == ["a", "b", "c"]


def test_a_mistake_elsewhere_stops_nothing_and_can_be_removed(bare):
    bare.write({"config.yaml": "agents:\n  - {name: bad, source: ../x.yaml, effort: huge}\n"})
    bare.run("agent", "add", "harness/local.yaml")
    bare.run("agent", "remove", "bad")
    assert loaded(bare) == {"agents": [{"source": "harness/local.yaml"}]}


def test_remove_explains_what_it_cannot_remove(bare):
    bare.write({"config.base.yaml": "agents: [harness/local.yaml]\n"})
    assert refusal(bare, "remove", "locl")["hint"] == 'did you mean "local"?'
    assert "enabled: false" in refusal(bare, "remove", "review")["hint"]
    problem = refusal(bare, "remove", "local")
    assert (problem["code"], problem["file"]) == ("inherited-agent", ".fullsend/config.base.yaml")


def test_remove_drops_an_unused_prefix_but_never_leaves_a_list_that_forbids_everything(bare, kit):
    source = kit.pin("harness/lint.yaml")
    bare.write({"config.yaml": f"allowed_remote_resources: [{KIT_PREFIX}]\nagents: ['{source}']\nversion: 1\n"})
    assert f"Removed unused prefix {KIT_PREFIX}" in bare.run("agent", "remove", "lint").stdout
    assert bare.read("config.yaml") == "agents: []\nversion: 1\n"


@pytest.mark.parametrize("need", ["entry", "base", "disabled", "runtime", "local base", "remote base", "remote pin"])
def test_remove_keeps_a_prefix_that_something_needs(bare, forge, kit, need):
    pin = kit.pin("harness/lint.yaml")
    gh_prefix = "https://github.com/acme/other/"
    allowed = [KIT_PREFIX, "https://raw.githubusercontent.com/acme/other/", gh_prefix]
    other = forge.repo("acme/other").commit({"harness/mid.yaml": f"base: {pin}\n"})
    agents = f"- {pin}\n"
    if need == "entry":
        agents += f"- {{name: off, source: '{pin}', enabled: false}}\n"
    elif need == "disabled":
        agents += "- {name: off, source: own/off.yaml, enabled: false}\n"
        bare.write({"own/off.yaml": f"base: {pin}\n"})
    elif need == "runtime":
        fields = {"allow_runtime_fetch": True, "allowed_remote_resources": [KIT_PREFIX]}
        bare.write({"harness/x.yaml": harness(base="local.yaml", **fields)})
    elif need == "remote pin":
        other = other.repo.commit(
            {
                "harness/mid.yaml": harness(
                    agent=kit.pin("agents/lint.md"),
                    role="triage",
                    skills=["skills/s"],
                    allowed_remote_resources=[KIT_PREFIX],
                ),
                "skills/s/SKILL.md": skill("s"),
            }
        )
        agents += f"- {other.pin('harness/mid.yaml')}\n"
    else:
        base = {"base": pin, "local base": "../own/mid.yaml", "remote base": other.pin("harness/mid.yaml")}[need]
        bare.write({"harness/x.yaml": f"base: {base}\n", "own/mid.yaml": f"base: {pin}\n"})
    bare.write({"config.yaml": config(allow=allowed) + "agents:\n" + agents})
    assert bare.run("agent", "remove", "lint").stderr == ""
    assert loaded(bare)["allowed_remote_resources"] == allowed


def test_remove_keeps_the_prefix_when_it_cannot_see_what_others_need(bare, forge, kit):
    other = forge.repo("acme/other").commit({"harness/mid.yaml": HARNESS})
    allowed = [KIT_PREFIX, "https://raw.githubusercontent.com/acme/other/"]
    agents = {"lint": kit.pin("harness/lint.yaml"), "mid": other.pin("harness/mid.yaml")}
    bare.write({"config.yaml": config(agents, allowed)})
    assert f"kept {KIT_PREFIX}" in bare.run("agent", "remove", "lint", "--offline").stderr
    assert loaded(bare)["allowed_remote_resources"] == allowed


def test_a_path_from_the_working_directory_is_corrected_in_the_hint(bare):
    bare.write({"harness/local.yaml": HARNESS})
    assert refusal(bare, "add", ".fullsend/harness/local.yaml")["hint"].endswith("so write harness/local.yaml")
