"""`verify` finds every change to what is locked, and only to that."""

import json
import re
import shutil
import socket

import pytest

from tests.support import Symlink, codes, config, harness
from tests.support.world import ALLOWED, ENTRIES, URL_INDEX, append, edit, file_times, skills_only

BUILT_IN = ["triage", "code", "review", "fix", "retro", "prioritize"]


def findings(project):
    return [
        line for problem in project.run("verify", "--json", expect=1).json["problems"] for line in problem["details"]
    ]


def test_it_opens_no_socket_needs_no_store_and_repairs_nothing(locked, world, monkeypatch):
    shutil.rmtree(locked.store)
    world.forge.close()
    monkeypatch.setattr(socket.socket, "__init__", lambda *_, **__: pytest.fail("a socket was opened"))
    tree = f"{ENTRIES}/{world.library.digest('skills/review')}/tree"
    assert {path.name for path in (locked.dir / tree).iterdir()} == {".settings", "metadata.json", "SKILL.md"}
    assert locked.run("verify").stdout.endswith("Verified: 10 resources.\n")

    edit(locked, f"{tree}/SKILL.md", "job", "jab")
    before = file_times(locked.folder)

    assert findings(locked) == [f"edited     .fullsend/{tree}/SKILL.md"]
    assert file_times(locked.folder) == before


def test_a_fresh_clone_gets_one_finding(locked):
    (problem,) = locked.clone().run("verify", "--json", expect=1).json["problems"]

    assert (problem["code"], problem["file"]) == ("cache-drift", ".fullsend/.fullsend-cache")
    assert problem["hint"] == "run `sendlock fetch`"


def flip_a_bit(path):
    data = path.read_bytes()
    middle = len(data) // 2
    path.write_bytes(data[:middle] + bytes([data[middle] ^ 1]) + data[middle + 1 :])
    return "edited", path


def delete(path):
    path.unlink()
    return "missing", path


def add_a_neighbour(path):
    path.with_name("extra").write_text("")
    return "unexpected", path.with_name("extra")


def link_to_a_true_copy(path):
    copy = next(parent for parent in path.parents if parent.name == "checkout").with_name("copy")
    path.replace(copy)
    path.symlink_to(copy)
    return "edited", path


def turn_into_a_folder(path):
    path.unlink()
    path.mkdir()
    return "missing", path


@pytest.mark.parametrize("change", [flip_a_bit, delete, add_a_neighbour, link_to_a_true_copy, turn_into_a_folder])
def test_every_single_file_change_is_named_by_verify_and_healed_by_fetch(locked, change):
    before = locked.snapshot()
    files = [locked.root / name for name in before if ENTRIES in name]
    assert len(files) == 23
    for path in files:
        how, culprit = change(path)

        assert findings(locked) == [f"{how:<11}{culprit.relative_to(locked.root).as_posix()}"]
        assert locked.run("fetch", "--json").json["cached"] == 1
        assert locked.snapshot() == before


def test_every_wrong_or_missing_key_is_named_and_healed(locked):
    text = locked.read(URL_INDEX)
    index = json.loads(text)
    assert index
    for key in index:
        other = next(digest for digest in index.values() if digest != index[key])
        for how, changed in (("wrong", {**index, key: other}), ("missing", {k: index[k] for k in index if k != key})):
            locked.write({URL_INDEX: json.dumps(changed)})

            assert findings(locked) == [f"{how:<11}{key}"]
            locked.run("fetch")
            assert locked.read(URL_INDEX) == text


@pytest.mark.parametrize("template", ["", "[]", "\ufeff%s", "%s,"])
def test_an_index_that_fullsend_could_not_read_has_no_keys(locked, template):
    text = locked.read(URL_INDEX)
    locked.write({URL_INDEX: template.replace("%s", text)})

    assert findings(locked) == [f"missing    {key}" for key in json.loads(text)]
    locked.run("fetch")
    assert locked.read(URL_INDEX) == text


def test_a_wrong_key_is_named_even_while_the_base_that_leads_to_it_is_damaged(locked, world):
    base = f"{ENTRIES}/{world.kit.digest('harness/base.yaml')}/content"
    locked.write({base: "role: other\n"})
    edit(locked, URL_INDEX, world.kit.digest("agents/worker.md"), "a" * 64)

    assert findings(locked) == [f"edited     .fullsend/{base}", f"wrong      {world.kit.raw('agents/worker.md')}"]


def test_an_edit_that_the_metadata_agrees_with_is_still_named(locked, world):
    entry = f"{ENTRIES}/{world.library.digest('skills/notes')}"
    locked.write({f"{entry}/tree/SKILL.md": world.library.files["skills/style/SKILL.md"]})
    edit(locked, f"{entry}/metadata.json", *(world.library.digest(f"skills/{n}/SKILL.md") for n in ("notes", "style")))

    assert findings(locked) == [f"edited     .fullsend/{entry}/{name}" for name in ("metadata.json", "tree/SKILL.md")]


