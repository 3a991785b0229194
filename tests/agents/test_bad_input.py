"""A mistake is refused with its file, line, field and a hint, and no lock changes."""

import os

import pytest

from tests.support import Submodule, Symlink, config, skill

from .helpers import WRONG_PIN, add_agent, error_of, errors_of, place, resources, unpinned, warnings_of

FILE = ".fullsend/harness/a.yaml"
RAW = "https://raw.githubusercontent.com/acme/kit/v1"
TREE = "https://github.com/acme/kit/tree/v1"


@pytest.mark.parametrize(
    ("line", "code", "field"),
    [
        ("policy: a: b", "invalid-yaml", ""),
        ("role: again", "duplicate-key", "role"),
        ("skills: skills/a", "wrong-type", "skills"),
        ("timeout_minutes: soon", "wrong-type", "timeout_minutes"),
        ("schema_version: 2", "invalid-harness", "schema_version"),
        ("schema_version: 1.0", "invalid-harness", "schema_version"),
        ("forge: {gitea: {}}", "invalid-harness", "forge.gitea"),
        ("overlays: [{policy: p.yaml}]", "invalid-harness", "overlays[0].when"),
        ("forge: {github: {}}\noverlays: [{when: 'true'}]", "invalid-harness", "forge"),
        ("validation_loop: {schema: s.json}", "invalid-harness", "validation_loop"),
        ("plugins: [{path: p, extra: 1}]", "invalid-harness", "plugins[0]"),
        ("host_files: [{dest: /tmp/a}]", "invalid-harness", "host_files[0].src"),
        ("skills: [{skills/a: }]", "invalid-skill-entry", "skills[0]"),
        ("skills: [{a: {}, b: {}}]", "invalid-skill-entry", "skills[0]"),
        ("skills: [{a: {x: ''}}]", "invalid-override", "skills[0].overrides[x]"),
        ("skills: [{a: {../x: y}}]", "invalid-override", "skills[0].overrides[../x]"),
        ("skills: [{a: {/x: y}}]", "invalid-override", "skills[0].overrides[/x]"),
        ("skills: [{a: {./x: y}}]", "invalid-override", "skills[0].overrides[./x]"),
        ("skills: [{a: {x: b/../y}}]", "invalid-override", "skills[0].overrides[x]"),
        ("policy: ../p.yaml", "outside-directory", "policy"),
        ('policy: "a\\0b"', "invalid-harness", "policy"),
        ("base: gone.yaml", "not-found", "base"),
        (f"base: {RAW}/harness/b.yaml", "missing-pin", "base"),
        (f"policy: {RAW}/p.yaml#sha256={'a' * 40}", "missing-pin", "policy"),
        (f"policy: {RAW}/p.yaml#SHA256={'a' * 64}", "missing-pin", "policy"),
        (f"overlays: [{{when: 'false', policy: '{RAW}/p.yaml'}}]", "missing-pin", "overlays[0].policy"),
        (f"base: http://example.test/b.yaml{WRONG_PIN}", "invalid-url", "base"),
        (f"policy: HTTPS://example.test/p.yaml{WRONG_PIN}", "invalid-url", "policy"),
        (f"policy: {RAW}/%zz{WRONG_PIN}", "invalid-url", "policy"),
        (f"skills: ['{RAW}/skills/a{WRONG_PIN}']", "invalid-url", "skills[0]"),
        (f"skills: ['{TREE}{WRONG_PIN}']", "invalid-url", "skills[0]"),
        (f"skills: ['https://example.test/a{WRONG_PIN}']", "invalid-url", "skills[0]"),
        (f"pre_script: {RAW}/pre.sh{WRONG_PIN}", "local-only", "pre_script"),
        (f"policy: https://example.test/p.yaml{WRONG_PIN}", "not-allowed", "policy"),
        (f"base: {RAW}/../../../other/b.yaml{WRONG_PIN}", "not-allowed", "base"),
    ],
)
def test_a_mistake_in_a_harness_is_found_without_a_request(forge, project, line, code, field):
    project.write({"harness/a.yaml": f"agent: a.md\nrole: triage\n{line}\n"})
    assert place(error_of(project)) == (code, FILE, 3, field)
    assert forge.connections == 0


def test_one_run_reports_every_independent_problem(project):
    project.write({"harness/a.yaml": f"policy: {RAW}/p.yaml\n", "harness/b.yaml": "skills: 1\nmodel: []\n"})
    assert sorted((problem["file"][-6:], problem["field"]) for problem in errors_of(project)) == [
        *(("a.yaml", "agent"), ("a.yaml", "policy"), ("a.yaml", "role")),
        *(("b.yaml", "model"), ("b.yaml", "skills")),
    ]


def test_a_wrong_pin_prints_the_right_one_and_changes_no_lock(forge, project):
    kit = forge.repo("acme/kit").commit({"p.yaml": "p", "q.yaml": "q"})
    add_agent(project, "other", policy=kit.pin("p.yaml"))
    project.run("lock")
    before = project.snapshot()
    add_agent(project, policy=kit.raw("q.yaml") + WRONG_PIN)

    assert project.run("lock", expect=1).stderr == (
        f"error: {FILE}:3: policy: integrity check failed for {kit.raw('q.yaml')}: "
        f"expected {'0' * 64}, got {kit.digest('q.yaml')}\n"
        "  via agent a -> harness/a.yaml\n"
        f"  hint: if you trust this content, write #sha256={kit.digest('q.yaml')}, or run `sendlock pin --rehash`\n"
    )
    project.write({"harness/a.yaml": None})
    assert project.snapshot() == before


