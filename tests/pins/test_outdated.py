from collections import Counter

import pytest

from tests.support import Executable, codes, config, faults, harness, skill

from .helpers import FILES, FIX, REVIEW, changed, inherit, pins, register, reword


def test_table(project, kit):
    kit.tag("v1.0.0", first := kit.commit(FILES))
    inherit(project, first)
    assert project.run("outdated").stdout == "Up to date: 2 pins.\n"
    reword(kit, "Better.", "v1.1.0")
    before = project.snapshot()
    assert project.run("outdated", expect=1).stdout.splitlines() == [
        "PIN                           CURRENT  LATEST  STATE           USED BY",
        "acme/kit harness/fix.yaml     v1.0.0   v1.1.0  1 file changed  fix",
        "acme/kit harness/review.yaml  v1.0.0   v1.1.0  same content    review",
        "Of 2 pins: 2 outdated. `sendlock update` moves those that are outdated.",
    ]
    assert project.snapshot() == before


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"README.md": "Unused.\n"}, {}),
        ({"agents/fix.md": "New.\n"}, {"agents/fix.md": "modified"}),
        ({"scripts/pre.sh": "true\n"}, {"scripts/pre.sh": "modified"}),
        ({"skills/lint/go.sh": Executable("true\n")}, {"skills/lint/go.sh": "added"}),
        (
            {FIX: harness(agent="agents/fix.md", role="fix", forge={"gitlab": {"skills": ["skills/tidy"]}})},
            {
                FIX: "modified",
                "scripts/pre.sh": "removed",
                "skills/lint/SKILL.md": "removed",
                "skills/tidy/SKILL.md": "added",
            },
        ),
    ],
)
def test_content_is_all_that_a_base_names(project, kit, change, expected):
    inherit(project, kit.commit(FILES), lock=False)
    kit.commit(change)
    assert changed(pins(project, expect=1)[FIX]) == expected


def test_every_kind_of_pin_is_found(project, kit):
    extra = ["a.yaml", "b.yaml", "c.yaml", "d.yaml", "plugins/p/plugin.json", "harness/off.yaml"]
    first = kit.commit(FILES | dict.fromkeys(extra, "{}\n"))
    own = harness(
        base="../shared/base.yaml",
        agent=first.pin("agents/fix.md"),
        skills=[{first.pin("skills/tidy"): {"notes.md": first.pin("notes.md")}}],
        plugins=[first.pin("plugins/p")],
        providers=[first.pin("a.yaml")],
        openshell={"profiles": [first.pin("b.yaml")]},
        overlays=[{"when": "false", "policy": first.pin("c.yaml")}],
    )
    shared = harness(base=first.pin(FIX), forge={"gitlab": {"policy": first.pin("d.yaml")}})
    project.write({"harness/own.yaml": own, "shared/base.yaml": shared})
    project.write({"config.base.yaml": config({"review": first.pin(REVIEW)})})
    register(project, first.pin("harness/off.yaml"), name='"off"', enabled="false")
    kit.commit({"README.md": "Unused.\n"})
    found = pins(project, expect=1)
    expected = {FIX, REVIEW, "harness/off.yaml", "agents/fix.md", "skills/tidy/", "notes.md", "plugins/p/", *extra[:4]}
    assert {path: pin["status"] for path, pin in found.items()} == dict.fromkeys(expected, "outdated")
    assert [found[FIX][key] for key in ("file", "line", "field", "used_by")] == [
        ".fullsend/shared/base.yaml",
        1,
        "base",
        ["own"],
    ]


def test_private_upstream_is_never_called_up_to_date_unseen(project, forge, kit):
    private = forge.repo("acme/private", token="secret")
    inherit(project, kit.commit(FILES), lock=False)
    project.write({FIX: f"base: {private.commit(FILES).pin(FIX)}\n"})
    project.run("lock", env={"GH_TOKEN": "secret"})
    assert project.run("outdated", env={"GH_TOKEN": "secret"}).stdout == "Up to date: 2 pins.\n"

    result = project.run("outdated", expect=1)
    assert "could not check acme/private" in result.stderr
    assert "GH_TOKEN" in result.stderr
    assert "up to date" not in (result.stdout + result.stderr).lower()
    assert {path: pin["status"] for path, pin in pins(project).items()} == {FIX: "unchecked", REVIEW: "current"}

    reword(private, "Better.")
    assert pins(project, env={"GH_TOKEN": "secret"}, expect=1)[FIX]["status"] == "outdated"


def test_offline(project, forge, kit):
    inherit(project, kit.commit(FILES))
    forge.clear_traffic()
    result = project.run("outdated", "--offline", "--json", expect=1)
    assert ({pin["status"] for pin in result.json["pins"]}, codes(result, "error", "warning")) == (
        {"unchecked"},
        ["offline"],
    )
    assert forge.requests == []


