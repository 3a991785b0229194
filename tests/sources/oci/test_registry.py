"""Pushing to and pulling from a real registry."""

import hashlib
import json
import socket
import subprocess
from dataclasses import replace

import pytest

from tests.support import Reply, codes, faults

from .samples import KIT, require, stored, with_agent

HOST = "registry.example.com"


@pytest.fixture
def place(forge, registry, repository):
    forge.route(HOST, registry.relay)
    return f"oci://{HOST}/{repository}"


def test_a_second_push_writes_nothing(both, forge, place):
    first = both.run("bundle", place, "--json").json
    forge.clear_traffic()
    second = both.run("bundle", place, "--json").json
    assert (first["sent_blobs"], second["sent_blobs"], second["digest"]) == (first["blobs"], 0, first["digest"])
    assert {request.method for request in forge.requests if request.host == HOST} == {"HEAD"}


def test_a_registry_that_takes_only_the_types_of_an_image(agent, forge, registry, place):
    """GitLab checks each type against a list, and Quay also checks the config's fields."""
    known = {f"application/vnd.oci.image.{kind}" for kind in ("manifest.v1+json", "config.v1+json", "layer.v1.tar")}
    blobs = {}

    def strict(request):
        if request.method == "PUT" and "/manifests/" in request.path:
            manifest = json.loads(request.body)
            types = {each["mediaType"] for each in (manifest, manifest["config"], *manifest["layers"])}
            config = json.loads(blobs[manifest["config"]["digest"]])
            if "artifactType" in manifest or types - known or {"architecture", "os", "rootfs"} - config.keys():
                return Reply(400)
        blobs[f"sha256:{hashlib.sha256(request.body).hexdigest()}"] = request.body
        return registry.relay(request)

    forge.route(HOST, strict)
    agent.run("bundle", place)
    assert codes(agent.clone().run("fetch", "--cache-from", place, "--json")) == []


@pytest.mark.parametrize("detail", ["unknown media type: x/y", {"message": "unknown media type: x/y"}])
def test_a_refusal_shows_the_registrys_detail(agent, forge, place, detail):
    body = json.dumps({"errors": [{"code": "MANIFEST_INVALID", "message": "manifest invalid", "detail": detail}]})
    forge.inject(faults.status(400, body=body.encode()), when=lambda r: r.method == "PUT" and "/manifests/" in r.path)
    (problem,) = agent.run("bundle", place, "--json", expect=1).json["problems"]
    assert "manifest invalid: " in problem["message"]
    assert "unknown media type: x/y" in problem["message"]


def test_a_pull_takes_the_manifest_and_only_the_layers_that_it_needs(both, forge, place):
    both.run("bundle", place)
    clone = both.clone()
    forge.clear_traffic()
    clone.run("fetch", "--cache-from", place, "--fullsend-dir", clone.dir)
    assert [request.path.split("/")[4] for request in forge.requests] == ["manifests", "blobs", "blobs"]


def test_a_tag_or_digest_in_the_address(agent, kit, forge, place):
    digest = agent.run("bundle", f"{place}:v1.0", "--json").json["digest"]
    smaller = with_agent(agent.sibling(), kit)
    for suffix in (":v1.0", f"@{digest}"):
        assert codes(smaller.clone().run("fetch", "--cache-from", place + suffix, "--json")) == []
    assert codes(agent.clone().run("fetch", "--cache-from", place, "--json")) == ["bundle-missing"]
    forge.route(HOST, lambda request: Reply(200, b"{}"))
    assert codes(agent.clone().run("fetch", "--cache-from", f"{place}@{digest}", "--json")) == ["bundle-damaged"]
    agent.run("bundle", f"{place}@{digest}", expect=2)


def test_skopeo_copies_a_bundle_to_a_registry_and_back(agent, forge, registry, repository, tmp_path):
    require("skopeo")
    tag = agent.run("bundle", tmp_path / "kit.tar", "--json").json["tag"]
    remote = f"{registry.host}/{repository}:{tag}"
    skopeo = ["skopeo", "--insecure-policy", "--tmpdir", tmp_path, "copy", "--src-tls-verify=0", "--dest-tls-verify=0"]
    for source, destination in [
        ("oci-archive:kit.tar", f"docker://{remote}"),
        (f"docker://{remote}", "oci-archive:back.tar"),
        (f"docker://{remote}", "oci:back:latest"),
    ]:
        environment = agent.environ({"XDG_RUNTIME_DIR": str(tmp_path), "HTTPS_PROXY": None, "HTTP_PROXY": None})
        subprocess.run([*skopeo, source, destination], cwd=tmp_path, env=environment, check=True)
    forge.close()
    for source in (f"oci://{registry.host}/{repository}", tmp_path / "back.tar", tmp_path / "back"):
        for command, warnings in ((["lock", "--check"], ["origin-not-asked"]), (["fetch"], [])):
            assert codes(agent.clone().run(*command, "--cache-from", source, "--json")) == warnings


