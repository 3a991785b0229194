import pytest

from tests.support import skill

HARNESS = "agent: agents/lint.md\nrole: triage\nskills: [skills/style]\n"


@pytest.fixture
def kit(forge):
    """A commit of acme/kit, whose harness/lint.yaml names a prompt and a skill."""
    files = {"harness/lint.yaml": HARNESS, "agents/lint.md": "Lint.\n", "skills/style/SKILL.md": skill("style")}
    return forge.repo("acme/kit").commit(files)


@pytest.fixture
def bare(project):
    """A project that allows only the defaults, with one local harness that is not registered."""
    local = "agent: agents/local.md\nrole: triage\n"
    project.write({"config.yaml": 'version: "1"\n', "harness/local.yaml": local, "agents/local.md": "Work.\n"})
    return project
