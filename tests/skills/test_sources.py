import pytest

from tests.support import Executable, Symlink, harness, skill

FILES = {
    "skills/a/SKILL.md": skill("a"),
    "skills/a/go.sh": Executable("true\n"),
    "skills/b/SKILL.md": skill("b", dependencies=["../a"]),
    "skills/notes/README.md": "Not a skill.\n",
    "agents/critic.md": skill("critic"),
    "agents/scout.md": "No frontmatter.\n",
}


@pytest.fixture
def commit(forge):
    kit = forge.repo("acme/kit")
    commit = kit.commit(FILES)
    kit.tag("v1.0.0", commit, annotated=True)
    return commit


@pytest.mark.parametrize(
    "form",
    [
        "acme/kit/skills/a",
        "acme/kit/skills/a/@v1.0.0",
        "Acme/Kit/skills/a@{id}",
        "acme/kit/skills/a@{id:.9}",
        "acme/kit/skills/a/SKILL.md@main",
        "https://github.com/acme/kit/tree/main/skills/a",
        "https://github.com/acme/kit/blob/v1.0.0/skills/a/SKILL.md?plain=1#L3",
        "https://github.com/acme/kit/tree/main/skills/a@^1",
        "https://raw.githubusercontent.com/acme/kit/refs/heads/main/skills/a/SKILL.md",
    ],
)
def test_each_form_locks_the_commit_digest_and_modes(skills, commit, form):
    skills.lock(form.format(id=commit.id))
    assert list(skills.sections["skills"]) == ["a"]
    for fact in (commit.id, commit.digest("skills/a"), "go.sh"):
        assert fact in skills.text
    skills.clone().run("lock", "--check")
    skills.clone().run("verify")


@pytest.mark.parametrize("url", ["https://gitlab.com/team/sub/kit/-/tree/main", "https://gitlab.com/team/sub/kit"])
def test_a_whole_gitlab_repository_can_be_the_skill(skills, forge, url):
    commit = forge.repo("team/sub/kit", host="gitlab.com").commit({"SKILL.md": skill("whole")})
    skills.lock(url)
    assert list(skills.sections["skills"]) == ["whole"]
    assert commit.digest("") in skills.text


def test_a_star_is_every_skill_or_subagent_in_a_folder(skills, commit):
    skills.lock("acme/kit/skills/*@^1", subagents=["acme/kit/agents/*"])
    assert {group: list(found) for group, found in skills.sections.items()} == {
        "skills": ["a", "b"],
        "subagents": ["critic", "scout"],
    }


def test_lint_counts_skills_and_subagents_apart(skills, commit):
    skills.list("acme/kit/skills/b@^1", subagents=["acme/kit/agents/critic.md@^1"])
    assert skills.run("lint").stdout == "Checked 2 skills and 1 subagent: 0 errors, 0 warnings.\n"


def test_a_star_gains_a_new_skill_only_on_update(skills, commit):
    skills.lock("acme/kit/skills/*")
    commit.repo.commit({"skills/c/SKILL.md": skill("c")})
    clone = skills.clone()
    for command in (["verify"], ["fetch"], ["lock", "--check"], ["lock"]):
        clone.run(*command)
    assert clone.text == skills.text
    clone.run("lock", "--update")
    assert list(clone.sections["skills"]) == ["a", "b", "c"]


def test_a_member_of_a_star_can_have_its_own_entry(skills, commit):
    skills.write({"team/go.sh": "false\n"})
    skills.lock("acme/kit/skills/*", {"acme/kit/skills/a": {"go.sh": "team/go.sh"}})
    assert list(skills.sections["skills"]) == ["a", "b"]
    skills.clone().run("verify")


def test_a_sibling_of_an_unversioned_skill_may_be_listed_at_any_version(skills, commit):
    skills.lock("acme/kit/skills/b", "acme/kit/skills/a@^1")
    assert skills.versions == {"a": "v1.0.0", "b": "HEAD"}


def test_a_local_skill_locks_what_it_depends_on_and_can_be_edited(skills, commit):
    skills.write({"mine/SKILL.md": skill("mine", dependencies=["acme/kit/skills/a@^1"])})
    skills.lock("./mine", allow=["acme"])
    assert skills.versions == {"a": "v1.0.0"}
    skills.write({"mine/SKILL.md": skill("mine", "New words.\n", dependencies=["acme/kit/skills/a@^1"])})
    skills.run("lock", "--check")
    skills.write({"mine/SKILL.md": skill("mine", dependencies=["acme/kit/skills/b@^1"])})
    assert [problem["code"] for problem in skills.errors("lock", "--check")] == ["stale-lock"]


