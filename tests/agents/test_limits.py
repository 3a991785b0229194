"""Input built to exhaust us is refused, naming the limit, by a process with 512 MB and 10 s of processor time."""

import gzip
import subprocess
import sys

import pytest

from tests.support import Result, config, faults

from . import packs
from .helpers import WRONG_PIN, add_agent, publish_base

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the caps are Linux's")

CAPPED = """
import resource, runpy
resource.setrlimit(resource.RLIMIT_DATA, (512 << 20,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (10,) * 2)
runpy.run_module("resolver", run_name="__main__")
"""
MEBIBYTE = bytes(1 << 20)


def capped_lock(project, expect):
    command = [sys.executable, "-c", CAPPED, "lock", "--json"]
    done = subprocess.run(command, cwd=project.root, env=project.environ(), capture_output=True, text=True, timeout=120)
    return Result(done.returncode, done.stdout, done.stderr).checked(expect).json["problems"]


def assert_refused(project, limits):
    messages = {problem["chain"][0].removeprefix("agent "): problem["message"] for problem in capped_lock(project, 1)}
    assert {name: limit for name, limit in limits.items() if limit in messages[name]} == limits, messages


def test_yaml(project):
    cases = {
        "aliases": "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(12)),
        "merges": "a0: &a0 {x: y}\n" + "".join(f"a{n + 1}: &a{n + 1} {{<<: [{f'*a{n},' * 9}]}}\n" for n in range(12)),
        "long-alias": f"a: &a {'x' * 1_000_000}\nskills: [{'*a,' * 90_000}]",
        "flow": "a: " + "[" * 1_000_000,
        "block": "- " * 1_000_000,
        "wide": f"skills: [{'a,' * 2_000_000}]",
        "large": "#" * (5 << 20),
    }
    project.write({f"harness/{name}.yaml": text for name, text in cases.items()})
    assert_refused(
        project,
        dict.fromkeys(("aliases", "merges", "long-alias"), "aliases expand past the limit of 100,000 values")
        | {"flow": "64 levels", "block": "64 levels", "wide": "200,000 values", "large": "4 MiB"},
    )


def test_downloads(forge, project):
    site = "https://files.example.test/"
    project.write({"config.yaml": config(allow=[site])})
    bomb = faults.status(200, {"Content-Encoding": "gzip"}, gzip.compress(MEBIBYTE * 11, 1))
    for name, fault in {"endless": faults.endless, "gzip": bomb}.items():
        add_agent(project, name, policy=forge.file(site + name, "p"), allowed_remote_resources=None)
        forge.inject(fault, when=name)
    assert_refused(project, {"endless": "10 MiB", "gzip": "10 MiB"})


def test_git_replies(forge, project):
    base = bytes(1 << 16)

    def expanding(*mebibytes):
        deltas = [packs.delta_entry(base, size << 20, b"\x80" * (size << 4)) for size in mebibytes]
        return faults.body(packs.reply(packs.pack(packs.entry(packs.BLOB, base), *deltas)))

    cases = {
        "endless": (faults.endless, "the response exceeds the limit of 128 MiB"),
        "delta": (expanding(4000), "an object in the pack exceeds the limit of 50 MiB"),
        "deltas": (expanding(*range(44, 50)), "the expanded pack exceeds the limit of 128 MiB"),
        "count": (faults.body(packs.reply(packs.pack(count=1 << 30))), "500,000 objects"),
        "packets": (faults.body(b"0004" * 1_000_000), "500,000 packets"),
    }
    for name, (fault, _) in cases.items():
        add_agent(project, name, base=publish_base(forge, repo=f"acme/{name}").pin("harness/base.yaml"))
        forge.inject(fault, when=lambda request, name=name: request.kind == "fetch" and f"/{name}.git/" in request.url)
    assert_refused(project, {name: limit for name, (_, limit) in cases.items()})


def test_folders(forge, project):
    cases = {
        "bytes": ({str(n): MEBIBYTE for n in range(51)}, "50 MiB"),
        "ident": ({".gitattributes": "* ident", "f": "$Id$" * 2_000_000}, "50 MiB"),
        "rules": ({".gitattributes": "* eol=crlf\n" * 30_000}, "256 KiB"),
    }
    for name, (files, _) in cases.items():
        commit = forge.repo(f"acme/{name}").commit({f"s/{path}": content for path, content in files.items()})
        add_agent(project, name, skills=[commit.tree("s") + WRONG_PIN])
    assert_refused(project, {name: limit for name, (_, limit) in cases.items()})


def test_patterns_and_frontmatter_that_would_make_a_regular_expression_backtrack(forge, project):
    files = {".gitattributes": "*a" * 30 + "*b eol=crlf\n" + "**/a/" * 30 + "b ident", "a/" * 60 + "a" * 200: "\n"}
    files["SKILL.md"] = "---\nname: [" + "\n" * 300_000 + "---\n"
    commit = forge.repo("acme/kit").commit({f"s/{path}": text for path, text in files.items()})
    add_agent(project, skills=[commit.pin("s")])
    assert [problem["code"] for problem in capped_lock(project, 0)] == ["invalid-frontmatter"]
