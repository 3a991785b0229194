from collections.abc import Iterator
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.support import Forge, Project
from tests.support.world import World

# Examples share their test's fixtures, so each should work in its own `project.sibling()`.
settings.register_profile(
    "quick",
    max_examples=25,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.register_profile("thorough", settings.get_profile("quick"), max_examples=1000, derandomize=False)
settings.load_profile("quick")


@pytest.fixture
def forge(tmp_path: Path) -> Iterator[Forge]:
    with Forge(tmp_path / "forge") as forge:
        yield forge


@pytest.fixture
def project(tmp_path: Path, forge: Forge) -> Project:
    return Project(tmp_path, forge)


@pytest.fixture
def world(forge: Forge) -> World:
    return World(forge)


@pytest.fixture
def locked(world: World, project: Project) -> Project:
    world.fill(project).run("lock")
    world.forge.clear_traffic()
    return project
