import pytest

from tests.installer.helpers import REVIEW, REVIEWER, put, under
from tests.support import Project, skill


@pytest.fixture
def project(tmp_path, forge):
    """A checkout with no fullsend in it."""
    project = Project(tmp_path, forge)
    put(project, {".fullsend": None, ".git/HEAD": ""})
    return project


@pytest.fixture
def kit(forge):
    kit = forge.repo("acme/kit")
    others = {"skills/deploy/SKILL.md": skill("deploy"), "agents/diff-reviewer.md": REVIEWER}
    kit.commit(under("skills/review", REVIEW) | others)
    return kit
