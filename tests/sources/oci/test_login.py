"""Registry logins: where they are found, and where they go."""

import base64
import json
import os
import subprocess

import pytest

from tests.support import Reply, codes, faults

from .registry import PASSWORD, USER, Hosted
from .samples import require

RIGHT = {"auth": base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode()}
WRONG = {"username": USER, "password": "expired-secret"}
HELPER = f"""#!/bin/sh
[ "$* $(cat)" = "get HOST" ] || {{ echo "credentials not found in native keychain"; exit 1; }}
echo '{json.dumps({"Username": USER, "Secret": PASSWORD})}'
"""


def save(project, document, path=".docker/config.json"):
    (project.home / path).parent.mkdir(parents=True, exist_ok=True)
    (project.home / path).write_text(json.dumps(document))


def with_helper(project, host):
    (project.home / "docker-credential-vault").write_text(HELPER.replace("HOST", host))
    (project.home / "docker-credential-vault").chmod(0o755)
    return {"PATH": f"{project.home}{os.pathsep}{os.environ['PATH']}"}


def test_where_a_login_is_found(agent, private_registry, repository):
    host = private_registry.host
    right = {"auths": {host: RIGHT}}
    for path, document, variables in [
        (".docker/config.json", right, {}),
        (".docker/config.json", {"auths": {f"https://{host}/v1/": {"username": USER, "password": PASSWORD}}}, {}),
        (".docker/config.json", {"auths": {host: WRONG}, "credHelpers": {host: "vault"}}, {}),
        (".docker/config.json", {"auths": {host: {}}, "credsStore": "vault"}, {}),
        (".config/containers/auth.json", {"auths": {host: WRONG, f"{host}/acme": RIGHT, f"{host}/ac": WRONG}}, {}),
        ("run/containers/auth.json", right, {"XDG_RUNTIME_DIR": "{home}/run"}),
        ("elsewhere/config.json", right, {"DOCKER_CONFIG": "{home}/elsewhere"}),
        ("auth.json", right, {"REGISTRY_AUTH_FILE": "{home}/auth.json"}),
        ("unused.json", {}, {"DOCKER_AUTH_CONFIG": json.dumps(right)}),
    ]:
        clone = agent.clone(share_store=True)
        save(clone, {"auths": {host: WRONG}})
        save(clone, document, path)
        variables = {name: value.replace("{home}", str(clone.home)) for name, value in variables.items()}
        clone.run("bundle", f"oci://{host}/{repository}", env=with_helper(clone, host) | variables)


def test_the_file_that_skopeo_login_writes(agent, private_registry, repository):
    require("skopeo")
    place, clone = f"oci://{private_registry.host}/{repository}", agent.clone()
    runtime = {"XDG_RUNTIME_DIR": str(agent.home), "NO_PROXY": "127.0.0.1"}
    command = ["skopeo", "login", "--tls-verify=0", "-u", USER, "--password-stdin", private_registry.host]
    subprocess.run(command, input=PASSWORD, text=True, env=agent.environ(runtime), check=True)
    agent.run("bundle", place, env=runtime)
    assert codes(clone.run("fetch", "--cache-from", place, "--json", env=runtime)) == []


@pytest.mark.parametrize(
    ("document", "said"),
    [
        ({"auths": {"other.example.com": RIGHT}}, "no login was found; run `docker login HOST`"),
        ({"auths": {"HOST": WRONG}}, "config.json was refused"),
        ({"credsStore": "vault"}, "no login was found"),
        ({"credsStore": "absent"}, "cannot run docker-credential-absent"),
        ({"credsStore": "../vault"}, "is not the name of a credential helper"),
        ({"auths": {"HOST": {"auth": "expired-secret"}}}, "config.json is not a valid auth file"),
        ([], "config.json is not a valid auth file"),
    ],
)
def test_without_a_good_login(agent, private_registry, document, said):
    host, clone = private_registry.host, agent.clone()
    save(clone, json.loads(json.dumps(document).replace("HOST", host)))
    env = with_helper(clone, "other.example.com")
    pulled = clone.run("fetch", "--cache-from", f"oci://{host}/acme/cache", env=env).stderr
    pushed = clone.run("bundle", f"oci://{host}/acme/cache", env=env, expect=1).stderr
    for output in (pulled, pushed):
        assert said.replace("HOST", host) in output
        assert "expired-secret" not in output


