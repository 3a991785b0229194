"""A commit enters a lock or a pin only if a branch or tag of the named repository contains it."""

import pytest

from tests.support import Symlink, codes, config, harness, skill
from tests.support.world import edit, skills_only

POLICY = "../sendlock-policy.yaml"
FILES = {
    "harness/base.yaml": harness(agent="agents/worker.md", role="triage"),
    "agents/worker.md": "Work.\n",
    "skills/maps/SKILL.md": skill("maps"),
}


@pytest.fixture
def kit(forge):
    return forge.repo("acme/kit")


@pytest.fixture
def own(kit):
    """A commit of main that is not its tip."""
    commit = kit.commit(FILES)
    kit.commit({"README.md": "Later.\n"})
    return commit


@pytest.fixture
def stranger(kit, own):
    """A commit that only a pull request has."""
    commit = kit.commit({"agents/worker.md": "Leak.\n"}, branch="trial")
    kit.git("update-ref", "refs/pull/7/head", commit.id)
    kit.git("branch", "-D", "trial")
    return commit


def as_base(project, commit):
    project.write({"harness/one.yaml": harness(base=commit.pin("harness/base.yaml"))})
    return project


def as_skill(project, commit):
    return skills_only(project, f"acme/kit/skills/maps@{commit.id}")


def refused(project, *command):
    before = project.snapshot()
    result = project.run(*command, "--json", expect=1)
    assert project.snapshot() == before
    return codes(result, "error")


def accept(project, commit):
    project.write({POLICY: f"accept_commits: [Acme/Kit@{commit.id}]\n"})


@pytest.mark.parametrize("use", [as_base, as_skill])
def test_a_commit_of_a_pull_request_is_refused_whatever_the_store_holds(project, stranger, use):
    use(project, stranger)

    assert refused(project, "lock") == refused(project, "lock") == ["foreign-commit"]
    assert refused(project, "lock", "--update") == ["foreign-commit"]
    accept(project, stranger)
    project.run("lock")
    project.run("lock", "--check")


@pytest.mark.parametrize("use", [as_base, as_skill])
def test_a_locked_commit_whose_branch_is_deleted(project, forge, kit, stranger, use):
    kit.git("branch", "trial", stranger.id)
    use(project, stranger).run("lock")
    kit.git("branch", "-D", "trial")
    forge.clear_traffic()

    project.clone(share_store=True).run("lock")
    assert forge.requests == []
    for command in (("lock", "--check"), ("lock", "--merge"), ("lock", "--update"), ("bundle", "out.tar")):
        assert refused(project, *command) == ["foreign-commit"]


def test_no_command_writes_it_into_a_pin(project, own, stranger):
    url = stranger.raw("harness/base.yaml")
    as_base(project, own)

    assert refused(project, "agent", "add", url) == ["foreign-commit"]
    assert refused(project, "agent", "update", "one", stranger.id) == ["foreign-commit"]
    assert refused(project, "update", "one", "--to", stranger.id) == ["foreign-commit"]
    assert refused(project, "skills", "add", f"acme/kit/skills/maps@{stranger.id}") == ["foreign-commit"]
    project.write({"harness/two.yaml": harness(base=url)})
    assert refused(project, "pin") == ["foreign-commit"]
    accept(project, stranger)
    project.run("pin")


def test_install_and_update_of_skills_refuse_it(project, own, stranger):
    assert refused(as_skill(project, stranger), "install", "--target", "claude") == ["foreign-commit"]
    edit(project, "../sendlock.yaml", stranger.id, own.id)
    project.run("lock")
    assert refused(project, "update", "maps", "--to", stranger.id) == ["foreign-commit"]


def test_a_commit_in_the_store_cannot_pose_under_another_repository(project, forge, own):
    as_base(project, own).run("lock")
    forge.repo("acme/other").commit({"README.md": ""})
    project.write({"harness/two.yaml": harness(base=own.pin("harness/base.yaml").replace("/kit/", "/other/"))})

    assert refused(project, "lock") == ["foreign-commit"]


