import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import Symlink, as_reported, config, file_hash, harness, skill
from tests.support.kit import FILE, FILES, Agent, persona

WRONG = "0" * 64


def test_remove_replace_and_add(agent, kit):
    overrides = {
        "run.sh": "mine/run.sh",
        "sub-agents/rbac.md": "mine/rbac.md",
        "sub-agents/security.md": kit.pin("personas/security.md"),
        "sub-agents/style.md": None,
    }
    agent.patch(overrides, {"mine/run.sh": "new\n", "mine/rbac.md": persona("rbac")}).project.run("lock")
    before = agent.project.snapshot()
    assert agent.build()["problems"] == []
    assert (agent.read("skills/pr-review/run.sh"), agent.mode("skills/pr-review/run.sh")) == ("new\n", 0o755)
    assert agent.mode("skills/pr-review/sub-agents/rbac.md") == 0o644
    assert [(each["name"], each["origin"], each["sha256"]) for each in agent.personas["personas"]] == [
        ("rbac", "added", file_hash(persona("rbac"))),
        ("security", "override", kit.digest("personas/security.md")),
    ]
    assert agent.personas["removed"] == [{"skill": "pr-review", "path": "sub-agents/style.md"}]
    assert {path: data for path, data in agent.project.snapshot().items() if not path.startswith("out/")} == before


def test_a_patch_goes_by_the_declared_name(agent):
    agent.write({"x": "x"}, skills=[{"skills/issue-labels": {"x.md": "x"}}]).build()
    assert agent.read("skills/issue-labels/x.md") == "x"
    (problem,) = agent.write(skills=[{"skills/github": {"x.md": "x"}}]).build(expect=1)["problems"]
    assert 'no inherited skill is named "github"' in problem["message"]


def test_overrides_merge_across_layers(agent, kit):
    lower = harness(
        base=kit.pin("harness/base.yaml"), skills=[{kit.pin("skills/other"): {"a": "1", "b": "1", "c": "1"}}]
    )
    files = {"lower.yaml": lower, "1": "lower", "2": "upper"}
    built = agent.write(files, base="lower.yaml", skills=[{"other": {"b": "2", "c": None}}]).build()
    assert (agent.read("skills/other/a"), agent.read("skills/other/b")) == ("lower", "upper")
    assert "skills/other/c" not in built["files"]


def test_a_local_skill_replaces_the_one_whose_name_it_declares(agent):
    built = agent.write({"mine/SKILL.md": skill("issue-labels", "Mine.\n")}, skills=["mine"]).build()
    assert built["skills"] == ["pr-review", "issue-labels"]
    assert agent.read("skills/issue-labels/SKILL.md").endswith("Mine.\n")


def test_two_sources_of_one_name(agent, kit):
    agent.write(skills=[kit.pin("skills/other"), kit.pin("elsewhere/other")])
    for (problem,) in (agent.lint(expect=1), agent.build(expect=1)["problems"]):
        assert problem["code"] == "duplicate-skill"
        assert kit.tree("skills/other") in problem["message"]
        assert kit.tree("elsewhere/other") in problem["message"]


@pytest.mark.parametrize("order", [1, -1])
def test_a_direct_entry_that_is_also_a_dependency(agent, forge, kit, order):
    needs = [kit.pin("skills/other"), kit.pin("personas")]
    top = forge.repo("acme/top").commit({"top/SKILL.md": skill("top", str(order), dependencies=needs)})
    built = agent.write(
        {"x": "x"}, skills=[top.pin("top"), {kit.pin("skills/other"): {"notes.md": "x"}}][::order]
    ).build()
    assert built["skills"][2:] == [*["top", "other"][::order], "personas"]
    assert agent.read("skills/other/notes.md") == "x"


