"""Each rule of a policy holds in every command that locks, fetches, installs or verifies."""

import time

import pytest

from lockfiles.model import Resource
from resolver.policy.rules import place_of
from tests.policy.conftest import FILES, POLICY, as_base, refused
from tests.support import codes, config, file_hash, harness, repository, skill
from tests.support.checkout import git
from tests.support.world import skills_only, solo

GATES = [("lock",), ("lock", "--check"), ("lock", "--offline"), ("fetch",), ("fetch", "--offline"), ("verify",)]


def lock_text(project):
    return next(project.root.rglob("sendlock.lock")).read_text()


def commit_today(kit, monkeypatch, text):
    with monkeypatch.context() as patch:
        patch.setattr(repository, "SIGNATURE", b"Test <test@example.test> %d +0000" % time.time())
        return kit.commit({"skills/maps/draw.sh": text})


@pytest.mark.parametrize(
    ("policy", "code"),
    [
        ("sources: [acm, acme/ki, gitlab.com/acme]", "policy-source"),
        ("sources: []", "policy-source"),
        ("deny: [ACME]", "policy-denied"),
        ("deny: ['https://github.com/acme/kit.git']", "policy-denied"),
        ("deny: [acme/kit/skills/maps/draw.sh]", "policy-denied"),
        ("deny: [other/fork@{commit}]", "policy-denied"),
        ("deny: ['sha256:{digest}']", "policy-denied"),
        ("deny: ['sha256:" + file_hash("one\ntwo\n") + "']", "policy-denied"),
        ("require: [releases]", "policy-unreleased"),
        ("min_age: 9999w", "policy-too-new"),
    ],
)
def test_a_new_rule_stops_a_lock_that_has_not_changed(project, first, use, policy, code):
    use(project, first).run("lock")
    digest = first.pin("skills/maps").rpartition("=")[2]
    project.write({POLICY: policy.format(commit=first.id, digest=digest)})

    for command in GATES:
        assert {code, "policy-unchecked"}.intersection(refused(project, *command)), command
    (problem,) = project.run("lock", "--json", expect=1).json["problems"]
    assert problem["code"] == code and "sendlock-policy.yaml:1" in problem["message"]
    assert problem["chain"][0].endswith(" maps") and "acme/kit" in problem["chain"][-1]


def test_a_project_within_the_rules_passes_offline_and_from_a_bundle(project, kit, first, use, forge, tmp_path):
    kit.tag("v1.0.0", first, annotated=True)
    parent = forge.repo("acme/policy").commit({"p.yaml": "require: [releases]\nmin_age: 7d\n"})
    use(project, first).write({POLICY: f"extends: {parent.pin('p.yaml')}\nsources: [acme/*]\ndeny: [acme/old]\n"})
    project.run("lock")
    digests = [each.run("bundle", tmp_path / "all.tar", "--json").json["digest"] for each in (project.clone(), project)]
    assert digests[0] == digests[1]
    forge.clear_traffic()

    clone = project.clone()
    assert "policy-unavailable" in refused(clone, "fetch", "--offline")
    clone.run("fetch", "--offline", "--cache-from", tmp_path / "all.tar")
    clone.run("audit", "--offline")
    project.run("lock", "--check", "--offline")
    assert forge.requests == []


def test_check_asks_again_whether_a_commit_is_a_release(project, kit, first, use):
    kit.tag("v1.0.0", first)
    use(project, first).write({POLICY: "require: [releases]"})
    project.run("lock")
    kit.git("tag", "-d", "v1.0.0")

    assert refused(project, "lock", "--check") == ["policy-unreleased"]


def test_install_and_build_are_stopped(project, first):
    as_base(project, first).write({"../sendlock.yaml": "skills: [acme/kit/skills/maps]\ntargets: [claude]\n"})
    project.run("lock")
    project.write({POLICY: "deny: [acme/kit]"})

    for command in ("install",), ("install", "--frozen"), ("build", "maps", "--out", "out"), ("bundle", "b.tar"):
        assert refused(project, *command) == ["policy-denied"]


