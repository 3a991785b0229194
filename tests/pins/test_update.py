import pytest
from hypothesis import given
from hypothesis import strategies as st

from resolver.yamltext import nodes
from tests.support import Symlink, codes, config, faults, harness

from .helpers import FILES, FIX, REVIEW, inherit, register, reword


@pytest.fixture
def releases(kit):
    kit.tag("v1.0.0", first := kit.commit(FILES))
    return first, kit.commit({FIX: FILES[FIX] + "model: opus\n", "agents/fix.md": "Better.\n"})


@pytest.fixture(autouse=True)
def _tagged(kit, releases):
    kit.tag("v1.1.0", releases[1], annotated=True)


def test_commit_hash_comment_and_locks_move_together(project, releases):
    first, second = releases
    inherit(project, first, "  # v1.0.0")
    assert project.run("update", "fix").stdout.splitlines() == [
        "acme/kit: v1.0.0 -> v1.1.0, for fix",
        "  modified agents/fix.md",
        "  modified harness/fix.yaml",
        "Moved 1 pin.",
        "Wrote .fullsend/harness/fix.yaml, .fullsend/sendlock.lock, .fullsend/lock.yaml.",
        "Locked: 2 entries, 6 resources.",
    ]
    assert project.read(FIX) == f"base: {second.pin(FIX)}  # v1.1.0\n"
    assert project.read(REVIEW) == f"base: {first.pin(REVIEW)}  # v1.0.0\n"
    project.clone().run("lock", "--check")
    project.run("verify")
    assert project.run("update", "fix").stdout == "Nothing to move. Up to date: 1 pin.\n"


def test_dry_run(project, releases):
    inherit(project, releases[0])
    before = project.snapshot()
    assert "Would move 2 pins." in project.run("update", "--dry-run").stdout
    assert project.snapshot() == before


def test_project_with_no_lock_gets_none(project, releases):
    inherit(project, releases[0], lock=False)
    assert project.run("update", "--json").json["written"] == [f".fullsend/{FIX}", f".fullsend/{REVIEW}"]


@pytest.mark.parametrize(
    "breakage", [{"agents/fix.md": None}, {FIX: "role: fix\n"}, {FIX: "a: [\n"}, {"skills/lint/x": Symlink("/")}]
)
@pytest.mark.parametrize("flags", [(), ("--dry-run",)])
def test_broken_release_moves_nothing(project, kit, releases, breakage, flags):
    inherit(project, releases[0])
    kit.tag("v1.2.0", kit.commit(breakage))
    before = project.snapshot()
    project.run("update", *flags, expect=1)
    assert project.snapshot() == before


def test_one_unreachable_repository_moves_nothing(project, forge, releases):
    other = forge.repo("acme/other").commit(FILES)
    inherit(project, releases[0], lock=False)
    project.write({REVIEW: f"base: {other.pin(REVIEW)}\n"})
    project.run("lock")
    forge.inject(faults.status(404), when="acme/other", forever=True)
    before = project.snapshot()
    assert "could not check acme/other" in project.run("update", expect=1).stderr
    assert project.snapshot() == before
    project.run("update", "--repo", "acme/kit")
    assert releases[1].id in project.read(FIX)


def test_to_any_ref(project, kit, releases):
    first, second = releases
    inherit(project, second, " # v1.1.0")
    project.run("update", "--to", "v1.0.0")
    assert project.read(FIX) == f"base: {first.pin(FIX)} # v1.0.0\n"
    project.run("update", "--to", second.id[:8])
    assert project.read(FIX) == f"base: {second.pin(FIX)} # v1.1.0\n"
    head = reword(kit, "Head.")
    project.run("update", "--to", "main")
    assert project.read(FIX) == f"base: {head.pin(FIX)} # {head.id[:7]}\n"
    project.run("update", "--to", "v1.1.0")
    assert project.read(FIX) == f"base: {second.pin(FIX)} # v1.1.0\n"
    assert codes(project.run("update", "--json", "--to", "nope", expect=1), "error", "warning") == ["unknown-ref"]
    project.run("lock", "--check")