@pytest.mark.parametrize("kind", ["registry", "folder", "archive"])
def test_eight_pushes_at_once(request, agent, forge, repository, tmp_path, kind):
    place = tmp_path / ("kit.tar" if kind == "archive" else "kit")
    if kind == "registry":
        place = f"oci://{request.getfixturevalue('registry').host}/{repository}"
    projects = [agent]
    if kind != "archive":
        moved = forge.repo("acme/kit").commit({**KIT, "agents/writer.md": "Write well.\n"})
        projects.append(with_agent(agent.sibling(), moved, "atlas"))
    pushers = [projects[number % len(projects)].clone(share_store=True) for number in range(8)]
    for push in [pusher.spawn("bundle", place) for pusher in pushers]:
        push.finish()
    forge.close()
    for project in projects:
        clone = project.clone()
        assert codes(clone.run("lock", "--check", "--cache-from", place, "--json")) == ["origin-not-asked"]
        assert stored(clone) == stored(project)


@pytest.mark.parametrize(
    ("fault", "when", "code"),
    [
        (faults.status(503), HOST, "bundle-unreachable"),
        (faults.status(404), "/blobs/", "bundle-damaged"),
        (faults.cut_off, "/blobs/", "bundle-unreachable"),
        (lambda reply: Reply(200, reply.body[:-1] + b"!"), "/blobs/", "bundle-damaged"),
        (lambda reply: Reply(200, b"<html>Sign in</html>"), HOST, "bundle-damaged"),
        (lambda reply: Reply(delivery="endless"), "/manifests/", "bundle-unreachable"),
        (faults.redirect("http://blobs.example.net/layer"), "/blobs/", "bundle-unreachable"),
    ],
)
def test_a_failing_registry_falls_back_to_the_origin(agent, forge, place, fault, when, code):
    agent.run("bundle", place)
    forge.inject(fault, when=when, forever=True)
    clone = agent.clone()
    assert codes(clone.run("fetch", "--cache-from", place, "--json")) == [code]
    assert stored(clone) == stored(agent)


def test_a_registry_with_endless_bad_layers_is_given_up(agent, forge, place):
    agent.run("bundle", place)

    def multiply(reply):
        manifest = json.loads(reply.body)
        layers = manifest["layers"]
        manifest["layers"] = [{**layer, "digest": f"sha256:{n:064}"} for n in range(500) for layer in layers]
        notes = manifest["annotations"]
        notes |= {f"sendlock.holds.{n}": notes[f"sendlock.holds.{n % len(layers)}"] for n in range(500 * len(layers))}
        return Reply(200, json.dumps(manifest).encode())

    forge.inject(multiply, when="/manifests/")
    forge.clear_traffic()
    assert codes(agent.clone().run("fetch", "--cache-from", place, "--json")) == ["bundle-damaged"]
    assert sum("/blobs/" in request.path for request in forge.requests) == 32


def test_a_registry_that_is_down(agent):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        place = f"oci://127.0.0.1:{unused.getsockname()[1]}/acme/cache"
        assert codes(agent.clone().run("fetch", "--cache-from", place, "--json")) == ["bundle-unreachable"]


def test_a_push_outlasts_a_lost_answer(agent, forge, place):
    forge.inject(faults.reset, when=lambda request: request.method == "PUT")
    agent.run("bundle", place)
    assert codes(agent.clone().run("fetch", "--cache-from", place, "--json")) == []


def test_a_refused_push_gives_the_registrys_reason(agent, forge, place):
    refusal = b'{"errors":[{"code":"UNSUPPORTED","message":"read-only\\u001b[2J"}]}'
    forge.inject(faults.status(405, body=refusal), when="/uploads/", forever=True)
    assert "HTTP 405 when asked to take a blob: read-only\\x1b[2J" in agent.run("bundle", place, expect=1).stderr


def test_a_registrys_warning_is_passed_on_once(agent, forge, place):
    warning = {"Warning": '299 - "This endpoint closes soon."'}
    forge.inject(lambda reply: replace(reply, headers={**reply.headers, **warning}), when=HOST, forever=True)
    for result in (agent.run("bundle", place), agent.clone().run("fetch", "--cache-from", place)):
        assert result.stderr == f"note: {HOST} says: This endpoint closes soon.\n"


def test_loopback_prefers_https(agent, forge, registry, repository):
    forge.route(forge.direct_host, registry.relay)
    agent.run("bundle", f"oci://{forge.direct_host}/{repository}")
    refused = agent.run(
        "bundle", f"oci://{forge.direct_host}/{repository}", "--json", env={"SSL_CERT_FILE": None}, expect=1
    )
    assert codes(refused) == ["untrusted-certificate"]
