"""`--repos`: commands on remote projects, with no clone."""

import json
import os
import random

import pytest

import sendlock
from tests.support import Symlink, skill
from tests.support.project import as_reported, codes
from tests.support.world import solo

from .conftest import states

REPOS = ("--repos", "repos.txt")


@pytest.mark.parametrize(
    "command",
    [
        "lock --check",
        "fetch",
        "verify",
        "lint --ignore no-policy",
        "audit",
        "outdated",
        "update --dry-run",
        "cache key",
        "bundle b.tar",
    ],
)
def test_each_reading_command_runs_and_a_missing_repository_stops_no_other(publish, command):
    publish("org/one")
    publish("org/private", token="secret")
    publish("group/sub/two", host="gitlab.com")
    result = publish.user.run(*command.split(), *REPOS, "--json", expect=1)
    assert states(result) == {"org/one": "ok", "org/private": "failed", "gitlab.com/group/sub/two": "ok"}


def test_why_reads_only_the_manifests(publish, world, forge):
    publish("org/one", dict.fromkeys(("data.bin", ".fullsend/bin/fullsend"), random.Random(1).randbytes(1 << 20)))
    forge.clear_traffic()
    result = publish.user.run("why", world.kit.id, *REPOS)
    assert "org/one  ok     A change would reach 1 entry: agent alpha." in result.stdout
    assert result.stderr == ""
    assert len(forge.requests) == 4
    assert forge.bytes_sent < 20_000


def test_one_bundle_prewarms_every_project(publish, locked, forge):
    publish("org/one")
    publish.user.run("bundle", "all.tar", *REPOS)
    forge.close()
    locked.clone().run("lock", "--check", "--offline", "--cache-from", publish.user.root / "all.tar")


def test_a_vendored_cache_is_verified_as_it_was_committed(publish, locked):
    locked.run("vendor")
    files = locked.snapshot() | {".fullsend-cache": Symlink(".fullsend/.fullsend-cache")}
    publish("org/good", files)
    publish("org/bad", files | {next(path for path in files if path.endswith("/content")): "changed"})
    result = publish.user.run("verify", *REPOS, "--json", expect=1)
    assert states(result) == {"org/good": "ok", "org/bad": "failed"}
    assert "cache-drift" in codes(result)


def test_problems_name_the_repository(publish):
    publish("org/one", {"svc/sendlock.yaml": "skills: [\n"})
    result = publish.user.run("lint", "--ignore=no-policy", *REPOS, "--json", expect=1)
    assert states(result) == {"org/one": "ok", "org/one/svc": "failed"}
    assert "org/one/svc/sendlock.yaml" in {each["file"] for each in result.json["problems"]}


def test_local_skills_are_fetched_when_they_are_named(publish):
    manifest = json.dumps({"skills": ["./mine/*", "./link"]})
    skills = {"mine/a/SKILL.md": skill("a"), "far/link/SKILL.md": skill("link"), "link": Symlink("far/link")}
    publish("org/one", {"sendlock.yaml": manifest, **skills})
    assert publish.user.run("lint", "--ignore=no-policy", *REPOS, "--json").json["projects"][0]["skills"] == 2


@pytest.mark.parametrize("way", ["absolute", "upward", "link", "harness", "policy", "linked policy"])
def test_a_remote_project_reads_no_local_path(publish, tmp_path, way):
    (local := tmp_path / "private").mkdir()
    (local / "SKILL.md").write_text(skill("hidden-name"))
    (local / "policy.yaml").write_text("hidden-name: 1\n")
    changes = {
        "absolute": {"sendlock.yaml": json.dumps({"skills": [str(local)]})},
        "upward": {"sendlock.yaml": json.dumps({"skills": ["../" * 30 + str(local)[1:]]})},
        "link": {"sendlock.yaml": json.dumps({"skills": ["./link"]}), "link": Symlink(str(local))},
        "harness": {".fullsend/harness/omega.yaml": solo(str(local))},
        "policy": {"sendlock-policy.yaml": f"extends: {local}/policy.yaml\n"},
        "linked policy": {"sendlock-policy.yaml": Symlink(f"{local}/policy.yaml")},
    }
    publish("org/one", changes[way])
    assert (
        "hidden-name" not in publish.user.run("lint", "--ignore=no-policy", *REPOS, "--json", expect=as_reported).stdout
    )
    assert "hidden-name" not in publish.user.run("lock", "--check", *REPOS, "--json", expect=1).stdout


