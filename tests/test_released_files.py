"""What sendlock 0.1.0 wrote still opens. Never rewrite the archive: a change of format needs a migration.

The archive holds what that version left of `write_manifests` after `lock`, `install`, `install --user` and
`bundle ../kit.tar`: the checkout, the home folder, the store and the bundle. The store's stamps and memos are left
out, since they hold absolute paths and serve only the checkout that they were made in.
"""

import shutil
import tarfile
from pathlib import Path

import pytest

from tests.support import Executable, config, harness, skill

ARCHIVE = Path(__file__).with_name("released-0.1.0.tar.gz")
LOCKS = ("sendlock.lock", ".fullsend/sendlock.lock", ".fullsend/lock.yaml")
SKILL_FOLDERS = ("checkout/.claude/skills", "checkout/.opencode/skills", "home/.claude/skills")
UPSTREAM = {
    "harness/writer.yaml": harness(
        agent="agents/writer.md",
        role="triage",
        pre_script="scripts/pre.sh",
        skills=["skills/style"],
        allowed_remote_resources=None,
    ),
    "agents/writer.md": "Write.\n",
    "agents/critic.md": "---\nname: critic\ndescription: Argues against a change.\ntools: Read\n---\nFind blockers.\n",
    "scripts/pre.sh": Executable("true\n"),
    "skills/style/SKILL.md": skill("style"),
    "skills/review/SKILL.md": skill("review", dependencies=["../style"]),
    "skills/review/go.sh": Executable("true\n"),
    "skills/review/notes.md": "Theirs.\n",
}
MANIFEST = """\
targets: [claude, opencode]
skills:
  - acme/kit/skills/review@^1.0:
      notes.md: notes.md
  - ./house
subagents:
  - acme/kit/agents/critic.md@main
"""


@pytest.fixture
def kit(forge):
    return publish(forge)


def publish(forge):
    repo = forge.repo("acme/kit")
    repo.tag("v1.0.0", commit := repo.commit(UPSTREAM))
    return commit


def write_manifests(project, kit):
    project.write(
        {
            "config.yaml": config({"notes": "harness/notes.yaml"}),
            "harness/notes.yaml": harness(base=kit.pin("harness/writer.yaml")),
            "../sendlock.yaml": MANIFEST,
            "../notes.md": "Ours.\n",
            "../house/SKILL.md": skill("house"),
        }
    )


@pytest.fixture
def released(project, kit):
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall(project.folder)
    return project


def locks_of(project):
    return {name: (project.root / name).read_bytes() for name in LOCKS}


def installed(project, *path):
    return [project.folder.joinpath(folder, *path) for folder in SKILL_FOLDERS]


@pytest.mark.parametrize("command", ["lock", "lock --offline", "lock --check", "fetch", "install", "update"])
def test_an_unchanged_project_keeps_its_locks(released, command):
    before = locks_of(released)
    assert released.run(*command.split(), "--json").json["ok"]
    assert locks_of(released) == before


def test_the_same_manifests_give_the_same_locks(released, kit):
    write_manifests(fresh := released.sibling(), kit)
    fresh.run("lock")
    assert locks_of(fresh) == locks_of(released)


def test_the_cache_and_the_installs_verify(released, forge):
    forge.close()
    assert released.run("verify", "--json").json["problems"] == []


@pytest.mark.parametrize("folder", SKILL_FOLDERS)
def test_an_edit_to_an_installed_skill_is_found_and_kept(released, folder):
    (path := released.folder / folder / "review/go.sh").write_text("mine\n")
    problems = released.run("verify", "--json", expect=1).json["problems"]
    assert [problem["code"] for problem in problems] == ["installed-differs"]
    released.run("install", *(["--user"] if folder.startswith("home") else []), expect=1)
    assert path.read_text() == "mine\n"


def test_the_receipts_let_skills_be_updated_and_removed(released, kit):
    kit.repo.tag("v1.1.0", kit.repo.commit({"skills/review/go.sh": Executable("newer\n")}))
    released.write({"../sendlock.yaml": MANIFEST.replace("^1.0", "^1.1").replace("  - ./house\n", "")})
    assert [path.is_dir() for path in installed(released, "house")] == [True] * 3
    released.run("install")
    released.run("install", "--user")
    assert [path.read_text() for path in installed(released, "review/go.sh")] == ["newer\n"] * 3
    assert [path.exists() for path in installed(released, "house")] == [False] * 3
    released.run("verify")


@pytest.mark.parametrize("source", ["store", "bundle"])
def test_a_clone_is_filled_with_no_origin(released, forge, source):
    forge.close()
    clone = released.clone(share_store=source == "store")
    flags = ["--offline", *(["--cache-from", released.folder / "kit.tar"] if source == "bundle" else [])]
    for folder in (".claude", ".opencode"):
        shutil.rmtree(clone.root / folder)
    clone.run("fetch", *flags)
    clone.run("install", "--frozen", *flags)
    clone.run("verify")
    assert locks_of(clone) == locks_of(released)
    assert clone.read("../.claude/skills/review/go.sh") == "true\n"
    assert clone.read("../.claude/agents/critic.md") == UPSTREAM["agents/critic.md"]


def test_the_store_can_be_cleaned(released):
    assert list(released.store.glob("blobs/*"))
    released.run("cache", "clean")
    assert list(released.store.glob("blobs/*")) == []
