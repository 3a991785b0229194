import pytest

from tests.reports.history import changed_files, commit_all
from tests.support import Executable, Symlink, allow_list, config, harness, skill
from tests.support.checkout import git


@pytest.fixture(autouse=True)
def committed(project, kit):
    commit_all(project)


def test_a_moved_pin_shows_files_content_and_scripts(project, kit):
    new = kit.base.repo.commit({"agents/base.md": "Read it.\nFix it.\n", "scripts/post.sh": Executable("echo done")})
    kit.pin(new)
    was, now = (f"acme/agents@{commit.id[:7]}" for commit in (kit.base, new))
    head = project.run("diff", "--json").json["commit"]

    assert project.run("diff").stdout == (
        "Access:\n  agent review, agent triage\n    changed: host scripts: edited scripts/post.sh (post_script)\n\n"
        f"Pins:\n  {was} -> {now}\n\n"
        "Entries:\n  updated agent review\n  updated agent triage\n\n"
        "Resources:\n"
        "  modified acme/agents agents/base.md (+1 -1), for agent review, agent triage\n"
        "  modified acme/agents scripts/, for agent review, agent triage\n"
        "    modified scripts/post.sh (+1 -1)\n\n"
        f"--- {was}/agents/base.md\n+++ {now}/agents/base.md\n@@ -1,2 +1,2 @@\n Read it.\n-Judge it.\n+Fix it.\n\n"
        f"--- {was}/scripts/post.sh\n+++ {now}/scripts/post.sh\n@@ -1 +1 @@\n-echo after\n+echo done\n"
        "\\ No newline at end of file\n\n"
        f"2 entries and 2 resources changed since HEAD ({head[:7]}), including 1 script for the host.\n"
    )
    assert "@@" not in project.run("diff", "--stat", "--exit-code", expect=1).stdout


def test_a_pin_that_moves_over_the_same_content_fetches_nothing(forge, project, kit):
    kit.pin(kit.base.repo.commit({"README.md": "Hello.\n"}))
    forge.clear_traffic()

    result = project.run("diff", "--cache-dir", project.home / "empty", "--json")
    assert {resource["action"] for resource in result.json["resources"]} == {"moved"}
    assert {request.kind for request in forge.requests} <= {"advertise", "ls-refs"}


def test_each_kind_of_change_to_a_file(project, kit):
    changes = {
        "scripts/pre.sh": "echo before\n",
        "scripts/lib/words.txt": b"sourced\0\n",
        "skills/common/refs/style.md": None,
        "skills/common/logo.png": b"\x89PNG\0",
        "skills/common/tool": "#!/bin/sh\n",
        "skills/common/latin.md": b"caf\xe9\r\n",
    }
    kit.pin(kit.base.repo.commit(changes))

    files = changed_files(project)
    assert {path: (f["action"], f["mode"], f["runs"], f["is_binary"], f["hunks"][1:]) for path, f in files.items()} == {
        "scripts/pre.sh": ("modified", "-x", "host", False, []),
        "scripts/lib/words.txt": ("added", "", "host", False, ["+sourced\0"]),
        "skills/common/refs/style.md": ("removed", "", "", False, ["-Be brief."]),
        "skills/common/logo.png": ("added", "", "", True, []),
        "skills/common/tool": ("added", "", "sandbox", False, ["+#!/bin/sh"]),
        "skills/common/latin.md": ("added", "", "", False, ["+caf\\xe9\r"]),
    }


def test_a_script_with_no_folder_is_called_out_too(project, kit):
    text = kit.base.files["harness/base.yaml"].decode().replace("scripts/post.sh", "finish")
    kit.pin(kit.base.repo.commit({"harness/base.yaml": text, "finish": "echo bye\n"}))

    assert changed_files(project)["finish"]["runs"] == "host"


def test_another_skill_in_the_same_slot_is_not_a_modification(project, kit):
    other = kit.skills.repo.commit({"skills/other/SKILL.md": skill("other")})
    kit.pin(kit.base, skills=[other.pin("skills/other")])

    resources = project.run("diff", "--json").json["resources"]
    assert [(r["action"], (r["after"] or r["before"])["path"]) for r in resources] == [
        ("removed", "skills/audit/"),
        ("added", "skills/other/"),
        ("removed", "skills/words/"),
    ]
    assert "+name: other\n" in project.run("diff").stdout


def test_a_renamed_prompt_is_compared_with_the_one_that_it_replaces(project, kit):
    text = kit.base.files["harness/base.yaml"].decode().replace("agents/base.md", "prompts/main.md")
    kit.pin(kit.base.repo.commit({"harness/base.yaml": text, "prompts/main.md": "Read it.\n"}))

    output = project.run("diff").stdout
    assert "modified acme/agents prompts/main.md (was agents/base.md) (-1)" in output
    assert f"--- acme/agents@{kit.base.id[:7]}/agents/base.md\n" in output


def test_a_move_to_a_fork_is_compared_under_the_allow_list_of_its_time(forge, project, kit):
    modes = {path: Executable(data) if path.endswith(".sh") else data for path, data in kit.base.files.items()}
    fork = forge.repo("mine/agents").commit(modes | {"agents/base.md": "Read it.\n"})
    text = harness(base=fork.pin("harness/base.yaml"), allowed_remote_resources=None)
    project.write({"config.yaml": config(allow=allow_list("mine")), "harness/review.yaml": text})
    project.write({"harness/triage.yaml": None})
    project.run("lock")

    assert {path: file["hunks"][2:] for path, file in changed_files(project.clone()).items()} == {
        "agents/base.md": ["-Judge it."]
    }