def test_failure_after_the_refs(project, forge, kit):
    inherit(project, kit.commit(FILES))
    reword(kit, "Better.")
    forge.inject(faults.status(403), when="fetch", forever=True)
    assert {pin["status"] for pin in pins(project, expect=1).values()} == {"unchecked"}


def test_path_gone_upstream(project, kit):
    inherit(project, kit.commit(FILES))
    kit.commit({"agents/fix.md": None})
    assert {path: pin["status"] for path, pin in pins(project).items()} == {FIX: "broken", REVIEW: "outdated"}
    assert "agents/fix.md not found" in project.run("outdated", expect=1).stderr


def test_each_repository_is_asked_for_its_refs_once(project, forge):
    for name in ("acme/one", "acme/two"):
        repo = forge.repo(name)
        commit = repo.commit({f"skills/s{n}/SKILL.md": skill(f"s{n}") for n in range(5)})
        project.write(
            {f"harness/{name[5:]}{n}.yaml": harness(skills=[commit.pin(f"skills/s{n}")]) for n in range(5)},
        )
    project.run("outdated")
    # With no lock to vouch for the hashes, the files are fetched once.
    assert Counter(request.kind for request in forge.requests) == {"advertise": 2, "ls-refs": 2, "fetch": 4}
    forge.clear_traffic()
    project.run("outdated")
    assert Counter(request.kind for request in forge.requests) == {"advertise": 2, "ls-refs": 2}


def test_only_new_history_is_fetched(project, forge, kit):
    kit.commit(FILES, message="".join(f"{n * 7919 % 10007:x}" for n in range(10_000)))
    inherit(project, reword(kit, "Pinned."))
    reword(kit, "Better.")
    forge.clear_traffic()
    project.run("outdated", expect=1)
    assert forge.bytes_sent < 10_000


@pytest.mark.parametrize(
    ("url", "code"),
    [
        ("https://raw.githubusercontent.com/other/kit/main/x.yaml#sha256=" + "1" * 64, "not-allowed"),
        ("https://raw.githubusercontent.com/acme/kit/main/x.yaml", "missing-pin"),
        ("https://secret@raw.githubusercontent.com/acme/kit/main/x.yaml", "invalid-url"),
    ],
)
def test_unusable_url_is_not_requested(project, forge, url, code):
    project.write({FIX: f"base: {url}\n"})
    result = project.run("outdated", "--json", expect=1)
    assert (codes(result, "error", "warning"), result.json["pins"][0]["status"], forge.requests) == (
        [code],
        "unchecked",
        [],
    )
    assert "secret" not in result.stdout


def test_plain_download_has_no_versions(project, forge):
    url = "https://example.com/policy.yaml"
    project.write(
        {FIX: harness(policy=forge.file(url, "a: 1\n")), "config.yaml": config(allow=["https://example.com/"])}
    )
    assert project.run("outdated").stdout.splitlines()[-1] == "Of 1 pin: 1 without versions."
    now = forge.file(url, "a: 2\n")
    assert now.partition("#")[2] in project.run("outdated", expect=1).stderr


def test_names_and_repositories_narrow_the_report(project, kit):
    inherit(project, kit.commit(FILES), lock=False)
    assert list(pins(project, "FIX")) == [FIX]
    assert list(pins(project, "--repo", "https://github.com/Acme/Kit.git")) == [FIX, REVIEW]
    assert 'did you mean "review"' in project.run("outdated", "reviw", expect=1).stderr
    assert "name one of acme/kit" in project.run("outdated", "--repo", "acme/other", expect=1).stderr
    assert "sendlock pin triage --to REF" in project.run("outdated", "triage").stderr


def test_remote_names_stay_text(project, kit):
    inherit(project, kit.commit(FILES), lock=False)
    kit.commit({"skills/lint/a\u202eb.md": "x"})
    result = project.run("update", "--dry-run")
    assert "skills/lint/a\\u202eb.md" in result.stdout


def test_update_is_not_advised_while_it_would_fail(project, kit):
    inherit(project, kit.commit(FILES), lock=False)
    reword(kit, "Better.")
    project.write({REVIEW: f"base: {kit.url}/blob/main/{REVIEW}\n"})
    assert "`sendlock update` moves nothing until" in project.run("outdated", expect=1).stdout
    project.run("update", expect=1)
    project.run("update", "fix")


def test_a_wrong_fullsend_dir_is_not_called_up_to_date(project):
    project.write({"../docs/index.md": "Hello.\n"})
    for command in ("outdated", "update", "pin"):
        result = project.run(command, "--no-images", "--fullsend-dir", "docs", expect=1)
        assert "docs has no config.yaml" in result.stderr