@given(st.dictionaries(st.sampled_from(["a", "b/c", "é d", "b/e"]), st.none() | st.binary(max_size=4)))
def test_a_staged_skill_is_its_files_updated_by_its_overrides(project, kit, changes):
    agent = Agent(project.sibling(), kit)
    original = {"SKILL.md": skill("own").encode(), "a": b"a", "b/c": b"c"}
    sources = {f"new/{path}": data for path, data in changes.items() if data is not None}
    overrides = {path: None if data is None else f"new/{path}" for path, data in changes.items()}
    files = {"a.md": "", **sources, **{f"own/{path}": data for path, data in original.items()}}
    agent.write(files, base=None, agent="a.md", role="r", skills=[{"own": overrides}])
    agent.project.run("build", "mine", "--out", "out")
    home = agent.out / "skills/own"
    staged = {path.relative_to(home).as_posix(): path.read_bytes() for path in home.rglob("*") if path.is_file()}
    assert staged == {path: data for path, data in (original | changes).items() if data is not None}


def patching(overrides, files=None):
    return lambda agent: agent.patch(overrides(agent.kit) if callable(overrides) else overrides, files)


def adding(key, text):
    return patching({f"sub-agents/{key}": "p.md"}, {"p.md": text})


def not_allowed(agent):
    allow = ["https://raw.githubusercontent.com/acme/"]
    agent.write({"config.yaml": config({"mine": "mine.yaml"}, allow)}, skills=[agent.kit.pin("skills/other")])


def second_persona(agent):
    agent.write(
        {"extra/SKILL.md": skill("extra"), "extra/sub-agents/security.md": persona("security")}, skills=["extra"]
    )


def link_in_skill(agent):
    agent.write({"own/SKILL.md": skill("own"), "own/link": Symlink("SKILL.md")}, skills=[{"own": {"SKILL.md": None}}])


def ambiguous(agent):
    urls = [agent.kit.pin("skills/other"), agent.kit.pin("elsewhere/other")]
    lower = harness(base=agent.kit.pin("harness/base.yaml"), skills=urls)
    agent.write({"lower.yaml": lower}, base="lower.yaml", skills=[{"skills/other": {"notes.md": None}}])


def conflicting(agent):
    url = agent.kit.pin("skills/other")
    agent.write({"x": ""}, skills=[{url: {"notes.md": None}}, {url: {"notes.md": "x"}}])


