"""Whatever goes wrong on the way, a run ends in the right lock or in none."""

import pytest

from resolver.sources.http import client as http
from tests.support import codes, config, faults
from tests.support.world import ALLOWED, PLAIN_HOST, from_scratch, locks_of, solo

FAULTS = {
    "429": faults.status(429, {"Retry-After": "0"}),
    "503": faults.status(503),
    "reset": faults.reset,
    "cut off": faults.cut_off,
}
REQUESTS = {
    "handshake": lambda request: request.kind == "advertise",
    "refs": lambda request: request.kind == "ls-refs",
    "trees": lambda request: request.kind == "fetch" and b"deepen" in request.body,
    "blobs": lambda request: request.kind == "fetch" and b"deepen" not in request.body,
    "plain file": lambda request: request.kind == "file",
}


@pytest.fixture
def varied(world, project, monkeypatch):
    """A project whose lock takes every kind of request."""
    monkeypatch.setattr(http, "BACKOFF_SECONDS", (0,) * len(http.BACKOFF_SECONDS))
    policy = world.forge.file(f"{PLAIN_HOST}policy.yaml", "version: 1 # plain\n")
    project.write(
        {
            "config.yaml": config(allow=ALLOWED),
            "harness/one.yaml": world.child(ref="main"),
            "harness/two.yaml": solo(policy=policy, allowed_remote_resources=ALLOWED),
        }
    )
    return project


@pytest.mark.parametrize("kind", REQUESTS)
def test_a_passing_fault_ends_in_the_right_lock(varied, forge, kind):
    expected = from_scratch(varied).snapshot()
    usual = sum(map(REQUESTS[kind], forge.requests))
    for name, fault in FAULTS.items():
        clone = varied.clone()
        forge.clear_traffic()
        forge.inject(fault, fault, when=REQUESTS[kind])

        assert clone.run("lock").stderr == "", name
        assert sum(map(REQUESTS[kind], forge.requests)) == usual + 2, name
        assert clone.snapshot() == expected, name


def test_fetch_and_check_outlast_faults_too(varied, forge):
    varied.run("lock")
    for command in (("lock", "--check"), ("fetch",)):
        clone = varied.clone()
        for matches in REQUESTS.values():
            forge.inject(*FAULTS.values(), when=matches)
        clone.run(*command)
        forge.heal()

    assert clone.snapshot() == varied.snapshot()


def test_a_lasting_fault_writes_no_lock_and_keeps_what_was_fetched(varied, forge):
    before = varied.snapshot()
    forge.inject(FAULTS["503"], when="file", forever=True)

    assert set(codes(varied.run("lock", "--json", expect=1), "error")) == {"network"}
    assert varied.snapshot() == before

    forge.heal()
    forge.clear_traffic()
    varied.run("lock")
    assert "fetch" not in {request.kind for request in forge.requests}
    assert locks_of(varied) == locks_of(from_scratch(varied))
