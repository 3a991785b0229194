"""Container images are pinned, followed and carried, against a real registry."""

import hashlib
import itertools
import json
import re
import subprocess
import sys
import urllib.request

import pytest
import yaml

from resolver.sources.http import client
from tests.pins.helpers import FILES, FIX, register
from tests.sources.oci.registry import Hosted, running_registry
from tests.sources.oci.samples import require
from tests.support import Executable, codes, config
from tests.support.project import SOURCE_ROOT
from tests.support.workflows import publish_release, reusable

MANIFEST, INDEX = "application/vnd.oci.image.manifest.v1+json", "application/vnd.oci.image.index.v1+json"
FOLLOWS = "  # follows the base's image\n"
_numbers = itertools.count()


@pytest.fixture(scope="module")
def registry(tmp_path_factory):
    require("docker-registry")
    with running_registry(tmp_path_factory.mktemp("registry")) as registry:
        yield registry


@pytest.fixture(autouse=True)
def reachable(monkeypatch, registry):
    """The user has named the registry, as its private address requires."""
    monkeypatch.setattr(client, "BACKOFF_SECONDS", (0.01,))
    monkeypatch.setitem(sys.modules["tests.support.project"].INHERITED_ENV, "SENDLOCK_PRIVATE_HOSTS", registry.host)


class Box:
    """A repository in the registry that no other test uses."""

    def __init__(self, registry):
        self.repository = f"team/box-{next(_numbers)}"
        self.name = f"{registry.host}/{self.repository}"
        self._api = f"http://{registry.host}/v2/{self.repository}"

    def push(self, label, tag="latest"):
        """Publish an image for two platforms, and return its pinned name."""
        members = []
        for platform in ({"architecture": name, "os": "linux"} for name in ("amd64", "arm64")):
            blob, described = self._describe("application/vnd.oci.image.config.v1+json", platform | {"author": label})
            upload = self._send("POST", f"{self._api}/blobs/uploads/")["Location"]
            self._send("PUT", f"{self._api}/blobs/{upload.partition('/blobs/')[2]}&digest={described['digest']}", blob)
            members.append(self._put(MANIFEST, {"config": described, "layers": []}) | {"platform": platform})
        return f"{self.name}:{tag}@{self._put(INDEX, {'manifests': members}, tag)['digest']}"

    def _put(self, kind, fields, tag=""):
        data, described = self._describe(kind, {"schemaVersion": 2, "mediaType": kind, **fields})
        self._send("PUT", f"{self._api}/manifests/{tag or described['digest']}", data, kind)
        return described

    def _describe(self, kind, document):
        data = json.dumps(document).encode()
        return data, {"mediaType": kind, "digest": f"sha256:{hashlib.sha256(data).hexdigest()}", "size": len(data)}

    def _send(self, method, url, data=b"", kind="application/octet-stream"):
        request = urllib.request.Request(url, data, {"Content-Type": kind}, method=method)
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as reply:
            return reply.headers


@pytest.fixture
def box(registry):
    return Box(registry)


def local(image):
    return {
        FIX: f'agent: a.md\nrole: fix\npolicy: p.yaml\nimage: "{image}" # ours\n',
        "a.md": "A.\n",
        "p.yaml": "a: 1\n",
    }


def upstream(kit, image, more=""):
    return kit.commit(FILES | {FIX: f"{FILES[FIX]}image: {image}\n{more}"})


def test_an_own_image_gets_the_digest_of_its_index_in_place(project, box):
    pinned = box.push("one")
    project.write(local(box.name))
    assert "floating-image" in codes(project.run("lint", "--json"), "warning")

    assert project.run("pin", "--json").json["images"][0]["image"] == pinned

    assert project.read(FIX) == local(pinned)[FIX]
    assert "floating-image" not in codes(project.run("lint", "--json"))
    assert project.run("pin", "--offline", "--json").json["written"] == []


def test_init_pins_a_built_in_agent_s_image(project, forge, box):
    pinned = box.push("one")
    publish_release(forge, "v0.32.0", image=f"{box.name}:latest")
    project.write({"config.yaml": "roles: [review]\n", **reusable("v0.32.0")})
    assert project.run("init", "--json").json["images"] == [pinned]
    project.run("verify", "--strict")
    assert project.run("init", "--offline", "--json").json["written"] == []


def test_a_digest_follows_its_tag(project, box):
    first = box.push("one", "stable")
    project.write(local(first))
    assert project.run("outdated").stdout == "Up to date: 1 pin.\n"
    second = box.push("two", "stable")

    assert re.search(rf"{box.name} +stable=\w+ +stable=\w+ +new image", project.run("outdated", expect=1).stdout)
    for args in (["outdated", "--no-images"], ["update", "--no-images"], ["update", "--dry-run"], ["pin"]):
        project.run(*args)
    assert project.read(FIX) == local(first)[FIX]
    project.run("update")
    assert project.read(FIX) == local(second)[FIX]


@pytest.mark.parametrize("move", [["update"], ["agent", "update", "fix"]], ids=" ".join)
def test_an_inherited_pin_follows_the_base_to_another_image(project, kit, box, move):
    first, second, fixed = box.push("one"), box.push("two", "2"), f"images.test/other@sha256:{'ab' * 32}"
    commit = upstream(kit, box.name)
    project.write({FIX: f"base: {commit.pin(FIX)}\n"})
    project.run("lock")
    assert "floating-image" in codes(project.run("verify", "--strict", "--json", expect=1), "error")

    project.run("pin")
    assert project.read(FIX) == f'base: {commit.pin(FIX)}\nimage: "{first}"{FOLLOWS}'
    for named, pinned in ((f"{box.name}:2", second), (fixed, fixed), (box.name, first)):
        commit = upstream(kit, named)
        project.run(*move)
        assert project.read(FIX) == f'base: {commit.pin(FIX)}\nimage: "{pinned}"{FOLLOWS}'
        project.run("lock", "--check")


