import pytest

from tests.support.world import World


@pytest.fixture
def world(forge):
    return World(forge)


@pytest.fixture
def locked(world, project):
    world.fill(project).run("lock")
    world.forge.clear_traffic()
    return project