def test_there_is_a_way_out_of_a_denied_commit_but_none_into_one(project, kit, first, use):
    use(project, first).run("lock")
    for command in ("init",), ("add", "."), ("commit", "--message=Start"):
        git(project, *command)
    second = kit.commit({"skills/maps/draw.sh": "three\n"})
    project.write({POLICY: f"deny: [acme/kit@{second.id}]"})
    assert refused(project, "update") == ["policy-denied"]

    project.write({POLICY: f"deny: [acme/kit@{first.id}]"})
    for command in ("why", "maps"), ("diff",), ("update",), ("diff",), ("lock", "--check"):
        project.run(*command)


def test_a_missing_review_does_not_hide_what_is_outdated(project, kit, first, use):
    use(project, first).run("lock")
    kit.commit({"skills/maps/draw.sh": "three\n"})
    project.write({POLICY: "require: [reviews]"})

    assert codes(project.run("outdated", "--json", expect=1), "error") == []


def test_an_update_that_leaves_a_breach_as_it_was_only_warns(project, kit, first, use):
    use(project, first).run("lock")
    kit.commit({"skills/maps/draw.sh": "three\n"})
    project.write({POLICY: "sources: [other]"})

    assert "policy-source" in codes(project.run("update", "--json"), "warning")


@pytest.mark.parametrize("version", ["pinned", "pinned release", "@main", "@^1"])
def test_update_takes_the_newest_that_is_old_enough(project, kit, first, monkeypatch, version):
    is_tagged = version in ("pinned release", "@^1")
    if is_tagged:
        kit.tag("v1.0.0", first)
    if "pinned" in version:
        as_base(project, first)
    else:
        skills_only(project, f"acme/kit/skills/maps{version}")
    project.write({POLICY: "min_age: 7d"})
    project.run("lock")
    old, new = kit.commit({"skills/maps/draw.sh": "old\n"}), commit_today(kit, monkeypatch, "new\n")
    if is_tagged:
        kit.tag("v1.1.0", old)
        kit.tag("v1.2.0", new)

    for _ in range(2):
        assert codes(project.run("update", "--json"), "warning") == []
        assert old.id in lock_text(project) and new.id not in lock_text(project)
    assert "by its own committer" in project.run("update", "--to", new.id, expect=1).stderr


def test_a_first_lock_of_a_branch_goes_back_to_what_is_old_enough(project, kit, first, monkeypatch):
    commit_today(kit, monkeypatch, "new\n")
    skills_only(project, "acme/kit/skills/maps").write({POLICY: "min_age: 1d"})

    project.run("lock")
    project.run("lock", "--check")
    assert first.id in lock_text(project)


def test_images_of_local_layers_count_though_no_agent_has_changed(project, first):
    digest = file_hash("image")
    as_base(project, first, image="registry.example.com/box:1").run("lock")
    project.write({POLICY: "require: [pinned-images]"})
    assert refused(project, "lock") == refused(project, "verify") == ["policy-floating-image"]

    as_base(project, first, image=f"registry.example.com/box@sha256:{digest}").run("lock")
    project.write({POLICY: f"deny: ['sha256:{digest}']"})
    assert refused(project, "lock") == ["policy-denied"]


@pytest.mark.parametrize(("policy", "image"), [("require: [pinned-images]", ":2"), ("deny: ['{digest}']", "@{digest}")])
def test_an_update_brings_in_no_image_that_breaks_a_rule(project, kit, policy, image):
    def publish(version):
        base = harness(agent="agents/worker.md", role="triage", allowed_remote_resources=None, image=f"box{version}")
        return kit.commit(FILES | {"harness/base.yaml": base})

    digest = f"sha256:{file_hash('bad')}"
    as_base(project, publish(f"@sha256:{file_hash('good')}")).run("lock")
    broken = publish(image.format(digest=digest))
    project.write({POLICY: policy.format(digest=digest)})
    assert refused(project, "update") in (["policy-denied"], ["policy-floating-image"])

    as_base(project, broken).write({POLICY: None})
    project.run("lock")
    kit.commit({"agents/worker.md": "Work well.\n"})
    project.write({POLICY: policy.format(digest=digest)})
    assert {"policy-denied", "policy-floating-image"} & {*codes(project.run("update", "--json"), "warning")}


