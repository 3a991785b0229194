"""Skills and harness files on a real Gitea."""

import tempfile
from pathlib import Path

import pytest

from tests.agents.helpers import add_agent, error_of, resources
from tests.sources.servers import GITEA_PASSWORD, GITEA_USER, Gitea
from tests.support import config, skill


@pytest.fixture(scope="module")
def gitea():
    with tempfile.TemporaryDirectory() as folder, Gitea(Path(folder)).running() as server:
        yield server


@pytest.fixture
def env(gitea):
    return {"NO_PROXY": "127.0.0.1", "SENDLOCK_PRIVATE_HOSTS": gitea.host}


def release(repo, tag):
    commit = repo.commit({"skills/maps/SKILL.md": skill("maps", tag), "p.yaml": tag})
    repo.tag(tag, annotated=True)
    return commit


def installed(project):
    return project.read("../.claude/skills/maps/SKILL.md")


def test_every_kind_of_version_installs_and_is_proved(forge, project, gitea, env):
    repo = forge.repo("wren/versions")
    first, *_ = [release(repo, tag) for tag in ("v1.0.0", "v1.1.0", "v2.0.0")]
    gitea.push(repo, "versions")
    home = f"https://{gitea.host}/wren/versions"
    page = f"{home}/src/branch/main/skills/maps"
    sources = {
        page: "v2.0.0",
        f"{page}@v1.0.0": "v1.0.0",
        f"{page}@^1": "v1.1.0",
        f"{page}@{first.id[:9]}": "v1.0.0",
        f"{home}/src/tag/v1.1.0/skills/maps/SKILL.md": "v1.1.0",
        f"{home}.git/skills/*@~1.0": "v1.0.0",
    }
    for source, tag in sources.items():
        each = project.sibling()
        each.write({"../sendlock.yaml": f"skills: ['{source}']\n"})
        each.run("install", env=env)
        assert installed(each) == skill("maps", tag), source
        each.run("lock", "--check", env=env)


@pytest.mark.parametrize(
    ("name", "before", "after"),
    [
        ("range", "src/branch/main/skills/maps@^1", "src/branch/main/skills/maps@^1"),
        ("suffix", "src/branch/main/skills/maps@v1.0.0", "src/branch/main/skills/maps@v1.1.0"),
        ("page", "src/tag/v1.0.0/skills/maps", "src/tag/v1.1.0/skills/maps"),
    ],
)
def test_update_moves_a_skill(forge, project, gitea, env, name, before, after):
    repo, manifest = forge.repo("wren/kit"), f"skills:\n  - https://{gitea.host}/wren/{name}/{{}}\n"
    release(repo, "v1.0.0")
    gitea.push(repo, name)
    project.write({"../sendlock.yaml": manifest.format(before)})
    project.run("install", env=env)
    release(repo, "v1.1.0")
    gitea.push(repo, name)

    project.run("update", env=env)
    project.run("install", env=env)

    assert installed(project) == skill("maps", "v1.1.0")
    assert project.read("../sendlock.yaml") == manifest.format(after)


def test_a_private_harness_file_is_pinned_and_updated_with_gits_login(forge, project, gitea, env):
    repo, home = forge.repo("wren/kit"), f"https://{gitea.host}/wren/private"
    first = release(repo, "v1.0.0")
    gitea.push(repo, "private", private=True)
    project.write({"config.yaml": config(allow=[f"{home}/"])})
    add_agent(
        project, policy=f"{home}/raw/tag/v1.0.0/p.yaml#sha256={first.digest('p.yaml')}", allowed_remote_resources=None
    )
    assert error_of(project, env=env)["code"] == "no-repository"

    (project.home / ".gitconfig").write_text("[credential]\nhelper = store\n")
    (project.home / ".git-credentials").write_text(f"https://{GITEA_USER}:{GITEA_PASSWORD}@{gitea.host}\n")
    project.run("pin", env=env)
    second = release(repo, "v1.1.0")
    gitea.push(repo, "private", private=True)
    project.run("update", env=env)
    project.run("lock", env=env)

    assert [each["commit"] for each in resources(project).values()] == [second.id]
