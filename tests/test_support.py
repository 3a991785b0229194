"""The forge is checked with real clients, so that other tests can trust it."""

import ssl
import subprocess
import time

import httpx
import pytest

from tests.support import Executable, Link, Symlink, faults

FILE_URL = "https://files.example.test/notes.md"


@pytest.fixture
def client(forge):
    trust = ssl.create_default_context(cafile=forge.env["SSL_CERT_FILE"])
    with httpx.Client(proxy=forge.env["HTTPS_PROXY"], verify=trust, trust_env=False) as client:
        yield client


def git(project, *args):
    return subprocess.run(["git", *args], cwd=project.root, env=project.environ(), capture_output=True, text=True)


@pytest.mark.parametrize("protocol2", [True, False])
@pytest.mark.parametrize("host", ["github.com", "git.example.test"])
def test_git_clones_a_repository(forge, project, host, protocol2):
    repo = forge.repo("acme/kit", host, protocol2=protocol2)
    repo.commit({"old": "x", 'a "é".sh': Executable("run"), "link": Symlink("old")})
    head = repo.commit({"old": None})
    repo.tag("v1", annotated=True)

    assert git(project, "clone", "--filter=blob:none", "--branch=v1", repo.url).returncode == 0
    assert git(project, "-C", "kit", "rev-parse", "HEAD").stdout.strip() == head.id
    assert head.files == {'a "é".sh': b"run", "link": b"old"}


@pytest.mark.parametrize("any_sha", [True, False])
def test_old_commits_can_be_withheld(forge, project, any_sha):
    repo = forge.repo("acme/kit", any_sha=any_sha)
    old = repo.commit({"a": "1"})
    repo.commit({"a": "2"})
    git(project, "init")
    assert (git(project, "fetch", repo.url, old.id).returncode == 0) == any_sha


def test_tree_digest_is_fullsends(forge):
    files = {"s/SKILL.md": "# Demo\n", "s/notes": "one\n", "s/notes.md": "two\n", "s/ref/a.txt": "", "s2": "other"}
    digest = forge.repo("acme/kit").commit(files).digest("s")
    assert digest == "03c4d90eb36eecf7afef08e73318584c978d1b7f62a9d05570b364293914b026"


@pytest.mark.parametrize("host", ["github.com", "gitlab.com"])
def test_private_raw_files_follow_their_branch(forge, client, host):
    repo = forge.repo("acme/kit", host, token="secret")
    url = repo.commit({"a b.md": "one"}).raw("a b.md", ref="main")
    assert client.get(url).status_code == 404
    assert client.get(url, auth=("user", "secret")).text == "one"
    repo.commit({"a b.md": "two"})
    assert client.get(url, headers={"Authorization": "Bearer secret"}).text == "two"


@pytest.mark.parametrize("link", [None, Link(rtt_ms=2)])
def test_faults_come_in_order_then_stop(forge, client, link):
    forge.use_link(link)
    forge.file(FILE_URL, "some notes")
    forge.inject(faults.status(429, {"Retry-After": "1"}), faults.reset, faults.cut_off, faults.endless, when="notes")

    assert client.get(FILE_URL).headers["Retry-After"] == "1"
    for _ in ("reset", "cut off"):
        with pytest.raises(httpx.TransportError):
            client.get(FILE_URL)
    with client.stream("GET", FILE_URL) as response:
        assert next(response.iter_bytes(1 << 20)).startswith(b"some notes000")
    assert client.get(FILE_URL).text == "some notes"
    assert len(forge.requests) == 5


def test_link_charges_for_round_trips_and_bytes(forge, client):
    forge.use_link(Link(rtt_ms=20, mbit=80))
    forge.file(FILE_URL, bytes(500_000))
    started = time.monotonic()
    client.get(FILE_URL)
    assert time.monotonic() - started >= 3 * 0.020 + 0.050
    assert forge.bytes_sent == 500_000


def test_forge_answers_without_a_proxy(forge):
    url = forge.repo("acme/kit", forge.direct_host).commit({"a": "one"}).raw("a")
    trust = ssl.create_default_context(cafile=forge.env["SSL_CERT_FILE"])
    assert httpx.get(url, verify=trust, trust_env=False).text == "one"