def test_a_remote_project_writes_no_local_path(publish, tmp_path):
    manifest = json.dumps({"skills": ["./a"], "targets": ["claude"]})
    publish("org/one", {"sendlock.yaml": manifest, "a/SKILL.md": skill("a")})
    with publish.user.activated():
        fleet = sendlock.Fleet.listed_in("repos.txt")
        (outcome,) = fleet.run(lambda project: sendlock.install(project, [str(tmp_path / "out")]))
    assert [problem.code for problem in outcome.problems] == ["outside-directory"]
    assert not list(tmp_path.glob("out/*/SKILL.md"))


def test_the_users_policy_and_the_projects_own_both_hold(publish):
    rule = "sources: [https://github.com/elsewhere/]\n"
    publish("org/free")
    publish("org/strict", {"sendlock-policy.yaml": rule})
    own = publish.user.run("audit", *REPOS, "--json", expect=1)
    assert states(own) == {"org/free": "ok", "org/strict": "failed"}
    publish.user.write({"../outer.yaml": "extends: inner.yaml\n", "../inner.yaml": rule})
    named = publish.user.run("bundle", "b.tar", *REPOS, "--policy", "outer.yaml", "--json", expect=1)
    assert states(named) == {"org/free": "failed", "org/strict": "failed"}
    assert set(codes(named, "error")) == {"policy-source"}


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff# ours\r\norg/one  # first\r\n\r\ngit@gitlab.example.com:group/sub/two.git\r\nOrg/One\r\n",
        "version: 1\ngithub:\n  repos:\n    - name: org/one\n"
        "gitlab:\n  url: https://gitlab.example.com\n  repos:\n    - name: group/sub/two\n",
    ],
)
def test_both_kinds_of_list(publish, text):
    publish("org/one")
    publish("group/sub/two", host="gitlab.example.com")
    publish.user.write({"../repos.txt": text})
    result = publish.user.run("cache", "key", *REPOS, "--json")
    assert states(result) == {"org/one": "ok", "gitlab.example.com/group/sub/two": "ok"}


def test_bad_entries_are_reported_and_leave_nothing_behind(publish, forge, tmp_path):
    publish("org/one")
    forge.repo("org/plain").commit({"README.md": "Hello.\n"})
    publish.user.write({"../repos.txt": "org/*\nhttps://me:token@github.com/a/b\norg/..\norg/plain\norg/one@main\n"})
    (scratch := tmp_path / "scratch").mkdir()
    result = publish.user.spawn("fetch", *REPOS, "--json", env={"TMPDIR": str(scratch)}).finish(1)
    assert list(states(result).values()) == ["failed", "failed", "failed", "skipped", "ok"]
    assert "token" not in result.stdout
    assert os.listdir(scratch) == []


@pytest.mark.parametrize("command", ["lock", "update", "install"])
def test_a_command_that_changes_a_project_is_refused(project, command):
    assert "only reads" in project.run(command, *REPOS, expect=2).stderr


def test_an_organisations_own_config_repository(publish, locked, forge):
    files = {path.removeprefix(".fullsend/"): data for path, data in locked.clone().snapshot().items()}
    forge.repo("org/.fullsend").commit(files)
    publish.user.write({"../repos.txt": "org/.fullsend\n"})
    assert states(publish.user.run("lock", "--check", *REPOS, "--json")) == {"org/.fullsend": "ok"}


@pytest.mark.parametrize("named", [False, True])
def test_a_helper_is_asked_only_about_hosts_that_the_user_names(publish, forge, named):
    commit = forge.repo("acme/kit", "git.example.test", token="secret").commit({"s/SKILL.md": skill("s")})
    publish("org/one", {"sendlock.yaml": f"skills: [{commit.tree('s', 'main')}]\n"}, token="secret")
    scope = '[credential "https://git.example.test"]\nusername = pat\n' * named
    helper = '[credential]\nhelper = "!echo username=pat; echo password=secret; :"\n'
    (publish.user.home / ".gitconfig").write_text(helper + scope)

    publish.user.run("lint", *REPOS, expect=1)

    assert {each.host for each in forge.requests if each.token} == {"github.com", *["git.example.test"] * named}