def test_overrides_of_every_kind_are_called_out(project, kit):
    project.write({"ours/style.md": "Ours.\n", "ours/prompt.md": "Ours.\n", "ours/post.sh": "true\n"})
    own = {"agent": "ours/prompt.md", "post_script": "ours/post.sh"}
    own["skills"] = [{"skills/common": {"refs/style.md": "ours/style.md", "refs/new.md": "ours/style.md"}}]
    paths = ["agents/base.md", "scripts/pre.sh", "scripts/post.sh"]
    paths += [f"skills/common/refs/{name}.md" for name in ("style", "new", "other")]
    kit.pin(kit.base.repo.commit(dict.fromkeys(paths, "Changed.\n")), **own)

    found = {path: [(o["entry"], o["by"]) for o in f["overridden"]] for path, f in changed_files(project).items()}
    assert found == {
        "agents/base.md": [("agent review", "ours/prompt.md")],
        "scripts/post.sh": [("agent review", "ours/post.sh")],
        "scripts/pre.sh": [],
        "skills/common/refs/new.md": [("agent review", "ours/style.md")],
        "skills/common/refs/other.md": [],
        "skills/common/refs/style.md": [("agent review", "ours/style.md")],
    }
    assert (
        "Changed upstream, but overridden here:\n"
        "  acme/agents agents/base.md: agent review uses ours/prompt.md instead (.fullsend/harness/review.yaml:2)\n"
    ) in project.run("diff").stdout


def test_a_local_skill_that_shadows_an_inherited_one_is_an_override(project, kit):
    project.write({"ours/mine/SKILL.md": skill("common")})
    kit.pin(kit.base.repo.commit({"skills/common/refs/style.md": "Be long.\n"}), skills=["ours/mine"])

    assert [own["by"] for own in changed_files(project)["skills/common/refs/style.md"]["overridden"]] == ["ours/mine"]


def test_it_says_when_it_cannot_tell_what_is_overridden(project, kit):
    kit.pin(kit.base.repo.commit({"agents/base.md": "New.\n"}))
    project.write({"harness/review.yaml": "base: ["})

    result = project.run("diff")
    assert "+New.\n" in result.stdout
    assert "could not tell which files agent review overrides" in result.stderr


def test_old_bytes_are_fetched_and_their_absence_is_stated(forge, project, kit):
    kit.pin(kit.base.repo.commit({"scripts/pre.sh": Executable("echo new\n")}))
    clone = project.clone()
    before = clone.snapshot()

    offline = clone.run("diff", "--offline")
    assert offline.stdout.startswith("Access:\n  agent review, agent triage\n    changed: could not be read: ")
    assert "Other scripts on the host:\n  acme/agents scripts/\n" in offline.stdout
    assert offline.stdout.endswith("; 1 resource could not be compared.\n")
    assert "run it without --offline" in offline.stderr
    assert clone.run("diff") == project.run("diff")
    assert clone.snapshot() == before


def test_a_digest_that_the_commit_disputes_is_an_error(project, kit):
    project.write({"sendlock.lock": project.read("sendlock.lock").replace(kit.base.digest("agents/base.md"), "e" * 64)})

    assert "lock-mismatch" in [problem["code"] for problem in project.run("diff", "--json", expect=1).json["problems"]]


def test_a_narrowed_agent_says_so(project, kit):
    project.run("lock", "triage", "--forge", "github")

    assert "  updated agent triage: forge all -> github\n" in project.run("diff").stdout


@pytest.mark.parametrize("old_config", ["agents: [", Symlink("real.yaml")])
def test_an_old_config_that_cannot_be_read_is_no_obstacle(project, kit, old_config):
    project.write({"real.yaml": project.read("config.yaml"), "config.yaml": None})
    project.write({"config.yaml": old_config})
    commit_all(project)
    kit.pin(kit.base.repo.commit({"agents/base.md": "New.\n"}))

    assert list(changed_files(project)) == ["agents/base.md"]


def test_a_replaced_host_file_is_an_override(project, kit):
    text = kit.base.files["harness/base.yaml"].decode() + "host_files: [{src: env/a.env, dest: /tmp/a.env}]\n"
    own = [{"src": "ours.env", "dest": "/tmp/a.env"}]
    kit.pin(kit.base.repo.commit({"harness/base.yaml": text, "env/a.env": "A=1\n"}), host_files=own)
    commit_all(project)
    kit.pin(kit.base.repo.commit({"env/a.env": "A=2\n"}), host_files=own)

    assert [own["by"] for own in changed_files(project)["env/a.env"]["overridden"]] == ["ours.env"]


def test_a_plain_download_whose_old_bytes_are_gone_is_only_a_warning(forge, project, kit):
    for text in ("Old.\n", "New.\n"):
        git(project, "commit", "--all", "--allow-empty", "--message=Move")
        kit.pin(kit.base, agent=forge.file("https://github.com/acme/prompt.md", text))

    assert changed_files(project)["acme/prompt.md"]["hunks"][1:] == ["-Old.", "+New."]
    assert [problem["code"] for problem in project.clone().run("diff", "--json").json["problems"]] == ["not-compared"]