def test_an_image_of_the_users_choice_does_not_follow_the_base(project, kit, box):
    own = box.push("one")
    project.write({FIX: f"base: {upstream(kit, 'images.test/a:1').pin(FIX)}\nimage: {own}\n"})
    upstream(kit, "images.test/b:1")

    project.run("update")

    assert project.read(FIX).endswith(f"\nimage: {own}\n")


def test_an_agent_registered_by_url_gets_a_harness_that_keeps_what_is_not_inherited(project, kit, box):
    pinned = box.push("one")
    commit = upstream(kit, box.name, "trigger: event.a == 1\nallow_runtime_fetch: true\n")
    register(project, commit.pin(FIX), ref="main", model="opus")
    project.run("lock")

    project.run("pin")

    assert yaml.safe_load(project.read("config.yaml"))["agents"] == [{"source": "pinned/fix.yaml", "model": "opus"}]
    assert f"{commit.pin(FIX)}  # ref: main\n" in project.read("pinned/fix.yaml")
    kept = {"image": pinned, "allowed_remote_resources": yaml.safe_load(FILES[FIX])["allowed_remote_resources"]}
    own = {"base": commit.pin(FIX), "trigger": "event.a == 1", "allow_runtime_fetch": True}
    assert yaml.safe_load(project.read("pinned/fix.yaml")) == kept | own

    commit = upstream(kit, box.name, "trigger: event.a == 2\n")
    project.run("update")
    assert yaml.safe_load(project.read("pinned/fix.yaml")) == kept | {
        "base": commit.pin(FIX),
        "trigger": "event.a == 2",
    }
    project.run("lock", "--check")


def test_agents_that_share_a_local_base_share_one_pin(project, kit, box):
    pinned = box.push("one")
    base = f"\ufeffbase: {upstream(kit, box.name).pin(FIX)}\r\n"
    project.write(
        {"harness/shared.yaml": base, "harness/a.yaml": "base: shared.yaml\n", "harness/b.yaml": "base: shared.yaml\n"}
    )

    assert project.run("pin", "--json").json["written"] == [".fullsend/harness/shared.yaml"]
    assert project.read("harness/shared.yaml") == f'{base}image: "{pinned}"{FOLLOWS}'.replace("image\n", "image\r\n")


@pytest.mark.parametrize("file", ["config.yaml", "config.base.yaml"])
def test_an_image_in_an_entry_is_pinned_in_the_top_config(project, box, file):
    pinned = box.push("one")
    project.write(local("images.test/unused:1"))
    project.write({file: f"{config()}agents:\n  - source: {FIX}\n    harness:\n      image: {box.name}\n"})

    assert project.run("pin", "--json").json["written"] == [".fullsend/config.yaml"]
    assert project.run("images", "--json").json["images"][0]["written"] == pinned


def test_a_registry_that_wants_a_token_is_given_one(forge, project, registry, box):
    hosted, pinned = Hosted(forge, registry), box.push("one")
    project.write(local(f"{Hosted.HOST}/{box.repository}"))
    assert codes(project.run("pin", "--json", expect=1), "error") == ["registry-login"]

    hosted.is_public = True
    project.run("pin")

    assert project.read(FIX) == local(pinned.replace(registry.host, Hosted.HOST))[FIX]


@pytest.mark.parametrize(
    ("image", "args", "env", "code"),
    [
        ("{}:absent", [], {}, "not-found"),
        ("{}", ["--offline"], {}, "offline"),
        ("{}", [], {"SENDLOCK_PRIVATE_HOSTS": None, "NO_PROXY": "127.0.0.1"}, "private-address"),
        ("base", [], {}, "invalid-image"),
        ("{}/UPPER:1", [], {}, "invalid-image"),
    ],
)
def test_an_image_that_cannot_be_pinned_stops_everything(project, kit, box, image, args, env, code):
    box.push("one")
    project.write(local(image.format(box.name)))
    before = project.snapshot()

    assert codes(project.run("pin", "--json", *args, env=env, expect=1), "error") == [code]
    project.run("pin", "--no-images", *args, env=env)
    assert project.snapshot() == before


def test_the_manuals_recipe_carries_every_platform_under_the_same_digest(project, registry, box):
    require("skopeo")
    pinned = box.push("one")
    project.write(local(pinned))
    project.write({"../../bin/sendlock": Executable(f'#!/bin/sh\nexec "{sys.executable}" -m sendlock "$@"\n')})
    settings = project.home / ".config/containers/registries.conf"
    settings.parent.mkdir(parents=True)
    settings.write_text(f'[[registry]]\nlocation = "{registry.host}"\ninsecure = true\n')
    (recipe,) = re.findall(r"(?s)```sh\n(.*?)```", (SOURCE_ROOT / "docs/how-to/images.md").read_text())
    env = project.environ({"MIRROR": f"{registry.host}/mirror", "NO_PROXY": "127.0.0.1"})
    env["PATH"] = f"{project.folder / 'bin'}:{env['PATH']}"

    subprocess.run(["bash", "-c", recipe], cwd=project.root, env=env, check=True)

    copy = f"docker://{registry.host}/mirror/{box.repository}@{pinned.partition('@')[2]}"
    index = subprocess.run(["skopeo", "inspect", "--raw", copy], env=env, check=True, capture_output=True).stdout
    assert pinned.endswith(hashlib.sha256(index).hexdigest())
    assert len(json.loads(index)["manifests"]) == 2
