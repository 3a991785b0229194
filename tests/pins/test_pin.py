import pytest

from tests.support import codes, config, harness

from .helpers import FILES, FIX, REVIEW, inherit, pins, register, reword


@pytest.mark.parametrize(
    ("base", "skill"),
    [
        ("{page}/blob/main/{fix}#L3", "{page}/blob/main/skills/tidy/SKILL.md"),
        ("{raw}/{id}/{fix}", "{raw}/{id}/skills/tidy"),
        ("{raw}/v1.0.0/{fix}#sha256={digest}", "{page}/tree/refs/heads/main/skills/tidy/"),
        ("{raw}/{id}/{fix}#sha256={id}", "{page}/tree/{short}/skills/tidy#sha256=" + "0" * 64),
    ],
)
def test_pasted_forms(project, kit, base, skill):
    kit.tag("v1.0.0", commit := kit.commit(FILES), annotated=True)
    words = {"page": kit.url, "raw": "https://raw.githubusercontent.com/acme/kit", "fix": FIX}
    words |= {"id": commit.id, "short": commit.id[:8], "digest": commit.digest(FIX)}
    project.write({FIX: harness(base=base.format(**words), skills=[skill.format(**words)])})
    assert "Pinned 2 URLs." in project.run("pin").stdout
    assert project.read(FIX) == harness(base=commit.pin(FIX), skills=[commit.pin("skills/tidy")])
    project.run("lock")


def test_locked_project_stays_locked_and_pinned_urls_cost_nothing(project, forge, kit):
    inherit(project, commit := kit.commit(FILES))
    project.write({FIX: project.read(FIX) + f"skills:\n  - {commit.tree('skills/tidy', 'main')}\n"})
    project.run("pin")
    project.run("lock", "--check")
    forge.clear_traffic()
    assert (project.run("pin").stdout, forge.requests) == ("Every URL is pinned already.\n", [])


def test_branch_is_recorded_and_followed(project, kit):
    kit.commit(FILES)
    commit = reword(kit, "Next.", branch="team/next")
    register(project, f"{kit.url}/blob/team/next/{FIX}")
    project.write({REVIEW: f"base: {kit.url}/blob/team/next/{REVIEW} # ours\n"})
    project.run("pin")
    assert project.read("config.yaml").endswith(f"{commit.pin(FIX)}\n    ref: team/next\n")
    assert project.read(REVIEW) == f"base: {commit.pin(REVIEW)} # ref: team/next; ours\n"
    later = reword(kit, "Later.", branch="team/next")
    assert {pin["target"]["commit"] for pin in pins(project).values()} == {later.id}


def test_locked_branch_keeps_its_commit(project, kit):
    first = kit.commit(FILES)
    project.write({FIX: f"base: {first.pin(FIX, 'main')}\n"})
    project.run("lock")
    reword(kit, "Not reviewed.")
    project.run("pin")
    assert project.read(FIX) == f"base: {first.pin(FIX)}\n"


def test_every_problem_is_reported_and_nothing_is_written(project, kit):
    commit = kit.commit(FILES)
    skills = [commit.tree("skills/nope"), commit.tree("skills/tidy", "main") + "#sha256=" + "1" * 64]
    project.write({FIX: harness(base=commit.raw(FIX), skills=skills)})
    before = project.snapshot()
    result = project.run("pin", "--json", expect=1)
    assert [(p["code"], p["field"]) for p in result.json["problems"]] == [
        ("not-found", "skills[0]"),
        ("integrity", "skills[1]"),
    ]
    assert project.snapshot() == before


def test_allow_list(project, forge, kit):
    commit = kit.commit(FILES)
    project.write({FIX: f"base: {kit.url}/blob/main/{FIX}\n", "config.yaml": config(allow=["https://github.com/b/"])})
    assert (codes(project.run("pin", "--json", expect=1), "error", "warning"), forge.requests) == (["not-allowed"], [])
    project.write({"config.yaml": config(allow=[f"{kit.url}/"])})
    raw = "https://raw.githubusercontent.com/acme/kit/"
    assert project.run("pin", "--json").json["allowed"] == [raw]
    assert project.read("config.yaml") == config(allow=[f"{kit.url}/", raw])
    assert project.read(FIX) == f"base: {commit.pin(FIX)}\n"


def test_only_the_named_agent(project, kit):
    commit = kit.commit(FILES)
    project.write({path: f"base: {commit.raw(path)}\n" for path in (FIX, REVIEW)})
    project.run("pin", "fix")
    assert (project.read(FIX), project.read(REVIEW)) == (f"base: {commit.pin(FIX)}\n", f"base: {commit.raw(REVIEW)}\n")


def test_built_in_agent_keeps_its_settings(project, forge):
    upstream = forge.repo("fullsend-ai/agents")
    upstream.tag("v1.0.0", commit := upstream.commit(FILES), annotated=True)
    text = "agents:\n  - name: review  # tuned\n    model: sonnet\n"
    project.write({"config.yaml": text})
    project.run("pin", "Review", "fix", "--to", "v1.0.0")
    assert project.read("config.yaml") == f"{text}    source: {commit.pin(REVIEW)}\n  - source: {commit.pin(FIX)}\n"
    assert project.run("lock", "--json").json["sections"] == 2


@pytest.mark.parametrize(
    ("args", "hint"),
    [
        (["triage"], "sendlock pin triage --to REF"),
        (["--to", "main"], "sendlock pin review --to main"),
        (["fix", "--to", "main"], "sendlock update fix --to main"),
    ],
)
def test_bad_usage(project, kit, args, hint):
    inherit(project, kit.commit(FILES), lock=False)
    assert hint in project.run("pin", *args, expect=2).stderr


def test_override_in_a_skills_manifest(project, kit):
    commit = kit.commit(FILES)
    text = "skills:\n  - acme/kit/skills/tidy@main:\n      notes.md: {}\n"
    project.write({"../sendlock.yaml": text.format(f"{kit.url}/blob/main/notes.md")})
    project.run("pin")
    assert project.read("../sendlock.yaml") == text.format(commit.pin("notes.md"))
    project.run("lock", "--check")


@pytest.mark.parametrize(("other", "comment"), [("main", ""), ("next", "  # ref: next")])
def test_comment_records_only_a_branch_that_its_whole_line_follows(project, kit, other, comment):
    commits = {"main": kit.commit(FILES), "next": reword(kit, "Next.", branch="next")}
    project.write({FIX: f"skills: [{kit.url}/tree/next/skills/lint, {kit.url}/tree/{other}/skills/tidy]\n"})
    project.run("pin")
    urls = commits["next"].pin("skills/lint"), commits[other].pin("skills/tidy")
    assert project.read(FIX) == f"skills: [{', '.join(urls)}]{comment}\n"
    assert pins(project)["skills/tidy/"]["status"] == "current"
