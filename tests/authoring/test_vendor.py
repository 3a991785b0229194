"""`vendor`, the upkeep of a vendored cache, and what `verify` asks of git."""

import shutil

import pytest

import sendlock
from tests.support import Symlink, codes, config, harness, skill
from tests.support.checkout import git

CACHE = ".fullsend-cache"
PYTHON_IGNORES = "__pycache__/\nlib/\nenv/\n*.env\n*.json\n"
FILES = {
    "harness/one.yaml": harness(agent="agents/a.md", role="r", pre_script="scripts/one.sh", skills=["skills/s"]),
    "harness/two.yaml": harness(agent="agents/a.md", role="r", pre_script="scripts/two.sh"),
    "agents/a.md": "Work.\r\n",
    "scripts/one.sh": "true\n",
    "scripts/two.sh": "false\n",
    "scripts/lib/common.sh": "# old\n",
    "skills/s/SKILL.md": skill("s"),
    "skills/s/env/.DS_Store": "Committed upstream.\n",
}


def register(project, commit, names=("one", "two")):
    project.write({"config.yaml": config({name: commit.pin(f"harness/{name}.yaml") for name in names})})


@pytest.fixture
def upstream(forge):
    return forge.repo("acme/kit").commit(FILES)


@pytest.fixture
def checkout(project, upstream):
    register(project, upstream)
    project.write({"../.gitignore": PYTHON_IGNORES, "../.gitattributes": "* text=auto eol=crlf\n"})
    git(project, "init")
    return project


@pytest.fixture
def vendored(checkout):
    checkout.run("vendor")
    commit(checkout)
    return checkout


def commit(project):
    git(project, "add", "--all")
    git(project, "commit", "--message=Save")


def cloned(project):
    clone = project.sibling()
    shutil.rmtree(clone.root)
    git(project, "clone", project.root, clone.root)
    return clone


def committed_cache(project):
    commit(project)
    return git(project, "ls-tree", "-r", "HEAD", "--", CACHE, f".fullsend/{CACHE}")


def errors(project, *command):
    problems = project.run(*command, "--json", expect=1).json["problems"]
    return [problem for problem in problems if problem["severity"] == "error"]


def test_a_clone_has_every_byte_whatever_the_repository_s_rules(vendored, forge):
    clone = cloned(vendored)
    forge.close()
    clone.run("verify")
    assert clone.read(f"../{CACHE}/url-index.json") == clone.read(f"{CACHE}/url-index.json")
    assert clone.run("vendor", "--json").json["written"] == []
    assert git(clone, "status", "--porcelain") == ""


def test_what_fullsend_does_in_use_stays_out_of_git(vendored, upstream):
    scripts = f"{CACHE}/resources/sha256/{upstream.digest('scripts')}"
    vendored.write(
        {
            f"{CACHE}/fetch-audit.jsonl": "{}\n",
            f"{scripts}/scripts": Symlink("tree"),
            f"{scripts}/tree/__pycache__/a.pyc": "",
            f"{CACHE}/resources/sha256/{'0' * 64}/content": "Fetched at run time.\n",
        }
    )
    (vendored.dir / scripts / "tree/one.sh").chmod(0o755)
    assert git(vendored, "status", "--porcelain") == ""


@pytest.mark.parametrize("command", [["update"], ["agent", "update", "one"], ["agent", "remove", "one"]])
def test_a_command_leaves_the_cache_as_vendoring_afresh_would(vendored, upstream, command):
    upstream.repo.commit({"scripts/lib/common.sh": "# new\n"})
    vendored.run(*command)
    fresh = vendored.sibling()
    fresh.write({"config.yaml": vendored.read("config.yaml")})
    git(fresh, "init")
    fresh.run("vendor")
    assert committed_cache(vendored) == committed_cache(fresh)


def test_locking_one_agent_keeps_the_others(vendored, upstream):
    newer = upstream.repo.commit({"skills/s/SKILL.md": skill("s", "Newer.\n")})
    vendored.write(
        {"config.yaml": config({"one": newer.pin("harness/one.yaml"), "two": upstream.pin("harness/two.yaml")})}
    )
    vendored.run("lock", "one")
    commit(vendored)
    cloned(vendored).run("verify")
    assert upstream.digest("skills/s") not in git(vendored, "ls-files") + vendored.read(f"{CACHE}/url-index.json")


def test_the_last_agent_takes_the_last_entry_with_it(vendored):
    vendored.write({"config.yaml": config()})
    vendored.run("lock")
    assert [line.rpartition("/")[2] for line in committed_cache(vendored).splitlines()[1:]] == [
        ".gitattributes",
        ".gitignore",
    ]


@pytest.mark.parametrize("command", ["fetch", "lock"])
@pytest.mark.parametrize("lost", [CACHE, f"../{CACHE}", f"{CACHE}/.gitattributes"])
def test_what_was_deleted_is_restored(vendored, command, lost):
    vendored.run("lock")
    vendored.write({lost: None})
    vendored.run("verify", expect=1)
    vendored.run(command)
    assert git(vendored, "status", "--porcelain") == ""


@pytest.mark.parametrize(("rule", "path"), [(f"{CACHE}/", f".fullsend/{CACHE}"), ("*.lock", ".fullsend/sendlock.lock")])
@pytest.mark.parametrize("is_locked", [False, True])
def test_a_rule_that_cannot_be_overruled_is_refused(checkout, rule, path, is_locked):
    if is_locked:
        checkout.run("lock")
    checkout.write({"../.gitignore": f"lib/\n{rule}\n"})
    before = checkout.snapshot()
    (problem,) = errors(checkout, "vendor")
    assert (problem["code"], problem["file"], problem["line"]) == ("git-ignores", ".gitignore", 2)
    assert problem["details"] == [path]
    assert checkout.snapshot() == before