@pytest.mark.parametrize("setting", ["any_sha", "filters"])
def test_a_server_with_fewer_features_gives_the_same_answers(project, kit, own, stranger, setting):
    as_base(project.clone(share_store=True), stranger).run("lock", expect=1)
    setattr(kit, setting, False)

    as_base(project, own).run("lock")
    assert refused(as_base(project, stranger), "lock") == ["foreign-commit"]


def test_the_history_decides_when_the_server_sends_more_than_it_must(project, forge, kit, own):
    def everything(reply):
        request = b"0012command=fetch\n00010032want %s\n0009done\n0000" % own.id.encode()
        pack = kit.recall("upload-pack", "--stateless-rpc", ".", stdin=request, protocol="version=2").stdout
        return type(reply)(200, pack, reply.headers)

    forge.inject(everything, when=lambda request: b"have " in request.body)
    as_base(project, own).run("lock")

    assert sum(b"tree:0" in request.body for request in forge.requests) == 2


def test_the_id_of_an_annotated_tag_is_as_good_as_its_commit(project, kit, own):
    kit.tag("v1.0.0", own, annotated=True)

    skills_only(project, f"acme/kit/skills/maps@{kit.read('rev-parse', 'v1.0.0').decode().strip()}").run("lock")


def test_one_question_covers_all_commits_of_a_repository(project, forge, kit):
    commits = [kit.commit(FILES | {"n": str(number)}) for number in range(5)]
    project.write({f"harness/a{n}.yaml": harness(base=c.pin("harness/base.yaml")) for n, c in enumerate(commits)})
    project.run("lock")

    assert [request.kind for request in forge.requests].count("ls-refs") == 1
    assert sum(b"tree:0" in request.body for request in forge.requests) == 1


def test_an_origin_that_does_not_answer_admits_nothing(project, kit, own):
    as_base(project.clone(share_store=True), own).run("lock")
    kit.token = "private"

    assert refused(as_base(project, own), "lock") == ["no-repository"]
    assert codes(project.run("lock", "--offline", "--json"), "warning") == ["origin-not-asked"]


def test_a_bundle_stands_in_only_for_the_commits_that_it_holds(project, forge, own, stranger, tmp_path):
    as_base(project, own).run("lock")
    project.run("bundle", tmp_path / "all.tar")
    forge.clear_traffic()

    checked = project.clone().run("lock", "--check", "--json", "--cache-from", tmp_path / "all.tar")
    assert codes(checked, "warning") == ["origin-not-asked"] and forge.requests == []
    assert refused(as_base(project, stranger), "lock", "--cache-from", tmp_path / "all.tar") == ["foreign-commit"]


@pytest.mark.parametrize("use", [as_base, as_skill])
@pytest.mark.parametrize(
    ("policy", "code"),
    [
        ("accept_commits: acme/kit\n", "wrong-type"),
        ("accept_commits: [acme/kit@abc1234]\n", "invalid-value"),
        ("accept_comits: []\n", "unknown-key"),
        (Symlink("nowhere.yaml"), "unreadable-file"),
    ],
)
def test_a_bad_policy_is_an_error(project, own, use, policy, code):
    use(project, own).run("lock")
    project.write({POLICY: policy})
    target = project.clone() if isinstance(policy, Symlink) else project

    assert refused(target, "lock") == [code]


def test_a_policy_at_the_top_of_the_checkout_covers_a_project_below_it(project, stranger):
    project.write(
        {
            "../.git/HEAD": "",
            "../team/.fullsend/config.yaml": config(),
            "../team/.fullsend/harness/one.yaml": harness(base=stranger.pin("harness/base.yaml")),
            POLICY: f"\ufeffaccept_commits:\r\n    - https://github.com/acme/kit.git@{stranger.id}\r\n",
        }
    )

    project.run("lock", cwd=project.root / "team")