SECURITY = file_hash(FILES["personas/security.md"])
MISTAKES = {
    "wrong pin": (
        patching(lambda kit: {"a.md": f"{kit.raw('personas/security.md')}#sha256={WRONG}"}),
        ("error", "integrity", "skills[0].overrides[a.md]", f"expected {WRONG}, got {SECURITY}"),
    ),
    "not allowed": (not_allowed, ("error", "not-allowed", "skills[0]", "is not in allowed_remote_resources")),
    "no pin": (
        patching(lambda kit: {"a.md": kit.raw("personas/security.md")}),
        ("error", "missing-pin", "skills[0].overrides[a.md]", "URL must include #sha256=... integrity hash"),
    ),
    "dots": (
        patching({"../a.md": None}),
        ("error", "invalid-override", "skills[0].overrides[../a.md]", "must not contain path traversal segments"),
    ),
    "slash": (
        patching({"/a.md": None}),
        ("error", "invalid-override", "skills[0].overrides[/a.md]", "must be relative (no leading /)"),
    ),
    "untidy": (
        patching({"./a//b": None}),
        ("error", "invalid-override", "skills[0].overrides[./a//b]", 'must be in clean form ("a/b")'),
    ),
    "directory": (
        patching({"sub-agents": None}),
        ("error", "invalid-override", "skills[0].overrides[sub-agents]", "names a directory"),
    ),
    "below a file": (
        patching({"run.sh/a": "x"}, {"x": ""}),
        ("error", "invalid-override", "skills[0].overrides[run.sh/a]", 'lies below the file "run.sh"'),
    ),
    "no source": (patching({"a": "x"}), ("error", "not-found", "skills[0].overrides[a]", "no such file or directory")),
    "persona name": (
        adding("check.md", persona("licensing")),
        ("warning", "persona-skipped", "name", 'frontmatter name "licensing" must equal file basename "check"'),
    ),
    "persona twice": (second_persona, ("warning", "persona-skipped", "name", 'already declared by skill "pr-review"')),
    "persona unnamed": (
        adding("a.md", "---\nrole: x\n---\n"),
        ("warning", "persona-skipped", "name", "frontmatter name: is required"),
    ),
    "nothing removed": (
        patching({"a": None}),
        ("warning", "nothing-removed", "skills[0].overrides[a]", "the skill has no such file; nothing removed"),
    ),
    "linked source": (
        patching({"a": "x"}, {"x": Symlink("d/y"), "d/y": ""}),
        ("error", "symlink", "skills[0].overrides[a]", "resolves through a symlink to .fullsend/d/y"),
    ),
    "linked folder": (
        patching({"a": "x/y"}, {"x": Symlink("d"), "d/y": ""}),
        ("error", "symlink", "skills[0].overrides[a]", "resolves through a symlink to .fullsend/d/y"),
    ),
    "link in skill": (link_in_skill, ("error", "symlink", "skills[0]", 'skill tree contains a symlink at "link"')),
    "ambiguous": (ambiguous, ("error", "ambiguous-patch", "skills[0]", "matches 2 base skills pinned by URL")),
    "conflict": (
        conflicting,
        ("error", "override-conflict", "skills[1].overrides[notes.md]", "is also set by another entry"),
    ),
    "not a string": (adding("a.md", persona("a", "role: 1\n")), ("warning", "persona-field", "role", "not a string")),
    "not a list": (
        adding("a.md", persona("a", "categories: [a, 1]\n")),
        ("warning", "persona-field", "categories", "is not a list of strings; omitted"),
    ),
    "not a bool": (adding("a.md", persona("a", "always: yes\n")), ("warning", "persona-field", "always", "not a bool")),
}


@pytest.mark.parametrize("mistake", MISTAKES)
def test_mistake(agent, mistake):
    make, (severity, code, field, words) = MISTAKES[mistake]
    make(agent)
    status = int(severity == "error")
    (finding,) = agent.lint(expect=status)
    assert (finding["severity"], finding["code"], finding["field"]) == (severity, code, field)
    assert words in finding["message"]
    assert finding["line"]
    assert finding["hint"]
    locked = agent.project.run("lock", "--json", expect=as_reported).json
    stopped = agent.build(expect=status) if locked["ok"] else locked
    assert [problem["message"] for problem in stopped["problems"]] == [finding["message"]]
    assert agent.out.exists() == (not status)


def test_overrides_of_a_duplicate_entry_that_the_lock_no_longer_has(agent, kit):
    agent.write(skills=[kit.pin("skills/other")]).build()
    moved = kit.pin("elsewhere/other")
    agent.write(skills=[moved, {moved: {"SKILL.md": None}}])
    problem = agent.project.run("build", "mine", "--out", "out", "--json", expect=1).json["problems"][0]
    assert (problem["code"], problem["file"], problem["hint"]) == ("stale-lock", FILE, "run `sendlock lock`")
    assert agent.read("skills/other/notes.md") == "Notes.\n"


def test_an_upstream_link_reaches_nothing(agent, forge):
    marker = agent.project.home / "marker"
    marker.write_text("the marker's bytes")
    commit = forge.repo("acme/linked").commit({"s/SKILL.md": skill("s"), "s/notes.md": Symlink(str(marker))})
    (problem,) = agent.write(skills=[commit.pin("s")]).lint(expect=1)
    assert "notes.md" in problem["message"]
    agent.build(expect=1)
    files = [path for path in agent.project.folder.rglob("*") if path.is_file()]
    assert [path for path in files if b"the marker's bytes" in path.read_bytes()] == [marker]