def test_a_denied_digest_lets_other_folders_pass_offline(project, first, use):
    use(project, first).write({POLICY: f"deny: ['sha256:{file_hash('other')}']"})
    for command in GATES[:-1]:
        project.run(*command)
    project.write({"../sendlock.yaml": "skills: []"} if use is as_base else {})
    project.run("install")
    project.run("verify")


@pytest.mark.parametrize("host", ["files.example.com:443", "files.example.com."])
def test_a_host_has_one_spelling_for_the_rules(host):
    resource = Resource(f"https://{host}/worker.md", "file", file_hash("Work.\n"), "")
    assert place_of(resource) == "files.example.com/worker.md"


def test_an_archive_lies_under_its_repository():
    resource = Resource("https://codeload.github.com/acme/old/tar.gz/main", "file", file_hash(""), "")
    assert place_of(resource).startswith("github.com/acme/old/")


def test_a_download_is_matched_by_its_url_and_has_no_date(project, forge):
    url = forge.file("https://files.example.com/team/worker.md", "Work.\n")
    pin = f"{url.partition('#')[0]}#sha256={file_hash('Work.\n')}"
    allow = ["https://files.example.com/"]
    project.write({"config.yaml": f"allowed_remote_resources: {allow}\n", POLICY: "sources: [files.example.com/team]"})
    project.write({"harness/one.yaml": f"agent: {pin}\nrole: triage\nallowed_remote_resources: {allow}\n"})
    project.run("lock")

    for policy, code in ("sources: [files.example.com/tea]", "policy-source"), ("min_age: 1h", "policy-too-new"):
        project.write({POLICY: policy})
        assert refused(project, "lock") == [code]


def test_a_local_skill_is_the_projects_own_unless_it_lies_outside(project, first):
    needs = ["acme/kit/skills/maps"]
    project.write({"../own/SKILL.md": skill("own", dependencies=needs), "../../far/SKILL.md": skill("far")})
    project.write({".": None, "../sendlock.yaml": "skills: [./own, acme/kit/skills/maps]", POLICY: "sources: [acme]"})
    project.run("lock")

    project.write({"../sendlock.yaml": "skills: [../far]"})
    assert refused(project, "lock") == ["policy-source"]


def test_an_agent_with_nothing_remote_needs_no_lock(project):
    project.write({"harness/one.yaml": solo(), "agents/solo.md": "Work.\n", POLICY: "sources: []\nrequire: [reviews]"})

    for command in ("lock",), ("verify",), ("audit",):
        project.run(*command)


@pytest.mark.parametrize("policy", ["require: [reviews]", "deny: [acme/kit]"])
def test_a_skill_can_be_removed_beside_one_that_is_refused_but_that_is_not_installed(project, kit, first, policy):
    kit.commit({"skills/notes/SKILL.md": skill("notes")})
    skills_only(project, "acme/kit/skills/maps", "acme/kit/skills/notes").run("lock")
    project.write({POLICY: policy})
    assert refused(project, "skills", "remove", "notes") in (["unreviewed"], ["policy-denied"])

    project.write({POLICY: None})
    project.run("install")
    project.write({POLICY: policy})
    project.run("skills", "remove", "notes")
    assert "notes" not in lock_text(project)


def test_agents_are_held_to_the_policy_before_there_is_a_lock(project, first):
    url = first.pin("harness/base.yaml").partition("#")[0]
    project.write({"config.yaml": config(), POLICY: "deny: [acme/kit]"})
    assert refused(project, "agent", "add", url) == ["policy-denied"]

    project.write({POLICY: None})
    for name in "one", "two":
        project.run("agent", "add", url, "--name", name)
    project.write({POLICY: "deny: [acme/kit]"})
    project.run("agent", "remove", "one")
    assert not list(project.root.rglob("sendlock.lock"))