def test_to_a_branch_is_remembered(project, kit, releases):
    register(project, releases[0].pin(FIX))
    project.write({REVIEW: f"base: {releases[0].pin(REVIEW)}\n"})
    reword(kit, "One.", branch="team/next")
    project.run("update", "--to", "team/next")
    later = reword(kit, "Two.", branch="team/next")
    project.run("update")
    assert project.read("config.yaml").endswith(f"  - source: {later.pin(FIX)}\n    ref: team/next\n")
    assert project.read(REVIEW) == f"base: {later.pin(REVIEW)}  # ref: team/next\n"


def test_to_needs_one_repository(project, forge, releases):
    other = forge.repo("acme/other").commit(FILES)
    project.write({FIX: harness(base=releases[0].pin(FIX), skills=[other.pin("skills/tidy")])})
    assert "--repo acme/kit" in project.run("update", "--to", "v1.1.0", expect=2).stderr
    project.run("update", "fix", "--to", "v1.1.0")
    assert project.read(FIX) == harness(base=releases[1].pin(FIX), skills=[other.pin("skills/tidy")])


def test_recorded_release_moves_too(project, releases):
    register(project, releases[0].pin(FIX), ref="v1.0.0", model="opus")
    project.run("update")
    assert project.read("config.yaml").endswith(f"{releases[1].pin(FIX)}\n    ref: v1.1.0\n    model: opus\n")


def test_base_config_is_overridden_and_not_edited(project, releases):
    project.write({"config.base.yaml": (base := config({"mine": releases[0].pin(FIX)}))})
    project.run("lock")
    project.run("update")
    assert project.read("config.base.yaml") == base
    assert project.read("config.yaml") == config({"mine": releases[1].pin(FIX)})
    project.run("lock", "--check")


def test_url_at_a_release_goes_on_naming_one(project, releases):
    project.write({FIX: f"base: {releases[0].pin(FIX, 'v1.0.0')}\n"})
    project.run("lock")
    project.run("update")
    assert project.read(FIX) == f"base: {releases[1].pin(FIX, 'v1.1.0')}\n"
    project.run("lock", "--check")


@pytest.mark.parametrize("locked", [False, True])
def test_url_at_a_branch_gets_the_commit(project, kit, releases, locked):
    project.write({FIX: f"base: {releases[1].pin(FIX, 'main')}\n"})
    if locked:
        project.run("lock")
    project.run("outdated")
    head = kit.commit({FIX: FILES[FIX] + "model: sonnet\n"})
    project.run("update")
    assert project.read(FIX) == f"base: {head.pin(FIX)}\n"


def test_moved_release_tag_is_followed_only_on_request(project, kit, releases):
    project.write({FIX: f"base: {releases[1].pin(FIX, 'v1.1.0')}\n"})
    project.run("lock")
    swapped = reword(kit, "Swapped.", "v1.1.0")
    assert "the tag v1.1.0 of acme/kit has been moved" in project.run("update").stderr
    assert swapped.id not in project.read("sendlock.lock")
    project.run("update", "--to", "v1.1.0")
    assert project.read(FIX) == f"base: {swapped.pin(FIX)}\n"


def test_commit_that_was_rewritten_away(project, kit, releases):
    project.write({FIX: f"base: {releases[0].pin(FIX, 'a' * 40)}\n"})
    assert codes(project.run("update", "--json"), "error", "warning") == ["diverged"]
    assert "unknown  harness/fix.yaml" in project.run("update", "--to", "main").stdout
    assert project.read(FIX) == f"base: {releases[1].pin(FIX)}\n"


def test_shared_and_linked_files(project, releases):
    project.write(
        {"shared/base.yaml": f"base: {releases[0].pin(FIX)}\n", "harness/b.yaml": Symlink("../shared/base.yaml")}
    )
    project.write({"harness/a.yaml": "base: ../shared/base.yaml\n"})
    project.run("lock")
    assert project.run("update", "a", "--json").json["pins"][0]["used_by"] == ["a", "b"]
    assert (project.dir / "harness/b.yaml").is_symlink()
    assert project.read("harness/b.yaml") == f"base: {releases[1].pin(FIX)}\n"
    project.run("lock", "--check")