def test_a_folder_in_the_link_s_place_is_not_touched(checkout):
    checkout.write({f"../{CACHE}/notes": "Mine.\n"})
    before = checkout.snapshot()
    assert [problem["code"] for problem in errors(checkout, "vendor")] == ["cannot-vendor"]
    assert checkout.snapshot() == before


def test_verify_names_an_ignored_file_of_the_project_s_own(vendored):
    own = harness(agent="a.md", role="r", pre_script="bin/pre.sh", host_files=[{"src": "env/a", "dest": "/tmp/a"}])
    files = dict.fromkeys(("a.md", "bin/pre.sh", "bin/lib/common.sh", "bin/secret.env", "env/a"), "Text.\n")
    vendored.write({"harness/own.yaml": own, **files})
    found = {problem["line"]: problem["details"] for problem in errors(vendored, "verify")}
    assert found == {2: [".fullsend/bin/lib/common.sh"], 3: [".fullsend/env/a"]}
    git(vendored, "add", "--force", ".fullsend/bin/lib", ".fullsend/env")
    vendored.run("verify")


def test_a_cache_that_was_committed_by_hand_is_checked(checkout):
    checkout.run("lock")
    checkout.write({f"{CACHE}/.gitignore": None})
    checkout.run("verify")
    commit(checkout)
    assert {problem["code"] for problem in errors(checkout, "verify")} == {"git-ignores"}
    checkout.run("vendor")
    commit(checkout)
    cloned(checkout).run("verify")


def test_a_locked_folder_s_own_rules_are_reported(checkout, upstream):
    rules = {"skills/s/.gitignore": "*.log\n", "skills/s/a.log": "One.\r\n", "skills/s/.gitattributes": "*.log text\n"}
    register(checkout, upstream.repo.commit(rules))
    assert codes(checkout.run("vendor", "--json"), "warning") == ["git-ignores", "git-converts"]
    ignored, converted = errors(checkout, "verify")
    assert ignored["file"].endswith("/tree/.gitignore")
    assert converted["file"].endswith("/tree/.gitattributes")
    assert ignored["details"] == converted["details"] == [ignored["file"].replace(".gitignore", "a.log")]


@pytest.mark.parametrize("attribute", ["text", "filter=lfs", "text eol=crlf"])
def test_an_attribute_that_outranks_ours_is_named(vendored, attribute):
    vendored.write({"../.git/info/attributes": f"*.png binary\ncontent {attribute}\n"})
    (problem,) = errors(vendored, "verify")
    assert (problem["code"], problem["file"], problem["line"]) == ("git-converts", ".git/info/attributes", 2)


def test_a_tracked_entry_that_is_not_locked_is_reported(vendored):
    vendored.write({f"{CACHE}/resources/sha256/{'0' * 64}/content": "Stray.\n"})
    vendored.run("verify")
    git(vendored, "add", "--force", ".fullsend")
    assert [problem["code"] for problem in errors(vendored, "verify")] == ["vendor-drift"]
    vendored.run("vendor")
    vendored.run("verify")


def test_a_copy_outside_the_checkout_needs_no_link(vendored):
    copy = vendored.sibling()
    shutil.copytree(vendored.dir, copy.dir, dirs_exist_ok=True)
    before = copy.snapshot()
    copy.run("verify")
    copy.run("fetch")
    assert copy.snapshot() == before


def test_a_restored_entry_is_named_for_the_commit(vendored, upstream):
    vendored.write({f"{CACHE}/resources/sha256/{upstream.digest('scripts')}": None})
    assert vendored.run("vendor", "--json").json["written"] == [f".fullsend/{CACHE}"]


def test_lock_merge_repairs_conflicts_in_the_cache(vendored):
    for name in ("url-index.json", ".gitignore"):
        text = vendored.read(f"{CACHE}/{name}")
        vendored.write({f"{CACHE}/{name}": f"<<<<<<< ours\n{text}\n=======\n{text}\n>>>>>>> theirs\n"})
    vendored.run("lock", "--merge")
    assert git(vendored, "status", "--porcelain") == ""


def test_if_vendored_checks_only_a_committed_cache(checkout):
    assert checkout.run("verify", "--if-vendored").stdout == "Nothing is vendored.\n"
    checkout.run("vendor")
    checkout.write({f"{CACHE}/url-index.json": "{}"})
    assert [problem["code"] for problem in errors(checkout, "verify", "--if-vendored")] == ["index-drift"]


def test_remove_undoes_it(vendored):
    with vendored.activated():
        assert not sendlock.vendor(sendlock.Project.find(), remove=True).is_vendored
    assert committed_cache(vendored) == ""
    vendored.run("verify")
    vendored.run("fetch")
    assert git(vendored, "status", "--porcelain") == ""
    assert vendored.run("vendor", "--remove").stdout == "Nothing is vendored.\n"


@pytest.mark.parametrize("file", ["../.gitignore", ".gitignore", "../.git/info/exclude"])
@pytest.mark.parametrize("rules", [".fullsend-cache/\r\n", "*cache\n*.lock\n", "lib/\n"])
def test_the_lines_that_the_hint_gives_admit_what_a_run_needs(checkout, file, rules):
    own = harness(agent="lib/deep/a.md", role="r")
    checkout.write({"../.gitignore": "", file: rules, "harness/own.yaml": own, "lib/deep/a.md": "Work.\n"})

    for problem in checkout.run("vendor", "--json", expect=1).json["problems"]:
        path = checkout.root / problem["hint"].rpartition(" ")[2]
        path.write_text(path.read_text() + "".join(f"{line}\n" for line in problem["hint"].split("`")[1::2]))

    checkout.run("vendor")
    checkout.run("verify")
