"""Throttling, and the logins and mirrors that git knows."""

import base64
import subprocess
import threading
import time

import pytest

from tests.agents.helpers import error_of
from tests.support import faults, skill
from tests.support.messages import Reply

TOKEN = "secret-token"
HOST = "git.example.test"
LIMITED = b"ERR GitHub is temporarily limiting some unauthenticated downloads. Please retry later or authenticate."
THROTTLES = [faults.body(b"%04x%s" % (len(LIMITED) + 4, LIMITED)), faults.status(401), faults.status(429)]
BASIC = base64.b64encode(f"pat:{TOKEN}".encode()).decode()
STORE = "[credential]\nhelper = store\n"


def use(forge, project, *names, host="github.com", **settings):
    commits = [forge.repo(f"acme/{name}", host, **settings).commit({"s/SKILL.md": skill(name)}) for name in names]
    project.write({"../sendlock.yaml": f"skills: {[commit.tree('s', 'main') for commit in commits]}\n"})
    return commits[0].repo


def at_home(project, files):
    for name, text in files.items():
        (project.home / name).write_text(text)


def logins(forge):
    sent = [(each.host, each.headers["authorization"]) for each in forge.requests if each.token]
    return {(host, base64.b64decode(header.split()[1]).decode()) for host, header in sent}


@pytest.mark.parametrize("kind", ["advertise", "ls-refs", "fetch"])
@pytest.mark.parametrize("throttle", THROTTLES)
def test_throttling_is_met_with_the_next_credential_or_else_a_pause(forge, project, waits, kind, throttle):
    use(forge, project, "kit")
    signed_in = project.clone()
    forge.inject(throttle, throttle, when=kind)
    project.run("lock")
    assert len(waits) == 2
    assert waits[0] < waits[1]

    waits.clear()
    at_home(signed_in, {".netrc": f"machine github.com login pat password {TOKEN}\n"})
    forge.inject(throttle, when=lambda request: request.kind == kind and not request.token, forever=True)
    signed_in.run("lock")
    assert (waits, signed_in.read("../sendlock.lock")) == ([], project.read("../sendlock.lock"))


def test_throttling_that_lasts_is_reported_in_the_servers_words(forge, project):
    use(forge, project, "kit")
    forge.inject(THROTTLES[0], when="fetch", forever=True)
    assert "temporarily limiting" in error_of(project)["message"]


def test_a_host_gets_16_requests_at_once(forge, project):
    use(forge, project, *(f"kit{number}" for number in range(24)))
    under_way, counts, guard = [], [], threading.Lock()

    def slow(reply):
        with guard:
            under_way.append(reply)
            counts.append(len(under_way))
        time.sleep(0.3)
        under_way.pop()
        return reply

    forge.inject(slow, when="advertise", forever=True)
    project.run("lock")
    assert 1 < max(counts) <= 16


def test_public_repositories_start_no_process(forge, project):
    use(forge, project, "kit")
    project.write({"../bin/git": f"#!/bin/sh\n: > {project.home}/started\n"})
    (project.root / "bin/git").chmod(0o755)
    project.run("lock", env={"PATH": str(project.root / "bin")})
    assert not (project.home / "started").exists()


@pytest.mark.parametrize(
    ("files", "env"),
    [
        ({".gitconfig": STORE, ".git-credentials": f"https://pat:{TOKEN}@{HOST}\n"}, {}),
        ({".netrc": f"default login a password b\r\nmachine {HOST}\r\n login pat\r\n password {TOKEN}\r\n"}, {}),
        ({".gitconfig": f'[http "https://{HOST}/"]\nextraHeader = AUTHORIZATION: Basic {BASIC}\n'}, {}),
        ({".gitconfig": f'[url "https://pat:{TOKEN}@{HOST}/"]\ninsteadOf = https://{HOST}/\n'}, {}),
        ({}, {"GITLAB_HOST": HOST, "CI_DEPLOY_USER": "pat", "CI_DEPLOY_PASSWORD": TOKEN}),
    ],
)
def test_a_login_opens_its_own_host_and_goes_to_no_other(forge, project, files, env):
    at_home(project, files)
    use(forge, project, "kit", host=f"{HOST}.other.test", token=TOKEN)
    assert error_of(project, env=env)["code"] == "no-repository"
    use(forge, project, "kit", host=HOST, token=TOKEN)
    project.run("lock", env=env)
    assert logins(forge) == {(HOST, f"pat:{TOKEN}")}


def test_a_job_token_goes_only_to_the_server_that_runs_the_job(forge, project):
    env = {"CI_SERVER_URL": f"https://{HOST}", "GITLAB_HOST": "gitlab.com", "CI_JOB_TOKEN": TOKEN}
    use(forge, project, "kit", host="gitlab.com", token=TOKEN)
    assert error_of(project, env=env)["code"] == "no-repository"
    use(forge, project, "kit", host=HOST, token=TOKEN)
    project.run("lock", env=env)
    assert logins(forge) == {(HOST, f"gitlab-ci-token:{TOKEN}")}


def test_a_helper_is_asked_once_for_a_host(forge, project):
    use(forge, project, "one", "two", "three", host=HOST, token=TOKEN)
    helper = f"!f() {{ echo $1 >> ~/asked; echo username=pat; echo password={TOKEN}; }}; f"
    at_home(project, {".gitconfig": f'[credential]\nhelper = "{helper}"\n'})
    project.run("lock")
    assert (project.home / "asked").read_text() == "get\n"


def test_a_checkouts_own_git_settings_are_not_read(forge, project):
    use(forge, project, "kit", host=HOST, token=TOKEN)
    at_home(project, {".gitconfig": STORE})
    for command in (["init", "-q"], ["config", "credential.helper", f"!echo username=pat; echo password={TOKEN}; :"]):
        subprocess.run(["git", *command], cwd=project.root, env=project.environ(), check=True)
    assert error_of(project)["code"] == "no-repository"


@pytest.mark.parametrize("on_disk", [False, True])
def test_a_mirror_serves_a_host_that_is_out_of_reach(forge, project, waits, on_disk):
    repo = use(forge, project, "kit")
    mirrored = project.clone()
    project.run("lock")
    forge.repo("mirror/kit", HOST, clone=repo.path)
    (project.home / "kit.git").symlink_to(repo.path)
    mirror = f"file://{project.home}/" if on_disk else f"https://{HOST}/mirror/"
    at_home(mirrored, {".gitconfig": f'[url "{mirror}"]\ninsteadOf = https://github.com/acme/\n'})
    forge.inject(faults.reset, when="//github.com", forever=True)
    forge.clear_traffic()

    mirrored.run("lock")

    assert "github.com" not in {each.host for each in forge.requests}
    assert (waits, mirrored.read("../sendlock.lock")) == ([], project.read("../sendlock.lock"))


def test_the_reason_given_to_a_credential_is_shown_without_it(forge, project):
    use(forge, project, "kit", token="another")
    refusal = Reply(403, f"Authorise {TOKEN} for SAML.\n".encode())
    forge.inject(lambda _: refusal, when=lambda request: bool(request.token), forever=True)
    problem = error_of(project, env={"GH_TOKEN": TOKEN})
    assert problem["message"].endswith("acme/kit with GH_TOKEN (HTTP 403: Authorise *** for SAML.)")
    assert TOKEN not in str(problem)
