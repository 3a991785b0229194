import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import Executable, Symlink, faults, file_hash, skill, tree_hash

FILES = {"harness/fix.yaml": "role: fix\n", "skills/a/SKILL.md": skill("a"), "skills/a/go.sh": Executable("true\n")}


@pytest.mark.parametrize("path", ["harness/fix.yaml", "skills/a"])
@pytest.mark.parametrize(
    "form",
    [
        "https://github.com/acme/kit/blob/{ref}/{path}?plain=1#L3",
        "https://github.com/acme/kit/tree/{ref}/{path}",
        "https://raw.githubusercontent.com/acme/kit/{ref}/{path}#sha256=" + "0" * 64,
    ],
)
def test_any_url_gives_the_form_that_fullsend_accepts(project, kit, form, path):
    kit.commit({"README.md": "Nothing yet.\n"})
    commit = kit.commit(FILES, branch="feature/new/thing")
    kit.tag("v3", commit, annotated=True)
    for ref in ("feature/new/thing", "refs/heads/feature/new/thing", "v3", commit.id[:9], commit.id.upper()):
        assert project.run("hash", "--url", form.format(ref=ref, path=path)).stdout == f"{commit.pin(path)}\n"


def test_gitlab_subgroup(project, forge):
    commit = forge.repo("team/sub/kit", "git.example.com").commit(FILES)
    document = project.run("hash", "--json", "https://git.example.com/team/sub/kit/-/blob/main/skills/a").json
    assert (document["url"], document["commit"], document["is_tree"]) == (commit.pin("skills/a"), commit.id, True)


@pytest.mark.parametrize("url", ["https://example.com/policy.yaml?v=2", "https://example.com/a/b/raw/c/policy.yaml"])
def test_plain_download(project, forge, url):
    pin = forge.file(url, "version: 1\n")
    assert project.run("hash", "--url", url).stdout == f"{pin}\n"


def test_redirect_to_another_host_is_refused(project, forge):
    forge.file("https://example.org/policy.yaml", "version: 1\n")
    forge.inject(faults.redirect("https://example.org/policy.yaml"))
    project.run("hash", "https://example.com/policy.yaml", expect=1)
    assert [request.host for request in forge.requests] == ["example.com"]


@pytest.mark.parametrize(
    ("url", "code"),
    [
        ("https://github.com/acme/kit/blob/nope/harness/fix.yaml", "unknown-ref"),
        ("https://github.com/acme/kit/blob/main/nope.yaml", "not-found"),
        ("https://github.com/acme/nope/blob/main/x.yaml", "no-repository"),
        ("https://github.com/acme/kit/?tab=readme", "invalid-url"),
        ("http://github.com/acme/kit/blob/main/harness/fix.yaml", "invalid-url"),
        ("https://secret@github.com/acme/kit/blob/main/harness/fix.yaml", "invalid-url"),
    ],
)
def test_bad_url(project, kit, url, code):
    kit.commit(FILES)
    result = project.run("hash", "--json", url, expect=1)
    assert [problem["code"] for problem in result.json["problems"]] == [code]
    assert "secret" not in result.stdout


def test_local_copy_has_the_digest_of_its_upstream(project, kit):
    commit = kit.commit(FILES)
    project.write({**FILES, "skills/a/.git/HEAD": "ref\n"})
    for path in ("skills/a", "harness/fix.yaml"):
        assert project.run("hash", project.dir / path).stdout == f"{commit.digest(path)}\n"


@given(st.dictionaries(st.text("aZ.-é ", min_size=1, max_size=4).map("f{}x".format), st.binary(), min_size=1))
def test_local_digests(project, files):
    project = project.sibling()
    project.write({f"tree/{name}": data for name, data in files.items()})
    assert project.run("hash", ".fullsend/tree").stdout.strip() == tree_hash(files)
    assert project.run("hash", f".fullsend/tree/{min(files)}").stdout.strip() == file_hash(files[min(files)])


def test_bad_path(project):
    project.write({"linked/a": "a", "linked/b": Symlink("a")})
    (project.root / "empty").mkdir()
    assert "linked/b: it is a link" in project.run("hash", ".fullsend/linked", expect=1).stderr
    assert "empty: the folder holds no files" in project.run("hash", "empty", expect=1).stderr
    assert "nope: cannot read it: No such file" in project.run("hash", "nope", expect=1).stderr
    project.run("hash", "--url", "empty", expect=2)


def test_warnings_are_passed_on(project, kit):
    commit = kit.commit(FILES)
    (blocked := project.root / "a file").write_text("")
    document = project.run("hash", "--json", commit.pin("skills/a"), "--cache-dir", blocked / "store").json
    assert [problem["code"] for problem in document["problems"]] == ["store-unwritable"]
