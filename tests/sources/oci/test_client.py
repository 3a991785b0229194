"""Where the HTTP client does httpx's work itself: proxies, decompression and limits."""

import gzip
import random
import socketserver
import subprocess
import sys
import threading
import zlib
from contextlib import closing
from functools import partial

import pytest

from resolver.sources.http import client as buffers
from resolver.sources.http import client as http
from resolver.sources.http.client import Proxies
from resolver.sources.workers import in_parallel
from tests.support import Reply, codes, faults, file_hash, harness

URL = "https://example.com/policy.yaml"
TEXT = b"version: 1\n" * 2000


def hash_served_as(project, reply, expect=0):
    project.forge.route("example.com", lambda request: reply)
    return project.run("hash", "--json", URL, expect=expect)


@pytest.mark.parametrize(
    ("encoding", "body"),
    [
        ("GZIP", gzip.compress(TEXT)),
        ("x-gzip", gzip.compress(TEXT[:99]) + gzip.compress(TEXT[99:])),
        ("deflate", zlib.compress(TEXT)),
        ("deflate, gzip", gzip.compress(zlib.compress(TEXT))),
        ("identity", TEXT),
    ],
    ids=range(5),
)
def test_the_digest_is_of_the_decoded_body(project, encoding, body):
    assert file_hash(TEXT) in hash_served_as(project, Reply(200, body, {"Content-Encoding": encoding})).json["url"]


@pytest.mark.parametrize(
    ("reply", "code"),
    [
        (Reply(200, b"\x0b\x00\x80", {"Content-Encoding": "br"}), "network"),
        (Reply(200, gzip.compress(TEXT)[:-4], {"Content-Encoding": "gzip"}), "network"),
        (Reply(200, gzip.compress(bytes(1 << 20)) * 11, {"Content-Encoding": "gzip"}), "limit-exceeded"),
        (Reply(200, b"", {"Content-Length": str(1 << 40)}), "limit-exceeded"),
        (Reply(200, TEXT, {"Content-Encoding": "gzip," * 2000}), "limit-exceeded"),
    ],
)
def test_a_body_that_cannot_be_had_whole(project, reply, code):
    assert codes(hash_served_as(project, reply, expect=1)) == [code]


def test_interim_replies_count_against_the_time_limit(project, monkeypatch):
    monkeypatch.setattr(http, "MAX_RESPONSE_SECONDS", 0.1)
    hints = Reply(103, b"HTTP/1.1 103 Early Hints\r\n\r\n" * 1_000_000)
    assert codes(hash_served_as(project, hints, expect=1)) == ["limit-exceeded"]


@pytest.mark.parametrize(
    ("setting", "host", "is_direct"),
    [
        ("example.com", "git.example.com", True),
        ("example.com", "badexample.com", False),
        ("a.org, .Example.com", "git.example.com", True),
        ("*.example.com", "git.example.com", True),
        ("a.org,*", "example.com", True),
        ("https://example.com/", "example.com", True),
        ("http://example.com", "example.com", False),
        ("example.com:443", "example.com", True),
        ("example.com:8443", "example.com", False),
        ("192.0.2.0/24", "192.0.2.7", True),
        ("192.0.2.0/24", "198.51.100.7", False),
        ("2001:db8::1", "2001:db8::1", True),
        ("[2001:db8::1]:443", "2001:db8::1", True),
    ],
)
def test_no_proxy(project, setting, host, is_direct):
    with project.activated({"HTTPS_PROXY": "proxy.example.net:3128", "NO_PROXY": setting}):
        assert Proxies().for_host(host, 443) == (None if is_direct else "http://proxy.example.net:3128")


def test_a_proxy_that_wants_a_password_is_asked_once(project):
    asked = []

    class Refusing(socketserver.BaseRequestHandler):
        def handle(self):
            asked.append(self.request.recv(4096))
            self.request.sendall(b"HTTP/1.1 407 Proxy Authentication Required\r\nContent-Length: 0\r\n\r\n")

    with socketserver.TCPServer(("127.0.0.1", 0), Refusing) as proxy:
        threading.Thread(target=proxy.serve_forever, args=(0.01,), daemon=True).start()
        setting = {"HTTPS_PROXY": f"http://me:hunter2@127.0.0.1:{proxy.server_address[1]}"}
        errors = project.run("hash", URL, env=setting, expect=1).stderr
        proxy.shutdown()
    assert len(asked) == 1
    assert "the proxy answers 407" in errors
    assert "hunter2" not in errors


@pytest.mark.skipif(sys.platform != "linux", reason="the cap is Linux's")
def test_several_endless_replies_at_once_fit_in_512_mb(project, forge):
    names = [f"kit{number}" for number in range(6)]
    bases = {name: forge.repo(f"acme/{name}").commit({"base.yaml": "{}"}).pin("base.yaml") for name in names}
    project.write({f"harness/{name}.yaml": harness(base=base) for name, base in bases.items()})
    forge.inject(faults.endless, when="/git-upload-pack", forever=True)
    capped = "import resource, runpy; resource.setrlimit(resource.RLIMIT_DATA, (512 << 20,) * 2)"
    command = [sys.executable, "-c", f"{capped}; runpy.run_module('resolver', run_name='__main__')", "lock"]
    done = subprocess.run(command, cwd=project.root, env=project.environ(), capture_output=True, text=True, timeout=120)
    assert done.stderr.count("the response exceeds the limit of 128 MiB") == len(names), done.stderr


def test_bodies_that_wait_for_room_arrive_whole(project, forge, monkeypatch):
    monkeypatch.setattr(buffers, "SHARED_BYTES", 100_000)
    bodies = {f"https://example.com/{number}": random.Random(number).randbytes(400_000) for number in range(8)}
    for url, body in bodies.items():
        forge.file(url, body)
    with project.activated(), closing(http.Http()) as client:
        calls = [partial(client.request, "GET", url, lambda reply: reply.body, limit=1 << 20) for url in bodies]
        assert in_parallel(calls) == list(bodies.values())
