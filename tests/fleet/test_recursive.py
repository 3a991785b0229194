"""`--recursive`: one command on every project below a folder."""

import json
import threading
from collections import Counter

import pytest

import sendlock
from tests.support import Reply, config, harness, skill
from tests.support.project import codes
from tests.support.world import ALLOWED, solo

from .conftest import NAMES, states

ALL_OK = dict.fromkeys(NAMES, "ok")


@pytest.mark.parametrize(
    "command",
    [
        "lock",
        "lock --check",
        "fetch",
        "lint --ignore no-policy",
        "audit",
        "outdated",
        "update",
        "cache key",
        "bundle b.tar",
    ],
)
def test_one_broken_project_stops_no_other(monorepo, command):
    assert states(monorepo.run(*command.split(), "--recursive", "--json")) == ALL_OK
    monorepo.write({"../app-1/.fullsend/harness/alpha.yaml": "base: [\n", "../app-1/.fullsend/sendlock.lock": "["})
    assert states(monorepo.run(*command.split(), "--recursive", "--json", expect=1)) == ALL_OK | {"app-1": "failed"}
    assert "in app-1" in monorepo.run(*command.split(), "--recursive", expect=1).stderr


def test_the_result_is_one_table(monorepo):
    monorepo.run("fetch", "--recursive")
    assert monorepo.run("lock", "--recursive").stdout.splitlines() == [
        "PROJECT     STATE  RESULT",
        *(f"{name:<12}ok     Up to date: 2 entries, 10 resources." for name in NAMES),
        "3 projects: 3 ok.",
    ]
    assert states(monorepo.run("verify", "--recursive", "--json")) == ALL_OK
    assert monorepo.run("lock", "--recursive", "-q").stdout == ""


def test_update_asks_each_upstream_for_its_refs_once(monorepo, world, forge):
    newer = world.kit.repo.commit({"agents/worker.md": "Work harder.\n"})
    forge.clear_traffic()
    monorepo.run("update", "--recursive")
    assert sorted(Counter(each.url for each in forge.requests if each.kind == "ls-refs").values()) == [1, 1]
    assert max(Counter((each.url, each.body) for each in forge.requests).values()) == 1
    assert all(newer.id in monorepo.read(f"../{name}/.fullsend/sendlock.lock") for name in NAMES)
    monorepo.run("lock", "--check", "--recursive")


def test_projects_overlap_their_round_trips(project, forge):
    for name in "abc":
        pin = forge.repo(f"acme/{name}").commit({"s/SKILL.md": skill("s")}).tree("s")
        project.write({f"../{name}/sendlock.yaml": json.dumps({"skills": [pin], "targets": ["claude"]})})
    project.write({".": None})
    together = threading.Barrier(3)

    def wait_for_the_others(reply):
        together.wait(timeout=20)
        return reply

    forge.inject(wait_for_the_others, when="advertise", forever=True)
    project.run("install", "--recursive")
    assert not together.broken
    assert all((project.root / name / ".claude/skills/s/SKILL.md").exists() for name in "abc")


def test_projects_that_lack_the_subject_are_skipped(monorepo, world):
    monorepo.write({"../other/.fullsend/config.yaml": config(allow=ALLOWED)})
    monorepo.write({"../other/.fullsend/harness/solo.yaml": solo(world.library.pin("skills/notes"))})
    monorepo.write({"../other/.fullsend/agents/solo.md": "Work.\n"})
    monorepo.run("lock", "--recursive")
    for command in (("why", world.kit.id), ("update", "--repo", "acme/kit"), ("lock", "alpha")):
        assert states(monorepo.run(*command, "--recursive", "--json")) == ALL_OK | {"other": "skipped"}
    assert codes(monorepo.run("why", "f" * 40, "--recursive", "--json", expect=1)) == ["not-locked"]


def test_installed_skills_and_packages_are_not_projects(monorepo):
    monorepo.write({f"../{folder}/sendlock.yaml": "[" for folder in (".claude/skills/x", "node_modules/x")})
    (monorepo.root / "loop").symlink_to(".")
    assert states(monorepo.run("lock", "--recursive", "--json")) == ALL_OK


def test_a_bundle_and_a_key_are_those_of_the_projects_named_one_by_one(monorepo):
    named = [f"--fullsend-dir={name}/.fullsend" for name in NAMES]
    assert monorepo.run("cache", "key", "--recursive").stdout == monorepo.run("cache", "key", *named).stdout
    together = monorepo.run("bundle", "a.tar", "--recursive", "--json").json["digest"]
    assert together == monorepo.run("bundle", "b.tar", *named, "--json").json["digest"]


def test_sarif_is_one_run(monorepo):
    monorepo.write({f"../{name}/.fullsend/harness/bad.yaml": harness(agent="gone.md") for name in NAMES})
    (run,) = monorepo.run("lint", "--recursive", "--format", "sarif", expect=1).json["runs"]
    files = {each["locations"][0]["physicalLocation"]["artifactLocation"]["uri"] for each in run["results"]}
    assert files >= {f"{name}/.fullsend/harness/bad.yaml" for name in NAMES}


def test_the_api_runs_any_command(monorepo):
    monorepo.write({"../app-0/.fullsend/sendlock.lock": "["})
    with monorepo.activated():
        broken, *others = sendlock.Fleet.below().run(sendlock.fetch)
    assert (broken.project, broken.failed, broken.result) == ("app-0", True, None)
    assert [(each.project, each.result.sections) for each in others] == [("app-1", 2), ("team/app-2", 2)]


@pytest.mark.parametrize("extra", ["--personal", "--fullsend-dir=app-0/.fullsend", "--repos=x", "--max-depth=-1"])
def test_bad_usage(monorepo, extra):
    monorepo.run("lock", "--recursive", extra, expect=2)


def test_each_project_follows_a_redirect_under_its_own_allow_list(project, forge):
    kit = forge.repo("moved/kit").commit({"s/SKILL.md": skill("s")})
    pin = kit.pin("s").replace("moved/kit", "acme/kit")

    def redirect(reply):
        return Reply(301, b"", {"Location": "https://github.com/moved/kit.git/info/refs?service=git-upload-pack"})

    forge.inject(redirect, when="acme/kit", forever=True)
    for name, owners in {"a": ["acme"], "b": ["acme", "moved"], "c": ["acme"]}.items():
        allowed = [f"https://github.com/{owner}/" for owner in owners]
        files = {"config.yaml": config(allow=allowed), "agents/solo.md": "Work.\n"}
        files["harness/solo.yaml"] = solo(pin, allowed_remote_resources=allowed)
        project.write({f"../{name}/.fullsend/{path}": text for path, text in files.items()})
    project.write({".": None})
    result = project.run("lock", "--recursive", "--json", expect=1)
    assert states(result) == {"a": "failed", "b": "ok", "c": "failed"}
