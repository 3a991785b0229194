"""The URLs of each forge, and git URLs as sources."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from resolver.manifest.forges import URL_FORMS
from resolver.manifest.urls import Location, locate
from tests.agents.helpers import add_agent, error_of, publish_base, resources
from tests.support import config, faults, skill

HOST = "git.example.test"
AZURE = "dev.azure.com/acme/My%20Team/_git/kit"


@pytest.mark.parametrize(
    ("source", "repository"),
    [
        ("https://bitbucket.org/acme/kit/src/v1.0.0/skills/maps/", "bitbucket.org/acme/kit"),
        (f"https://{HOST}/projects/ACME/repos/kit/browse/skills/maps?at=refs%2Ftags%2Fv1.0.0", f"{HOST}/scm/acme/kit"),
        (f"https://{AZURE}?path=/skills/maps&version=GTv1.0.0&_a=contents", AZURE),
        (f"https://{AZURE}?path=/skills/maps@^1", AZURE),
        ("git@ssh.dev.azure.com:v3/acme/My%20Team/kit//skills/maps@^1", AZURE),
        (f"https://raw.{HOST}/acme/kit/v1.0.0/skills/maps/SKILL.md", f"{HOST}/acme/kit"),
        (f"https://{HOST}/kit.git/skills/maps@v1.0.0", f"{HOST}/kit"),
        (f"git@{HOST}:a/b/kit.git/**@^1", f"{HOST}/a/b/kit"),
    ],
)
def test_a_source_installs_as_written_and_as_typed(forge, project, source, repository):
    host, _, name = repository.replace("%20", " ").partition("/")
    repo = forge.repo(name, host)
    for tag in ("v1.0.0", "v2.0.0"):
        repo.tag(tag, repo.commit({"skills/maps/SKILL.md": skill("maps", tag)}))
    typed = project.sibling()
    project.write({"../sendlock.yaml": f"skills: ['{source}']\n"})

    project.run("install")
    typed.run("skills", "add", source)

    for each in (project, typed):
        assert each.read("../.claude/skills/maps/SKILL.md") == skill("maps", "v1.0.0")
        each.run("lock", "--check")
    assert any(".git/" in request.path for request in forge.requests) == (repository != AZURE)


def test_a_plain_server_is_asked_for_the_name_as_written(forge, project):
    forge.repo("team/kit", HOST).commit({"skills/maps/SKILL.md": skill("maps")})
    forge.inject(faults.status(404), when=lambda request: not request.path.startswith("/Team/Kit/"), forever=True)
    project.run("skills", "add", f"https://{HOST}/Team/Kit")
    project.clone().run("install", "--frozen")
    assert project.read("../.claude/skills/maps/SKILL.md") == skill("maps")


@pytest.mark.parametrize("raw", [f"https://raw.{HOST}/acme/kit/", f"https://{HOST}/raw/acme/kit/"])
def test_a_raw_url_of_github_enterprise_gets_its_token_and_its_proof(forge, project, raw):
    files = publish_base(forge, {"s/SKILL.md": skill("s")}, skills=["s"]).files
    commit = forge.repo("acme/kit", HOST, token="secret").commit(files)
    base = f"{raw}{commit.id}/harness/base.yaml#sha256={commit.digest('harness/base.yaml')}"
    add_agent(project, base=base, allowed_remote_resources=None)
    assert f"add {raw} to" in error_of(project)["hint"]
    project.write({"config.yaml": config(allow=[raw])})

    project.run("lock", env={"GH_HOST": HOST, "GH_ENTERPRISE_TOKEN": "secret"})

    assert [each["commit"] for each in resources(project).values()] == [commit.id] * 3


def test_a_raw_url_that_was_locked_as_a_plain_file_is_fetched_as_one(forge, project):
    commit = forge.repo("acme/other", HOST).commit({"p.yaml": "p"})
    policy = forge.file(f"https://raw.{HOST}/acme/kit/{commit.id}/p.yaml", "p")
    project.write({"config.yaml": config(allow=[f"https://raw.{HOST}/"])})
    add_agent(project, policy=policy, allowed_remote_resources=None)
    project.run("lock")
    forge.repo("acme/kit", HOST, clone=commit.repo.path)

    project.clone().run("fetch")

    project.run("lock", "--update")
    assert [each["commit"] for each in resources(project).values()] == [commit.id]


def test_a_harness_is_told_the_plain_form_of_a_page(forge, project):
    commit = forge.repo("acme/My Team/_git/kit", "dev.azure.com").commit({"p.yaml": "p"})
    pin = f"#sha256={commit.digest('p.yaml')}"
    project.write({"config.yaml": config(allow=["https://dev.azure.com/acme/"])})
    add_agent(project, policy=f"https://{AZURE}?path=/p.yaml&version=GC{commit.id}{pin}", allowed_remote_resources=None)
    add_agent(project, policy=error_of(project)["hint"].removeprefix("write ") + pin, allowed_remote_resources=None)
    project.run("lock")
    assert [each["commit"] for each in resources(project).values()] == [commit.id]


@given(
    forge_name=st.sampled_from(list(URL_FORMS)),
    ref=st.sampled_from(["main", "v1.0", "abc1234", "a" * 40, "feature/x", "refs/tags/v1", "refs/heads/a/b", "x@1.0"]),
    path=st.sampled_from(["a", "a b/c#d.md", "@scope/x"]),
    view=st.sampled_from(["raw", "tree"]),
)
def test_a_written_url_reads_back(forge_name, ref, path, view):
    host = "bitbucket.org" if forge_name == "bitbucket" else HOST
    place = Location(host, "acme/kit", ref, path, view, forge_name)
    assert locate(place.url)._replace(forge=forge_name) == place
