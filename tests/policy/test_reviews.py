"""An approval is for bytes and modes, and `audit` shows the least that is left to read."""

import pytest

import sendlock
from tests.policy.conftest import FILES, POLICY, REVIEWS, as_base, as_skill, refused
from tests.support import Executable, codes
from tests.support.checkout import git

REQUIRED = "require: [reviews]\n"


def relock(project, use, commit):
    use(project, commit).run("lock")


def test_what_is_unreviewed_can_be_locked_and_fetched_but_not_used(project, first, use):
    use(project, first).write({POLICY: REQUIRED})
    assert codes(project.run("lock", "--json"), "warning") == ["unreviewed"]
    project.run("fetch")
    for command in (
        ("lock", "--check"),
        ("verify",),
        ("audit",),
        ("install", "--target", "claude")[: 3 * (use is as_skill)],
    ):
        assert not command or "unreviewed" in refused(project, *command)

    project.run("approve", "maps", "--note", 'Read "all"\nof it \x7f')
    assert project.run("approve", "maps", "--json").json["written"] == []
    project.run("lock", "--check")
    assert project.run("audit", "--offline", "--json").json["pending"] == []


def test_the_same_bytes_need_no_second_review_but_a_new_mode_does(project, kit, first, use):
    use(project, first).write({POLICY: REQUIRED})
    project.run("lock")
    project.run("approve", "maps")
    relock(project, use, kit.commit({"README.md": "Later.\n"}))
    project.run("audit")

    relock(project, use, kit.commit({"skills/maps/SKILL.md": Executable(FILES["skills/maps/SKILL.md"])}))
    (pending,) = project.run("audit", "--json", expect=1).json["pending"]
    assert pending["files"] == [{"path": "skills/maps/SKILL.md", "lines": 1}]


def test_audit_starts_from_the_nearest_approved_version(project, kit, first, use):
    far = kit.commit({"skills/maps/draw.sh": Executable("a\nb\nc\nd\n")})
    for commit in first, far:
        relock(project, use, commit)
        project.run("approve", "maps")
    relock(project, use, kit.commit({"skills/maps/draw.sh": Executable("one\ntwo\nthree\n")}))

    result = project.clone().run("audit", "--diff")
    assert [line for line in result.stdout.splitlines() if line.startswith("+")] == [
        "+++ skills/maps/draw.sh",
        "+three",
    ]
    assert first.id in result.stderr and "`sendlock approve acme/kit/skills/maps`" in result.stderr
    assert len(project.run("approve", "acme/kit/skills/maps", "--json").json["added"]) == 1


def test_another_teams_reviews_count_and_its_exemptions_do_not(project, first, forge):
    team = as_base(project.sibling(), first)
    team.run("lock")
    with team.activated():
        found = sendlock.Project.find()
        assert len(sendlock.approve(found, baseline=True).added) == 3
        sendlock.approve(found, "acme/kit/skills/maps")
        report = sendlock.audit(found)
    assert (report.ok, report.reviewed, report.exempt) == (True, 1, 2)
    shared = forge.repo("other/reviews").commit({"r.toml": team.read(REVIEWS)}).pin("r.toml")

    as_base(project, first).write({POLICY: f"{REQUIRED}reviews: ['{shared}']\n"})
    project.run("lock")
    pending = project.run("audit", "--offline", "--json", expect=1).json["pending"]
    assert sorted(each["url"].rpartition("/")[2] for each in pending) == ["base.yaml", "worker.md"]


def test_branches_merge_and_a_conflict_is_repaired(project, kit, first):
    as_base(project, first).run("lock")
    project.run("approve", "--baseline")
    for command in ("init", "-b", "main"), ("add", "."), ("commit", "-m", "Start"):
        git(project, *command)
    for branch, name in ("one", "agents/worker.md"), ("two", "skills/maps"):
        git(project, "checkout", "-b", branch, "main")
        project.run("approve", f"acme/kit/{name}")
        git(project, "commit", "-am", "Review")
    git(project, "merge", "one")
    assert project.run("audit", "--json").json["reviewed"] == 2

    merged = project.read(REVIEWS)
    *head, ours, theirs, end = merged.splitlines(keepends=True)
    project.write({REVIEWS: "".join([*head, "<<<<<<< a\n", theirs, "=======\n", ours, ">>>>>>> b\n", end])})
    assert refused(project, "audit") == ["merge-conflict"]
    project.run("approve", "--merge")
    assert project.read(REVIEWS) == merged
    project.write({REVIEWS: "\ufeff" + merged.replace("\n", "\r\n")})
    assert project.run("audit", "--json").json["reviewed"] == 2


@pytest.mark.parametrize(
    "text",
    [
        "",
        "version = 2",
        "version = 1\napprovals = [1]",
        'version = 1\napprovals = [{ url = "a", file = "b" }]',
        b"\xff",
    ],
)
def test_bad_reviews_are_an_error_and_are_not_overwritten(project, first, text):
    as_base(project, first).run("lock")
    project.write({POLICY: REQUIRED, REVIEWS: text})

    assert refused(project, "verify") == refused(project, "approve", "maps") == ["invalid-reviews"]


def test_approve_needs_a_known_name_and_a_current_lock(project, kit, first):
    as_base(project, first).run("lock")
    project.run("approve", expect=2)
    assert 'did you mean "maps"?' in project.run("approve", "mapz", expect=1).stderr

    assert refused(as_base(project, kit.commit({"x": "x"})), "approve", "maps") == ["stale-lock"]
