"""Bundles outlive the sendlock that wrote them. Never rewrite version-1.tar: a change of format needs a new version."""

import json
import tarfile
from pathlib import Path

import pytest

from tests.support import config, harness

RELEASED = Path(__file__).with_name("version-1.tar")
TAG = "sendlock-e6aa7507ec39564ce23031e69b0a3cc59548d1de"


@pytest.fixture
def small(project, forge):
    files = {"writer.md": "Write.\n", "style/SKILL.md": "---\nname: style\ndescription: Be brief.\n---\n"}
    commit = forge.repo("acme/small").commit(files, message="Start")
    text = harness(agent=commit.pin("writer.md"), role="triage", skills=[commit.pin("style")])
    project.write({"config.yaml": config({"notes": "harness/notes.yaml"}), "harness/notes.yaml": text})
    return project


def test_version_1_is_read(small):
    small.run("lock", "--offline", "--cache-from", RELEASED)
    for command, codes in ((["lock", "--check"], ["origin-not-asked"]), (["fetch"], [])):
        result = small.clone().run(*command, "--offline", "--json", "--cache-from", RELEASED)
        assert [problem["code"] for problem in result.json["problems"]] == codes


def manifest_in(path):
    with tarfile.open(path) as archive:
        digest = json.load(archive.extractfile("index.json"))["manifests"][0]["digest"]
        return json.load(archive.extractfile(f"blobs/{digest.replace(':', '/')}"))


def test_version_2_is_written_with_the_tag_and_layers_of_version_1(small):
    small.run("lock")
    assert small.run("bundle", "kit.tar", "--json").json["tag"] == TAG
    manifest = manifest_in(small.root / "kit.tar")
    layers = manifest_in(RELEASED)["layers"]
    holds = {f"sendlock.holds.{n}": layer.pop("annotations")["sendlock.holds"] for n, layer in enumerate(layers)}
    assert (manifest["layers"], manifest["annotations"]) == (layers, {"sendlock.bundle": "2", **holds})
