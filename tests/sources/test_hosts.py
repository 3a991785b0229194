"""Private repositories, tokens, and forges other than github.com."""

import os
import sys

import pytest

from tests.agents.helpers import add_agent, error_of, labels, publish_base, resources, unpinned
from tests.support import Executable, config, faults, skill

TOKEN = "secret-token"
GITLAB = "git.example.test"


def use(project, **fields):
    hosts = ("github.com", "raw.githubusercontent.com", "gitlab.com", GITLAB, "files.example.test")
    project.write({"config.yaml": config(allow=[f"https://{host}/" for host in hosts])})
    add_agent(project, **fields, allowed_remote_resources=None)


def skill_at(forge, name, host="github.com", **settings):
    return forge.repo(name, host, **settings).commit({"s/SKILL.md": skill("s", name)}).pin("s")


def hosts_given_a_token(forge):
    return {request.host for request in forge.requests if request.token}


@pytest.mark.parametrize(
    ("host", "layout", "env"),
    [
        ("github.com", "github", {"GH_TOKEN": TOKEN, "GITHUB_TOKEN": "second"}),
        ("github.com", "github", {"GH_TOKEN": "", "GITHUB_TOKEN": f"{TOKEN}\n"}),
        ("gitlab.com", "gitlab", {"GITLAB_TOKEN": TOKEN}),
        (GITLAB, "gitlab", {"GITLAB_TOKEN": TOKEN, "GITLAB_HOST": GITLAB}),
        (GITLAB, "gitlab", {"GITLAB_TOKEN": TOKEN, "CI_SERVER_URL": f"https://{GITLAB}"}),
        (GITLAB, "github", {"GH_ENTERPRISE_TOKEN": TOKEN, "GH_HOST": GITLAB}),
        (GITLAB, "github", {"GITHUB_TOKEN": TOKEN, "GITHUB_SERVER_URL": f"https://{GITLAB}"}),
    ],
)
def test_a_private_repository_opens_with_its_hosts_token_which_is_kept_nowhere(forge, project, host, layout, env):
    kit = forge.repo("acme/kit", host, token=TOKEN, layout=layout).commit({"s/SKILL.md": skill("s"), "p.yaml": "p"})
    use(project, policy=kit.pin("p.yaml"), skills=[kit.pin("s")])

    result = project.run("lock", "-v", env=env)

    assert labels(project) == ["policy", "skills[0]"]
    written = b"".join(path.read_bytes() for path in project.folder.rglob("*") if path.is_file())
    for secret in (TOKEN, forge.requests[-1].headers["authorization"].split()[1]):
        assert secret not in result.stdout + result.stderr
        assert secret.encode() not in written


def test_without_a_token_the_hint_names_the_variable(forge, project):
    use(project, skills=[skill_at(forge, "acme/kit", token=TOKEN)])
    problem = error_of(project, env={"PATH": ""})
    assert problem["code"] == "no-repository"
    assert "set GH_TOKEN" in problem["hint"]


@pytest.mark.skipif(sys.platform == "win32", reason="the stand-in for gh is a shell script")
def test_gh_is_asked_after_a_refusal(forge, project):
    project.write(
        {"../bin/gh": Executable(f'#!/bin/sh\n[ "$*" = "auth token --hostname github.com" ] && echo {TOKEN}')}
    )
    use(project, skills=[skill_at(forge, "acme/kit", token=TOKEN)])
    project.run("lock", env={"PATH": os.fspath(project.root / "bin")})
    assert [request.token for request in forge.requests if request.kind == "advertise"] == [None, TOKEN]


def test_a_rejected_token_is_dropped_and_never_reaches_another_host(forge, project):
    forge.rejected_tokens.add(TOKEN)
    skills = [skill_at(forge, "acme/kit"), skill_at(forge, "team/sub/repo", GITLAB)]
    use(project, skills=skills, policy=forge.file("https://files.example.test/p.yaml", "p"))

    project.run("lock", env={"GH_TOKEN": TOKEN, "GITLAB_TOKEN": "for-gitlab.com"})

    assert {unpinned(url) for url in skills} < resources(project).keys()
    assert sorted((request.host, request.kind) for request in forge.requests if request.token) in (
        [("github.com", "advertise")],
        [("github.com", "advertise"), ("github.com", "ls-refs")],
    )


def test_an_enterprise_workflows_token_is_withheld_from_github(forge, project):
    use(project, skills=[skill_at(forge, "acme/kit")])
    project.run("lock", env={"GITHUB_TOKEN": TOKEN, "GITHUB_SERVER_URL": f"https://{GITLAB}"})
    assert hosts_given_a_token(forge) == set()


def test_a_token_does_not_follow_a_repository_to_another_host(forge, project):
    moved = forge.repo("acme/kit", GITLAB, layout="github").commit({"s/SKILL.md": skill("s")})
    redirect = faults.redirect(f"{moved.repo.url}.git/info/refs?service=git-upload-pack", 301)
    forge.inject(redirect, when="//github.com", forever=True)
    use(project, skills=[moved.pin("s").replace(GITLAB, "github.com")])

    project.run("lock", env={"GH_TOKEN": TOKEN})

    assert forge.requests[-1].host == GITLAB
    assert hosts_given_a_token(forge) == {"github.com"}


def test_a_token_with_a_control_character_is_refused_unseen(forge, project):
    use(project, skills=[skill_at(forge, "acme/kit")])
    problem = error_of(project, env={"GH_TOKEN": f"{TOKEN}\nHost: x"})
    assert (problem["code"], forge.requests) == ("invalid-token", [])
    assert TOKEN not in str(problem)


def test_a_base_in_a_gitlab_subgroup_brings_its_files(forge, project):
    forge.repo("team/sub/kit", GITLAB)
    files = publish_base(
        forge, {"s/SKILL.md": skill("s"), "bin/pre.sh": ""}, skills=["s"], pre_script="bin/pre.sh"
    ).files
    commit = forge.repo("team/sub/kit", GITLAB).commit(files)
    use(project, base=commit.pin("harness/base.yaml"))

    project.run("lock")

    assert labels(project) == ["base", "pre_script", "agent", "skills[0]"]
    assert {resource["commit"] for resource in resources(project).values()} == {commit.id}


@pytest.mark.parametrize("path", ["p.yaml", "a/b/raw/c/p.yaml"])
def test_a_single_file_may_be_on_any_allowed_web_server(forge, project, path):
    url = f"https://files.example.test/{path}"
    use(project, policy=forge.file(url, "p"))
    project.run("lock")
    assert "commit" not in resources(project)[url]
