"""Repositories behind a real sshd. The forge stands for the same host's https side, which refuses strangers."""

import pytest

from resolver.manifest.clone_urls import SshAddress
from tests.agents.helpers import error_of
from tests.sources.servers import Sshd
from tests.support import skill

HOST = "git.example.test"


@pytest.fixture
def sshd(tmp_path):
    (tmp_path / "sshd").mkdir()
    with Sshd(tmp_path / "sshd").running() as server:
        yield server


@pytest.fixture
def kit(forge, sshd):
    repo = forge.repo("team/kit", HOST, token="unknown")
    for tag in ("v1.0.0", "v2.0.0"):
        repo.tag(tag, repo.commit({"skills/maps/SKILL.md": skill("maps", tag)}), annotated=True)
    repo.commit({"README.md": "newer"})
    (sshd.served / "team").mkdir()
    (sshd.served / "team/kit.git").symlink_to(repo.path)
    return repo


def use(project, source=f"https://{HOST}/team/kit/-/tree/HEAD/skills/maps@^1"):
    project.write({"../sendlock.yaml": f"skills: ['{source}']\n"})


@pytest.mark.parametrize("protocol", ["", "-oSetEnv=GIT_PROTOCOL=version=0"])
def test_the_lock_is_the_same_over_ssh_as_over_https(project, sshd, kit, protocol):
    use(project)
    over_https = project.clone()
    env = {"GIT_SSH_COMMAND": f"{sshd.command()} {protocol}"}

    project.run("lock", env=env)
    kit.token = None
    logins = sshd.logins
    over_https.run("lock", env=env)

    assert sshd.logins == logins > 0
    assert project.read("../sendlock.lock") == over_https.read("../sendlock.lock")


def test_a_git_url_brings_its_port_and_path(forge, project, sshd, kit):
    (sshd.served / "Kit").symlink_to(kit.path)
    env = {"GIT_SSH_COMMAND": sshd.command(port=forge.direct_host.partition(":")[2])}
    source = f"ssh://git@{HOST}:{sshd.port}{sshd.served}/Kit//skills/maps@v1.0.0"

    project.run("skills", "add", source, env=env)
    project.clone().run("install", "--frozen", env=env)
    project.clone().run("fetch", "--recursive", env=env)

    assert source in project.read("../sendlock.yaml")
    assert project.read("../.claude/skills/maps/SKILL.md") == skill("maps", "v1.0.0")


def test_a_whole_repository_is_added_by_its_ssh_url(project, sshd, kit):
    project.run("skills", "add", f"git@{HOST}:team/kit.git", env={"GIT_SSH_COMMAND": sshd.command()})
    assert f"git@{HOST}:team/kit.git/**" in project.read("../sendlock.yaml")


def test_instead_of_leads_to_ssh(project, sshd, kit):
    use(project, "Team/kit/skills/maps@v1.0.0")
    (project.home / ".gitconfig").write_text(
        f'[url "git@{HOST}:team/"]\ninsteadOf = https://github.com/Team/\n[core]\nsshCommand = {sshd.command()}\n'
    )
    project.run("install")
    assert project.read("../.claude/skills/maps/SKILL.md") == skill("maps", "v1.0.0")


def test_sshs_reason_is_shown(project, sshd, kit):
    use(project)
    problem = error_of(project, env={"GIT_SSH_COMMAND": sshd.command(key="stranger")})
    assert problem["code"] == "no-repository"
    assert "Permission denied (publickey)" in problem["message"]


def test_a_host_that_ssh_does_not_know_is_not_tried(project, sshd, kit):
    use(project)
    problem = error_of(project, env={"GIT_SSH_COMMAND": sshd.command(known_hosts="none")})
    assert (problem["code"], sshd.logins) == ("no-repository", 0)
    assert "SSH" not in problem["message"]


@pytest.mark.parametrize(
    "url", ["-oX=y:kit", "git@-oX:kit", "-x@host:kit", "git@host:--help", "ssh://-x/kit", "ssh://h/-x"]
)
def test_text_that_could_be_an_option_is_no_address(url):
    assert SshAddress.parse(url) is None