def test_what_fullsend_adds_in_use_is_no_finding(locked, world):
    scripts, agent = (f"{ENTRIES}/{world.kit.digest(path)}" for path in ("scripts", "agents/worker.md"))
    metadata = {"url": "", "fetch_time": "2026-11-01T09:00:00.5Z", "sha256": world.kit.digest("agents/worker.md")}
    locked.write(
        {
            f"{scripts}/scripts": Symlink("tree"),
            f"{agent}/content.md": Symlink("content"),
            f"{agent}/metadata.json": json.dumps(metadata),
            f"{ENTRIES}/{'b' * 64}/content": "of another agent",
            ".fullsend-cache/fetch-audit.jsonl": "{}\n",
            URL_INDEX: json.dumps({**json.loads(locked.read(URL_INDEX)), "https://github.com/other": "b" * 64}),
        }
    )
    (locked.dir / scripts / "tree/prepare.sh").chmod(0o755)
    before = locked.snapshot()

    for command in ("verify", "fetch", "lock"):
        assert locked.run(command).stderr == ""
    assert locked.snapshot() == before


def test_a_named_link_that_leads_elsewhere_is_a_finding(locked, world):
    link = f"{ENTRIES}/{world.kit.digest('scripts')}/scripts"
    locked.write({link: Symlink(str(locked.home))})

    assert findings(locked) == [f"unexpected .fullsend/{link}"]


@pytest.mark.parametrize("what", ["digest", "url", "listed file"])
def test_a_lock_yaml_that_contradicts_the_lock(locked, world, what):
    kit = world.kit
    old, new = {
        "digest": (kit.digest("agents/worker.md"), kit.digest("policies/tight.yaml")),
        "url": (kit.raw("agents/worker.md"), kit.raw("agents/other.md")),
        "listed file": (kit.digest("scripts/prepare.sh"), "a" * 64),
    }[what]
    before = locked.snapshot()
    edit(locked, "lock.yaml", old, new)

    for command in (("verify",), ("fetch",), ("lock", "--check")):
        assert set(codes(locked.run(*command, "--json", expect=1), "error")) == {"lock-mismatch"}
    locked.run("lock")
    assert locked.snapshot() == before


@pytest.mark.parametrize("name", ["review", "style"])
def test_a_skill_dropped_from_lock_yaml_fails_since_fullsend_would_run_without_it(locked, name):
    url = re.search(rf"url: (.*/skills/{name})\n", locked.read("lock.yaml"))[1]
    pattern = rf" {{12}}- field: .*\n {{14}}url: {url}\n( {{14}}.*\n)+"
    locked.write({"lock.yaml": re.sub(pattern, "", locked.read("lock.yaml"))})

    for command in (("verify",), ("fetch",), ("lock", "--check")):
        assert f"alpha lacks {url}" in locked.run(*command, expect=1).stderr


def test_the_timestamps_that_fullsend_writes_are_no_finding_and_cause_no_rewrite(locked):
    edit(locked, "lock.yaml", "version: 1\n", "version: 1\ngenerated_at: 0001-01-01T00:00:00Z\n")
    edit(
        locked,
        "lock.yaml",
        "        dependencies:\n",
        "        resolved_at: 2026-11-01T09:00:00.5Z\n        dependencies:\n",
    )
    append(locked, "lock.yaml", "              fetched_at: 2026-11-01T08:59:59Z\n")
    before = locked.snapshot()

    for command in (("verify",), ("lock", "--check"), ("lock",)):
        assert locked.run(*command).stderr == ""
    assert locked.snapshot() == before


def test_an_edited_local_base_fails(locked, world):
    locked.write({"bases/team.yaml": world.child("notes")})

    assert set(codes(locked.run("verify", "--json", expect=1), "error")) == {"stale-lock"}


def test_it_lists_what_is_not_covered_and_strict_fails_on_it(locked):
    locked.write({"harness/boxed.yaml": harness(agent="agents/solo.md", role="triage", image="images.test/box:1")})

    assert locked.run("verify", "--json").json["not_covered"] == {
        "built_in_agents": BUILT_IN,
        "images": ["images.test/box:1"],
    }
    strict = locked.run("verify", "--strict", "--json", expect=1)
    assert set(codes(strict, "error")) == {"built-in-agent", "floating-image"}

    disabled = "".join(f"- {{name: {name}, enabled: false}}\n" for name in BUILT_IN)
    locked.write({"config.yaml": f"{config(allow=ALLOWED)}agents:\n{disabled}"})
    assert codes(locked.run("verify", "--strict", "--json", expect=1), "error") == ["floating-image"]
    assert locked.run("verify").stdout.startswith("Not covered: the container image images.test/box:1\n")


def test_a_manifest_of_skills_is_checked_against_its_lock(world, project):
    skills_only(project, "acme/library/skills/review@main").run("lock")
    clone = project.clone()
    assert codes(clone.run("verify", "--json"), "error") == []

    edit(clone, "../sendlock.yaml", "review", "notes")
    assert "stale-lock" in codes(clone.run("verify", "--json", expect=1), "error")
    assert not clone.store.exists()
