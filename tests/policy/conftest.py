import pytest

from tests.support import Executable, codes, harness, skill

POLICY = "../sendlock-policy.yaml"
REVIEWS = "../sendlock-reviews.toml"
FILES = {
    "harness/base.yaml": harness(
        agent="agents/worker.md", role="triage", skills=["skills/maps"], allowed_remote_resources=None
    ),
    "agents/worker.md": "Work.\n",
    "skills/maps/SKILL.md": skill("maps"),
    "skills/maps/draw.sh": Executable("one\ntwo\n"),
}


@pytest.fixture
def kit(forge):
    return forge.repo("acme/kit")


@pytest.fixture
def first(kit):
    return kit.commit(FILES)


def as_base(project, commit, **fields):
    project.write({"harness/maps.yaml": harness(base=commit.pin("harness/base.yaml"), **fields)})
    return project


def as_skill(project, commit):
    project.write({"../sendlock.yaml": f"skills: [acme/kit/skills/maps@{commit.id}]\n"})
    if project.dir.exists():
        project.write({".": None})
    return project


@pytest.fixture(params=[as_base, as_skill])
def use(request):
    """Gives a project one entry named `maps`, from either kind of manifest."""
    return request.param


def refused(project, *command, **settings):
    """The codes of the errors of a command that fails and writes nothing."""
    before = project.snapshot()
    result = project.run(*command, "--json", expect=1, **settings)
    assert project.snapshot() == before
    return sorted(set(codes(result, "error")))