def test_the_lock_is_the_same_from_any_spelling_of_the_file(skills, commit):
    skills.write({"sendlock.yaml": "skills:\n  - acme/kit/skills/b@^1\n"})
    skills.run("lock")
    other = skills.clone()
    other.write({"sendlock.lock": None, "sendlock.yaml": "\ufeff---\r\nskills: ['acme/kit/skills/b@^1'] # ours"})
    other.run("lock")
    assert other.text == skills.text


def test_a_locked_project_needs_no_request(skills, commit, forge):
    skills.lock("acme/kit/skills/*@^1", subagents=["acme/kit/agents/critic.md"])
    forge.clear_traffic()
    clone = skills.clone(share_store=True)
    for command in (["lock"], ["fetch"], ["verify"]):
        clone.run(*command)
    assert forge.requests == []


@pytest.mark.parametrize("command", [["lock", "--check"], ["fetch"], ["verify"]])
@pytest.mark.parametrize("listed", [["a@^1", "b@^1"], ["a@^2"], ["a@main"], ["*"], []])
def test_an_edited_manifest_is_stale(skills, commit, command, listed):
    commit.repo.tag("v2.0.0", commit)
    skills.lock("acme/kit/skills/a@^1")
    skills.list(*(f"acme/kit/skills/{name}" for name in listed))
    before = skills.project.snapshot()
    assert {problem["code"] for problem in skills.errors(*command)} == {"stale-lock"}
    assert skills.project.snapshot() == before


def test_a_forged_digest_fails_the_check(skills, commit):
    skills.lock("acme/kit/skills/a@^1", "acme/kit/skills/b@^1")
    skills.write({"sendlock.lock": skills.text.replace(commit.digest("skills/b"), commit.digest("skills/a"))})
    assert {problem["code"] for problem in skills.errors("lock", "--check")} == {"stale-lock"}


@pytest.mark.parametrize(
    ("entry", "code"),
    [
        ("review", "invalid-source"),
        ("http://github.com/acme/kit", "invalid-source"),
        ("acme/kit/../other", "invalid-source"),
        ("acme/kit/skills/a*", "invalid-source"),
        ("acme/kit/skills/a@^one", "invalid-source"),
        ("acme/kit/skills/b@nowhere", "unknown-ref"),
        ("acme/kit/skills/z", "not-found"),
        ("acme/kit/skills/z@^1", "not-found"),
        ("acme/kit/skills/notes", "not-found"),
        ("acme/kit/agents/*", "not-found"),
        ("acme/gone/skills/a@^1", "no-repository"),
        ("./nowhere", "not-found"),
    ],
)
def test_a_bad_source_is_refused_at_its_line(skills, commit, entry, code):
    skills.list("acme/kit/skills/a", entry)
    [problem] = skills.errors()
    assert (problem["code"], problem["file"], problem["line"]) == (code, "sendlock.yaml", 3)
    assert problem["hint"]


def test_two_skills_with_one_name_are_both_named(skills, commit):
    commit.repo.commit({"skills/copy/SKILL.md": skill("a")})
    skills.list("acme/kit/skills/a", "acme/kit/skills/copy")
    [problem] = skills.errors()
    assert problem["message"] == 'both acme/kit/skills/a@HEAD and acme/kit/skills/copy@HEAD are named "a"'


def test_a_local_skill_may_cover_a_member_of_a_star_but_no_listed_skill(skills, commit):
    commit.repo.commit({"extras/c/SKILL.md": skill("c")})
    skills.write({"mine/SKILL.md": skill("a", dependencies=["acme/kit/extras/c"])})
    skills.lock("./mine", "acme/kit/skills/*")
    assert list(skills.sections["skills"]) == ["a", "b"]
    assert list(skills.versions) == ["a", "b", "c"]
    skills.clone().run("lock", "--check")
    skills.list("./mine", "acme/kit/skills/a")
    assert [problem["code"] for problem in skills.errors()] == ["duplicate-skill"]


def test_a_link_in_a_skill_is_refused_by_name(skills, commit):
    commit.repo.commit({"skills/a/notes.md": Symlink("../../README.md")})
    skills.list("acme/kit/skills/a")
    [problem] = skills.errors()
    assert "notes.md" in problem["message"]


def test_a_project_may_have_both_manifests(project, commit):
    project.write(
        {
            "../sendlock.yaml": "skills: [acme/kit/skills/a]\n",
            "agents/solo.md": "Work.\n",
            "harness/solo.yaml": harness(agent="agents/solo.md", role="triage", skills=[commit.pin("skills/a")]),
        }
    )
    project.run("lock")
    for lock in ("sendlock.lock", "../sendlock.lock"):
        assert commit.digest("skills/a") in project.read(lock)
    for name in ("a", "solo"):
        project.run("lock", name)
    project.run("lock", "nobody", expect=1)