def test_a_new_url_with_the_pin_of_cached_bytes_is_still_checked(forge, project):
    kit = forge.repo("acme/kit").commit({"p.yaml": "p", "q.yaml": "q"})
    add_agent(project, policy=kit.pin("p.yaml"))
    project.run("lock")
    add_agent(project, policy=kit.pin("p.yaml").replace("p.yaml", "q.yaml"))
    assert error_of(project)["code"] == "integrity"


def test_the_allow_list_comes_before_the_lock_and_the_cache(forge, project):
    add_agent(project, policy=forge.repo("acme/kit").commit({"p": "p"}).pin("p"), allowed_remote_resources=None)
    project.run("lock")
    project.write({"config.yaml": config(allow=[])})
    assert place(error_of(project)) == ("not-allowed", FILE, 3, "policy")


@pytest.mark.parametrize(
    ("entry", "code"), [("https://github.com/other/", "not-allowed"), ("https://github.com/acme", "invalid-allow-list")]
)
def test_a_harness_cannot_widen_the_allow_list(forge, project, entry, code):
    add_agent(project, policy=forge.repo("acme/kit").commit({"p": "p"}).pin("p"), allowed_remote_resources=[entry])
    assert place(error_of(project)) == (code, FILE, 5, "allowed_remote_resources[0]")


def test_a_password_in_a_url_is_not_repeated(project):
    add_agent(project, policy=f"https://me:hunter2@github.com/acme/p.yaml{WRONG_PIN}")
    assert "hunter2" not in project.run("lock", expect=1).stderr


@pytest.mark.parametrize(
    ("files", "code", "named"),
    [
        ({"s/notes.md": Symlink("../secret")}, "symlink", "s/notes.md"),
        ({"s": Symlink("real"), "real/SKILL.md": "x"}, "symlink", "s is"),
        ({"s/Notes.md": "1", "s/notes.md": "2"}, "name-collision", "'Notes.md' and 'notes.md'"),
        ({"s/Refs/a": "1", "s/refs/b": "2"}, "name-collision", "'Refs/' and 'refs/'"),
        ({"s/a\\b": "1"}, "unsafe-path", "a\\\\b"),
        ({"s/a\nb": "1"}, "unsafe-path", "a\\nb"),
        ({"s/module": Submodule()}, "not-found", "holds no files"),
        ({"s": "a file"}, "not-found", "is not a folder"),
        ({f"s/{n}": "" for n in range(1001)}, "limit-exceeded", "1,000 files"),
        ({"s/" + "d/" * 66 + "f": ""}, "limit-exceeded", "64 nested folders"),
    ],
)
def test_an_unusable_folder_is_refused_by_name(forge, project, files, code, named):
    add_agent(project, skills=[forge.repo("acme/kit").commit(files).tree("s") + WRONG_PIN])
    problem = error_of(project)
    assert place(problem) == (code, FILE, 4, "skills[0]")
    assert named in problem["message"]
    assert not (project.dir / ".fullsend-cache/resources").exists()


def test_a_submodule_in_a_skill_is_left_out(forge, project):
    pin = forge.repo("acme/kit").commit({"s/SKILL.md": skill("s"), "s/module": Submodule()}).pin("s")
    add_agent(project, skills=[pin])
    project.run("lock")
    assert resources(project)[unpinned(pin)]["sha256"] == pin[-64:]


@pytest.mark.parametrize(
    ("text", "as_provider", "code", "field"),
    [("name: x\n", True, "invalid-provider", "type"), ("id: a/b\n", False, "invalid-profile", "id")],
)
def test_a_pinned_definition_must_be_usable(forge, project, text, as_provider, code, field):
    pin = forge.repo("acme/kit").commit({"d.yaml": text}).pin("d.yaml")
    add_agent(project, policy=pin, **{"providers": [pin]} if as_provider else {"openshell": {"profiles": [pin]}})
    assert place(error_of(project)) == (code, unpinned(pin), 1, field)


def test_a_rule_that_does_not_affect_fetching_only_warns(project):
    add_agent(project, effort="extreme", host_files=[{"src": "env", "dest": "/sandbox/workspace/.env"}])
    assert sorted((p["severity"], p["field"]) for p in warnings_of(project)) == [
        ("warning", "effort"),
        ("warning", "host_files[0].dest"),
    ]


def test_a_locked_harness_that_grows_past_the_limit_is_refused(forge, project):
    add_agent(project, policy=forge.repo("acme/kit").commit({"p": "p"}).pin("p"))
    project.run("lock")
    project.write({"harness/a.yaml": project.read("harness/a.yaml") + "#" * (4 << 20)})
    assert "the limit of 4 MiB" in error_of(project)["message"]


def test_a_folder_in_place_of_a_harness_is_named(project):
    project.write({"harness/a.yaml/file": ""})
    assert place(error_of(project)) == ("unreadable-file", FILE, 0, "")


@pytest.mark.skipif(not hasattr(os, "uname") or os.uname().sysname != "Linux", reason="other disks refuse the name")
def test_a_harness_whose_name_is_not_utf8_is_named(forge, project):
    add_agent(project, os.fsdecode(b"caf\xe9"), policy=forge.repo("acme/kit").commit({"p": "p"}).pin("p"))
    assert error_of(project)["code"] == "invalid-harness"