@pytest.mark.parametrize("entry", [RIGHT, {"identitytoken": Hosted.REFRESH_TOKEN}])
def test_tokens_go_to_the_registry_and_not_to_its_storage(agent, forge, hosted, repository, entry):
    place, clone = f"oci://{hosted.HOST}/{repository}", agent.clone()
    forge.clear_traffic()
    for project, command in ((agent, ["bundle", place]), (clone, ["fetch", "--cache-from", place])):
        save(project, {"auths": {hosted.HOST: entry}})
        assert codes(project.run(*command, "--json", env={"GH_TOKEN": "for-github"})) == []
    sent = {host: {r.token for r in forge.requests if r.host == host} for host in {r.host for r in forge.requests}}
    assert sent == {
        hosted.HOST: {None, "token-1", "token-2"},
        hosted.TOKENS: {PASSWORD if entry is RIGHT else None},
        hosted.STORAGE: {None},
        "github.com": {"for-github"},
    }
    assert hosted.tokens["token-2"] == {f"repository:{repository}:pull"}


@pytest.fixture
def pushed(agent, hosted, repository):
    save(agent, {"auths": {hosted.HOST: RIGHT}})
    agent.run("bundle", place := f"oci://{hosted.HOST}/{repository}")
    return place


@pytest.mark.parametrize("document", [{}, {"auths": {Hosted.HOST: WRONG}}, {"credsStore": "absent"}])
def test_a_public_bundle_needs_no_good_login(agent, hosted, pushed, document):
    hosted.is_public = True
    save(clone := agent.clone(), document)
    assert codes(clone.run("fetch", "--cache-from", pushed, "--json")) == []


def test_an_expired_token_is_renewed_once(agent, forge, hosted, pushed):
    save(clone := agent.clone(), {"auths": {hosted.HOST: RIGHT}})
    forge.inject(lambda reply: hosted.tokens.clear() or reply, when=lambda request: request.token == "token-2")
    assert codes(clone.run("fetch", "--cache-from", pushed, "--json")) == []
    assert list(hosted.tokens) == ["token-3"]


def test_a_challenge_from_blob_storage_is_not_answered(agent, forge, hosted, pushed):
    save(clone := agent.clone(), {"auths": {hosted.HOST: RIGHT}})
    challenge = {"WWW-Authenticate": f'Bearer realm="https://{hosted.STORAGE}/token"'}
    forge.route(hosted.STORAGE, lambda request: Reply(401, b"", challenge))
    result = clone.run("fetch", "--cache-from", pushed, "--json")
    assert codes(result) == ["bundle-unreachable"]
    assert {request.token for request in forge.requests if request.host == hosted.STORAGE} == {None}
    assert "signed" not in result.stdout


def test_an_upload_to_another_host_carries_no_token(agent, forge, hosted, repository):
    def offload(reply):
        return Reply(202, b"", {"Location": f"https://{hosted.STORAGE}{reply.headers['Location']}"})

    forge.inject(offload, when=lambda request: request.method == "POST" and request.host == hosted.HOST, forever=True)
    save(agent, {"auths": {hosted.HOST: RIGHT}})
    agent.run("bundle", f"oci://{hosted.HOST}/{repository}")
    assert {(r.method, r.token) for r in forge.requests if r.host == hosted.STORAGE} == {("PUT", None)}


@pytest.mark.parametrize("realm", [f"http://{Hosted.TOKENS}/token", "", "https://"])
def test_a_login_goes_only_over_https(agent, forge, hosted, realm):
    forge.inject(faults.status(401, {"WWW-Authenticate": f'Bearer realm="{realm}"'}), when=hosted.HOST, forever=True)
    save(agent, {"auths": {hosted.HOST: RIGHT}})
    agent.run("bundle", f"oci://{hosted.HOST}/acme/cache", expect=1)
    assert PASSWORD not in {request.token for request in forge.requests}