def test_gitlab(project, forge):
    repo = forge.repo("team/sub/kit", "git.example.com")
    project.write({"config.yaml": config(allow=[f"{repo.url}/"]), FIX: f"base: {repo.commit(FILES).pin(FIX)}\n"})
    head = reword(repo, "Better.")
    project.run("update", "--repo", "git.example.com/team/sub/kit")
    assert project.read(FIX) == f"base: {head.pin(FIX)}\n"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("v1.0.0", "v1.1.0"),
        ("1.0.0, reviewed", "v1.1.0, reviewed"),
        ("v0.9.0", "v1.1.0"),
        ("pinned at v1.0.0.", "pinned at v1.1.0."),
        ("needs fullsend v0.30.0", "needs fullsend v0.30.0"),
        ("see v1.0.0-notes", "see v1.0.0-notes"),
    ],
)
def test_comments(project, releases, before, after):
    project.write({FIX: f"base: {releases[0].pin(FIX)} # {before}\n"})
    project.run("update")
    assert project.read(FIX) == f"base: {releases[1].pin(FIX)} # {after}\n"


BASES = ["base: {base}", 'base: "{base}" # {tag}', "base:\n    '{base}'   #{tag}", "base: >-\n  {base}"]
SKILLS = [
    "skills: [{skill}]",
    "skills:\n- {skill}:  # {tag}\n      notes.md: {notes}",
    "skills: &s\n  - {skill}\nforge:\n  gitlab: {{skills: *s}}",
    "skills: [{skill}, {skill}]\nforge: {{github: &g {{policy: {notes}}}, gitlab: {{<<: *g}}}}",
    "policy: &p {notes} # {tag}\nforge: {{gitlab: {{policy: *p}}, github: {{policy: '{notes}'}}}}",
]


@given(st.permutations([0, 1, 2]), st.sampled_from(BASES), st.sampled_from(SKILLS), st.data())
def test_every_other_byte_stays(project, releases, order, base, skills, data):
    parts = [base, skills, "# Was {old}\n\ndescription: 'é {old}'"]
    template = data.draw(st.sampled_from(["", "\ufeff", "---\n"])) + "\n".join(parts[index] for index in order)
    template += "\n" if template.endswith(BASES[-1]) else data.draw(st.sampled_from(["", "\n"]))
    template = template.replace("\n", data.draw(st.sampled_from(["\n", "\r\n"])))
    before, after = (
        template.format(base=c.pin(FIX), skill=c.pin("skills/tidy"), notes=c.pin("notes.md"), tag=tag, old="v1.0.0")
        for c, tag in zip(releases, ("v1.0.0", "v1.1.0"), strict=True)
    )
    project.write({FIX: before})
    project.run("update")
    assert project.read(FIX) == after


def test_config_is_parsed_no_more_often_for_more_agents(project, kit, monkeypatch):
    """Each kind of entry that lacks a `ref:` key: a mapping, a bare source, and one in the base file."""
    first = kit.commit({f"harness/{kind}{n}.yaml": FILES[REVIEW] for kind in "abc" for n in range(6)} | FILES)
    later = reword(kit, "Next.", branch="next")
    parse, parses = nodes.parse, []

    def count_parses(size):
        old = {kind: [first.pin(f"harness/{kind}{n}.yaml") for n in range(size)] for kind in "abc"}
        top = "".join(f"- source: {a}\n- {b}\n" for a, b in zip(old["a"], old["b"], strict=True))
        base = "".join(f"- {c}\n" for c in old["c"])
        project.write({"config.yaml": f"{config()}agents:\n{top}", "config.base.yaml": f"agents:\n{base}"})
        parses.clear()
        project.run("update", "--to", "next")
        names = [*(f"{kind}{n}" for n in range(size) for kind in "ab"), *(f"c{n}" for n in range(size))]
        entries = "".join(f"- source: {later.pin(f'harness/{name}.yaml')}\n  ref: next\n" for name in names)
        assert project.read("config.yaml") == f"{config()}agents:\n{entries}"
        return sum(file.endswith("config.yaml") for file in parses)

    monkeypatch.setattr(nodes, "parse", lambda data, file, **rest: parses.append(file) or parse(data, file, **rest))
    assert 0 < count_parses(2) == count_parses(6)


@pytest.mark.parametrize(
    "words", [("update", "--to"), ("update", "--repo"), ("outdated", "--repo"), ("pin", "review", "--to")]
)
def test_empty_option_is_not_taken_for_none(project, kit, words):
    inherit(project, kit.commit(FILES), lock=False)
    reword(kit, "Better.")
    before = project.snapshot()
    assert (codes(project.run(*words, "", "--json", expect=2), "error", "warning"), project.snapshot()) == (
        ["usage"],
        before,
    )
