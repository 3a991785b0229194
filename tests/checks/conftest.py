import pytest

from tests.support import Forge
from tests.support.kit import FILES, Agent


@pytest.fixture(scope="module")
def forge(tmp_path_factory):
    """Shared, since making repositories would take most of each test's time."""
    with Forge(tmp_path_factory.mktemp("forge")) as forge:
        yield forge


@pytest.fixture(scope="module")
def kit(forge):
    return forge.repo("acme/kit").commit(FILES)


@pytest.fixture
def agent(project, kit):
    return Agent(project, kit)
