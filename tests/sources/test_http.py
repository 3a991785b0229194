"""The guards on every request. All of them end at the test's own server."""

import gzip
from dataclasses import replace

import pytest

from resolver.sources.http.addresses import is_internal
from tests.agents.helpers import WRONG_PIN, add_agent, error_of, publish_base, resources, unpinned
from tests.support import config, faults

SITE = "https://files.example.test/team/"
NO_PROXY = {"HTTPS_PROXY": None, "HTTP_PROXY": None, "NO_PROXY": "*"}


def use(project, pin, allow=SITE):
    project.write({"config.yaml": config(allow=[allow])})
    add_agent(project, policy=pin, allowed_remote_resources=None)


@pytest.fixture
def policy(forge, project):
    pin = forge.file(f"{SITE}p.yaml", "version: 1\n")
    use(project, pin)
    return unpinned(pin)


def test_a_reset_and_a_rate_limit_are_waited_out(forge, project, policy, waits):
    forge.inject(faults.reset, faults.status(429, {"Retry-After": "1"}))
    project.run("lock")
    assert (len(forge.requests), waits) == (3, [0.1, 1])


@pytest.mark.parametrize("when", ["advertise", "ls-refs", "fetch"])
def test_each_step_of_git_is_retried(forge, project, waits, when):
    def halved(reply):
        return replace(reply, body=reply.body[: len(reply.body) // 2])

    add_agent(project, base=publish_base(forge).pin("harness/base.yaml", "main"))
    forge.inject(faults.cut_off, faults.status(503), halved, when=when)
    project.run("lock")
    assert len(waits) == 3


def test_retries_end(forge, project, policy):
    forge.inject(faults.status(502), forever=True)
    assert (error_of(project)["code"], len(forge.requests)) == ("network", 5)


def test_a_long_retry_after_is_reported_and_not_slept(forge, project, policy, waits):
    forge.inject(faults.status(429, {"Retry-After": "3600"}))
    assert "asks to wait 3600 s" in error_of(project)["message"]
    assert waits == []


@pytest.mark.parametrize(("fault", "code"), [(faults.body(b"other"), "integrity"), (faults.status(404), "not-found")])
def test_a_definite_answer_is_not_retried(forge, project, policy, fault, code):
    forge.inject(fault)
    assert (error_of(project)["code"], len(forge.requests)) == (code, 1)


def test_a_git_servers_refusal_is_shown_as_text_and_not_retried(forge, project, waits):
    add_agent(project, base=publish_base(forge).pin("harness/base.yaml"))
    forge.inject(faults.body(b"0014ERR \x1b[2J go away"), when="fetch", forever=True)
    assert "the server refuses: \\x1b[2J go away" in project.run("lock", expect=1).stderr
    assert waits == []


def test_a_redirect_within_the_allow_list_is_followed(forge, project, policy):
    forge.file(f"{SITE}moved.yaml", "version: 1\n")
    forge.inject(faults.redirect("moved.yaml"))
    project.run("lock")
    assert list(resources(project)) == [policy]


@pytest.mark.parametrize(
    "target",
    ["https://other.example.test/team/p?signature=hunter2", "/team/../p", SITE.replace("https", "http") + "p"],
)
def test_a_redirect_is_checked_like_a_first_request(forge, project, policy, target):
    forge.inject(faults.redirect(target))
    problem = error_of(project)
    assert (problem["code"], len(forge.requests)) == ("not-allowed", 1)
    assert "hunter2" not in str(problem)


def test_a_repository_cannot_move_out_of_the_allow_list(forge, project):
    add_agent(project, base=publish_base(forge).pin("harness/base.yaml"))
    forge.inject(faults.redirect("https://github.com/other/kit.git/info/refs?service=git-upload-pack"), forever=True)
    assert error_of(project)["code"] == "not-allowed"
    assert not any("/other/" in request.url for request in forge.requests)


def test_redirects_end(forge, project, policy):
    forge.inject(faults.redirect(policy), forever=True)
    assert "5 redirects" in error_of(project)["message"]


def test_a_compressed_reply_is_pinned_by_its_content(forge, project, policy):
    forge.inject(faults.status(200, {"Content-Encoding": "gzip"}, gzip.compress(b"version: 1\n")))
    project.run("lock")
    assert len(forge.requests) == 1


def test_a_private_address_needs_the_users_own_word(forge, project):
    site = f"https://{forge.direct_host}/"
    use(project, forge.file(f"{site}p.yaml", "p"), allow=site)

    problem = error_of(project, env=NO_PROXY)
    assert (problem["code"], forge.connections) == ("private-address", 0)
    assert problem["hint"].endswith("SENDLOCK_PRIVATE_HOSTS=localhost")

    project.run("lock", env={**NO_PROXY, "SENDLOCK_PRIVATE_HOSTS": "localhost"})
    assert len(forge.requests) == 1


def test_no_proxy_brings_the_address_check_back(forge, project):
    site = f"https://{forge.direct_host}/"
    use(project, f"{site}p.yaml{WRONG_PIN}", allow=site)
    assert error_of(project, env={"NO_PROXY": "localhost"})["code"] == "private-address"


def test_which_addresses_are_internal():
    internal = "127.0.0.1 0.0.0.0 10.1.2.3 100.64.0.1 169.254.0.1 224.0.0.1 :: ::1 fc00::1 fe80::1%lo ff02::1"
    wrapped = ["::ffff:10.0.0.1", "64:ff9b::a00:1", "2002:a00:1::"]
    assert [address for address in [*internal.split(), *wrapped, "1.2.3.4"] if not is_internal(address)] == ["1.2.3.4"]


def test_an_untrusted_certificate_is_not_retried(forge, project, policy, waits):
    assert error_of(project, env={"SSL_CERT_FILE": None})["code"] == "untrusted-certificate"
    assert (forge.requests, waits) == ([], [])
