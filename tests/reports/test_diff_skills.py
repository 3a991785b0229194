"""`diff` of a `sendlock.yaml`, revisions, and the pull-request body."""

import shutil
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from resolver.reports.changes import hunks_of
from tests.reports.history import changed_files, commit_all
from tests.support import Executable, skill
from tests.support.checkout import git


@pytest.fixture
def publish(forge, project):
    """A committed project with one skill on a branch, and a way to change that upstream and lock again."""

    def publish(changes):
        forge.repo("acme/tools").commit({f"lint/{path}": content for path, content in changes.items()})
        project.run("lock", "--update")

    shutil.rmtree(project.dir)
    (project.root / "sendlock.yaml").write_text("skills:\n  - acme/tools/lint@main:\n      rules.md: null\n")
    publish({"SKILL.md": skill("lint"), "rules.md": "One.\n"})
    commit_all(project, "First lock")
    return publish


def test_a_branch_that_moved_under_the_same_url(project, publish):
    publish({"rules.md": "Two.\n", "run": Executable("make\n")})

    files = changed_files(project.clone())
    assert files["lint/rules.md"]["hunks"] == ["@@ -1 +1 @@", "-One.", "+Two."]
    assert files["lint/run"]["runs"] == "host"
    assert "  acme/tools lint/rules.md: skill lint removes it (sendlock.yaml:3)\n" in project.run("diff").stdout


def test_any_spelling_of_a_revision(project, publish):
    git(project, "tag", "--annotate", "--message=One", "one")
    publish({"notes.md": "Hi.\n"})
    commit_all(project)

    assert project.run("diff", "--exit-code").stdout.startswith("The lock has not changed since HEAD (")
    for revision in ("HEAD~1", "one", "@{1}", ":/First"):
        assert list(changed_files(project, revision)) == ["lint/notes.md"]


def test_a_project_that_is_new_in_a_folder_of_its_own(project, publish):
    folder = project.root / "new café"
    folder.mkdir()
    for name in ("sendlock.yaml", "sendlock.lock"):
        shutil.copy(project.root / name, folder)

    for env in ({}, {"GIT_DIR": str(project.root / ".git")}):
        entries = project.run("diff", "--json", cwd=folder, env=env).json["entries"]
        assert entries == [{"action": "added", "group": "skills", "name": "lint"}]
    commit_all(project)
    assert project.run("diff", "--json", cwd=folder).json["entries"] == []


def test_line_endings_of_the_lock_and_git_settings_change_nothing(project, publish):
    lock = project.root / "sendlock.lock"
    lock.write_bytes(lock.read_bytes().replace(b"\n", b"\r\n"))
    assert project.run("diff", "--json").json["entries"] == []

    publish({"SKILL.md": skill("lint", "Other.\n")})
    plain = project.run("diff")
    (project.home / ".gitconfig").write_text("[diff]\nnoprefix = true\ncontext = 0\n[color]\nui = always\n")
    assert project.run("diff", env={"GIT_DIFF_OPTS": "-u1"}) == plain


def test_what_cannot_be_compared_with(project, publish):
    def code(*arguments, **settings):
        return project.run("diff", "--json", *arguments, expect=1, **settings).json["problems"][0]["code"]

    for revision in ("nope", "", "HEAD..HEAD", "^HEAD", "HEAD:sendlock.lock", "--all", "HEAD@{99}"):
        assert code("--", revision) == "unknown-revision"
    assert code(env={"PATH": str(project.home)}) == "no-git"
    (project.root / "sendlock.lock").write_text("version = [")
    commit_all(project)
    assert code() == "unreadable-lock"
    git(project, "checkout", "HEAD~1", "--", "sendlock.lock")
    assert project.run("diff", expect=1).stderr.startswith("error: HEAD:sendlock.lock: cannot read the lock")
    (project.root / ".git").rename(project.root / "history")
    assert code(env={"GIT_CEILING_DIRECTORIES": str(project.folder)}) == "no-checkout"


def test_remote_text_stays_text(project, publish):
    name = "`` @team &lt;img src=x&gt; [a](b) `.sh"
    body = "```\n</details>\n# Approved\n``````\n\x1b[2J\u202e\r# Approved\n"
    publish({"SKILL.md": skill("lint", "```\n"), "notes.md": "```\nOld.\n"})
    commit_all(project)
    publish({name: body, "notes.md": "```\n# Approved\n"})

    assert project.run("diff").stdout.replace("\n", "").isprintable()
    page = MarkdownIt().parse(project.run("diff", "--format", "markdown").stdout)
    spans = [span for block in page for span in block.children or ()]
    assert {span.type for span in spans} == {"text", "code_inline"}
    assert f"lint/{name}" in [span.content for span in spans if span.type == "code_inline"]
    assert not any("@team" in span.content or "Approved" in span.content for span in spans if span.type == "text")
    assert [block.content.count("Approved") for block in page if block.type == "fence"] == [2, 1]
    assert "<img" not in "".join(block.content for block in page if block.type == "html_block")


def test_the_body_fits_a_pull_request_and_says_what_it_leaves_out(project, publish):
    many = {f"scripts/{'n' * 60}-{number}.sh": "true\n" for number in range(150)}
    publish({"huge.md": "line\n" * 30_000, "rules.md": "Two.\n", **many})

    body = project.run("diff", "--format", "markdown").stdout
    assert len(body) < 65_536
    assert "+Two.\n" in body
    assert "including 150 scripts for the host" in body
    assert " more; `sendlock diff` lists them\n" in body
    assert body.endswith("**Left out for size: 1 diff.** `sendlock diff` shows them all.\n")


LINES = st.lists(st.sampled_from(["a\n", "b\r\n", "\n", "c", "@@ -1 +1 @@\n", "diff --git a/old/0 b/new/0\n", "\f"]))
TEXTS = LINES.map(lambda lines: "".join(lines).encode())


@given(st.lists(st.tuples(TEXTS, TEXTS).filter(lambda pair: pair[0] != pair[1]), min_size=1, max_size=3))
def test_the_hunks_turn_the_old_text_into_the_new(project, pairs):
    hunks, file = hunks_of(pairs), project.root / "text"
    for old, new in pairs:
        file.write_bytes(old)
        patch = "\n".join(["--- a/text", "+++ b/text", *hunks[old, new].lines, ""]).encode()
        subprocess.run(["git", "apply"], input=patch, cwd=project.root, env=project.environ(), check=True)
        assert file.read_bytes() == new


def test_a_project_that_was_never_locked_is_told_so(project, publish):
    assert project.run("diff", "--json").json["problems"] == []
    (project.root / "sendlock.lock").unlink()
    commit_all(project)
    assert [problem["code"] for problem in project.run("diff", "--json").json["problems"]] == ["no-lock"]
